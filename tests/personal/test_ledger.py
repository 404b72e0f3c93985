import random

import polars as pl
import pytest

from recsys import Ledger, Profile, Recommender, RecsysError, Upload
from tests.personal.conftest import BOOKS, FILMS, trained


def letterboxd(*rows):
    lines = [f'{date},"{title}",{year},u,{rating}\n' for title, year, rating, date in rows]
    return Upload(
        "ratings.csv", "".join(["Date,Name,Year,Letterboxd URI,Rating\n", *lines]).encode()
    )


def plain(text):
    return Upload("mine.csv", text.encode())


def marks(ledger):
    ledger.refresh()
    return {item: mark.rating or mark.kind for item, mark in ledger.marks.items()}


@pytest.fixture(params=["me", None])
def me(request, films):
    return Ledger(films, request.param)


def test_a_change_calls_an_item_without_a_title_by_its_id():
    rows = {
        "user": ["ana", "ana", "ben", "ben"],
        "item": ["Dune", "27"] * 2,
        "rating": [5, 1, 4, 2],
    }
    me = Ledger(Recommender.fit(pl.DataFrame(rows), rank=0))
    assert me.rate("Dune", 5).summary == "Dune: rated 5"
    assert me.rate("27", 2).summary == "Item 27: rated 2"


def test_a_book_is_not_the_film_of_the_same_name(me, books):
    me.rate(1, 5)
    me.rate(2.0, 1)
    me.import_file(letterboxd(("Heat", 1995, 4, "2020-01-01")))
    reader = Ledger(books, me.profile)
    assert not reader.marks
    assert not reader.doubts
    assert reader.find("Psycho", stored=True) == "1"
    reader.rate("1", 3)
    reader.import_file(plain("title,rating\nHeat,2\n"))
    assert marks(reader) == {"1": 3, "3": 2}
    assert marks(me) == {"1": 5, "2": 1, "8": 4}
    assert books.match(me.profile.films())["item"].drop_nulls().to_list() == ["1", "3"]


def test_nor_is_a_book_of_the_same_name_and_year(me):
    reader = Ledger(trained(BOOKS, year=[1960] * len(BOOKS)), me.profile)
    me.rate("1", 5)
    reader.rate("1", 2)
    assert (marks(me), marks(reader)) == ({"1": 5}, {"1": 2})


@pytest.mark.parametrize("genres", ["Comedy|Drama", "Comedy|Drama|Documentary"])
@pytest.mark.parametrize("imported", [False, True])
def test_shared_genres_do_not_make_a_book_a_film(genres, imported):
    viewer = Ledger(trained(FILMS, genres=[genres] * 8, imdb=range(1, 9)))
    reader = Ledger(trained(BOOKS, genres=[genres] * 8), viewer.profile)
    viewer.rate("8", 5)
    assert not marks(reader)
    reader.import_file(plain("title,rating\nHeat,2\n")) if imported else reader.rate("3", 2)
    assert (marks(viewer), marks(reader), viewer.doubts) == ({"8": 5}, {"3": 2}, [])


def test_a_film_export_is_not_taken_for_books(books):
    reader = Ledger(books)
    reader.import_file(letterboxd(("Psycho", 1960, 5, ""), ("Up", 2009, 3, "")))
    assert not reader.marks


def test_untitled_catalogues_are_told_apart_and_known_again(films):
    one, other = (Ledger(trained(seed=seed), "me") for seed in (0, 1))
    one.rate("1", 5)
    one.import_file(plain("id,rating\n2,4\n"))
    other.rate("1", 2)
    other.import_file(plain("id,rating\n2,1\n"))
    assert (marks(one), marks(other)) == ({"1": 5, "2": 4}, {"1": 2, "2": 1})
    for later in trained(users=30), films:  # more events; the same events with titles
        assert marks(Ledger(later, "me")) == {"1": 5, "2": 4}


