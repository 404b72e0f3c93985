import numpy as np
import polars as pl
import pytest

from recsys.dataset.catalogue import Catalogue
from recsys.items.types import ItemGroups, item_types, title_codes

ROWS = np.arange(48)


def catalogue(**columns):
    count = len(next(iter(columns.values())))
    return Catalogue.of(pl.DataFrame({"item": [f"i{row}" for row in range(count)], **columns}))


def labels(numbers):
    return [f"label {number}" for number in numbers]


def same_groups(found, expected):
    return np.array_equal(np.equal.outer(found, found), np.equal.outer(expected, expected))


def test_the_finest_shared_category_is_the_type_and_brands_and_names_are_not():
    found = item_types(
        catalogue(
            department=labels(ROWS // 24),
            brand=labels(ROWS % 17),
            ProductType=labels(ROWS // 4 % 3),  # the same words serve in each category
            product_category=labels(ROWS // 12),
            type_name=labels(ROWS),
        )
    )
    assert same_groups(found, ROWS // 4)
    assert sorted(set(found)) == list(range(12))


@pytest.mark.parametrize(
    "columns",
    [
        {"aisle_id": ROWS // 6},
        {"categories": [["Home", label] for label in labels(ROWS // 6)]},
        {"Category Path": [f"Home > {label}" for label in labels(ROWS // 6)]},
    ],
)
def test_categories_may_be_numbers_lists_or_paths(columns):
    assert same_groups(item_types(catalogue(**columns)), ROWS // 6)


@pytest.mark.parametrize(
    "columns",
    [
        {"genres": [[label] for label in labels(ROWS // 6)]},
        {"type": labels(ROWS % 2)},
        {"type": pl.Series([None] * 48, dtype=pl.String)},
    ],
)
def test_genres_and_coarse_or_empty_columns_give_no_types(columns):
    assert (item_types(catalogue(**columns)) == -1).all()


def test_an_item_without_a_category_has_no_type():
    found = item_types(catalogue(category=[None, "", *labels(ROWS // 6)]))
    assert found[:2].tolist() == [-1, -1]
    assert same_groups(found[2:], ROWS // 6)


def test_titles_match_whatever_their_case_spacing_and_punctuation():
    titles = ["Red Mug.", "RED  MUG", "Heat (1995)", "Heat (1986)", "1.5 oz", "15 oz", "C++", "C"]
    found = title_codes(catalogue(title=[*titles, None, None, "?", "!"]))
    assert same_groups(found, [0, *range(11)])
    assert title_codes(catalogue(year=[1, 2, 3])).tolist() == [0, 1, 2]


def test_the_largest_genre_counts_as_shared_only_if_few_items_have_it():
    def shared(others):
        genres = [["Drama", "War"], ["Drama", "War"], ["Drama"], *[[]] * others]
        frame = pl.DataFrame({"item": [*map(str, range(len(genres)))], "genres": genres})
        return ItemGroups(Catalogue.of(frame)).shared_genres(np.array([1, 2]), 0).tolist()

    assert shared(others=2) == [1 / 3, 0]
    assert shared(others=20) == [2 / 3, 1 / 3]
