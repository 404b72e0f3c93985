"""Surveys as they are exported: ids, worded answers, rows of headings and a choice of columns."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from recsys import RecsysError, complete, load_wide, pca
from recsys.reading.formats.table import Upload

NAN = np.nan
RNG = np.random.default_rng(0)
ANSWERS = pl.DataFrame(RNG.integers(1, 6, (40, 3)), [*"abc"])
MEASURES = pl.DataFrame(RNG.normal(size=(40, 3)), [*"abc"])


def load(*lines, **options):
    return load_wide(Upload("s.csv", "\n".join(lines).encode()), **options)


@pytest.mark.parametrize(
    ("name", "ids", "others"),
    [
        ("user", RNG.integers(1, 20, 40), MEASURES),
        ("Respondent No.", RNG.integers(1, 10**6, 40), MEASURES),
        ("Nr", np.arange(101, 141), MEASURES),
        ("wer", np.cumsum(RNG.integers(1, 900, 40)), MEASURES),
        ("wer", RNG.permutation(40), MEASURES),
        ("wer", RNG.integers(1, 10**6, 40), ANSWERS),
    ],
)
def test_an_id_is_a_label_under_any_name_unless_it_is_asked_for(name, ids, others):
    frame = others.select(pl.Series(name, ids), pl.all())
    wide = load_wide(frame)
    assert (wide.columns, wide.labels) == ([*"abc"], [*map(str, ids)])
    assert f"Taken for ids, not measurements: {name!r}." in wide.notices
    assert load_wide(frame, columns=[name, "a"]).columns == [name, "a"]


@pytest.mark.parametrize(
    "frame",
    [
        MEASURES.select(pl.Series("population", RNG.integers(1, 10**6, 40)), pl.all()),
        MEASURES.select(pl.Series("user", RNG.random(40)), pl.all()),
        pl.DataFrame({name: RNG.permutation(40) for name in ("first", "second", "third")}),
    ],
)
def test_measurements_that_all_differ_are_no_ids(frame):
    assert load_wide(frame).columns == frame.columns


@pytest.mark.parametrize(
    ("first", "second", "numbers"),
    [
        ("Strongly agree|agree|Neutral", "Disagree|AGREE|don't know", [5, 4, 3, 2, 4, NAN]),
        ("Disagree strongly|Agree|Agree", "Disagree|?|Agree", [1, 3, 3, 2, NAN, 3]),
        ("Never|Always|Often", "Rarely|Sometimes|Never", [1, 5, 4, 2, 3, 1]),
        ("None|Mild|Severe", "Moderate|None|NA", [1, 2, 4, 3, 1, NAN]),
        ("1 - Very poor|4|7 - Excellent", "Very poor (1)|2|6", [1, 4, 7, 1, 2, 6]),
        ("Strongly disagree|2|6", "4|Strongly agree|3", [1, 2, 6, 4, 7, 3]),
        ("y|n|?", "Yes|yes|No", [1, 0, NAN, 1, 1, 0]),
    ],
)
def test_worded_answers_are_numbers_in_their_scales_order(first, second, numbers):
    rows = map(",".join, zip("pqr", first.split("|"), second.split("|"), strict=True))
    wide = load("party,Q1,Q2", *rows)
    assert wide.labels == [*"pqr"]
    assert_array_equal(wide.values.T.ravel(), numbers)


def test_a_slip_among_worded_answers_is_refused_with_its_line():
    with pytest.raises(RecsysError, match="line 8: 'agre' in column 'Q1'"):
        load("Q1,Q2", *["agree,1", "disagree,2"] * 3, "agre,3")
    with pytest.raises(RecsysError, match="line 3: 'good' in column 'Q1'"):
        load("Q1,Q2", "1,2", "good,3", "4,1")


def test_one_column_of_yes_and_no_among_numbers_names_groups():
    frame = MEASURES.with_columns(smoker=pl.Series(["yes", "no"] * 20))
    assert load_wide(frame).columns == [*"abc"]
    assert load_wide(frame, columns=["a", "smoker"]).values[:2, 1].tolist() == [1, 0]


def test_a_frames_flags_and_categories_are_completed_as_numbers():
    flags = pd.array([True, False, None, True] * 5, "boolean")
    frame = pd.DataFrame({"p": flags, "q": pd.Categorical(["yes", "no", "no", "yes"] * 5)})
    table = complete(frame).table
    assert table.row(0) == (1, 1)
    assert table["p"][2] < 0.2


@pytest.mark.parametrize("answers", [("1", "2", "3"), ("Disagree", "Neutral", "Agree")])
def test_rows_of_headings_and_a_tools_paperwork_are_passed_over(answers):
    low, middle, high = answers
    wide = load(
        "Started,Duration (in seconds),Q1,Q2,Comments",
        "Start date,Duration,How do you like A?,How do you like B?,Anything else?",
        ",".join(f'"{{""Key"":""{key}""}}"' for key in "vwxyz"),
        f"2024-03-01,61,{low},{middle},",
        f"2024-03-02,45,{high},{low},",
        f"2024-03-03,90,{middle},,",
    )
    assert wide.columns == ["Q1", "Q2"]
    assert_array_equal(wide.values, [[1, 2], [3, 1], [2, NAN]])
    assert "Left out, as wholly empty: 'Comments'." in wide.notices


def test_zeros_far_below_the_rest_are_a_likely_code_but_amounts_are_not():
    table = np.random.default_rng(0).normal(22, 2, (30, 3))
    table[:3, 1] = 0
    with pytest.raises(RecsysError, match="0 stands apart, 3 time"):
        load_wide(table)
    assert np.isnan(load_wide(table, missing=0).values).sum() == 3
    assert_array_equal(load_wide(table, missing="none").values, table)
    table[3:, 1] = np.arange(1, 28) ** 2
    assert_array_equal(load_wide(table).values, table)


@pytest.mark.parametrize(
    ("options", "columns"),
    [
        ({"columns": "A1:B1"}, ["A1", "A2", "B1"]),
        ({"columns": ["a?", "B2"], "without": "A1"}, ["A2", "B2"]),
        ({"columns": "B2,A1"}, ["A1", "B2"]),
        ({"without": ["B*", "age"]}, ["A1", "A2"]),
    ],
)
def test_columns_are_chosen_before_any_other_is_read(options, columns):
    lines = "A1,A2,B1,B2,age", "1,2,3,4,30", "2,1,5,3,old", "3,3,1,1,41"
    assert load(*lines, **options).columns == columns
    assert pca(load(*lines, missing="old"), **options).columns == columns


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": "z"}, "no column 'z'"),
        ({"columns": "town"}, "'town' holds neither"),
        ({"without": "*"}, "No column is left"),
    ],
)
def test_a_choice_that_cannot_be_met_is_refused(options, message):
    with pytest.raises(RecsysError, match=message):
        load("town,a,b", "p,1,2", "q,3,5", **options)


@pytest.mark.parametrize("method", [pca, complete])
def test_a_frame_of_new_rows_is_matched_by_name(method):
    table = MEASURES.with_columns(group=pl.lit("x"))
    found = method(table)
    expected = found.transform(MEASURES.to_numpy())
    for rows in (table, table["c", "a", "b"], pd.DataFrame(table["c", "a", "b"].to_dict())):
        np.testing.assert_allclose(found.transform(rows), expected)
    for rows, words in (
        (table.rename({"a": "z"}), "lack 'a'"),
        (table.with_columns(a=pl.lit("Agree")), "only numbers"),
        ("new.csv", "Read the file"),
    ):
        with pytest.raises(RecsysError, match=words):
            found.transform(rows)


def test_many_numbers_colour_by_their_quarters_and_the_empty_come_last():
    ages = pl.Series([None] * 4 + [*range(36, 0, -1)])
    dots = pca(MEASURES.with_columns(age=ages), without="age").biplot("age").to_dict()["layer"][0]
    bands = ["1: 1 to 9", "2: 10 to 18", "3: 19 to 27", "4: 28 to 36", "(empty)"]
    assert dots["encoding"]["color"]["scale"]["domain"] == bands


def test_the_report_says_how_the_answers_were_numbered(tmp_path):
    words = np.array(["Never", "Rarely", "Sometimes", "Often", "Always"])
    pca(pl.DataFrame(words[ANSWERS.to_numpy() - 1], [*"abc"])).write_report(tmp_path / "r.html")
    assert "always&#x27; is 5" in (tmp_path / "r.html").read_text()