def test_an_entry_outlives_a_change_of_title(books):
    for item in "45":
        Ledger(books, "me").rate(item, 5)
    renamed = {"Old Mill": "Old Mill, large print", "Far Star": "Low Tide"}
    later = Ledger(trained([*(renamed.get(title, title) for title in BOOKS), "New"]), "me")
    assert (marks(later), later.doubtful) == ({"4": 5}, {"5"})


def test_an_imported_id_does_not_become_the_catalogues(me):
    me.import_file(plain("id,title,rating\n8,Casino (1995),4\n"))
    assert (me.marks, me.doubts) == ({}, [])


def test_books_match_by_isbn_or_by_title_and_author():
    shelf = trained(
        ["Emma", "Emma", "Kim", "She"],
        isbn=["0100007919", "0100015838", "0100023757", "0100031676"],
        authors=["Jane Austen", "Kaoru Mori", "Rudyard Kipling", "H. Rider Haggard"],
    )
    reader = Ledger(shelf)
    reader.import_file(
        plain(
            "Book Id,Title,Author,ISBN13,My Rating,Year Published,Exclusive Shelf\n"
            '4,"Emma (Emma, #1)",Kaoru Mori,,5,2002,read\n9,Kim: A Tale,,9780100023758,0,,to-read\n'
            "1,She,Robert Johnson,,1,1989,read\n"
        )
    )
    assert marks(reader) == {"2": 5, "3": "watchlist"}


def test_the_newest_rating_stands_and_the_report_says_so(me):
    me.rate("3", 5)
    me.import_file(letterboxd(("Heat", 1995, 1, "2019-01-01")))
    rows = [("Toy Story", 1995, 2), ("Heat", 1995, 4), ("The Matrix", 1999, 3), ("Up", 2009, 3)]
    export = letterboxd(*((*row, "2020-01-01") for row in rows))
    change = me.import_file(export)
    assert marks(me) == {"3": 5, "8": 4, "4": 3}
    me.import_file(export)
    assert me.report()["outcome"].to_list() == ["kept", *["unchanged"] * 3]
    assert len(me.profile.films()) == 4
    assert me.report(change.id).select("item", "outcome", "was_value").rows() == [
        ("3", "kept", 5),
        ("8", "replaced", 1),
        ("4", "added", None),
        (None, "added", None),
    ]


def test_a_rating_never_gives_way_to_a_mere_mark(me):
    me.rate("8", 4)
    me.import_file(letterboxd(("Heat", 1995, "", "2090-01-01")))
    for mark in me.mark_seen, me.add_to_watchlist:
        with pytest.raises(RecsysError, match="has a rating"):
            mark("8")
    assert marks(me) == {"8": 4}


def test_a_change_is_refused_if_the_entry_is_not_as_it_was_shown(me, films):
    tab, shown = Ledger(films, me.profile), me.token("3")
    me.mark_seen("3", token=shown)
    for stale in tab.mark_seen, tab.remove, tab.add_to_watchlist:
        with pytest.raises(RecsysError, match="changed since"):
            stale("3", token=shown)
    tab.rate("8", 2, token=shown)
    assert (me.refresh(), me.refresh()) == (True, False)
    Ledger(films, me.profile).rate("3", 4, token=me.token("3"))
    assert marks(me) == {"8": 2, "3": 4}


def test_undo_restores_what_was_there_and_spares_later_changes(me):
    me.add_to_watchlist("3")
    before = me.profile.films()
    me.mark_seen("3")
    me.undo()
    assert me.taste.watchlist == ["3"]
    imported = me.import_file(plain("title,rating\nToy Story,2\nHeat,1\n"))
    removed = me.remove("8")
    me.rate("8", 5)
    with pytest.raises(RecsysError, match="changed again"):
        me.undo(removed.id)
    assert "except for 1" in me.undo(imported.id).summary
    assert marks(me) == {"3": "watchlist", "8": 5}
    for _ in range(3):
        me.undo()
    assert me.profile.films().equals(before)
    me.undo()
    with pytest.raises(RecsysError, match="nothing to undo"):
        me.undo()


