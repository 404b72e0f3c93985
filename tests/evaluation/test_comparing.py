"""What the lists are set against, and what they are asked to find."""

import numpy as np
import polars as pl
import pytest
from scipy.sparse import csr_array

from recsys import Recommender, RecsysError, load_ratings, quick_evaluation
from recsys import evaluate as with_implicit
from recsys.evaluation import implicit_als, running, wording
from tests.evaluation.test_evaluate import by_hand, evaluate, mask, of_lists
from tests.planted import frame_of


@pytest.fixture(scope="module")
def clicks():
    """Each of 400 users has about 14 of 300 items, mostly from one of ten groups."""
    rng = np.random.default_rng(0)
    own = np.equal.outer(np.arange(400) % 10, np.arange(300) % 10)
    chances = np.where(own, 0.35, 0.01) * rng.gamma(3, 1 / 3, 300)
    return load_ratings(frame_of(csr_array(rng.random(own.shape) < chances)).drop("rating"))


@pytest.fixture(scope="module")
def split(clicks):
    held = mask(clicks, "random")
    return Recommender.fit(clicks.take(~held)), clicks.take(held)


def item_knn(events, n=10, leave_out=True):
    """A rival's lists, by cosine."""
    had = events.interactions.toarray()
    unit = had / np.linalg.norm(had, axis=0)
    scores = had @ (unit.T @ unit - np.eye(had.shape[1])) - 1e9 * had * leave_out
    best = np.argsort(-scores)[:, :n]
    users, ranks = np.indices(best.shape).reshape(2, -1)
    columns = events.users.gather(users), events.items["item"].gather(best.ravel())
    return pl.DataFrame(columns).with_columns(rank=ranks + 1)


def test_each_rival_gets_a_paired_interval(split):
    model, test = split
    ours = pl.concat(model.recommend_all(order="taste")).select("user", "item", "rank")
    half = item_knn(model.events).filter(pl.col("user").str.contains("[02468]$"))
    result = evaluate(model, test, against={"same": ours, "half": half})
    same, theirs = result["rivals"].values()
    assert of_lists(same) == of_lists(result)
    assert [same[key] for key in ("low", "lift", "high", "users_without_list")] == [0] * 4
    assert of_lists(theirs) == by_hand(lambda u: half.filter(user=u)["item"], test.frame())
    assert 0 < theirs["low"] < theirs["lift"] < theirs["high"]
    assert theirs["lift"] == pytest.approx(result["ndcg10"] - theirs["ndcg10"])
    missing = (~test.users.str.contains("[02468]$")).sum()
    assert f"half has no list for {missing} of the users" in wording.lists_words(result)


@pytest.mark.parametrize(("share", "sign"), [(0, "trained on them"), (0.1, "another split")])
def test_a_rival_from_other_training_events_is_refused(clicks, split, share, sign):
    other = clicks.take(np.random.default_rng(1).random(len(clicks)) >= share)
    rivals = [item_knn(split[0].events), item_knn(other)]
    with pytest.raises(RecsysError, match=f"rival 2 .*{sign}.*save_split"):
        evaluate(*split, against=rivals)


def test_a_rival_from_our_split_may_list_what_people_had(split):
    train = split[0].events
    famous = split[0].items.top_k(40, by="users").select("item", score="users")
    rivals = {
        "careful": item_knn(train),
        "careless": item_knn(train, 50, leave_out=False),
        "bestsellers": train.users.to_frame().join(famous, how="cross"),
    }
    found = evaluate(*split, against=rivals)["rivals"]
    assert found["careless"]["ndcg10"] == found["careful"]["ndcg10"]
    assert 0 < found["bestsellers"]["ndcg10"] < found["careful"]["ndcg10"]


def test_a_saved_split_is_the_one_that_is_scored(purchases, tmp_path):
    folder, options = tmp_path / "split", {"ranking": False, "again": True, "variety": 0}
    result = evaluate(purchases, split="time", save_split=folder, **options)
    train, test = folder / "train.csv", folder / "test.csv"
    both = pl.concat(load_ratings(file).frame() for file in (train, test))
    assert both.sort("user", "time").equals(purchases.frame().sort("user", "time"))
    assert of_lists(evaluate(train, test, **options)) == pytest.approx(of_lists(result))
    with pytest.raises(RecsysError, match="is an input"):
        evaluate(train, save_split=folder)
    with pytest.raises(RecsysError, match="one list for each user"):
        evaluate(train, split="folds", save_split=folder)


