import numpy as np
import polars as pl
import pytest

from recsys import RecsysError, Upload, liked_threshold, load_ratings
from recsys.reading.missing import refuse_codes, suspect_code, without_codes

FIVE = {1: 30, 2: 60, 3: 150, 4: 170, 5: 90}
HIGH_TEN = {5: 20, 6: 50, 7: 80, 8: 60, 9: 30, 10: 10}
COUNTS = {count: 400 // count for count in range(1, 60)} | {900: 1}


def load(tally, **options):
    ratings = np.repeat(list(tally), list(tally.values()))
    frame = pl.DataFrame({"user": "a", "item": range(len(ratings)), "rating": ratings})
    return load_ratings(frame, **options)


@pytest.mark.parametrize(
    ("tally", "message"),
    [
        (FIVE | {10: 1}, "row 501: the rating 10 is outside.*1 to 5"),
        (FIVE | {7: 3}, "the rating 7 is outside"),
        (FIVE | {-3: 1}, "the rating -3 is outside"),
        (HIGH_TEN | {11: 1}, "the rating 11 is outside"),
        ({0: 300, 1: 400, 5: 1}, "the rating 5 is outside.*0 to 1"),
        (FIVE | {99: 200}, "99 stands apart, 200 time.*missing="),
        (FIVE | {-1: 100}, "-1 stands apart"),
        (HIGH_TEN | {0: 1, 1: 3, -1: 100}, "-1 stands apart"),
        (HIGH_TEN | {0: 400}, ": 0 stands apart.*missing="),
        (FIVE | {0: 300}, ": 0 stands apart"),
        (COUNTS, "long tail.*weight_column=.*scale="),
    ],
)
def test_what_is_no_clear_scale_is_refused(tally, message):
    with pytest.raises(RecsysError, match=message):
        load(tally)


@pytest.mark.parametrize(
    ("tally", "scale"),
    [
        ({0: 900, 1: 100}, (0, 1)),
        ({-1: 100, 1: 900}, (-1, 1)),
        ({-2: 5, -1: 9, 0: 90, 1: 9, 2: 5}, (-2, 2)),
        ({0: 500, 1: 120, 2: 60, 3: 40, 4: 20}, (0, 4)),
        (HIGH_TEN | {0: 1}, (0, 10)),
        ({1: 1, 5: 400}, (1, 5)),
        ({4: 30}, (4, 4)),
        (dict.fromkeys(range(60, 100), 3), (0, 100)),
        (dict.fromkeys(np.linspace(-9.9, 9.9, 500), 1), (-9.9, 9.9)),
    ],
)
def test_real_scales_pass(tally, scale):
    assert load(tally).scale == scale


def test_a_handful_of_rows_does_not_move_what_is_liked():
    bulk = {level: count for level, count in HIGH_TEN.items() if level < 10}
    scales = [load(bulk | few).scale for few in ({}, {1: 1}, {10: 1}, {0: 2, 10: 2})]
    assert {np.ceil(liked_threshold(scale)) for scale in scales} == {8}
    assert scales[0] == scales[1] == scales[2]


def test_stated_codes_and_scales_settle_it():
    coded = load(HIGH_TEN | {-1: 100, 99: 5}, missing=["-1", 99])
    assert (len(coded), coded.matrix.nnz, coded.scale) == (355, 250, (1, 10))
    assert load(HIGH_TEN | {0: 400}, missing="none").matrix.nnz == 650
    assert load(FIVE | {10: 1}, scale=(1, 10)).scale == (1, 10)
    assert load(COUNTS, weight_column="rating").rows.weights.max() == 900
    words = Upload("r.csv", b"user,item,rating\na,x,Unrated\na,y,4\n")
    assert load_ratings(words, missing="unrated").matrix.nnz == 1


def test_codes_among_measurements():
    readings = np.random.default_rng(0).normal(1000, 300, 200).round()
    coded = np.append(readings, [-200, -200, np.nan])
    with pytest.raises(RecsysError, match="ozone: -200 stands apart, 2 time"):
        refuse_codes(coded, "ozone")
    refuse_codes(coded, "ozone", "none")
    assert np.isnan(without_codes(coded, "-200")).sum() == 3
    real = [[0, 0, 0, 50, 60, 70], [1, 2, 3, 4, 24, 24], [-1, 0, 1, 2, -1], [60, 70, 80, 99, 99]]
    assert [suspect_code(np.array(values, float)) for values in real] == [None] * 4