@pytest.mark.parametrize(("item", "expected"), [("6", {"6": 4}), (None, {})])
def test_an_answer_to_a_doubt_is_remembered(me, films, item, expected):
    export = letterboxd(("Emma", 1996, 4, "2020-01-01"))
    me.import_file(export)
    [doubt] = me.doubts
    assert me.doubtful == {"5", "6"}
    assert {"year", "genres", "imdb", "ratings"} < doubt.candidates[0].keys()
    me.settle(doubt.key, item)
    with pytest.raises(RecsysError, match="settled"):
        me.settle(doubt.key, "5")
    later = Ledger(films, me.profile)
    later.import_file(export)
    later.import_file(letterboxd(("Emma", 1996, 4, "2021-01-01")))
    assert (marks(later), later.doubts, len(me.profile.films())) == (expected, [], 1)


def test_undoing_an_import_takes_back_what_was_settled_for_it(me):
    me.import_file(letterboxd(("Heat", 1995, 1, "2010-01-01")))
    before = me.profile.films()
    change = me.import_file(plain("title,rating\nEmma,4\nLa Chaleur,5\nPsycho,3\n"))
    me.settle(me.absent[0].key, "8")
    me.settle(me.doubts[0].key, "6")
    me.settle(me.doubts[0].key, None)
    me.settle(me.absent[0].key, "3")
    assert marks(me) == {"8": 5, "6": 4, "3": 3}
    assert "except" not in me.undo(change.id).summary
    assert me.profile.films().equals(before)


def test_several_files_are_one_import_or_none(me):
    seen = letterboxd(("Heat", 1995, "", ""), ("Dune", 2021, "", ""), ("Toy Story", 1995, "", ""))
    rated = letterboxd(("Heat", 1995, 4, ""), ("Dune", 2021, 3, ""))
    bad = [Upload("ten.csv", b"title,rating\nHeat,9\n"), Upload("void.csv", b"")]
    with pytest.raises(RecsysError, match=r"Nothing was imported.*ten\.csv.*void\.csv.*scale="):
        me.import_file([rated, bad[0], seen, bad[1]])
    assert not marks(me)
    me.import_file([rated, seen])
    assert marks(me) == {"8": 4, "3": "watched"}
    assert me.report()["value"].to_list() == [4, 3, None]
    me.undo()
    assert me.profile.films().is_empty()


def test_a_title_that_the_catalogue_lacks_is_kept_for_one_that_has_it(me):
    for rating in (2, 4):
        me.rate(me.lacking("Heat (2021)"), rating)
    assert (me.marks, me.doubts, [one.entry.rating for one in me.absent]) == ({}, [], [4])
    with pytest.raises(RecsysError, match="has Toy Story"):
        me.lacking("toy story")
    assert marks(Ledger(trained([*FILMS, "Heat (2021)"]), me.profile)) == {"9": 4}


def test_not_interested_replaces_a_wish_and_is_never_listed(me):
    me.add_to_watchlist("3")
    me.dislike("3")
    me.import_file(Upload("watchlist.csv", b"title\nToy Story\n"))
    assert (marks(me), me.taste.watchlist) == ({"3": "disliked"}, [])
    assert not len(me.taste.history.counted)
    assert "3" not in me.taste.recommend(8)["item"]
    me.undo()
    assert me.taste.watchlist == ["3"]


def test_a_namesake_neither_replaces_a_rating_nor_follows_it(me):
    me.rate("7", 5)
    me.import_file(letterboxd(("Reservoir Dogs", 1991, 1, "2090-01-01")))
    assert marks(me) == {"7": 5}
    me.remove("7")
    assert not me.marks
    assert me.profile.films()["year"].to_list() == [1991]


def test_a_loose_match_is_known_again_after_it_is_rated(me):
    export = plain("title,year,rating,date\nThe Matrix,2000,2,2020-01-01\n")
    me.import_file(export)
    me.rate("4", 5)
    me.import_file(export)
    assert me.report().select("item", "outcome").rows() == [("4", "kept")]