def test_implicits_als_is_a_baseline_that_the_test_events_do_not_set(split, monkeypatch):
    model, test = split
    baselines = with_implicit(model, test)["baselines"]
    als = baselines["implicit_als"]
    assert als["ndcg10"] > 3 * baselines["popularity"]["ndcg10"]

    monkeypatch.setattr(implicit_als, "MOST_LISTS", 100)
    few = with_implicit(model, test.take(np.arange(len(test)) % 2 == 0))
    settings = few["baselines"]["implicit_als"]["settings"]
    assert settings == als["settings"] | {"share_of_lists": 0.25}
    assert "made 25% of the lists" in wording.lists_words(few)


def test_only_what_was_really_chosen_is_relevant(purchases):
    bought = purchases.frame().with_columns(event=pl.lit("purchase"))
    model = Recommender.fit(pl.concat([bought, bought.head(9).with_columns(event=pl.lit("view"))]))
    first = pl.concat(model.recommend_all(1)).select("user", "item", time=pl.datetime(2025, 1, 1))

    def scored(*kinds):
        later = [
            first.with_columns(pl.col("time") + pl.duration(days=day), event=pl.lit(kind))
            for day, kind in enumerate(kinds)
        ]
        result = evaluate(model, pl.concat(later))
        return result["scored_users"], result["ndcg10"]

    assert scored("view", "purchase") == (len(first), 1)
    for kinds in [["view"], ["impression"], ["dislike"], ["purchase", "return"]]:
        assert scored(*kinds) == (0, None), kinds


def test_the_last_event_is_the_last_choice(purchases):
    bought = purchases.frame().with_columns(event=pl.lit("purchase"))
    shown = bought.with_columns(pl.col("time") + pl.duration(seconds=1), event=pl.lit("impression"))
    events = load_ratings(pl.concat([bought, shown]))
    held = events.take(mask(events, "last")).frame()
    assert held["event"].to_list() == ["purchase", "impression"] * len(events.users)
    assert held.filter(event="purchase")["time"].equals(
        bought.group_by("user", maintain_order=True).agg(pl.max("time"))["time"]
    )


@pytest.fixture(scope="module")
def orders():
    """Each order is one of 20 kits of three items, and one item that nobody else has."""
    rng = np.random.default_rng(0)
    rows = [
        (f"c{order % 50}", item, 1_704_067_200 + 3600 * order)
        for order, kit in enumerate(rng.integers(20, size=400))
        for item in [*(f"p{kit}-{part}" for part in range(3)), f"rare{order}"]
    ]
    return load_ratings(pl.DataFrame(rows, ["user", "item", "timestamp"], orient="row"))


def test_a_basket_is_completed_without_its_hidden_item(orders, monkeypatch):
    asked, recommend = [], Recommender.recommend

    def spy(model, user, n, *, basket, **options):
        asked.append((user, basket))
        return recommend(model, user, n, basket=basket, **options)

    monkeypatch.setattr(Recommender, "recommend", spy)
    result = with_implicit(orders, split="basket", k=3)
    assert (result["scored_users"], result["train_events"]) == (40, 4 * 360)
    assert [len(basket) for _, basket in asked] == [2] * 80
    assert sum(user is None for user, _ in asked) == 40
    assert result["ndcg3"] == result["baskets"]["alone"]["ndcg3"]
    scores = {name: row["ndcg3"] for name, row in result["baselines"].items()}
    assert scores["bought_together"] == 1 and scores["implicit_als"] > 0.9
    assert scores["popularity"] < 0.2 < 0.9 < result["ndcg3"]


def test_the_quick_evaluation_suits_the_data(orders, monkeypatch):
    monkeypatch.setattr(running, "QUICK_EVENTS", len(orders) // 2)
    result = quick_evaluation(orders)
    assert (result["split"], result["again"], result["share_of_users"]) == ("date", False, 0.5)
    assert "only 50% of the users" in wording.headline(result)
    assert [*wording.contenders(result)][::3] == ["recsys", "implicit's ALS"]
