"""Users' own signals: vectors or a sparse matrix, from a function, a model or an items column.

Only the arrays are kept, so a saved model opens without the code that made them.
"""

from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array, csr_matrix, issparse

from recsys.compute.slabs import WIDTH, unit_rows
from recsys.dataset.events import Events
from recsys.errors import RecsysError
from recsys.lists.signals.content import novelty
from recsys.lists.signals.family import Signal, TrainingData
from recsys.lists.signals.operators import Embedding, Links, Operator
from recsys.lists.signals.weighting import LAST_FIVE


@dataclass(frozen=True, eq=False)
class CustomSignal:
    name: str
    vectors: np.ndarray | None = None
    links: Links | None = None

    @classmethod
    def of(cls, name: str, source: Any, data: TrainingData) -> "CustomSignal":
        found = _checked(name, _result(source, data.events), len(data.order))
        if isinstance(found, np.ndarray):
            return cls(name, vectors=_directions(found[data.order]).astype(np.float16))
        ranked = found[data.order][:, data.order] / (np.abs(found.data).max(initial=0) or 1)
        return cls(name, links=Links.of_matrix(ranked))

    def moved(self, data: TrainingData) -> "CustomSignal":
        """The same arrays at today's ranks. New items have no part in them."""
        if self.vectors is not None:
            return replace(self, vectors=data.moved(self.vectors))
        return replace(self, links=self.links and data.moved_links(self.links))


@dataclass(frozen=True, eq=False)
class Custom:
    members: tuple[CustomSignal, ...]
    users: np.ndarray

    @classmethod
    def fit(cls, data: TrainingData, earlier: "Custom | None") -> "Custom | None":
        """Whatever is not given again keeps its earlier arrays."""
        given = {**data.events.catalogue.vectors, **data.own}
        kept = {member.name: member for member in earlier.members} if earlier else {}
        members = tuple(
            CustomSignal.of(name, given[name], data) if name in given else kept[name].moved(data)
            for name in kept or given
        )
        return cls(members, data.users) if members else None

    def signals(self) -> list[Signal]:
        found = []
        for member in self.members:
            name, signal = member.name, partial(Signal, group=member.name)
            operator: Operator | None = member.links
            if (vectors := member.vectors) is not None:
                operator = Embedding(vectors, vectors, offers=True)
                new = vectors * novelty(self.users)[:, None]
                found.append(signal(f"{name}: new", Embedding(vectors, new, offers=True), new=True))
            assert operator
            found.append(signal(f"{name}: all", operator))
            found.append(signal(f"{name}: lately", operator, LAST_FIVE, prior=0.05, dated=True))
        return found


def _result(source: Any, events: Events) -> Any:
    """A model is any object that is fitted as those of `implicit` are. A copy is fitted."""
    if not hasattr(source, "fit"):
        return source(events) if callable(source) else source
    model = deepcopy(source)
    model.fit(csr_matrix(events.interactions, copy=True), show_progress=False)
    return model.similarity if hasattr(model, "similarity") else model.item_factors


def _checked(name: str, result: Any, items: int) -> np.ndarray | csr_array:
    try:
        found = csr_array(result, dtype=float) if issparse(result) else np.asarray(result, float)
    except (TypeError, ValueError):
        raise RecsysError(f"The signal {name!r} gave {result!r:.60}, not numbers.") from None
    columns = items if issparse(found) else max((*found.shape, 1)[1:2], default=1) or 1
    if found.shape != (items, columns):
        raise RecsysError(
            f"The signal {name!r} has the shape {found.shape}. It needs a row of numbers for each "
            f"of the {items:,} items, or a sparse matrix of {items:,} × {items:,}."
        )
    if not np.isfinite(found.data if issparse(found) else found).all():
        raise RecsysError(f"The signal {name!r} holds NaN or infinity. Use 0 for what is unknown.")
    return found


def _directions(vectors: np.ndarray) -> np.ndarray:
    """Unit vectors from the mean, on the leading principal axes. A row of zeros stays so."""
    known = vectors.any(axis=1, keepdims=True)
    scaled = (vectors / (np.abs(vectors).max() or 1)).astype(np.float32)
    centred = (scaled - scaled.sum(axis=0) / np.float32(max(1, known.sum()))) * known
    if centred.shape[1] > WIDTH:
        centred = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -WIDTH:]
    return unit_rows(centred)
