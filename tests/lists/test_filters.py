import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recsys import RecsysError
from recsys.dataset.catalogue import Catalogue
from recsys.lists.filters import Filters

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
        ({"where": "true"}, ["1", "3", "8", "318"]),
    ],
)
def test_what_is_allowed(filters, items):
    assert SHOP.frame["item"].filter(Filters(**filters).allowed(SHOP)).to_list() == items


@pytest.mark.parametrize(
    ("filters", "message"),
    [
        ({"where": "item in (select * from read_csv('notes.csv'))"}, "'select' in the condition"),
        ({"where": "\"repeat\"(title, 999) = 'x'"}, "not allowed"),
        ({"where": "true; drop table items"}, "not allowed"),
        ({"where": "cost < 3"}, "They are item, title"),
        ({"where": "price"}, "true or false"),
        ({"where": "price <"}, "cannot be applied"),
        ({"where": "title < 3"}, "cannot be applied"),
        ({"where": "(" * 900 + "true" + ")" * 900}, "cannot be applied"),
        ({"years": 1994}, "a first and a last"),
        ({"years": (2000, 1990)}, "backwards"),
        ({"genres": "Western"}, "Choose from Drink, Food, Hot"),
    ],
)
def test_what_is_refused(filters, message):
    with pytest.raises(RecsysError, match=message):
        Filters(**filters).allowed(SHOP)


PIECES = [*"()<=,*-.'\"%1 ", " price ", " title ", " genres ", " not ", " in ", " like ", "round("]


@given(st.lists(st.sampled_from(PIECES), max_size=9).map("".join))
def test_any_condition_gives_a_mask_or_a_refusal(where):
    try:
        allowed = Filters(where=where).allowed(SHOP)
    except RecsysError as error:
        assert "condition" in str(error)
    else:
        assert (allowed.shape, allowed.dtype) == ((4,), bool)
