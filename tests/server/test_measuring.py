"""Lists' ids, tests of one arm against another, their report, and the metrics."""

import json
import shutil
import time
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from prometheus_client.parser import text_string_to_metric_families

from recsys import Measurements, Recommender, RecsysError
from recsys.options.serving import ServingOptions
from recsys.production import sequential

DAY = 86_400


def ids(answer):
    return [row["item"] for row in answer["items"]]


def split(client, users=120):
    """Show each user a list, and return those who got the model and those who did not."""
    arms = {user: client.get(f"/recommend?user=u{user}&n=2").json()["arm"] for user in range(users)}
    return ([f"u{u}" for u in arms if (arms[u] == "model") == ours] for ours in (True, False))


def post(client, users, **fields):
    events = [{"user": user, "item": "i1", "event": "purchase"} | fields for user in users]
    assert client.post("/events", json=events).json()["recorded"] == len(users)


def reported(client, **asked):
    client.service.tend()
    return client.service.store.report(**asked)


def counts(report):
    rows = (row for row in report["test"]["lifts"] if row["per"] == "user")
    return {row["event"]: (row["count"], row["against_count"]) for row in rows}


def test_the_sequence_is_the_papers_and_holds_at_every_look():
    rho2 = (-2 * np.log(0.05) + np.log(1 - 2 * np.log(0.05))) / 1000
    for t in (50, 1000, 10**6):
        margin = np.sqrt(2 * (t * rho2 + 1) / (t**2 * rho2) * np.log(np.sqrt(t * rho2 + 1) / 0.05))
        assert sequential.standard_errors(t) / np.sqrt(t) == pytest.approx(margin)

    rng, missed, missed_by_one_look, found = np.random.default_rng(0), [], [], []
    for _ in range(100):
        spent = (rng.random((2, 6000)) < [[0.45], [0.3]]) * rng.lognormal(0, 1, (2, 6000))
        lifts = [sequential.compare(*spent[:, :users]) for users in range(200, 6001, 200)]
        missed.append(any(not lift.low < 0.5 < lift.high for lift in lifts))
        errors = [(np.log(1.5 / (1 + x.value)), x.ours.variance + x.theirs.variance) for x in lifts]
        missed_by_one_look.append(any(error**2 > 1.96**2 * variance for error, variance in errors))
        found.append(lifts[-1].verdict == "higher")
    assert np.mean(missed) <= 0.05 < 0.15 < np.mean(missed_by_one_look)
    assert np.mean(found) > 0.95


