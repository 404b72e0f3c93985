"""Choosing the rank, and any penalty, on ratings that the fit has not seen."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array

from recsys.completion import memory
from recsys.completion.finish import axes_of
from recsys.completion.problem import Problem, Solution
from recsys.completion.search import descend
from recsys.completion.solvers import Solver
from recsys.compute.threads import parallel, spans
from recsys.dataset.splits import SMALL, for_validation
from recsys.errors import RecsysError
from recsys.options.fitting import MOST_RANK
from recsys.progress import Progress

FEWEST_RATINGS = 10
WIDENING_NUMBERS = 7e8
"""It does not widen to a rank at which a sweep solves for more numbers, whatever the machine."""
SPARSE_TOP_RANK = 8
SPARSE_DENSITY = 4.0
"""Fewer ratings than this for each row seldom support more than a few factors."""
TOP_RANK = 32
RICH_TOP_RANK = 48
"""Many ratings, and many for each row, nearly always support more than `TOP_RANK` factors."""
RANK_TOLERANCE = 1e-4
"""The smallest rank whose error is this near the best is chosen."""
REAL_GAIN = 5e-4
"""The search widens while the top sixth of its ranks gains this much."""
EARLY_STOPPING_ROUNDS = 2
"""A solver that is refitted at each rank goes this many steps past its best."""
RESCUE_GAIN = 0.01
"""Holding the noise low overfits real ratings a little, so it must gain this share."""


@dataclass(frozen=True)
class Fold:
    problem: Problem
    held: coo_array
    bounds: tuple[float, float] = (-np.inf, np.inf)
    """Predictions are clipped to these."""
    cells: np.ndarray | None = None
    """Where the held-out ratings stood among all the ratings."""


@dataclass(frozen=True)
class RankChoice:
    rank: int
    setting: float
    rmse: float
    curve: list[dict[str, float]]
    """Rows of `rank`, `rmse` and `stderr`."""
    solutions: tuple[Solution, ...] = ()
    """Each fold's fit, perhaps at a higher rank, to be cut."""


def require_enough(count: int) -> None:
    if count < FEWEST_RATINGS:
        raise RecsysError(
            f"There are too few values to validate on: {count}, where {FEWEST_RATINGS} are needed. "
            "Give more.",
            rank="Or keep the default solver and state the rank",
        )


def validation_masks(count: int, seed: int) -> list[np.ndarray]:
    require_enough(count)
    return for_validation(count, seed)


def choose(solver: Solver, folds: list[Fold], rank: int | None, progress: Progress) -> RankChoice:
    """The best rank, unless one is given, and the best setting at that rank."""
    search = _RankSearch(solver, folds, progress)
    if rank is not None:
        setting = search.tune(rank, solver.first_guess)
        curve = search.curve(rank, setting, len(folds))[-1:]
        solutions = search.solutions(rank, setting)
        return RankChoice(rank, setting, float(curve[0, 1]), _rows(curve), solutions)

    setting, curve = search.by_cutting() if solver.can_be_cut else search.by_refitting()
    best = search.smallest_as_good(curve)
    rank = int(curve[best, 0])
    solutions = search.solutions(len(curve) - 1 if solver.can_be_cut else rank, setting)
    if solver.setting:
        setting = search.tune(rank, setting)
    return RankChoice(rank, setting, float(curve[best, 1]), _rows(curve), solutions)


