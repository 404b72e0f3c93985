import pytest

from recsys.personal.titles import Likeness, aliases, likeness, parse, split_year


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
    assert likeness(parse(one), parse(other)) == Likeness.NAME


@pytest.mark.parametrize(
    ("one", "other"),
    [("Nine", "9"), ("Rocky II", "Rocky III"), ("Die Hard", "Hard"), ("$", "?"), ("乱", "夢")],
)
def test_different_names(one, other):
    assert likeness(parse(one), parse(other)) == Likeness.NONE
