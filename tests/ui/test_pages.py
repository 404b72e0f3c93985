import polars as pl
from playwright.sync_api import expect

from recsys import Recommender

COVERED_DOTS = """() => [...document.querySelectorAll(".dot")].filter((dot) => {
    const box = dot.getBoundingClientRect(), x = box.x + box.width / 2, y = box.y + box.height / 2;
    return [...document.querySelectorAll(".name a")].some((name) => {
        const { left, right, top, bottom } = name.getBoundingClientRect();
        return name.href !== dot.href && left < x && x < right && top < y && y < bottom;
    });
}).map((dot) => dot.title)"""


def test_every_page_opens(public_server, visit):
    tab = visit(public_server)
    tab.rate("Casablanca", 5)
    for name, last, charts in [
        ("Your taste", "Where you stand", 0),
        ("Users", "Surprise me", 0),
        ("Films", "The best known", 0),
        ("Tastes", "Tastes and genres", 1),
        ("Cliques", "You: ", 1),
        ("Model", "NDCG@10", 4),
        ("Your data", "up to 200 MB", 0),
    ]:
        tab.open(name)
        tab.sees(last)
        expect(tab.page).to_have_title(name)
        assert "“recsys" not in tab.page.inner_text("body")
        expect(tab.page.locator(".vega-embed svg.marks")).to_have_count(charts)


def test_a_charts_buttons_show_when_they_have_the_focus(public_server, visit):
    page = visit(public_server, "films?item=7").page
    expect(page.locator(".vega-embed svg.marks")).to_be_visible()
    (toolbar := page.get_by_test_id("stElementToolbar")).get_by_role("button").first.focus()
    expect(toolbar).to_have_css("opacity", "1")


def test_addresses_can_be_shared_reloaded_and_gone_back_to(public_server, visit, data):
    tab = visit(public_server, "films?item=7", viewport={"width": 1000, "height": 500})
    page, shown = tab.page, tab.page.locator("h1")
    expect(shown).to_have_text("The Thing (1982)")
    assert "imdb.com/title/tt0000107" in page.locator(".imdb").get_attribute("href")
    user = (fan := page.locator(".plain a").first).inner_text()
    fan.scroll_into_view_if_needed()
    height, scrolled = fan.bounding_box()["y"], tab.scrolled()
    fan.click()
    expect(page).to_have_title(user)
    tab.sees("Where they stand")
    tab.sees("Their cliques")
    assert scrolled > 0 and tab.scrolled() == 0
    page.reload()
    expect(shown).to_have_text(user)
    page.get_by_role("searchbox").fill("42")
    page.keyboard.press("Enter")
    expect(shown).to_have_text("User 42")
    page.go_back()
    expect(page.get_by_role("searchbox")).to_have_value("42")
    page.go_back()
    expect(fan).to_be_focused()
    tab.rest()
    assert abs(fan.bounding_box()["y"] - height) < 2
    for typed, title in [("casablanka", "Casablanca (1942)"), *((t, t) for t in data.awkward)]:
        page.get_by_role("searchbox").fill(typed)
        page.keyboard.press("Enter")
        expect(shown).to_have_text(title)
    for path, cause in [
        ("users?user=1200", "no user '1200'"),
        ("films?item=Casablanca", "no film"),
    ]:
        page.goto(f"{public_server.url}/{path}")
        expect(page.get_by_role("alert")).to_contain_text(cause)
        expect(page.locator(".hero")).to_have_count(0)


