import re
import time

import polars as pl
from PIL import Image
from playwright.sync_api import expect

from recsys import Measurements, ModelStore, Recommender, load_ratings
from recsys.ui.shelves import Shelves
from recsys.ui.user_state import LoadedModel, UserState
from tests.lists.baskets.conftest import TYPES, orders, products


def test_a_shop_has_its_own_words_pages_and_pictures(serving, visit, tmp_path):
    path, remote = tmp_path / "shop.recsys", "http://127.0.0.1:9/tea.png"
    Image.new("RGB", (7, 5)).save(tmp_path / "pasta.png")
    pictures = {"pasta-1": "pasta.png", "pasta-2": "missing.png", "tea-1": remote}
    organic = [*(f"{kind}-1" for kind in TYPES), "pasta-0", "pasta-2", "pasta-3", "pasta-new"]
    tags = dict.fromkeys(organic, "organic") | {"pasta-1": "bronze cut"}
    products().select(
        "title",
        product_id="item",
        aisle="product_type",
        tags=pl.col("item").replace_strict(tags, default="plain"),
        image=pl.col("item").replace_strict(pictures, default=None),
    ).write_csv(tmp_path / "products.csv")
    events = orders().rename({"user": "customer_id", "item": "product_id"})
    (model := Recommender.fit(load_ratings(events, items=tmp_path / "products.csv"))).save(path)
    with ModelStore(path) as store:
        showing = Measurements.Showing("c1", "recommend")
        store.measurements.note_list("a", showing, ["tea-1"])
        store.measurements.flush()

    (me := UserState(LoadedModel(model, "shop"))).mark("pasta-1", "", "seen")
    assert all("Sauce" in row["title"] for row in Shelves({}).others(me, 4)[0].items)

    with serving(path) as server:
        tab = visit(server)
        page, cards = tab.page, tab.page.locator(".card .title")
        varied, plain = (model.recommend(model.taste(), 8, variety=x)["title"] for x in (None, 0))
        expect(tab.picks).to_have_text([*varied])
        tab.press("Filters")
        page.get_by_role("slider", name="Variety").press("ArrowLeft")
        expect(tab.picks).to_have_text([*plain])
        assert [*plain] != [*varied]

        page.goto(f"{server.url}/films?item=pasta-1")
        expect(page.locator(".hero img")).to_have_js_property("naturalWidth", 7)
        expect(page.locator("h2").first).to_have_text("Goes with")
        expect(cards.first).to_contain_text("Sauce")
        tab.sees("Instead of this")
        expect(page.locator("[data-item=pasta-2] img")).to_have_css("visibility", "hidden")
        expect(page.locator(".tags a:not(.inferred)")).to_have_text(["bronze cut"])
        expect(page.locator(".tags .inferred")).to_have_text(["organic"])
        tab.sees("Inferred from similar products")
        tab.follow("bronze cut")
        expect(tab.picks.first).to_have_text("Pasta No. 1")
        page.go_back()
        tab.follow(page.locator(".plain a").first.inner_text())
        tab.sees("Likely to be bought again")
        expect(page.locator(".card:not(:has([name=never]))")).to_have_count(0)
        page.go_back()
        tab.follow("Try it in a basket")
        expect(cards).to_have_text(model.recommend(basket=["pasta-1"])["title"].to_list())
        unwanted = cards.first.inner_text()
        tab.press("Not interested")
        expect(cards.filter(has_text=unwanted)).to_have_count(0)

        for name, last in [
            ("Production", "showed 1 list"),
            ("Model", "% of customers"),
            ("For you", "Bought it"),
            ("Your products", "✕ Not interested"),
        ]:
            tab.open(name)
            tab.sees(last)
        tab.press("Import")
        tab.sees("Any table of")
        assert not re.search("(?i)watch|genre|letterboxd", page.inner_text("body"))

        # Until it is asked for, any fetch of this would fail the test.
        page.goto(f"{server.url}/films?item=tea-1")
        tab.sees("Goes with")
        expect(page.locator(".hero img")).to_have_count(0)
        tab.allowed.append(remote)
        page.route(remote, lambda route: route.fulfill(path=tmp_path / "pasta.png"))
        tab.press("Show pictures")
        expect(page.locator(".hero img")).to_have_js_property("naturalWidth", 7)


def test_a_shopkeeper_gets_true_counts_baskets_and_audiences_as_they_are_now(
    serving, visit, tmp_path
):
    lines = orders().with_columns(order_id=pl.format("{}-{}", "user", "timestamp"))
    by_guest = pl.col("user").str.ends_with("9")
    lines = lines.select(
        "order_id", "timestamp", customer_id=pl.when(~by_guest).then("user"), product_id="item"
    )
    model = Recommender.fit(load_ratings(lines, items=products(), where="in_stock"))
    model.save(path := tmp_path / "shop.recsys")
    tea = lines.filter(product_id="tea-1")
    customers = tea["customer_id"].drop_nulls().n_unique()

    with serving(path) as server, ModelStore(path) as store:
        tab = visit(server, "films?item=tea-1")
        page, cards = tab.page, tab.page.locator(".card .title")
        counts = [f"Customers{customers}", f"Guests' orders{tea['customer_id'].null_count()}"]
        expect(page.locator(".hero .facts div")).to_have_text(counts)
        near = model.similar("tea-1")
        alike = near.filter(pl.col("similarity") > near["similarity"][0] / 5)["title"].to_list()
        assert 0 < len(alike) < len(near)
        expect(page.locator(".cards").last.locator(".title")).to_have_text(alike)
        assert {*alike} & {*model.goes_with("tea-1", 5)["title"]}

        tab.open("Basket")
        adds, inside = page.get_by_role("link", name="+ Add"), page.locator(".chip.on")
        adds.first.hover()
        for click in (1, 2):
            page.mouse.down(click_count=click)
            page.mouse.up(click_count=click)
            tab.sees("To complete the order")
        adds.evaluate_all("all => all.slice(1, 3).map(one => one.click())")
        expect(inside).to_have_count(3)
        adds.nth(1).press("Enter")
        expect(inside).to_have_count(4)
        expect(page.locator(".card").nth(1)).to_be_focused()

        tab.open("Customers")
        tab.sees("Lapsing customers")
        (box := page.get_by_role("searchbox")).fill("c1000")
        box.press("Enter")
        tab.sees("Nobody has that id")
        expect(page).to_have_url(f"{server.url}/users")

        tab.open("Products")
        box.fill("Tea No. 1")
        box.press("Enter")
        audience = model.audience("tea-1")["user"].to_list()
        expect(page.locator(".plain a")).to_have_text(audience[:10])
        store.journal.erase([audience[0]], like=model.events)
        assert [*pl.read_csv(tab.download("Download the audience"))["user"]] == audience[1:]
        page.evaluate("dispatchEvent(new Event('focus'))")
        expect(page.get_by_role("link", name=audience[0], exact=True)).to_have_count(0)

        tab.follow(audience[1])
        tab.sees("Their picks")
        disliked, sold_out = (
            card.get_attribute("data-item") for card in page.locator(".card").all()[:2]
        )
        dislike = {"user": audience[1], "item": disliked, "event": "dislike", "time": time.time()}
        store.journal.add([dislike], like=model.events)
        store.journal.change_items([{"item": sold_out, "in_stock": False}])
        page.evaluate("dispatchEvent(new Event('focus'))")
        gone = page.locator(f".card:is([data-item={disliked}], [data-item={sold_out}])")
        expect(gone).to_have_count(0)
        expect(cards).not_to_have_count(0)
