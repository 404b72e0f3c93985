"""The roles of columns, chosen together from names and values."""

import json

import polars as pl
import pytest

from recsys import RecsysError, Upload, load_ratings, preview
from recsys.errors import worded
from tests.reading import layouts

SHOP = layouts.planted("shop")
RATINGS = layouts.planted("ratings")


def upload(frame, header=True):
    return Upload("f.csv", frame.write_csv(include_header=header).encode())


def load(text, **options):
    return load_ratings(Upload("f.csv", text.encode()), **options)


def test_no_layout_is_misread_and_nearly_all_load():
    refused = []
    for layout in map(layouts.layout, [*range(199), 1056]):
        try:
            assert layouts.is_right(load_ratings(layout.file), layout.truth), layout.description
        except RecsysError:
            refused.append(layout.description)
    assert len(refused) <= 20, refused


def test_the_reading_is_told_in_sentences():
    lines = SHOP.select(
        item_id=pl.int_range(pl.len()),
        order_id="basket",
        customer_id="user",
        created_at=pl.lit("2024-01-01 10:15:00"),
        product_id="item",
        weight=pl.col("item") / 4,
        name=pl.format("Bag {}", "item"),
        qty_ordered="weight",
    )
    user, item, count = SHOP["user", "item", "weight"].row(0)
    told = f"Customer {user} bought {count} × Bag {item} on 2024-01-01, in order 5001."
    assert told in load_ratings(lines).notices[1]


def test_one_refusal_names_every_role_in_doubt_and_the_preview_agrees():
    table = RATINGS.sample(fraction=1, shuffle=True, seed=0).select(
        wer=pl.format("k{}", "user"), was=pl.format("k{}x", "item"), wie=pl.col("rating") * 7
    )
    with pytest.raises(RecsysError, match=r"user could be in 'wer'.*'was'.*'wie'") as refusal:
        load_ratings(upload(table))
    assert {"user_column", "item_column", "rating_column", "query"} <= refusal.value.remedies.keys()
    assert not any(preview(upload(table))[1].values())
    items = upload(table.select(id="was").unique())
    assert preview(upload(table), items=items)[1]["user"] == "wer"
    assert load_ratings(upload(table), items=items, rating_column="wie").shape == (60, 45)


@pytest.mark.parametrize(
    "spare", [pl.col("weight") ** 3, 18 + pl.int_range(pl.len()) * 7 % 50], ids=["amounts", "ages"]
)
def test_a_column_is_not_the_user_just_because_no_other_is(spare):
    with pytest.raises(RecsysError, match="no user column"):
        load_ratings(SHOP.select(sku="item", cantidad=spare))


def test_a_branch_is_no_customer_and_a_charge_no_rating():
    events = load_ratings(
        SHOP.select(
            "item", order="basket", filiale=pl.col("user") % 4, Porto=pl.col("user") % 2 * 5
        )
    )
    assert events.guests.all() and events.scale is None


def test_a_few_words_that_own_orders_are_not_surely_the_customers():
    segment = pl.lit(pl.Series([*"ABCDEFG"])).gather(pl.col("user") % 7)
    with pytest.raises(RecsysError, match="no user column is clear"):
        load_ratings(SHOP.head(200).select("basket", "item", segment=segment))


def test_a_till_without_a_header_has_dated_baskets():
    when = pl.from_epoch("time")
    till = SHOP.select(when.dt.date(), when.dt.strftime("%T").alias("clock"), "basket", "item")
    events = load_ratings(upload(till, header=False))
    assert events.guests.all() and events.baskets.shape == (240, 45)
    assert {*events.rows.times} == {*SHOP["time"]}


