import re

import polars as pl
import pytest
from playwright.sync_api import expect

from recsys import Ledger, Profile, Recommender
from recsys.ui.markup import label
from recsys.ui.shelves import Shelves
from recsys.ui.user_state import LoadedModel, UserState


def listed(model_path, ratings, **options):
    """The titles of the top picks after these ratings."""
    me = UserState(LoadedModel(Recommender.load(model_path), "model"))
    for item, rating in ratings.items():
        me.ledger.rate(item, rating)
    (view := Shelves(options)).fill(me, 8)
    return [label(item) for item in view.picks]


@pytest.fixture
def saved(model_path, monkeypatch):
    """What a server has on disk."""

    def ratings(server):
        monkeypatch.setenv("RECSYS_HOME", str(server.home))
        marks = Ledger(Recommender.load(model_path), "me").marks
        return {item: mark.rating for item, mark in marks.items()}

    return ratings


def test_each_change_is_confirmed_in_view_and_can_be_undone(public_server, visit, model_path):
    tab = visit(public_server)
    assert listed(model_path, {}) != listed(model_path, {6: 4.5})
    for stars in (4.5, 0.5):
        tab.page.get_by_role("searchbox").fill("Hamlet")  # Ctrl+Z must not bring this back
        tab.rate("Casablanca", stars)
        expect(tab.toast).to_be_in_viewport()
        expect(tab.picks).to_have_text(listed(model_path, {6: stars}))
        expect(tab.page.locator("h2", has_text="you liked Casablanca")).to_have_count(
            int(stars > 4)
        )
        assert bool(tab.page.locator(".why", has_text="Casablanca").count()) == (stars > 4)
    tab.page.keyboard.press("Control+z")
    expect(tab.page.get_by_role("searchbox")).to_have_value("Casablanca")
    expect(tab.stars("Casablanca")).to_have_accessible_name(re.compile("now rated 4.5"))
    tab.press("Remove")
    expect(tab.picks).to_have_text(listed(model_path, {}))
    first = tab.picks.first.inner_text()
    tab.press("+ Watchlist", tab.page.locator(".card").first)
    expect(tab.page.locator(".shelf", has_text="Your watchlist")).to_contain_text(first)
    assert tab.page.locator(".card .title").all_text_contents().count(first) == 1

    first = tab.picks.first.inner_text()
    tab.press("Not interested", tab.page.locator(".card").first)
    expect(tab.toast).to_contain_text(f"{first}: not interested")
    assert first not in tab.page.locator(".card .title").all_text_contents()
    tab.press("Undo")
    expect(tab.picks.first).to_have_text(first)

    # The list is redrawn, for another click, while the button is down.
    second = tab.picks.nth(1).inner_text()
    tab.stars(second).get_by_role("button", name="2 stars", exact=True).hover()
    tab.page.mouse.down()
    rate_first = "star => star.closest('[aria-busy]').onclick({target: star})"
    tab.page.locator(".card .stars :last-child").first.evaluate(rate_first)
    tab.page.wait_for_timeout(500)
    tab.rest()
    tab.page.mouse.up()
    expect(tab.toast).to_contain_text(f"{second}: rated 2")
    tab.sees("From your 2 ratings")


def test_undo_puts_a_title_back_and_a_short_title_finds_its_film(public_server, visit):
    tab = visit(public_server)
    titles = tab.page.locator("aside .title")
    before = titles.all_inner_texts()
    tab.press("4 stars", tab.stars(before[1]))
    expect(titles.nth(1)).not_to_have_text(before[1])
    tab.press("Undo")
    expect(titles).to_have_text(before)
    for typed, title in [("Borat (2006)", "Borat: Cultural"), ("Birdman (2014)", "Birdman: Or")]:
        tab.page.get_by_role("searchbox").fill(typed)
        expect(titles.first).to_contain_text(title)
        expect(tab.page.get_by_text("Not in this catalogue")).to_have_count(0)


