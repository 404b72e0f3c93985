import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recsys import Recommender, RecsysError
from recsys.items.words.english import stem
from tests.items.words.conftest import THEMES


def reading(model, text):
    """The terms, where "-" marks one that is not wanted, and then "?" each unknown phrase."""
    found = model.understand(text)
    terms = ["-" * (not part["wanted"]) + part["term"] for part in found["used"]]
    return "|".join(terms + ["?" + words for words in found["unknown"]])


READINGS = {
    "Zombie": "zombies",
    "zombeis": "zombies",
    "I want some funny movies about TIME-TRAVEL, please": "Comedy|time travel",
    "comdies from the eighties": "Comedy|1980s",
    "black and white": "black and white",
    "a film based on a book": "based on a book",
    "xmas movie night": "christmas",
    "I like comedies": "Comedy",
    # The ways of saying no, and how far each reaches
    "anything but horror": "-Horror",
    "nothing but horror": "Horror",
    "I hate everything except horror": "Horror",
    "non-violent horror": "-violence|Horror",
    "not too violent comedy": "-violence|Comedy",
    "less violent horror film": "-violence|Horror",
    "violence-free horror": "-violence|Horror",
    "no horror just comedy": "-Horror|Comedy",
    "not horror or zombies, but christmas": "-Horror|-zombies|christmas",
    "no horror, zombies or christmas": "-Horror|-zombies|-christmas",
    "no horror, christmas": "-Horror|christmas",
    "neither horror nor zombies": "-Horror|-zombies",
    "nothing too scary with time travel": "-Horror|time travel",
    "nothing with zombies": "-zombies",
    "can't stand zombies and want a comedy": "-zombies|Comedy",
    "I'm not a fan of horror": "-Horror",
    "comedy rather than horror": "Comedy|-Horror",
    "more comedy than horror": "Comedy|-Horror",
    "horror and zombies are not for me": "-Horror|-zombies",
    "not just horror but also zombies": "Horror|zombies",
    "I don't mind horror": "Horror",
    "comedy, nothing else": "Comedy",
    "no zombie comedies": "-zombies + Comedy",
    "not funny": "-Comedy",
    "horror, not too scary": "Horror|?scary",
    "never seen a horror film": "Horror",
    "can't go wrong with zombies": "zombies",
    "nothing beats a comedy": "Comedy",
    "not sure maybe horror": "Horror",
    "anything as long as it's not horror": "-Horror",
    "comedy, but zombies or horror are fine": "Comedy",
    "I wouldn't watch horror": "-Horror",
    "I'm done with zombies": "-zombies",
    "too much horror": "-Horror",
    "comedies don't do it for me": "-Comedy",
    "horror is overrated": "-Horror",
    "my wife hates it when there's horror": "-Horror",
    "I don't mind zombies, just a comedy": "Comedy",
    "no horror but zombies are ok": "-Horror|zombies",
    "horror w/o zombies": "Horror|-zombies",
    "horror w/ zombies": "Horror|zombies",
    "horror -zombies christmas": "Horror|-zombies|christmas",
    "horror - zombies": "Horror|zombies",
    "my wife hates horror so a comedy maybe": "-Horror|Comedy",
    "no horror how about christmas": "-Horror|christmas",
    "no horror or maybe zombies": "-Horror|-zombies",
    "I already have enough zombies, show me comedies": "-zombies|Comedy",
    "can't get enough zombies": "zombies",
    "horror where nobody is a zombie": "Horror|-zombies",
    "horror of any type but zombies": "Horror|-zombies",
    "comedy of any kind but no zombies": "Comedy|-zombies",
    "cutting back on horror, want a comedy": "-Horror|Comedy",
    "a comedy, hold the zombies": "Comedy|-zombies",
    "horror? no.": "-Horror",
    "I liked horror but not anymore": "-Horror",
    "we are big fans of zombies": "zombies",
    "we ran out of comedies": "Comedy",
    "no way am I watching horror": "-Horror|?watching",
    "I've had it with zombies": "-zombies",
    "I could live without zombies": "-zombies",
    "my son loves zombies": "zombies",
    # A judgement in unknown words is not taken for a wish
    "I despise horror": "?I despise horror",
    "I'm terrified by zombies, a comedy please": "Comedy|?I'm terrified by zombies",
    "horror is dreary": "?horror is dreary",
    "zombie films annoy me": "?zombie films annoy me",
    "comedy but omit zombies": "Comedy|?omit zombies",
    "horror? hard pass": "?horror hard pass",
    "no appetite for horror": "?no appetite for horror",
    "too tired for horror": "?too tired for horror",
    "no horror unless it's funny": "?no horror unless it's funny",
    "I'm craving a comedy": "Comedy|?craving",
    "a comedy that makes me giggle": "Comedy|?giggle",
    "I adore horror": "Horror",
    # Periods
    "last century": "1900 to 1999",
    "70's horror": "1970s|Horror",
    "before 1980": "before 1980",
    "after the 80s": "after 1989",
    "1994": "1994",
    "1990 or later": "since 1990",
    "between 1975 and 1985": "1975 to 1985",
    "1975-1985": "1975 to 1985",
    "late seventies": "1976 to 1979",
    "the last five years": "after 1994",
    "recent": "since 1996",
    "old comedies": "before 1973|Comedy",
    "nothing older than 1980": "-before 1980",
    "2031": "?2031",
    "films for a five year old": "children",
    "for a 40-year-old": "?40-year-old",
    # Phrases come before their words, and a word of a title is no theme
    "coming of age": "?coming of age",
    "French new wave": "?French new wave",
    "Tom Cruise": "?Tom Cruise",
    "tarantino": "tarantino",
    "quentin": "?quentin",
    "cold comedy": "cold comedy",
    "darkly comic": "darkly comic",
    "sunrise": "?sunrise",
    "sunrise in the title": "sunrise in the title",
    # A word of the dictionary is not corrected
    "cheap": "?cheap",
    "like Amelie but darker": "like Amélie (1976)|dark",
    "funnier": "Comedy",
    # Titles
    "like Shaun of the Dead without zombies": "like Shaun of the Dead (1970)|-zombies",
    "similar to terminator or amelie": "like The Terminator (1971)|like Amélie (1976)",
    "less scary than Amelie": "-Horror|like Amélie (1976)",
    "I loved Ice Age": "like Ice Age (1973)",
    "unlike Amelie": "-like Amélie (1976)",
    "zombies, if you like it": "zombies",
}


