"""The constants of filling a table. The figures are from 29 real tables outside the benchmark."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tuning:
    held_cells: int = 3000
    """Folds are added until this many cells are held out, which fixes an RMSE to about 2%..."""
    held_per_column: int = 30
    """...and this many for each column, as each has its own error and interval."""
    pooling: float = 30.0
    """Held-out cells that a column needs before its own errors count as much as all columns'."""
    held_rows: int = 40
    """In choosing PCA's rank, each fold scores at least this many rows, if it has them."""
    patience: int = 5
    """That search stops after this many ranks with no gain."""

    shrinkage: float = 0.1
    """Pseudo-rows for each column, where the search starts. The best ran from 0.002 to 2."""
    shrinkage_step: float = 4.0
    """The error is flat within this factor of the best."""
    shrinkage_prior: float = 4.0
    """The deviance that a step from the start must gain: χ² at 5%, as few cells mislead."""
    shrinkage_range: tuple[float, float] = (1e-3, 30.0)
    """Below it EM crawls. Above it the fills are the columns' means."""
    tolerance: float = 2e-4
    """EM stops when a step gains less log-likelihood than this for each known cell."""
    most_steps: int = 200
    most_work: float = 3e8
    """Multiplications in one EM step, about 0.1 s, beyond which only `bayes` is tried..."""
    most_work_per_cell: float = 1000.0
    """...unless that is only because the table is long, and `bayes` would be no quicker."""
    bayes_from: int = 50
    """With fewer columns it did not beat the Gaussian, and took far longer."""

    trees: int = 64
    """Three times as many gained 0.1%."""
    pilot_trees: int = 16
    """Enough to tell whether a column has anything for trees to find, and to score a fold."""
    least_gain: float = 0.005
    """The share of a column's squared error that the pilot must remove for the rest to be grown."""
    tries: int = 8
    """Random splits at each node. Twice as many gained 0.1%."""
    leaf: int = 2
    """Rows in a leaf, at least. 4 lost 0.6%, and 1 gained nothing."""
    bag: float = 0.75
    """Each tree's share of the rows. The others tell how far to trust it."""
    most_bag: int = 5000
    """Bounds the time and memory on a long table."""
    weight_prior: float = 4.0
    """Draws the trees' weight towards a half, which steadies it on a few dozen rows."""
    most_tree_columns: int = 100
    """Each column costs an E-step, and a few tries rarely find the right one among more."""


TUNING = Tuning()