def test_a_key_rates_once_and_rows_and_focus_stay_put(public_server, visit):
    tab = visit(public_server)
    keys, queue = tab.page.keyboard, tab.page.locator("aside")
    queue.locator(".stars [tabindex='0']").first.focus()
    keys.press("ArrowRight")
    keys.down("Enter")
    expect(tab.toast).to_contain_text("rated 3.5")
    keys.down("Enter")  # held, so it repeats
    keys.up("Enter")
    keys.press("Enter")
    # Six more, and then another page, before any is answered.
    stars, link = queue.locator(".stars :last-child"), "document.querySelectorAll('.menu a')[1]"
    stars.evaluate_all(f"all => [...all, {link}].map(one => one.click())")
    expect(tab.marks).to_have_count(7)
    order, last = tab.marks.locator(".title").all_inner_texts(), tab.marks.last
    last.locator(".stars [tabindex='0']").focus()
    expect(last.locator(":focus")).to_have_attribute("aria-pressed", "true")
    for stars in (3, 2.5):
        keys.press("ArrowLeft")
        keys.press("Enter")
        expect(last.locator(".on")).to_have_count(int(2 * stars))
    # The second click carries the token from before the first.
    last.locator(".stars").evaluate("stars => [1, 7].map(at => stars.children[at].click())")
    expect(last.locator(".on")).to_have_count(8)
    tab.press("Remove", tab.marks.nth(2))
    expect(tab.marks.nth(2).locator(".on")).to_have_count(0)
    expect(tab.marks.locator(".title")).to_have_text(order)
    keys.press("Tab")
    expect(tab.toast.locator(":focus")).to_have_text("Undo")
    keys.press("Enter")
    expect(tab.marks.nth(2).locator(".on")).not_to_have_count(0)
    expect(tab.marks.nth(2)).to_be_focused()


def test_the_keyboard_goes_into_a_popover_and_on_to_the_picks_that_were_added(public_server, visit):
    tab = visit(public_server)
    page, keys = tab.page, tab.page.keyboard
    for name, first, last in [
        (
            "Import",
            page.locator("button", has_text="Upload"),
            page.get_by_role("textbox", name="Text encoding"),
        ),
        (
            "Filters",
            page.get_by_role("combobox", name="Genres"),
            page.get_by_label("Only my watchlist"),
        ),
    ]:
        (opener := page.get_by_role("button", name=name, exact=True)).press("Enter")
        expect(first).to_be_visible()
        expect(last).to_be_enabled()
        tab.rest()
        keys.press("Tab")
        expect(first).to_be_focused()
        last.press("Tab")
        expect(opener).to_be_focused()
        expect(opener).to_have_attribute("aria-expanded", "false")
    page.get_by_role("button", name="More picks").press("Enter")
    expect(tab.picks).to_have_count(16)
    keys.press("Tab")
    expect(tab.picks.nth(8)).to_be_focused()


def test_several_files_are_one_import_and_any_title_can_be_kept_or_linked(public_server, visit):
    tab = visit(public_server)
    files = {"a.csv": "title,rating\nLeon,5\nWall-E,4\n", "b.csv": "title,rating\nLa Chose,2\n"}
    tab.press("Import")
    tab.upload_all({"ten.csv": "title,rating\nLeon,9\n"} | files)
    expect(tab.toast).to_contain_text(re.compile("Nothing was imported. ten.csv.*“Lowest rating”"))
    tab.press("Import")
    tab.upload_all(files)
    expect(tab.toast).to_contain_text("a.csv, b.csv2 matched, 0 ambiguous, 1 absent.")
    tab.rate("Dune (2021)", 4)

    tab.open("Your ratings")
    expect(tab.page.locator("[data-region=count] b")).to_have_text("2 ratings")
    for order, first in ("Highest", "Léon"), ("Lowest", "WALL·E"), ("Title", "Léon"):
        tab.press(order)
        expect(tab.marks.first).to_contain_text(first)
    for typed, title in ("leonn", "Léon (1994)"), ("wall-e", "WALL·E (2008)"):
        tab.page.get_by_role("searchbox").fill(typed)
        expect(tab.marks.locator(".title")).to_have_text([title])
    tab.page.get_by_role("searchbox").fill("chose")
    expect(tab.page.locator(".absent")).to_have_count(1)
    tab.follow("Find it by hand")
    tab.sees("Which film is La Chose?")
    tab.page.get_by_role("searchbox").fill("thing")
    tab.page.locator(".choice", has_text="The Thing").click()
    tab.follow("All that you marked")
    expect(tab.stars("The Thing")).to_have_accessible_name(re.compile("now rated 2"))
    tab.press("Undo", tab.page.locator("aside .row", has_text="Import of"))
    expect(tab.marks.locator(".on")).to_have_count(0)
    expect(tab.page.locator(".absent .title")).to_have_text(["Dune (2021)"])
    imported = tab.page.locator("aside .row", has_text="Import of").first
    expect(imported).to_contain_text("Undone")
    imported.get_by_role("link").click()
    tab.sees("This import has been undone")


