"""A model to and from its file."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from recsys.errors import RecsysError
from recsys.model import Model, entries_of, model_of
from recsys.storage import archive
from recsys.storage.atomic import check_writable, is_private, replacing


def check_model_path(path: str | Path) -> None:
    """Refuse a `path` that `save` would refuse, before the work is done."""
    check_writable(path)
    target = Path(path)
    if target.exists() and target.stat().st_size and not archive.is_archive(target):
        raise RecsysError(f"{path} exists and is not a model, so it stays. Choose another name.")


def save(model: Model, path: str | Path) -> None:
    check_model_path(path)
    with replacing(path, model.events.private) as file:
        archive.write(file, entries_of(model))


def load(path: str | Path) -> Model:
    try:
        with archive.opened(Path(path)) as (version, entries):
            if version < archive.VERSION:
                from recsys.upgrades import STEPS

                entries = STEPS[version](entries)
            model = model_of(entries)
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
