from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest

from recsys.dataset.catalogue import SHOWN, Catalogue
from recsys.errors import RecsysError
from recsys.items.search import TitleIndex
from recsys.items.titles import split_year
from recsys.personal.entries import FILM_SCHEMA, Entry, converted, frame_of, without_strays
from recsys.personal.matching import Matcher, import_notices, latest

STARS = (0.5, 5)
TITLES = {
    "1": "Toy Story (1995)",
    "2": "Toy Story 2 (1999)",
    "3": "Matrix, The (1999)",
    "4": "King Kong (1933)",
    "5": "King Kong (2005)",
    "6": "Star Wars: Episode IV - A New Hope (1977)",
    "7": "Star Wars: Episode V - The Empire Strikes Back (1980)",
    "8": "Seven (a.k.a. Se7en) (1995)",
    "9": "Hate (Haine, La) (1995)",
    "10": "Emma (1996)",
    "11": "Emma (1996)",
    "12": "Kill Bill: Vol. 1 (2003)",
    "13": "Inception (2010)",
    "14": "Three Colors: Red (1994)",
    "15": "Batman (1989)",
    "16": "Ice Age 2: The Meltdown (2006)",
    "17": "William Shakespeare's Romeo + Juliet (1996)",
    "18": "X-Men: Apocalypse (2016)",
    "19": "Moonlight",
    "20": "Hunger (2008)",
    "21": "300 (2007)",
    "22": "Zathura (2005)",
    "23": "Resolution (2012)",
    "24": "Hansel & Gretel: Witch Hunters (2013)",
    "25": "2001: A Space Odyssey (1968)",
    "26": "Friday the 13th Part VI: Jason Lives (1986)",
    "27": "Birdman: Or (The Unexpected Virtue of Ignorance) (2014)",
    "28": "Borat: Cultural Learnings of America (2006)",
    "29": "Meet the Parents (2000)",
    "2001": "Shrek (2001)",
    "é": "Accent (1990)",
    "300": None,
}


def matcher_of(titles, imdb=None, counts=None):
    rows = [
        (item, title, split_year(title or "")[1], [], (imdb or {}).get(item), True)
        for item, title in titles.items()
    ]
    items = Catalogue.of(pl.DataFrame(rows, [*SHOWN, "listed"], orient="row"))
    return Matcher(TitleIndex(items, np.array([(counts or {}).get(item, 10) for item in titles])))


def films(*rows):
    return pl.DataFrame([{"kind": "watched"} | row for row in rows], FILM_SCHEMA)


@pytest.fixture
def matcher():
    return matcher_of(TITLES, imdb={"3": 133093, "4": 24216}, counts={"5": 90, "20": 1})


def outcome(matcher, **film):
    row = matcher.match(films(film), STARS).row(0, named=True)
    return row["item"] or (row["status"], *(c["item"] for c in row["candidates"]))


@pytest.mark.parametrize(
    ("title", "year", "expected"),
    [
        ("The Matrix", 1999, "3"),
        ("Matrix", None, "3"),
        ("The Matrix", 2000, "3"),
        ("The Matrix", 2001, ("ambiguous", "3")),
        ("The Matrix", 2021, ("absent",)),
        ("Toy Story II", 1999, "2"),
        ("Toy Story 3", 1999, ("absent",)),
        ("King Kong (1933)", None, "4"),
        ("King Kong", None, ("ambiguous", "5", "4")),
        ("Star Wars", 1977, "6"),
        ("Star Wars", None, ("ambiguous", "6", "7")),
        ("The Empire Strikes Back", 1980, "7"),
        ("Star Wars: The Empire Strikes Back", 1980, "7"),
        ("Se7en", 1995, "8"),
        ("La Haine", 1995, "9"),
        ("Emma", 1996, ("ambiguous", "10", "11")),
        ("Kill Bill: Vol. 2", 2004, ("absent",)),
        ("Inception: The Cobol Job", 2010, ("ambiguous", "13")),
        ("Inception: Part Two", 2010, ("absent",)),
        ("Three Colours: Red", 1994, "14"),
        ("Three Colors: White", 1994, ("absent",)),
        ("The Batman", None, ("ambiguous", "15")),
        ("Ice Age: The Meltdown", 2006, "16"),
        ("Romeo and Juliet", 1996, "17"),
        ("Apocalypse", 2016, ("ambiguous", "18")),
        ("Moonlight", 2016, "19"),
        ("Moonlight", 2030, ("absent",)),
        ("Hunger", 2009, ("ambiguous", "20")),
        ("300", 2006, "21"),
        ("Revolution", 2012, ("ambiguous", "23")),
        ("Hansel & Gretel", 2013, ("ambiguous", "24")),
        ("Zathura: A Space Adventure", 2005, "22"),
        ("Jason Lives: Friday the 13th Part VI", 1986, "26"),
        ("Jason Lives Friday the 13th", 1986, ("ambiguous", "26")),
        ("Birdman", 2014, "27"),
        ("Borat", 2006, ("ambiguous", "28")),
        ("Harbour Lights: Season 1: Meet the Parents", None, ("absent",)),
        ("Pat Example: Meet the Parents", None, ("absent",)),
        ("Pat Example: Inception", None, ("absent",)),
        ("Batman: Hi Diddle Riddle", None, ("absent",)),
        ("X-Men: Apocalypse", None, "18"),
    ],
)
def test_match_by_title(matcher, title, year, expected):
    assert outcome(matcher, title=title, year=year) == expected


