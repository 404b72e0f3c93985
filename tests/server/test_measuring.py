"""Lists' ids, tests of one arm against another, their report, and the metrics."""

import json
import time

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from recsys import Measurements, Recommender, RecsysError
from recsys.production import report as online
from recsys.production import wording
from recsys.production.measuring import in_other_arm
from recsys.server.options import Options


def ids(answer):
    return [row["item"] for row in answer["items"]]


def traffic(rng, users, rate):
    """Each user's clicks and lists. Activity is heavy-tailed, and some click more readily."""
    lists = np.ceil(rng.lognormal(1, 1.3, users))
    return online.Estimate.of(rng.poisson(lists * rate * rng.gamma(2, 0.5, users)), lists)


@pytest.mark.parametrize("users", [300, 3000])
@pytest.mark.parametrize("planted", [0, 0.2])
def test_the_interval_holds_a_planted_lift_95_times_in_100(users, planted):
    rng = np.random.default_rng(0)
    runs = [
        online.lift(traffic(rng, users, 0.05 * (1 + planted)), traffic(rng, users, 0.05))
        for _ in range(1000)
    ]
    assert 0.93 < np.mean([run["low"] < planted < run["high"] for run in runs]) < 0.975
    different = np.mean([run["verdict"] != "unclear" for run in runs])
    assert different < 0.07 if not planted else different > 0.5 or users < 3000


def test_a_report_counts_what_was_shown_and_chosen(connect, run, shop_model):
    client = connect(against="popular")
    popular = shop_model.taste().recommend(60, variety=0)["item"]
    clicks = {"model": 0, "popular": 0}
    for user in shop_model.users:
        answer = client.get("/recommend", params={"user": user, "n": 3}).json()
        arm, had = answer["arm"], shop_model.taste(user).events()["item"]
        if arm == "model":
            assert ids(answer) == shop_model.recommend(user, 3)["item"].to_list()
        else:
            assert not {*ids(answer)} & {*had}
            assert ids(answer)[0] == next(item for item in popular if item not in had)
        if arm == "model" or int(user[1:]) % 2:
            clicks[arm] += 1
            click = {"user": user, "item": ids(answer)[1], "event": "click", "id": 1}
            client.post("/events", json=[click | {"list_id": answer["list_id"]}])
            client.post("/events", json=[click | {"list_id": answer["list_id"]}])
    client.post("/events", json=[{"user": "u1", "item": "i1", "event": "buy", "list_id": "lost"}])
    client.get("/similar?item=i1&user=u1")
    client.service.tend()

    report = json.loads(run("report", "--json").stdout)
    assert (report["lists"], report["users"], report["unmatched_events"]) == (121, 120, 1)
    ours, theirs, similar = report["rates"]
    assert (similar["kind"], similar["lists"]) == ("similar", 1)
    assert {row["arm"]: row["events"]["click"]["count"] for row in (ours, theirs)} == clicks
    by_position = [row for row in report["positions"] if row["kind"] == "recommend"]
    assert [row["events"]["click"]["count"] for row in by_position] == [0, sum(clicks.values()), 0]
    lifts = {(row["event"], row["per"]): row for row in report["test"]["lifts"]}
    assert lifts["click", "list"]["lift"] == pytest.approx(theirs["lists"] / clicks["popular"] - 1)
    assert lifts["buy", "user"]["verdict"] == "too early"
    assert not report["test"]["split_is_off"]
    assert "The model brings more 'click' events per list" in run("report").stdout
    assert "Lift" in [section.title for section in wording.sections(report)]


def test_another_model_can_be_the_other_arm(connect, shop_model, tmp_path):
    other = Recommender.fit(shop_model.events, rank=1, ranking=False)
    other.save(tmp_path / "other.recsys")
    client = connect(against=str(tmp_path / "other.recsys"), share=0.3)
    models = {"model": shop_model, "other.recsys": other}
    answers = {user: client.get(f"/recommend?user={user}").json() for user in shop_model.users[:12]}
    for user, answer in answers.items():
        assert ids(answer) == models[answer["arm"]].recommend(user)["item"].to_list()
    assert len({answer["model"] for answer in answers.values()}) == 2


def test_items_shown_often_give_way_and_pages_still_fit(connect):
    client, firsts = connect(measure=True), []
    for _ in range(20):
        first, second = (
            ids(client.get(f"/recommend?user=u1&n=3&offset={at}").json()) for at in (0, 3)
        )
        assert not {*first} & {*second}
        firsts.append(first)
        client.service.tend()
    assert firsts[0] == firsts[5]
    assert len({item for first in firsts for item in first}) > 3


def test_arms_have_their_share_and_a_larger_share_keeps_its_people():
    few, many = ({u for u in range(4000) if in_other_arm(str(u), "x", s)} for s in (0.1, 0.5))
    assert few < many
    assert (len(few), len(many)) == pytest.approx((400, 2000), abs=80)


def test_an_uneven_split_is_warned_of_and_old_notes_expire(store, monkeypatch):
    notes = store.measurements
    for user in range(300):
        arm = "model" if user < 200 else "popular"
        showing = Measurements.Showing(str(user), "recommend", arm, "popular", 0.5)
        notes.note_list(str(user), showing, ["i1"])
    notes.flush()
    words = " ".join(wording.headline(store.report()))
    assert "the split of users is off. 33.3%" in words
    assert "too early" in words
    later = time.time() + 2 * 86_400
    monkeypatch.setattr(time, "time", lambda: later)
    notes.expire(3)
    assert (store.report()["lists"], store.report(days=1)["lists"]) == (300, 0)
    notes.expire(1)
    assert wording.headline(store.report()) == ["No list was shown in this time."]


def test_without_measuring_nothing_is_noted(client, store):
    client.get("/recommend?user=u1")
    client.service.tend()
    with pytest.raises(RecsysError, match="Nothing has been measured"):
        store.report()


@pytest.mark.parametrize(
    "options",
    [{"share": 0.5}, {"against": "popular", "share": 1}, {"workers": 0}, {"keep_days": 0}],
)
def test_senseless_options_are_refused(options):
    with pytest.raises(RecsysError):
        Options("model.recsys", **options)


def test_metrics(client, store):
    for path in ("/recommend?user=u1", "/recommend?user=nobody", "/recommend?n=0", "/a", "/b"):
        client.get(path)
    client.post("/events", json=[{"user": "u1", "item": "i1"}] * 3)

    def metrics():
        families = text_string_to_metric_families(client.get("/metrics").text)
        return {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}

    found = metrics()
    assert found["recsys_requests_total", "/recommend", "200"] == 2
    assert found["recsys_requests_total", "/recommend", "422"] == 1
    assert found["recsys_requests_total", "other", "404"] == 2
    assert found["recsys_request_seconds_count", "/recommend"] == 3
    assert found["recsys_unknown_user_share",] == 0.5
    assert found["recsys_journal_backlog_events",] == 3
    assert 0 < found["recsys_model_age_seconds",] < 3600
    store.update()
    client.service.follow()
    assert metrics()["recsys_journal_backlog_events",] == 0
    store.journal.path.unlink()
    client.post("/events", json=[{"user": "u1", "item": "i1"}])
    assert metrics()["recsys_errors_total",] == 1
