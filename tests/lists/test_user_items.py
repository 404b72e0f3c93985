import polars as pl
import pytest

from recsys import RecsysError, Upload, load_ids, load_users


def lists(model, n, **options):
    return pl.concat(model.recommend_all(n, variety=0, **options))


@pytest.mark.parametrize("form", ["polars", "pandas", "mapping"])
def test_this_week_follows_on_from_last_week(film_model, form):
    last = lists(film_model, 3)
    given = {
        "polars": last,
        "pandas": last.to_pandas(),
        "mapping": dict(last.group_by("user").agg("item").rows()),
    }
    this = lists(film_model, 3, exclude=given[form])
    assert this.drop("rank").equals(lists(film_model, 3, offset=3).drop("rank"))


def test_among_ranks_each_users_own_items(film_model):
    unseen = film_model.recommend("u1", 90, variety=0)["item"]
    seen = film_model.taste("u1").ratings()["item"][0]
    among = {"u1": [unseen[9], seen, "nothing", unseen[2], "i88"], "u2": ["i89"]}
    found = lists(film_model, 5, among=among, exclude=["i88"])
    assert found["user", "item"].rows() == [("u1", unseen[2]), ("u1", unseen[9]), ("u2", "i89")]
    assert film_model.recommend_each(
        ["u1", "u2", "u3"], among=among, exclude="i88", variety=0
    ).equals(found)


def test_they_hold_for_pins_groups_and_doubtful_titles(film_model):
    own = {"u1": ["i88"], "u2": ["i89"]}
    pinned = film_model.recommend_each(["u1", "u2"], 1, pin=["i88", "i89"], exclude=own)
    assert pinned["item"].to_list() == ["i89", "i88"]
    assert not {"i88", "i89"} & {*film_model.recommend(["u1", "u2"], 90, exclude=own)["item"]}
    both = film_model.recommend(["u1", "u2"], among={"u1": ["i88", "i89"], "u2": ["i89"]})
    assert both["item"].to_list() == ["i89"]
    taste = film_model.taste("u1")
    taste.doubtful = {"i89"}
    assert not {"i88", "i89"} & {*taste.recommend(90, exclude=own)["item"]}
    assert film_model.recommend("u1", among={"i88": 4.0})["item"].to_list() == ["i88"]
    with pytest.raises(RecsysError, match="items alone"):
        film_model.similar("i1", exclude=own)


@pytest.mark.parametrize(
    "text",
    [
        "user,rank,item,title\nu1,1,i3,A\nu2,1,i4,B\n",
        "Product ID;Customer ID\ni3;u1\ni4;u2\n",
        "u1,i3\nu2,i4\n",
        "i3\tu1\ni4\tu2\n",
        "recipient,item\nu1,i3\nu2,i4\n",
    ],
)
def test_a_file_with_users_is_read_as_pairs(film_ratings, text):
    file = Upload("sent.csv", text.encode())
    assert load_ids(file, like=film_ratings).rows() == [("u1", "i3"), ("u2", "i4")]


@pytest.mark.parametrize(
    "text", ["user,item\n,i3\n,i4\n", "item,stock\ni3,1\ni4,2\n", "i3,5\ni4,6\n"]
)
def test_other_columns_are_not_taken_for_users(film_ratings, text):
    assert load_ids(Upload("items.csv", text.encode()), like=film_ratings) == ["i3", "i4"]


@pytest.mark.parametrize("text", ["chance,user\n.5,u2\n.2,u1\n", "u2\nu1\nu2\n", "id\nu2\nu1\n"])
def test_a_file_of_users(film_ratings, text):
    assert load_users(Upload("users.csv", text.encode()), like=film_ratings) == ["u2", "u1"]
