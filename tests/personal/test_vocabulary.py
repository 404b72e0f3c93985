import polars as pl
import pytest

from recsys import Vocabulary, load_ratings


@pytest.mark.parametrize(
    ("user", "item", "genre", "kind", "expected"),
    [
        ("user", "item", "genres", None, "item user had genres"),
        ("CustomerID", "StockCode", "Categories", None, "product customer bought categories"),
        (
            "household_id",
            "product_id",
            "product_category",
            None,
            "product household bought categories",
        ),
        ("user", "item", "category", "purchase", "product customer bought categories"),
        ("listener", "track_id", "genre", None, "track listener played genres"),
        ("user_id", "book_id", "genres", None, "book reader read genres"),
    ],
)
def test_words_come_from_the_headers_and_the_kinds(user, item, genre, kind, expected):
    events = {user: ["a", "b"], item: ["x", "y"]} | ({"event": [kind] * 2} if kind else {})
    items = pl.DataFrame({item: ["x", "y"], "title": ["X", "Y"], genre: ["p", "q"]})
    words = Vocabulary.of(load_ratings(pl.DataFrame(events), items=items))
    assert [words.item, words.user, words.had, words.genres] == expected.split()
