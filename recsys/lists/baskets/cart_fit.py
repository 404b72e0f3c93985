"""Counting the cart's signals, and learning their blend on the latest baskets."""

from dataclasses import replace

import numpy as np
import polars as pl
from scipy.sparse import csr_array, vstack

from recsys.compute.cells import as_cells, cell_rows, top_cells, with_values
from recsys.compute.cooccurrence import Cooccurrence
from recsys.compute.threads import parallel, spans
from recsys.dataset.events import Events
from recsys.dataset.history import Histories
from recsys.items.types import ItemGroups
from recsys.lists.baskets.cart import Cart, CartSignals, cart_pairs
from recsys.lists.baskets.complements import Complements
from recsys.lists.baskets.counts import Baskets, Counts
from recsys.lists.blend import Blend
from recsys.lists.scorer import Scorer, Weighted
from recsys.lists.signals.ease import ease_weights
from recsys.lists.softmax import Choices, fit_softmax

_EASE_ITEMS, _EASE_PENALTY, _EASE_LINKS = 3000, 30.0, 100
"""The inverse costs the cube of the items. Further links for each gave no better carts."""
_COSINE_LINKS, _TYPE_LINKS = 40, 20
_COSINE_PRIOR = 5.0
"""Added to each item's count, so that two rare items that met by chance are not a perfect pair."""
_LEAST_PAIR = 1.5
_RECENT = 20.0
"""Recent popularity fades by e over a twentieth of the choices."""
_HELD_SHARE, _EXAMPLES, _EXAMPLES_EACH = 0.1, 2000, 3
"""The blend is learned on the latest baskets, and on few of any one person's."""
_LONGEST_EXAMPLE = 20
"""Items. A cart is asked about while it fills, so a longer basket is cut to a random part."""
_CANDIDATES = 100
"""Lists are decided among the best by the prior. Fitting the tail too made their tops worse."""
_PRIOR = np.array([0.5, 1.0, 0.3, 0.5, 0.2, 0.1, 0.3, 0.5, 0.1, 0], np.float32)
"""The two weights of each of `CartSignals.signals`. Popularity is linear, and needs only one."""
_LEAST = np.array([0, 0, 0, 0, 0.2, 0, 0, 0, 0.02, 0])
"""No evidence counts against an item. A new item's type always has a say, and then best sellers."""
_BLOCK = 256


def fit_cart(events: Events, seed: int, earlier: Cart | None = None) -> Cart:
    """The cart of some `events` that have baskets.

    The `seed` chooses the hidden items. An `earlier` cart keeps its blend.
    """
    assert events.grouping is not None
    baskets, groups = Baskets.of(events.grouping), ItemGroups(events.catalogue)
    if earlier is None:
        earlier = _learned(events, baskets, groups, np.random.default_rng(seed))
    return replace(earlier, signals=_signals(baskets, groups))


def _signals(baskets: Baskets, groups: ItemGroups) -> CartSignals:
    types = groups.types
    every, typed = np.arange(types.max() + 1), types >= 0
    members = np.ones(typed.sum(), np.float32), types[typed], np.append(0, typed.cumsum())
    return CartSignals(
        _ease(baskets.counts),
        _cosines(baskets.counts),
        csr_array(members, (len(types), len(every))),
        Complements(baskets, groups).of_types(every, typed, _TYPE_LINKS),
        np.log1p(baskets.popularity(_RECENT)),
    )


def _ease(counts: Counts) -> csr_array:
    items, best = len(counts.alone), Cooccurrence(counts.roots, _EASE_ITEMS, _EASE_PENALTY)
    covered = best.covered.astype(np.int32)
    kept = top_cells(
        as_cells(ease_weights(best.precision).clip(0), covered, items), _EASE_LINKS
    ).tocoo()
    return csr_array((kept.data, (covered[kept.row], kept.col)), (items, items))


def _cosines(counts: Counts) -> csr_array:
    scales = (counts.alone + _COSINE_PRIOR) ** -0.5

    def strongest(items: np.ndarray) -> csr_array:
        pairs = counts.together(items)
        cosines = pairs.data * scales[items][cell_rows(pairs)] * scales[pairs.indices]
        return top_cells(with_values(pairs, cosines * (pairs.data >= _LEAST_PAIR)), _COSINE_LINKS)

    return vstack(parallel(strongest, counts.blocks(np.arange(len(scales)))), "csr")


