import re
import shlex
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.optimize import linprog
from scipy.sparse import csr_array, vstack
from typer.testing import CliRunner

from recsys import Recommender, RecsysError
from recsys.audiences.auction import INCREMENT, auction
from recsys.cli.main import app
from tests import planted


def optimum(people, items, scores, n, stock):
    """By linear programming, whose best answer to a transport problem is a whole one."""
    places = np.arange(len(scores))
    sides = [csr_array((np.ones(len(places)), (rows, places))) for rows in (people, items)]
    limits = np.append(np.full(sides[0].shape[0], n), stock[: sides[1].shape[0]])
    return -linprog(-np.asarray(scores), vstack(sides), limits, bounds=(0, 1)).fun


def lists(model, n, **options):
    return pl.concat(model.recommend_all(n, **options))


@pytest.mark.parametrize("seed", range(12))
def test_an_auction_keeps_its_limits_and_nears_the_optimum(seed):
    rng = np.random.default_rng(seed)
    n, stock = rng.integers(1, 6), rng.integers(0, 12, 15)
    items = np.array([rng.permutation(15)[:10] for _ in range(30)], np.int32)
    scores = rng.lognormal(size=15)[items] * rng.lognormal(0, seed % 3 / 2, items.shape)
    items[rng.random(items.shape) < 0.1] = -1
    held = auction(items, scores, np.full(30, n), stock)
    assert held.sum(axis=1).max() <= n and (np.bincount(items[held], minlength=15) <= stock).all()
    best = optimum(np.nonzero(items >= 0)[0], items[items >= 0], scores[items >= 0], n, stock)
    assert (1 - INCREMENT) * best <= scores[held].sum() <= best + 1e-6


@pytest.mark.parametrize(("cap", "variety"), [(4, 0), (15, 0), (15, 0.5)])
def test_a_campaign_nears_the_optimum(film_model, cap, variety):
    every = lists(film_model, 90, variety=variety)
    capped = lists(film_model, 5, cap=cap, variety=variety)
    assert capped.schema == every.schema and capped["item"].value_counts()["count"].max() == cap
    assert len(capped) == min(5 * len(film_model.users), cap * 90)
    assert capped["rank"].equals(
        capped.select(rank=pl.int_range(1, pl.len() + 1).over("user"))["rank"]
    )
    people, items = (every[name].rank("dense").to_numpy() - 1 for name in ("user", "item"))
    best = optimum(people, items, every["score"], 5, np.full(90, cap))
    assert capped["score"].sum() == pytest.approx(best, rel=0.02)


def test_a_cap_that_binds_nobody_changes_nothing(film_model):
    options = {"explain": True, "pin": "i7", "genres": "Horror"}
    assert lists(film_model, 4, cap=10**6, **options).equals(lists(film_model, 4, **options))


def test_those_who_are_outbid_get_what_is_left(shop_model, monkeypatch):
    monkeypatch.setattr("recsys.audiences.campaign.FEW_CELLS", 0)
    monkeypatch.setattr("recsys.audiences.campaign.MOST_CELLS", 0)
    capped = lists(shop_model, 2, cap=6, again=True)
    assert len(capped.unique(["user", "item"])) == 300 == len(capped)
    assert capped["item"].value_counts()["count"].max() == 6


def test_no_capped_list_has_a_title_twice(film_model):
    rows = [
        {"item": item, "title": f"Film {at % 30}"}
        for at, item in enumerate(film_model.items["item"])
    ]
    model = film_model.with_items(film_model.events.catalogue.patched(rows))
    picks = pl.concat(model.recommend_all(5, cap=14))
    assert picks["item"].value_counts()["count"].max() == 14
    assert picks.select("user", "title").n_unique() == len(picks) > 4.5 * len(model.users)


