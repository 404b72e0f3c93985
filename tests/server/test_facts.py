"""No later event changes what earlier ones meant, and none counts twice."""

import json
import os
import random
import time
from collections import Counter
from itertools import count

import numpy as np
import polars as pl
import pytest

from recsys import LiveModel, ModelStore, Recommender, load_ratings
from recsys.ui.user_state import ServedModel, UserState
from tests import planted

START, HOUR, DAY = 1_700_000_000, 3600, 86_400
USERS, ITEMS = ["ann", "bob", "cat", "dan"], ["tea", "jam", "rye"]
COLUMNS = ["customer_id", "product_id", "order_id", "quantity", "status", "created_at"]
OTHERS = [(f"x{n % 3}", ITEMS[n % 2 + n // 6], f"x-{n}", 1, "paid", START - n) for n in range(9)]


def table(rows):
    return pl.DataFrame(rows, COLUMNS, orient="row")


def holdings(history, model):
    """How many units of each item a history has."""
    rows, found = history.counted, Counter()
    for item, weight, meaning in zip(rows.items, rows.weights, rows.meanings, strict=True):
        found[model.events.catalogue.ids[item]] += weight * (meaning == 0)
    return +found


def oracle(log):
    """What each person has, from the true story. It knows nothing of routes, clocks or retries."""
    lines, returns, erased = {}, {}, set()
    for what, user, *facts in log:
        if what == "erase":
            erased.add(user)
            lines = {key: line for key, line in lines.items() if key[0] != user}
            returns = {key: units for key, units in returns.items() if key[0] != user}
            continue
        item, order, units, status, since_erasure = facts
        if user in erased and not since_erasure:
            continue
        if what == "line":
            lines[user, item, order] = units * (status == "paid")
        else:
            returns[user, item, order] = units
    has = {user: Counter() for user in USERS}
    for (user, item, order), units in lines.items():
        has[user][item] += max(0, units - returns.get((user, item, order), 0))
    return {user: +items for user, items in has.items()}


class Shop:
    """Delivers statements by post and by file, as an untidy shop would."""

    def __init__(self, store, chance):
        self.store, self.chance, self.serials = store, chance, count()
        self.log, self.posts, self.exported = [], [], {}
        self.exports = store.path.with_name("exports")
        self.exports.mkdir()

    def like(self):
        return Recommender.load(self.store.path).events

    def deliver(self, what, user, item, order, units, status, when):
        self.log.append((what, user, item, order, units, status, when > time.time() - HOUR))
        sign = -1 if what == "return" else 1
        row = user, item, order, sign * units, status, when
        self.exported[what, user, item, order] = row
        for route in self.chance.choice(["p", "f", "pf", "fp"]):
            if route == "f":  # the export's clock is eight hours ahead
                self.update([(*row[:-1], min(when + 8 * HOUR, max(when, START + 99 * DAY)))])
                continue
            said = {"event": {"paid": "purchase"}.get(status, status), "weight": units}
            if what == "return":
                said = self.chance.choice(
                    [{"event": "return", "weight": units}, {"weight": -units}]
                )
            erased = ("erase", user) in self.log
            dated = {"time": when} if erased or self.chance.random() < 0.5 else {}
            event = {"user": user, "item": item, "basket": order, "id": next(self.serials)}
            self.posts.append(event | said | dated)
            self.store.journal.add(self.posts[-1:], like=self.like())

    def send_back(self, user, item, order, units, when):
        """A return that names no order is posted, and its order is exported as refunded."""
        self.log.append(("line", user, item, order, units, "refunded", False))
        row = self.exported["line", user, item, order] = user, item, order, units, "refunded", when
        event = {"user": user, "item": item, "event": "return", "weight": units}
        self.posts.append(event | {"time": when + 9 * DAY, "id": next(self.serials)})
        for route in self.chance.sample("pf", 2):
            if route == "f":
                self.update([row])
            else:
                self.store.journal.add(self.posts[-1:], like=self.like())

    def export(self):
        """Add an export to a folder whose files overlap, and whose names are in no order."""
        path = self.exports / f"{self.chance.random()}.csv"
        table(OTHERS + self.everything()).write_csv(path)
        os.utime(path, (time.time(),) * 2)
        return self.chance.choice([self.exports, f"{self.exports}/*.csv"])

    def update(self, rows=None, **options):
        self.store.update(
            lambda like: [load_ratings(table(rows), like=like)] if rows else [], **options
        )

    def everything(self):
        rows = self.exported.values()
        return [
            (*row[:-1], min(row[-1] + 8 * HOUR, max(row[-1], START + 99 * DAY))) for row in rows
        ]

    def chore(self):
        match self.chance.choice(["retry", "retry", "trim", "export", "old", "train"]):
            case "retry":
                for event in self.chance.sample(self.posts, min(3, len(self.posts))):
                    assert not self.store.journal.add([event], like=self.like())
            case "trim":
                self.update(trim=True)
            case "export":
                self.store.update(lambda like: [load_ratings(self.export(), like=like)])
            case "old" if files := sorted(self.exports.iterdir()):
                path = self.chance.choice(files)
                self.store.update(lambda like: [load_ratings(path, like=like)])
            case "train":
                events = self.store.admitted(load_ratings(self.export()))
                self.store.replace(Recommender.fit(events, ranking=False))

    def erase(self, user):
        self.log.append(("erase", user))
        if self.chance.random() < 0.5:
            self.store.erase(user)
        else:
            self.store.journal.erase(user, like=self.like())


@pytest.mark.parametrize("seed", range(2))
def test_a_shuffled_history_ends_as_the_oracle_says(seed, tmp_path):
    chance, steps = random.Random(seed), []
    for order in range(7):
        line = chance.choice(USERS), chance.choice(ITEMS[:2]), f"order-{order}"
        when = START + chance.randrange(3) * DAY
        for _ in range(chance.randint(1, 3)):
            stated = chance.randint(1, 3), chance.choice(["paid", "paid", "failed"])
            steps.append(("line", *line, *stated, when))
        if chance.random() < 0.5:  # dated by the day alone, so before its purchase
            steps.append(("return", *line, chance.randint(1, 2), "paid", when // DAY * DAY))
    erased, returner = chance.sample(USERS, 2)
    steps.append(("line", returner, "rye", "order-kept", 2, "paid", START + DAY))
    steps.append(("back", returner, "rye", "order-back", 2, START + chance.choice([0, 2]) * DAY))
    steps += [("chore",)] * 6 + [("erase", erased)]
    chance.shuffle(steps)

    Recommender.fit(table(OTHERS), ranking=False).save(tmp_path / "model.recsys")
    with ModelStore(tmp_path / "model.recsys") as store:
        shop, served = Shop(store, chance), LiveModel(store)
        for what, *facts in steps:
            if what == "chore":
                shop.chore()
            elif what == "back":
                shop.deliver("line", *facts[:-1], "paid", facts[-1])
                shop.export()
                shop.send_back(*facts)
            elif what == "erase":
                shop.erase(*facts)
                shop.deliver("line", *facts, "rye", "order-new", 1, "paid", time.time() + 1)
            else:
                shop.deliver(what, *facts)
            served.refresh()
            [served.now().taste(user) for user in USERS]  # so that its histories grow step by step

        expected, now = oracle(shop.log), served.now()
        assert {user: holdings(now.taste(user).history, now.model) for user in USERS} == expected
        for model in (store.load(), store.update().after):
            known = {u: holdings(model.taste(u).history, model) for u in USERS if u in model.users}
            assert {user: known.get(user, {}) for user in USERS} == expected
        assert (done := store.update()).after is done.found
        shop.export()
        model = Recommender.fit(store.admitted(load_ratings(shop.export())), ranking=False)
        known = {u: holdings(model.taste(u).history, model) for u in USERS if u in model.users}
        assert {user: known.get(user, {}) for user in USERS} == expected


def test_an_old_export_does_not_undo_what_was_said_since(tmp_path):
    def export(name, age, *lines):
        rows = [("ann", item, "o-1", 1, status, START) for item, status in lines]
        table(OTHERS + rows).write_csv(tmp_path / name)
        os.utime(tmp_path / name, (time.time() - age * DAY,) * 2)

    def after(name):
        model = store.update(lambda like: [load_ratings(tmp_path / name, like=like)]).after
        return holdings(model.taste("ann").history, model)

    export("1.csv", 4, ("tea", "paid"), ("jam", "paid"), ("rye", "failed"))
    export("2.csv", 3, ("tea", "paid"), ("jam", "paid"), ("rye", "paid"))
    export("3.csv", 2, ("rye", "cancelled"))
    export("4.csv", 1, ("tea", "refunded"))
    Recommender.fit(load_ratings(tmp_path / "2.csv"), ranking=False).save(tmp_path / "model.recsys")
    with ModelStore(tmp_path / "model.recsys") as store:
        edit = {"user": "ann", "item": "jam", "basket": "o-1", "weight": 5}
        store.journal.add([edit], like=store.load().events)
        assert after("4.csv") == after("1.csv") == after("2.csv") == {"jam": 5, "rye": 1}
        export("5.csv", 0)
        assert after("[15].csv") == {"jam": 5, "rye": 1}
        assert after("3.csv") == {"jam": 5}  # it comes late, but nothing newer has that line


def units_of_ann(source):
    rows = load_ratings(source).counted.frame().filter(user="ann")
    return rows["weight"].sum() if "weight" in rows.columns else len(rows)


@pytest.mark.parametrize(
    ("first", "second", "units"),
    [([1, 1], [1, 1], 2), ([1, 1], [], 2), ([1, 1], [1], 1), ([2], [3], 3), ([2], [0], 0)],
)
def test_a_folders_latest_file_states_an_orders_lines(tmp_path, first, second, units):
    (folder := tmp_path / "exports").mkdir()
    for day, (name, lines) in enumerate({"mon.csv": first, "fri.csv": second}.items()):
        rows = [("ann", "tea", "o-1", count, "paid", START) for count in lines]
        table(OTHERS + rows).write_csv(folder / name)
        os.utime(folder / name, (START + day * DAY,) * 2)
    assert units_of_ann(folder) == units


def test_overlapping_logs_and_nested_orders_count_once(tmp_path):
    others = [{"user": f"u{n % 3}", "time": START + n} for n in range(9)]
    for name, copies in (("a", 2), ("b", 3), ("c", 1)):
        rows = others + [{"user": "ann", "time": START}] * copies
        pl.DataFrame(rows).with_columns(item=pl.lit("tea")).write_csv(tmp_path / f"{name}.csv")
        orders = [
            row | {"order_id": f"o-{n}", "items": ["tea", "jam"]} for n, row in enumerate(rows)
        ]
        (tmp_path / f"{name}.json").write_text(json.dumps(orders))
    assert units_of_ann(f"{tmp_path}/*.csv") == 3
    assert units_of_ann(f"{tmp_path}/*.json") == 6


@pytest.mark.parametrize(
    ("status", "day", "returned", "units"),
    [
        ("refunded", -5, 1, 2),
        ("refunded", 5, 1, 2),
        ("refunded", -5, 2, 1),
        ("refunded", -200, 1, 1),
        ("cancelled", 5, 1, 1),
    ],
)
def test_a_return_without_an_order_is_that_of_a_recent_refund(status, day, returned, units):
    rows = [
        ("ann", "tea", "kept", 2, "paid", START),
        ("ann", "tea", "undone", 1, status, START + day * DAY),
        ("ann", "tea", None, -returned, "paid", START + 9 * DAY),
    ]
    assert units_of_ann(table(OTHERS + rows)) == units


def test_a_cart_may_hold_what_was_bought_before():
    rows = [("ann", "tea", "o-1", 1, "shipped", START), ("ann", "jam", "o-2", 1, "failed", START)]
    model = Recommender.fit(table(OTHERS + rows), ranking=False)
    assert {*model.recommend("ann", basket=["tea"])["item"]} == {"jam", "rye"}


@pytest.mark.parametrize("kind", ["like", "login"])
def test_clicks_stay_choices_whatever_is_posted_later(run, tmp_path, kind):
    clicks = planted.shop(users=30, items=20)[0].with_columns(event=pl.lit("click"))
    Recommender.fit(clicks, ranking=False).save(tmp_path / "model.recsys")
    with ModelStore(tmp_path / "model.recsys") as store:
        store.journal.add([{"user": "c1", "item": "p1", "event": kind}], like=store.load().events)
        for retrain in (False, True):
            picks = pl.concat(store.update(retrain=retrain).after.recommend_all())
            assert len(picks)
            assert picks.join(clicks, ["user", "item"]).is_empty()


def test_times_that_counted_the_events_go_on_counting(tmp_path):
    rows = {"user": ["a", "a", "b"], "item": ["x", "y", "z"], "time": [1, 17_998, 5]}
    Recommender.fit(pl.DataFrame(rows), ranking=False).save(tmp_path / "model.recsys")
    later = pl.DataFrame({"user": ["a"], "item": ["z"], "time": [18_100]})
    with ModelStore(tmp_path / "model.recsys") as store:
        store.journal.add([{"user": "a", "item": "x", "time": 45_000}], like=store.load().events)
        model = store.update(lambda like: [load_ratings(later, like=like)]).after
    assert model.taste("a").history.times.tolist() == [1, 17_998, 18_100, 45_000]


def test_retraining_keeps_the_users_own_signals(run, shop_model, model_path):
    vectors = np.random.default_rng(0).normal(size=(shop_model.events.shape[1], 4))
    Recommender.fit(shop_model.events, rank=1, signals={"mine": vectors}).save(model_path)
    assert "Kept your own signals ('mine')" in run("update", "--retrain").stderr
    assert Recommender.load(model_path).own_signals == ["mine"]


def test_the_shop_guides_post_and_export_are_one_purchase(connect, run, tmp_path):
    table(OTHERS).drop("status").write_csv(tmp_path / "orders.csv")
    run("train", "orders.csv", "--no-ranking")
    client, line = connect(), {"user": 900, "item": "tea", "basket": "order-31"}
    client.post("/events", json=[line | {"event": "purchase", "id": "line-77", "value": 3.5}])
    today = table([("900", "tea", "order-31", 1, "", "2024-06-03 10:00")]).drop("status")
    today.write_csv(tmp_path / "today.csv")
    assert json.loads(run("update", "today.csv", "--json").stdout)["added"]["events"] == 1
    client.post("/events", json=[{"user": 900, "item": "tea", "event": "return"}])
    model = client.service.store.load()
    assert not holdings(model.taste("900").history, model)


def test_an_undated_return_may_arrive_before_its_purchase(client):
    for kind in ("return", "purchase"):
        client.post("/events", json=[{"user": "new", "item": "i1", "event": kind}])
    assert "i1" in [row["item"] for row in client.get("/recommend?user=new&n=60").json()["items"]]


def test_an_event_with_an_id_is_added_to_a_taste_once(shop_model):
    taste = shop_model.taste()
    for name, events in (("a", 1), ("a", 1), ("b", 2)):
        taste.add_events([{"item": "i1", "time": START, "id": name}])
        assert len(taste.history) == events


def test_every_command_and_the_app_see_what_was_posted(client, run, shop_model, model_path):
    def listed(*words):
        return pl.DataFrame(json.loads(run("recommend", *words, "--json").stdout))

    app = ServedModel(model_path)
    (visitor := UserState(app.current())).mark("i5", None, 5.0)
    disliked, sold_out = shop_model.recommend("u2", where="in_stock")["item"][:2]
    events = [{"user": "u2", "item": disliked, "event": "dislike"}]
    client.post("/events", json=[*events, {"user": "new", "item": "i1", "rating": 5}])
    client.post("/items", json=[{"item": sold_out, "in_stock": False}])
    client.post("/erase", json={"users": ["u1"]})

    everyone = listed("--all", "--where", "in_stock")
    assert {*everyone["user"]} == {*shop_model.users, "new"} - {"u1"}
    assert sold_out not in everyone["item"]
    assert disliked not in everyone.filter(user="u2")["item"]
    served = client.get("/recommend?user=new").json()["items"]
    assert listed("--user", "new")["item"].to_list() == [row["item"] for row in served]
    assert len(client.service.store.load().user_factors) == len(shop_model.users)

    visitor.move_to(app.current())
    assert "u1" not in visitor.loaded.users
    assert visitor.had == ["i5"]


def test_both_arms_see_the_same_facts_after_a_trim_and_a_restart(
    connect, run, shop_model, tmp_path
):
    def other_arm(client):
        answer = client.get("/recommend?user=u2&n=60&where=in_stock").json()
        assert answer["arm"] == "other.recsys"
        return [row["item"] for row in answer["items"]]

    shop_model.save(tmp_path / "other.recsys")
    test = {"against": str(tmp_path / "other.recsys"), "share": 0.999}
    disliked, sold_out, bought, *_ = other_arm(running := connect(**test))
    running.post("/events", json=[{"user": "u2", "item": disliked, "event": "dislike"}])
    running.post("/events", json=[{"user": f"n{n}", "item": "novel"} for n in range(9)])
    (tmp_path / "stock.csv").write_text(f"item,in_stock\n{sold_out},false\nnovel,true\n")
    (tmp_path / "today.csv").write_text(f"user,item,rating,time\nu2,{bought},4,{START + 999 * DAY}")
    run("update", "today.csv", "--items", "stock.csv")
    run("update", "--trim")
    running.service.follow()
    for client in (running, connect(**test)):
        assert not {disliked, sold_out, bought} & {*other_arm(client)}
        assert client.service.rival.now().model.items.filter(item="novel")["users"].item() == 9