def test_on_a_phone_a_name_on_the_map_leads_to_its_film_and_half_stars_can_be_hit(
    public_server, visit
):
    tab = visit(public_server, "tastes", viewport={"width": 390, "height": 800}, has_touch=True)
    assert tab.page.locator(".field").bounding_box()["width"] > 340
    tab.page.set_viewport_size({"width": 1280, "height": 800})
    assert tab.page.locator(".name a").count() > 10 and tab.page.evaluate(COVERED_DOTS) == []
    tab.page.set_viewport_size({"width": 390, "height": 800})
    assert tab.page.evaluate(COVERED_DOTS) == []
    title = (name := tab.page.locator(".name a:visible").last).inner_text()
    name.tap()
    expect(tab.page.locator(".hero h1")).to_have_text(title)
    expect(tab.page.locator(".hero h1")).to_be_in_viewport()
    assert tab.page.locator(".stars button").first.bounding_box()["width"] >= 24
    tab.page.go_back()
    tab.sees("Tastes and genres")
    tab.rest()
    expect(tab.page).to_have_url(f"{public_server.url}/tastes")


def test_film_night_gives_each_ones_prediction(public_server, visit, model_path):
    tab, model = visit(public_server, "night?user=3"), Recommender.load(model_path)
    tab.sees("Choose from 2 to")
    tab.press("Add a friend")
    tab.upload("none.csv", "title,rating\nDune,5\n")
    tab.press("Add")
    expect(tab.toast).to_contain_text("Nothing in none.csv")
    tab.press("Add a friend")
    tab.upload_all({"a.csv": "title,rating\nCasablanca,5\n", "b.csv": "title,rating\nHamlet,1\n"})
    tab.page.get_by_label("Name", exact=True).fill("ana")
    tab.press("Add")
    tab.sees("Which one is ana’s Hamlet?")
    expect(tab.toast).to_have_count(0)
    expect(tab.page.get_by_role("button", name="Add a friend")).to_be_focused()
    tab.page.locator(".choice", has_text="1996").click()
    tab.page.get_by_text("ana (2 of 2 matched) ✕").click()
    tab.sees("Choose from 2 to")
    tab.follow("+ ana (2 of 2 matched)")
    (ana := model.taste()).rate_many({6: 5, 5: 1})
    first = model.recommend([ana, "3"], 1).row(0, named=True)
    card = tab.page.locator(".card").first
    expect(card).to_have_attribute("data-item", first["item"])
    own = [f"{one['prediction']:.1f}" for one in first["people"]]
    expect(card.locator(".each li")).to_have_text([f"ana{own[0]}", f"User 3{own[1]}"])
    tab.page.get_by_role("searchbox").fill("42")
    tab.page.keyboard.press("Enter")
    tab.sees("User 42 ✕")
    expect(card.locator(".each li")).to_have_count(3)
    tab.page.reload()
    expect(card.locator(".each li")).to_have_count(3)
    tab.press("Add a friend")
    tab.upload("watchlist.csv", "title\n" + "\n".join(model.items["title"][10:40]))
    tab.press("Add")
    tab.sees("Saved by watchlist")
    unwanted = card.get_attribute("data-item")
    tab.press("Not interested", card)
    expect(card).not_to_have_attribute("data-item", unwanted)
    expect(card.locator(".each li")).to_have_count(4)  # that alone does not join the party


def test_rank_zero_without_titles_on_another_scale(serving, visit, data, tmp_path):
    jokes = data.ratings.with_columns(rating=4 * pl.col("rating") - 10)
    Recommender.fit(jokes, rank=0).save(tmp_path / "jokes.recsys")
    with serving(tmp_path / "jokes.recsys") as server:
        tab = visit(server)
        tab.page.get_by_role("searchbox").fill("Item 27")
        expect(tab.page.locator("aside .title")).to_have_text(["Item 27"])
        tab.page.locator("aside input[type=range]").fill("-2.5")
        tab.press("Rate")
        expect(tab.toast).to_contain_text("Item 27: rated -2.5")
        tab.page.locator("aside .title").click()
        tab.follow(tab.page.locator(".plain a").first.inner_text())
        tab.sees("What they rated")
        for name, last in [
            ("Your taste", "only 1 item"),
            ("Tastes", "no differences of taste"),
            ("Model", "The noise floor"),
        ]:
            tab.open(name)
            tab.sees(last)
