import json

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

import recsys
from recsys import Recommender, RecsysError
from recsys.audiences.forecast import _regression
from recsys.cli.main import app
from recsys.evaluation.audiences import _auc, _share_in_top
from recsys.evaluation.wording import tables
from tests.planted import AISLES

DAY, START, USERS, ITEMS = 86_400, 1_704_067_200, 600, 45


@pytest.fixture(scope="module")
def shop():
    """Purchases at known daily rates for 208 days, and the products, of which the last is new.

    Every tenth customer is keen, and then stays away from day 100.
    """
    rng = np.random.default_rng(0)
    users, items = np.arange(USERS), np.arange(ITEMS)
    liking = np.where(items % 3 == users[:, None] % 3, 8, 1) * rng.gamma(1, size=(USERS, ITEMS))
    liking *= rng.lognormal(0, 0.5, ITEMS) * (items < ITEMS - 1)
    daily = np.where(users % 10, rng.lognormal(-2.3, 1, USERS), 0.3)
    rates = liking / liking.sum(axis=1, keepdims=True) * daily[:, None]
    cells = np.arange(rates.size).repeat(rng.poisson(rates * 208).ravel())
    days = rng.uniform(0, 208, len(cells))
    events = pl.DataFrame({"user": cells // ITEMS, "item": cells % ITEMS, "day": days})
    events = events.remove(pl.col("user") % 10 == 0, pl.col("day") > 100)
    events = events.select("user", "item", timestamp=(START + DAY * pl.col("day")).cast(int))
    products = pl.DataFrame({"item": items, "genres": [AISLES[item % 3] for item in items]})
    return events, products, rates * (users % 10 > 0)[:, None]


@pytest.fixture(scope="module")
def model(shop):
    return Recommender.fit(shop[0], items=shop[1], ranking=False)


@pytest.mark.parametrize(
    ("asked", "items", "days"),
    [
        ({"items": 4}, [4], 28),
        ({"items": [4, 5]}, [4, 5], 28),
        ({"genres": "Dairy"}, range(1, ITEMS, 3), 28),
        ({"days": 7}, range(ITEMS), 7),
    ],
)
def test_chances_follow_the_planted_ones(shop, model, asked, items, days):
    rows = model.audience(**asked)
    truth = 1 - np.exp(-days * shop[2][:, items].sum(axis=1))[rows["user"].cast(int)]
    assert rows["chance"].is_sorted(descending=True) and len(rows) == len(model.users)
    assert rows["chance"].sum() == pytest.approx(truth.sum(), rel=0.2)
    assert np.corrcoef(rows["chance"], truth)[0, 1] > 0.85


def test_new_leaves_out_past_buyers(shop, model):
    buyers, everyone = {*shop[0].filter(item=4)["user"].cast(str)}, model.audience("4")
    assert {*everyone.filter("had")["user"]} == buyers
    assert model.audience("4", n=20, new=True).equals(everyone.remove("had")[:20])


def test_a_new_product_goes_to_its_aisle(model):
    top = model.audience(ITEMS - 1, n=60)["user"].cast(int)
    assert (top % 3 == (ITEMS - 1) % 3).mean() > 0.7


def test_keen_customers_who_stay_away_are_lapsing(model):
    rows = model.audience(lapsing=True)
    keen = rows.filter(pl.col("user").cast(int) % 10 == 0)
    assert len(keen) == USERS // 10 and len(rows) - len(keen) < 0.1 * USERS
    assert keen["usual_gap"].median() == 4 and keen["days_away"].min() >= 107
    assert rows["visits"].is_sorted(descending=True)
    assert keen["chance"].mean() < 0.03  # none of them will come back


def test_blocks_of_users_get_the_same_chances(model, monkeypatch):
    whole, again = model.audience("4"), Recommender(model._model)
    monkeypatch.setattr("recsys.audiences.audience.MOST_EVENTS", 8000)
    monkeypatch.setattr("recsys.dataset.panel.MOST_USERS", 500)
    both = whole.join(again.audience("4"), on="user")
    assert len(both) == len(whole) and (both["visits"] == both["visits_right"]).all()
    assert np.corrcoef(both["chance"], both["chance_right"])[0, 1] > 0.98


def test_guests_the_erased_and_those_who_object_are_not_listed(shop):
    events = shop[0].with_columns(order=pl.int_range(pl.len()) // 2, event=pl.lit("purchase"))
    events = events.with_columns(
        user=pl.when(pl.col("user") > 50).then("user"), order=pl.format("{}-{}", "user", "order")
    )
    dislike = {
        "user": 60,
        "item": 4,
        "timestamp": START + 208 * DAY,
        "order": None,
        "event": "dislike",
    }
    events = pl.concat([events, pl.DataFrame([dislike], events.schema)])
    model = Recommender.fit(events, ranking=False).erase(61)
    assert model.events.guests.any()
    known = {*model.users.filter(~model.events.guests)}
    assert {*model.audience()["user"]} == known and "61" not in known
    assert {*model.audience(4, exclude={62: [4], 63: [5]})["user"]} == known - {"60", "62"}
    assert {*model.audience([4, 5], among={60: [4], 62: [5], 63: [6]})["user"]} == {"62"}


def test_a_stray_date_does_not_move_the_present(shop, model):
    stray = shop[0][:1].with_columns(pl.col("timestamp") + 3000 * DAY)
    later = model.update(stray).audience()["chance"].sum()
    assert later == pytest.approx(model.audience()["chance"].sum(), rel=0.01)


def test_without_chances_people_are_still_in_order(shop, model):
    undated = Recommender.fit(shop[0].drop("timestamp"), ranking=False)
    for one, days, why in (undated, 28, "no usable dates"), (model, 150, "less than twice 150"):
        rows = one.audience("4", days=days)
        assert why in one.why_no_chances(days) and not rows["chance"].count()
        assert (rows[:60]["user"].cast(int) % 3 == 1).mean() > 0.7
    assert model.why_no_chances() is None
    with pytest.raises(RecsysError, match="called lapsing"):
        undated.audience(lapsing=True)


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"days": 0}, "whole number"),
        ({"n": 0}, "whole number"),
        ({"new": True}, "Name the items"),
        ({"items": 4, "genres": "Bakery"}, "No item passes"),
    ],
)
def test_refusals(model, asked, message):
    with pytest.raises(RecsysError, match=message):
        model.audience(**asked)