def test_the_taste_is_that_of_the_documented_calls(me, films):
    me.import_file(plain("title,rating\nToy Story,2\nHeat,\nMatrix,5\n"))
    taste = films.taste()
    taste.take_in(films.match(me.profile.films()))
    assert me.taste.recommend()["item"].equals(taste.recommend()["item"])


def test_a_model_without_ratings_keeps_marks(me):
    me.rate("3", 5)
    shopper = Ledger(trained(FILMS, rated=False), me.profile)
    shopper.mark_seen("8")
    shopper.import_file(letterboxd(("The Matrix", 1999, 4, "2020-01-01")))
    assert {"3", "4", "8"}.isdisjoint(shopper.taste.recommend()["item"])
    with pytest.raises(RecsysError, match="knows no ratings"):
        shopper.rate("1", 4)
    with pytest.raises(RecsysError, match="scale="):
        shopper.import_file(plain("title,rating\nHeat,4\n"))
    assert marks(me) == {"3": 5, "8": "watched", "4": 4}


@pytest.mark.parametrize("rating", [6, float("nan"), "4", None])
def test_a_wrong_rating_creates_nothing(films, rating):
    with pytest.raises(RecsysError, match="from 1 to 5"):
        Ledger(films, "me").rate("1", rating)
    assert not Profile("me").exists()


@pytest.mark.parametrize("seed", range(6))
def test_no_entry_is_lost_that_was_not_named(films, books, seed):
    """Two writers under each of two catalogues, against a dictionary with an undo stack."""
    rng = random.Random(seed)
    models = (trained(seed=0), trained(seed=1)) if seed % 3 == 2 else (films, books)
    writers = [(side, Ledger(models[side], "me")) for side in (0, 0, 1, 1)]
    truth, log = {}, {}  # (side, item) -> (rating, year); change -> what it replaced
    for _ in range(70):
        side, writer = rng.choice(writers)
        action, key = rng.choice("rrixuU"), (side, rng.choice("1378"))
        rating, before = rng.randint(1, 5), dict(truth)
        if action == "r":
            change, truth[key], named = writer.rate(key[1], rating), (rating, 2089), [key]
        elif action == "x" and key in truth:
            change, named = writer.remove(key[1]), [key]
            del truth[key]
        elif action == "i":
            year, items = rng.randint(1990, 2020), rng.sample("1378", 2)
            titles = dict(models[side].items.select("item", "title").rows())
            column = "title" if titles["1"] else "id"
            rows = "".join(f'"{titles[item] or item}",{rating},{year}-01-01\n' for item in items)
            change = writer.import_file(plain(f"{column},rating,date\n{rows}"))
            for item in items:
                if year >= truth.get((side, item), (0, 0))[1]:
                    truth[side, item] = rating, year
            named = [key for key in truth if truth[key] != before.get(key)]
        elif action in "uU" and log:
            chosen = max(log) if action == "u" else rng.choice([*log])
            later = {key for other in log if other > chosen for key in log[other]}
            if seed % 3 == 2:  # undo asks no model, so one bare id stands in the way of another
                later = {(side, item) for side in (0, 1) for _, item in later}
            free = log[chosen].keys() - later
            if free:
                writer.undo(None if action == "u" else chosen)
            else:
                with pytest.raises(RecsysError, match="changed again"):
                    writer.undo(chosen)
            truth |= {key: log[chosen].pop(key) for key in free}
            truth = {key: value for key, value in truth.items() if value}
            log, named = {number: old for number, old in log.items() if old}, []
        else:
            continue
        if named:
            log[change.id] = {key: before.get(key) for key in named}
        for side, reader in rng.sample(writers, 2):
            assert marks(reader) == {item: v[0] for (s, item), v in truth.items() if s == side}
        assert not truth or len(Profile("me").films()) == len(truth)
