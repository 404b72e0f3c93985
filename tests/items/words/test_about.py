import numpy as np
import polars as pl
import pytest

from recsys import Recommender, RecsysError
from tests.items.words.conftest import THEMES


def films(picks):
    return np.array([int(item[1:]) for item in picks["item"]])


@pytest.mark.parametrize("theme", range(4))
def test_a_tag_finds_the_films_that_were_never_given_it(cinema_model, theme):
    untagged = [f"i{film}" for film in range(32, 152)]
    found = films(cinema_model.recommend(n=30, about=THEMES[theme], among=untagged))
    assert np.mean(found % 4 == theme) >= 0.9


def test_the_request_decides_what_fits_and_taste_orders_it(cinema_model):
    for user in range(8):
        found = films(cinema_model.recommend(f"u{user}", 8, about="horror"))
        assert (found // 4 % 2 == 1).all()
        assert np.mean(found % 4 == user % 4) > 0.5
        assert (films(cinema_model.recommend(f"u{user}", 4, about="zombies")) % 4 == 0).all()


def test_all_words_count_unless_or_joins_them(cinema_model):
    both = films(cinema_model.recommend(n=4, about="funny zombies"))
    assert sorted(both) == [0, 8, 16, 24]
    either = films(cinema_model.recommend(n=12, about="zombies or christmas"))
    assert {*either % 4} == {0, 2}


def test_what_is_not_wanted_is_never_listed(cinema_model):
    found = cinema_model.recommend(n=160, about="not horror, no 80s")
    assert len(found) == sum(j // 4 % 2 == 0 and j % 30 // 10 != 1 for j in range(160))
    assert not found.filter(pl.col("year").is_between(1980, 1989)).height
    assert cinema_model.recommend(about="neither, no comedy or horror").is_empty()


def test_like_a_title_gives_what_similar_gives_and_not_itself(cinema_model):
    found = films(cinema_model.recommend(n=160, about="like The Terminator", variety=0))
    similar = films(cinema_model.similar("i1", 10))
    assert found[0] == similar[0]
    assert {*found[:6]} <= {*similar}
    assert 1 not in found


def test_an_exception_leaves_out_that_title_alone(cinema_model):
    found = films(cinema_model.recommend(n=160, about="anything except The Terminator"))
    assert {*range(160)} - {*found} == {1}


def test_those_that_fit_come_first_and_the_rest_are_loose(cinema_model):
    for user in ("u1", "u6", ["u1", "u6"]):
        picks = cinema_model.recommend(user, 30, about="funny zombies", again=True)
        assert sorted(films(picks)[:4]) == [0, 8, 16, 24]
        assert picks["loose"].to_list() == [False] * 4 + [True] * 26
    assert "loose" not in cinema_model.recommend("u1").columns


def test_a_period_holds_exactly(cinema_model):
    picks = cinema_model.recommend(n=160, about="before 1975")
    assert picks["loose"].equals(picks["year"] >= 1975)


def test_a_film_with_every_tag_does_not_lead_every_list(cinema):
    top = cinema[0]["item"].mode().sort()[0]
    every = "|".join([*THEMES, *(f"tag{at}" for at in range(56))])
    items = cinema[1].with_columns(tags=pl.when(item=top).then(pl.lit(every)).otherwise("tags"))
    model = Recommender.fit(cinema[0], items=items)
    assert all(model.recommend(n=1, about=theme)["item"].item() != top for theme in THEMES)


def test_a_shops_products_are_found_by_their_names(cinema):
    names = ["BIRTHDAY PARTY BUNTING", "SUGAR FREE MINTS", "SUGAR MINTS", "RED BAG", "RED MUG"]
    names += ["BLUE BAG", *(f"PARTY THING {at}" for at in range(154))]
    model = Recommender.fit(cinema[0], items=cinema[1].select("item", title=pl.Series(names)))

    def fitting(text):
        return sorted(films(model.recommend(n=160, about=text).filter(~pl.col("loose"))))

    assert fitting("birthday party") == [0]
    assert fitting("sugar-free mints") == [1]
    assert fitting("mints, no sugar") == [1]
    assert fitting("sugar") == [2]
    assert fitting("not red bags") == [5]
    assert fitting("bags and mugs, no red bags") == [4, 5]


def test_it_works_for_a_group_for_everyone_and_with_filters(cinema_model):
    asked = {"about": "christmas", "genres": "Horror", "n": 2}
    for picks in (
        cinema_model.recommend(["u0", "u1"], **asked),
        cinema_model.taste().recommend(**asked),
        pl.concat(cinema_model.recommend_all(**asked)).filter(user="u0"),
    ):
        assert (films(picks) % 8).tolist() == [6, 6]


def test_a_pick_says_which_words_it_is_known_to_match(cinema_model):
    picks = cinema_model.recommend(n=40, about="zombies", explain=True)
    assert (picks["reason"] == "Matches zombies").to_list() == [
        film < 32 and film % 4 == 0 for film in films(picks)
    ]


def test_in_the_order_of_predictions_a_request_is_a_filter(film_model):
    picks = film_model.recommend("u0", 90, about="horror", order="prediction")
    assert {*picks["genres"].explode()} == {"Horror"}
    assert picks["prediction"].is_sorted(descending=True)


@pytest.mark.parametrize("text", ["", "xyzzy"])
def test_a_request_that_is_not_understood_gets_no_list(cinema_model, text):
    with pytest.raises(RecsysError, match=r"Try: .*zombies"):
        cinema_model.recommend("u0", about=text)


def test_new_words_count_as_soon_as_the_catalogue_has_them(cinema_model):
    catalogue = cinema_model.events.catalogue
    assert cinema_model.understand("pirates")["unknown"] == ["pirates"]
    for item in ("i40", "new"):
        changed = cinema_model.with_items(catalogue.patched([{"item": item, "tags": ["pirates"]}]))
        assert changed.recommend(n=1, about="pirates")["item"].item() == item