def test_the_command_says_how_many_to_expect(model, tmp_path):
    model.save(path := tmp_path / "model.recsys")
    words = ["audience", "4", "-n", "5", "--json", "--model", str(path)]
    result, rows = CliRunner().invoke(app, words), model.audience("4")
    assert json.loads(result.stdout) == rows[:5].to_dicts()
    assert f"expect {rows['chance'].sum():.0f} to choose" in result.stderr
    assert "no proof" in result.stderr


def test_a_genre_given_as_an_item_is_pointed_to_its_option(model, tmp_path):
    model.save(path := tmp_path / "model.recsys")
    result = CliRunner().invoke(app, ["audience", "dairy", "--model", str(path)])
    assert "Give it to --genre" in str(result.exception)


def test_an_evaluation_by_date_scores_audiences(shop):
    result = recsys.evaluate(shop[0], cutoff=START + 180 * DAY, ranking=False)
    ours, theirs = result["audiences"], result["audiences"]["baselines"]
    assert [*theirs] == ["most_active", "past_buyers", "implicit_als"]
    assert ours["top_tenth"] > max(row["top_tenth"] for row in theirs.values()) > 0.2
    assert ours["expected_over_actual"] == pytest.approx(1, abs=0.15)
    assert tables(result)[-1][0] == "Audiences" and json.dumps(result, allow_nan=False)


def test_the_sums_agree_with_independent_ones():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(3000, 3))
    outcomes = rng.logistic(size=3000) < features @ [1, -2, 0] - 1
    theirs = LogisticRegression(C=1 / 3, tol=1e-8).fit(features, outcomes)
    ours = _regression(features, outcomes, np.zeros(3000))
    assert np.allclose(ours, [*theirs.coef_[0], *theirs.intercept_], atol=1e-3)
    scores = features[:, 0].round()
    assert _auc(scores, outcomes) == pytest.approx(roc_auc_score(outcomes, scores))
    assert _share_in_top(np.zeros(3000), outcomes) == pytest.approx(0.1)
