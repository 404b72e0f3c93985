"""How much memory a fit takes, and how much there is."""

from pathlib import Path

import psutil

from recsys.completion.problem import Problem
from recsys.completion.solvers import Solver
from recsys.compute import slabs
from recsys.compute.blocks import BLOCK_USERS
from recsys.compute.halfsweep import sum_columns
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


def row_size(solver: Solver, rank: int) -> int:
    """How many numbers a solver works out for each user and each item."""
    return slabs.packed_size(rank + 2) if solver.keeps_tables else 8 * (rank + 1)


def needed(solver: Solver, problem: Problem, rank: int) -> int:
    """The bytes that a fit takes, beyond the ratings themselves."""
    (users, items), count = problem.ratings.shape, problem.ratings.nnz
    rows = (16 * problem.embedding_size + 32 * (rank + 1)) * (users + items)
    if not solver.keeps_tables:
        return 50 * count + rows
    # The items have a table and their sums, and one block of users has a table.
    return 16 * count + rows + 4 * sum_columns(rank) * (2 * items + min(users, BLOCK_USERS))


def require(solver: Solver, problem: Problem, rank: int) -> None:
    wanted, free = needed(solver, problem, rank), available()
    if wanted > free:
        raise RecsysError(
            f"A fit of rank {rank} needs about {wanted / 1e9:.1f} GB, and {free / 1e9:.1f} GB of "
            "memory is free. Lower the rank or the features.",
            solver="Or choose cd, which needs far less,",
        )
