"""An evaluation in words and in tables, for the terminal and for the report."""

from typing import Any

Result = dict[str, Any]
Rows = tuple[list[str], list[list[str]]]

_HEADINGS = {
    "rmse": "RMSE",
    "mae": "MAE",
    "coverage80": "in 80% range",
    "ndcg10": "NDCG@10",
    "recall10": "recall@10",
    "catalogue_coverage": "catalogue",
}
_SPLITS = {
    "test": "from the test file",
    "random": "held out at random",
    "folds": "held out fold by fold",
    "time": "that are each user's latest",
    "newcomers": "of users who were left out of training, after 20 of theirs were given",
}


def contenders(result: Result) -> dict[str, Result]:
    """Each solver's scores, then each baseline's."""
    solvers = {
        f"{row['solver']}, rank {row['rank']}": row for row in result.get("solvers", [result])
    }
    return solvers | {name.replace("_", " "): row for name, row in result["baselines"].items()}


def headline(result: Result) -> str:
    count, which = result["test_ratings"], _SPLITS[result["split"]]
    words = f"Scored on {count:,} ratings {which}; ± is one standard error."
    if both := result.get("also_in_training"):
        words += f" {both:,} of those pairs are in the training data too, which flatters the RMSE."
    return words


def scores_table(result: Result) -> Rows:
    rows = [
        [name, *(_figure(row, key) for key in _HEADINGS)]
        for name, row in contenders(result).items()
    ]
    return ["", *_HEADINGS.values()], rows


def newcomers_table(result: Result) -> Rows:
    keys = ("rmse", "coverage80", "ndcg10", "popularity_ndcg10")
    rows = [
        [str(row["ratings"]), *(_figure(row, key) for key in keys)] for row in result["newcomers"]
    ]
    return ["ratings given", "RMSE", "in 80% range", "NDCG@10", "popularity's"], rows


def bands_table(bands: list[Result], whose: str) -> Rows:
    rows = [
        [
            row["training_ratings"],
            f"{row['test_ratings']:,}",
            f"{row['rmse']:.4f}",
            f"{row['biases']:.4f}",
        ]
        for row in bands
    ]
    return [f"{whose}'s training ratings", "test ratings", "RMSE", "biases' RMSE"], rows


def spectrum_words(spectrum: Result) -> str:
    values = spectrum["singular_values"]
    words = (
        f"Of the top {len(values)} singular values (the largest is {values[0]:.3g}), "
        f"{spectrum['above_permutation']} stand above the permutation floor of "
        f"{spectrum['permutation_floor']:.3g}, and {spectrum['above_bernstein']} above the "
        f"matrix Bernstein bound of {spectrum['bernstein_floor']:.3g}. Cross-validation can find "
        "useful factors below both. "
    )
    if not spectrum["bounded_rank"]:
        return words + "At that noise, the Davis–Kahan and Frobenius bounds say nothing."
    return words + (
        f"The rank-{spectrum['bounded_rank']} subspace is within {spectrum['subspace_bound']:.3g} "
        "of the true one, and the estimate within "
        f"{spectrum['frobenius_bound']:.3g} in Frobenius norm."
    )


def _figure(row: Result, key: str) -> str:
    value, error = row[key], row["stderr"].get(key)
    if value is None:
        return ""
    if "coverage" in key:
        return f"{value:.1%}" + (f" ±{error:.1%}" if error is not None else "")
    return f"{value:.4f}" + (f" ±{error:.4f}" if error is not None else "")
