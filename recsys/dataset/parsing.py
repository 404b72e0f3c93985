"""The one parser of numbers and the one of dates, for events, items and conditions alike."""

import numpy as np
import polars as pl

CURRENCY = r"^[$€£¥₹] ?| ?[$€£¥₹]$"
_GROUPED = r"^[-+]?[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+(?:[{point}]\d*)?$"

CLEAR_DAYS = ("%Y-%m-%d", "%d.%m.%Y", "%d.%m.%y", "%d %B %Y", "%B %d %Y", "%d-%B-%Y", "%d-%B-%y")
"""The forms of a day that cannot be read in two ways."""
_CLOCKS = (
    "",
    " %H:%M:%S%.f",
    " %H:%M:%S%.f%#z",
    " %H:%M",
    " %H:%M%#z",
    " %I:%M:%S %p",
    " %I:%M %p",
)
_RESPELLINGS = {
    r"^(?i:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ": "",
    r"^(\p{L}{3}) +(\d\d?) ([\d:]{8}) ?(\S*) (\d{4})$": "$1 $2 $5 $3$4",
    r"^(\d{4})(\d\d)(\d\d)[T ](\d\d):?(\d\d):?(\d\d)": "$1-$2-$3 $4:$5:$6",
    r"^(\d{4})[/.年] ?(\d+)[/.月] ?(\d+)[.日]?": "$1-$2-$3",
    r"^(\d\d?)-(\d\d?)-": "$1/$2/",
    r"(\d)(?:T|(?:st|nd|rd|th)?,? +)": "$1 ",
    r" ?(?:Z|UTC|GMT)$": "",
}
_YEAR_1800 = -5_364_662_400
STARS = "^[★☆⭐½][★☆⭐½\ufe0f ]*$"
_OUT_OF = r"(?i)^(\d+(?:[.,]\d+)?)((?: ?/ ?| out of )(?:5|10|20|100)(?: stars)?| stars?)$"
MARK = f"{_OUT_OF}|{STARS}"
"""A rating as a page shows it."""


def bare_marks(text: pl.Series) -> pl.Series:
    """Respell `★★★★☆`, `4 stars` and `4/5` as `4`, unless they are out of different numbers."""
    parts = text.str.extract_groups(_OUT_OF).struct.unnest()
    marks, tops = parts.to_series(0), parts.to_series(1).str.extract(r"(\d+)")
    stars = text.str.count_matches("[★⭐]") + text.str.count_matches("½") / 2
    text = stars.cast(pl.String).zip_with(text.str.contains(STARS).fill_null(False), text)
    return marks.fill_null(text) if tops.drop_nulls().n_unique() < 2 else text


def with_points(text: pl.Series, decimal_mark: str | None) -> tuple[pl.Series, pl.Series]:
    """Respell numbers with a decimal point and no grouping, by what the whole column shows.

    `decimal_mark` is the table's, if it is known. The second result has the rows in which a mark
    could part either decimals or thousands.
    """
    text = text.str.normalize("NFKC").str.replace("−", "-")
    text = text.str.replace_all(r"(\d)[ '’](\d{3})", "$1$2")
    by_commas = text.str.contains(_GROUPED.format(group=",", point="."))
    by_points = text.str.contains(_GROUPED.format(group=".", point=","))
    commas = text.str.contains(r"^[-+\d.]*,\d+(?:[eE][-+]?\d+)?$")
    points = text.str.contains(r"\.\d|,.*,") & ~by_points
    no_rows = commas.clear().arg_true()
    if (commas & ~by_commas).any() or (decimal_mark == "," and not points.any()):
        if not points.any():
            text = text.str.replace_all(".", "", literal=True).zip_with(by_points, text)
        return text.str.replace(",", "."), no_rows
    if commas.any() and not points.any():
        return text, commas.arg_true()
    beside_whole = by_points.any() and text.str.contains(r"^-?\d+$").any()
    if decimal_mark is None and beside_whole and not points.any():
        return text, by_points.arg_true()
    return text.str.replace_all(",", "").zip_with(by_commas, text), no_rows


def parse_dates(text: pl.Series, days: tuple[str, ...] = CLEAR_DAYS) -> pl.Series:
    """Return epoch seconds for each cell that is one of these forms of `days`, with any time."""
    times = pl.Series(dtype=pl.Float64).extend_constant(None, len(text))
    if not len(left := text.is_not_null().arg_true()):
        return times
    for old, new in _RESPELLINGS.items():
        text = text.str.replace_all(old, new)
    forms = [day + clock for day in days for clock in _CLOCKS]
    while len(left):  # a form is tried on all only if it fits one of the next few
        few = text.gather(left.head(100))
        form = next((form for form in forms if parse_form(few, form).count()), None)
        if form is None:
            break
        found = parse_form(text.gather(left), form)
        times.scatter(left, found)
        left = left.filter(found.is_null())
    return times


def parse_form(text: pl.Series, form: str) -> pl.Series:
    """Return epoch seconds for each cell that has just this `form`."""
    # Polars would multiply by the reciprocal, giving one instant two values in the last bit.
    found = text.str.to_datetime(form, time_unit="us", strict=False).dt.epoch("us").to_numpy() / 1e6
    found[found < _YEAR_1800] = np.nan  # %Y also accepts `24`
    return pl.Series(found, nan_to_null=True)
