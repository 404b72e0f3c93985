"""A model to and from its file. Entries are named after the fields of its dataclasses."""

import io
from dataclasses import fields, is_dataclass, replace
from pathlib import Path
from typing import Any, get_args

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from recsys.completion.rating_model import RatingModel
from recsys.dataset.catalogue import Catalogue
from recsys.dataset.events import Events
from recsys.dataset.history import COLUMNS, Histories, History
from recsys.dataset.ids import IdMap
from recsys.errors import RecsysError
from recsys.model import Model
from recsys.ranking.interactions import InteractionModel
from recsys.storage import archive, upgrades
from recsys.storage.atomic import check_writable, is_private, replacing


def check_model_path(path: str | Path) -> None:
    """Refuse a path that `save` would refuse, before the work is done."""
    check_writable(path)
    target = Path(path)
    if target.exists() and target.stat().st_size and not archive.is_archive(target):
        raise RecsysError(f"{path} exists and is not a model, so it stays. Choose another name.")


def save(model: Model, path: str | Path) -> None:
    check_model_path(path)
    events = model.events
    entries = {
        "users": _as_bytes(events.users.to_frame()),
        "items": _as_bytes(events.items),
        "kinds": events.kinds.ids.to_list(),
        "scale": events.scale,
        "training": model.training,
        "events.starts": events.histories.starts,
        **{f"events.{name}": getattr(events.rows, name) for name in COLUMNS},
        **_flattened(model.ratings, "ratings"),
        **_flattened(model.interactions, "interactions"),
    }
    arrays = {name: value for name, value in entries.items() if isinstance(value, np.ndarray)}
    with replacing(path, events.private) as file:
        archive.write(file, {name: entries[name] for name in entries if name not in arrays}, arrays)


def load(path: str | Path) -> Model:
    try:
        version, entries = archive.read(Path(path))
        entries["private"] = is_private(Path(path))
        if version > 1:
            return _assembled(entries)
        return upgrades.completed(_assembled(upgrades.from_first(entries)))
    except FileNotFoundError:
        raise RecsysError(
            f"There is no model at {path}. Train one first.", model="Name another"
        ) from None
    except OSError as error:
        raise RecsysError(f"Cannot read {path}: {error.strerror}. Name a model file.") from error
    except (ValueError, LookupError, TypeError, AttributeError, pl.exceptions.PolarsError) as error:
        raise RecsysError(
            f"{path} is damaged: {error}. Copy it again, or train the model again."
        ) from error


def _assembled(entries: dict[str, Any]) -> Model:
    users = IdMap(pl.read_parquet(entries["users"].tobytes())["user"])
    catalogue = Catalogue.of(pl.read_parquet(entries["items"].tobytes()))
    starts, (items, *given) = entries["events.starts"], COLUMNS
    rows = History.of(entries[f"events.{items}"], *(entries.get(f"events.{c}") for c in given))
    # The compiled code trusts these indices.
    csr_array((rows.weights, rows.items, starts), (len(users), len(catalogue))).check_format()
    histories = Histories(starts, rows, np.arange(len(users), dtype=np.int32), trained=True)
    scale = entries["scale"] and tuple(entries["scale"])
    events = Events(
        users, catalogue, histories, scale, IdMap(pl.Series(entries["kinds"], dtype=pl.String))
    )
    events = replace(events, private=entries["private"])
    ratings = _rebuilt(RatingModel | None, "ratings", entries)
    if ratings and (len(ratings.factors.users.means), len(ratings.factors.items)) != events.shape:
        raise ValueError("its parts differ in size")
    if "watch.order" in entries:
        interactions = upgrades.first_interactions(entries, events)
    else:
        interactions = _rebuilt(InteractionModel, "interactions", entries)
    interactions.check(events.shape)
    return Model(events, ratings, interactions, entries["training"])


def _flattened(value: Any, name: str) -> dict[str, Any]:
    if isinstance(value, csr_array):
        parts = ("data", "indices", "indptr", "shape")
        return {f"{name}.{part}": getattr(value, part) for part in parts}
    if not is_dataclass(value):
        return {name: value}
    inner = (_flattened(getattr(value, part.name), f"{name}.{part.name}") for part in fields(value))
    return {key: entry for part in inner for key, entry in part.items()}


def _rebuilt(kind: Any, name: str, entries: dict[str, Any]) -> Any:
    if name in entries:
        return tuple(entries[name]) if isinstance(entries[name], list) else entries[name]
    kind = get_args(kind)[0] if get_args(kind) else kind
    if kind is csr_array:
        cells = tuple(entries[f"{name}.{part}"] for part in ("data", "indices", "indptr"))
        return csr_array(cells, tuple(entries[f"{name}.shape"]))
    present = [
        p for p in fields(kind) if any(f"{key}.".startswith(f"{name}.{p.name}.") for key in entries)
    ]
    return kind(
        **{part.name: _rebuilt(part.type, f"{name}.{part.name}", entries) for part in present}
    )


def _as_bytes(frame: pl.DataFrame) -> np.ndarray:
    buffer = io.BytesIO()
    frame.rechunk().write_parquet(buffer)
    return np.frombuffer(buffer.getvalue(), np.uint8)
