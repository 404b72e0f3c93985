import polars as pl
import pytest
from playwright.sync_api import expect

from recsys import Recommender


def listed(model_path, ratings, **wishes):
    """The titles that the API recommends after these ratings."""
    taste = Recommender.load(model_path).taste()
    for item, rating in ratings.items():
        taste.rate(item, rating)
    return taste.recommend(9, **wishes)["title"].to_list()


def test_rating_changing_and_removing_change_the_list(public_server, visit, model_path):
    tab = visit(public_server)
    assert listed(model_path, {}) != listed(model_path, {6: 4.5}) != listed(model_path, {6: 0.5})
    for stars in (4.5, 0.5):
        tab.rate("Casablanca", stars)
        expect(tab.picks).to_have_text(listed(model_path, {6: stars}))
        assert bool(tab.page.get_by_text("Because you liked Casablanca").count()) == (stars > 4)
    tab.press("Remove")
    expect(tab.picks).to_have_text(listed(model_path, {}))
    first = tab.picks.first.inner_text()
    tab.page.locator(".card").first.get_by_text("Seen it").click()
    expect(tab.marks.locator(".title")).to_have_text([first])
    assert first not in tab.picks.all_inner_texts()


def test_the_keyboard_rates_and_quick_clicks_all_count(public_server, visit):
    tab = visit(public_server)
    tab.page.locator("aside").get_by_role("button", name="5 stars", exact=True).first.focus()
    tab.page.keyboard.press("ArrowLeft")
    tab.page.keyboard.press("Enter")
    expect(tab.marks.locator(".on")).to_have_count(9)
    tab.page.locator("aside .stars :last-child").evaluate_all("all => all.map(b => b.click())")
    expect(tab.marks).to_have_count(7)


def test_filters_apply_to_the_list_and_its_download(public_server, visit, model_path):
    tab, horror = visit(public_server), listed(model_path, {}, genres="Horror")
    tab.press("Filters")
    tab.page.get_by_role("combobox").click()
    tab.page.get_by_role("option", name="Horror").click()
    expect(tab.picks).to_have_text(horror)
    tab.page.locator("h1").click()
    assert pl.read_csv(tab.download("Download"))["title"].to_list() == horror
    assert "imdb.com/title/tt00001" in tab.page.locator(".card a").first.get_attribute("href")


def test_an_import_is_settled_and_survives_reload_and_restart(serving, visit, model_path):
    expected = listed(model_path, {6: 5, 5: 1.5, 0: 4})
    with serving() as server:
        tab = visit(server)
        tab.press("Import")
        tab.upload("empty.csv", "title,rating\n")
        expect(tab.page.get_by_role("alert")).to_contain_text("empty.csv")
        tab.press("Import")
        tab.upload(
            "ratings.csv",
            "Name,Year,Letterboxd URI,Rating\nCasablanca,1942,u,5\nHamlet,,u,1.5\nDune,2021,u,4\n",
        )
        tab.sees("1 matched, 1 ambiguous, 1 absent.")
        tab.page.locator(".doubt").get_by_text("Hamlet (1996)").click()
        expect(tab.marks).to_have_count(2)
        tab.rate("M*A*S*H", 4)
        expect(tab.picks).to_have_text(expected)
        tab.page.reload()
        expect(tab.marks).to_have_count(3)
        tab.page.close()
    with serving(home=server.home) as server:
        tab = visit(server)
        expect(tab.picks).to_have_text(expected)
        expect(tab.page.locator(".doubt")).to_have_count(0)


@pytest.mark.parametrize("environment", [{}, {"NUMBA_THREADING_LAYER": "workqueue"}])
def test_eight_visitors_at_once_get_their_own_lists(serving, visit, model_path, environment):
    setup = "import recsys.ui.shell\nrecsys.ui.shell.is_private = lambda: False\n"
    with serving(setup=setup, **environment) as server:
        tabs = [visit(server) for _ in range(8)]
        # Each waits for the same moment to rate two items, in its own way.
        arm = """(k) => [k, k + 1].map((place, turn) => {
            const rater = document.querySelectorAll(".card .stars")[place];
            const star = rater.children[turn ? 9 - k : k];
            (window.armed ??= []).push(star);
            return [rater.dataset.rates, Number(star.value)];
        })"""
        given = [dict(tab.page.evaluate(arm, k)) for k, tab in enumerate(tabs)]
        moment = tabs[0].page.evaluate("Date.now() + 1000")
        fire = "(at) => setTimeout(() => armed.map((star) => star.click()), at - Date.now())"
        for tab in tabs:
            tab.page.evaluate(fire, moment)
        for tab, ratings in zip(tabs, given, strict=True):
            expect(tab.marks).to_have_count(2)
            expect(tab.picks).to_have_text(listed(model_path, ratings))
    assert not list(server.home.rglob("*.sqlite"))
