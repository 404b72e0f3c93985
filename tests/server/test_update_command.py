import json
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import polars as pl
import pytest

from recsys import ModelStore, Recommender, RecsysError


@pytest.fixture
def today(tmp_path):
    rows = {"user": ["u1", "new"], "item": ["fresh", "i1"], "rating": [4, 4]}
    pl.DataFrame(rows).with_columns(timestamp=1_700_000_000).write_csv(tmp_path / "today.csv")
    return "today.csv"


def test_it_says_what_it_took_in_and_takes_nothing_twice(
    run, today, journal, shop_model, model_path
):
    journal.add([{"user": "u2", "item": "i1", "event": "view"}], like=shop_model.events)
    assert "3 new events, 1 new user, 1 new item." in run("update", today).stdout
    assert not model_path.stat().st_mode & 0o077  # it now holds the private journal's events
    saved = model_path.read_bytes()
    assert "Nothing is new" in run("update", today).stdout
    summary = json.loads(run("update", "--json").stdout)
    assert summary["since_training"]["events"] == 3
    assert summary["added"] == {"events": 0, "users": 0, "items": 0}
    assert model_path.read_bytes() == saved


def test_new_details_reach_the_filters(run, model_path, tmp_path):
    (tmp_path / "stock.csv").write_text("item,in_stock\ni0,true\ni1,false\n")
    assert "Took in changed details of items." in run("update", "--items", "stock.csv").stdout
    picks = Recommender.load(model_path).similar("i5", where="in_stock and price < 3")
    assert sorted(picks["item"]) == ["i0", "i2"]


def test_an_event_that_is_both_posted_and_exported_counts_once(
    run, journal, shop_model, model_path, tmp_path
):
    times = [f"2024-05-31T18:30:{second:02}.{second * 17:03}" for second in range(40)]
    rows = pl.DataFrame({"time": times}).with_columns(
        user=pl.lit("u1"), item=pl.lit("i1"), rating=4
    )
    journal.add(rows.to_dicts(), like=shop_model.events)
    rows.write_csv(tmp_path / "export.csv")
    dates = pl.col("time").str.to_datetime()
    rows.with_columns(dates).write_parquet(tmp_path / "export.parquet")
    rows.with_columns(dates.dt.epoch("ms")).write_csv(tmp_path / "ms.csv")
    for export in ("export.csv", "export.parquet", "ms.csv"):
        assert json.loads(run("update", export, "--json").stdout)["since_training"]["events"] == 40


def test_it_says_when_training_is_due_and_retrains_on_everything(run, journal, shop_model):
    posted = shop_model.events.frame().drop("time").with_columns(pl.col("user") + "'s twin")
    journal.add(posted.to_dicts(), like=shop_model.events)
    assert "Training is due: 50%" in run("update").stderr
    assert "Trimmed from the journal 2,780" in run("update", "--trim").stderr
    result = run("update", "--retrain", "--json")
    assert "is due" not in result.stderr
    assert json.loads(result.stdout)["events"] == 2 * len(shop_model.events)


def test_a_model_that_is_trained_meanwhile_is_not_overwritten(
    run, today, shop_model, model_path, monkeypatch
):
    trained, update = Recommender.fit(shop_model.events, rank=1), Recommender.update

    def interrupted(model, *given, **options):
        if model.rank == 2:
            trained.save(model_path)
        return update(model, *given, **options)

    monkeypatch.setattr(Recommender, "update", interrupted)
    summary = json.loads(run("update", today, "--json").stdout)
    assert (summary["rank"], summary["added"]["events"]) == (1, 2)


def test_updates_take_turns(store, model_path):
    waiting, order = Event(), []

    def first(like):
        pool.submit(other.update, lambda like: order.append("second") or [])
        assert waiting.wait(60)
        return order.append("first") or []

    with ModelStore(model_path, lambda text: waiting.set()) as other, ThreadPoolExecutor() as pool:
        store.update(first)
    assert order == ["first", "second"]


def test_purchases_in_different_orders_are_no_repeats_even_without_dates(run, tmp_path):
    header = "user,item,order_id\n"
    rows = [f"u{order % 9},{(order + j) % 7},{order}" for order in range(40) for j in range(2)]
    (tmp_path / "orders.csv").write_text(header + "\n".join(rows))
    run("train", "orders.csv", "--no-ranking")
    for order, added in ((1001, 1), (1002, 1), (1002, 0)):
        (tmp_path / "new.csv").write_text(f"{header}ann,5,{order}\n")
        assert json.loads(run("update", "new.csv", "--json").stdout)["added"]["events"] == added


def test_trimmed_events_outlive_training_afresh(run, journal, shop_model, model_path, tmp_path):
    shop_model.events.frame().write_parquet(tmp_path / "export.parquet")
    journal.add([{"user": "new", "item": f"i{j}"} for j in range(3)], like=shop_model.events)
    run("update")
    run("update", "--trim")
    assert journal.count() == 0
    assert "The 3 event(s) in" in run("train", "export.parquet", "--rank", 1).stderr
    assert json.loads(run("update", "--json").stdout)["added"]["events"] == 3


def test_a_user_can_say_not_interested_and_take_it_back(run, shop_model, model_path):
    def listed():
        return Recommender.load(model_path).recommend("u1", 60, again=True)["item"].to_list()

    first = shop_model.recommend("u1")["item"][0]
    assert "will not be listed" in run("dislike", first, "--user", "u1").stdout
    assert first not in listed()
    run("dislike", first, "--user", "u1", "--undo")
    assert first in listed()
    with pytest.raises(RecsysError, match="no user"):
        run("dislike", first, "--user", "nobody")


def test_without_a_model_nothing_is_made(run, tmp_path):
    for command in ("update", "serve --port 0", "erase u1"):
        with pytest.raises(RecsysError, match="no model"):
            run(*command.split())
    assert not [*tmp_path.iterdir()]
