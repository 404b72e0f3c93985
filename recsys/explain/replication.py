"""Whether an axis is a real difference between people, or an accident of who is in the data.

The users are split in two, and each half gets a PCA of its own, which owes nothing to the model or
to the other half. An axis replicates if the halves' versions of it agree, as in Everett, "Factor
comparability as a means of determining the number of factors and their rotation" (1983).
"""

import numpy as np
from scipy.sparse import csr_array, diags_array

from recsys.compute.svd import rough_right_vectors
from recsys.model.trained import Model

SPLITS = 3
"""Agreement is averaged over this many splits, so that one lucky split decides nothing."""
SIZES = (1, 3, 6, 12, 24)
"""A half's version of an axis is its projection on this many of that half's components."""
LEAST_AGREEMENT = 0.3
"""In a large catalogue even less than this beats chance, but could not be read as one taste."""
_DAMPING = 10
"""Each user counts about equally, but for those with fewer events than this."""
_ROUNDS = 8


def halves(users: int) -> list[list[np.ndarray]]:
    """Each of the `SPLITS` of so many users, as the rows of its two halves."""
    random = np.random.default_rng(0)
    return [np.array_split(random.permutation(users), 2) for _ in range(SPLITS)]


def matched(
    components: np.ndarray, first: np.ndarray, second: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each half's version of each row of `components`, and how those two versions correlate.

    Rows are paired one to one, so that a component that has split in two is not found twice.
    """
    from scipy.optimize import linear_sum_assignment

    def standard(rows: np.ndarray) -> np.ndarray:
        centred = rows - rows.mean(axis=1, keepdims=True)
        return centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-6)

    first, second = (
        half[linear_sum_assignment(standard(components) @ standard(half).T, maximize=True)[1]]
        for half in (first, second)
    )
    return first, second, (standard(first) * standard(second)).sum(axis=1)


class Replication:
    """The halves' components, over some well-known `items`, from a sample of the `users`."""

    def __init__(self, model: Model, items: np.ndarray, users: np.ndarray) -> None:
        self._weights = np.sqrt(model.item_counts[items])[:, None]
        self._sizes = [size for size in SIZES if size <= max(1, len(items) / 4)]
        cells = _observations(model, items, users)
        by_user = diags_array((np.diff(cells.indptr) + _DAMPING) ** -0.5)
        cells = (by_user @ cells @ diags_array(1 / self._weights[:, 0])).astype(np.float32)
        self._splits = [
            [self._components(cells[half]) for half in split] for split in halves(len(users))
        ]

    def holds(self, loadings: np.ndarray) -> np.ndarray:
        """For each column of these items' `loadings`, whether the halves agree beyond chance.

        Two random subspaces that each span a share p of the dimensions have no direction whose
        projections agree by more than about 2·√(p·(1 − p)), however that direction is chosen.
        """
        axes, holds = self._weights * loadings, np.zeros(loadings.shape[1], bool)
        for size in self._sizes:
            share = size / len(axes)
            chance = 2 * np.sqrt(share * (1 - share))
            agreements = [_agreement(a[:, :size], b[:, :size], axes) for a, b in self._splits]
            holds |= np.mean(agreements, axis=0) > max(chance, LEAST_AGREEMENT)
        return holds

    def _components(self, half: csr_array) -> np.ndarray:
        """Without the direction in which all items move together, which is mere activity."""
        level = (self._weights / np.linalg.norm(self._weights)).astype(np.float32)

        def gram(basis: np.ndarray) -> np.ndarray:
            image = half.T @ (half @ (basis - level @ (level.T @ basis)))
            return image - level @ (level.T @ image)

        return rough_right_vectors(gram, half.shape[1], self._sizes[-1], _ROUNDS, seed=0)


def _agreement(first: np.ndarray, second: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """The cosine between each axis's projections on two sets of components.

    It is 0 where the components hold no more of the axis than they would of a random one.
    """
    a, b = first.T @ axes, second.T @ axes
    lengths = np.linalg.norm(a, axis=0) * np.linalg.norm(b, axis=0)
    found = lengths > 2 * len(a) * np.square(axes).mean(axis=0)
    return found * (a * (first.T @ second @ b)).sum(axis=0) / np.where(found, lengths, 1)


def _observations(model: Model, items: np.ndarray, users: np.ndarray) -> csr_array:
    """Users × items: ratings less both biases, or without ratings a 1 for each item had."""
    events = model.events.only_users(users)
    if model.ratings is None:
        return events.interactions[:, items].sign()
    factors, cells = model.ratings.factors, events.matrix[:, items].tocoo()
    biases = factors.users.means[users[cells.row], 0] + factors.items[items[cells.col], 0]
    cells.data = (cells.data - factors.offset) / factors.spread - biases
    return cells.tocsr()
