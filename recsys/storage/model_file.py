"""A model to and from its file. Entries are named after the fields of its dataclasses."""

import io
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from recsys.completion.factors import Factors
from recsys.dataset.events import ITEM_SCHEMA, Ratings
from recsys.errors import RecsysError
from recsys.model import Model
from recsys.ranking.interactions import InteractionModel
from recsys.storage import archive
from recsys.storage.atomic import check_writable, replacing


def check_model_path(path: str | Path) -> None:
    """Refuse a path that `save` would refuse, before the work is done."""
    check_writable(path)
    target = Path(path)
    if target.exists() and target.stat().st_size and not archive.is_archive(target):
        raise RecsysError(f"{path} exists and is not a model, so it stays. Choose another name.")


def save(model: Model, path: str | Path) -> None:
    check_model_path(path)
    ratings = model.ratings
    entries = {
        "users": _as_bytes(ratings.users.to_frame("user")),
        "items": _as_bytes(ratings.items),
        "ratings.data": ratings.matrix.data,
        "ratings.indices": ratings.matrix.indices,
        "ratings.indptr": ratings.matrix.indptr,
        "scale": model.scale,
        "liked_cut": model.liked_cut,
        "training": model.training,
        **_flattened(model.factors, "factors"),
        **_flattened(model.watch, "watch"),
    }
    arrays = {name: value for name, value in entries.items() if isinstance(value, np.ndarray)}
    with replacing(path) as file:
        archive.write(file, {name: entries[name] for name in entries if name not in arrays}, arrays)


def load(path: str | Path) -> Model:
    try:
        values, arrays = archive.read(Path(path))
        return _assembled(values | arrays)
    except FileNotFoundError:
        raise RecsysError(
            f"There is no model at {path}. Make one with `recsys train`, or name one with --model."
        ) from None
    except OSError as error:
        raise RecsysError(f"Cannot read {path}: {error.strerror}. Name a model file.") from error
    except (ValueError, LookupError, TypeError, AttributeError, pl.exceptions.PolarsError) as error:
        raise RecsysError(
            f"{path} is damaged: {error}. Copy it again, or train the model again."
        ) from error


def _assembled(entries: dict[str, Any]) -> Model:
    users = pl.read_parquet(entries["users"].tobytes())["user"]
    items = pl.read_parquet(entries["items"].tobytes(), schema=ITEM_SCHEMA)
    cells = tuple(entries[f"ratings.{part}"] for part in ("data", "indices", "indptr"))
    matrix = csr_array(cells, (len(users), len(items)))
    matrix.check_format()  # the compiled code trusts these indices
    factors, watch = (
        _rebuilt(Factors, "factors", entries),
        _rebuilt(InteractionModel, "watch", entries),
    )
    sizes = {
        (len(factors.users.means), len(factors.items)),
        (len(watch.user_factors), len(watch.order)),
    }
    if sizes != {matrix.shape}:
        raise ValueError("its parts differ in size")
    low, high = entries["scale"]
    ratings = Ratings(users, items, matrix, stated_scale=(low, high))
    return Model(ratings, factors, watch, entries["liked_cut"], entries["training"])


def _flattened(value: Any, name: str) -> dict[str, Any]:
    if not is_dataclass(value):
        return {name: value}
    parts = (_flattened(getattr(value, part.name), f"{name}.{part.name}") for part in fields(value))
    return {key: entry for part in parts for key, entry in part.items()}


def _rebuilt(kind: Any, name: str, entries: dict[str, Any]) -> Any:
    if not is_dataclass(kind):
        return entries[name]
    parts = [_rebuilt(part.type, f"{name}.{part.name}", entries) for part in fields(kind)]
    return kind(*parts)  # type: ignore[operator]


def _as_bytes(frame: pl.DataFrame) -> np.ndarray:
    buffer = io.BytesIO()
    frame.rechunk().write_parquet(buffer)
    return np.frombuffer(buffer.getvalue(), np.uint8)
