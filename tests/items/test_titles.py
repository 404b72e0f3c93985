import pytest

from recsys import display_title, series_of, title_contains
from recsys.items.titles import TitleLikeness, aliases, likeness, parse, split_year


@pytest.mark.parametrize(
    ("title", "name", "year"),
    [
        ("Heat (1995) ", "Heat", 1995),
        ("Blade Runner 2049", "Blade Runner 2049", None),
        ("1984 (1956)", "1984", 1956),
        ("Death Note (2006–2007)", "Death Note", 2006),
        ("Land Before Time III (1995) (V)", "Land Before Time III", 1995),
    ],
)
def test_split_year(title, name, year):
    assert split_year(title) == (name, year)


@pytest.mark.parametrize(
    ("title", "names"),
    [
        ("Boat, The (a.k.a. U-96) (Boot, Das) (1981)", ["The Boat", "U-96", "Das Boot"]),
        ("Godfather: Part II, The (1974)", ["The Godfather: Part II"]),
        ("Crow, The: Wicked Prayer", ["The Crow: Wicked Prayer"]),
        ("(500) Days of Summer (2009)", ["(500) Days of Summer"]),
        ("Frontière(s)", ["Frontière(s)"]),
        ("Che (Part Two)", ["Che (Part Two)"]),
        ("I, Robot", ["I, Robot"]),
    ],
)
def test_aliases(title, names):
    assert aliases(title) == names


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("L’Avventura", "Avventura, L'"),
        ("Amélie", "AMELIE"),
        ("The Matrix", "Matrix,\xa0The"),
        ("Dumb and Dumber", "Dumb & Dumber"),
        ("Rocky 2", "Rocky II"),
        ("Twelve Angry Men", "12 Angry Men"),
        ("Kill Bill: Vol. 1", "Kill Bill, Volume I"),
        ("Alien³", "Alien 3"),
        ("8½", "8 1/2"),
        ("WALL·E", "Wall-E"),
        ("Doctor Dolittle", "Dr. Dolittle"),
    ],
)
def test_spellings_of_one_name(one, other):
    assert likeness(parse(one), parse(other)) == TitleLikeness.NAME


@pytest.mark.parametrize(
    ("one", "other"),
    [("Nine", "9"), ("Rocky II", "Rocky III"), ("Die Hard", "Hard"), ("$", "?"), ("乱", "夢")],
)
def test_different_names(one, other):
    assert likeness(parse(one), parse(other)) == TitleLikeness.NONE


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        ("Matrix, The (1999)", "The Matrix (1999)"),
        ("Avventura, L' (Adventure, The) (1960)", "L'Avventura (The Adventure) (1960)"),
        ("Boat, The (a.k.a. Boot, Das)", "The Boat (a.k.a. Das Boot)"),
        ("Crow, The: Wicked Prayer (2005)", "The Crow: Wicked Prayer (2005)"),
        ("Good, the Bad and the Ugly, The", "The Good, the Bad and the Ugly"),
        *((title, title) for title in ["I, Robot", "Die, Mommie, Die (2003)", "(500) Days", ""]),
    ],
)
def test_display_title(typed, shown):
    assert display_title(typed) == shown


def test_sequels_share_a_series():
    families = [
        ["Toy Story (1995)", "Toy Story 3 (2010)"],
        ["Godfather, The (1972)", "Godfather: Part II, The (1974)", "The Godfather Part III"],
        ["Alien", "Aliens", "Alien³ (a.k.a. Alien 3)", "Alien: Resurrection"],
        ["Matrix, The", "Matrix Reloaded, The"],
        ["Terminator, The", "Terminator 2: Judgment Day"],
        ["Harry Potter and the Goblet of Fire", "Harry Potter and the Deathly Hallows: Part 1"],
        ["Star Wars: Episode IV - A New Hope", "Star Wars: The Last Jedi"],
        ["Star Trek II: The Wrath of Khan", "Star Trek"],
        ["Apollo 13"],
        ["300"],
        ["12 Angry Men"],
    ]
    keys = [set(map(series_of, family)) for family in families]
    assert {len(key) for key in keys} == {1}
    assert len(set.union(*keys)) == len(families)


@pytest.mark.parametrize(
    ("title", "typed", "found"),
    [
        ("Léon: The Professional (1994)", "leon", True),
        ("WALL·E (2008)", "wall-e", True),
        ("WALL·E (2008)", "walle", True),
        ("Amazing Spider-Man, The (2012)", "the amazing spiderm", True),
        ("Little One (2012)", "leon", False),
        ("Heat (1995)", "", True),
    ],
)
def test_what_a_search_box_finds(title, typed, found):
    assert title_contains(title, typed) == found