def _learned(
    events: Events, baskets: Baskets, groups: ItemGroups, rng: np.random.Generator
) -> Cart:
    """A cart whose signals never saw the baskets on which its blend was learned."""
    assert events.grouping is not None
    dated = baskets.ages.max(initial=0) > _HELD_SHARE
    held = (baskets.ages if dated else rng.random(len(baskets.ages))) < _HELD_SHARE
    signals = _signals(baskets.take(np.flatnonzero(~held)), groups)
    carts, hidden, owners = _examples(baskets.take(np.flatnonzero(held)), rng)
    before = events.counted.histories.take(~np.isin(events.grouping.rows, baskets.rows[held]))
    people = before.people(owners)
    prior = Blend.of(signals.signals(), np.array([_PRIOR, _PRIOR]))
    scorer = Cart(signals, prior).scorer
    prior = prior.sized(_sizes(scorer, carts[:_BLOCK], people.people(slice(_BLOCK))))
    scorer, known = scorer.with_blend(prior), np.flatnonzero(people.counts)
    alone = _weights(scorer, _PRIOR, carts, hidden, people.take(np.zeros(len(people.events), bool)))
    customers = _weights(scorer, alone, carts[known], hidden[known], people.people(known))
    weights = np.array([alone, customers])
    return Cart(signals, replace(prior, weights=weights, short_weights=weights))


def _examples(held: Baskets, rng: np.random.Generator) -> tuple[csr_array, np.ndarray, np.ndarray]:
    """Carts × items, the item that was hidden from each, and its owner."""
    lines = pl.DataFrame({"basket": cell_rows(held.matrix), "item": held.matrix.indices})
    lines = lines.with_columns(owner=held.owners[lines["basket"]])[rng.permutation(len(lines))]
    chosen = (
        lines.group_by("basket", "owner", maintain_order=True)
        .agg(pl.col("item").head(_LONGEST_EXAMPLE))
        .filter(pl.col("item").list.len() > 1)
        .sample(fraction=1, shuffle=True, seed=0)
        .filter(pl.int_range(pl.len()).over("owner") < _EXAMPLES_EACH)
        .head(_EXAMPLES)
    )
    rest = chosen["item"].list.slice(1)
    starts = np.append(0, rest.list.len().to_numpy().cumsum()).astype(np.int32)
    cells = np.ones(starts[-1], np.float32), rest.explode().drop_nulls().to_numpy(), starts
    carts = csr_array(cells, (len(chosen), held.matrix.shape[1]), copy=True)
    return carts, chosen["item"].list.first().to_numpy(), chosen["owner"].to_numpy()


def _weighted(carts: csr_array, owners: Histories, weights: np.ndarray) -> Weighted:
    blends = np.tile(weights.astype(np.float32), (len(owners), 1))
    return Weighted(cart_pairs(carts, owners), blends, (carts.indptr, carts.indices))


def _sizes(scorer: Scorer, carts: csr_array, owners: Histories) -> np.ndarray:
    """Each signal's size: the mean of its five largest values for each of some `carts`."""
    sizes = []
    for signal, alone in enumerate(np.eye(len(_PRIOR))[::2]):
        weighted = _weighted(carts, owners, alone)
        best, _ = scorer.candidates(weighted, 5, np.empty(0, np.int32))
        values = scorer.features(weighted, best, plain=True)[:, 2 * signal][best >= 0]
        sizes.append(values[values > 0].mean() if values.any() else 1)
    return np.array(sizes)


def _weights(
    scorer: Scorer, prior: np.ndarray, carts: csr_array, hidden: np.ndarray, owners: Histories
) -> np.ndarray:
    """The weights that best find the `hidden` items among the best candidates of the `prior`."""

    def choices(rows: slice) -> Choices:
        weighted = _weighted(carts[rows], owners.people(rows), prior)
        items, _ = scorer.candidates(weighted, _CANDIDATES, scorer.offered(0, _CANDIDATES))
        return scorer.choices(
            weighted, items, items == hidden[rows, None], np.ones(len(prior), bool)
        )

    blocks = parallel(choices, spans(len(hidden), _BLOCK))
    return fit_softmax(blocks, prior, _LEAST).astype(np.float32)
