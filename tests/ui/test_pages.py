import polars as pl
from playwright.sync_api import expect

from recsys import Recommender


def test_every_page_opens(public_server, visit):
    tab = visit(public_server)
    tab.rate("Casablanca", 5)
    expect(tab.marks).to_have_count(1)
    for name, last, charts in [
        ("Users", "Where they stand", 0),
        ("Films", "Where it stands", 1),
        ("Tastes", "Tastes and genres", 2),
        ("Model", "above the noise floor", 4),
        ("Your data", "up to 200 MB", 0),
    ]:
        tab.open(name)
        tab.sees(last)
        expect(tab.page.locator(".vega-embed svg.marks")).to_have_count(charts)
    tab.open("For you")
    expect(tab.page.get_by_role("searchbox")).to_have_value("")
    expect(tab.page.locator("aside").get_by_text("Skip")).to_have_count(6)


def test_titles_lead_to_their_page_and_show_as_typed(public_server, visit, data):
    tab = visit(public_server)
    title, shown = tab.picks.first.inner_text(), tab.page.locator(".hero h2")
    tab.picks.first.click()
    expect(shown).to_have_text(title)
    for typed, title in [("casablanka", "Casablanca (1942)"), *((t, t) for t in data.awkward)]:
        tab.page.get_by_role("searchbox").fill(typed)
        expect(shown).to_have_text(title)
    title = (similar := tab.page.locator(".card .title").first).inner_text()
    similar.click()
    expect(shown).to_have_text(title)


def test_rank_zero_without_titles_on_another_scale(serving, visit, data, tmp_path):
    jokes = data.ratings.with_columns(rating=4 * pl.col("rating") - 10)
    Recommender.fit(jokes, rank=0).save(tmp_path / "jokes.recsys")
    with serving(tmp_path / "jokes.recsys") as server:
        tab = visit(server)
        tab.page.locator("aside input[type=range]").first.fill("-2.5")
        tab.press("Rate")
        expect(tab.marks.locator("output")).to_have_text("-2.5")
        for name, last in [
            ("Users", "What they rated"),
            ("Items", "Its keenest raters"),
            ("Tastes", "no differences of taste"),
            ("Model", "above the noise floor"),
        ]:
            tab.open(name)
            tab.sees(last)
