"""Taking a few ratings into the model, at a cost that follows their number.

Their users are solved again, and so are the items that they tell much about. Every other item waits
for the next full sweep.
"""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from recsys.completion.factors import Factors
from recsys.completion.finish import anchored
from recsys.completion.rating_model import RatingModel
from recsys.dataset.change import EventChange, grew_notably

_RIDGE = 1.0


def patched_ratings(
    model: RatingModel, change: EventChange, embeddings: list[np.ndarray]
) -> RatingModel:
    """The `model`, which has rows for all the items already, after a `change`.

    The `embeddings` tell who has each item, before the change and after it.
    """
    model = model.with_users(change.events.histories, change.users)
    old, added = model.factors, change.after.rating_counts - change.before.rating_counts
    moved = grew_notably(old.item_counts, added)
    if old.item_variances is None or not old.spread or not moved.any():
        return model
    items = np.flatnonzero(moved)
    factors = _with_evidence(
        _with_shifted_priors(old, items, added[items], embeddings), change, items
    )
    factors = replace(factors, item_counts=old.item_counts + added * moved)

    # The rows of those items' raters stay as they are, and so their priors must shift.
    raters, priors = change.events.histories.having(moved), np.array(factors.prior_means)
    theirs = replace(factors, users=factors.users.of_rows(raters))
    priors[raters] = anchored(theirs, change.events.only_users(raters).matrix).prior_means
    return replace(model, factors=replace(factors, prior_means=priors))


def _with_shifted_priors(
    old: Factors, items: np.ndarray, added: np.ndarray, embeddings: list[np.ndarray]
) -> Factors:
    """An item's prior follows from who rated it and how many did, which `added` ratings change."""
    assert old.item_variances is not None

    def features(embedding: np.ndarray, counts: np.ndarray) -> np.ndarray:
        return np.column_stack([np.ones(len(counts)), np.log1p(counts), embedding])

    counts, known = old.item_counts[items], old.item_counts > 0
    given = features(embeddings[0][known], old.item_counts[known])
    normal = given.T @ given + _RIDGE * np.eye(given.shape[1])
    weights = np.linalg.solve(normal, given.T @ old.items[known])
    before = features(embeddings[0][items], counts) @ weights
    after = features(embeddings[1][items], counts + added) @ weights
    means, variances = old.items.copy(), old.item_variances.copy()
    means[items] = np.where(counts[:, None] > 0, means[items] - before, 0) + after
    unexplained = np.mean(np.square(old.items[known] - given @ weights), axis=0)
    variances[items] += np.square(added / (added + counts))[:, None] * unexplained
    return replace(old, items=means, item_variances=variances)


def _with_evidence(old: Factors, change: EventChange, items: np.ndarray) -> Factors:
    """Take each of some items' posterior for its prior, and add the ratings that are new."""
    assert old.item_variances is not None
    own, fresh = old.users, _new_ratings(change)[:, items].tocsc()
    means, variances, noise = old.items.copy(), old.item_variances.copy(), old.item_noise.copy()
    typical = np.append(1, np.mean(np.square(own.means[:, 1:]) + own.variances[:, 1:], axis=0))
    for item, first, stop in zip(items, fresh.indptr, fresh.indptr[1:], strict=False):
        users = change.users[fresh.indices[first:stop]]
        weights, z = 1 / own.noise[users], own.means[users].astype(np.float64)
        rests = (fresh.data[first:stop] - old.offset) / old.spread - z[:, 0]
        z[:, 0] = 1
        prior = 1 / np.maximum(variances[item], 1e-8)
        doubts = np.append(0, weights @ own.variances[users, 1:])
        covariance = np.linalg.inv(z.T * weights @ z + np.diag(prior + doubts))
        means[item] = covariance @ (prior * means[item] + weights * rests @ z)
        variances[item] = covariance.diagonal()
        noise[item] = typical @ variances[item]
    return replace(old, items=means, item_variances=variances, item_noise=noise)


def _new_ratings(change: EventChange) -> csr_array:
    """The people concerned × items, with the ratings of the pairs that had none."""
    before, after = change.before.matrix.tocoo(), change.after.matrix.tocoo()
    keys = [cells.row.astype(np.int64) << 32 | cells.col for cells in (before, after)]
    new = np.append(keys[0], -1)[keys[0].searchsorted(keys[1])] != keys[1]
    return csr_array((after.data[new], (after.row[new], after.col[new])), after.shape)