def test_a_lead_that_daily_looks_would_often_find_by_chance_is_no_verdict(connect):
    client = connect(against="popular")
    ours, theirs = split(client, users=300)
    post(client, ours[: len(ours) * 56 // 100] + theirs[: len(theirs) * 42 // 100])  # z = 2.4
    assert "higher" not in str(dict(reported(client)))


def test_a_large_order_decides_nothing_and_no_sales_at_all_lose():
    spent = np.random.default_rng(0).lognormal(3, 0.5, 500)
    ours, theirs = 1.3 * spent, np.append(spent[1:], 1e6)
    assert sequential.compare(ours, theirs).verdict == "higher"
    assert sequential.compare(theirs, spent).value == pytest.approx(0, abs=0.01)
    assert sequential.compare(spent, 0 * spent).verdict == "higher"
    assert sequential.compare(spent[:39], 0 * spent).verdict == "too early"


def test_the_forecast_of_days_comes_true():
    rng = np.random.default_rng(0)
    spent = (rng.random((2, 60_000)) < 0.2) * rng.lognormal(0, 0.7, (2, 60_000))
    lifts = {day: sequential.compare(*spent[:, : 1000 * day]) for day in range(1, 61)}
    narrow = next(day for day, lift in lifts.items() if (1 + lift.high) / (1 + lift.value) < 1.1)
    assert 6 + lifts[6].days_to_show(0.1, 6, lifts[3].users) == pytest.approx(narrow, rel=0.2)
    assert lifts[6].days_to_show(0.001, 6, lifts[3].users) is None


def test_events_mean_what_they_do_in_training(connect):
    client = connect(against="popular")
    ours, theirs = split(client)
    post(client, ours + theirs, weight=2)
    post(client, ours, weight=-1)
    post(client, ours, item="i2", event="Order")
    post(client, ours, item="i2", event="refund")
    post(client, ours, item="i3", time=time.time() - 300 * DAY)
    post(client, ours[:3], event="AddToCart")
    post(client, theirs[:2], event="add_to_cart")
    report = reported(client)
    assert (report["test"]["verdict"], report["test"]["lift"]) == ("unclear", 0)
    assert counts(report) == {
        "purchase": (len(ours), len(theirs)),
        "return": (2 * len(ours), 0),
        "add to cart": (3, 2),
    }
    assert "verdict" not in report["test"]["lifts"][0]


def test_revenue_is_net_of_returns_and_an_order_counts_once(connect):
    client = connect(against="popular")
    post(client, ["u0"], item="i2", value=500, basket="before", time=time.time() - DAY)
    split(client, users=1)
    for revenue, purchases, fields in [
        (30, 1, {"value": 30, "weight": 3, "basket": "a", "event": "paid"}),
        (30, 1, {"weight": 3, "basket": "a", "event": "shipped"}),
        (20, 1, {"event": "return"}),
        (16, 1, {"event": "refund", "value": -4, "basket": "a"}),
        (23, 2, {"item": "i2", "value": 7, "basket": "b"}),
        (23, 2, {"item": "i2", "event": "return", "basket": "before"}),
        (23, 2, {"item": "i3", "event": "add_to_cart", "value": 99}),
        (16, 1, {"item": "i2", "value": -7, "weight": -1}),
        (16, 2, {"item": "i4"}),
    ]:
        post(client, ["u0"], **fields)
        found = counts(report := reported(client))
        assert (sum(found["revenue"]), sum(found["purchase"])) == (revenue, purchases), fields
    assert report["test"]["outcome"] == "revenue"
    assert report["from_no_list"]["purchase"] == 2
    assert "Revenue lacks 1 purchase that came with no value." in report.sentences()


def test_the_verdict_says_what_was_gained_or_how_long_to_wait(connect, run):
    client = connect(against="popular")
    ours, theirs = split(client)
    post(client, ours[:30] + theirs[:30], value=10)
    assert "to show" in reported(client).sentences()[1]
    post(client, ours[30:] + theirs[30:], value=10)
    post(client, ours, item="i2", value=5)
    assert reported(client)["test"]["gained"] == pytest.approx(5 * len(ours))
    verdict, gain, *_ = run("report").stdout.splitlines()
    assert verdict.startswith("The model brings more revenue than the popular list: +50.0%")
    assert gain.startswith(f"It gained about {round(5 * len(ours), -1)} in revenue")


def test_the_outcome_stays_and_a_restart_goes_on_with_the_test(connect):
    client = connect(against="popular")
    post(client, ["u1"])
    client.service.tend()
    post(client := connect(against="popular"), ["u2"], value=5)
    assert [reported(client)["test"][key] for key in ("id", "outcome")] == [1, "purchase"]
    test = reported(connect(against="popular", outcome="AddToCart"))["test"]
    assert (test["id"], test["outcome"]) == (2, "add to cart")


def test_a_model_of_plays_is_judged_by_plays(connect, shop_model, tmp_path):
    plays = shop_model.events.frame().select("user", "item", event=pl.lit("Play"))
    Recommender.fit(plays, ranking=False).save(tmp_path / "plays.recsys")
    client = connect(tmp_path / "plays.recsys", against="popular")
    assert reported(client)["test"]["outcome"] == "play"


def test_each_test_has_its_own_users_and_its_own_end(connect, shop_model, tmp_path):
    for folder, users in (("v1", 30), ("v2", 10)):
        (tmp_path / folder).mkdir()
        shop_model.save(tmp_path / folder / "model.recsys")
        client = connect(against=str(tmp_path / folder / "model.recsys"))
        ours, theirs = split(client, users)
        post(client, ours + theirs, item=folder)
        test = reported(client)["test"]
        assert (test["against"], test["ended"]) == (f"{folder}/model.recsys", False)
    connect()
    post(client := connect(measure=True), ours + theirs, item="i9")
    for test, users in ((1, 30), (None, 10)):
        report = reported(client, test=test)
        assert report["test"]["users"] + report["test"]["against_users"] == users
        assert (sum(counts(report)["purchase"]), report["test"]["ended"]) == (users, True)
    with pytest.raises(RecsysError, match="on record are: 1, 2"):
        reported(client, test=3)


def test_the_measurements_of_0_3_0_report(store, connect):
    """That release wrote two tests into the file, and then ten lists and purchases in none."""
    shutil.copy(
        Path(__file__).parents[1] / "storage/measurements-v1.sqlite", store.measurements.path
    )
    report = store.report()
    assert (report["lists"], report["events"], report["events_from_lists"]) == (111, 70, 70)
    assert (store.report(test=1)["lists"], store.report(days=10_000)["lists"]) == (4, 115)
    tests = [(test["against"], test["share"], test["ended"]) for test in report["tests"]]
    assert tests == [("other.recsys", 0.1, True), ("popular", 0.5, True)]
    assert (counts(report), report["test"]["verdict"]) == ({"purchase": (50, 10)}, "higher")
    assert counts(store.report(test=1))["click"] == (2, 2)
    split(client := connect(against="popular"), users=3)
    assert reported(client)["test"]["id"] == 3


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
    assert (report["test"]["verdict"], report["from_no_list"]["purchase"]) == ("too early", 1)
    assert not report["test"]["split_is_off"]
    assert "Picks for you" in run("report").stdout


def test_another_model_can_be_the_other_arm(connect, shop_model, tmp_path):
    other = Recommender.fit(shop_model.events, rank=1, ranking=False)
    other.save(tmp_path / "other.recsys")
    client = connect(against=str(tmp_path / "other.recsys"), share=0.3)
    models = {"model": shop_model, "other.recsys": other}
    answers = {user: client.get(f"/recommend?user={user}").json() for user in shop_model.users[:12]}
    for user, answer in answers.items():
        assert ids(answer) == models[answer["arm"]].recommend(user)["item"].to_list()
    assert len({answer["model"] for answer in answers.values()}) == 2


def test_items_shown_often_give_way_and_pages_fit_whichever_worker_answers(connect):
    workers, firsts = [connect(measure=True), connect(measure=True)], []
    for one, other in np.random.default_rng(0).integers(2, size=(40, 2)):
        first = ids(workers[one].get("/recommend?user=u1&n=3").json())
        second = ids(workers[other].get("/recommend?user=u1&n=3&offset=3").json())
        assert not {*first} & {*second}
        firsts.append(first)
        workers[one].service.tend()
    assert firsts[0] == firsts[5]
    assert len({item for first in firsts for item in first}) > 3


def start_test(notes, like, **options):
    notes.start(ServingOptions(**options), like)
    return notes.test


def test_arms_have_their_share_and_a_larger_share_keeps_its_people(store, shop_model):
    tests = (
        start_test(store.measurements, shop_model.events, against="x", share=s) for s in (0.1, 0.5)
    )
    few, many = ({u for u in range(4000) if test.arm_of(str(u)) == "x"} for test in tests)
    assert few < many
    assert (len(few), len(many)) == pytest.approx((400, 2000), abs=80)


def test_an_uneven_split_is_warned_of_and_a_test_expires_whole(store, shop_model, monkeypatch):
    notes = store.measurements
    test = start_test(notes, shop_model.events, against="popular")
    for user in range(300):
        arm = "model" if user < 200 else "popular"
        notes.note_list(
            str(user), Measurements.Showing(str(user), "recommend", arm, test.id), ["i1"]
        )
    notes.flush()
    warning, verdict, *_ = store.report().sentences()
    assert "33.3% of the customers got the popular list" in warning
    assert "too early" in verdict
    later = time.time() + 2 * DAY
    monkeypatch.setattr(time, "time", lambda: later)
    notes.expire(1)
    assert (store.report()["lists"], store.report(days=1)["lists"]) == (300, 0)
    start_test(notes, shop_model.events)
    notes.expire(3)
    assert store.report(days=1)["test"]["users"] == 200
    notes.expire(1)
    assert store.report().sentences() == ["No list was shown in this time."]


def test_a_full_disk_is_told_of_and_loses_no_note(connect):
    resource = pytest.importorskip("resource")
    client = connect(measure=True)
    client.service.tend()
    notes = client.service.store.measurements
    event, usual = {"user": "u1", "item": "i1"}, resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, usual[1]))  # no file may grow past this
    try:
        posts = [client.post("/events", json=[event]).status_code for _ in range(20)]
        for name in range(300):
            notes.note_list(str(name), Measurements.Showing("u2", "recommend"), ["i1"] * 200)
        for _ in range(2):
            client.service.tend()
            health = client.get("/health").json()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert posts == [200] * 20
    assert health["status"] == "degraded"
    assert "free space" in health["problem"]
    assert "showed 300 lists" in reported(client).sentences()[0]
    assert [section.title for section in reported(client).sections()] == ["Each place"]
    assert client.get("/health").json()["status"] == "ok"