@pytest.mark.parametrize(
    ("header", "row", "roles"),
    [
        ("user_id,user_pseudo_id,item_id", ",10.5{u},G{i}", {"user": "user_pseudo_id"}),
        ("comment-id,voter-id,vote", "{i},{u},{sign}", {"user": "voter-id", "rating": "vote"}),
        ("user,item,interaction", "{u},{i},{sign}", {"rating": "interaction", "event": None}),
        ("user,item,event,type", "{u},{i},interaction,{kind}", {"event": "type"}),
        ("user_ids,product_uuid_x", "{u},{i}", {"user": "user_ids", "item": "product_uuid_x"}),
        ("order_id,sku,product_name", "{u},,Mug {i}", {"item": "product_name"}),
        ("user,item,quantity,net_quantity", "{u},{i},1,{u}{i}", {"weight": "net_quantity"}),
        ("user,sku,ORDERLINENUMBER,QTYORDERED", "{u},{i},{u},{i}", {"weight": "QTYORDERED"}),
    ],
    ids=range(8),
)
def test_names_give_way_to_values(header, row, roles):
    kinds = ["click", "purchase", "click"]
    rows = (row.format(u=n % 5, i=n % 7, sign=(-1) ** n, kind=kinds[n % 3]) for n in range(35))
    found = load("\n".join([header, *rows])).conventions["columns"]
    assert {role: found.get(role) for role in roles} == roles


@pytest.mark.parametrize("seed", [35, 43, 77, 102])
def test_a_few_further_rows_are_read_as_the_first_file_was(seed):
    layout = layouts.layout(seed)
    start = layout.file.content.splitlines()[: 10 + ("no header" not in layout.description)]
    later = load_ratings(Upload("new.csv", b"\n".join(start)), like=load_ratings(layout.file))
    assert layouts.is_right(later, layout.truth.head(10))


def test_a_model_remembers_its_query():
    query = "SELECT who AS user, what AS item FROM events WHERE trial = 'no'"
    trained = load("who,what,trial\na,x,no\nb,y,yes\n", query=query)
    for text in "who,what,trial\nc,x,no\nc,y,yes\n", "user,item\nc,x\n":
        assert load(text, like=trained).frame().rows() == [("c", "x")]


def test_other_layouts_of_lists():
    lists = {"u0": ["tea", "jam"], "u1": ["jam"], "u2": ["bun", "tea", "jam"], "u3": ["bun", "jam"]}
    assert load(json.dumps(lists)).shape == (4, 3)
    assert load(json.dumps({u: dict.fromkeys(i, 4) for u, i in lists.items()})).scale == (4, 4)
    lines = [",".join(items) for items in lists.values()] * 3
    numbered = [",itemList", *(f"{n},{line}" for n, line in enumerate(lines, 1))]
    for rows in numbered, [f'"{line}"' for line in lines]:
        assert load("\n".join(rows)).baskets.shape == (12, 3)
    assert load("basket,jam,tea\n1,0,1\n0,1,1\n1,1,0\n").baskets.shape == (3, 3)


def test_statuses_that_are_no_purchases_and_returns_that_are_loans():
    assert len(load("user,item,status\na,x,paid\na,y,expired\n").counted) == 1
    assert len(load("user,item,status\na,x,Returned\nb,y,Returned\n").counted) == 2


def test_a_code_that_a_spreadsheet_kept_as_text_keeps_its_details():
    products = Upload("p.csv", b"sku,title\n'1000,Mug\n'1001,Jar\nA-1,Tin\n")
    events = load("user,sku\na,1000\na,A-1\n", items=products)
    assert events.items["item", "title"].rows() == [
        ("1000", "Mug"),
        ("1001", "Jar"),
        ("A-1", "Tin"),
    ]


def test_a_phrase_may_be_a_code_and_a_notice_keeps_its_remedy_apart():
    assert load("user,item,rating\na,x,Not  Rated\na,y,4\n", missing="not rated").rating_count == 1
    notice = load("user,item,event\na,x,buy\n").notices[-1]
    assert notice.endswith("with meaning=.") and "KIND" not in worded(notice, lambda _: None)


def test_a_row_with_neither_a_user_nor_a_basket_is_left_out():
    assert len(load("order_id,item\n1,x\n,y\n1,z\n")) == 2


