from playwright.sync_api import expect

from recsys import Recommender, Upload, preview
from tests import planted

# Training waits for a file, so that there is time to leave the page.
HELD = """
import time, recsys.ui.desks as desks
def report(self, stage, done, report=desks.Training.report):
    report(self, stage, done)
    while not pathlib.Path("go on").exists():
        time.sleep(0.05)
desks.Training.report = report
"""


def test_training_outlasts_the_page_a_reload_and_a_restart(serving, visit, data, model_path):
    with serving(setup=HELD) as server:
        tab = visit(server, "your-data")
        tab.upload("**mine**.csv", data.ratings.head(600).rename({"user": "who"}).write_csv())
        tab.page.get_by_role("combobox", name="User column").click()
        tab.page.get_by_role("option", name="who").click()
        tab.press("Train")
        expect(tab.page.get_by_role("progressbar", name="Training")).to_be_in_viewport()
        expect(tab.page.get_by_role("button", name="Train")).to_be_disabled()
        tab.open("Films")
        tab.page.reload()
        tab.sees("Training on **mine**.csv")
        model_path.with_name("go on").touch()
        tab.follow("Open it")
        tab.sees("Every page now shows it")
        assert Recommender.load(tab.download("Download the model")).summary()["ratings"] == 600
        tab.press("Explore it")
        tab.sees("Top picks")
        tab.page.reload()
        tab.sees("You are exploring **mine**.csv")
        expect(tab.picks.first).to_contain_text("Item")
        tab.page.close()
    with serving(home=server.home) as server:
        tab = visit(server, "your-data")
        tab.sees("your earlier upload")
        tab.press("Discard it")
        tab.sees("Choose files")
    assert not list(server.home.rglob("*.recsys"))


def test_purchases_work_on_every_page_and_stay_their_visitors_own(public_server, visit):
    tab, (events, products) = visit(public_server, "your-data"), planted.shop()
    tab.upload("till.csv", events.write_csv())
    tab.upload("products.csv", products.write_csv(), 1)
    tab.sees("Title column")
    tab.press("Train")
    tab.sees("60 minutes after your last click")
    tab.press("Explore it")
    tab.press("Had it", tab.page.locator("aside"))
    tab.sees("Because you have had")
    expect(tab.page.locator(".stars, .slider, .range")).to_have_count(0)
    tab.page.locator(".shelf h2 a").click()
    tab.follow(tab.page.locator(".plain a").first.inner_text())
    tab.sees("Their history")
    for name, last in [
        ("Your items", "✓ Had"),
        ("Your taste", "Least usual choices"),
        ("Tastes", "The map"),
        ("Model", "no ratings"),
        ("Together", "Choose from 2 to"),
    ]:
        tab.open(name)
        tab.sees(last)
    tab.page.locator(".found a").first.click()
    tab.sees("New to everyone")
    assert "till.csv" not in visit(public_server).page.inner_text("body")
    assert not [file for file in public_server.home.rglob("*") if file.is_file()]


def test_errors_are_in_view_and_name_the_forms_controls(public_server, visit, data):
    tab = visit(public_server, "your-data")
    rows = data.ratings.head(600).write_csv() + "".join(f"{k},69,-99\n" for k in range(40))
    tab.upload("codes.csv", rows)
    tab.press("Train")
    expect(tab.page.locator(".problem")).to_contain_text("“Codes for no value”")
    expect(tab.page.locator(".problem")).to_be_in_viewport()
    tab.page.get_by_label("Codes for no value").fill("-99")
    tab.page.keyboard.press("Enter")
    tab.rest()
    tab.press("Train")
    tab.sees("Your model is ready")


def test_a_preview_guesses_only_the_clear_columns():
    rows, guesses = preview(Upload("a.csv", b"who;Movie;Stars\n007;x;4\n7;y;3\n"))
    assert rows.rows() == [("007", "x", "4"), ("7", "y", "3")]
    assert {role: x for role, x in guesses.items() if x} == {"item": "Movie", "rating": "Stars"}
