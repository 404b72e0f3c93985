"""Trials summed up as plain numbers."""

from typing import Any

import numpy as np
import polars as pl

from recsys.evaluation.judging import ListScores, mean_and_error, rmse_and_error
from recsys.evaluation.trial import Trial

Z95 = 1.959963984540054
_BANDS = (0, 1, 5, 20, 50, 100, 300, 1000)
_COVERED = pl.col("rating").is_between("low", "high")


def metric_names(k: int) -> tuple[str, ...]:
    of_lists = (f"ndcg{k}", f"recall{k}", "hit_rate", "novelty", "catalogue_coverage")
    return ("rmse", "mae", "coverage80", *of_lists)


def summarise(trials: list[Trial], k: int) -> dict[str, Any]:
    """The model's metrics and each baseline's, pooled over the trials."""
    own, baselines, last = _lists([trial.own for trial in trials], k), {}, trials[-1]
    result: dict[str, Any] = {
        "test_events": sum(trial.events for trial in trials),
        "test_ratings": 0,
        "scored_users": sum(len(trial.own.ndcg) for trial in trials),
        "by_user_activity": [],
        "by_item_popularity": [],
        "calibration": [],
    }
    if rated := [trial.predictions for trial in trials if trial.predictions is not None]:
        rows = pl.concat(rated)
        own |= _errors(rows, "prediction")
        own["coverage80"] = mean_and_error(rows.select(_COVERED).to_series().to_numpy())
        baselines = {name: _errors(rows, name) for name in ("global_mean", "biases")}
        result["test_ratings"], result["calibration"] = len(rows), _calibration(rows)
        result["by_user_activity"] = _by_count(rows, "user_ratings")
        result["by_item_popularity"] = _by_count(rows, "item_ratings")
    for name in last.baselines:
        baselines[name] = _lists([t.baselines[name] for t in trials if name in t.baselines], k)
    result["baselines"] = {name: _metrics(row, k) for name, row in baselines.items()}
    if last.implicit:
        result["baselines"]["implicit_als"]["settings"] = last.implicit
        if last.implicit["share_of_lists"] < 1:  # fewer lists cover less
            result["baselines"]["implicit_als"]["catalogue_coverage"] = None
    if last.baskets:
        result["baskets"] = {n: _metrics(_lists([v], k), k) for n, v in last.baskets.items()}
    if last.rivals:
        result["rivals"] = {
            name: _metrics(_lists([theirs], k), k)
            | _lift(last.own.ndcg, theirs.ndcg)
            | {"users_without_list": missing}
            for name, (theirs, missing) in last.rivals.items()
        }
    return _metrics(own, k) | result


def _lift(ours: np.ndarray, theirs: np.ndarray) -> dict[str, float | None]:
    """Our NDCG less theirs, with a 95% interval from the differences user by user."""
    lift, error = mean_and_error(ours - theirs)
    relative = lift / float(theirs.mean()) if theirs.any() else None
    return {
        "lift": lift,
        "low": lift - Z95 * error,
        "high": lift + Z95 * error,
        "relative_lift": relative,
    }


def _metrics(scores: dict[str, Any], k: int) -> dict[str, Any]:
    """Every metric and its standard error, or None where it does not apply."""
    pairs = {name: scores.get(name, (None, None)) for name in metric_names(k)}
    errors = {name: error for name, (_, error) in pairs.items()}
    return {name: value for name, (value, _) in pairs.items()} | {"stderr": errors}


def _errors(rows: pl.DataFrame, column: str) -> dict[str, Any]:
    errors = (rows[column] - rows["rating"]).to_numpy()
    return {"rmse": rmse_and_error(errors), "mae": mean_and_error(np.abs(errors))}


def _lists(parts: list[ListScores], k: int) -> dict[str, Any]:
    recall = np.concatenate([part.recall for part in parts])
    each = {
        f"ndcg{k}": np.concatenate([part.ndcg for part in parts]),
        f"recall{k}": recall,
        "hit_rate": recall > 0,
        "novelty": np.concatenate([part.novelty for part in parts]),
    }
    coverage = float(np.mean([part.catalogue_coverage for part in parts]))
    scores = {name: mean_and_error(values) for name, values in each.items() if len(values)}
    return scores | {"catalogue_coverage": (coverage, None)}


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
