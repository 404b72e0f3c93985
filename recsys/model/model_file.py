"""A model to and from its file."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from recsys.errors import RecsysError
from recsys.lists.packing import LargeArrays
from recsys.model.trained import Model, entries_of, model_of
from recsys.storage import archive, schema
from recsys.storage.atomic import check_writable, is_private, replacing

_MANY_ITEMS, _MANY_EVENTS = 20_000, 2_000_000
"""The file of so large a model also holds its signals as they are packed for scoring."""


def check_model_path(path: str | Path) -> None:
    """Refuse a `path` that `save` would refuse, before the work is done."""
    check_writable(path)
    target = Path(path)
    if target.exists() and target.stat().st_size and not archive.is_archive(target):
        raise RecsysError(f"{path} exists and is not a model, so it stays. Choose another name.")


def save(model: Model, path: str | Path) -> None:
    check_model_path(path)
    entries = entries_of(model)
    if len(model.catalogue) >= _MANY_ITEMS and len(model.events) >= _MANY_EVENTS:
        entries |= schema.written(model.interactions.scorer.large_arrays, "packed")
    with replacing(path, model.events.private) as file:
        archive.write(file, entries)


def load(path: str | Path) -> Model:
    try:
        with archive.opened(Path(path)) as (version, entries):
            if version < archive.VERSION:
                from recsys.model.upgrades import STEPS

                entries = STEPS[version](entries)
            model = model_of(entries)
            if "packed.layout" in entries:
                model.interactions.adopt(schema.read(LargeArrays, entries, "packed"))
        return replace(model, events=replace(model.events, private=is_private(Path(path))))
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
