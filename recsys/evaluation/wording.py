"""An evaluation in words and in tables, for the terminal and for the report."""

from typing import Any

from recsys.compute.spectrum import Spectrum

Result = dict[str, Any]
Rows = tuple[list[str], list[list[str]]]

Table = tuple[str, str, Rows]
"""A title, a sentence, and the header with its rows."""

_SPLITS = {
    "test": "from the test file",
    "random": "held out at random",
    "folds": "held out fold by fold",
    "time": "that are each user's latest tenth",
    "last": "that are each user's last",
    "date": "from the cutoff on",
    "basket": "of held-out baskets",
    "newcomers": "of users who were left out of training, after 20 of theirs were given",
}
_ORDERS = {
    "score": "ranked by what comes next, where there are dates",
    "taste": "ranked by taste, in which the whole history counts alike",
    "prediction": "ranked by predicted rating",
}
_BASKETS = {"alone": "the basket alone", "with_customer": "with the customer"}
_SHARES = (
    "coverage80",
    "catalogue_coverage",
    "hit_rate",
    "bestsellers",
    "top_tenth",
    "top_tenth_new",
)


def contenders(result: Result) -> dict[str, Result]:
    """By the name to show: our own scores, then each rival's, then each baseline's."""
    ours = {
        f"{row['solver']}, rank {row['rank']}" if row["solver"] else "recsys": row
        for row in result.get("solvers", [result])
    }
    if "solvers" in result and (added := _added(result)):
        ours = {f"{result['solver']} with {added}": result} | ours
    if "baskets" in result:
        ours = {f"recsys, {_BASKETS[name]}": row for name, row in result["baskets"].items()}
    baselines = {_label(name): row for name, row in result["baselines"].items()}
    theirs = {
        f"{name} (rival)" if name in ours | baselines else name: row
        for name, row in result.get("rivals", {}).items()
    }
    return ours | theirs | baselines


def headline(result: Result) -> str:
    count, which = result["test_events"], _SPLITS[result["split"]]
    what = "ratings" if count == result["test_ratings"] else "events"
    words = f"Scored on {count:,} {what} {which}; ± is one standard error."
    if result.get("share_of_users", 1) < 1:
        words += f" To be quick, only {result['share_of_users']:.0%} of the users took part."
    if both := result.get("also_in_training"):
        words += f" {both:,} of those pairs are in the training data too, which flatters the RMSE."
    return words


def tables(result: Result) -> list[Table]:
    k, rows, found = result["k"], contenders(result), []
    if result["rmse"] is not None:
        headings = {"rmse": "RMSE", "mae": "MAE", "coverage80": "in 80% range"}
        found.append(("Ratings", _ratings_words(result), _scores(rows, headings)))
    headings = {f"ndcg{k}": f"NDCG@{k}", f"recall{k}": f"recall@{k}", "hit_rate": "hit rate"}
    headings |= {"novelty": "novelty", "catalogue_coverage": "catalogue"}
    found.append(("Lists", lists_words(result), _scores(rows, headings)))
    if "newcomers" in result:
        headings = {"rmse": "RMSE", "coverage80": "in 80% range", f"ndcg{k}": f"NDCG@{k}"}
        headings |= {f"popularity_ndcg{k}": "popularity's", "bestsellers": "picks in the top 50"}
        steps = {str(row["ratings"]): row for row in result["newcomers"]}
        words = "What a new user gets for the first few that they give, with no retraining."
        found.append(("Newcomers", words, _scores(steps, headings, "given")))
    if audiences := result.get("audiences"):
        rows = {"recsys": audiences} | {_label(n): row for n, row in audiences["baselines"].items()}
        headings = {"top_tenth": "of all buyers", "top_tenth_new": "of new buyers"}
        found.append(("Audiences", _audience_words(audiences), _scores(rows, headings)))
    return found


def lists_words(result: Result) -> str:
    """Which lists were scored, and how they did against any rivals."""
    k, count = result["k"], result["scored_users"]
    if result["split"] == "basket":
        words = f"Top {k} for {count:,} baskets, each with one item hidden for the list to find."
    elif not count:
        return "No trained user has a relevant test item, so the lists cannot be scored."
    else:
        which = "that may repeat what was had" if result["again"] else "of new items"
        words = f"Top {k} {which}, for {count:,} users, {_ORDERS[result['order']]}."
    words += f" Variety is {result['variety']:g}."
    if als := result["baselines"].get("implicit_als"):
        words += _sample_words(als["settings"])
    return words + "".join(_rival_words(*rival) for rival in result.get("rivals", {}).items())


def _audience_words(scored: Result) -> str:
    words = (
        f"The share of an item's buyers in the next {scored['days']} days who are in the top tenth "
        f"of its audience, for {scored['items']:,} well-known items. The chances expected "
        f"{scored['expected_over_actual']:.2f} times as many buyers as there were."
    )
    if scored["returning_auc"] is not None:
        words += (
            f" For who comes back at all, their AUC is {scored['returning_auc']:.3f}, against "
            f"{scored['recency_auc']:.3f} for the days since the last event."
        )
    return words


def _added(result: Result) -> str:
    return " and ".join(part for part in ("drift", "neighbours") if result.get(part))


def _ratings_words(result: Result) -> str:
    words = "Lower errors are better."
    if "solvers" in result:
        return f"{words} A solver with a rank is scored by its factors alone."
    return f"{words} The model adds {added} to its factors." if (added := _added(result)) else words


def _label(baseline: str) -> str:
    return "implicit's ALS" if baseline == "implicit_als" else baseline.replace("_", " ")


def _sample_words(settings: Result) -> str:
    limits = [
        words.format(settings[key])
        for key, words in [
            ("share_of_events", "learned from {:.0%} of the events"),
            ("share_of_lists", "made {:.0%} of the lists"),
        ]
        if settings[key] < 1
    ]
    return f" To bound its time, implicit's ALS {' and '.join(limits)}." if limits else ""


def _rival_words(name: str, theirs: Result) -> str:
    verdict = "ahead of" if theirs["low"] > 0 else "behind"
    if theirs["low"] <= 0 <= theirs["high"]:
        verdict = "not clearly ahead of or behind"
    relative = "" if theirs["relative_lift"] is None else f", or {theirs['relative_lift']:+.1%}"
    words = (
        f" recsys is {verdict} {name}: its NDCG differs by {theirs['lift']:+.4f}{relative} "
        f"(95% interval {theirs['low']:+.4f} to {theirs['high']:+.4f})."
    )
    if missing := theirs["users_without_list"]:
        words += f" But {name} has no list for {missing:,} of the users, who count as misses."
    return words


def _scores(rows: dict[str, Result], headings: dict[str, str], corner: str = "") -> Rows:
    cells = [[name, *(_figure(row, key) for key in headings)] for name, row in rows.items()]
    return [corner, *headings.values()], [line for line in cells if any(line[1:])]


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
    return str(Spectrum(**spectrum))


def _figure(row: Result, key: str) -> str:
    value, error = row[key], row["stderr"].get(key)
    if value is None:
        return ""
    if key == "novelty":
        return f"{value:.1f}"
    if key in _SHARES:
        return f"{value:.1%}" + (f" ±{error:.1%}" if error is not None else "")
    return f"{value:.4f}" + (f" ±{error:.4f}" if error is not None else "")