def test_an_item_is_offered_once_its_namesake_has_run_out(film_model):
    rows = [{"item": item, "title": "Mug"} for item in ("i0", "i1")]
    model = film_model.with_items(film_model.events.catalogue.patched(rows))
    picks = lists(model, 1, cap=5, among=["i0", "i1"], again=True)
    assert dict(picks["item"].value_counts().rows()) == {"i0": 5, "i1": 5}


def test_a_column_caps_each_item_for_some_users(shop_model):
    stock = pl.DataFrame({"item": ["p0", "p3", "p6", "p9"], "Stock": [0.0, 2, -1, 3.5]})
    model, users = shop_model.update(items=stock), [f"c{user}" for user in range(60, 0, -3)]
    capped = lists(model, 15, cap="stock", users=[*users, "nobody", users[0]], again=True)
    assert capped["user"].unique(maintain_order=True).to_list() == users and len(capped) == 300
    counts = dict(capped["item"].value_counts().rows())
    assert [counts.get(item, 0) for item in stock["item"]] == [0, 2, 0, 3]
    assert lists(model, 3, cap=1, users=[]).is_empty()


@pytest.mark.parametrize(
    "options", [{"cap": 0}, {"cap": "title"}, {"cap": 1.5}, {"cap": 2, "offset": 5}]
)
def test_a_bad_cap_is_refused_at_once(shop_model, options):
    with pytest.raises(RecsysError, match=r"(?i)\bcap"):
        shop_model.recommend_all(**options)


def test_a_cap_names_the_cell_that_is_no_number(shop_model, tmp_path):
    (path := tmp_path / "stock.csv").write_text('item,Stock\np0,5\np3,"1,200"\np6,20\np9,0\n')
    shop_model.save(model := tmp_path / "model.recsys")
    said = CliRunner().invoke(app, ["update", "--items", str(path), "--model", str(model)]).output
    assert "'1,200' is not a number" in said
    with pytest.raises(RecsysError, match="'Stock' must hold plain numbers, but it holds '1,200'"):
        Recommender.load(model).recommend_all(cap="stock")


def test_every_file_of_exclusions_counts(shop_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shop_model.save("model.recsys")

    def mailed(output, *files):
        command = ["recommend", "--all", "-n", "2", "--again", "--output", output]
        result = CliRunner().invoke(app, [*command, *(f"--exclude={file}" for file in files)])
        assert result.exit_code == 0, result.exception
        return {*pl.read_csv(output).select("user", "item").rows()}

    first, second = mailed("1.csv"), mailed("2.csv", "1.csv")
    third = mailed("3.csv", "1.csv", "2.csv")
    assert len(third) == len(first) and not third & (first | second)
    Path("gone.csv").write_text(f"item\n{(gone := min(third)[1])}\n")
    other = mailed("4.csv", "1.csv", "gone.csv", "2.csv")
    assert len(other) == len(first) and not other & (first | second)
    assert gone not in {item for _, item in other}


def test_the_guide_goes_from_orders_to_a_mailing_list(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    events, products = planted.shop()
    events.rename({"user": "customer_id", "item": "product_id"}).write_csv("orders.csv")
    products.drop("in_stock").with_columns(stock=pl.int_range(60) % 9).write_csv("products.csv")
    guide = (Path(__file__).parents[2] / "docs" / "audiences.md").read_text("utf-8")
    commands = re.findall(r"^(?:\$ )?recsys (.*)", guide, re.MULTILINE)
    assert len(commands) > 6
    for command in commands:
        command = command.replace('"Rye bread"', "p3").replace("12347", "c3")
        result = CliRunner().invoke(app, shlex.split(command))
        assert result.exit_code == 0, (command, result.output, result.exception)
    audience, first, second = map(pl.read_csv, ["audience.csv", "week1.csv", "week2.csv"])
    assert {*first["user"], *second["user"]} <= {*audience["user"]}
    assert len(second) and second.join(first, on=["user", "item"]).is_empty()
    assert {*second["item"]} & {*first["item"]}
    given = first["item"].value_counts().join(pl.read_csv("products.csv"), on="item")
    assert (given["count"] <= given["stock"]).all()