def test_tab_goes_to_the_report_of_an_import_that_changed_nothing(public_server, visit):
    tab = visit(public_server)
    for name in ("first.csv", "same.csv"):
        tab.press("Import")
        tab.upload(name, "title,rating\nCasablanca,5\n")
        expect(tab.toast).to_contain_text(name)
        tab.rest()
    tab.page.keyboard.press("Tab")
    expect(tab.toast.locator(":focus")).to_have_text("See the report")


def test_a_second_tab_cannot_undo_what_it_has_not_seen(public_server, visit):
    one = visit(public_server)
    two = visit(public_server, beside=one)
    two.page.evaluate("window.onfocus = null")
    first = one.picks.first.inner_text()
    one.press("5 stars", one.stars(first))
    expect(one.toast).to_contain_text("rated 5")
    two.press("1.5 stars", two.stars(first))
    expect(two.page.get_by_role("alert")).to_contain_text("has changed since it was shown")
    expect(two.page.get_by_role("alert")).to_be_in_viewport()
    assert first not in two.picks.all_inner_texts()

    one.rate("Casablanca", 2)
    two.page.evaluate("dispatchEvent(new Event('focus'))")
    two.sees("From your 2 ratings")
    two.open("Your ratings")
    expect(two.stars(first)).to_have_accessible_name(re.compile("now rated 5"))


def test_filters_live_in_the_address_and_apply_to_the_download(public_server, visit, model_path):
    tab, horror = visit(public_server), listed(model_path, {}, genres=["Horror"])
    tab.press("Filters")
    tab.page.get_by_role("combobox").click()
    tab.page.get_by_role("option", name="Horror").click()
    expect(tab.picks).to_have_text(horror)
    expect(tab.page).to_have_url(f"{public_server.url}/?genre=Horror")
    tab.page.reload()
    expect(tab.picks).to_have_text(horror)
    tab.picks.first.click()
    expect(tab.page.locator("h1")).to_have_text(horror[0])
    tab.page.go_back()
    expect(tab.picks).to_have_text(horror)
    tab.page.goto(f"{public_server.url}/?genre=Drama&years=1982&years=1982")
    expect(tab.picks).to_contain_text(["The Thing (1982)"])
    assert pl.read_csv(tab.download("Download"))["title"].to_list() == tab.picks.all_inner_texts()


