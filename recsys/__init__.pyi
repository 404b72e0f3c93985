# The public API. Each name is imported on first use, so a command pays only for what it needs.
from .dataset.events import Events as Events
from .dataset.scale import liked_threshold as liked_threshold
from .errors import RecsysError as RecsysError
from .evaluation.protocols import evaluate as evaluate
from .evaluation.report import write_report as write_report
from .personal.exports import read_export as read_export
from .personal.ledger import Ledger as Ledger
from .personal.matching import import_notices as import_notices
from .personal.profiles import Profile as Profile
from .personal.profiles import list_profiles as list_profiles
from .personal.titles import display_title as display_title
from .personal.titles import series_of as series_of
from .personal.vocabulary import Vocabulary as Vocabulary
from .reading.download import download as download
from .reading.id_files import load_ids as load_ids
from .reading.id_files import load_lists as load_lists
from .reading.load import load_items as load_items
from .reading.load import load_pairs as load_pairs
from .reading.load import load_ratings as load_ratings
from .reading.preview import preview as preview
from .reading.preview import preview_items as preview_items
from .reading.table import Upload as Upload
from .recommender import Recommender as Recommender
from .settings import SOLVER_NAMES as SOLVER_NAMES
from .settings import Settings as Settings
from .storage.journal import Journal as Journal
from .storage.model_file import check_model_path as check_model_path
from .storage.writing import check_table_path as check_table_path
from .storage.writing import csv_bytes as csv_bytes
from .storage.writing import write_table as write_table
from .tables.complete import complete as complete
from .tables.pca import pca as pca
from .tables.pca import spectrum as spectrum
from .tables.wide import load_wide as load_wide
from .taste import Taste as Taste

__version__: str
