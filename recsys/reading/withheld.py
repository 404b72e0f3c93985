"""What a model never offers: a shop's charges, variants that are not sold as such, and oneself."""

from typing import Any

import numpy as np
import polars as pl

from recsys.dataset.events import Events
from recsys.errors import Notice, RecsysError
from recsys.lists.conditions import satisfying
from recsys.reading.variants import HAS_VARIANTS, IS_VARIANT

_CHARGE = (
    r"(?i)^(?:\S+ ){0,3}(?:postage|shipping|carriage|delivery|freight|handling|fees?|tax|vat"
    r"|(?:sur)?charges?|commission|discounts?|adjustments?|gratuity|rounding)$"
    r"|^(?:manual|samples|tip|coupon|deposit)$"
    r"|^(?:adjust|(?:shipping|delivery) (?:costs?|protection|insurance))\b"
)
_MOST_CHARGES, _LONGEST_ID = 15, 50
_SHARE_OF_ORDERS, _TOO_MANY_FOR_CHANCE = 0.25, 8


def withheld(events: Events, where: str | None) -> tuple[dict[str, Any], list[str]]:
    """Return the conventions that keep items off a model's lists, and notices of them.

    A stated condition, `where`, takes the place of the default one.
    """
    conventions: dict[str, Any] = {}
    has_orders = {"basket", "weight"} & events.conventions.get("columns", {}).keys()
    is_shop = not events.scale and (has_orders or events.conventions.get("basket_lines"))
    defaults = (_charges(events) if is_shop else []) + _unsold_level(events)
    notices: list[str] = []
    if where is not None:
        if not (allowed := satisfying(events.catalogue, where)).any():
            raise RecsysError(f"No item meets {where!r}.", where="Give another condition")
        notices.append(f"Lists hold only the {allowed.sum():,} item(s) that meet {where!r}.")
        for what, condition in defaults if not allowed.all() else ():
            if (allowed & ~satisfying(events.catalogue, condition)).any():
                notices.append(f"That lets in {what}. To keep them out, add: AND {condition}")
    elif defaults:
        where = " AND ".join(condition for _, condition in defaults)
        notices.append(
            Notice(
                f"Lists leave out {', and '.join(what for what, _ in defaults)}. "
                f"The condition is: {where}.",
                where="To change it, give another, or `true` for every item,",
            )
        )
    if where is not None:
        conventions["where"] = where
    if _users_are_items(events):
        conventions["users_are_items"] = True
        notices.append("The users are also the items, so nobody is offered themselves.")
    return conventions, notices


def _charges(events: Events) -> list[tuple[str, str]]:
    """A shop bills postage and fees as if they were goods. Many such names are no charges."""
    found = events.items.select("item", "title").with_row_index()
    found = found.filter(
        pl.coalesce("title", "item").str.contains(_CHARGE) | pl.Series(_billed_as_charges(events)),
        pl.col("item").str.len_chars() <= _LONGEST_ID,
    )
    if len(found):
        counts = np.bincount(events.rows.items, minlength=events.shape[1])
        found = found.with_columns(rows=counts[found["index"]]).filter(pl.col("rows") > 0)
    if not 0 < len(found) <= _MOST_CHARGES or len(found) == events.shape[1]:
        return []
    found = found.sort("rows", "item", descending=[True, False])
    titles = dict.fromkeys(repr(title or item) for item, title in found["item", "title"].rows())
    ids = ", ".join("'{}'".format(item.replace("'", "''")) for item in found["item"])
    return [(f"what look like charges ({', '.join(titles)})", f"item NOT IN ({ids})")]


def _billed_as_charges(events: Events) -> np.ndarray:
    """Mark what many orders have, but never alone, and only once where goods come in numbers."""
    rows, size = events.rows, events.shape[1]
    if rows.baskets is None or rows.weights is None:
        return np.zeros(size, bool)
    lines = np.bincount(rows.items, minlength=size)
    several = np.bincount(rows.items[rows.weights > 1], minlength=size)
    expected = lines * several.sum() / np.maximum(len(rows.items) - lines, 1)
    if not (found := (several == 0) & (expected >= _TOO_MANY_FOR_CHANCE)).any():
        return found
    orders = pl.Series(rows.baskets)
    found[rows.items[(orders.is_unique() | (orders < 0)).to_numpy()]] = False
    return found & (lines >= _SHARE_OF_ORDERS * orders.n_unique())


def _unsold_level(events: Events) -> list[tuple[str, str]]:
    """Orders name either products or their variants. The others would come back as new items."""
    if IS_VARIANT not in events.items.columns or HAS_VARIANTS not in events.items.columns:
        return []
    sold = events.items[np.unique(events.rows.items)]
    for column, other, what in (
        (IS_VARIANT, HAS_VARIANTS, "variants, as the events name their products"),
        (HAS_VARIANTS, IS_VARIANT, "products with variants, as the events name the variants"),
    ):
        if sold[other].any() and not sold[column].any():
            return [(what, f"{column} IS NOT TRUE")]
    return []


def _users_are_items(events: Events) -> bool:
    """Numbers would overlap by chance, so only ids with letters can show it."""
    users, items = events.users, events.items["item"]
    if not users.head(100).str.contains(r"\p{L}").any():
        return False
    shared = users.filter(users.is_in(items.implode())).str.contains(r"\p{L}").sum()
    return 2 * shared > max(min(len(users), len(items)), 4)
