"""The solvers by name, with what a search over their settings needs to know of each."""

from collections.abc import Callable
from dataclasses import dataclass

from recsys.completion import als, bayes, cd, impute
from recsys.completion.problem import Problem, Report, Solution
from recsys.dataset.splits import SMALL


@dataclass(frozen=True)
class Solver:
    fit: Callable[[Problem, int, float, Report], Solution]
    """Takes the problem, the rank and the value of the `setting`."""
    setting: str | None = None
    """The name of a number that is chosen on held-out ratings, if there is one."""
    first_guess: float = 1.0
    keeps_tables: bool = False
    """Whether it holds a matrix for each row, so that memory grows with the rank squared."""
    can_be_cut: bool = True
    """Whether a fit with rank to spare, cut short, is close to a fit of the lower rank."""
    learns_noise: bool = False
    rescue: float | None = None
    """With no `setting`: one value to try in place of `first_guess`, on small, thin data."""

    def rescue_for(self, problem: Problem, found: int) -> float | None:
        """Only if the ratings are enough to pin down one more factor than has been `found`."""
        small = 100 <= problem.ratings.nnz <= SMALL and not problem.sweeps
        return self.rescue if small and problem.thin and problem.density > found + 1 else None


SOLVERS = {
    "bayes": Solver(bayes.fit, None, 0.0, keeps_tables=True, learns_noise=True, rescue=10.0),
    "als": Solver(als.fit, "penalty", 8.0, keeps_tables=True),
    "cd": Solver(cd.fit, "penalty", 8.0),
    "impute": Solver(impute.fit, can_be_cut=False),
    "spectral": Solver(impute.fit_spectral, "multiplier", 2.0),
}
BIASES = SOLVERS["spectral"]
"""At rank 0 this is the biases alone, with a fixed penalty: for ratings too few to learn one."""
