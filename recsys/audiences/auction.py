"""Sharing out scarce items for the greatest total score, by Bertsekas's auction (1988).

People bid for their best items at the present prices. An item goes to its highest bidders, and
once it is sold out its price is the lowest of their bids. Whoever is outbid bids again.
"""

import numpy as np
from numba import boolean, float32, int32, int64

from recsys.compute.jit import inner, kernel, reads, writes

INCREMENT = 0.005
"""A bid is raised by this share of its score, which is also the most that the total can lose."""


def auction(
    items: np.ndarray, scores: np.ndarray, wanted: np.ndarray, stock: np.ndarray
) -> np.ndarray:
    """A mask of people × `items`, with at most what each has `wanted`, and each item's `stock`.

    The `scores` are above 0, and an item of -1 stands for none. Of equals, the first is taken.
    """
    room = np.minimum(stock, np.bincount(items.ravel() + 1, minlength=len(stock) + 1)[1:])
    starts, held = np.append(0, room.cumsum()).astype(np.int64), np.zeros(items.shape, np.bool_)
    prices = np.where(room > 0, 0, np.inf).astype(np.float32)
    _bid_until_settled(
        items, scores.astype(np.float32, copy=False), wanted.astype(np.int64), starts, prices, held
    )
    return held


@inner
def _outbid(bids: np.ndarray, cells: np.ndarray, bid: float, cell: int) -> int:
    """Put a bid in place of the lowest of a heap, and say whose cell that was."""
    loser, at = cells[0], 0
    while 2 * at + 1 < len(bids):
        child = 2 * at + 1
        if child + 1 < len(bids) and bids[child + 1] < bids[child]:
            child += 1
        if bids[child] >= bid:
            break
        bids[at], cells[at], at = bids[child], cells[child], child
    bids[at], cells[at] = bid, cell
    return loser


@inner
def _best_bargains(
    items: np.ndarray,
    scores: np.ndarray,
    held: np.ndarray,
    prices: np.ndarray,
    gains: np.ndarray,
    columns: np.ndarray,
) -> None:
    """Fill in one person's greatest `gains` of score over price, best first, and then zeros."""
    gains[:] = 0
    for column in range(len(items)):
        if items[column] < 0 or held[column]:
            continue
        gain, at = scores[column] - prices[items[column]], len(gains) - 1
        if gain > gains[at]:
            while at > 0 and gain > gains[at - 1]:
                gains[at], columns[at] = gains[at - 1], columns[at - 1]
                at -= 1
            gains[at], columns[at] = gain, column


@kernel(
    reads(int32, 2),
    reads(float32, 2),
    writes(int64),
    reads(int64),
    writes(float32),
    writes(boolean, 2),
)
def _bid_until_settled(
    items: np.ndarray,
    scores: np.ndarray,
    wanted: np.ndarray,
    starts: np.ndarray,
    prices: np.ndarray,
    held: np.ndarray,
) -> None:
    """Each item's bids are a heap from its place in `starts`. Unsold stock is a bid of 0."""
    people, width = items.shape
    bids, cells = np.zeros(starts[-1], np.float32), np.full(starts[-1], -1, np.int64)
    gains, columns = np.zeros(width + 1, np.float32), np.zeros(width + 1, np.int32)
    bidding, settled = np.ones(people, np.bool_), False
    while not settled:
        settled = True
        for person in range(people):
            if not bidding[person]:
                continue
            bidding[person], count = False, min(wanted[person], width)
            _best_bargains(
                items[person], scores[person], held[person], prices, gains[: count + 1], columns
            )
            for at in range(count):
                if gains[at] <= 0:
                    break
                column = columns[at]
                item, score = items[person, column], scores[person, column]
                # As much as leaves it as good a bargain as the best that they do not bid for.
                bid = prices[item] + (gains[at] - gains[count]) + INCREMENT * score
                own = slice(starts[item], starts[item + 1])
                loser = _outbid(bids[own], cells[own], bid, person * width + column)
                prices[item], held[person, column] = bids[starts[item]], True
                wanted[person] -= 1
                if loser >= 0:
                    held[loser // width, loser % width] = False
                    wanted[loser // width] += 1
                    bidding[loser // width], settled = True, False
