import asyncio
import json
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from operator import itemgetter
from urllib.parse import urlencode

import httpx
import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis import GenerationMode

from recsys import Recommender
from recsys.server.messages import MOST_BYTES
from tests import planted

JSON = {"Content-Type": "application/json"}
TOKEN = "0123456789abcdef"


def ids(response):
    assert response.status_code == 200, response.text
    return [row["item"] for row in response.json()["items"]]


def test_lists_are_the_librarys(client, shop_model):
    answer = client.get("/recommend?user=u1&n=5").json()
    assert answer["items"] == shop_model.recommend("u1", 5).to_dicts()
    assert answer["known_user"] is True
    options = {"n": 4, "where": "in_stock and price < 40", "exclude": ["i31"], "again": True}
    options |= {"among": [f"i{j}" for j in range(50)], "without_genres": ["comedy"]}
    options |= {"years": (1981, 2005), "genres": ["horror"], "gems": 0.5, "order": "taste"}
    expected = shop_model.recommend(["u1", "u3"], explain=True, **options).to_dicts()
    options["explain"] = True
    posted = client.post("/recommend", json=options | {"user": ["u1", "u3"]})
    assert len(expected) == 4
    assert posted.json()["items"] == expected
    got = client.get("/recommend", params=options | {"user": ["u1", "u3"]}).json()
    assert got["items"] == expected
    assert got["model"] == answer["model"]
    assert got["list_id"] != answer["list_id"]


@pytest.mark.parametrize("options", [{}, {"where": "in_stock"}, {"against": "popular"}])
def test_requests_that_come_together_get_what_they_would_alone(connect, options, monkeypatch):
    client, sizes = connect(**options), []
    users = [*(f"u{number}" for number in range(9)), "u1", "nobody"]
    asked = [{"user": user} | more for user in users for more in ({}, {"n": 3, "variety": 0})]
    alone = [client.post("/recommend", json=query).json() for query in asked]
    each = Recommender.recommend_each

    def noting(model, people, **options):
        sizes.append(len(people))
        return each(model, people, **options)

    async def together():
        transport = httpx.ASGITransport(client.app)
        async with httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1") as many:
            return await asyncio.gather(*(many.get("/recommend", params=query) for query in asked))

    monkeypatch.setattr(Recommender, "recommend_each", noting)
    answers = [response.json() for response in asyncio.run(together())]
    assert max(sizes) > 1
    assert len({answer.pop("list_id") for answer in alone + answers}) == 2 * len(asked)
    assert answers == alone


def test_an_owner_can_vary_boost_pin_and_page(client, shop_model):
    options = {"variety": 1, "boost": ["3: price < 9", "0.5: in_stock"], "pin": ["i59"]}
    expected = shop_model.recommend("u1", 8, explain=True, **options).to_dicts()
    options |= {"user": "u1", "n": 4, "explain": True, "pin": ["i59", "gone"]}
    first = client.get("/recommend", params=options).json()
    second = client.post("/recommend", json=options | {"offset": 4}).json()
    told = itemgetter("rank", "item")
    assert [*map(told, first["items"] + second["items"])] == [*map(told, expected)]
    assert (first["items"][0]["item"], first["unknown_items"]) == ("i59", ["gone"])
    assert all(row["reason"] for row in first["items"])
    assert ids(client.post("/recommend", json={"boost": "900: price = 58", "n": 1})) == ["i58"]


