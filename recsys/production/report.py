"""How lists did in production: the rates of events, and the lift of one arm of a test over another.

One person's lists are not independent, so every interval treats the user as the unit. It is a
jackknife over users (Efron and Stein, 1981) of the logarithm of a rate, which holds up when a few
heavy users have much of the traffic.
"""

from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy import special

from recsys.production.measurements import Measurements

MAIN_ARM = Measurements.MAIN_ARM
UNNAMED = "event"
"""What events without a kind are called."""
ENOUGH_USERS, ENOUGH_IN_AN_ARM = 40, 5
"""A verdict needs this many users with the event. With fewer, the interval cannot be trusted."""
_SPLIT_CHANCE = 0.001
_POSITIONS = 20
_TAIL = 0.025
Report = dict[str, Any]


class Estimate(NamedTuple):
    """A ratio of two sums over users."""

    events: int
    rate: float
    users: int
    """Those with any of the events."""
    variance: float
    """Of the rate's logarithm."""
    noise: float
    """The variance of `variance`, from which come the degrees of freedom."""

    @classmethod
    def of(cls, events: np.ndarray, lists: np.ndarray) -> "Estimate":
        """From each user's number of events, and of lists."""
        count, total, users = int(events.sum()), lists.sum(), int(np.count_nonzero(events))
        rate = float(count / total) if total else 0.0
        if users < 2:
            return cls(count, rate, users, np.inf, np.inf)
        left_out = np.log((count - events) / (total - lists))
        squares = (left_out - left_out.mean()) ** 2 * (1 - 1 / len(events))
        return cls(count, rate, users, squares.sum(), (squares**2).sum())


def report(lists: pl.DataFrame, events: pl.DataFrame) -> Report:
    """From `Measurements.read`. The rate of a kind of event is its number for each list shown."""
    events = events.with_columns(pl.col("event").fill_null(UNNAMED))
    kinds = events["event"].value_counts().sort("count", "event", descending=True)["event"]
    # A list for nobody in particular is a unit of its own.
    lists = lists.with_columns(unit=pl.col("user").fill_null(-1 - pl.int_range(pl.len())))
    named = events.filter(pl.col("list").is_not_null())
    led = named.drop_nulls("position").unique(["list", "item", "event"])
    led = led.select("event", "position", id="list")

    def rates(shown: pl.DataFrame, chosen: pl.DataFrame) -> Report:
        counts = _by_user(shown, chosen)
        users = shown["user"].drop_nulls().n_unique()
        found = {kind: _rate(_estimate(counts, kind), len(shown)) for kind in kinds}
        return {"lists": len(shown), "users": users, "events": found}

    def positions(kind: str, shown: pl.DataFrame) -> list[Report]:
        first, last = pl.col("skipped") + 1, pl.col("skipped") + pl.col("length")
        parts = ((p, shown.filter(first <= p, last >= p)) for p in range(1, _POSITIONS + 1))
        return [
            {"kind": kind, "position": position} | rates(part, led.filter(position=position))
            for position, part in parts
            if len(part)
        ]

    def groups(*keys: str) -> list[tuple[Any, pl.DataFrame]]:
        parts = lists.partition_by(keys, as_dict=True).items()
        return sorted(parts, key=lambda part: (part[0][0], part[0][-1] != MAIN_ARM, part[0]))

    times = [_moment(when) for when in (lists["time"].min(), lists["time"].max())]
    return {
        "from": times[0],
        "to": times[1],
        "lists": len(lists),
        "users": lists["user"].drop_nulls().n_unique(),
        "events": len(events),
        "events_from_lists": len(led),
        "unmatched_events": named["position"].null_count(),
        "rates": [{"arm": a, "kind": k} | rates(s, led) for (k, a), s in groups("kind", "arm")],
        "positions": [row for (kind,), s in groups("kind") for row in positions(kind, s)],
        "test": _test(lists, led, events, kinds.to_list()),
    }


