import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from recsys import Recommender, RecsysError, load_ratings
from recsys.dataset.catalogue import Catalogue
from recsys.lists.baskets import alternatives
from tests.lists.baskets.conftest import MEALS, orders, products, types_of


@pytest.mark.parametrize(("first", "second"), MEALS)
def test_complements_are_of_the_other_type_and_alternatives_of_the_same(grocer, first, second):
    assert types_of(grocer.goes_with(f"{first}-1")) == [second]
    assert types_of(grocer.similar(f"{first}-1", 3)) == [first] * 3


def test_the_lift_is_near_the_plain_count_over_chance(grocer):
    row = grocer.goes_with("tea-1").row(0, named=True)
    baskets = [{*items} for items in orders().group_by("user", "timestamp").agg("item")["item"]]
    own = [basket for basket in baskets if "tea-1" in basket]
    share = sum(row["item"] in basket for basket in baskets) / sum(map(len, baskets))
    lift = sum(row["item"] in basket for basket in own) / share / sum(len(b) - 1 for b in own)
    assert row["lift"] == pytest.approx(lift, rel=0.35)
    assert not row["by_details"]


def test_an_item_that_never_sold_goes_by_its_type(grocer):
    assert types_of(found := grocer.goes_with("pasta-new")) == ["sauce"]
    assert types_of(alike := grocer.similar("pasta-new", 4)) == ["pasta"] * 4
    assert found["by_details"].all()
    assert alike["by_details"].all()


def test_several_items_and_filters(grocer):
    assert sorted(types_of(grocer.goes_with(["tea-1", "Chips No. 2"]))) == ["milk", "salsa"]
    assert grocer.goes_with(["tea-1", "milk-2"]).is_empty()
    assert grocer.goes_with("tea-0", among=["milk-2", "brush-0"])["item"].to_list() == ["milk-2"]
    both = grocer.similar(["tea-1", "milk-1"], 4, where="in_stock")
    assert sorted(both["item"]) == ["milk-2", "milk-3", "tea-2", "tea-3"]


@pytest.mark.parametrize("name", ["similar", "goes_with"])
@pytest.mark.parametrize(
    ("n", "filters"), [(2, {}), (7, {"where": "in_stock"}), (3, {"among": []})]
)
def test_the_table_for_all_is_each_items_own_list(grocer, monkeypatch, name, n, filters):
    monkeypatch.setattr(alternatives, "_OTHERS", 1)
    table = pl.concat(getattr(grocer, f"{name}_all")(n, **filters))
    for item in grocer.items["item"]:
        own = getattr(grocer, name)(item, n, **filters)
        assert_frame_equal(table.filter(source=item).drop("source"), own)


def test_no_title_comes_twice_and_other_types_fill_the_list(grocer):
    frame = grocer.events.items.with_columns(pl.col("title").str.replace(r"[12]", "1"))
    found = grocer.with_items(Catalogue(frame)).similar("tea-0", 12)
    assert found["title"].str.starts_with("Tea").to_list() == [True] * 2 + [False] * 10
    assert found["title"].n_unique() == 12
    assert found["similarity"].is_sorted(descending=True)


def test_a_department_holds_complements():
    idle = [f"{kind}-{k}" for kind in "abcde" for k in range(30)]
    meal_of = {kind: "abcd"[at] for at, meal in enumerate(MEALS) for kind in meal}
    items = pl.DataFrame({"item": [*products()["item"], *idle]}).with_columns(
        category=pl.col("item").str.split("-").list.first().replace(meal_of),
        title="item",
    )
    model = Recommender.fit(load_ratings(orders(), items=items), ranking=False)
    assert types_of(model.goes_with("tea-1", 3)) == ["milk"]


def test_without_baskets_it_names_what_to_use(film_model):
    assert not film_model.has_baskets
    for ask in lambda: film_model.goes_with("i1"), film_model.goes_with_all:
        with pytest.raises(RecsysError, match=r"did not come in baskets.*`similar`"):
            ask()


def test_other_colours_of_a_thing_are_alternatives_and_never_go_with_it():
    """Each order has two colours of both things of a meal, and the catalogue has no types."""
    rng, colours = np.random.default_rng(0), ["Pink", "Green", "Ivory", "Blue"]
    rows = [
        (order % 60, order, f"{colour} {thing} jar")
        for order in range(600)
        for thing in MEALS[order % 60 % len(MEALS)]
        for colour in rng.choice(colours, 2, replace=False)
    ]
    lines = pl.DataFrame(rows, ["user", "order_id", "item"], orient="row")
    items = lines.select(pl.col("item").unique(maintain_order=True)).with_columns(title="item")
    shop = Recommender.fit(load_ratings(lines, items=items))
    assert shop.similar("Pink tea jar", 3)["item"].str.contains("tea").all()
    assert [item.split()[1] for item in shop.goes_with("Pink tea jar")["item"]] == ["milk"]
    every = pl.concat(shop.goes_with_all()).filter(source="Pink tea jar")
    assert_frame_equal(every.drop("source"), shop.goes_with("Pink tea jar"))
