import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from recsys import LiveModel, Recommender, RecsysError
from recsys.lists.interactions import InteractionModel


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


def test_no_list_waits_while_a_new_item_is_worked_in(connect, model_path, monkeypatch):
    client, meanwhile = connect(against=str(shutil.copy(model_path, f"{model_path}.b"))), []
    with_items = Recommender.with_items

    def slowly(model, catalogue):
        listing = pool.submit(client.get, "/recommend?user=u2&n=99")
        meanwhile.append(ids(listing.result(timeout=20)))
        return with_items(model, catalogue)

    monkeypatch.setattr(Recommender, "with_items", slowly)
    with ThreadPoolExecutor() as pool:
        client.post("/items", json=[{"item": "new", "title": "Film 99", "price": 77}])
        for user in range(8):
            assert ids(client.get(f"/recommend?user=u{user}&where=price=77")) == {"new"}
    assert len(meanwhile) == 2 and all(meanwhile)  # each of the two models is made once


def test_a_change_from_elsewhere_is_not_lost_to_one_that_was_ready(store):
    live, rows = LiveModel(store), [{"item": "new", "price": 77}]
    with live.expecting(rows, lambda model: None):
        store.journal.change_items([{"item": "i1", "price": 500}])
        store.journal.change_items(rows)
    found = dict(live.now().model.events.items.select("item", "price").rows())
    assert (found["i1"], found["new"]) == (500, 77)


def test_no_list_waits_while_a_changed_model_warms_up(client, monkeypatch):
    scoring, meanwhile = InteractionModel.scoring, []

    def slowly(model, *given):
        if len(model.order) > 60 and not meanwhile:
            meanwhile.append(pool.submit(client.get, "/recommend?user=u2").result(timeout=20))
        return scoring(model, *given)

    monkeypatch.setattr(InteractionModel, "scoring", slowly)
    with ThreadPoolExecutor() as pool:
        client.post("/items", json=[{"item": "new", "title": "Film 99"}])
    assert ids(meanwhile[0])
