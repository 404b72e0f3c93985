import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recsys import Recommender, RecsysError
from recsys.items.words.english import stem
from tests.items.words.conftest import THEMES


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("Zombie", "zombies"),
        ("zombeis", "zombies"),
        ("I want some funny movies about TIME-TRAVEL, please", "Comedy|time travel"),
        ("comdies from the eighties", "Comedy|1980s"),
        ("70's horror", "1970s|Horror"),
        ("black and white", "black and white"),
        ("xmas movie night", "christmas"),
        ("not horror or zombies, but christmas", "-Horror|-zombies|christmas"),
        ("nothing too scary with time travel", "-Horror|time travel"),
        ("like Shaun of the Dead without zombies", "like Shaun of the Dead (1970)|-zombies"),
        ("similar to terminator or amelie", "like The Terminator (1971)|like Amélie (1976)"),
        ("like amelie, no zombies", "like Amélie (1976)|-zombies"),
        ("I like comedies", "Comedy"),
        ("amelie", "amelie (in titles)"),
    ],
)
def test_a_request_is_read_as_the_catalogues_terms(cinema_model, text, terms):
    found = cinema_model.understand(text)
    assert "|".join("-" * (not u["wanted"]) + u["term"] for u in found["used"]) == terms
    assert found["unknown"] == found["suggestions"] == []


def test_it_says_which_words_it_used_and_which_it_did_not_know(cinema_model):
    assert cinema_model.understand("cosy zombeis, not horror") == {
        "used": [
            {"words": "zombeis", "term": "zombies", "wanted": True},
            {"words": "horror", "term": "Horror", "wanted": False},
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
    assert sorted(found["suggestions"]) == sorted(THEMES)
    assert f"Try: {found['suggestions'][0]}, " in found["message"]


def test_a_catalogue_without_words_says_what_is_missing(cinema):
    found = Recommender.fit(cinema[0], ranking=False).understand("zombies")
    assert (found["unknown"], found["suggestions"]) == (["zombies"], [])
    assert "items file" in found["message"]


@pytest.mark.parametrize(("text", "message"), [("horror " * 80, "at most 500"), (7, "is text")])
def test_what_is_too_long_or_no_text_is_refused(cinema_model, text, message):
    with pytest.raises(RecsysError, match=message):
        cinema_model.understand(text)


WORDS = st.sampled_from(["like", "not", "or", "and", ",", "zombies", "Amélie", "80s", "night", "'"])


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


def test_a_films_own_tags_are_kept_apart_from_those_inferred(cinema_model):
    own = cinema_model.about("i2")
    assert (own["tags"], own["inferred_tags"]) == (["christmas"], [])
    untagged = {film: cinema_model.about(f"i{film}") for film in range(32, 60)}
    guesses = [(film, tag) for film, about in untagged.items() for tag in about["inferred_tags"]]
    assert not any(about["tags"] for about in untagged.values())
    assert len(guesses) > 10
    assert all(tag == THEMES[film % 4] for film, tag in guesses)
