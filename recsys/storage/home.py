"""The folder for what belongs to the person, not to one project."""

import os
from pathlib import Path

from platformdirs import user_data_path


def home_folder() -> Path:
    """Where profiles and the sentence model are kept."""
    home = os.environ.get("RECSYS_HOME") or user_data_path("recsys", appauthor=False)
    return Path(home).expanduser()
