"""Trials summed up as plain numbers."""

from typing import Any

import numpy as np
import polars as pl

from recsys.evaluation.metrics import mean_and_error, rmse_and_error
from recsys.evaluation.trial import Lists, Trial

METRICS = ("rmse", "mae", "coverage80", "ndcg10", "recall10", "catalogue_coverage")
_BANDS = (0, 1, 5, 20, 50, 100, 300, 1000)
_COVERED = pl.col("rating").is_between("low", "high")


def summarise(trials: list[Trial]) -> dict[str, Any]:
    """The model's metrics and each baseline's, pooled over the trials."""
    rows = pl.concat(trial.predictions for trial in trials)
    covered = {"coverage80": mean_and_error(rows.select(_COVERED).to_series().to_numpy())}
    own = _errors(rows, "prediction") | covered | _lists([trial.lists for trial in trials])
    baselines = {name: _errors(rows, name) for name in ("global_mean", "biases")}
    baselines["popularity"] = _lists([trial.popular_lists for trial in trials])
    return {
        **_metrics(own),
        "test_ratings": len(rows),
        "baselines": {name: _metrics(scores) for name, scores in baselines.items()},
        "by_user_activity": _by_count(rows, "user_ratings"),
        "by_item_popularity": _by_count(rows, "item_ratings"),
        "calibration": _calibration(rows),
    }


def _metrics(scores: dict[str, Any]) -> dict[str, Any]:
    """Every metric and its standard error, or None where it does not apply."""
    pairs = {name: scores.get(name, (None, None)) for name in METRICS}
    errors = {name: error for name, (_, error) in pairs.items()}
    return {name: value for name, (value, _) in pairs.items()} | {"stderr": errors}


def _errors(rows: pl.DataFrame, column: str) -> dict[str, Any]:
    errors = (rows[column] - rows["rating"]).to_numpy()
    return {"rmse": rmse_and_error(errors), "mae": mean_and_error(np.abs(errors))}


def _lists(lists: list[Lists]) -> dict[str, Any]:
    coverage = float(np.mean([part.catalogue_coverage for part in lists]))
    scores: dict[str, Any] = {"catalogue_coverage": (coverage, None)}
    if len(gains := np.concatenate([part.ndcg for part in lists])):
        scores["ndcg10"] = mean_and_error(gains)
        scores["recall10"] = mean_and_error(np.concatenate([part.recall for part in lists]))
    return scores


def _by_count(rows: pl.DataFrame, column: str) -> list[dict[str, Any]]:
    bands = []
    for least, limit in zip(_BANDS, [*_BANDS[1:], np.inf], strict=True):
        band = rows.filter(pl.col(column).is_between(least, limit, closed="left"))
        if len(band):
            name = f"{least}+" if limit == np.inf else f"{least}–{limit - 1}" if least else "0"
            rmse, stderr = _errors(band, "prediction")["rmse"]
            bands.append(
                {
                    "training_ratings": name,
                    "test_ratings": len(band),
                    "rmse": rmse,
                    "stderr": stderr,
                    "biases": _errors(band, "biases")["rmse"][0],
                    "coverage80": band.select(_COVERED.mean()).item(),
                }
            )
    return bands


def _calibration(rows: pl.DataFrame) -> list[dict[str, Any]]:
    """The mean prediction and rating in each tenth of the test ratings, by prediction."""
    tenth = (pl.int_range(pl.len()) * 10 // pl.len()).alias("tenth")
    groups = rows.sort("prediction", maintain_order=True).group_by(tenth, maintain_order=True)
    means = groups.agg(pl.mean("prediction", "rating"), coverage80=_COVERED.mean())
    return means.drop("tenth").to_dicts()
