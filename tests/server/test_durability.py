"""Whatever was acknowledged counts exactly once, or its loss is told."""

import gc
import os
import random
import shutil
import weakref
from collections import Counter
from contextlib import suppress
from itertools import count
from pathlib import Path

import polars as pl
import pytest

from recsys import Journal, ModelStore, Recommender, RecsysError, load_ratings
from tests import planted

EVENTS = [{"user": "new", "item": f"i{j}", "rating": 5} for j in range(3)]


class Killed(BaseException):
    pass


def ids(response):
    return [row["item"] for row in response.raise_for_status().json()["items"]]


def copy_as_a_kill_leaves(folder, to):
    """The files as they are at this moment, with no connection closed."""
    shutil.copytree(folder, to, ignore=shutil.ignore_patterns("*-shm", "home"))
    return to / "model.recsys"


@pytest.mark.parametrize("seed", range(3))
def test_each_acknowledged_event_counts_once(seed, tmp_path, monkeypatch):
    """Events come on few users, items and days, so that only their ids tell them apart."""
    chance, serials = random.Random(seed), count()
    base = planted.shop(users=6, items=6)[0].rename({"timestamp": "time"})
    sent, exported = [], []
    (first := tmp_path / "first").mkdir()
    Recommender.fit(base, ranking=False).save(first / "model.recsys")
    store = ModelStore(first / "model.recsys")

    def like():
        return Recommender.load(store.path).events

    def post():
        for _ in range(chance.randint(1, 4)):
            event = {"user": chance.choice(["c1", "new"]), "item": chance.choice(["p1", "fresh"])}
            event |= {"time": 1_720_000_000 + 86_400 * chance.randrange(2), "id": next(serials)}
            event |= chance.choice([{}, {"time": None}])
            assert store.journal.add([event], like=like()) == 1
            sent.append(event)

    def retry():
        for event in chance.sample(sent, min(3, len(sent))):
            again = event | {"time": chance.choice([None, event["time"], 1_730_000_000])}
            assert store.journal.add([again], like=like()) == 0

    def export():
        """The shop's own table, which has the dated events and knows nothing of ids."""
        exported[:] = [event for event in sent if event["time"]]
        return pl.concat([base, pl.DataFrame(exported, base.schema)])

    def kill():
        """In the middle of an update, before or after one of its writes."""
        nonlocal store
        owner, name = chance.choice([(Recommender, "save"), (Journal, "trim")])
        step, after = getattr(owner, name), chance.random() < 0.5
        folder = tmp_path / f"after-kill-{next(serials)}"

        def die(*given, **named):
            if after:
                step(*given, **named)
            copy_as_a_kill_leaves(store.path.parent, folder)
            raise Killed

        with monkeypatch.context() as patch, store, suppress(Killed):
            patch.setattr(owner, name, die)
            store.update(trim=True)
        store = ModelStore(folder / "model.recsys" if folder.exists() else store.path)

    steps = [
        *(post, post, retry, kill),
        lambda: store.update(trim=True),
        lambda: store.update(trim=True),
        lambda: store.update(lambda like: [load_ratings(export(), like=like)]),
        lambda: store.update(retrain=True),
        lambda: store.replace(Recommender.fit(export(), ranking=False)),
        lambda: Recommender.fit(base, ranking=False).save(store.path),
    ]
    for step in chance.sample(steps * 3, 3 * len(steps)):
        step()
    with store:
        done = store.update()
    expected = Counter(base.select("user", "item").rows())
    expected += Counter((event["user"], event["item"]) for event in sent)
    assert Counter(done.after.events.frame().select("user", "item").rows()) == expected
    assert done.loss is None


@pytest.mark.parametrize("size", [0, 100, 8192])
def test_a_journal_that_was_cut_short_is_refused(run, model_path, shop_model, size):
    with Journal(model_path) as journal:
        journal.add(EVENTS, like=shop_model.events)
    os.truncate(journal.path, size)
    with pytest.raises(RecsysError, match="is damaged"):
        run("update")


@pytest.mark.parametrize("ending", ["-wal", ""])
def test_a_lost_file_is_told_of_once(run, journal, shop_model, tmp_path, tmp_path_factory, ending):
    journal.add(EVENTS[:1], like=shop_model.events)
    journal.tend()
    journal.add(EVENTS[1:], like=shop_model.events)
    path = copy_as_a_kill_leaves(tmp_path, tmp_path_factory.mktemp("killed") / "copy")
    Path(f"{path}.journal{ending}").unlink()
    with pytest.raises(RecsysError, match=f"lost its last {2 if ending else 3} acknowledged"):
        run("update", "--model", path)
    assert len(Recommender.load(path).events) == len(shop_model.events) + bool(ending)
    assert "Nothing is new" in run("update", "--model", path).stdout