@pytest.mark.parametrize(
    ("film", "expected"),
    [
        ({"title": "Матрица", "imdb": 133093}, "3"),
        ({"title": "L'odio", "original": "La haine", "year": 1995, "imdb": 113247}, "9"),
        ({"title": "King Kong", "year": 1933, "imdb": 1}, ("ambiguous", "4")),
        ({"title": "King Kong", "year": 1934, "imdb": 1}, ("absent",)),
        ({"title": "Batman", "year": 1989, "series": True, "imdb": 5}, ("ambiguous", "15")),
        ({"title": "Batman", "year": 1990, "series": True}, ("absent",)),
        ({"title": "Batman", "series": True}, ("absent",)),
        ({"title": "King Kong", "year": 1933, "series": True, "imdb": 5}, ("absent",)),
        ({"id": "2"}, "2"),
        ({"id": "2", "title": "Inception (2010)"}, "13"),
        ({"id": "2", "title": "GoldenEye (1995)"}, ("absent",)),
        ({"id": "300", "title": "Quiz Show (1994)"}, ("absent",)),
        ({"id": "999"}, ("absent",)),
    ],
)
def test_an_id_counts_only_when_it_cannot_mean_another_film(matcher, film, expected):
    assert outcome(matcher, **film) == expected


@pytest.mark.parametrize(
    ("rating", "given_on", "scale", "value"),
    [
        (4, STARS, STARS, 4),
        (4, STARS, (1, 5), 4),
        (8, (1, 10), STARS, 4),
        (8, (1, 10), (1, 5), 4),
        (0.5, STARS, (1, 5), 1),
        (4, STARS, (0, 10), 8),
        (0.5, STARS, (-10, 10), -10),
        (10, (1, 10), (-10, 10), 10),
        (0, (-10, 10), (1, 5), 3),
        (2, STARS, (4, 4), 4),
        (-3, (None, None), (-10, 10), -3),
        (None, (None, None), STARS, None),
    ],
)
def test_scale_conversion(matcher, rating, given_on, scale, value):
    film = films({"id": "1", "rating": rating, "low": given_on[0], "high": given_on[1]})
    assert matcher.match(film, scale)["value"].to_list() == [value]


def test_ratings_off_the_model_scale_need_a_stated_one(matcher):
    with pytest.raises(RecsysError, match=r"9 is outside.*scale="):
        matcher.match(films({"id": "1", "rating": 9}), STARS)


def test_every_item_matches_back_to_itself(matcher):
    rows = frame_of(map(matcher.entry, range(len(TITLES))))
    assert matcher.match(rows, STARS)["item"].to_list() == list(TITLES)


@pytest.mark.parametrize("stray", [10, 7, -1])
def test_a_stray_rating_does_not_change_how_scales_convert(stray):
    ratings = np.array([1, 2, 3, 4, 5] * 40 + [stray], float)
    scale = without_strays(ratings, (ratings.min(), ratings.max()))
    assert converted(Entry(rating=8, low=1, high=10), scale) == 4


def test_a_rare_low_mark_does_not_either():
    assert {converted(Entry(rating=4, low=0.5, high=5), (low, 10)) for low in (1, 5)} == {8}


