import hashlib
import re
import signal
from zipfile import ZipFile

import polars as pl
from playwright.sync_api import expect

from recsys import Recommender, Upload, preview
from tests import planted

# Training waits for a file, so that there is time to leave the page.
HELD = """
import os, time, recsys.ui.jobs as jobs
def report(self, stage, done, report=jobs.Job.report):
    report(self, stage, done)
    waits = self.name.startswith("Training") and stage == "Preparing the lists"
    while waits and not pathlib.Path(os.environ["RECSYS_HOME"], "go on").exists():
        report(self, stage, done)
        time.sleep(0.05)
jobs.Job.report = report
"""


def test_training_outlasts_the_page_a_reload_and_a_restart(serving, visit, data):
    with serving(setup=HELD) as server:
        tab = visit(server, "your-data")
        tab.upload("**mine**.csv", data.ratings.head(600).rename({"user": "who"}).write_csv())
        tab.choose("User column", "who")
        tab.press("Train")
        expect(tab.page.get_by_role("progressbar", name="Training")).to_be_in_viewport()
        expect(tab.page.get_by_role("button", name="Train")).to_be_disabled()
        tab.keeps_the_keyboard()
        tab.open("Films")
        tab.page.reload()
        tab.sees("Training on **mine**.csv")
        (server.home / "go on").touch()
        tab.follow("Open it")
        tab.sees("Every page now shows it")
        assert Recommender.load(tab.download("Download the model")).summary()["ratings"] == 600
        tab.press("Explore it")
        tab.sees("Top picks")
        tab.keeps_the_keyboard()
        tab.page.reload()
        tab.sees("You are exploring **mine**.csv")
        expect(tab.picks.first).to_contain_text("Item")
        title, address = tab.picks.first.inner_text(), tab.picks.first.get_attribute("href")
        (server.home / "go on").unlink()
        tab.open("Your data")
        tab.press("Train again")
        tab.sees("Training on **mine**.csv")
        tab.page.close()
        server.process.send_signal(signal.SIGINT)
        server.process.wait()
    with serving(home=server.home) as server:
        tab = visit(server, address.removeprefix("./"))
        expect(tab.page.locator("h1")).to_have_text(title)
        tab.follow("Train again")
        tab.sees("**mine**.csv was cut off")
        tab.sees("Your model of **mine**.csv")
        tab.press("Discard it")
        assert list(server.home.rglob("*.recsys"))
        tab.press("Yes, discard it")
        expect(tab.page.get_by_text("Your model of")).to_have_count(0)
    assert not list(server.home.rglob("*.recsys"))


def test_purchases_work_on_every_page_and_stay_in_their_browser(public_server, visit):
    tab, (events, products) = visit(public_server, "your-data"), planted.shop()
    tab.upload("till.csv", events.write_csv())
    tab.upload("products.csv", products.rename({"genres": "category"}).write_csv(), 1)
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
        ("Cliques", "Cliques and categories"),
        ("Model", "NDCG@10"),
        ("Together", "Choose from 2 to"),
    ]:
        tab.open(name)
        tab.sees(last)
        assert not re.search("(?i)watch|genre|film", tab.page.inner_text("body"))
    expect(tab.page.get_by_role("link", name="Tastes")).to_have_count(0)
    tab.page.locator(".found a").first.click()
    tab.sees("New to everyone")
    assert "till.csv" not in visit(public_server).page.inner_text("body")
    assert not [file for file in public_server.home.rglob("*") if file.is_file()]


