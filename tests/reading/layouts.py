"""Writes one planted shop, and one planted set of ratings, in any number of layouts."""

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache

import numpy as np
import polars as pl

from recsys import Upload

NAMES = {
    "user": ["customer_id", "User", "buyer_uuid", "CustomerIDs", "member no"],
    "item": ["product_id", "Item", "sku", "movieId", "article_codes"],
    "basket": ["order_id", "InvoiceNo", "receipt", "order ref"],
    "time": ["date", "created_at", "timestamp", "OrderDate"],
    "weight": ["quantity", "qty_ordered", "Units"],
    "rating": ["rating", "stars", "score"],
    "line": ["line", "id", "item_id", "row_id"],
    "price": ["price", "UnitPrice"],
    "kilos": ["weight", "kg"],
    "postcode": ["zip", "Postcode"],
    "category": ["category", "department"],
    "empty": ["coupon", "note", "variant_id"],
    "constant": ["currency", "site_id"],
}
DECOYS = ("line", "price", "kilos", "postcode", "category", "empty", "constant")
START = 1_700_000_000


@dataclass(frozen=True)
class Layout:
    file: Upload
    truth: pl.DataFrame
    """The events, with a column for each role."""
    description: str


@cache
def planted(kind):
    """Sixty people visit four times each, and order or rate a few of 45 items a visit."""
    random = np.random.default_rng(kind == "shop")
    popularity = 1 / np.arange(3, 48)
    visits = np.sort(START + random.choice(200 * 86_400, 240, replace=False))
    rows = []
    for order, (user, time) in enumerate(zip(random.permutation(240) % 60, visits, strict=True)):
        items = random.choice(45, random.integers(1, 6), False, popularity / popularity.sum())
        for at, item in enumerate(items):
            if kind == "shop":
                rest = {"time": time, "basket": 5001 + order, "weight": random.geometric(0.65)}
            else:
                stars = np.clip(round(random.normal(3.6, 1.1)), 1, 5)
                rest = {"time": time + 40 * at, "rating": stars}
            rows.append({"user": user, "item": item} | rest)
    events = pl.DataFrame(rows)
    return (
        events
        if kind == "shop"
        else events.unique(["user", "item"], keep="first", maintain_order=True)
    )


def layout(seed):
    """A third have usual names, a sixth no header, and the rest some or only invented names."""
    random = np.random.default_rng(seed)
    kind = "shop" if seed % 2 else "ratings"
    events = planted(kind)
    if random.random() < 0.3:
        events = events.sort("user", maintain_order=True)
    user, item = events["user"].to_numpy(), events["item"].to_numpy()
    truth = events.with_columns(user=_ids(user, random), item=_ids(item, random))
    form = random.choice(["%s", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%SZ", "%d.%m.%Y %H:%M:%S"])
    cells = truth.to_dict(as_series=False) | {
        "time": [
            time if form == "%s" else datetime.fromtimestamp(time, UTC).strftime(form)
            for time in truth["time"]
        ]
    }
    decoys = {
        "line": np.arange(len(user)) + random.choice([0, 1, 7001]),
        "price": [f"{price:.2f}" for price in random.uniform(1, 60, 45)[item]],
        "kilos": (random.integers(1, 20, 45) / 4)[item],
        "postcode": random.choice(random.integers(10_000, 99_999, 20), 60)[user],
        "category": np.array([f"Aisle {letter}" for letter in "ABCDEFGHI"])[item % 9],
        "empty": [None] * len(user),
        "constant": ["EUR"] * len(user),
    }
    cells |= {name: decoys[name] for name in DECOYS if random.random() < 0.35}
    order = [str(name) for name in random.permutation(list(cells))]
    invented = random.choice([0, 0, 0.5, 1, 1, -1])
    header = [
        _word(random) if random.random() < invented else str(random.choice(NAMES[name]))
        for name in order
    ]
    frame = pl.DataFrame([pl.Series(n, cells[c]) for n, c in zip(header, order, strict=True)])
    text = frame.write_csv(include_header=bool(invented >= 0), separator=random.choice([*",;\t"]))
    names = header if invented >= 0 else "no header"
    return Layout(Upload("events.csv", text.encode()), truth, f"{seed}: {order} as {names}")


def _ids(rows, random):
    """Users and items are spelled in the same ways, so the spelling gives nothing away."""
    form = random.choice(["{}", "{}", "K{:05}", "{:x}-7f"])
    numbers = random.choice([1, 100, 20_000]) + random.permutation(3 * (rows.max() + 1))
    return pl.Series([form.format(number) for number in numbers[rows]])


def _word(random):
    return "".join(random.choice([*"bdfgklmprsvz"]) + random.choice([*"aeiou"]) for _ in range(3))


def is_right(events, truth):
    """Whether the events that were read are the planted ones, in every role."""
    found = events.frame()
    if {*found.columns} != {*truth.columns}:
        return False
    found = found.with_columns(pl.col("time").dt.epoch("s")).select(truth.columns)
    return sorted(found.rows()) == sorted(truth.rows())
