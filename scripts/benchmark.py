"""Measure recsys beside its peers. docs/benchmarks.md has the commands and the results."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer
from benchmarks.measure import Split

app = typer.Typer(help=__doc__, add_completion=False, no_args_is_help=True, rich_markup_mode=None)
Names = Annotated[list[str] | None, typer.Argument()]


@app.command()
def release(data: Path, parts: Names = None, keep: Path | None = None, repeats: int = 3) -> None:
    """This checkout's timings against those of 0.3.0, in one run, from the folder of public data.

    The parts are trains, first, lists, picks, http and update. --keep names a folder for kernels.
    """
    from benchmarks.release import run

    run(data, parts or [], keep, repeats)


@app.command()
def als(data: str, test: str | None = None) -> None:
    """Our ALS for implicit feedback beside `implicit`'s: CPU time and NDCG@10."""
    from benchmarks.als import run

    run(Split(data, test, None))


@app.command()
def speed(
    data: str,
    test: str | None = None,
    items: str | None = None,
    myfm: bool = True,
    repeats: int = 5,
    chart: Path | None = None,
) -> None:
    """Fit times, RMSE and peak memory, then each speed target. myFM takes minutes."""
    from benchmarks.speed import run

    run(Split(data, test, items), myfm, repeats, chart)


@app.command()
def splits(data: Path, out: Path) -> None:
    """Write the training and test files, from a folder that holds the public sets."""
    from benchmarks.splits import run

    run(data, out)


@app.command()
def accuracy(
    data: str,
    test: str | None = None,
    items: str | None = None,
    cutoff: datetime | None = None,
    myfm: bool = True,
    again: bool = False,
    unseen: bool = False,
) -> None:
    """RMSE, NDCG@10 and interval coverage. --unseen ranks only items with no training event."""
    from benchmarks.accuracy import run

    run(Split(data, test, items, cutoff), myfm, again, unseen)


@app.command()
def figures(data: Path, sets: Names = None, plain: bool = False) -> None:
    """recsys's own RMSE and NDCG@10 on the named sets, or on all. --plain adds that fit's RMSE."""
    from benchmarks.figures import run

    run(data, sets or [], plain)


@app.command()
def baskets(data: Path, parts: Names = None, validation: bool = False) -> None:
    """The parts `cart`, `related` and `variety`. --validation scores the first two earlier."""
    from benchmarks.baskets import run

    run(data, parts or [], validation)


@app.command()
def audiences(data: Path, parts: Names = None, validation: bool = False) -> None:
    """The parts `cliques`, `audiences` and `campaign`. --validation scores audiences earlier."""
    from benchmarks.audiences import run

    run(data, parts or [], validation)


@app.command()
def similar(data: Path) -> None:
    """How often ml-1m's people confirm the picks of `similar` on ml-latest-small."""
    from benchmarks.similar import run

    run(data)


@app.command()
def scale(parts: Names = None, keep: Path | None = None, shape: str = "full") -> None:
    """Time and memory on 32 million generated ratings. --keep names a folder for the files.

    The parts are train, implicit, update, erase, recommend, workers and hundred. The shapes are
    tenth, full, and million (items).
    """
    from benchmarks.scale import run

    run(keep, shape, parts or [])


@app.command()
def catalogue(keep: Path | None = None, shape: str = "films") -> None:
    """Commands on 87,000 generated films with two million tags.

    They have 3 million ratings, or with --shape all-films 32 million.
    """
    from benchmarks.scale import run_catalogue

    run_catalogue(keep, shape)


@app.command()
def cluster() -> None:
    """Bytes moved and worker memory on a loopback cluster, as the users grow in number."""
    from benchmarks.cluster import run

    run()


@app.command()
def serving(
    data: str,
    test: str | None = None,
    items: str | None = None,
    requests: int = 100_000,
    repeats: int = 3,
) -> None:
    """The service's rate, latency and memory on loopback; then `update`, unless --repeats is 0."""
    from benchmarks.serving import run

    run(Split(data, test, items), requests, repeats)


@app.command()
def changes(model: Path, count: int = 15) -> None:
    """`POST /items` with one row, on a copy of a saved model."""
    from benchmarks.serving import changes

    changes(model, count)


@app.command()
def experiments(tests: int = 400, sizes: str = "20000,50000,100000,150000") -> None:
    """Simulated A/B tests that are read every day: how often they err, and what they find."""
    from benchmarks.experiments import run

    run(tests, [*map(int, sizes.split(","))])


@app.command()
def tables(
    parts: Names = None,
    forest: bool = True,
    repeats: int = 5,
    draws: int = 5,
    missmda: bool = False,
) -> None:
    """`complete` and `pca` beside scikit-learn, and beside R's psych and missMDA if they are there.

    The parts are complete, speed, rank, survey and intervals. --missmda adds that package to the
    part rank. It takes minutes, as does the extra-trees imputer.
    """
    from benchmarks.tables import run

    run(parts or [], forest, repeats, draws, missmda)


@app.command()
def words(data: Path, text: bool = False) -> None:
    """Asking in words: hidden tags, speed and 30 lists. --text adds the sentence model's signal."""
    from benchmarks.words import run

    run(data, text)


@app.command()
def titles(films: int = 87_000, ratings: int = 3000) -> None:
    """Searching, and importing one person's ratings, in a generated catalogue."""
    from benchmarks.titles import run

    run(films, ratings)


if __name__ == "__main__":
    app()
