"""Intervals that hold however often one looks at a running test.

They are asymptotic confidence sequences (Waudby-Smith and others, "Time-uniform central limit
theory and asymptotic confidence sequences"), around the logarithm of a rate. The user is the unit,
as one person's events are not independent. The sequence's clock is the number of users who have
had the outcome, since those who have not add almost nothing to the precision.
"""

import math
from typing import NamedTuple

import numpy as np

ENOUGH_USERS = 40
"""An interval needs this many users with the outcome, as it rests on the central limit theorem."""
_TIGHTEST_AT = 1000
"""The sequence is narrowest, relative to a standard error, at about this many such users."""
_LONGEST_FORECAST = 365


def standard_errors(users: float, alpha: float = 0.05) -> float:
    """Return the half-width of the sequence in standard errors, where one look would take 1.96."""
    level = -2 * math.log(alpha)
    spread = users * (level + math.log(level + 1)) / _TIGHTEST_AT  # the paper's t times rho squared
    return math.sqrt(2 * (1 + 1 / spread) * math.log(math.sqrt(1 + spread) / alpha))


class Rate(NamedTuple):
    """A ratio of two sums over users, such as revenue for each user or clicks for each list."""

    value: float
    variance: float
    """The variance of the rate's logarithm, by the delta method."""
    users: int
    """How many users add anything to it."""

    @classmethod
    def of(cls, amounts: np.ndarray, exposures: np.ndarray | None = None) -> "Rate":
        """Estimate it from each user's amount and exposure. Each is exposed once unless given."""
        if not (total := amounts.sum()):
            return cls(0.0, math.inf, 0)
        exposed = len(amounts) if exposures is None else exposures.sum()
        influence = amounts / total - (1 if exposures is None else exposures) / exposed
        variance = float(np.square(influence).sum())
        return cls(float(total / exposed), variance, int(np.count_nonzero(amounts)))

    def interval(self) -> tuple[float, float] | tuple[None, None]:
        if self.users < ENOUGH_USERS:
            return None, None
        factor = math.exp(standard_errors(self.users) * math.sqrt(self.variance))
        return self.value / factor, self.value * factor


class Lift(NamedTuple):
    """By what share one rate exceeds another. It has no figures while it is too early."""

    ours: Rate
    theirs: Rate
    value: float | None = None
    low: float | None = None
    high: float | None = None

    @classmethod
    def of(cls, ours: Rate, theirs: Rate) -> "Lift":
        if not (ours.value and theirs.value):
            return cls(ours, theirs)
        ratio = ours.value / theirs.value
        low, high = Rate(
            ratio, ours.variance + theirs.variance, ours.users + theirs.users
        ).interval()
        if low is None or high is None:
            return cls(ours, theirs)
        return cls(ours, theirs, ratio - 1, low - 1, high - 1)

    @property
    def users(self) -> int:
        return self.ours.users + self.theirs.users

    @property
    def verdict(self) -> str:
        if self.low is None or self.high is None:
            return "too early"
        return "higher" if self.low > 0 else "lower" if self.high < 0 else "unclear"

    def days_to_show(self, lift: float, days: float, users_halfway: int) -> int | None:
        """Forecast the further days that a `lift` would take to show, or None if over a year.

        Customers come back, so their number grows more slowly than the `days` do. It is taken to
        go on as a power of time, through the number that had had the outcome halfway to now.
        """
        power = min(1, math.log2(self.users / users_halfway)) if users_halfway else 1
        variance = (self.ours.variance + self.theirs.variance) * self.users
        for more in range(1, _LONGEST_FORECAST + 1):
            users = self.users * (1 + more / days) ** power
            if standard_errors(users) * math.sqrt(variance / users) < abs(math.log1p(lift)):
                return more
        return None


def ceiling(ours: np.ndarray, theirs: np.ndarray) -> float:
    """Return the most that one user's amount counts for, so that no large order decides a test.

    Of n users with any amount, the largest ∛n count as the next largest does. Their share falls as
    a test grows, and so does the bias, which would stay under a cap at a fixed percentile.
    """
    amounts = np.concatenate([ours[ours > 0], theirs[theirs > 0]])
    if len(amounts) < ENOUGH_USERS:
        return math.inf
    place = len(amounts) - 1 - round(len(amounts) ** (1 / 3))
    return float(np.partition(amounts, place)[place])


def compare(ours: np.ndarray, theirs: np.ndarray) -> Lift:
    """Compare the means of two groups of users, from each user's amount up to the `ceiling`.

    A group in which nobody has the outcome is given one typical user who has, as a ratio to zero
    has no interval. That errs towards no difference.
    """
    most = ceiling(ours, theirs)
    groups = [np.minimum(amounts, most) for amounts in (ours, theirs)]
    for empty, other in (groups, groups[::-1]):
        if most < math.inf and len(empty) and not empty.any():
            empty[0] = other[other > 0].mean()
    return Lift.of(*map(Rate.of, groups))


def is_split_off(ours: int, theirs: int, share: float) -> bool:
    """Say whether the groups' sizes miss their `share` by more than one test in 1,000 ever does."""
    if (users := ours + theirs) * min(share, 1 - share) < 5:  # too few for a normal approximation
        return False
    deviation = math.sqrt(users * share * (1 - share))
    return abs(theirs - users * share) > standard_errors(users, alpha=0.001) * deviation