def test_an_import_is_reported_and_a_restart_loses_and_replays_nothing(
    serving, visit, saved, monkeypatch
):
    export = "Name,Year,Letterboxd URI,Rating\nCasablanca,1942,u,5\nHamlet,,u,1.5\nDune,2021,u,4\n"
    with serving() as server:
        tab = visit(server)
        tab.rate("Casablanca", 2)
        tab.press("Import")
        tab.upload("ratings.csv", export)
        tab.sees("1 matched, 1 ambiguous, 1 absent. 1 replaced.")
        assert "Hamlet" not in "".join(tab.page.locator(".card").all_text_contents())
        tab.follow("See the report")
        tab.page.reload()
        expect(tab.page.locator("tr", has_text="Casablanca").locator("td").last).to_have_text("2")
        tab.sees("Dune (2021)")
        tab.page.locator(".choice", has_text=re.compile(r"Hamlet \(1996\).*id 5")).click()
        expect(tab.page.locator(".doubt")).to_have_count(0)
        tab.open("For you")
        tab.rate("M*A*S*H", 4)
        idle = visit(server, "ratings", beside=tab)  # its last run was of the whole page
        idle.page.evaluate("window.onfocus = null")
    assert saved(server) == {"6": 5, "5": 1.5, "0": 4}

    tab.page.locator(".card .stars button").first.evaluate("star => star.click()")
    tab.sees("not saved yet")
    # With the rating gone, its token is the one that the tab's last click carried.
    monkeypatch.setenv("RECSYS_HOME", str(server.home))
    Profile("me").undo()
    with serving(home=server.home, port=server.url.rpartition(":")[2]):
        tab.sees("your last click was not saved")
        tab.sees("From your 2 ratings")
        expect(tab.page.locator("aside .title").first).to_have_text("M*A*S*H (1970)")
        assert saved(server) == {"6": 5, "5": 1.5}
        tab.rate("The Thing", 3)
        tab.page.close()
        expect(idle.stars("M*A*S*H")).to_have_count(0)
        idle.press("1 star", idle.stars("Casablanca"))
        expect(idle.toast).to_contain_text("rated 1")
        idle.page.close()
    assert saved(server) == {"6": 1, "5": 1.5, "7": 3}


def test_a_request_in_words_shapes_the_picks_and_stays_text(public_server, visit, model_path):
    tab = visit(public_server)
    box = tab.page.get_by_label("Ask in words")
    box.fill("<i>zzz</i>")
    box.press("Enter")
    expect(tab.page.locator(".request")).to_contain_text("zzz")
    expect(tab.page.locator(".card, .request i")).to_have_count(0)
    expect(tab.page.get_by_role("button", name="Download")).to_be_disabled()
    box.fill("horrors")
    box.press("Enter")
    expect(tab.picks).to_have_text(listed(model_path, {}, about="horrors"))
    box.fill("horror or comedy")
    box.press("Enter")
    tab.follow("Remove Comedy")
    expect(tab.page.locator(".part b")).to_have_text(["Horror"])
    tab.follow("Leave out Horror")
    expect(tab.page.locator(".part b")).to_have_text(["Not Horror"])
    expect(tab.picks).to_have_text(listed(model_path, {}, about="no horror"))
    box.fill("horror from 1948")
    box.press("Enter")
    expect(tab.page.locator(".card").last).to_contain_text("Loose match")
    tab.follow("Clear the request")
    expect(tab.picks).to_have_text(listed(model_path, {}))
    expect(box).to_have_value("")


def test_people_at_once_get_their_own_lists(public_server, visit, model_path):
    tabs = [visit(public_server) for _ in range(3)]
    for tab in tabs:
        expect(tab.page.locator(".card .stars").nth(3).locator("button")).to_have_count(10)
    # Each waits for the same moment to rate two items, in its own way.
    arm = """(k) => [k, k + 1].map((place, turn) => {
        const stars = document.querySelectorAll(".card .stars")[place];
        const star = stars.children[turn ? 9 - k : k];
        (window.armed ??= []).push(star);
        return [stars.parentNode.dataset.for, Number(star.value)];
    })"""
    given = [dict(tab.page.evaluate(arm, k)) for k, tab in enumerate(tabs)]
    moment = tabs[0].page.evaluate("Date.now() + 500")
    fire = "(at) => setTimeout(() => armed.map((star) => star.click()), at - Date.now())"
    for tab in tabs:
        tab.page.evaluate(fire, moment)
    for tab, ratings in zip(tabs, given, strict=True):
        tab.sees("From your 2 ratings")
        expect(tab.picks).to_have_text(listed(model_path, ratings))
    assert not list(public_server.home.rglob("*.sqlite"))
