"""Numbers as people write them: with decimal commas, thousands marks and wide digits."""

import polars as pl

_GROUPED = r"^[-+]?[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+(?:[{point}]\d*)?$"


def with_points(text: pl.Series, decimal_mark: str | None) -> pl.Series | int:
    """Numbers with a decimal point and no grouping, by what the whole column shows.

    `decimal_mark` is the table's, if it is known. Where a mark could part either decimals or
    thousands, the result is the first such row.
    """
    text = text.str.normalize("NFKC").str.replace("−", "-")
    text = text.str.replace_all(r"(\d)[ '’](\d{3})", "$1$2")
    by_commas = text.str.contains(_GROUPED.format(group=",", point="."))
    by_points = text.str.contains(_GROUPED.format(group=".", point=","))
    commas = text.str.contains(r"^[-+\d.]*,\d+(?:[eE][-+]?\d+)?$")
    points = text.str.contains(r"\.\d|,.*,") & ~by_points
    if (commas & ~by_commas).any() or (decimal_mark == "," and not points.any()):
        if not points.any():
            text = text.str.replace_all(".", "", literal=True).zip_with(by_points, text)
        return text.str.replace(",", ".")
    if commas.any() and not points.any():
        return commas.arg_true()[0]
    beside_whole = by_points.any() and text.str.contains(r"^-?\d+$").any()
    if decimal_mark is None and beside_whole and not points.any():
        return by_points.arg_true()[0]
    return text.str.replace_all(",", "").zip_with(by_commas, text)
