"""An evaluation as one page of charts."""

from collections.abc import Iterator
from pathlib import Path

from recsys import charts
from recsys.charts import Section
from recsys.evaluation.wording import (
    Result,
    headline,
    spectrum_words,
    tables,
)


def write_report(result: Result, path: str | Path) -> None:
    """Write an evaluation as one page of tables and charts that opens offline.

    Args:
        result: What `evaluate` returned.
        path: A file whose name ends in .html.
    """
    sections = [Section(title, words, rows, wide=True) for title, words, rows in tables(result)]
    sections += _charts(result)
    charts.write_page(path, "How well the model predicts", headline(result), sections)


def _charts(result: Result) -> Iterator[Section]:
    """Each needs ratings, so events without any have none."""
    if len(result["cv"]) > 1:
        words = "The smallest rank that is as good as the best is chosen."
        yield Section("Rank", words, charts.rank_curve(result["cv"], result["rank"]))
    if tenths := result["calibration"]:
        words = "Predictions should be right on average."
        yield Section("Calibration", words, charts.calibration(tenths))
    for whose, what in ("user", "activity"), ("item", "popularity"):
        if bands := result[f"by_{whose}_{what}"]:
            words = f"How the error depends on what is known of the {whose}."
            yield Section(f"Errors by {whose} {what}", words, charts.errors_by_count(bands, whose))
    if spectrum := result["spectrum"]:
        floors = spectrum["permutation_floor"], spectrum["bernstein_floor"]
        chart = charts.singular_values(spectrum["singular_values"], *floors)
        yield Section("Signal and noise", spectrum_words(spectrum), chart)