def test_a_nearly_full_disk_is_told_of_before_a_post_fails(client, monkeypatch):
    usage = shutil.disk_usage(".")
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: usage._replace(free=300_000))
    health = client.get("/health").json()
    assert (health["status"], "0.3 MB free" in health["problem"]) == ("degraded", True)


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
        ServingOptions(**options)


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


@pytest.mark.parametrize("together", [False, True])
@pytest.mark.parametrize(
    ("undo", "left"),
    [
        ({"event": "cancelled"}, 0),
        ({"event": "OrderCanceled"}, 0),
        ({"event": "cancelled", "weight": 2}, 1),
        ({"event": "cancelled", "value": 10}, 2),
        ({"event": "return"}, 2),
    ],
)
def test_a_cancellation_that_names_only_its_order_takes_the_line(connect, undo, left, together):
    client, line = connect(against="popular"), {"user": "ann", "item": "i1", "basket": "second"}
    client.get("/recommend?user=ann")
    post(client, ["ann"], basket="first", weight=4, value=40)
    events = [line | {"event": "purchase", "weight": 3, "value": 30}, line | undo]
    for request in [events] if together else [events[:1], events[1:]]:
        client.post("/events", json=request).raise_for_status()
        live = client.service.main.now().taste("ann")
    assert sum(counts(reported(client))["revenue"]) == 40 + 10 * left
    for taste in (live, client.service.store.update().after.taste("ann")):
        assert taste.history.counted.weights.sum() == 4 + left


def test_the_places_of_a_test_leave_out_the_lists_of_other_tests(connect, caplog):
    caplog.set_level("INFO")
    for share, users in ((0.5, 10), (0.4, 6)):
        client = connect(against="popular", share=share)
        split(client, users)
        post(client, ["u1"], value=users)
        latest = reported(client)
    for report, users in ((latest, 6), (reported(client, test=1), 10)):
        assert sum(row["lists"] for row in report["rates"]) == users
        assert report["from_no_list"]["revenue"] == users
    assert reported(client, days=1)["lists"] == 16
    assert caplog.text.count("has ended") == caplog.text.count("Test 1 has ended") == 1
    assert str(client.service).endswith("in test 2 against popular")
