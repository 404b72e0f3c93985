"""What a model never offers: charges, whatever fails its condition, variants and oneself."""

import numpy as np
import polars as pl
import pytest

from recsys import Recommender, RecsysError, Upload, load_ratings

RANDOM = np.random.default_rng(0)
ORDERS = pl.DataFrame(
    [
        {"customer": f"c{order % 30}", "order_id": order, "sku": sku}
        for order in range(150)
        for sku in ["POST", *(f"P{n}" for n in RANDOM.choice(8, 3, replace=False))]
    ]
)
PRODUCTS = pl.DataFrame(
    {
        "sku": ["POST", *(f"P{n}" for n in range(8))],
        "title": ["POSTAGE", "Carriage clock", *["Mug", "Jar", "Tin", "Pot", "Pan", "Cup", "Bowl"]],
        "price": [5, *range(1, 9)],
    }
)


def offered(model):
    lists = [
        model.recommend("c1", again=True),
        model.recommend(basket=["P1"]),
        model.taste().recommend(),
        *model.recommend_all(again=True),
        *model.similar_all(),
        model.similar("P1"),
        model.goes_with("P1"),
        model.offered,
    ]
    return {item for picks in lists for item in picks["item"]}


@pytest.fixture(scope="module")
def shop():
    return Recommender.fit(ORDERS, items=PRODUCTS)


def test_charges_are_on_no_list_even_after_saving_and_updating(shop, tmp_path):
    assert "Lists leave out what look like charges ('POSTAGE')" in shop.events.notices[-1]
    shop.update(ORDERS.with_columns(pl.col("order_id") + 999)).save(tmp_path / "m")
    for model in shop, Recommender.load(tmp_path / "m"):
        assert offered(model) == {*PRODUCTS["sku"]} - {"POST"}


def test_retraining_leaves_out_charges_that_are_new_to_a_model_without_a_condition():
    model = Recommender.fit(ORDERS.filter(pl.col("sku") != "POST"), items=PRODUCTS[1:])
    model = model.update(ORDERS, items=PRODUCTS)
    assert "POST" in offered(model)
    retrained = model.retrain()
    assert "POST" not in offered(retrained)
    assert "Lists leave out what look like charges" in retrained.events.notices[0]
    assert "POST" in offered(model.update(load_ratings(like=model.events, where="true")).retrain())


def test_a_stated_condition_takes_the_place_of_the_default(shop):
    cheap = load_ratings(ORDERS, items=PRODUCTS, where="price < 6")
    assert "That lets in what look like charges" in cheap.notices[-1]
    assert offered(Recommender.fit(cheap)) == {"POST", "P0", "P1", "P2", "P3", "P4"}
    assert "That lets in" in load_ratings(like=shop.events, where="price < 6").notices[-1]
    assert "POST" in offered(shop.update(load_ratings(like=shop.events, where="true")))


@pytest.mark.parametrize(("where", "why"), [("cost < 3", "not a column"), ("price < 0", "No item")])
def test_a_wrong_condition_is_refused_before_training(where, why):
    with pytest.raises(RecsysError, match=why):
        load_ratings(ORDERS, items=PRODUCTS, where=where)


@pytest.mark.parametrize(("sold", "listed"), [(10, {"10", "20"}), (11, {"11", "12", "20"})])
def test_lists_keep_to_products_or_to_variants_as_the_orders_do(sold, listed):
    text = (
        "ID,SKU,Name,Categories,Parent\n10,cap,Cap,Hats,\n11,r,Red,,cap\n12,b,Blue,,cap\n20,m,Mug,,"
    )
    orders = pl.DataFrame({"user": [1, 2], "product_id": [sold, 20]})
    model = Recommender.fit(orders, items=Upload("p.csv", text.encode()))
    assert {*model.taste().recommend()["item"]} == listed
    assert model.items["genres"].to_list() == [["Hats"]] * 3 + [[]]


def test_nobody_is_offered_themselves():
    pairs = [(f"m{n}", f"m{(n + step) % 8}") for n in range(8) for step in (1, 3)]
    model = Recommender.fit(pl.DataFrame(pairs, ["user", "item"], orient="row"))
    lists = pl.concat(model.recommend_all())
    assert len(lists) == 8 * 5 and (lists["user"] != lists["item"]).all()
    assert {"m0", "m2"}.isdisjoint(model.recommend(["m0", "m2"])["item"])
    assert "m0" not in model.taste("m0").recommend(pin="m0")["item"]


def test_a_model_of_guests_says_that_it_has_no_users():
    with pytest.raises(RecsysError, match="has no users"):
        Recommender.fit(ORDERS.drop("customer")).recommend_all()


def test_a_charge_shows_by_how_it_is_ordered_whatever_its_name():
    is_charge = pl.col("sku") == "POST"
    orders = ORDERS.with_columns(
        sku=pl.col("sku").replace("POST", "Versand"),
        qty=pl.when(is_charge).then(1).otherwise(1 + pl.col("order_id") % 3),
    )
    assert load_ratings(orders).conventions["where"] == "item NOT IN ('Versand')"
    alone = orders.filter((pl.col("order_id") > 0) | (pl.col("sku") == "Versand"))
    for goods in alone, orders.with_columns(qty=1):
        assert "where" not in load_ratings(goods).conventions
