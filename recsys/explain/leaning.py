"""How much the lists lean on each signal."""

import numpy as np
import polars as pl

from recsys.dataset.history import Histories
from recsys.lists.interactions import InteractionModel

_PEOPLE, _PICKS = 300, 10


def leaning(model: InteractionModel, everyone: Histories) -> pl.DataFrame:
    """Each signal's share of the lead that people's best candidates have over their others."""
    people = everyone.people(slice(None, None, 1 + len(everyone) // _PEOPLE))
    leads = np.zeros(len(model.signals))
    for again in {False, bool(model.families.repeats)}:
        scoring = model.scoring(people, later=True, again=again)
        items = scoring.usual
        terms, listed = scoring.terms(items), items >= 0
        order = np.argsort(np.where(listed, -terms.sum(axis=1), np.inf), axis=1)
        picked = listed & (order.argsort(axis=1) < _PICKS)
        means = [mask / np.maximum(mask.sum(axis=1, keepdims=True), 1) for mask in (picked, listed)]
        leads += np.abs(np.einsum("psi,pi->ps", terms, means[0] - means[1])).sum(axis=0)
    shares = dict(zip(model.blend.names, leads / (leads.sum() or 1), strict=True))
    rows = [
        (signal.group or signal.name, name, shares.get(signal.name, 0.0))
        for name, family in model.families.fitted.items()
        for signal in family.signals()
    ]
    table = pl.DataFrame(rows, ["signal", "family", "share"], orient="row")
    table = table.group_by("signal", "family", maintain_order=True).sum()
    used = table.filter((pl.col("share") > 0) | (pl.col("family") == "custom"))
    return used.sort("share", descending=True, maintain_order=True)