def test_each_mistake_is_named_and_can_be_corrected_in_place(public_server, visit, data):
    tab = visit(public_server, "?years=1960&years=1990")
    tab.sees("1960 to 1990")
    tab.rate("Casablanca", 5)
    tab.open("Your data")
    problem, ratings = tab.page.locator(".problem"), data.ratings.head(600)
    for name, content, cause in [
        ("photo.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)), "not a table"),
        ("one.csv", "user\na\nb\n", "only one column"),
    ]:
        tab.upload(name, content)
        expect(problem).to_contain_text(cause)
    tab.upload("rated.csv", ratings.with_columns(rating=pl.lit("PG")).write_csv())
    tab.sees("PG")
    tab.choose("Item column", "user")
    expect(problem).to_contain_text("“user” is the “User column” and the “Item column”")
    tab.choose("Item column", "item")
    expect(problem).to_contain_text("“(none)” as the “Rating column”")
    expect(problem).to_be_in_viewport()

    unrated = pl.when(pl.int_range(600) < 400).then("rating").otherwise(pl.lit("not rated"))
    tab.upload("books.csv", ratings.with_columns(rating=unrated).write_csv())
    expect(problem).to_contain_text("not rated")
    (codes := tab.page.get_by_label("Codes for no value")).fill("-1 99, not rated")
    codes.press("Enter")
    tab.sees(re.compile(r"For example: .* gave item \d+ a rating of"))
    expect(problem).to_have_count(0)
    tab.upload("vague.csv", "a,b,c\n" + "".join(f"{k % 7},{k % 6},{k % 5}\n" for k in range(40)))
    expect(problem).to_contain_text(re.compile("User column.*Item column"))

    tab.upload("books.csv", ratings.write_csv())
    expect(problem).to_have_count(0)
    names = {"title": pl.format("Wrong {}", "item"), "heading": pl.format("Book {}", "item")}
    names["heading"] = names["heading"].replace("Book 6", "Casablanca")
    names |= {"year": pl.lit(2020), "written": 1800 + pl.col("item"), "shelf": pl.lit("Essays")}
    books = data.items.select("item", "genres", "imdb", **names)
    tab.upload("others.csv", books.with_columns(item=pl.format("x{}", "item")).write_csv(), 1)
    tab.sees("Title column")
    expect(problem).to_contain_text("lists none of")
    tab.upload("titles.csv", books.write_csv(), 1)
    tab.sees("Wrong 0")
    expect(problem).to_have_count(0)
    tab.press("Train")
    tab.press("Explore it")
    expect(tab.picks).to_have_text([re.compile("Wrong")] * 8)
    tab.open("Your data")
    tab.choose("Title column", "heading")
    tab.choose("Year column", "written")
    tab.choose("Genre or category column", "shelf")
    tab.choose("IMDb id column", "(none)")
    tab.press("Train again")
    expect(tab.page.locator(".note:visible", has_text="title from 'heading'")).to_be_visible()
    expect(tab.page.get_by_text("It is trained.")).to_be_in_viewport()
    tab.press("Explore it")
    tab.rate("Casablanca", 2)
    expect(tab.picks).to_have_text([re.compile("Book")] * 8)
    expect(tab.page.locator(".card .about").first).to_have_text(re.compile(r"18\d\d · Essays"))
    book = tab.picks.first.evaluate("link => link.href")

    tab.press("Filters")
    tab.page.get_by_role("slider", name="Years").first.press("ArrowRight")
    tab.sees("1801 to 1869")
    filtered = tab.page.url
    tab.page.keyboard.press("Escape")
    tab.open("Your data")
    tab.press("Leave it for now")
    for _ in range(2):
        expect(tab.page.locator("[data-region=picks] .section p")).to_have_text(
            "From your 1 rating"
        )
        tab.page.goto(filtered)
    tab.page.goto(book)  # a film has the same id
    tab.sees("This address was for books.csv")
    expect(tab.page.locator("h1")).to_have_text("Films")
    tab.open("Your ratings")
    expect(tab.stars("Casablanca")).to_have_accessible_name(re.compile("now rated 5"))


def test_books_leave_films_alone_and_keep_their_ratings_and_their_model(serving, visit, data):
    def train(button):
        tab.press(button)
        tab.sees("It is trained.")
        tab.open("Your ratings")

    def has(title, rating):
        expect(tab.stars(title)).to_have_accessible_name(re.compile(f"now rated {rating}"))

    ratings = data.ratings.head(600).rename({"item": "book_id"}).write_csv()
    books = data.items.select(
        book_id="item",
        title=pl.format("Book {}", "item").replace("Book 30", "Casablanca (1942)"),
        genre="genres",
        year=pl.lit(1942),
        written=1800 + pl.col("item"),
        heading=pl.format("Volume {}", "item"),
    )
    with serving() as server:
        tab = visit(server)
        tab.rate("Casablanca", 5)
        tab.open("Your data")
        tab.upload("read.csv", ratings)
        tab.upload("books.csv", books.write_csv(), 1)
        tab.sees("Title column")
        tab.press("Train")
        tab.sees("It is trained.")
        tab.open("For you")
        expect(tab.page.locator("[data-region=picks] .section p")).to_have_text("Crowd favourites")
        tab.open("Your ratings")
        tab.sees("You marked titles like these under another catalogue: Casablanca")
        tab.press("They are the same books: copy my marks")
        has("Casablanca", 5)
        tab.press("1 star", tab.stars("Casablanca"))
        has("Casablanca", 1)
        for control, column, title in [
            ("Year column", "written", "Casablanca"),
            ("Title column", "heading", "Volume 30"),
        ]:
            tab.open("Your data")
            tab.choose(control, column)
            train("Train again")
            has(title, 1)

        tab.open("Your data")
        tab.upload("other.csv", data.ratings.tail(600).write_csv())
        expect(tab.page.locator("b.file")).to_have_text(["other.csv"])
        tab.press("Train")
        models = tab.page.locator("h2", has_text="Your model of")
        expect(models).to_have_text(["Your model of other.csv", "Your model of read.csv"])
        assert len([*server.home.rglob("*.recsys")]) == 2
        tab.press("Leave it for now")
        tab.sees("Top picks")
        tab.open("Your ratings")
        has("Casablanca", 5)
        expect(tab.page.locator("aside .row")).to_have_text(["Casablanca (1942): rated 5Undo"])


def test_the_full_catalogue_survives_a_stop_and_keeps_every_rating(serving, visit, data, mirror):
    newer = ["Dune (2021)", "Parasite (2019)", "Aftersun (2022)"]
    added = pl.DataFrame(
        {"item": [70, 71, 72], "title": newer, "genres": "Drama", "imdb": [1, 2, 3]}
    )
    films = pl.concat([data.items, added]).rename({"item": "movieId"})
    ratings = data.ratings.select(userId="user", movieId="item", rating="rating", timestamp=10**9)
    with ZipFile(path := mirror.folder / "ml-32m.zip", "w") as archive:
        archive.writestr("ml-32m/ratings.csv", ratings.write_csv())
        archive.writestr("ml-32m/movies.csv", films.drop("imdb").write_csv())
        archive.writestr("ml-32m/links.csv", films.select("movieId", imdbId="imdb").write_csv())
    export = "title,rating\nLeon,5\n" + "".join(f"{title},4\n" for title in newer)

    with serving(setup=HELD) as server:
        tab = visit(server)
        tab.rate("Casablanca", 2)
        tab.press("Import")
        tab.upload("mine.csv", export)
        tab.follow("See the report")
        tab.sees("3 of the absent films are newer")
        assert "recsys" not in tab.page.inner_text("body")
        for said in ("3 films of yours came out after", "239 MB", "Commercial use needs"):
            tab.sees(said)
        tab.press("Download and train")
        expect(tab.page.locator(".st-key-full .problem")).to_contain_text("with “SHA-256”")
        tab.page.get_by_label("SHA-256").fill(hashlib.sha256(path.read_bytes()).hexdigest())
        tab.press("Download and train")
        tab.sees("Training on MovieLens 32M: Preparing")
        tab.page.close()
        server.process.kill()
    with serving(home=server.home, setup=HELD) as server:
        tab = visit(server, "films?item=6")
        tab.follow("Train again")
        tab.press("Train on what was downloaded")
        tab.sees("Training on MovieLens 32M")
        tab.page.go_back()
        tab.sees("More like this")
        (server.home / "go on").touch()
        tab.sees("You now have the full catalogue, of 73 films")
        expect(tab.page.locator("h1")).to_have_text("Casablanca (1942)")
        tab.follow("See your ratings")
        tab.sees("5 ratings")
        expect(tab.stars("Dune")).to_have_accessible_name(re.compile("now rated 4"))
        expect(tab.page.locator(".absent, .st-key-full")).to_have_count(0)
    assert mirror.asked == ["/ml-32m.zip"] * 2 and not [*server.home.rglob("*.csv")]


def test_tab_takes_the_columns_in_the_order_in_which_they_read(public_server, visit, data):
    tab = visit(public_server, "your-data")
    tab.upload("ratings.csv", data.ratings.head(20).write_csv())
    expect(tab.page.get_by_role("combobox")).to_have_count(7)
    tab.page.get_by_role("combobox", name="User column").press("Tab")
    expect(tab.page.get_by_role("combobox", name="Item column")).to_be_focused()


def test_a_preview_guesses_only_the_clear_columns():
    rows, guesses = preview(Upload("a.csv", b"who;Movie;Stars\n007;x;4\n7;y;3\n"))
    assert rows.rows() == [("007", "x", "4"), ("7", "y", "3")]
    assert {role: x for role, x in guesses.items() if x} == {"item": "Movie", "rating": "Stars"}
