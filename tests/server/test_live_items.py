import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from recsys import LiveModel, Recommender, RecsysError
from recsys.lists.interactions import InteractionModel
from recsys.production import live


def ids(response):
    return {row["item"] for row in response.raise_for_status().json()["items"]}


def prices(path):
    return dict(Recommender.load(path).events.items.select("item", "price").rows())


def test_a_change_counts_from_the_next_request_in_every_process(connect):
    client, other = connect(where="in_stock"), connect(where="in_stock")
    assert "i1" in ids(other.get("/recommend?n=60"))
    new = {
        "item": "new",
        "title": "Film 99 (1990)",
        "genres": "Comedy",
        "price": 77,
        "in_stock": True,
    }
    client.post("/events", json=[{"user": "fan", "item": "new"}])
    assert not other.get("/recommend?user=fan").json()["known_user"]
    receipt = client.post("/items", json=[{"item": "i1", "in_stock": False}, new]).json()
    assert receipt == {"added": 1, "changed": 1}
    for service in (client, other, connect(where="in_stock")):
        assert "i1" not in ids(service.get("/recommend?n=60"))
        assert ids(service.get("/recommend?user=u2&where=price=77")) == {"new"}
        assert ids(service.get("/similar?item=new"))
        assert service.get("/recommend?user=fan").json()["known_user"]


def test_rows_are_recorded_all_or_none(client):
    rows = [{"item": "i1", "price": 500}, {"item": "i2", "price": "on request"}]
    assert "row 2" in client.post("/items", json=rows).json()["detail"]
    assert not ids(client.get("/recommend?where=price=500"))


def test_no_request_lifts_the_services_condition(connect):
    client, sold_out = (
        connect(where="in_stock", against="popular"),
        {f"i{j}" for j in range(0, 60, 3)},
    )
    for path, query in [
        *(("/recommend", {"user": f"u{user}"}) for user in range(6)),
        ("/recommend", {"where": "true or true"}),
        ("/recommend", {"among": ["i0", "i1"], "pin": ["i0"]}),
        ("/similar", {"item": "i2"}),
    ]:
        listed = ids(client.post(path, json=query | {"n": 60}))
        assert listed and not listed & sold_out
    assert client.post("/recommend", json={"where": "true) or (true"}).status_code == 422
    with pytest.raises(RecsysError, match="'cost'"):
        connect(where="cost < 3")


def test_of_a_post_and_a_file_the_later_holds(client, run, model_path, tmp_path, shop_model):
    (file := tmp_path / "items.csv").write_text("item,price\ni1,10\n")
    os.utime(file, (0, 1e9))
    client.post("/items", json=[{"item": "i1", "price": 11}, {"item": "new", "price": 12}])
    run("update", "--items", file)
    assert (prices(model_path)["i1"], prices(model_path)["new"]) == (11, 12)
    assert "Nothing is new" in run("update", "--items", file).stdout

    file.write_text("item,price\ni1,13\n")
    os.utime(file, (0, 4e9))
    run("update", "--items", file)
    client.service.follow()
    assert ids(client.get("/recommend?where=price=13")) == {"i1", "i13"}
    shop_model.save(model_path)  # trained afresh, without the new item
    assert run("update").exit_code == 0
    assert prices(model_path)["new"] == 12


NEW = {"item": "new", "title": "Film 99", "genres": "Opera|Comedy", "price": 77, "in_stock": True}


@pytest.fixture
def large(monkeypatch):
    """Makes the shop count as one in which a new item takes a while."""
    monkeypatch.setattr(live, "_FEW_ITEMS", 0)


@pytest.fixture
def rebuilds(monkeypatch):
    """The size of each catalogue whose terms were made again."""
    sizes, with_items = [], InteractionModel.with_items

    def noted(model, terms):
        sizes.append(terms.shape[0])
        return with_items(model, terms)

    monkeypatch.setattr(InteractionModel, "with_items", noted)
    return sizes


