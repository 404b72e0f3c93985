"""A rating belongs to its catalogue."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from recsys import Ledger, Profile, Recommender, RecsysError, Upload, load_ratings
from recsys.reading.movielens import SAMPLE
from tests.personal.conftest import BOOKS, FILMS, trained
from tests.personal.test_ledger import letterboxd, marks, plain

HERE = Path(__file__).parent
GENRES = ["Comedy|Drama|Animation"] * 8


@pytest.fixture(scope="module")
def sample():
    return Recommender.fit(load_ratings(SAMPLE), rank=0, ranking=False)


def restored(version):
    profile = Profile("me")
    profile.path.parent.mkdir(parents=True)
    shutil.copy(HERE / f"profile-v{version}.sqlite", profile.path)
    return profile


@pytest.mark.parametrize("imported", [False, True])
@pytest.mark.parametrize("links", [{}, {"imdb": range(1, 9)}])
@pytest.mark.parametrize(
    "shelf",
    [
        {"titles": ["Heat (1995)", *BOOKS[3:]]},
        {"titles": ["Heat", *BOOKS[3:]], "year": [1995] * 6},
        {"titles": ["Heat (1995)", *FILMS[:4]]},  # all of them were filmed
    ],
)
def test_a_book_and_its_film_never_meet(shelf, links, imported):
    viewer = Ledger(trained(FILMS, genres=GENRES, **links))
    reader = Ledger(trained(**shelf, genres=GENRES[: len(shelf["titles"])]), viewer.profile)
    for ledger, item, rating in (viewer, "8", 5), (reader, "1", 1):
        assert (marks(ledger), ledger.doubts, ledger.absent) == ({}, [], [])
        export = plain(f"title,year,rating\nHeat,1995,{rating}\n")
        ledger.import_file(export) if imported else ledger.rate(item, rating)
    assert (marks(viewer), marks(reader)) == ({"8": 5}, {"1": 1})
    assert not viewer.doubts and not reader.doubts


def test_a_rating_counts_elsewhere_by_an_outside_id():
    me = Ledger(trained(FILMS, imdb=range(1, 9)))
    me.rate("4", 5)
    me.import_file(letterboxd(("Heat", 1995, 2, "")))
    other = trained(["Up (2009)", "Matrix", "Fuego contra fuego"], first=50, imdb=[99, 4, 8])
    assert marks(Ledger(other, me.profile)) == {"51": 5, "52": 2}


def test_a_rating_counts_elsewhere_by_its_owners_word(films):
    me = Ledger(films)
    for item in "348":
        me.rate(item, 5)
    there = Ledger(trained(["Heat (1995)", "The Matrix (1999)", "Jaws (1975)"]), me.profile)
    there.rate("1", 2)
    assert (marks(there), [*there.elsewhere]) == ({"1": 2}, ["2"])
    there.carry_over()
    assert marks(there) == {"1": 2, "2": 5}
    with pytest.raises(RecsysError, match="No entry"):
        there.carry_over()
    there.rate("2", 1)
    assert marks(me) == dict.fromkeys("348", 5)


@pytest.mark.parametrize("years", [None, [320] * 8, [2020] * 8])
def test_correcting_the_years_keeps_the_ratings(years):
    me = Ledger(trained(BOOKS, **({"year": years} if years else {})))
    me.rate("4", 5)
    me.import_file(plain("title,rating\nfar star,2\n"))
    later = Ledger(trained(BOOKS, year=range(1950, 1958)), me.profile)
    assert marks(later) == {"4": 5, "5": 2}
    assert len(later.changes()) == 2


def test_a_larger_edition_keeps_every_rating(films):
    me = Ledger(films)
    me.rate("7", 5)
    rows = [("Heat", 1995, 4), ("The Matrix", 2000, 3), ("Dune", 2021, 2), ("Toy Story", "", 1)]
    me.import_file(letterboxd(*((*row, "") for row in rows)))
    titles = [*FILMS, "Heat (1995)", "Toy Story (2031)", "Dune (2021)", *BOOKS[3:]]
    titles[6] = "Reservoir Dogs (Cães de Aluguel) (1991)"
    larger = Ledger(trained(titles, imdb=range(1, 17), seed=1), me.profile)
    assert (marks(larger), larger.doubts) == ({"7": 5, "8": 4, "4": 3, "11": 2, "3": 1}, [])


def test_an_export_of_books_never_rates_a_film(films):
    export = plain(
        "Title,Author,My Rating,Year Published,Exclusive Shelf\nHeat,Al Bo,1,1995,read\n"
    )
    for model, doubts in (films, 1), (trained(FILMS, imdb=range(1, 9)), 0):
        me = Ledger(model)
        me.import_file(export)
        again = Ledger(model, me.profile)
        assert (me.marks, again.marks, len(again.doubts)) == ({}, {}, doubts)


def test_changes_are_those_of_the_catalogue_and_say_what_is_undone(films, books):
    me = Ledger(films)
    reader = Ledger(books, me.profile)
    imported = me.import_file(plain("title,rating\nHeat,4\n"))
    reader.rate("4", 3)
    me.rate("3", 5)
    me.undo(imported.id)
    assert [(x.id, x.undone) for x in me.changes()] == [(4, False), (3, False), (1, True)]
    assert [x.undone for x in me.changes(imports=True)] == [True]
    assert [x.summary for x in reader.changes(1)] == ["Old Mill: rated 3"]


def test_format_3_from_the_2016_sample_counts_in_todays(sample, films):
    """Release 0.3.0 made four marks and three imports, undid the last, and kept Coco as absent."""
    profile = restored(3)
    me, before = Ledger(sample, profile), profile.films()
    kept = {"1212": 5, "135569": 3, "1": "watchlist", "4306": "disliked", "6": 4, "2571": 4.5}
    kept |= {"34048": 2, "608": 4, "168250": 3.5, "170705": 5, "177765": 4, "838": 2.5}
    assert marks(me) == kept  # though the 2018 edition has a second Emma (1996)
    assert ([x.entry.title for x in me.absent], me.doubts) == (["Parasite"], [])
    assert [x.undone for x in me.changes(imports=True)] == [True, False, False]
    assert profile.path.read_bytes() == (HERE / "profile-v3.sqlite").read_bytes()
    assert not [x for x in Ledger(films, profile).changes() if "wrong.csv" not in x.summary]
    me.rate("2", 3)
    assert profile.films().head(len(before)).equals(before)
    me.undo(me.changes(imports=True)[-1].id)
    assert kept.keys() - marks(me).keys() == {"6", "2571", "34048", "168250", "838"}


def test_format_1_counts_in_the_sample(sample):
    assert marks(Ledger(sample, restored(1))) == {"4973": 4.5}


def test_an_entry_of_no_catalogue_outlives_its_namesakes_rating(films):
    profile = restored(1)
    with closing(sqlite3.connect(profile.path, isolation_level=None)) as database:
        database.execute("UPDATE films SET title = 'Heat', year = 1995, imdb = NULL WHERE rating")
    reader = Ledger(trained(BOOKS, year=[1995] * 8), profile)
    reader.rate("3", 1)
    assert (marks(reader), marks(Ledger(films, profile))) == ({"3": 1}, {"8": 4.5})
    assert [x.entry.title for x in reader.absent] == ["Dune"]


def test_a_mini_series_in_an_imdb_export_is_found_and_not_recommended(sample):
    me = Ledger(sample)
    export = (
        "Const,Your Rating,Title,Title Type,Year\ntt0185906,10,Band of Brothers,TV Mini Series,2001"
    )
    me.import_file(Upload("ratings.csv", export.encode()))
    assert marks(me) == {"170705": 5}


@pytest.mark.parametrize(
    ("title", "item"), [("Birdman (2014)", "112183"), ("Borat (2006)", "48385")]
)
def test_the_start_of_a_title_with_its_year_is_not_lacking(sample, title, item):
    me = Ledger(sample)
    assert me.find(title) == sample.search(title)["item"][0] == item
    with pytest.raises(RecsysError, match="catalogue has"):
        me.lacking(title)


def test_one_may_insist_that_it_is_another_film(sample):
    me = Ledger(sample)
    me.rate(me.lacking("Hansel & Gretel (2013)", insist=True), 2)
    assert (me.marks, len(me.absent)) == ({}, 1)


def test_ones_own_ratings_are_searched_forgivingly(films):
    me = Ledger(films)
    assert me.search("heat") == []
    me.import_file(plain("title,rating\nMatrix,4\nReservoir Dogs,3\nHeat,5\nDog Day Afternoon,4\n"))
    [absent] = me.absent
    found = [me.search(text) for text in ("resevoir", "the matrx", "dog", "toy story", "afternon")]
    assert found == [["7"], ["4"], [absent, "7"], [], [absent]]
    assert len(me.search("")) == 4