@pytest.mark.parametrize("text", READINGS)
def test_a_request_is_read_as_the_catalogues_terms(cinema_model, text):
    assert reading(cinema_model, text) == READINGS[text]


def test_each_part_can_be_removed_or_reversed_and_the_others_stay(cinema_model):
    def meaning(text):
        return {(part["term"], part["wanted"]) for part in cinema_model.understand(text)["used"]}

    for text in READINGS:
        for part in cinema_model.understand(text)["used"]:
            others = meaning(text) - {(part["term"], part["wanted"])}
            opposite = {(term, not part["wanted"]) for term in part["term"].split(" + ")}
            if "too scary" not in text:  # there "scary" has a meaning once horror is gone
                assert meaning(part["removed"]) == others, text
                assert meaning(part["reversed"]) == others | opposite, text


def test_removing_an_alternative_joins_no_others(cinema_model):
    used = cinema_model.understand("80s zombies or christmas")["used"]
    assert [part["removed"] for part in used] == [
        *("zombies or christmas", "80s, christmas", "80s, zombies")
    ]


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("like Amelie but newer", "like Amélie (1976)|after 1976"),
        ("older than Amelie", "before 1976|like Amélie (1976)"),
        ("horror other than Amelie or Ice Age", "Horror|-Amélie (1976)|-Ice Age (1973)"),
        ("horror, not like Amelie", "Horror|-like Amélie (1976)"),
        ("horror, I hated Amelie", "Horror|-like Amélie (1976)"),
    ],
)
def test_a_title_is_a_date_an_exception_or_an_example(cinema_model, text, meant):
    assert reading(cinema_model, text) == meant