def test_a_link_shares_its_targets_journal(model_path, shop_model, store):
    (link := model_path.with_name("link.recsys")).symlink_to(model_path.name)
    with Journal(link) as linked:
        linked.add(EVENTS, like=shop_model.events)
    assert len(store.update().after.events) == len(shop_model.events) + 3
    assert link.is_symlink()


@pytest.mark.parametrize("running", [True, False])
@pytest.mark.parametrize("inside", ["", "model.recsys"], ids=["file", "folder"])
def test_events_follow_a_swapped_link(connect, shop_model, tmp_path, inside, running):
    def release(name):
        (tmp_path / name).mkdir()
        shop_model.save(tmp_path / name / "model.recsys")
        (tmp_path / "next").symlink_to(name if inside else f"{name}/model.recsys")
        (tmp_path / "next").replace(tmp_path / "current")

    release("one")
    client = connect(path := tmp_path / "current" / inside)
    client.post("/events", json=EVENTS[:2]).raise_for_status()
    if not running:
        client.service.store.__exit__()
    release("two")
    client = client if running else connect(path)
    client.post("/events", json=EVENTS[2:]).raise_for_status()
    client.service.follow()
    shutil.rmtree(tmp_path / "one")
    assert not {"i0", "i1", "i2"} & {*ids(client.get("/recommend?user=new&n=60"))}
    assert client.get("/health").json()["status"] == "ok"
    with ModelStore(tmp_path / "two" / "model.recsys") as store:
        assert len(store.update().after.events) == len(shop_model.events) + 3


def test_a_replaced_model_is_freed(connect, model_path, shop_model):
    client = connect(model_path)
    client.get("/recommend?user=new&explain=true").raise_for_status()
    old = weakref.ref(client.service.main.now().model._model)
    gc.freeze()  # as a service does when it starts
    shop_model.save(model_path)
    client.service.follow()
    client.service.follow()
    gc.unfreeze()
    assert old() is None


def test_a_journal_that_0_2_kept_beside_a_link_is_taken_over(model_path, shop_model, journal):
    journal.add(EVENTS, like=shop_model.events)
    (link := model_path.with_name("link.recsys")).symlink_to(model_path.name)
    shutil.copy(Path(__file__).parents[1] / "storage" / "journal-v1.sqlite", f"{link}.journal")
    with Journal(link) as linked:
        assert linked.count() == journal.count() == 8


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(b"x" * 9000)])
def test_a_damaged_journal_stops_events_but_no_list(connect, client, journal, damage, shop_model):
    expected = shop_model.recommend("u1")["item"].to_list()
    client.post("/events", json=EVENTS)
    client.service.tend()
    client.service.journal.file.close()
    backup = journal.path.read_bytes()
    client.get("/health")
    damage(journal.path)
    health = client.get("/health").json()
    assert health["status"] == "degraded"
    assert "journal" in health["problem"]
    assert client.post("/events", json=EVENTS).status_code == 503
    assert ids(client.get("/recommend?user=u1")) == expected
    if journal.path.exists():
        assert ids(connect().get("/recommend?user=u1")) == expected

    journal.path.write_bytes(backup)
    client.service.tend()
    assert client.get("/health").json()["status"] == "ok"
    assert client.get("/recommend?user=new").json()["known_user"]


def test_health_says_when_lists_fail_even_without_the_token(connect, monkeypatch):
    client = connect(token="0123456789abcdef")
    monkeypatch.setattr(Recommender, "recommend", lambda *given, **named: 1 / 0)
    response = client.get("/health")
    assert (response.status_code, response.json()) == (503, {"status": "failing"})


def test_a_list_reads_only_the_events_that_are_new_and_keeps_one_history(client, monkeypatch):
    read, of_user, histories = [], Journal.of_user, []

    def counting(*given, **named):
        read.append(len(rows := of_user(*given, **named)))
        return rows

    monkeypatch.setattr(Journal, "of_user", counting)
    for events in (EVENTS * 100, EVENTS[:1], [], EVENTS[:2]):
        client.post("/events", json=events)
        client.get("/recommend?user=new").raise_for_status()
        histories.append(weakref.ref(client.service.main.now().taste("new").history))
    assert read == [300, 1, 2]
    assert [history() is not None for history in histories] == [False, False, False, True]
    assert len(histories[-1]()) == 303
