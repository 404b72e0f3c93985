"""Which events an evaluation holds out. Each split is some masks, true where held out."""

from pathlib import Path

import numpy as np
import polars as pl

from recsys.dataset import splits
from recsys.dataset.events import Events
from recsys.dataset.history import kept_starts
from recsys.dataset.meanings import Meaning
from recsys.errors import RecsysError
from recsys.evaluation.cases import no_baskets
from recsys.options import require_whole
from recsys.options.evaluating import EvaluationProtocol
from recsys.reading.dates import seconds
from recsys.storage.writing import write_table

FEWEST_EVENTS = 15
LATER = 0.9
"""A test file asks what comes next if this share of it follows its users' training events."""
NEWCOMER_STEPS = (0, 1, 3, 5, 10, 20)
"""How many of their items the newcomers give."""
MOST_NEWCOMERS = 600


def masks(events: Events, protocol: EvaluationProtocol, seed: int) -> list[np.ndarray]:
    split = protocol.split
    if events.interactions.nnz < FEWEST_EVENTS:
        raise RecsysError(
            "There are too few events to hold some out and validate on the rest: "
            f"{events.interactions.nnz}, where {FEWEST_EVENTS} are needed. Give more."
        )
    if split == "newcomers":
        return [_newcomers(events, seed)]
    if split in ("random", "folds"):
        # All of a user's events on an item go together, or one would give the other away.
        pairs = events.histories.owners.astype(np.int64) << 32 | events.rows.items
        return _of_groups(pairs, protocol.folds if split == "folds" else None, seed)
    if split == "basket" and events.grouping is None:
        raise no_baskets("events")
    if split == "basket" and not events.dated and protocol.cutoff is None:
        return _of_groups(events.rows.baskets, None, seed)
    if not events.dated:
        raise RecsysError(
            f"A split by time needs usable dates, but {events.why_no_times}.",
            time_column="Name the dates",
            split="Or hold out at random",
        )
    times = np.nan_to_num(events.rows.times, nan=-np.inf)
    if split in ("date", "basket"):
        return [_from_date(times, seconds(protocol.cutoff))]
    share = splits.HELD_SHARE if split == "time" else 1e-12  # rounded up, that is one event
    return [_latest(events, times, share, seed)]


def comes_later(train: Events, test: Events) -> bool:
    """Whether the test events are a future, not a random sample. Only their dates are read."""
    users = train.user_ids.rows(test.users)[test.histories.owners]
    latest = np.fmax.reduceat(train.rows.times, train.histories.starts[:-1])[users]
    gaps = (test.rows.times - latest)[users >= 0]
    gaps = gaps[~np.isnan(gaps)]
    # An undated test file says nothing against the default order.
    return train.dated and (not len(gaps) or bool(np.mean(gaps >= 0) >= LATER))


def some_users(events: Events, most_events: int, seed: int) -> Events:
    """Whole users, drawn at random, who have about so many events. The catalogue stays whole."""
    if len(events) <= most_events:
        return events
    order = np.random.default_rng(seed).permutation(len(events.users))
    kept = events.histories.counts[order].cumsum().searchsorted(most_events) + 1
    return events.without_users(order[kept:])


def save(train: Events, test: Events, folder: Path) -> None:
    """Write the events that count, so that a system that takes each row for a yes is not misled."""
    parts = {folder / "train.csv": train, folder / "test.csv": test}
    for path in parts:
        if path.exists() and any(path.samefile(file) for file in train.files):
            raise RecsysError(f"{path} is an input.", save_split="Name another folder")
    try:
        folder.mkdir(0o700 if train.private else 0o777, exist_ok=True)
    except OSError as error:
        raise RecsysError(
            f"Could not make the folder {folder}: {error.strerror}.", save_split="Name another"
        ) from error
    for path, part in parts.items():
        rows = part.counted.frame()
        guests = part.guests[part.counted.histories.owners]
        write_table(rows.with_columns(pl.when(pl.Series(~guests)).then("user")), path)


def _of_groups(keys: np.ndarray, folds: int | None, seed: int) -> list[np.ndarray]:
    """A random tenth of the keys, or each of some folds, with all their events."""
    distinct, group = np.unique(keys, return_inverse=True)
    if folds is None:
        return [splits.at_random(len(distinct), seed)[group]]
    require_whole("number of folds", folds, 2, min(100, len(distinct)))
    return [held[group] for held in splits.in_folds(len(distinct), seed, folds)]


def _latest(events: Events, times: np.ndarray, share: float, seed: int) -> np.ndarray:
    """Each user's latest choices, and whatever else they did from then on."""
    people, had = events.histories, events.rows.meanings == Meaning.HAD
    held = np.zeros(len(events), bool)
    held[had] = splits.latest(kept_starts(people.starts, had), times[had], seed, share)
    if not held.any():
        raise RecsysError("No user has two events, so none has a latest.", split="Choose another")
    since = np.minimum.reduceat(np.where(held, times, np.inf), people.starts[:-1])
    return held | (~had & (times >= since[people.owners]))


def _newcomers(events: Events, seed: int) -> np.ndarray:
    """All the events of a tenth of the users, drawn from those who have enough."""
    people, enough = events.histories.counted, NEWCOMER_STEPS[-1]
    counts = np.diff(people.pairs(people.events.meanings == Meaning.HAD).indptr)
    able = np.flatnonzero((counts > enough) & ~events.guests)
    if len(able) < 2:
        raise RecsysError(
            f"Testing newcomers takes users with over {enough} items; there are {len(able)}.",
            split="Choose another",
        )
    number = min(MOST_NEWCOMERS, len(able) // 2, 1 + int(splits.HELD_SHARE * len(counts)))
    drawn = np.random.default_rng(seed).choice(able, number, replace=False)
    return np.isin(events.histories.owners, drawn)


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
