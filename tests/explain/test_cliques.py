import json

import numpy as np
import polars as pl
import pytest
from scipy.optimize import linear_sum_assignment, nnls
from scipy.sparse import csr_array
from typer.testing import CliRunner

from recsys import Recommender, RecsysError, load_ratings
from recsys.cli.main import app
from recsys.compute.nmf import weights_for
from recsys.dataset.panel import likes
from tests import planted


def choices(count, users, items, each, seed=0, spread=0.6):
    """Events, and each user's clique. The cliques differ in size, and the users in activity."""
    rng = np.random.default_rng(seed)
    sizes, popularity = 1 / np.arange(1, count + 1), rng.permutation(1 / np.arange(2, items + 2))
    truth = rng.choice(count, users, p=sizes / sizes.sum())
    liking = popularity * np.where(np.arange(items) % count == truth[:, None], 5 * count, 1)
    rates = liking / liking.sum(axis=1, keepdims=True) * each * rng.lognormal(0, spread, (users, 1))
    user, item = np.nonzero(rng.poisson(rates))
    return pl.DataFrame({"user": user, "item": item}), truth


def fitted(events, **more):
    return Recommender.fit(events, ranking=False, **more)


def main_cliques(shares):
    return shares.group_by("user").agg(pl.col("clique").get(pl.col("share").arg_max()))


@pytest.mark.parametrize("count", [2, 5, 7])
def test_planted_cliques_are_found_with_their_people(count):
    events, truth = choices(count, 1500, 350, 35)
    model = fitted(events)
    found, main = model.cliques(), main_cliques(model.cliques_all())
    assert abs(len(found) - count) <= 1
    table = np.zeros((count, len(found)))
    np.add.at(table, (truth[main["user"].cast(int)], main["clique"] - 1), 1)
    assert table[linear_sum_assignment(-table)].sum() >= 0.9 * len(truth)
    assert found["users"].to_list() == table.sum(axis=0).tolist()
    assert found["users"].is_sorted(descending=True)


@pytest.mark.parametrize("shape", [(2000, 400, 40), (8000, 30, 4), (12, 5, 3)])
def test_noise_has_none_though_its_bestsellers_replicate(shape, tmp_path):
    model = fitted(choices(1, *shape, spread=1)[0])
    assert model.cliques(report=tmp_path / "none.html").is_empty()
    assert model.cliques_all().is_empty() and model.cliques(model.users[0]).is_empty()
    assert model.cliques(item=model.items["item"][0]).is_empty()


def test_a_clique_is_named_by_its_items(shop_model):
    found = shop_model.cliques()
    assert sorted(found["name"]) == [*planted.AISLES]
    for name, items, genres in found.select("name", "items", "genres").rows():
        assert genres == [name] == [*{planted.AISLES[int(item[1:]) % 3] for item in items}]
    assert shop_model.cliques(item="p1")["name"][0] == "Dairy"
    assert shop_model.cliques(item="p1")["lift"][0] > 1.5
    assert shop_model.cliques(item="p59").is_empty()


def test_anyone_gets_their_shares(shop_model):
    everyone = shop_model.cliques_all()
    assert everyone.group_by("user").agg(pl.sum("share"))["share"].is_between(0.9, 1).all()
    own = shop_model.cliques("c4")
    assert own["share"].to_list() == pytest.approx(everyone.filter(user="c4")["share"], abs=1e-5)
    newcomer = shop_model.taste(name="Ann")
    assert shop_model.cliques(newcomer).is_empty()
    newcomer.mark_seen("p2", "p5", "p8")
    assert shop_model.cliques(newcomer).row(0)[::2] == ("Ann", "Garden")
    with pytest.raises(RecsysError, match="not both"):
        shop_model.cliques("c4", item="p1")


def test_a_like_is_a_high_latest_rating_or_an_unrated_choice():
    rows = [
        ("a", 5, 1),
        ("a", 1, 2),
        ("b", 1, 3),
        ("b", 5, 4),
        ("c", None, 5),
        ("d", 2, 6),
        ("d", None, 7),
    ]
    frame = pl.DataFrame(rows, ["item", "rating", "timestamp"], orient="row")
    events = load_ratings(frame.with_columns(user=1, timestamp=pl.col("timestamp") + 1_700_000_000))
    assert likes(events.histories, events).toarray().tolist() == [[False, True, True, False]]


def test_numbers_hold_through_updates_erasures_and_files(tmp_path):
    events, truth = choices(3, 500, 90, 20)
    path = tmp_path / "model.recsys"
    fitted(events).save(path)
    before = Recommender.load(path).cliques()
    smallest = events.filter(pl.col("user").is_in(np.flatnonzero(truth == 2)))
    for copy in range(1, 4):
        more = smallest.with_columns(pl.col("user") + 1000 * copy)
        Recommender.load(path).update(more).save(path)
    grown = Recommender.load(path).cliques()
    assert grown["users"].arg_max() == 2 and grown.drop("users").equals(before.drop("users"))

    gone = [str(user) for user in np.flatnonzero(truth == 0)[:100]]
    Recommender.load(path).erase(gone).save(path)
    model = Recommender.load(path)
    assert model.cliques().drop("users").equals(before.drop("users"))
    assert model.cliques()["users"].sum() == grown["users"].sum() - 100
    assert not {*gone} & {*model.cliques_all()["user"]} and model._model.panel.likes is None


def test_weights_are_those_of_non_negative_least_squares():
    rng = np.random.default_rng(0)
    basis, cells = rng.gamma(0.3, size=(5, 40)), rng.poisson(0.3, (20, 40)).astype(float)
    expected = [nnls(basis.T, row)[0] for row in cells]
    assert np.allclose(weights_for(csr_array(cells), basis), expected, atol=1e-6)


def test_the_command_prints_exports_and_draws(shop_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shop_model.save()

    def run(*words):
        return CliRunner().invoke(app, ["cliques", *words], catch_exceptions=False).stdout

    assert "Dairy: 50 users" in run("--report", "cliques.html")
    assert (tmp_path / "cliques.html").read_text().count("<svg") == 2
    assert json.loads(run("--user", "c4", "--json"))[0]["name"] == "Dairy"
    run("--all", "--output", "shares.csv")
    assert pl.read_csv("shares.csv")["user"].n_unique() == 150


def test_items_that_are_never_listed_stand_for_no_clique():
    events, products = planted.shop()
    model = fitted(load_ratings(events, items=products, where="price >= 10"))
    assert min(int(item[1:]) for items in model.cliques()["items"] for item in items) == 20
