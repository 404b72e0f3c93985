from dataclasses import replace

import polars as pl
import pytest

from recsys import Recommender
from recsys.dataset.catalogue import Catalogue
from tests.lists.baskets.conftest import MEALS, orders, products, types_of


@pytest.mark.parametrize(("first", "second"), MEALS)
def test_a_cart_is_completed_and_says_why(grocer, first, second):
    picks = grocer.recommend(basket=[f"{first}-1"], n=4, variety=0, explain=True)
    assert types_of(picks) == [second] * 4
    assert picks["reason"][0] == f"Often bought with {first.title()} No. 1"
    assert picks["watched"][0][0]["item"] == f"{first}-1"


def test_what_meets_only_by_chance_is_no_reason(grocer):
    picks = grocer.recommend(basket=["tea-1"], n=100, explain=True)
    named = picks.filter(pl.col("reason").str.contains("Tea"))
    assert {*types_of(named)} == {"milk"}


def test_an_item_that_never_sold_is_completed_by_its_type(grocer):
    picks = grocer.recommend(basket=["pasta-new"], n=1, explain=True)
    assert types_of(picks) == ["sauce"]
    assert picks["reason"][0] == "Goes with Pasta No. New"


def test_a_customer_leans_to_their_own_brand_of_what_the_cart_lacks(grocer):
    def score(user):
        picks = grocer.recommend(user, 4, basket=["tea-0"], again=True, variety=0)
        return picks.filter(item="milk-3")["score"].sum()

    loyal, others = ([score(f"c{k}") for k in range(brand, 120, 4)] for brand in (3, 2))
    assert sum(loyal) > 1.1 * sum(others)


@pytest.mark.parametrize("user", [None, "c1", ["c1", "c2"]])
@pytest.mark.parametrize("again", [False, True])
def test_the_list_is_everything_allowed_but_the_cart(grocer, user, again):
    cart, users = ["tea-1", "pasta-2", "tea-1"], [user] if isinstance(user, str) else user or []
    had = [] if again else orders().filter(pl.col("user").is_in(users))["item"]
    picks = grocer.recommend(user, 100, basket=cart, again=again, where="in_stock", explain=True)
    assert sorted(picks["item"]) == sorted({*products().filter("in_stock")["item"]} - {*cart, *had})


def test_a_dislike_holds_in_the_cart(grocer):
    (taste := grocer.taste()).dislike("milk-1")
    assert "milk-1" not in grocer.recommend(taste, 100, basket=["tea-1"], again=True)["item"]


def pairs(users, first, second):
    times = [1_715_000_000 + 60 * (at // 2) for at in range(2 * len(users))]
    items, users = [first, second] * len(users), [user for user in users for _ in "12"]
    return pl.DataFrame({"user": users, "item": items, "timestamp": times})


def test_an_update_learns_from_many_people_and_not_from_one_persons_repeats(grocer):
    many = grocer.update(pairs([f"c{k}" for k in range(100)], "tea-1", "kettle"))
    one = grocer.update(pairs(["c0"] * 5000, "tea-1", "kettle"))
    for model, first in ((many, "kettle"), (one, "milk")):
        assert types_of(model.recommend(basket=["tea-1"], n=1)) == [first]
        assert types_of(model.goes_with("tea-1", 1)) == [first]
    assert "kettle" not in one.recommend(basket=["chips-1"], n=4, variety=0)["item"]
    assert "Often" not in one.recommend(basket=["tea-1"], among="kettle", explain=True)["reason"][0]


def test_a_model_saved_without_a_cart_gets_one_from_its_next_events(grocer, tmp_path):
    Recommender(replace(grocer._model, cart=None)).save(tmp_path / "old")
    old = Recommender.load(tmp_path / "old")
    assert old.summary()["cart"] == "due"
    assert len(old.recommend(basket=["tea-1"])) == 10
    assert old.goes_with("tea-1").equals(grocer.goes_with("tea-1"))
    new = old.update(pl.DataFrame({"user": ["someone"], "item": ["tea-1"]}))
    assert new.summary()["cart"] == "learned"
    assert (
        new.recommend(basket=["tea-1"])["item"][0] == grocer.recommend(basket=["tea-1"])["item"][0]
    )


def test_the_cart_outlasts_new_items_and_erasures(grocer, tmp_path):
    more = Catalogue.of(pl.DataFrame({"item": ["urn"]}))
    grown = grocer.with_items(grocer.events.catalogue.merged(more))
    for model in grown, grown.erase(grocer.users[1:]):
        model.save(tmp_path / "model")
        model = Recommender.load(tmp_path / "model")
        assert types_of(model.recommend(basket=["tea-1", "urn"], n=1, explain=True)) == ["milk"]


@pytest.mark.parametrize("sizes", [[2], [2, 2, 1], [3] * 12, [400, 400]])
def test_a_few_or_odd_baskets_still_train(sizes):
    rows = [(f"o{order}", f"i{order + k}") for order, size in enumerate(sizes) for k in range(size)]
    model = Recommender.fit(pl.DataFrame(rows, ["order_id", "item"], orient="row"))
    picks = model.recommend(basket=["i0"], n=1000, explain=True)
    assert len(picks) == len(model.items) - 1
    assert picks["score"].is_finite().all()
    assert pl.concat(model.goes_with_all())["lift"].is_finite().all()
