import time
import weakref
from threading import Event

import polars as pl
import pytest

from recsys import Profile, Recommender, RecsysError, load_ratings
from recsys.ui import cards, jobs, markup, sessions
from recsys.ui.library import TrainedModel
from recsys.ui.shelves import QUEUE, Shelves
from recsys.ui.user_state import LoadedModel, UserState


@pytest.fixture
def loaded(model_path):
    return LoadedModel(Recommender.load(model_path), "model")


def test_nothing_is_shown_twice_or_after_it_was_seen(loaded):
    me, view = UserState(loaded), Shelves({})
    for item, what in {"6": 5, "7": 1, "9": "seen", "10": "later", "11": 4.5}.items():
        me.mark(item, "", what)
    view.fill(me, 8)
    shelves = view.others(me, 4)
    rows = [*view.picks, *view.queue, *(row for shelf in shelves for row in shelf.items)]
    items = [row["item"] for row in rows]
    assert len(items) == len({*items}) and not {*items} & {"6", "7", "9", "11"}
    assert items[-1] == "10" and [shelf.kind for shelf in shelves[-2:]] == ["gems", "watchlist"]
    assert shelves[0].favourite["item"] == "6"
    assert {shelf.favourite["item"] for shelf in shelves[:-2]} <= {"6", "11"}


def test_top_picks_are_the_models_own_list(loaded):
    (view := Shelves({"variety": 1})).fill(me := UserState(loaded), 8)
    me.mark(item := view.picks[0]["item"], "", 5)
    view.fill(me, 8)
    listed = loaded.model.recommend(ratings={item: 5}, n=8, variety=1)
    assert [row["item"] for row in view.picks] == listed["item"].to_list()


def test_only_an_answered_place_in_the_queue_is_refilled(loaded):
    me, view = UserState(loaded), Shelves({})
    view.fill(me, 8)
    for _ in range(12):
        before = view.queue
        me.mark(before[0]["item"], "", 4)
        view.fill(me, 8)
        assert len(view.queue) == QUEUE and view.queue[0] not in before
        assert view.queue[1:] == before[1:]


def test_undoing_answers_puts_the_queue_back(loaded):
    me, view = UserState(loaded), Shelves({})
    view.fill(me, 8)
    queues = []
    for at in (2, 2, 0):
        queues.append(view.queue)
        me.mark(view.queue[at]["item"], "", 5)
        view.fill(me, 8)
    for before in reversed(queues):
        me.ledger.undo()
        view.fill(me, 8)
        assert view.queue == before


@pytest.mark.parametrize("rated_in", ["queue", "picks"])
def test_an_item_that_waits_in_the_queue_is_not_also_a_pick(loaded, rated_in):
    me, view = UserState(loaded), Shelves({})
    view.fill(me, 8)
    for n in [8] * 12 + [16]:
        me.mark(getattr(view, rated_in)[0]["item"], "", 5)
        view.fill(me, n)
        assert len({row["item"] for row in view.picks + view.queue}) == n + QUEUE


def test_a_reason_links_its_titles_and_leaves_their_words_alone():
    watched = [{"item": "1", "title": "You"}, {"item": "2", "title": "<you> and Me, The"}]
    pick = {"watched": watched, "reason": "Because you liked You and The <you> and Me"}
    assert cards.reason(pick, theirs=True) == (
        '<p class="why">Because they liked <a href="./films?item=1">You</a> and '
        '<a href="./films?item=2">The &lt;you&gt; and Me</a></p>'
    )


def test_a_books_card_and_row_name_its_author(data):
    books = data.items.with_columns(author=pl.when(item=6).then(pl.lit("Jane Austen")))
    model = Recommender.fit(load_ratings(data.ratings, items=books), rank=0)
    me = UserState(LoadedModel(model, "books"))
    for shown in (cards.card, cards.row):
        assert ">Jane Austen · Comedy<" in shown(me, me.loaded.item("6"))
        assert ">Drama<" in shown(me, me.loaded.item("7"))


def test_only_the_chips_of_namesakes_give_their_ids():
    items = [{"item": str(k), "title": name} for k, name in enumerate(["Milk", "Tea", "Milk"])]
    names = [name for _, name in markup.told_apart(items)]
    assert names == ["Milk · id\xa00", "Tea", "Milk · id\xa02"]


def test_a_damaged_profile_is_reported_and_left_alone(loaded):
    path = Profile("me").path
    path.parent.mkdir(parents=True)
    path.write_text("not a database" * 20)
    me = UserState(loaded, Profile("me"))
    me.mark("6", "", 4)
    assert "damaged" in me.problem
    assert path.read_text() == "not a database" * 20


def finished(job):
    while job.running:
        time.sleep(0.01)
    return job


def test_the_bar_only_advances():
    job, shares = finished(jobs.Job("a.csv", lambda progress: None)), []
    for stage, done in [("a", 0), ("a", 0.9), ("a", 0.1), ("b", 0), ("b", 2), ("a", 0.5), ("a", 1)]:
        job.report(stage, done)
        shares.append(job.share)
    assert shares == sorted(shares) and shares[0] == 0 and 0.5 < shares[-1] < 1


def test_a_stopped_training_leaves_nothing(loaded, data):
    session, stopped = sessions.Session(loaded, Profile("me")), Event()
    session.train("a", "a.csv", lambda _: stopped.wait() and load_ratings(data.ratings))
    session.training.stopped = True
    stopped.set()
    assert finished(session.training).failure is None and not session.library.models
    assert not sessions.Session(loaded, Profile("me")).cut_off


def test_the_one_upload_of_0_3_0_is_still_there(loaded, model_path):
    old = Profile("me").path.parents[1] / "uploads" / "me.recsys"
    old.parent.mkdir(parents=True)
    old.write_bytes(model_path.read_bytes())
    (trained,) = (session := sessions.Session(loaded, Profile("me"))).library.models.values()
    session.show(trained.key)
    assert session.me.loaded.name == "your earlier upload"
    assert session.library.path(trained.key).read_bytes() == model_path.read_bytes()
    assert sessions.Session(loaded, Profile("me")).shown.key == trained.key

    other = LoadedModel(loaded.model, "another", model_path)
    assert sessions.Session(other, Profile("me")).shown is None


def test_a_stranger_has_only_a_few_models(loaded):
    session = sessions.Session(loaded, None)
    for key in "abc":
        session.library.add(TrainedModel(key, key), loaded.model)
    with pytest.raises(RecsysError, match="Discard one first"):
        session.train("d", "d.csv", None)


def test_an_idle_strangers_model_is_freed_but_not_the_local_users(loaded, model_path, monkeypatch):
    seats = {"": sessions.Session(loaded, Profile("me")), "far": sessions.Session(loaded, None)}
    monkeypatch.setattr(sessions, "_sessions", seats)
    state = UserState(LoadedModel(Recommender.load(model_path), "upload"))
    state.loaded.warm()
    seats["far"].library.add(TrainedModel("a", "a.csv", state=state), state.model)
    seats["far"].show("a")
    model, limit = weakref.ref(state.model), 60 * sessions.KEPT_MINUTES
    del state
    sessions.clear_idle(time.monotonic() + limit / 2)
    assert model()
    sessions.clear_idle(time.monotonic() + limit + 1)
    assert model() is None and [*seats] == [""]
