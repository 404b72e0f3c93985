import sqlite3
import time
from contextlib import closing

import polars as pl
import pytest

from recsys import Journal, Recommender

ANN = "ann-4711@shop.test"


def ids(response):
    return [row["item"] for row in response.raise_for_status().json()["items"]]


def traces(folder):
    """The files that hold the id: in their bytes, or in the Parquet inside their tables."""
    found = {file.name for file in folder.glob("*recsys*") if ANN.encode() in file.read_bytes()}
    if ANN in Recommender.load(folder / "model.recsys").users:
        found.add("model.recsys")
    with closing(sqlite3.connect(folder / "model.recsys.journal")) as database:
        if any(
            ANN in pl.read_parquet(p)["user"]
            for (p,) in database.execute("SELECT parquet FROM packed")
        ):
            found.add("model.recsys.journal")
    return found


@pytest.fixture
def export(shop_model, tmp_path):
    rows = shop_model.events.frame().with_columns(pl.col("user").replace("u1", ANN))
    rows.write_parquet(tmp_path / "export.parquet")
    return "export.parquet"


@pytest.fixture
def shop(connect, export, run):
    """Ann is in the model, among the journal's trimmed and its newer events, and measured."""
    run("train", export, "--rank", 1, "--no-ranking")
    client = connect(measure=True)
    for steps in (["update", "update --trim"], []):
        listed = client.get("/recommend", params={"user": ANN}).json()
        event = {"item": listed["items"][0]["item"], "rating": 5, "list_id": listed["list_id"]}
        client.post("/events", json=[event | {"user": user} for user in (ANN, "bob")] * 20)
        for step in steps:
            run(*step.split())
    client.service.follow()
    client.service.tend()
    return client


@pytest.mark.parametrize("by", ["command", "request"])
def test_no_trace_is_left_and_no_export_brings_one_back(
    shop, run, export, tmp_path, by, shop_model
):
    (tmp_path / ".model.recsys.0123abcd.partial").write_text(ANN)
    assert len(traces(tmp_path)) >= 3
    if by == "command":
        result = run("erase", ANN, "typo")
        assert "Erased 1 user" in result.stdout
        assert "no user 'typo'" in result.stderr
    else:
        receipt = shop.post("/erase", json={"users": [ANN, "typo"]}).json()
        assert receipt == {"erased": 1, "unknown_users": ["typo"]}

    answer = shop.get("/recommend", params={"user": ANN})  # from the model that still has her
    assert (ids(answer), answer.json()["known_user"]) == (ids(shop.get("/recommend")), False)
    hers, anyones = shop.post(
        "/predict", json=[{"user": u, "item": "i1"} for u in (ANN, "x")]
    ).json()
    assert hers["prediction"] == pytest.approx(anyones["prediction"], abs=1e-3)
    assert not hers["known_user"]
    if by == "request":
        assert "Erased 1 user" in run("update").stdout
    assert not traces(tmp_path)
    lists, events = shop.service.store.measurements.read()
    assert (len(lists), len(events)) == (0, 40)

    others = len(shop_model.events) - len(shop_model.taste("u1").history) + 40
    old = {"user": ANN, "item": "i1", "time": "2024-01-31"}
    assert shop.post("/events", json=[old]).json()["recorded"] == 0
    for command in (["update", export], ["train", export, "--rank", 1, "--no-ranking"]):
        assert "who have been erased" in run(*command).stderr
        run("update")
        assert len(Recommender.load().events) == others
        assert not traces(tmp_path)

    later = [{"user": ANN, "item": "i1"}, {"user": ANN, "item": "i2", "time": time.time()}]
    assert shop.post("/events", json=later).json()["recorded"] == 2
    assert shop.get("/recommend", params={"user": ANN}).json()["known_user"]
    run("update", export)
    assert len(Recommender.load().taste(ANN).history) == 2


@pytest.mark.parametrize("step", [(Recommender, "save"), (Journal, "scrub")])
def test_the_next_update_finishes_an_erasure_that_was_cut_off(
    shop, run, tmp_path, monkeypatch, step
):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(*step, lambda *given: 1 / 0)
        run("erase", ANN)
    run("update")
    assert not traces(tmp_path)
    assert len(Recommender.load().taste("bob").history) == 40


def test_a_model_that_comes_from_elsewhere_keeps_only_later_events(store, shop_model, model_path):
    store.erase("u1")
    later = {"user": ["u1"], "item": ["i1"], "rating": [4], "time": [time.time() + 5]}
    shop_model.update(pl.DataFrame(later)).save(model_path)
    assert len(store.update().after.taste("u1").history) == 1
