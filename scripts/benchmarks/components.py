"""How right `pca` is with holes: its rank, variance shares, rotations and intervals.

The constants in `recsys/tables/` were chosen on seeds below 100. These draws start there.
"""

import shutil
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.optimize import linear_sum_assignment

import recsys
from benchmarks import planted_tables
from benchmarks.measure import command, print_markdown, timed
from benchmarks.planted_tables import PlantedTable

FIRST_SEED = 100
_R = {
    "psych": """
        seconds <- system.time(capture.output(
          rank <- psych::fa.parallel(x, fa = "pc", plot = FALSE)$ncomp))[[3]]
        values <- eigen(cor(x, use = "pairwise"))$values
        cat(rank, sum(head(values, k)) / ncol(x), seconds, "\\n")""",
    "missMDA": """
        choose <- if (anyNA(x)) missMDA::estim_ncpPCA else FactoMineR::estim_ncp
        seconds <- system.time(rank <- choose(x)$ncp)[[3]]
        if (anyNA(x) && k > 0) x <- missMDA::imputePCA(x, k)$completeObs
        share <- if (k > 0) sum(head(eigen(cor(x))$values, k)) / ncol(x) else 0
        cat(rank, share, seconds, "\\n")""",
    "varimax": 'cat(varimax(psych::principal(x, k, rotate = "none")$loadings)$loadings, "\\n")',
    "promax": 'cat(promax(psych::principal(x, k, rotate = "none")$loadings)$loadings, "\\n")',
}


def print_ranks(draws: int, with_missmda: bool) -> None:
    """R sees only the first draw, as it is slow."""
    seeds = range(FIRST_SEED, FIRST_SEED + draws)
    rows = []
    for name, family in ("The 24", planted_tables.usual), ("Harder", planted_tables.harder):
        tables, first = [table for seed in seeds for table in family(seed)], [*family(FIRST_SEED)]
        ours = np.array([_ours(table) for table in tables])
        rows += [[name, "recsys", *_scores(tables, ours)]]
        rows += [[name, "recsys, first draw", *_scores(first, ours[: len(first)])]]
        for peer in _peers(with_missmda and family is planted_tables.usual):
            rows.append([name, peer, *_scores(first, _in_r(peer, first))])
    print_markdown(["Tables", "", "The right rank", "Error of the share, with holes"], rows)


def print_survey(repeats: int) -> None:
    whole, _, half, *_ = planted_tables.usual(FIRST_SEED)
    own = timed(partial(recsys.pca, half.given, "auto"), repeats)[0]
    found = {"recsys": (*_ours(half), own)}
    found |= {peer: tuple(_in_r(peer, [half])[0]) for peer in _peers(True)}
    print_markdown(
        ["Half hidden", "Rank", f"Share (whole: {half.share:.1%})", "Seconds", "Ours over it"],
        [
            [name, f"{rank:.0f}", f"{share:.1%}", f"{seconds:.2f}", f"{own / seconds:.3f}"]
            for name, (rank, share, seconds) in found.items()
        ],
    )
    if _r_has("psych"):
        rows = []
        for rotation in ("varimax", "promax"):
            ours = recsys.pca(whole.whole, 5, rotate=rotation).loadings
            theirs = _in_r(rotation, [whole]).reshape(ours.shape)
            rows.append([rotation, f"{np.abs(_aligned(theirs, ours)[0] - ours).max():.4f}"])
        print_markdown(["Rotation", "Largest difference from R's loadings"], rows)


def print_coverage(samples: int) -> None:
    print_markdown(["95% intervals", "Hold the loading", "Hold the share"], _coverages(samples))


def _coverages(samples: int) -> Iterator[list[str]]:
    """Samples of 300 rows from a Gaussian with three correlated factors of unequal strength."""
    pattern = np.eye(3).repeat([6, 4, 2], axis=0) * np.linspace(0.8, 0.65, 12)[:, None]
    covariance = pattern @ (0.8 * np.eye(3) + 0.2) @ pattern.T
    np.fill_diagonal(covariance, 1)
    root = np.linalg.cholesky(covariance).T
    population = np.vstack([root, -root])  # a table with exactly that covariance
    rng = np.random.default_rng(FIRST_SEED)
    for rotation, hidden in (None, 0), (None, 0.2), ("varimax", 0.2), ("promax", 0):
        truth, held = recsys.pca(population, 3, rotate=rotation, missing="none"), []
        for _ in range(samples):
            table = rng.normal(size=(300, 12)) @ root
            table[rng.random(table.shape) < hidden] = np.nan
            found = recsys.pca(table, 3, rotate=rotation, intervals=True)
            loadings, order = _aligned(truth.loadings, found.loadings)
            shares = truth.variance_share[order if rotation else slice(None)]
            true = np.column_stack([shares, loadings]).ravel()
            assert found.intervals is not None
            low, high = found.intervals["low", "high"].to_numpy().T
            held.append(((low <= true) & (true <= high)).reshape(3, -1))
        inside = np.array(held)
        name = f"{rotation or 'Unrotated'}, {hidden:.0%} hidden"
        yield [name, f"{inside[..., 1:].mean():.1%}", f"{inside[..., 0].mean():.1%}"]


def _aligned(loadings: np.ndarray, like: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The loadings in the order and with the signs of some others; and that order."""
    order = linear_sum_assignment(np.abs(like @ loadings.T), maximize=True)[1]
    return loadings[order] * np.sign(np.sum(loadings[order] * like, axis=1))[:, None], order


def _ours(table: PlantedTable) -> tuple[int, float]:
    """The chosen rank, and the variance share of as many components as there truly are."""
    found = recsys.pca(table.given, "auto", missing="none")
    return found.rank, found.all_shares[: table.rank].sum()


def _scores(tables: list[PlantedTable], found: np.ndarray) -> list[str]:
    right = sum(table.rank == row[0] for table, row in zip(tables, found, strict=True))
    errors = [
        abs(row[1] - table.share)
        for table, row in zip(tables, found, strict=True)
        if table.rank and np.isnan(table.given).any()
    ]
    return [f"{right} of {len(tables)}", f"{np.mean(errors):.4f}"]


def _peers(with_missmda: bool) -> list[str]:
    return [name for name in ["psych", "missMDA"][: 1 + with_missmda] if _r_has(name)]


@cache
def _r_has(package: str) -> bool:
    question = f'cat(requireNamespace("{package}", quietly = TRUE))'
    return bool(shutil.which("Rscript")) and "TRUE" in command("Rscript", "-e", question)[0]


def _in_r(name: str, tables: list[PlantedTable]) -> np.ndarray:
    """The numbers that a piece of R prints for each table `x`, whose true rank is `k`."""
    with TemporaryDirectory() as folder:
        answers, script = Path(folder, "answers.txt"), Path(folder, "script.R")
        lines = [f"set.seed(0); options(mc.cores = 1); sink('{answers}')"]
        for at, table in enumerate(tables):
            np.savetxt(path := Path(folder, f"{at}.txt"), table.given)
            lines.append(f"x <- read.table('{path}', na.strings = 'nan'); k <- {table.rank}")
            lines.append(_R[name])
        script.write_text("\n".join(lines))
        command("Rscript", script)
        return np.loadtxt(answers, ndmin=2)
