"""The figures of the production report: what each place brought, and who is ahead in a test."""

import math
from datetime import UTC, datetime
from typing import Any

import numpy as np
import polars as pl

from recsys.dataset.meanings import DAY
from recsys.errors import RecsysError
from recsys.production import sequential
from recsys.production.measurements import MAIN_ARM, Experiment, Measurements
from recsys.production.outcomes import PURCHASE, REVENUE, Conventions, settled
from recsys.production.sequential import Lift, Rate

_POSITIONS = 20
_WORTH_FINDING = 0.1
"""While a lift of this size could still hide in the interval, the forecast is for no smaller."""
Figures = dict[str, Any]


def figures(
    notes: Measurements, conventions: Conventions, usual: str, since: float, test: int | None
) -> Figures:
    """Report on the lists `since` a time, and on one whole `test`, or else on the latest.

    `usual` is the outcome of a test that has not settled its own. If `since` is 0, the places
    leave out the time of other tests.
    """
    (lists, events), tests = notes.read(), {each.id: each for each in notes.tests()}
    if test is not None and test not in tests:
        known = ", ".join(map(str, tests)) or "none"
        raise RecsysError(f"There is no test {test}. Those on record are: {known}.")
    chosen = tests.get(max(tests, default=0) if test is None else test)
    # A list for nobody in particular is a unit of its own.
    lists = lists.with_columns(unit=pl.col("user").fill_null(-1 - pl.int_range(pl.len())))
    done = settled(events, conventions)
    start, end = _between_others(None if since > 0 else chosen, [*tests.values()])
    recent = lists.filter(pl.col("time") >= since, pl.col("time").is_between(start, end, "left"))
    led_here = pl.col("list").is_in(recent["id"].implode())
    counted = done.filter(
        _after(pl.lit(recent["time"].min(), pl.Float64)), (pl.col("time") < end) | led_here
    )
    found = _places(recent, counted)
    if chosen and (later := events["happened"] > chosen.until).any():
        done = settled(events.remove(later), conventions)
    return found | {
        "test": chosen and _test(chosen, chosen.outcome or usual, lists, done),
        "tests": [_record(each) for each in tests.values()],
    }


def _between_others(test: Experiment | None, tests: list[Experiment]) -> tuple[float, float]:
    """Return the time around a `test` that no other took, as only then can its arms be compared."""
    ends = [other.until for other in tests if test and other.id < test.id]
    starts = [other.started for other in tests if test and other.id > test.id]
    return max(ends, default=-math.inf), min(starts, default=math.inf)


def _after(start: pl.Expr) -> pl.Expr:
    """Select the events since a moment. One that is dated to the second may be of that second."""
    return (pl.col("time") >= start) & (pl.col("happened") >= start.floor())


def _amounts(events: pl.DataFrame) -> pl.DataFrame:
    """Return a row with an `amount` for each thing that an event adds to: its kind, and revenue."""
    money = events.filter(pl.col("revenue") > 0)
    money = money.with_columns(outcome=pl.lit(REVENUE), amount=pl.col("revenue"))
    counted = events.filter(pl.col("outcome") != REVENUE).with_columns(amount=1.0)
    return pl.concat([money, counted]).select(
        "user", "happened", "outcome", "amount", "item", "position", id="list"
    )


def _led(amounts: pl.DataFrame, lists: pl.DataFrame) -> pl.DataFrame:
    """Keep what these `lists` led to. All but sales count once for each list and item."""
    led = amounts.drop_nulls("position").join(lists, "id", "semi")
    first = pl.struct("id", "item", "outcome").is_first_distinct()
    return led.filter(first | pl.col("outcome").is_in([REVENUE, PURCHASE]))


def _outcomes(amounts: pl.DataFrame, *first: str) -> list[str]:
    """List the outcomes: money and purchases, and then the commonest."""
    seen = amounts["outcome"].value_counts().sort("count", "outcome", descending=True)["outcome"]
    sales = [name for name in (REVENUE, PURCHASE) if name in seen]
    return [*dict.fromkeys([*first, *sales, *seen])]


def _per_list(shown: pl.DataFrame, led: pl.DataFrame, outcomes: list[str]) -> dict[str, Figures]:
    """Return each outcome's total from the lists that were `shown`, and its `Rate` for each."""
    shown = shown.select("id", row=pl.col("unit").rank("dense") - 1)
    lists, led = np.bincount(shown["row"].to_numpy()), led.join(shown, "id")
    sums = {name: _sums(led.filter(outcome=name), len(lists)) for name in outcomes}
    return {
        name: {"count": _total(name, amounts), "rate": Rate.of(amounts, lists)}
        for name, amounts in sums.items()
    }


def _sums(amounts: pl.DataFrame, users: int) -> np.ndarray:
    rows, weights = amounts["row"].to_numpy(), amounts["amount"].to_numpy()
    return np.bincount(rows, weights, users).astype(float)


def _total(outcome: str, amounts: Any) -> float:
    return round(float(amounts.sum()), 2) if outcome == REVENUE else int(amounts.sum())


