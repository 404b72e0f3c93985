"""A person's bias wanders with time, as three Ornstein–Uhlenbeck processes.

    cov(t, t′) = Σ variance · exp(−|t − t′| / lifetime)

It is a Gaussian process on what the factors leave, in the spirit of the drifting biases of Koren,
"Collaborative filtering with temporal dynamics" (2009). `drift_kernels.py` solves it.
"""

from dataclasses import dataclass, replace

PROCESSES = 3


@dataclass(frozen=True)
class Drift:
    variances: tuple[float, ...] = (0.07, 0.04, 0.05)
    """These are multiples of the person's noise. The search on held-out ratings starts here."""
    lifetimes: tuple[float, ...] = (120.0, 86_400.0, 31_557_600.0)
    """In seconds: a run of ratings, a day and a year."""
    pinning: float = 0.5
    """Ratings near in time explain about this share of a process, which narrows the interval."""

    def with_variance(self, process: int, value: float) -> "Drift":
        variances = self.variances
        return replace(self, variances=(*variances[:process], value, *variances[process + 1 :]))
