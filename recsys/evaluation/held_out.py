"""Which events an evaluation holds out. Each split is some masks, true where held out."""

import numpy as np

from recsys.dataset import splits
from recsys.dataset.events import Events
from recsys.errors import RecsysError
from recsys.evaluation import newcomers
from recsys.settings import require_whole

SPLITS = ("random", "folds", "time", "last", "date", "newcomers")
FEWEST_EVENTS = 15
LATER = 0.9
"""A test file asks what comes next if this share of it follows its users' training events."""


def masks(events: Events, split: str, folds: int, cutoff: float, seed: int) -> list[np.ndarray]:
    if events.interactions.nnz < FEWEST_EVENTS:
        raise RecsysError(
            "There are too few events to hold some out and validate on the rest: "
            f"{events.interactions.nnz}, where {FEWEST_EVENTS} are needed. Give more."
        )
    if split == "newcomers":
        return [newcomers.held_out(events, seed)]
    if split in ("random", "folds"):
        return _of_pairs(events, None if split == "random" else folds, seed)
    if not events.dated:
        raise RecsysError(
            f"A split by time needs usable dates, but {events.why_no_times}.",
            time_column="Name the dates",
            split="Or hold out at random",
        )
    times = np.nan_to_num(events.rows.times, nan=-np.inf)
    if split == "date":
        return [_from_date(times, cutoff)]
    if len(events) == len(events.users):
        raise RecsysError("No user has two events, so none has a latest.", split="Choose another")
    share = splits.HELD_SHARE if split == "time" else 1e-12  # rounded up, that is one event
    return [splits.latest(events.histories.starts, times, seed, share)]


def comes_later(train: Events, test: Events) -> bool:
    """Whether the test events are a future, not a random sample. Only their dates are read."""
    users = train.user_ids.rows(test.users)[test.histories.owners]
    latest = np.fmax.reduceat(train.rows.times, train.histories.starts[:-1])[users]
    gaps = (test.rows.times - latest)[users >= 0]
    gaps = gaps[~np.isnan(gaps)]
    # An undated test file says nothing against the default order.
    return train.dated and (not len(gaps) or bool(np.mean(gaps >= 0) >= LATER))


def _of_pairs(events: Events, folds: int | None, seed: int) -> list[np.ndarray]:
    """All of a user's events on an item go together, or one would give the other away."""
    keys = events.histories.owners.astype(np.int64) << 32 | events.rows.items
    pairs, pair = np.unique(keys, return_inverse=True)
    if folds is None:
        return [splits.at_random(len(pairs), seed)[pair]]
    require_whole("number of folds", folds, 2, min(100, len(pairs)))
    return [held[pair] for held in splits.in_folds(len(pairs), seed, folds)]


def _from_date(times: np.ndarray, cutoff: float) -> np.ndarray:
    dated = times[np.isfinite(times)]
    if np.isnan(cutoff):
        cutoff = np.quantile(dated, 1 - splits.HELD_SHARE)
    if not dated.min() < cutoff <= dated.max():
        first, last = (
            np.datetime64(int(t), "s").astype("M8[D]") for t in (dated.min(), dated.max())
        )
        raise RecsysError(
            f"The cutoff leaves nothing on one side: the events run from {first} to {last}.",
            cutoff="Give a date between those",
        )
    return times >= cutoff
