"""Format 2 of the model file: every entry, by name. docs/files.md says what each holds.

The file holds what is listed here, whatever else the dataclasses have. An entry that a file lacks
takes its field's default, so a new one with a default needs no new format. Any other change does,
with a step in `upgrades.py`.
"""

import io
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from recsys.completion.drift import Drift
from recsys.completion.factors import Factors, Newcomer, UserPosterior
from recsys.completion.neighbours import Neighbours
from recsys.completion.rating_model import RatingModel
from recsys.dataset.catalogue import Catalogue
from recsys.dataset.events import Events
from recsys.dataset.history import COLUMNS, Histories, History
from recsys.dataset.ids import IdMap
from recsys.model import Model
from recsys.ranking.blend import Blend
from recsys.ranking.implicit_als import ImplicitFactors
from recsys.ranking.interactions import InteractionModel
from recsys.ranking.operators import Embedding, Links
from recsys.ranking.signals import Signals
from recsys.ranking.weightings import Weighting

Entries = dict[str, Any]
"""Arrays and plain JSON values, by dotted name."""


@dataclass(frozen=True)
class Part:
    """An object, as its own entries and its inner parts. One that is None is a null entry."""

    build: Any
    entries: str
    parts: dict[str, "Part"] = field(default_factory=dict)

    def write(self, value: object, name: str) -> Entries:
        if value is None:
            return {name: None}
        entries = {f"{name}.{key}": getattr(value, key) for key in self.entries.split()}
        for key, part in self.parts.items():
            entries |= part.write(getattr(value, key), f"{name}.{key}")
        return entries

    def read(self, entries: Entries, name: str) -> Any:
        if name in entries:
            return None
        own = {
            key.removeprefix(f"{name}."): v
            for key, v in entries.items()
            if key.startswith(f"{name}.")
        }
        given = {key: own[key] for key in self.entries.split() if key in own}
        given = {key: tuple(v) if isinstance(v, list) else v for key, v in given.items()}
        present = {key.split(".")[0] for key in own} & self.parts.keys()
        return self.build(**given, **{key: self.parts[key].read(own, key) for key in present})


_SPARSE = Part(
    lambda data, indices, indptr, shape: csr_array((data, indices, indptr), shape),
    "data indices indptr shape",
)
_LINKS = Part(Links, "starts targets weights")
_EMBEDDING = Part(Embedding, "vectors reach")
_NEWCOMER = Part(
    Newcomer,
    "mean precision noise audience pull centre activity "
    "settled_count feature_strength novelty_strength noise_strength",
)
_FACTORS = Part(
    Factors,
    "offset spread items item_noise item_counts item_variances "
    "precision prior_means obscure_damping",
    {"users": Part(UserPosterior, "means variances noise novelty"), "newcomer": _NEWCOMER},
)
RATINGS = Part(
    RatingModel,
    "liked_cut",
    {
        "factors": _FACTORS,
        "drift": Part(Drift, "variances lifetimes pinning"),
        "neighbours": Part(Neighbours, "strength damping", {"weights": _SPARSE}),
    },
)
_WEIGHTING = Part(
    Weighting,
    "mean_rating rating_deviation welcome usual_weight usual_length worths "
    "decays days likings amounts",
)
_SIGNALS = Part(
    Signals,
    "order users recent fresh_users",
    {
        "content": _SPARSE,
        "weighting": _WEIGHTING,
        "als": Part(ImplicitFactors, "scales confidence", {"whitened": _EMBEDDING}),
        **dict.fromkeys(("ease", "together", "forward", "near"), _LINKS),
        "smooth": _EMBEDDING,
    },
)
INTERACTIONS = Part(
    InteractionModel, "horizon", {"signals": _SIGNALS, "blend": Part(Blend, "names knees weights")}
)


def entries_of(model: Model) -> Entries:
    events = model.events
    entries = {
        "users": _as_bytes(events.users.to_frame()),
        "items": _as_bytes(events.items),
        "kinds": events.kinds.ids.to_list(),
        "scale": events.scale,
        "conventions": events.conventions,
        "training": model.training,
        "events.starts": events.histories.starts,
    }
    for name, (_, blank) in COLUMNS.items():
        column = getattr(events.rows, name)
        if name == "items" or not (np.isnan(column) if np.isnan(blank) else column == blank).all():
            entries[f"events.{name}"] = column
    entries |= RATINGS.write(model.ratings, "ratings")
    return entries | INTERACTIONS.write(model.interactions, "interactions")


def model_of(entries: Entries) -> Model:
    """Raises ValueError unless the parts fit together, as the compiled code trusts that they do."""
    events, ratings = events_of(entries), RATINGS.read(entries, "ratings")
    interactions = INTERACTIONS.read(entries, "interactions")
    interactions.check(events.shape)
    if ratings:
        ratings.check(events.shape)
    return Model(events, ratings, interactions, entries["training"])


def events_of(entries: Entries) -> Events:
    users = IdMap(pl.read_parquet(entries["users"].tobytes())["user"])
    catalogue = Catalogue.of(pl.read_parquet(entries["items"].tobytes()))
    kinds = IdMap(pl.Series(entries["kinds"], dtype=pl.String))
    starts, items = entries["events.starts"], entries["events.items"]
    rows = History.of(items, *(entries.get(f"events.{name}") for name in [*COLUMNS][1:]))
    csr_array((rows.weights, items, starts), (len(users), len(catalogue))).check_format()
    if {column.shape for column in rows.columns} != {(starts[-1],)} or rows.kinds.max() >= len(
        kinds
    ):
        raise ValueError("its events' columns do not fit together")
    histories = Histories(starts, rows, np.arange(len(users), dtype=np.int32), trained=True)
    scale = entries["scale"] and tuple(entries["scale"])
    return Events(users, catalogue, histories, scale, kinds, conventions=entries["conventions"])


def _as_bytes(frame: pl.DataFrame) -> np.ndarray:
    buffer = io.BytesIO()
    frame.rechunk().write_parquet(buffer)
    return np.frombuffer(buffer.getvalue(), np.uint8)
