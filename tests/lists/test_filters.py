import copy
import gc
import multiprocessing
import pickle
import weakref
from datetime import UTC, date, datetime

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recsys import RecsysError
from recsys.dataset.catalogue import Catalogue
from recsys.lists.conditions import satisfying
from recsys.lists.filters import allowed_by
from recsys.options.lists import Filters

SHOP = Catalogue.of(
    pl.DataFrame(
        {
            "item": ["1", "3", "8", "318"],
            "title": ["It's Tea", "Select Coffee", None, "Jam"],
            "year": [1990, 2000, None, 2010],
            "genres": [["Drink"], ["Drink", "Hot"], [], ["Food"]],
            "Price": [5.0, 25.0, None, 10.0],
            "in_stock": [True, True, False, False],
            "pack size": [1, 2, 3, 4],
            "added": [date(2024, 1, 30), date(2024, 1, 31), None, date(2024, 2, 1)],
            "sold": [datetime(2024, 1, 31, hour, tzinfo=UTC) for hour in (0, 6, 12, 18)],
            "weight": ["1.5", "on request", "3", "$20"],
            "vegan": ["yes", "no", "maybe", "true"],
        }
    )
)


@pytest.mark.parametrize(
    ("filters", "items"),
    [
        ({"among": "318"}, ["318"]),
        ({"among": [318.0, "gone"]}, ["318"]),
        ({"among": []}, []),
        ({"exclude": 318, "without_genres": "hot"}, ["1", "8"]),
        ({"genres": ["food", "Hot"], "years": (None, 2005)}, ["3"]),
        ({"where": "in_stock and price < 20"}, ["1"]),
        ({"where": "NOT (price < 20)"}, ["3"]),
        ({"where": 'price is null or "pack size" between 4 and 5'}, ["8", "318"]),
        ({"where": "title = 'It''s Tea' or lower(title) like 'select%'"}, ["1", "3"]),
        ({"where": "item in ('8', '1') and price > 1e0"}, ["1"]),
        ({"where": "array_contains(genres, 'Hot')"}, ["3"]),
        ({"where": ["in_stock", "price > 6"]}, ["3"]),
        ({"where": []}, ["1", "3", "8", "318"]),
        ({"where": "added = '2024-01-31'"}, ["3"]),
        ({"where": "'2024-01-31' <= added"}, ["3", "318"]),
        ({"where": "added not between '2024-01-31' and date '2024-03-01'"}, ["1"]),
        ({"where": "added in ('2024-01-30', '2024-02-01')"}, ["1", "318"]),
        ({"where": "sold > '2024-01-31 06:00' and date(sold) = '2024-01-31'"}, ["8", "318"]),
        ({"where": "sold < '2024-01-31T08:00:00+03:00' and sold > added"}, ["1"]),
        ({"where": "weight < 10 and vegan"}, ["1"]),
        ({"where": "weight = 'on request' or item in (8, 318)"}, ["3", "8", "318"]),
        ({"where": "in_stock = 1 and array_length(genres) = 2"}, ["3"]),
        ({"where": f"year in ({','.join(map(str, range(1995, 2300)))})"}, ["3", "318"]),
        ({"where": "(" * 16 + "in_stock" + " between true and true)" * 16}, ["1", "3"]),
        ({"where": "true"}, ["1", "3", "8", "318"]),
    ],
)
def test_what_is_allowed(filters, items):
    assert SHOP.frame["item"].filter(allowed_by(Filters(**filters), SHOP)).to_list() == items


@pytest.mark.parametrize(
    ("filters", "message"),
    [
        ({"where": "item in (select * from read_csv('notes.csv'))"}, "'select' in the condition"),
        ({"where": "\"repeat\"(title, 999) = 'x'"}, "'repeat' in the condition"),
        ({"where": "true; drop table items"}, "not allowed"),
        ({"where": "cost < 3"}, "They are item, title"),
        ({"where": "price"}, "true or false"),
        ({"where": "price <"}, "cannot be applied"),
        ({"where": "title < 3"}, "cannot be applied"),
        ({"where": "(" * 900 + "true" + ")" * 900}, "cannot be applied"),
        ({"where": "price" + "+1" * 990 + ">0"}, "991 operators and functions"),
        ({"where": " or ".join(["title like 'a'"] * 21)}, "21 operations on text"),
        ({"where": "title like '%a" + "_" * 20 + "'"}, "up to 10 of % and _"),
        ({"where": f"coalesce({'weight,' * 51} 1) > 1"}, "51 uses of columns"),
        ({"where": "title like title"}, "a pattern in quotes"),
        ({"where": "title + title = 'a'"}, "'title', which is text, is not a number"),
        ({"where": "added > 2024-01-31"}, "1992 is not a date, such as '2024-01-31'"),
        ({"where": "added > '31/01/2024'"}, "'31/01/2024' is not a date"),
        ({"where": "price in ('1', '2', 'x')"}, "'x' is not a number"),
        ({"where": "lower(price) = 'a'"}, "lower cannot take 'Price'"),
        ({"where": "title = 'a"}, "never closed"),
        ({"where": ["in_stock", "false) or (true"]}, "'\\)' is not allowed"),
        ({"years": 1994}, "a first and a last"),
        ({"years": (2000, 1990)}, "backwards"),
        ({"genres": "Western"}, "Choose from Drink, Food, Hot"),
    ],
)
def test_what_is_refused(filters, message):
    with pytest.raises(RecsysError, match=message):
        allowed_by(Filters(**filters), SHOP)