@pytest.mark.parametrize("user", ["u1", "newcomer"])
def test_posted_events_mean_what_they_say_before_and_after_an_update(client, store, user):
    def listed():
        return {*ids(client.get(f"/recommend?user={user}&n=60&variety=0"))}

    steps = {
        "bought": [{"event": "Purchase"}],
        "viewed": [{"event": "view"}],
        "disliked": [{"event": "not_interested"}],
        "forgiven": [{"event": "dislike"}, {"event": "undo"}],
        "returned": [{"basket": "A-1", "weight": 2}, {"basket": "C-1", "weight": -2}],
    }
    items = dict(zip(steps, sorted(listed()), strict=False))
    for name, events in steps.items():
        for event in events:
            client.post("/events", json=[event | {"user": user, "item": items[name]}])
    client.post("/events", json=[{"basket": "G-1", "item": "i1"}]).raise_for_status()
    for _ in range(2):
        assert {name for name in steps if items[name] not in listed()} == {"bought", "disliked"}
        assert store.update().after.events.guests.sum() == 1
        client.service.follow()


def test_a_request_in_words_says_which_it_used(client, shop_model):
    response = client.get("/recommend", params={"user": "u1", "about": "comedies, xyzzy"})
    assert ids(response) == shop_model.recommend("u1", about="comedies, xyzzy")["item"].to_list()
    about = response.json()["about"]
    assert ([used["words"] for used in about["used"]], about["unknown"]) == (
        ["comedies"],
        ["xyzzy"],
    )
    picks = client.get("/recommend", params={"about": "comedies", "n": 90}).json()["items"]
    assert {(pick["loose"], "Comedy" in pick["genres"]) for pick in picks} == {(0, 1), (1, 0)}
    refused = client.post("/recommend", json={"about": "xyzzy"})
    assert refused.status_code == 422
    assert "xyzzy" in refused.json()["detail"]


def test_a_body_may_name_users_as_an_address_does(client):
    for user in ("u1", ["u1", "u3"]):
        posted = client.post("/recommend", json={"user": user})
        assert ids(posted) == ids(client.get("/recommend", params={"user": user}))
    assert ids(client.post("/similar", json={"item": "i2"})) == ids(client.get("/similar?item=i2"))


def test_a_long_address_is_told_to_be_a_post(client):
    response = client.get("/recommend", params={"exclude": [*range(3000)]})
    assert response.status_code == 414
    assert "Use POST" in response.json()["detail"]


def test_a_stranger_gets_the_popular_list_flagged(client, shop_model):
    response = client.get("/recommend?user=nobody")
    assert ids(response) == shop_model.taste().recommend()["item"].to_list()
    assert response.json()["known_user"] is False
    assert response.json()["unknown_users"] == ["nobody"]
    assert ids(client.get("/recommend")) == ids(response)


def test_unknown_items_are_passed_over_and_reported(client, shop_model):
    query = {"basket": ["i2", 404], "ratings": {"i4": 5, "gone": 1}}
    response = client.post("/recommend", json=query)
    assert ids(response) == shop_model.recommend(basket="i2", ratings={"i4": 5})["item"].to_list()
    assert response.json()["unknown_items"] == ["404", "gone"]
    assert ids(client.get("/recommend?basket=gone")) == ids(client.get("/recommend"))


def test_similar_goes_by_id(client, shop_model):
    expected = shop_model.similar("i2", 3, where="in_stock").to_dicts()
    assert client.get("/similar?item=i2&n=3&where=in_stock").json()["items"] == expected
    posted = client.post("/similar", json={"item": ["i2", "gone"], "n": 3, "where": "in_stock"})
    assert (posted.json()["items"], posted.json()["unknown_items"]) == (expected, ["gone"])
    assert client.get("/similar?item=Film 2").status_code == 404
    assert "baskets" in client.get("/goes-with?item=i2").json()["detail"]


