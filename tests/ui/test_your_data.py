from playwright.sync_api import expect

from recsys import Recommender, Upload, preview


def test_an_upload_trains_downloads_and_stays_its_visitors_own(serving, visit, data):
    with serving() as server:
        tab = visit(server)
        tab.open("Your data")
        tab.upload("**mine**.csv", data.ratings.head(600).rename({"user": "who"}).write_csv())
        tab.page.get_by_role("combobox", name="User column").click()
        tab.page.get_by_role("option", name="who").click()
        tab.press("Train")
        tab.sees("Your model is ready")
        assert Recommender.load(tab.download("Download the model")).summary()["ratings"] == 600
        tab.press("Explore it")
        tab.sees("your upload, **mine**.csv")
        tab.press("4 stars")
        expect(tab.marks).to_contain_text("Item")

        other = visit(server)
        assert "Item" not in other.picks.first.inner_text()
        expect(other.marks).to_have_count(0)
        assert "mine" not in other.page.inner_text("body")

        tab.open("Your data")
        tab.press("Discard it")
        tab.sees("Choose files")
        tab.open("Films")
    assert not list(server.home.rglob("*.sqlite"))


def test_a_bad_upload_gets_a_message(public_server, visit):
    tab = visit(public_server)
    tab.open("Your data")
    tab.upload("bad.csv", "user,item,rating\na,x,4\nb,x,3\nb,y,<i>great</i>\n")
    tab.press("Train")
    expect(tab.page.locator(".problem")).to_contain_text("line 4: '<i>great</i>'")


def test_a_preview_guesses_only_the_clear_columns():
    rows, guesses = preview(Upload("a.csv", b"who;Movie;Stars\n007;x;4\n7;y;3\n"))
    assert rows.rows() == [("007", "x", "4"), ("7", "y", "3")]
    assert guesses == {"user": None, "item": "Movie", "rating": "Stars"}
