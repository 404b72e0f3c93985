"""How much memory a fit takes, and how much there is."""

from pathlib import Path

import psutil

from recsys.completion.problem import Problem
from recsys.completion.solvers import Solver
from recsys.compute import slabs
from recsys.errors import RecsysError

_CGROUP = Path("/sys/fs/cgroup")
_LIMITS = ("memory.max", "memory/memory.limit_in_bytes")
"""Where versions 2 and 1 of cgroups state a container's limit."""


def available() -> int:
    free = psutil.virtual_memory().available
    for path in (_CGROUP / name for name in _LIMITS):
        if path.exists() and (limit := path.read_text().strip()).isdigit():
            free = min(free, int(limit) - psutil.Process().memory_info().rss)
    return free


def for_factors(solver: Solver, shape: tuple[int, int], rank: int) -> int:
    """The bytes that depend on the rank."""
    users, items = shape
    tables = 4 * slabs.packed_size(rank + 2) * (users + items + 2048)
    return 32 * (rank + 1) * (users + items) + (tables if solver.keeps_tables else 0)


def needed(solver: Solver, problem: Problem, rank: int) -> int:
    """The bytes that a fit takes, beyond the ratings themselves."""
    shape = problem.ratings.shape
    features = 16 * problem.embedding_size * sum(shape)
    return 50 * problem.ratings.nnz + features + for_factors(solver, shape, rank)


def require(solver: Solver, problem: Problem, rank: int) -> None:
    wanted, free = needed(solver, problem, rank), available()
    if wanted > free:
        raise RecsysError(
            f"A fit of rank {rank} needs about {wanted / 1e9:.1f} GB, and {free / 1e9:.1f} GB of "
            "memory is free. Lower the rank or the features.",
            solver="Or choose cd, which needs far less,",
        )
