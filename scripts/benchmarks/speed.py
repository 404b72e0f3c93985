"""Fit time against RMSE, and each speed target as a ratio to a peer in the same run."""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import click, peers
from benchmarks.measure import RECSYS, Split, alone, command, print_markdown, timed
from recsys import Ratings, Recommender
from recsys.completion.problem import Problem
from recsys.completion.solvers import SOLVERS
from recsys.linalg.threads import using_threads

QUICK_FITS = [(8, 3, 24), (12, 3, 32), (16, 4, 48), (24, 5, 64), (32, 8, 112), (32, 15, 112)]
"""Rank, sweeps and features."""
Row = dict[str, Any]


def run(split: Split, with_myfm: bool, repeats: int, chart: Path | None) -> None:
    fits = list(_fits(split, with_myfm, repeats))
    print_markdown(
        ["Fit", "Seconds", "RMSE", "Peak GB"],
        [
            (r["name"], f"{r['seconds']:.2f}", f"{r['rmse']:.4f}", f"{r['memory']:.2f}")
            for r in fits
        ],
    )
    if chart:
        _draw(fits, chart)
    with tempfile.TemporaryDirectory() as folder:
        print_markdown(
            ["Work", "Seconds", "Against", "Seconds", "Ratio"],
            (
                (work, f"{own:.3g}", against, f"{other:.3g}", _ratio(own, other))
                for work, own, against, other in _contests(split, fits, repeats, Path(folder))
            ),
        )


def _fits(split: Split, with_myfm: bool, repeats: int) -> Iterator[Row]:
    entries: list[tuple[str, Callable[..., peers.Fit], Row]] = [
        (
            f"recsys, rank {k}, {s} sweeps, {e} features",
            peers.ours,
            {"rank": k, "sweeps": s, "features": e},
        )
        for k, s, e in QUICK_FITS
    ]
    entries += [
        ("recsys, rank by cross-validation", peers.ours, {}),
        ("Surprise SVD", peers.surprise, {}),
        ("cmfrec", peers.cmfrec, {}),
        ("cmfrec, tuned", peers.cmfrec, peers.CMFREC_TUNED),
    ]
    if with_myfm:
        entries.append(("myFM", peers.myfm, {"rank": 32}))
    for name, prepare, settings in entries:
        print(f"Fitting {name}...", file=sys.stderr)
        (seconds, rmse), memory = alone(
            _fit, split, prepare, settings, 1 if name == "myFM" else repeats
        )
        yield {"name": name, "seconds": seconds, "rmse": rmse, "memory": memory}


def _fit(
    split: Split, prepare: Callable[..., peers.Fit], settings: Row, repeats: int
) -> tuple[float, float]:
    train, test = split.load()
    seconds, predict = timed(prepare(train, **settings), repeats)
    return seconds, peers.rmse(predict, train, test)


def _contests(
    split: Split, fits: list[Row], repeats: int, folder: Path
) -> Iterator[tuple[str, float, str, float]]:
    def seconds(work: Callable[[], Any], times: int = 1) -> float:
        return timed(work, times * repeats)[0]

    named = {row["name"]: row for row in fits}
    for peer in (named[name] for name in ("cmfrec, tuned", "myFM") if name in named):
        enough = [r["seconds"] for r in fits if "recsys" in r["name"] and r["rmse"] <= peer["rmse"]]
        yield (
            f"Reach RMSE {peer['rmse']:.4f}",
            min(enough, default=np.inf),
            peer["name"],
            peer["seconds"],
        )

    train, path = split.load()[0], folder / "model.recsys"
    items = ("--items", split.items) if split.items else ()
    whole = seconds(lambda: command(*RECSYS, "train", split.train, *items, "--model", path))
    yield "A whole `recsys train`", whole, "one Surprise SVD fit", named["Surprise SVD"]["seconds"]
    kernels = sys.executable, "-c", "import recsys.linalg.kernels, recsys.linalg.cells"
    cold, warm = (
        timed(lambda: command(*kernels, NUMBA_CACHE_DIR=str(folder)), 1)[0] for _ in range(2)
    )
    yield "Compiling, once", cold - warm, "a whole `recsys train`", whole

    model = Recommender.load(path)
    batch = peers.implicit_lists(train, factors=64)
    yield (
        "Top 10 for every user",
        seconds(lambda: list(model.recommend_all()), 3),
        "`implicit`, 64 factors",
        seconds(batch, 3),
    )
    one = seconds(
        lambda: command(*RECSYS, "recommend", "--user", model.users[0], "--model", path), 3
    )
    start = seconds(lambda: command(sys.executable, "-c", "import polars, scipy.sparse"), 3)
    yield "`recsys recommend --user`", one, "importing polars and `scipy.sparse`", start

    taste, films = model.taste(), iter(model.items["item"])

    def rate_and_list() -> None:
        taste.rate(next(films), model.scale[1])
        taste.recommend()

    refit = seconds(peers.ours(train, rank=model.rank))
    yield "A new rating and a top 10", seconds(rate_and_list, 10), "a refit of the factors", refit

    sweep = _sweep(train, "bayes", 32)
    long, short = (
        seconds(peers.cmfrec(train, k=32, niter=n, finalize_chol=False)) for n in (22, 2)
    )
    yield "A sweep at rank 32", sweep, "a cmfrec iteration", (long - short) / 20
    yield (
        "A sweep on two threads",
        _sweep(train, "bayes", 32, 2),
        "one thread",
        _sweep(train, "bayes", 32, 1),
    )
    yield "A `cd` sweep at rank 256", _sweep(train, "cd", 256), "rank 32", _sweep(train, "cd", 32)
    clicks = click.measure(path)
    yield "A rating click in the app", clicks["click"], "a one-button page", clicks["one_button"]
    yield (
        "The same",
        clicks["click"],
        "that page with the app's settings",
        clicks["one_button_tuned"],
    )


def _sweep(train: Ratings, solver: str, rank: int, threads: int | None = None) -> float:
    marks: list[float] = []
    with using_threads(threads):
        problem = Problem(train.matrix, sweeps=30 if solver == "bayes" else 8)
        SOLVERS[solver].fit(problem, rank, 15.0, lambda done: marks.append(time.perf_counter()))
    return float(np.median(np.diff(marks)))


def _ratio(own: float, other: float) -> str:
    return f"{other / own:.3g}× faster" if own < other else f"{own / other:.3g}× the time"


def _draw(fits: list[Row], path: Path) -> None:
    import altair as alt

    rows = [row | {"ours": row["name"].startswith("recsys")} for row in fits]
    rows[len(QUICK_FITS)]["name"] = "recsys, nothing tuned"
    base = alt.Chart(alt.Data(values=rows), width=560, height=280).encode(
        x=alt.X("seconds:Q", title="Seconds to fit")
        .scale(type="log", padding=30)
        .axis(values=[0.1, 1, 10, 100, 1000]),
        y=alt.Y("rmse:Q", title="Test RMSE (lower is better)").scale(zero=False, padding=12),
        color=alt.Color("ours:N", legend=None).scale(
            domain=[True, False], range=["#0f766e", "#64748b"]
        ),
    )
    line = base.mark_line().transform_filter("datum.ours")
    labels = (
        base.mark_text(dy=-12)
        .encode(text="name:N")
        .transform_filter("indexof(datum.name, 'sweeps') < 0")
    )
    (line + base.mark_circle(size=70, opacity=1) + labels).save(path)