class _RankSearch:
    def __init__(self, solver: Solver, folds: list[Fold], progress: Progress) -> None:
        self.solver, self.folds, self.progress = solver, folds, progress
        self.problem = folds[0].problem
        self.spread = self.problem.moments[1]
        self.most = min(int(np.count_nonzero(counts)) for counts in self.problem.counts) - 1
        self.fits: dict[tuple[int, float, int], tuple[Solution, np.ndarray]] = {}

    def smallest_as_good(self, curve: np.ndarray, folds: int | None = None) -> int:
        """The first row of a curve that is as good as its best."""
        rmse = curve[:, 1]
        # A useless factor can gain about rmse / n by luck, which matters only on very small data.
        luck = 2 * rmse.min() / sum(fold.held.nnz for fold in self.folds[:folds])
        return int(np.argmax(rmse <= rmse.min() + RANK_TOLERANCE * self.spread + luck))

    def solutions(self, top: int, setting: float) -> tuple[Solution, ...]:
        return tuple(self.fits[top, setting, index][0] for index in range(len(self.folds)))

    def by_cutting(self) -> tuple[float, np.ndarray]:
        """Fit once at a top rank and cut the fit to each lower one; widen while that pays."""
        problem, top = self.problem, TOP_RANK
        if problem.ratings.nnz > SMALL and not problem.thin:
            top = RICH_TOP_RANK
        elif problem.density < SPARSE_DENSITY:
            top = SPARSE_TOP_RANK
        top = min(top, self.most)
        while top and not self._fits(top):
            top = top * 3 // 4
        memory.require(self.solver, self.problem, top)
        setting = self.tune(top, self.solver.first_guess, cuts=True)
        curve = self.curve(top, setting, len(self.folds))
        while self._worth_widening(curve):
            top = min(top * 3 // 2, self.most, MOST_RANK)
            wider = self.curve(top, setting, len(self.folds))
            if wider[:, 1].min() >= curve[:, 1].min():
                break
            curve = wider
        return setting, curve

    def by_refitting(self) -> tuple[float, np.ndarray]:
        """Fit each rank in turn, in growing steps, until the error has stopped falling."""
        rows, rank, setting = [], 0, self.solver.first_guess
        while rank <= self.most and (not rank or self._fits(rank)):
            rows.append(self.curve(rank, setting, len(self.folds))[-1])
            if len(rows) - self.smallest_as_good(np.array(rows)) > EARLY_STOPPING_ROUNDS:
                break
            rank += max(1, rank // 6)
        return setting, np.array(rows)

    def tune(self, rank: int, guess: float, cuts: bool = False) -> float:
        """The best setting, judged on the first fold: at this rank, or at its best cut."""
        solver, judged = self.solver, slice(0 if cuts else rank, None)

        def loss(setting: float) -> float:
            return self.curve(rank, setting, 1)[judged, 1].min()

        if solver.setting:
            return descend(loss, guess, step=2, refine=1)
        if solver.rescue is None:
            return guess
        found = self.smallest_as_good(self.curve(rank, guess, 1), 1) if cuts else rank - 1
        rescue = solver.rescue_for(self.problem, found)
        if rescue and loss(rescue) < (1 - RESCUE_GAIN) * loss(solver.first_guess):
            return rescue
        return solver.first_guess

    def curve(self, top: int, setting: float, folds: int) -> np.ndarray:
        """Rows of (rank, RMSE, its standard error) for the fits at rank `top`, cut to each rank."""
        count = sum(fold.held.nnz for fold in self.folds[:folds])
        sums = [self._sums(top, setting, index) for index in range(folds)]
        square, fourth = np.sum(sums, axis=0) / count
        rmse = np.sqrt(square)
        stderr = np.sqrt(np.maximum(fourth - square**2, 0) / count) / np.where(rmse, 2 * rmse, 1)
        return np.column_stack([np.arange(top + 1), rmse, stderr])

    def _sums(self, top: int, setting: float, index: int) -> np.ndarray:
        key, fold = (top, setting, index), self.folds[index]
        if key not in self.fits:
            stage = f"Validating at rank {top}"
            if self.solver.setting:
                stage += f", {self.solver.setting} {setting:.3g}"
            elif setting == self.solver.rescue:
                stage += ", for weak factors"

            def report(done: float) -> None:
                self.progress(stage, (index + done) / len(self.folds))

            solution = self.solver.fit(fold.problem, top, setting, report)
            self.fits[key] = solution, _error_sums(fold, solution)
        return self.fits[key][1]

    def _fits(self, rank: int) -> bool:
        return memory.needed(self.solver, self.problem, rank) <= memory.available()

    def _worth_widening(self, curve: np.ndarray) -> bool:
        top, rmse = len(curve) - 1, curve[:, 1]
        wider = min(top * 3 // 2, self.most, MOST_RANK)
        return bool(
            wider > top
            and rmse[: top * 5 // 6 + 1].min() - rmse.min() > REAL_GAIN * self.spread
            and memory.row_size(self.solver, wider) * sum(self.problem.ratings.shape)
            <= WIDENING_NUMBERS
            and self._fits(wider)
        )


def _error_sums(fold: Fold, solution: Solution) -> np.ndarray:
    """Σ error² and Σ error⁴ on the held-out ratings, with the solution cut to each rank."""
    axes, held = axes_of(fold.problem, solution), fold.held
    users, items = axes.users(solution.users), axes.items(solution.items)
    offset, spread = fold.problem.units

    def sums(span: slice) -> np.ndarray:
        left, right = users[held.row[span]], items[held.col[span]]
        terms = left * right
        terms[:, 0] = left[:, 0] + right[:, 0]
        predictions = np.clip(
            offset + spread * terms.cumsum(axis=1, dtype=np.float64), *fold.bounds
        )
        squares = np.square(predictions - held.data[span, None])
        return np.stack([squares.sum(axis=0), np.square(squares).sum(axis=0)])

    return np.sum(parallel(sums, spans(held.nnz, 4096)), axis=0)


def _rows(curve: np.ndarray) -> list[dict[str, float]]:
    return [{"rank": int(rank), "rmse": rmse, "stderr": se} for rank, rmse, se in curve.tolist()]
