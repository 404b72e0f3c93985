"""An evaluation as one page of charts."""

from pathlib import Path

from recsys.charts import Chart, section, table, write_page
from recsys.evaluation.wording import (
    Result,
    headline,
    newcomers_table,
    scores_table,
    spectrum_words,
)


def write_report(result: Result, path: str | Path) -> None:
    """Write what `evaluate` returned as one HTML page that opens offline."""
    words = "Lower is better for RMSE and MAE, and higher for the lists."
    sections = [section("Scores", words, table(*scores_table(result)), wide=True)]
    if "newcomers" in result:
        words = "What a new user gets for their first ratings, with no retraining."
        sections.append(section("Newcomers", words, table(*newcomers_table(result)), wide=True))
    if len(result["cv"]) > 1:
        sections.append(_rank_curve(result["cv"], result["rank"]))
    sections += [
        _calibration(result["calibration"]),
        _errors("user", "activity", result["by_user_activity"]),
        _errors("item", "popularity", result["by_item_popularity"]),
        _scree(result["spectrum"]),
    ]
    write_page(path, "How well the model predicts", headline(result), sections)


def _rank_curve(curve: list[Result], rank: int) -> str:
    ranks, errors = ([row[key] for row in curve] for key in ("rank", "rmse"))
    chart = Chart("rank", "validation RMSE", ranks, errors)
    chart.line(ranks, errors, "held out from the training ratings")
    chart.line((rank, rank), (min(errors), max(errors)), f"chosen: {rank}", dashed=True)
    return section("Rank", "The smallest rank that is as good as the best is chosen.", chart.svg())


def _calibration(tenths: list[Result]) -> str:
    predicted, actual = ([row[key] for row in tenths] for key in ("prediction", "rating"))
    ends = min(predicted + actual), max(predicted + actual)
    chart = Chart("mean prediction", "mean rating", ends, ends)
    chart.line(predicted, actual, "each tenth of the test ratings")
    chart.line(ends, ends, "perfect", dashed=True)
    return section("Calibration", "Predictions should be right on average.", chart.svg())


def _errors(whose: str, what: str, bands: list[Result]) -> str:
    places = range(len(bands))
    own, biases = ([row[key] for row in bands] for key in ("rmse", "biases"))
    chart = Chart(f"the {whose}'s training ratings", "test RMSE", places, own + biases)
    chart.line(places, own, "model")
    chart.line(places, biases, "biases")
    ticks: dict[float, str] = {at: row["training_ratings"] for at, row in enumerate(bands)}
    words = f"How the error depends on what is known of the {whose}."
    return section(f"Errors by {whose} {what}", words, chart.svg(ticks))


def _scree(spectrum: Result) -> str:
    values, floor = spectrum["singular_values"], spectrum["permutation_floor"]
    places = range(1, len(values) + 1)
    chart = Chart("component", "singular value", places, [0, floor, *values])
    chart.line(places, values, "ratings less biases")
    chart.level(floor, "permutation floor")
    if spectrum["bernstein_floor"] <= values[0]:
        chart.level(spectrum["bernstein_floor"], "Bernstein bound")
    return section("Signal and noise", spectrum_words(spectrum), chart.svg())