def test_a_looser_match_never_takes_the_item_of_a_closer_one(matcher):
    rows = films(*({"title": "The Matrix", "year": year} for year in (2000, 1999, 1998)))
    assert matcher.match(rows, STARS)["item"].to_list() == [None, "3", None]


def test_finding_an_id_parses_no_title(matcher):
    assert matcher.find(3.0) == 2
    assert "_parsed" not in vars(matcher.index)


def test_latest_keeps_the_last_rating_of_an_item(matcher):
    rows = films(
        {"title": "The Matrix", "kind": "rated", "rating": 2},
        {"id": "3", "kind": "rated", "rating": 5},
        {"title": "Matrix", "kind": "watchlist"},
        {"title": "Unknown"},
    )
    assert latest(matcher.match(rows, STARS)).select("item", "value").rows() == [("3", 5)]


@pytest.mark.parametrize(
    ("text", "items"),
    [
        ("toy stroy", ["1", "2"]),
        ("toy story ii", ["2", "1"]),
        ("empire str", ["7"]),
        ("the matrx", ["3"]),
        ("king kong", ["5", "4"]),
        ("King Kong (1933)", ["4", "5"]),
        ("king kong 1933", ["4", "5"]),
        ("2001", ["25"]),
        ("300", ["21", "300"]),
        ("13", ["13"]),
        ("Item 300", ["300"]),
        ("qqqq", []),
        ("  ", []),
    ],
)
def test_search(matcher, text, items):
    assert [matcher.items["item"][row] for row in matcher.index.search(text, 2)][
        : len(items) or 2
    ] == items


@pytest.mark.parametrize(
    ("text", "item"),
    [
        ("Toy Story", "1"),
        ("toy story 2", "2"),
        ("Matrix", "3"),
        ("1", "1"),
        ("e\u0301", "é"),
        ("item 300", "300"),
        ("King Kong (2005)", "5"),
        ("Birdman (2014)", "27"),
        ("borat (2006)", "28"),
    ],
)
def test_find(matcher, text, item):
    assert matcher.items["item"][matcher.find(text)] == item


@pytest.mark.parametrize(
    ("text", "message"),
    [("King Kong", r"(?s)several.*2005.*1933"), ("Toy Stroy", r"1  Toy Story"), ("qq", "spelling")],
)
def test_find_lists_candidates(matcher, text, message):
    with pytest.raises(RecsysError, match=message):
        matcher.find(text)


def test_catalogue_without_titles():
    matcher = matcher_of(dict.fromkeys(["12", "123", "Hobbit, The"]))
    assert matcher.index.search("12") == [0, 1]
    assert matcher.find("the hobbit") == 2
    assert outcome(matcher, title="12", year=2007) == ("absent",)
    assert matcher.match(films(), STARS).is_empty()


def test_threads_share_a_new_matcher(matcher):
    with ThreadPoolExecutor(8) as pool:
        rows = list(
            pool.map(lambda t: (matcher.find(t), *matcher.index.search(t, 1)), ["Matrix"] * 16)
        )
    assert rows == [(2, 2)] * 16


def test_notices_count_the_films_that_are_too_new(matcher):
    rows = films({"title": "Batman"}, {"title": "Emma"}, {"title": "Dune", "year": 2021})
    matches = matcher.match(rows, STARS)
    counts, newer = import_notices(matches, matcher.items)
    assert counts == "1 matched, 1 ambiguous, 1 absent."
    assert newer == "1 of the absent films is newer than this catalogue, which ends in 2016."
    assert len(import_notices(matches.head(2), matcher.items)) == 1


@pytest.mark.parametrize(
    ("title", "known"),
    [
        ("X2", "X2: X-Men United"),
        ("A Grand Day Out", "Grand Day Out with Wallace and Gromit, A"),
        ("Up in Smoke", "Cheech and Chong's Up in Smoke"),
        ("Three Colours", "The Trilogy of Three Colors Begins"),
    ],
)
def test_part_of_a_title_of_the_same_year_is_asked_about(title, known):
    matcher = matcher_of({"1": f"{known} (1989)", "2": "Hercules (1989)"})
    assert outcome(matcher, title=title, year=1989) == ("ambiguous", "1")
    assert outcome(matcher, title=title, year=1999) == ("absent",)
    assert outcome(matcher, title="Her", year=1989) == ("absent",)