PIECES = [*"()<=,*-.'\"%1 ", " price ", " title ", " genres ", " not ", " in ", " like ", "round("]
PIECES += [
    " added ",
    " null ",
    " is ",
    "'a'",
    "coalesce(",
    "date(",
    "array_contains(",
    " in_stock ",
]


@given(st.lists(st.sampled_from(PIECES), max_size=9).map("".join))
def test_any_condition_gives_a_mask_or_a_refusal(where):
    try:
        allowed = allowed_by(Filters(where=where), SHOP)
    except RecsysError as error:
        assert "condition" in str(error)
    else:
        assert (allowed.shape, allowed.dtype) == ((4,), bool)


def joined(form, *parts):
    parts = [st.sampled_from(part.split(",")) if isinstance(part, str) else part for part in parts]
    return st.tuples(*parts).map(lambda values: form.format(*values))


NUMBERS = st.recursive(
    st.sampled_from(["Price", "year", '"pack size"', "2", "10", "2.5", "length(title)"]),
    lambda n: (
        joined("{} {} {}", n, "+,-", n)
        | joined("({} * {})", n, "2,Price")
        | joined("{}({})", "abs,-,round", n)
        | joined("coalesce({}, 7)", n)
    ),
    max_leaves=3,
)
TEXTS = st.sampled_from(["title", "lower(title)", "upper(item)", "coalesce(title, 'Jam')"])
CONDITIONS = st.recursive(
    joined("{} {} {}", NUMBERS, "<,<=,=,<>,>", NUMBERS)
    | joined("{} {} {} and {}", NUMBERS, "between,not between", NUMBERS, NUMBERS)
    | joined("{} {} (5, 10, {})", "Price,year", "in,not in", "2000,null")
    | joined("{} {} '{}'", TEXTS, "like,ilike,not like,=,<", "%a%,j_m,Jam,%e,_,%,.%")
    | joined("{} is {}", "Price,title", "null,not null")
    | joined("{}({}, 'J')", "starts_with,ends_with", TEXTS)
    | st.just("in_stock"),
    lambda c: (
        joined("{} {} {}", c, "and,or", c)
        | joined("not {}", c)
        | joined("({}) is {}", c, "true,not true,false,null")
    ),
    max_leaves=3,
)


@given(CONDITIONS)
def test_a_condition_means_what_it_does_in_sql(where):
    expected = SHOP.frame.with_columns(pl.sql_expr(where).alias("item"))["item"].fill_null(False)
    assert satisfying(SHOP, where).tolist() == expected.to_list()


def test_a_mask_is_kept_with_its_catalogue_and_no_longer():
    shop = Catalogue(SHOP.frame)
    mask = satisfying(shop, "price < 20")
    assert satisfying(shop, "price < 20") is mask and not mask.flags.writeable
    for twin in (copy.deepcopy(shop), pickle.loads(pickle.dumps(shop))):
        assert satisfying(twin, "price < 20").tolist() == mask.tolist()
    gone = weakref.ref(shop)
    del shop
    gc.collect()
    assert gone() is None


@pytest.mark.filterwarnings("ignore:.*fork")
def test_filters_in_a_forked_child_work_or_say_what_to_do():
    shop = Catalogue(SHOP.frame)
    known = "in_stock and price < 99"
    satisfying(shop, known)

    def child():
        allowed = allowed_by(Filters(genres="drink", years=(1995, None), where=known), shop)
        assert allowed.tolist() == [False, True, False, False]
        with pytest.raises(RecsysError, match="spawn"):
            satisfying(shop, "in_stock and price < 20")

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(30)
    assert process.exitcode == 0
