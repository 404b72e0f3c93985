"""The MovieLens sets: their names, and which file holds what."""

import re
from collections.abc import Mapping
from pathlib import Path

from recsys.errors import RecsysError
from recsys.reading.unpack import Member, Source, is_archive, name_of, zip_members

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
GENRE_FLAGS = (
    "unknown|Action|Adventure|Animation|Children's|Comedy|Crime|Documentary|Drama|Fantasy|"
    "Film-Noir|Horror|Musical|Mystery|Romance|Sci-Fi|Thriller|War|Western"
)
_RATINGS = r"u\.data|ratings\.(csv|tsv|txt|dat|parquet|xlsx)(\.gz)?"
_TITLES = {
    r"u\.data|u\w\.(base|test)": "u.item",
    r"ratings\.dat|r\w\.(train|test)": "movies.dat",
    r"ratings\.csv": "movies.csv",
    r"ratings\.parquet": "movies.parquet",
}


def ratings_file(source: Source) -> Source:
    """The file of ratings that a file, folder, zip or set's name stands for."""
    if isinstance(source, str | Path):
        source = _locate(source)
    files: Mapping[str, Source]
    if isinstance(source, Path) and source.is_dir():
        paths = [*source.glob("*"), *source.glob("ml-*/*")]
        files = {path.relative_to(source).as_posix(): path for path in paths}
    elif not is_archive(source) or len(files := zip_members(source)) == 1:
        return source
    found = sorted(name for name in files if re.fullmatch(f"(.*/)?({_RATINGS})", name.lower()))
    found = [name for name in found if "/" not in name] or found
    if not found:
        raise RecsysError(
            f"{name_of(source)} holds no ratings.csv, ratings.dat or u.data. "
            "Name the ratings file itself."
        )
    if len(found) > 1:
        raise RecsysError(f"{name_of(source)} holds {' and '.join(found)}. Name one of them.")
    return files[found[0]]


def titles_file(ratings: Source) -> Source | None:
    """The file of titles that MovieLens keeps beside a ratings file of this name."""
    name = Path(name_of(ratings)).name.lower().removesuffix(".gz")
    titles = [titles for pattern, titles in _TITLES.items() if re.fullmatch(pattern, name)]
    return _beside(ratings, titles[0]) if titles else None


def links_file(titles: Source) -> Source | None:
    """The file of IMDb ids that MovieLens keeps beside movies.csv."""
    return _beside(titles, "links.csv") if Path(name_of(titles)).name == "movies.csv" else None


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
    if isinstance(source, str | Path) and (path := Path(source).with_name(name)).is_file():
        return path
    return None
