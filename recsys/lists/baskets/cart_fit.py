"""Counting the cart's signals, and learning their blend on the latest baskets."""

from dataclasses import replace

import numpy as np
import polars as pl
from scipy.sparse import csr_array, vstack

from recsys.compute.cooccurrence import Cooccurrence
from recsys.compute.threads import parallel, spans
from recsys.dataset.events import Events
from recsys.dataset.history import Histories
from recsys.lists.baskets.cart import Cart, CartSignals, features
from recsys.lists.baskets.complements import Complements
from recsys.lists.baskets.counts import Baskets, Counts
from recsys.lists.baskets.top import as_cells, cell_rows, top_cells, with_values
from recsys.lists.rerank import Kinship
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
_PRIOR = np.array([0.5, 1.0, 0.3, 0.5, 0.2, 0.1, 0.3, 0.5, 0.1], np.float32)
_LEAST = np.array([0, 0, 0, 0, 0.2, 0, 0, 0, 0.02])
"""No evidence counts against an item. A new item's type always has a say, and then best sellers."""
_BLOCK = 256
_RIDGE = 4.0
"""The pull of the prior weights, in hidden items."""


def fit_cart(events: Events, seed: int, earlier: Cart | None = None) -> Cart:
    """The cart of some `events` that have baskets.

    The `seed` chooses the hidden items. An `earlier` cart keeps its blend.
    """
    assert events.grouping is not None
    baskets, kinship = Baskets.of(events.grouping), Kinship(events.catalogue)
    if earlier is None:
        earlier = _learned(events, baskets, kinship, np.random.default_rng(seed))
    return replace(earlier, signals=_signals(baskets, kinship))


def _signals(baskets: Baskets, kinship: Kinship) -> CartSignals:
    types = kinship.types
    every, typed = np.arange(types.max() + 1), types >= 0
    members = np.ones(typed.sum(), np.float32), types[typed], np.append(0, typed.cumsum())
    return CartSignals(
        _ease(baskets.counts),
        _cosines(baskets.counts),
        csr_array(members, (len(types), len(every))),
        Complements(baskets, kinship).of_types(every, typed, _TYPE_LINKS),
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


def _learned(events: Events, baskets: Baskets, kinship: Kinship, rng: np.random.Generator) -> Cart:
    """A cart whose signals never saw the baskets on which its blend was learned."""
    assert events.grouping is not None
    dated = baskets.ages.max(initial=0) > _HELD_SHARE
    held = (baskets.ages if dated else rng.random(len(baskets.ages))) < _HELD_SHARE
    signals = _signals(baskets.take(np.flatnonzero(~held)), kinship)
    carts, hidden, owners = _examples(baskets.take(np.flatnonzero(held)), rng)
    before = events.counted.histories.take(~np.isin(events.grouping.rows, baskets.rows[held]))
    people = before.people(owners)
    scales = [*map(_scale, signals.values(carts[:_BLOCK], people.people(slice(_BLOCK))))]
    cart = Cart(signals, np.array(scales, np.float32), _PRIOR[None])
    alone = _weights(cart, carts, hidden, people.take(np.zeros(len(people.events), bool)))
    cart, known = replace(cart, weights=alone[None]), np.flatnonzero(people.counts)
    customers = _weights(cart, carts[known], hidden[known], people.people(known))
    return replace(cart, weights=np.array([alone, customers]))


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


def _scale(values: csr_array) -> float:
    best = top_cells(values, 5).data
    return float(best.mean()) if len(best) else 1.0


def _weights(cart: Cart, carts: csr_array, hidden: np.ndarray, people: Histories) -> np.ndarray:
    """The blend that best finds the `hidden` items, starting from the `cart`'s own."""
    popularity = cart.signals.popularity
    count, width = min(_CANDIDATES, carts.shape[1]), carts.shape[1]
    best_sellers = np.argsort(-popularity, kind="stable")[:count]

    def choices(rows: slice) -> Choices:
        own, values = carts[rows], cart.signals.values(carts[rows], people.people(rows))
        terms = cart.terms(values, cart.weights.repeat(own.shape[0], axis=0))
        terms += as_cells(np.full((own.shape[0], count), 1e-9), best_sellers, width)
        logits = terms.data + cart.weights[0, -1] * popularity[terms.indices]
        items = top_cells(with_values(terms, logits), count).indices.reshape(-1, count)
        cells = np.arange(len(items)).repeat(count), items.ravel()
        found = [features(v[cells] / s) for v, s in zip(values, cart.scales, strict=True)]
        columns = np.vstack([*found, popularity[cells[1]]]).reshape(-1, *items.shape)
        offsets = -60 * own[cells].reshape(items.shape)
        hits = (items == hidden[rows, None]).astype(np.float32)
        return Choices(columns.transpose(1, 0, 2), offsets, hits)

    blocks = parallel(choices, spans(len(hidden), _BLOCK))
    return fit_softmax(blocks, cart.weights[0], _LEAST, _RIDGE).astype(np.float32)