@pytest.mark.parametrize(
    "table",
    [
        SHOP.select(handle="basket", sku=pl.format("S{}", pl.int_range(pl.len()))).head(20),
        SHOP.group_by("basket", customer="user").agg(items=pl.len()).rename({"basket": "order"}),
        SHOP.sample(fraction=1, shuffle=True, seed=0).select(
            foo="user", bar="item", baz=pl.format("K{}", pl.col("item") % 5)
        ),
    ],
    ids=["a list of products", "a list of orders", "nothing tells users from items"],
)
def test_what_the_values_do_not_show_is_refused(table):
    with pytest.raises(RecsysError, match="_column="):
        load_ratings(table)


@pytest.mark.parametrize("form", ["{}/5", "{}.0 out of 5 stars", "{} stars", None])
def test_ratings_as_a_page_shows_them(form):
    shown = [form.format(r) if form else ("★" * r).ljust(5, "☆") for r in RATINGS["rating"]]
    table = RATINGS.select("user", "item", verdict=pl.Series(shown))
    assert load_ratings(upload(table)).rows.ratings.sum() == RATINGS["rating"].sum()
    with pytest.raises(RecsysError, match="'4/5'"):
        load("user,item,rating\na,x,4/5\na,y,4/10\n")


@pytest.mark.parametrize("form", ["%Y%m%d", "%Y.%m.%d.", "%Y. %m. %d.", "%Y年%m月%d日"])
def test_dates_under_an_unknown_name_are_no_ids(form):
    events = load_ratings(SHOP.select("user", "item", x=pl.from_epoch("time").dt.strftime(form)))
    assert {*events.rows.times} == {*(SHOP["time"] // 86_400 * 86_400)}


def test_a_rating_that_is_fixed_for_each_item_is_not_the_buyers():
    orders = SHOP.select("user", "item", qty="weight", seller_rating=3 + pl.col("item") % 7 / 4)
    assert load_ratings(orders).scale is None
    for table in orders.drop("qty"), orders.rename({"seller_rating": "rating"}):
        with pytest.raises(RecsysError, match="may or may not hold ratings"):
            load_ratings(table)


def test_quantities_in_the_place_of_ratings_are_asked_about():
    with pytest.raises(RecsysError, match=r"column 3 .* may or may not hold ratings"):
        load_ratings(upload(SHOP.select("user", "item", "weight"), header=False))


def test_a_price_that_two_items_share_is_no_rival_for_the_item():
    price = 500 + pl.col("item").clip(1) * 10
    table = SHOP.select("user", "basket", kod=pl.format("K{}", "item"), cena=price)
    assert load_ratings(table).conventions["columns"]["item"] == "kod"


def test_of_two_columns_that_name_the_same_things_the_serial_numbers_are_the_ids():
    user, item = pl.col("user"), pl.col("item")
    table = SHOP.select(
        "basket", a=10_007 + user * 991, b=user + 501, c=item * 37 + 250, d=item + 701
    )
    found = load_ratings(table).conventions["columns"]
    assert (found["user"], found["item"]) == ("b", "d")


def test_a_name_with_an_unknown_ending_may_still_hold_ids():
    table = SHOP.select(
        "basket", product_slug=pl.format("k{}", "item"), customer_phone=pl.col("user") + 7000
    )
    assert load_ratings(table).shape == (60, 45)


def test_a_member_of_staff_is_not_taken_for_the_user_in_silence():
    loans = SHOP.select("item", card_number=pl.col("user") + 900, staff_user=pl.col("basket") % 9)
    with pytest.raises(RecsysError, match=r"user could be in .*'card_number'"):
        load_ratings(loans)


def test_numbers_under_an_unknown_name_are_the_ids_of_the_items_file():
    items = Upload("p.csv", b"Nummer,title\n17,Mug\n24,Jar\n")
    trained = load("user,item\na,17\nb,24\n", items=items)
    assert "User c chose Jar." in load("user,item\nc,24\n", like=trained).notices[1]
