"""Simulated A/B tests of a shop, read every day with the report's own statistics."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from benchmarks.measure import print_markdown
from recsys.production import sequential

DAYS = 30
LIFT = 0.1


class Shop(NamedTuple):
    """One simulated test. Its ledger has a row for each order, and one for each return."""

    ours: np.ndarray
    """For each customer, whether they get the model. They are in the order of first visits."""
    first_days: np.ndarray
    customers: np.ndarray
    days: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, seed: int, size: int, lift: float, share: float = 0.5, kind: str = "") -> "Shop":
        """Simulate `size` customers, whose `lift` is in how often they order.

        Their rates of visits are log-normal, and so are their budgets and their orders' values.
        One visit in ten ends in an order, and one order in ten is returned within two weeks.
        With the `kind` "dearer" the lift is in their orders' values. "regulars" come most days.
        """
        rng = np.random.default_rng(seed)
        rates = rng.lognormal(0, 1.2, size) / DAYS  # of visits after the first
        firsts, dearer = np.sort(rng.random(size)) * DAYS, kind == "dearer"
        if kind == "regulars":
            rates, firsts = rates * DAYS, firsts / DAYS
        ours = rng.random(size) < share
        factors = np.where(ours, 1 + lift, 1)
        chances = 0.1 * rng.gamma(4, 0.25, size) * (1 if dearer else factors)
        at_once = np.flatnonzero(rng.random(size) < chances)
        later = np.arange(size).repeat(rng.poisson(rates * (DAYS - firsts) * chances))
        who = np.append(at_once, later)
        when = np.append(firsts[at_once], rng.uniform(firsts[later], DAYS))
        budgets = rng.lognormal(3.3, 0.6, size) * (factors if dearer else 1)
        values = budgets[who] * rng.lognormal(0, 0.9, len(who))
        back = rng.random(len(who)) < 0.1
        returned = when[back] + rng.uniform(1, 14, back.sum())
        ledger = map(np.append, (who, when, values), (who[back], returned, -values[back]))
        return cls(ours, firsts, *ledger)

    def readings(self, counting: bool) -> Iterator[sequential.Lift]:
        """Yield each day's comparison of revenue, or if `counting` of the number of orders."""
        amounts = np.sign(self.values) if counting else self.values
        spent, days = np.zeros(len(self.ours)), np.ceil(self.days)
        for day in range(1, DAYS + 1):
            np.add.at(spent, self.customers[days == day], amounts[days == day])
            come = self.first_days.searchsorted(day)
            so_far, ours = spent[:come].round(6), self.ours[:come]
            yield sequential.compare(so_far[ours], so_far[~ours])


def run(tests: int, sizes: list[int]) -> None:
    rows = []
    for name, size, lift, share, kind in [
        ("No lift", 2000, 0, 0.5, ""),
        ("No lift", 20_000, 0, 0.5, ""),
        ("No lift, and a tenth get the model", 20_000, 0, 0.1, ""),
        ("No lift, among regulars", 2000, 0, 0.5, "regulars"),
        ("10% more orders", 20_000, LIFT, 0.5, ""),
        ("10% more orders, among regulars", 2000, LIFT, 0.5, "regulars"),
        ("30% dearer orders", 20_000, 3 * LIFT, 0.5, "dearer"),
    ]:
        shops = (Shop.of(seed, size, lift, share, kind) for seed in range(tests))
        wrong = np.mean([_errors(shop, lift) for shop in shops], axis=0)
        rows.append((name, f"{size:,}", *(f"{x:.1%}" for x in wrong)))
    header = ["Truth", "Customers", "Ever outside the interval", "With one-look intervals"]
    print_markdown(header, rows)

    rows = []
    for size in sizes:
        shops = (Shop.of(seed, size, LIFT) for seed in range(tests // 4))
        revenue, orders, buyers = np.mean([_findings(shop) for shop in shops], axis=0)
        rows.append((f"{size:,}", f"{round(buyers, -2):,.0f}", f"{revenue:.0%}", f"{orders:.0%}"))
    print_markdown(["Customers", "Who bought", "10% found in revenue", "In purchases"], rows)


def _errors(shop: Shop, planted: float) -> tuple[bool, bool]:
    """Say whether the planted lift was ever outside our interval, and a usual one of 95%."""
    ours = usual = False
    for lift in shop.readings(counting=False):
        if lift.value is not None and lift.low is not None and lift.high is not None:
            ours |= not lift.low <= planted <= lift.high
            error = np.log1p(lift.value) - np.log1p(planted)
            usual |= error**2 > 1.96**2 * (lift.ours.variance + lift.theirs.variance)
    return ours, usual


def _findings(shop: Shop) -> tuple[bool, bool, int]:
    """Say whether revenue, and purchases, were ever called higher; and count the buyers."""
    revenue, orders = (
        any(lift.verdict == "higher" for lift in shop.readings(counting))
        for counting in (False, True)
    )
    return revenue, orders, len(np.unique(shop.customers))
