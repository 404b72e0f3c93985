"""Fit time against RMSE, and each speed target as a ratio to a peer in the same run."""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import click, peers
from benchmarks.measure import (
    RECSYS,
    Split,
    Timer,
    alone,
    command,
    in_turns,
    print_markdown,
    timed,
    timer,
)
from recsys import Events, Recommender
from recsys.completion.problem import Problem
from recsys.completion.solvers import SOLVERS
from recsys.compute.threads import using_threads

QUICK_FITS = [(8, 3, 24), (16, 4, 32), (25, 5, 48), (32, 8, 112)]
"""Rank, sweeps and features."""
CALLS = 300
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
                for work, against, own, other in _contests(split, fits, repeats, Path(folder))
            ),
        )


def _fits(split: Split, with_myfm: bool, repeats: int) -> Iterator[Row]:
    entries: list[tuple[str, Callable[..., peers.Fit], Row]] = [
        (
            f"recsys, rank {k}, {s} sweeps, {e} features, plain",
            peers.ours,
            {"rank": k, "sweeps": s, "features": e, "plain": True},
        )
        for k, s, e in QUICK_FITS
    ]
    entries += [
        ("recsys, defaults", peers.ours, {}),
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
) -> Iterator[tuple[str, str, float, float]]:
    """Our work, what it is set against, and the seconds of each."""
    named = {row["name"]: row for row in fits}
    for peer in (named[name] for name in ("cmfrec, tuned", "myFM") if name in named):
        enough = [r["seconds"] for r in fits if "recsys" in r["name"] and r["rmse"] <= peer["rmse"]]
        work = f"Reach RMSE {peer['rmse']:.4f}"
        yield work, peer["name"], min(enough, default=np.inf), peer["seconds"]

    train, path = split.load()[0], folder / "model.recsys"
    items = ("--items", split.items) if split.items else ()
    training = (*RECSYS, "train", split.train, *items, "--model", path)
    ours = timer(command, *training)
    whole, other = in_turns(ours, timer(peers.surprise(train)), repeats)
    yield "A whole `recsys train`", "one Surprise SVD fit", whole, other
    train.frame()["user", "item", "rating"].write_csv(plain := folder / "ratings.csv")
    theirs = timer(command, sys.executable, "-c", peers.SURPRISE_PROCESS, plain)
    yield "The same", "Surprise's SVD as a whole process", *in_turns(ours, theirs, repeats)
    cold = timer(command, *training, NUMBA_CACHE_DIR=str(folder))()
    yield "The first, which compiles", "a later one", cold, whole

    for work, against, ours, theirs in _pairs(train, path):
        yield work, against, *in_turns(ours, theirs, repeats)

    clicks = click.measure(path)
    yield "A rating click in the app", "a one-button page", clicks["click"], clicks["one_button"]
    yield "The same", "that page with the app's settings", clicks["click"], clicks["tuned"]


def _pairs(train: Events, path: Path) -> Iterator[tuple[str, str, Timer, Timer]]:
    model = Recommender.load(path)
    taste, films = model.taste(), iter(model.items["item"])
    long, short = (timer(peers.cmfrec(train, k=32, niter=n, finalize_chol=False)) for n in (22, 2))
    als, pattern = peers.implicit(train, factors=64)
    rows = np.random.default_rng(0).choice(len(model.users), CALLS)
    users, item = model.users.gather(rows).to_list(), model.items["item"][0]
    own_rows = [(int(row), pattern[row]) for row in rows]

    def rate_and_list() -> None:
        taste.rate(next(films), model.mean)
        taste.recommend()

    def sweep(solver: str, rank: int, threads: int | None = None) -> Timer:
        return lambda: _sweep(train, solver, rank, threads)

    def each(call: Callable[[Any], object], arguments: list[Any]) -> Timer:
        return lambda: timer(lambda: [call(argument) for argument in arguments])() / len(arguments)

    one, everyone = each(model.recommend, users), timer(lambda: list(model.recommend_all()))
    recalculated = each(lambda own: als.recommend(*own, recalculate_user=True), own_rows)
    yield "One user's list", "`implicit` with `recalculate_user`", one, recalculated
    yield "`predict` for one pair", "one list", each(lambda u: model.predict((u, item)), users), one
    batch = timer(als.recommend, np.arange(len(model.users)), pattern)
    yield "Top 10 for every user", "`implicit`, 64 factors", everyone, batch
    explained = timer(lambda: list(model.recommend_all(explain=True)))
    yield "The same with reasons", "without", explained, everyone
    yield (
        "`recsys recommend --user`",
        "importing polars and `scipy.sparse`",
        timer(command, *RECSYS, "recommend", "--user", model.users[0], "--model", path),
        timer(command, sys.executable, "-c", "import polars, scipy.sparse"),
    )
    refit = timer(peers.ours(train, rank=model.rank))
    yield "A new rating and a top 10", "a refit of the factors", timer(rate_and_list), refit
    usual = sweep("bayes", 32)
    yield "A sweep at rank 32", "a cmfrec iteration", usual, lambda: (long() - short()) / 20
    yield "A sweep on two threads", "one thread", sweep("bayes", 32, 2), sweep("bayes", 32, 1)
    yield "A `cd` sweep at rank 256", "rank 32", sweep("cd", 256), sweep("cd", 32)


def _sweep(train: Events, solver: str, rank: int, threads: int | None) -> float:
    marks: list[float] = []
    with using_threads(threads):
        problem = Problem(train.matrix, sweeps=20 if solver == "bayes" else 6)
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
    line = base.mark_line().encode(order="rmse:Q").transform_filter("datum.ours")
    labels = (
        base.mark_text(align="left", dx=8)
        .encode(text="name:N")
        .transform_filter("indexof(datum.name, 'sweeps') < 0")
    )
    (line + base.mark_circle(size=70, opacity=1) + labels).save(path, scale_factor=1.5)