def test_a_title_or_its_word_is_offered_as_a_request(cinema_model):
    assert cinema_model.understand("Amélie")["suggestions"][0] == "like amelie"
    assert cinema_model.understand("sunrise")["suggestions"][0] == "sunrise in the title"


def test_it_says_which_words_it_used_and_which_it_did_not_know(cinema_model):
    assert cinema_model.understand("cosy zombeis, not horror") == {
        "used": [
            {"words": "zombeis", "term": "zombies", "wanted": True}
            | {"removed": "cosy, no horror", "reversed": "cosy, no horror, no zombeis"},
            {"words": "horror", "term": "Horror", "wanted": False}
            | {"removed": "cosy, zombeis", "reversed": "cosy, zombeis, horror"},
        ],
        "unknown": ["cosy"],
        "suggestions": [],
        "message": "Looking for: zombies (for “zombeis”). Leaving out: Horror. "
        "Not known in this catalogue: “cosy”.",
    }


@pytest.mark.parametrize(
    "text", ["", " ?! ", "something", "面白い映画", "etwas lustiges für Kinder"]
)
def test_with_no_known_word_it_offers_some(cinema_model, text):
    found = cinema_model.understand(text)
    assert not found["used"]
    assert sorted(found["suggestions"][:4]) == sorted(THEMES)
    assert f"Try: {found['suggestions'][0]}, " in found["message"]


def test_a_catalogue_without_words_says_what_is_missing(cinema):
    found = Recommender.fit(cinema[0], ranking=False).understand("zombies")
    assert (found["unknown"], found["suggestions"]) == (["zombies"], [])
    assert "items file" in found["message"]


@pytest.mark.parametrize(("text", "message"), [("horror " * 80, "at most 500"), (7, "is text")])
def test_what_is_too_long_or_no_text_is_refused(cinema_model, text, message):
    with pytest.raises(RecsysError, match=message):
        cinema_model.understand(text)


GRAMMAR = ["like", "not", "or", "and", ",", "night", "'", "of", "free", "non", "than", "in titles"]
WORDS = st.sampled_from([*GRAMMAR, "zombies", "Amélie", "80s", "new", "age"])


@settings(max_examples=80)
@given(st.lists(WORDS | st.text(max_size=6), max_size=8).map(" ".join))
def test_any_text_gets_an_answer_that_is_safe_to_print(cinema_model, text):
    found = cinema_model.understand(text)
    assert found["used"] or found["suggestions"]
    assert found["message"].isprintable()


def test_stems_join_forms_of_a_word_and_keep_other_words_apart():
    same = "spy/spies box/boxes glass/glasses hero/heroes animated/animation dystopia/dystopian"
    apart = "animal/animation plan/plane class/classic stock/stocking cosy/cosi"
    assert all(len({*map(stem, pair.split("/"))}) == 1 for pair in same.split())
    assert all(len({*map(stem, pair.split("/"))}) == 2 for pair in apart.split())


def test_a_films_own_tags_are_kept_apart_from_those_inferred(cinema):
    items = cinema[1].with_columns(tags=pl.when(pl.col("tags").is_in(THEMES)).then("tags"))
    model = Recommender.fit(cinema[0], items=items)
    own = model.about("i2")
    assert (own["tags"], own["inferred_tags"]) == (["christmas"], [])
    untagged = {film: model.about(f"i{film}") for film in range(32, 152)}
    guesses = [(film, tag) for film, about in untagged.items() for tag in about["inferred_tags"]]
    assert not any(about["tags"] for about in untagged.values())
    assert len(guesses) > 10
    assert all(tag == THEMES[film % 4] for film, tag in guesses)
