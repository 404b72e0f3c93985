"""The MovieLens sets by name, and which file holds what in their layouts and in others'."""

import re
from collections.abc import Mapping
from pathlib import Path

from recsys.errors import RecsysError
from recsys.reading.formats.unpack import (
    TABLE_ENDING,
    Member,
    Source,
    is_archive,
    is_uri,
    name_of,
    zip_members,
)

SETS = {
    "ml-100k": "sha256:50d2a982c66986937beb9ffb3aa76efe955bf3d5c6b761f4e3a7cd717c6a3229",
    "ml-1m": "sha256:a6898adb50b9ca05aa231689da44c217cb524e7ebd39d264c56e2832f2c54e20",
    "ml-10m": "md5:ce571fd55effeba0271552578f2648bd",
    "ml-20m": "sha256:96f243c338a8665f6bcc89c53edf6ee39162a846940de6b7c8c48aeada765ff3",
    "ml-25m": "sha256:8b21cfb7eb1706b4ec0aac894368d90acf26ebdfb6aced3ebd4ad5bd1eb9c6aa",
    "ml-32m": "md5:d472be332d4daa821edc399621853b57",
    "ml-latest-small": "sha256:696d65a3dfceac7c45750ad32df2c259311949efec81f0f144fdfb91ebc9e436",
}
SAMPLE = Path(__file__).parent / "sample"

# The flags that end each line of u.item, in order.
GENRE_FLAGS = [
    "unknown",
    "Action",
    "Adventure",
    "Animation",
    "Children's",
    "Comedy",
    "Crime",
    "Documentary",
    "Drama",
    "Fantasy",
    "Film-Noir",
    "Horror",
    "Musical",
    "Mystery",
    "Romance",
    "Sci-Fi",
    "Thriller",
    "War",
    "Western",
]
_EVENTS = "(train|events|interactions|transactions|purchases)"
_MAIN_FILES = (rf"u\.data|ratings{TABLE_ENDING}", rf"{_EVENTS}{TABLE_ENDING}|.*\.inter")
_TITLES = {
    r"u\.data|u\w\.(base|test)": ["u.item"],
    r"ratings\.dat|r\w\.(train|test)": ["movies.dat"],
    r"ratings\.(csv|parquet)": [r"movies.\1"],
    rf"{_EVENTS}\.(\w+)": [r"items.\2", r"products.\2"],
    r"(.*)\.inter": [r"\1.item"],
}


def ratings_file(source: Source) -> Source:
    """Return the file of ratings that a file, folder, zip or set's name stands for."""
    if is_uri(source):
        return source
    if isinstance(source, str | Path):
        source = _locate(source)
    files: Mapping[str, Source]
    if isinstance(source, Path) and source.is_dir():
        paths = [*source.glob("*"), *source.glob("ml-*/*")]
        files = {path.relative_to(source).as_posix(): path for path in paths}
    elif not is_archive(source) or len(files := zip_members(source)) == 1:
        return source
    matches = (
        sorted(name for name in files if re.fullmatch(f"(.*/)?({pattern})", name.lower()))
        for pattern in _MAIN_FILES
    )
    found = next(filter(None, matches), [])
    found = [name for name in found if "/" not in name] or found
    if not found and isinstance(source, Path) and source.is_dir():
        return source  # a folder of parts
    if not found:
        raise RecsysError(
            f"{name_of(source)} holds no ratings.csv, ratings.dat or u.data. "
            "Name the ratings file itself."
        )
    if len(found) > 1:
        raise RecsysError(f"{name_of(source)} holds {' and '.join(found)}. Name one of them.")
    return files[found[0]]


def titles_file(ratings: Source) -> Source | None:
    """Return the file of items that by custom lies beside a file of events with this name."""
    name = Path(name_of(ratings)).name.removesuffix(".gz")
    for pattern, titles in _TITLES.items():
        if match := re.fullmatch(pattern, name, re.IGNORECASE):
            return next(filter(None, (_beside(ratings, match.expand(t)) for t in titles)), None)
    return None


def extra_files(titles: Source | None, ratings: Source | None) -> list[Source]:
    """Find MovieLens's links and tags, beside the titles or the ratings."""
    homes = [
        source
        for source, name in ((titles, "movies.csv"), (ratings, "ratings.csv"))
        if source is not None and Path(name_of(source)).name.removesuffix(".gz") == name
    ]
    found = (
        next(filter(None, (_beside(home, name) for home in homes)), None)
        for name in ("links.csv", "tags.csv")
    )
    return [file for file in found if file]


def _locate(source: str | Path) -> Path:
    path = Path(source)
    if str(source) not in SETS or path.exists():
        return path
    if not ("data" / path).is_dir():
        raise RecsysError(f"{source} is not in ./data yet. Run `recsys download {source}` first.")
    return "data" / path


def _beside(source: Source, name: str) -> Source | None:
    if isinstance(source, Member):
        sibling = Member(source.archive, re.sub(r"[^/]*$", name, source.path, count=1))
        return sibling if sibling in zip_members(source.archive).values() else None
    if isinstance(source, str | Path) and not is_uri(source):
        return path if (path := Path(source).with_name(name)).exists() else None
    return None