def test_new_items_are_worked_in_together_after_their_posts(connect, model_path, large, rebuilds):
    client = connect(against=str(shutil.copy(model_path, f"{model_path}.b")))
    rebuilds.clear()
    for name, added in ("a", 1), ("b", 1), ("a", 0):
        assert client.post("/items", json=[NEW | {"item": name}]).json()["added"] == added
    assert not client.post("/events", json=[{"user": "u1", "item": "a"}]).json()["unknown_items"]
    assert client.get("/health").json()["items"] == 62
    for path in "/recommend?user=u2", "/recommend?basket=i1", "/similar?item=i1&where=in_stock":
        assert len(ids(client.get(path))) == 10
    assert not rebuilds
    client.service.follow()
    assert rebuilds == [62, 62]
    assert ids(client.get("/recommend?user=u1&where=price=77")) == {"b"}


@pytest.mark.parametrize(
    "path",
    [
        "/similar?item=new",
        "/similar?item=i1&item=new",
        "/recommend?user=u2&pin=new",
        "/recommend?basket=new",
        "/recommend?user=u2&where=price=77",
        "/recommend?user=u2&genres=Opera",
        "/recommend?user=u2&among=new&among=i1&n=1",
        "/recommend?about=opera",
    ],
)
def test_a_request_that_a_waiting_item_bears_on_waits_for_it(connect, large, path):
    client = connect()
    client.post("/items", json=[NEW])
    found = client.get(path).raise_for_status().json()
    assert found["items"] == connect().get(path).json()["items"] != []
    assert not found["unknown_items"]


def test_no_list_shows_an_item_as_it_was_before_a_post(connect, large):
    client = connect(where="in_stock")
    first, second = (row["item"] for row in client.get("/recommend?user=u2&n=2").json()["items"])
    client.post("/items", json=[NEW])
    client.post("/items", json=[{"item": first, "in_stock": False}])
    assert first not in ids(client.get("/recommend?user=u2"))
    client.post("/items", json=[{"item": second, "title": "Renamed"}])
    titles = {row["item"]: row["title"] for row in client.get("/recommend?user=u2").json()["items"]}
    assert titles[second] == "Renamed"


def test_in_a_small_catalogue_every_list_has_the_new_item_worked_in(client, rebuilds):
    client.post("/items", json=[NEW])
    client.get("/recommend?user=u2")
    assert rebuilds == [61]


def test_lists_and_posts_go_on_while_a_changed_model_warms_up(client, large, monkeypatch):
    scoring, meanwhile = InteractionModel.scoring, []

    def ask():
        client.post("/items", json=[{"item": "later", "price": 77}])
        return client.get("/recommend?user=u2")

    def slowly(model, *given):
        if len(model.order) > 60 and not meanwhile:
            meanwhile.append(pool.submit(ask).result(timeout=60))
        return scoring(model, *given)

    monkeypatch.setattr(InteractionModel, "scoring", slowly)
    client.post("/items", json=[NEW])
    with ThreadPoolExecutor() as pool:
        client.service.follow()
    assert ids(meanwhile[0])
    assert ids(client.get("/recommend?where=price=77")) == {"new", "later"}


def test_a_model_that_is_replaced_while_an_item_is_worked_in_keeps_both(store, shop_model):
    def replace_once(model):
        if "u1" in model.users:
            shop_model.erase("u1").save(store.path)
            assert served.refresh()

    served = LiveModel(store, warm_up=replace_once)
    store.journal.change_items([{"item": "new", "price": 77}])
    model = served.now().model
    assert "new" in model.items["item"] and "u1" not in model.users


def test_of_two_workers_that_are_posted_one_new_item_only_one_adds_it(connect, monkeypatch):
    client, other, receipts = connect(), connect(), []
    change_items = client.service.journal.change_items

    def overtaken(rows):
        receipts.append(other.post("/items", json=[NEW]).json())
        return change_items(rows)

    monkeypatch.setattr(client.service.journal, "change_items", overtaken)
    receipts.append(client.post("/items", json=[NEW]).json())
    assert receipts == [{"added": 1, "changed": 0}, {"added": 0, "changed": 1}]


@pytest.mark.parametrize("field", ["title", "name"])
def test_a_title_is_not_taken_for_a_missing_id(client, field):
    refused = client.post("/items", json=[{field: "A lamp", "price": 5}])
    assert refused.status_code == 422 and "no ids" in refused.json()["detail"]
