"""Recommendations from ratings by PCA with missing values."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from recsys.data.download import download as download
    from recsys.data.exports import read_export as read_export
    from recsys.data.load import load_ratings as load_ratings
    from recsys.data.matching import import_notices as import_notices
    from recsys.data.preview import preview as preview
    from recsys.data.ratings import Ratings as Ratings
    from recsys.data.table import Upload as Upload
    from recsys.errors import RecsysError as RecsysError
    from recsys.evaluation.protocols import evaluate as evaluate
    from recsys.recommender import Recommender as Recommender
    from recsys.settings import Settings as Settings
    from recsys.storage.profiles import Profile as Profile
    from recsys.storage.profiles import list_profiles as list_profiles
    from recsys.storage.tables import csv_bytes as csv_bytes
    from recsys.storage.tables import write_table as write_table
    from recsys.tables.complete import complete as complete
    from recsys.tables.pca import pca as pca
    from recsys.tables.pca import spectrum as spectrum
    from recsys.taste import Taste as Taste
    from recsys.validation.metrics import liked_threshold as liked_threshold

# Each name is imported on first use, so that a command pays only for what it needs.
_HOMES = {
    "Profile": "storage.profiles",
    "Ratings": "data.ratings",
    "Recommender": "recommender",
    "RecsysError": "errors",
    "Settings": "settings",
    "Taste": "taste",
    "Upload": "data.table",
    "complete": "tables.complete",
    "csv_bytes": "storage.tables",
    "download": "data.download",
    "evaluate": "evaluation.protocols",
    "import_notices": "data.matching",
    "liked_threshold": "validation.metrics",
    "list_profiles": "storage.profiles",
    "load_ratings": "data.load",
    "pca": "tables.pca",
    "preview": "data.preview",
    "read_export": "data.exports",
    "spectrum": "tables.pca",
    "write_table": "storage.tables",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'recsys' has no attribute {name!r}")
    return getattr(import_module(f"recsys.{_HOMES[name]}"), name)
