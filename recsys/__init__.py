"""Recommendations from ratings, clicks or purchases, by PCA with missing values."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from recsys.dataset.events import Events as Events
    from recsys.dataset.scale import liked_threshold as liked_threshold
    from recsys.errors import RecsysError as RecsysError
    from recsys.evaluation.protocols import evaluate as evaluate
    from recsys.evaluation.report import write_report as write_report
    from recsys.personal.exports import read_export as read_export
    from recsys.personal.ledger import Ledger as Ledger
    from recsys.personal.matching import import_notices as import_notices
    from recsys.personal.profiles import Profile as Profile
    from recsys.personal.profiles import list_profiles as list_profiles
    from recsys.personal.titles import display_title as display_title
    from recsys.personal.titles import series_of as series_of
    from recsys.reading.download import download as download
    from recsys.reading.id_files import load_ids as load_ids
    from recsys.reading.id_files import load_lists as load_lists
    from recsys.reading.load import load_items as load_items
    from recsys.reading.load import load_pairs as load_pairs
    from recsys.reading.load import load_ratings as load_ratings
    from recsys.reading.preview import preview as preview
    from recsys.reading.preview import preview_items as preview_items
    from recsys.reading.table import Upload as Upload
    from recsys.recommender import Recommender as Recommender
    from recsys.settings import SOLVER_NAMES as SOLVER_NAMES
    from recsys.settings import Settings as Settings
    from recsys.storage.journal import Journal as Journal
    from recsys.storage.model_file import check_model_path as check_model_path
    from recsys.storage.writing import check_table_path as check_table_path
    from recsys.storage.writing import csv_bytes as csv_bytes
    from recsys.storage.writing import write_table as write_table
    from recsys.tables.complete import complete as complete
    from recsys.tables.pca import pca as pca
    from recsys.tables.pca import spectrum as spectrum
    from recsys.tables.wide import load_wide as load_wide
    from recsys.taste import Taste as Taste

__version__ = "0.2.0"

# Each name is imported on first use, so that a command pays only for what it needs.
_HOMES = {
    "Ledger": "personal.ledger",
    "Profile": "personal.profiles",
    "Events": "dataset.events",
    "Journal": "storage.journal",
    "Recommender": "recommender",
    "RecsysError": "errors",
    "Settings": "settings",
    "Taste": "taste",
    "Upload": "reading.table",
    "check_model_path": "storage.model_file",
    "check_table_path": "storage.writing",
    "write_report": "evaluation.report",
    "SOLVER_NAMES": "settings",
    "complete": "tables.complete",
    "csv_bytes": "storage.writing",
    "display_title": "personal.titles",
    "download": "reading.download",
    "evaluate": "evaluation.protocols",
    "import_notices": "personal.matching",
    "liked_threshold": "dataset.scale",
    "list_profiles": "personal.profiles",
    "load_ids": "reading.id_files",
    "load_lists": "reading.id_files",
    "load_items": "reading.load",
    "load_pairs": "reading.load",
    "load_ratings": "reading.load",
    "load_wide": "tables.wide",
    "pca": "tables.pca",
    "preview": "reading.preview",
    "preview_items": "reading.preview",
    "read_export": "personal.exports",
    "series_of": "personal.titles",
    "spectrum": "tables.pca",
    "write_table": "storage.writing",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'recsys' has no attribute {name!r}")
    return getattr(import_module(f"recsys.{_HOMES[name]}"), name)