@pytest.mark.parametrize("user", ["u1", "newcomer"])
def test_an_event_shapes_the_next_list_and_prediction(client, shop_model, user):
    pairs = [{"user": user, "item": "i51"}, {"user": "u2", "item": "gone"}]
    before = client.post("/predict", json=pairs).json()
    assert before == shop_model.predict([(user, "i51"), ("u2", "gone")]).to_dicts()
    for _ in range(2):
        picks = ids(client.get(f"/recommend?user={user}&n=3"))
        events = [{"user": user, "item": item, "rating": 1} for item in [*picks, "unheard"]]
        receipt = client.post("/events", json=events).json()
        assert receipt == {"recorded": 4, "repeated": 0, "unknown_items": ["unheard"]}
        after = client.get(f"/recommend?user={user}&n=60")
        assert not {*picks} & {*ids(after)}
        assert after.json()["known_user"] is True
    ours, theirs = client.post("/predict", json=pairs).json()
    assert ours["prediction"] < before[0]["prediction"]
    assert ours["known_user"] is True
    assert theirs == before[1]


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("/recommend?n=1001", None, "`n` in the query"),
        ("/recommend?were=in_stock", None, "`were` in the query: There is no such field"),
        ("/recommend?where=cost<3", None, "'cost'"),
        ("/recommend?genres=opera", None, "no genre 'opera'"),
        ("/similar", None, "`item`"),
        ("/recommend", '{"user": [true]}', "`user[0]`"),
        ("/recommend", '{"ratings": {"i1": 9}}', "scale"),
        ("/recommend", '{"\\ud800": 1}', "body"),
        ("/recommend", json.dumps({"basket": [1] * 1001}), "1000"),
        ("/recommend", '{"users": [2]}', "no such field"),
        ("/similar", "{}", "`item`"),
        ("/erase", '{"users": []}', "`users`"),
        ("/erase", '{"users": [" "]}', "the user must"),
        ("/erase", '{"user": "u1"}', "`users`"),
        ("/items", '[{"item": "i1", "price": "ask"}]', "'price'"),
        ("/items", '[{"item": "i1", "title": "\\ud800"}]', "`[0].title`"),
        ("/items", '[{"item": "i1", "\\ud800": 1}]', "body"),
        ("/items", '[{"item": "i1", "size": {"eu": 40}}]', "`[0].size`"),
        ("/items", '[{"item": "i1", "price": 1e999}]', "`[0].price`"),
        ("/items", json.dumps([{"item": "x" * 501}]), "500 characters"),
        ("/items", "[{}]", "`[0]`"),
        ("/items", '[{"price": 1}]', "item"),
        ("/items", '{"item": "i1"}', "list"),
        ("/predict", '{"user": 1, "item": 1}', "list"),
        ("/events", '[{"user": 1}]', "`[0].item`"),
        ("/events", '[{"user": 1, "item": 1, "rating": NaN}]', "rating must be from 1 to 5"),
        ("/events", '[{"user": 1, "item": 1, "time": 9700000000}]', "Unix seconds"),
        ("/events", '[{"user": 1, "item": 1, "time": "\\ud800"}]', "Unix seconds"),
        ("/events", '[{"user": 1,', "not JSON"),
    ],
)
def test_a_bad_request_is_told_the_cause(client, path, body, cause):
    response = client.request("POST" if body else "GET", path, content=body, headers=JSON)
    assert response.status_code in (400, 422)
    assert cause in response.json()["detail"]


def test_a_model_without_ratings_serves_lists_and_refuses_ratings(client, model_path):
    client.post("/events", json=[{"user": "u1", "item": "i1", "rating": 5}])
    Recommender.fit(planted.films(60, 30)[0].drop("rating")).save(model_path)
    client.service.follow()
    assert client.get("/recommend?user=u1").json()["items"][0]["prediction"] is None
    for path, rating in (("/events", {"rating": 5}), ("/predict", {})):
        response = client.post(path, json=[{"user": "u1", "item": "i1"} | rating])
        assert response.status_code == 422
        assert "without ratings" in response.text


def test_a_large_body_is_refused_even_in_chunks(client):
    for body in (b" " * (MOST_BYTES + 1), iter([b" " * MOST_BYTES, b"[]"])):
        response = client.post("/events", content=body, headers=JSON)
        assert response.status_code == 413
        assert "1,048,576 bytes" in response.text


