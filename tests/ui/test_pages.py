import re

import polars as pl
from playwright.sync_api import expect

from recsys import Recommender


def test_every_page_opens(public_server, visit):
    tab = visit(public_server)
    tab.rate("Casablanca", 5)
    for name, last, charts in [
        ("Your taste", "Where you stand", 0),
        ("Users", "Surprise me", 0),
        ("Films", "The best known", 0),
        ("Tastes", "Tastes and genres", 2),
        ("Model", "The noise floor", 4),
        ("Your data", "up to 200 MB", 0),
    ]:
        tab.open(name)
        tab.sees(last)
        expect(tab.page.locator(".vega-embed svg.marks")).to_have_count(charts)


def test_addresses_can_be_shared_reloaded_and_gone_back_to(public_server, visit, data):
    tab = visit(public_server, "films?item=7")
    page, shown = tab.page, tab.page.locator("h1")
    expect(shown).to_have_text("The Thing (1982)")
    assert "imdb.com/title/tt0000107" in page.locator(".imdb").get_attribute("href")
    user = (fan := page.locator(".plain a").first).inner_text()
    fan.click()
    expect(shown).to_have_text(user)
    page.reload()
    expect(shown).to_have_text(user)
    tab.sees("Where they stand")
    page.go_back()
    expect(shown).to_have_text("The Thing (1982)")
    for typed, title in [("casablanka", "Casablanca (1942)"), *((t, t) for t in data.awkward)]:
        page.get_by_role("searchbox").fill(typed)
        expect(page.locator(".found a").first).to_have_text(title)
        page.keyboard.press("Enter")
        expect(shown).to_have_text(title)
    for path, cause in [
        ("users?user=1200", "no user '1200'"),
        ("films?item=Casablanca", "no film"),
    ]:
        page.goto(f"{public_server.url}/{path}")
        expect(page.get_by_role("alert")).to_contain_text(cause)
        expect(page.locator(".hero")).to_have_count(0)


def test_on_a_phone_a_dot_leads_to_its_film_and_half_stars_can_be_hit(public_server, visit):
    tab = visit(public_server, "tastes", viewport={"width": 390, "height": 800}, has_touch=True)
    tab.page.locator(".vega-embed").first.tap()
    expect(tab.page).to_have_url(re.compile(r"/films\?item=\d+$"))
    expect(tab.page.locator(".hero h1")).to_be_in_viewport()
    assert tab.page.locator(".stars button").first.bounding_box()["width"] >= 24
    tab.page.go_back()
    tab.sees("Tastes and genres")
    tab.rest()
    expect(tab.page).to_have_url(f"{public_server.url}/tastes")


def test_film_night_gives_each_ones_prediction(public_server, visit, model_path):
    tab, model = visit(public_server, "night?user=3"), Recommender.load(model_path)
    tab.sees("Choose from 2 to")
    tab.press("Upload ratings")
    tab.upload("ana.csv", "title,rating\nCasablanca,5\nThe Thing,1\n")
    (ana := model.taste()).rate_many({6: 5, 7: 1})
    first = model.recommend([ana, "3"], 1).row(0, named=True)
    card = tab.page.locator(".card").first
    expect(card).to_have_attribute("data-item", first["item"])
    own = [f"{one['prediction']:.1f}" for one in first["people"]]
    expect(card.locator(".each li")).to_have_text([f"ana{own[0]}", f"User 3{own[1]}"])
    tab.page.get_by_role("searchbox").fill("42")
    tab.follow("+ User 42")
    expect(card.locator(".each li")).to_have_count(3)
    tab.page.reload()
    expect(card.locator(".each li")).to_have_count(3)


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