def _places(lists: pl.DataFrame, events: pl.DataFrame) -> Figures:
    amounts = _amounts(events)
    led, outcomes = _led(amounts, lists), _outcomes(amounts)

    def rates(shown: pl.DataFrame, chosen: pl.DataFrame) -> Figures:
        cells = _per_list(shown, chosen, outcomes)
        for cell in cells.values():
            cell["low"], cell["high"] = cell["rate"].interval()
            cell["rate"] = cell["rate"].value
        users = shown["user"].drop_nulls().n_unique()
        return {"lists": len(shown), "users": users, "events": cells}

    def positions(kind: str, shown: pl.DataFrame) -> list[Figures]:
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

    unlisted = amounts.filter(pl.col("position").is_null())
    return {
        "from": _moment(lists["time"].min()),
        "to": _moment(lists["time"].max()),
        "lists": len(lists),
        "users": lists["user"].drop_nulls().n_unique(),
        "events": len(events),
        "events_from_lists": int((led["outcome"] != REVENUE).sum()),
        "unmatched_events": events.drop_nulls("list")["position"].null_count(),
        "rates": [{"arm": a, "kind": k} | rates(s, led) for (k, a), s in groups("kind", "arm")],
        "from_no_list": {o: _total(o, unlisted.filter(outcome=o)["amount"]) for o in outcomes},
        "positions": [row for (kind,), s in groups("kind") for row in positions(kind, s)],
    }


def _test(test: Experiment, outcome: str, lists: pl.DataFrame, events: pl.DataFrame) -> Figures:
    """Compare all that each arm's users did after their first list, whatever led to it."""
    lists, is_ours = lists.filter(test=test.id), pl.col("arm") == MAIN_ARM
    users = lists.group_by("user").agg(first=pl.min("time"), ours=is_ours.first()).sort("user")
    events = events.join(users, "user").filter(_after(pl.col("first")))
    amounts = _amounts(events).join(users.with_row_index("row"), "user")
    outcomes, ours = _outcomes(amounts, outcome), users["ours"].to_numpy()

    sums = {name: _sums(amounts.filter(outcome=name), len(users)) for name in outcomes}
    arms = {name: (each[ours], each[~ours]) for name, each in sums.items()}
    lifts = {name: sequential.compare(*both) for name, both in arms.items()}
    details = [
        _detail(name, "user", lifts[name], *(_total(name, arm) for arm in arms[name]))
        for name in outcomes
    ]
    led = _led(amounts.drop("row"), lists)
    a, b = (_per_list(lists.filter(arm), led, outcomes) for arm in (is_ours, ~is_ours))
    for name in outcomes:
        lift = Lift.of(a[name]["rate"], b[name]["rate"])
        details.append(_detail(name, "list", lift, a[name]["count"], b[name]["count"]))

    lift, sizes = lifts[outcome], [len(arm) for arm in arms[outcome]]
    ceiling = sequential.ceiling(*arms[outcome])
    expected = lift.theirs.value * sizes[0]
    gains = [None if x is None else x * expected for x in (lift.value, lift.low, lift.high)]
    purchases = events.filter(outcome=PURCHASE)
    return _record(test) | {
        "outcome": outcome,
        "verdict": lift.verdict,
        **{"lift": lift.value, "low": lift.low, "high": lift.high},
        **dict(zip(("gained", "gained_low", "gained_high"), gains, strict=True)),
        **_forecast(test, lift, amounts.filter(outcome=outcome)),
        "users": sizes[0],
        "against_users": sizes[1],
        "users_with_outcome": int(np.count_nonzero(sums[outcome])),
        "ceiling": None if math.isinf(ceiling) else ceiling,
        "users_over_ceiling": int((sums[outcome] > ceiling).sum()),
        "purchases_without_value": purchases["value"].null_count(),
        "split_is_off": sequential.is_split_off(sizes[0], sizes[1], test.share),
        "lifts": details,
    }


def _detail(outcome: str, per: str, lift: Lift, count: float, against_count: float) -> Figures:
    counts = {"event": outcome, "per": per, "count": count, "against_count": against_count}
    rates = {"rate": count and lift.ours.value, "against_rate": against_count and lift.theirs.value}
    return counts | rates | {"lift": lift.value, "low": lift.low, "high": lift.high}


def _forecast(test: Experiment, lift: Lift, amounts: pl.DataFrame) -> Figures:
    """Say about how many more days an undecided test needs, and to show what lift."""
    days, more, target = max(test.until - test.started, 1) / DAY, None, None
    if test.ended or not lift.users:
        pass
    elif lift.value is None or lift.high is None:
        more = max(1, math.ceil(days * (sequential.ENOUGH_USERS / lift.users - 1)))
    elif lift.verdict == "unclear":
        is_wide = (1 + lift.high) / (1 + lift.value) > 1 + _WORTH_FINDING
        target = _WORTH_FINDING if is_wide and abs(lift.value) < _WORTH_FINDING else lift.value
        early = amounts.filter(pl.col("happened") <= (test.started + test.until) / 2)
        more = lift.days_to_show(target, days, early["user"].n_unique())
    return {"more_days": more, "more_days_for_lift": target}


def _record(test: Experiment) -> Figures:
    return {
        "id": test.id,
        "against": test.against,
        "share": test.share,
        "from": _moment(test.started),
        "to": _moment(test.until),
        "days": (test.until - test.started) / DAY,
        "ended": bool(test.ended),
    }


def _moment(seconds: Any) -> str | None:
    return seconds and datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