def test_other_sites_can_neither_read_nor_write(client, journal):
    event = '[{"user": "u1", "item": "i1"}]'
    for foreign in [
        {"Origin": "http://elsewhere.test"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Host": "rebound.test:8000"},
    ]:
        for method in ("GET", "POST", "OPTIONS"):
            response = client.request(method, "/events", content=event, headers=JSON | foreign)
            assert response.status_code == 403
            assert "access-control-allow-origin" not in response.headers
    for form in (
        {},
        {"Content-Type": "text/plain"},
        {"Content-Type": "text/plain; application/json"},
    ):
        assert client.post("/events", content=event, headers=form).status_code == 415
    assert journal.count() == 0
    page = client.get("/docs")
    assert "POST /events" in page.text
    assert page.headers["content-security-policy"].startswith("default-src 'none'")


def test_a_token_is_needed_for_all_but_a_bare_health_check(connect):
    client = connect(token=TOKEN)
    client.base_url = "http://shop.test"
    for wrong in ("", TOKEN, f"Basic {TOKEN}", f"Bearer {TOKEN}0", "Bearer é".encode()):
        for path in ("/recommend", "/openapi.json", "/health", "/metrics"):
            assert client.get(path, headers={"Authorization": wrong}).status_code == 401
    for path in ("/events", "/items", "/erase", "/health"):
        assert client.post(path, json=[]).status_code == 401
    assert client.get("/health").json() == {"status": "ok"}
    client.headers["Authorization"] = f"Bearer {TOKEN}"
    assert client.get("/health").json()["users"] == 120
    assert "bearer" in client.get("/openapi.json").text
    assert client.get("/recommend", headers={"Origin": "http://other.test"}).status_code == 403


def test_a_damaged_model_leaves_the_old_one_serving(client, model_path):
    whole, before = model_path.read_bytes(), client.get("/recommend?user=u1")
    for damage in (lambda: model_path.write_bytes(whole[:-9]), model_path.unlink):
        damage()
        client.service.follow()
        assert ids(client.get("/recommend?user=u1")) == ids(before)
        health = client.get("/health").json()
        assert (health["status"], health["model"]) == ("stale", before.json()["model"])
        assert "model.recsys" in health["problem"]
    old = weakref.ref(client.service.main.now().model)
    model_path.write_bytes(whole)
    client.service.follow()
    assert client.get("/health").json()["status"] == "ok"
    assert old() is None


def test_a_slow_request_holds_up_no_other(client, monkeypatch):
    began, released = threading.Event(), threading.Event()
    monkeypatch.setattr(client.service, "predict", lambda _: began.set() or released.wait(60))
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(client.post, "/predict", json=[])
        began.wait(60)
        assert ids(client.get("/recommend?user=u1")) == ids(client.get("/recommend?user=u1&gems=0"))
        assert client.post("/events", json=[{"user": 1, "item": 1}]).status_code == 200
        released.set()
        assert slow.result().json() is True


@pytest.mark.parametrize("mode", GenerationMode)
def test_generated_requests_give_no_500(client, mode):
    schema, statuses = schemathesis.openapi.from_dict(client.get("/openapi.json").json()), set()

    @settings(max_examples=100, suppress_health_check=HealthCheck, phases=[Phase.generate])
    @given(schema.as_strategy(generation_mode=mode))
    def check(case):
        sent = case.as_transport_kwargs(base_url=str(client.base_url))
        sent.pop("cookies", None)
        if isinstance(sent.get("data"), bytes | str):
            sent["content"] = sent.pop("data")
        if len(urlencode(sent.get("params") or {}, doseq=True)) < 60_000:  # the client's limit
            statuses.add(status := client.request(**sent).status_code)
            assert status < 500

    check()
    assert (200 if mode.is_positive else 422) in statuses


def test_a_second_value_for_a_parameter_is_refused_and_not_dropped(client):
    refused = client.get("/recommend?where=in_stock&where=price<9")
    assert refused.status_code == 422 and "`where` takes one value" in refused.json()["detail"]