def lift(ours: Estimate, theirs: Estimate) -> Report:
    """By what share the first rate exceeds the second, with a 95% interval and a verdict."""
    ratio = ours.rate / theirs.rate if theirs.rate else None
    found = {"lift": None if ratio is None else ratio - 1, "low": None, "high": None}
    users = ours.users, theirs.users
    if ratio is None or sum(users) < ENOUGH_USERS or min(users) < ENOUGH_IN_AN_ARM:
        return found | {"verdict": "too early"}
    reach = _reach(ours.variance + theirs.variance, ours.noise + theirs.noise)
    low, high = ratio / reach - 1, ratio * reach - 1
    verdict = "higher" if low > 0 else "lower" if high < 0 else "unclear"
    return found | {"low": low, "high": high, "verdict": verdict}


def _test(
    lists: pl.DataFrame, led: pl.DataFrame, events: pl.DataFrame, kinds: list[str]
) -> Report | None:
    """The latest test. Another share would mix the arms' weeks unevenly, so it is another test."""
    if (tested := lists.drop_nulls("against")).is_empty():
        return None
    against, share = tested.sort("time").select("against", "share").row(-1)
    tested = tested.filter(against=against, share=share)
    arms = [tested.filter(arm=arm) for arm in (MAIN_ARM, against)]
    counts = {
        "list": [_by_user(arm, led) for arm in arms],
        "user": [_since_first_list(arm, events) for arm in arms],
    }
    lifts = []
    for kind in kinds:
        for per, both in counts.items():
            ours, theirs = (_estimate(arm, kind) for arm in both)
            rates = {"rate": ours.rate, "against_rate": theirs.rate}
            lifts.append({"event": kind, "per": per} | rates | lift(ours, theirs))
    ours_users, their_users = (arm["user"].n_unique() for arm in arms)
    users = ours_users + their_users
    tails = special.bdtr(their_users, users, share), special.bdtr(ours_users, users, 1 - share)
    return {
        "against": against,
        "share": share,
        "from": _moment(tested["time"].min()),
        "users": ours_users,
        "against_users": their_users,
        "split_is_off": bool(2 * min(tails) < _SPLIT_CHANCE),
        "lifts": lifts,
    }


class _Counts(NamedTuple):
    lists: np.ndarray
    """For each user."""
    events: pl.DataFrame
    """The `row` of the user, and the kind, of each `event`."""


def _by_user(shown: pl.DataFrame, led: pl.DataFrame) -> _Counts:
    shown = shown.select("id", row=pl.col("unit").rank("dense") - 1)
    return _Counts(np.bincount(shown["row"].to_numpy()), led.join(shown, "id"))


def _since_first_list(shown: pl.DataFrame, events: pl.DataFrame) -> _Counts:
    """All that these users did, whether or not a list led to it."""
    firsts = shown.group_by("user").agg(first=pl.min("time")).sort("user").with_row_index("row")
    later = events.join(firsts, "user").filter(pl.col("time") >= pl.col("first"))
    return _Counts(np.ones(len(firsts)), later)


def _estimate(counts: _Counts, kind: str) -> Estimate:
    rows = counts.events.filter(event=kind)["row"].to_numpy()
    return Estimate.of(np.bincount(rows, minlength=len(counts.lists)), counts.lists)


def _rate(found: Estimate, lists: int) -> Report:
    if found.users < 2:  # the exact interval for so few users, each with as many events as this one
        each = max(found.events, 1) / lists
        low = found.rate * -np.log1p(-_TAIL)
        high = each * special.gammaincinv(found.users + 1, 1 - _TAIL)
    else:
        reach = _reach(found.variance, found.noise)
        low, high = found.rate / reach, found.rate * reach
    return {"count": found.events, "rate": found.rate, "low": float(low), "high": float(high)}


def _reach(variance: float, noise: float) -> float:
    """The factor that a 95% interval spans each way: Student's t, with Satterthwaite's degrees."""
    if not noise:
        return 1.0
    return float(np.exp(special.stdtrit(2 * variance**2 / noise, 1 - _TAIL) * variance**0.5))


def _moment(seconds: Any) -> str | None:
    return seconds and datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
