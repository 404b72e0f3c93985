"""Which column of a table of items holds the ids, the titles and the other standard details."""

import re
from collections.abc import Collection, Mapping

from recsys.dataset.catalogue import PICTURE_FILE
from recsys.dataset.ids import IdMap
from recsys.errors import RecsysError
from recsys.reading.details import standard
from recsys.reading.formats.header import plain, words
from recsys.reading.formats.table import Frame, Source, Table, read_table
from recsys.reading.movielens import GENRE_FLAGS
from recsys.reading.names import ITEM_IDS, THINGS, TITLES, USUAL, subject
from recsys.reading.roles import (
    HINT,
    LIKELY_NAME,
    MISFIT,
    NEVER,
    USUAL_NAME,
    Points,
    Reading,
    by_usual_names,
    choose,
    stated_column,
)

_DETAILS = {
    title: tuple(names.split())
    for title, names in {
        "title": " ".join(TITLES),
        "year": "year releaseyear movieyear yearofpublication originalpublicationyear startyear "
        "publicationyear yearpublished releasedate released publicationdate",
        "genres": "genres genre categories category productcategory categoryname maincategory "
        "categorypath class",
        "tags": "tags tag keywords keyword",
        "authors": "authors author bookauthor authorname writer",
        "imdb": "imdbid imdb const tconst",
        "tmdb": "tmdbid tmdb",
        "isbn": "isbn isbn13 isbn10",
    }.items()
}
OTHER_DETAILS = (*(detail for detail in _DETAILS if detail != "title"), "picture")
ID_NAMES = (*ITEM_IDS, "id", *THINGS)
_SHAPES = {"year": r"^(?:\d{4}|NULL)$", "imdb": r"^tt\d+$", "title": "", "genres": r"^\D*\p{L}"}
"""Without a header, a detail's column is the first whose cells all have its shape."""
_PICTURE_NAME = r"\b(image|img|picture|photo|thumb|thumbnail|poster|cover)s?\b"
ITEM_NAMES = frozenset(ID_NAMES).union(*_DETAILS.values())


def open_items(
    source: "Source | Frame", encoding: str | None, query: str | None, names: Collection[str | None]
) -> Table:
    known = ITEM_NAMES | {str(name) for name in names if name and not str(name).isdecimal()}
    try:
        return read_table(source, encoding=encoding, names=known, query=query, open_ended=True)
    except RecsysError as error:
        if "query" in error.remedies:
            error.remedies["items_query"] = error.remedies.pop("query")
        raise


def item_columns(
    table: Table,
    item_column: str = "item",
    ids: str | None = None,
    titles: str | None = None,
    used: IdMap | None = None,
    details: Mapping[str, str] | None = None,
) -> dict[str, str]:
    """Return the column of `item` and of each standard detail, where there is one.

    `ids`, `titles` and `details` are columns that the caller states. A detail's may be "none".
    """
    candidates = {"item": _as_ids(table, item_column, used), "picture": _as_pictures(table)}
    if table.has_header:
        candidates |= {d: by_usual_names(table, names) for d, names in _DETAILS.items()}
        if thing := table.find(*THINGS):  # in `id,movie` the second is a title
            candidates["title"].setdefault(thing, 1)
    else:
        candidates |= _by_shape(table)
    candidates = {role: {**points, None: 0} for role, points in candidates.items()}
    if unknown := (details or {}).keys() - {*OTHER_DETAILS}:
        raise RecsysError(
            f"Items have no standard detail {min(unknown)!r}.",
            items_detail_columns=f"Name any of {', '.join(OTHER_DETAILS)}",
        )
    stated = {"item": ("items_id_column", ids), "title": ("items_title_column", titles)}
    stated |= {detail: ("items_detail_columns", name) for detail, name in (details or {}).items()}
    fixed = {
        role: None
        if name == "none" and role in OTHER_DETAILS
        else stated_column(table, option, name)
        for role, (option, name) in stated.items()
        if name
    }
    candidates |= {role: {column: 0} for role, column in fixed.items()}

    def together(reading: Reading) -> float:
        """A column has one role, but ids that are named as a detail, such as `isbn`, are both."""
        guessed = [
            column
            for role, column in reading.items()
            if role == "item" or not (role in fixed or plain(column) in _DETAILS.get(role, ()))
        ]
        return NEVER if len({*guessed}) < len(guessed) else 0

    best = choose(candidates, together).best
    return {role: best[role] for role in ("item", "title", *OTHER_DETAILS) if role in best}


def _as_ids(table: Table, item_column: str, used: IdMap | None) -> Points:
    """The ids go by name, unless another column, such as `id` beside `isbn`, fits far better.

    A column under another name will do if it holds the events' ids.
    """
    if not table.has_header:
        return {table.columns[0]: 10 * USUAL_NAME}
    points = by_usual_names(table, (plain(item_column), *ID_NAMES))
    points |= {
        c: LIKELY_NAME for c in table.columns if c not in points and subject(c) == ("item", "id")
    }
    others = by_usual_names(table, (*USUAL["item"], *TITLES, *_DETAILS["imdb"]))
    points |= {column: score / 2 for column, score in others.items() if column not in points}
    if used is not None:
        is_worded = used.ids.str.contains(r"\p{L}").all()
        for name in (name for name in table.columns if name not in points):
            cells, (about, form) = table.first(name), subject(name)
            if is_worded and cells.is_in(used.ids.implode()).any():
                points[name] = HINT - 1
            elif not about and (form == "id" or name == table.columns[0]):
                is_known = 2 * used.ids.is_in(table.text(name).implode()).sum() > len(used)
                is_index = not words(name) and not form
                points |= {name: 1} if is_known and cells.is_unique().all() and not is_index else {}
    if used is not None and len(points) > 1:
        texts = {str(c): table.text(str(c)).str.replace(r"^'|\.0$", "") for c in points}
        fits = {column: used.ids.is_in(ids.implode()).sum() for column, ids in texts.items()}
        poor = [column for column, fit in fits.items() if 2 * fit < max(fits.values())]
        points |= {column: points[column] + 2 * MISFIT for column in poor}
    return {column: USUAL_NAME * score for column, score in points.items()}  # no detail outbids


def _as_pictures(table: Table) -> Points:
    """Score columns of image files, and of web addresses under a name such as `thumbnail`."""
    points: Points = {}
    for column in table.columns:
        if not (cells := table.first(column).drop_nulls()).str.contains(r"[./]\w").any():
            continue
        cells = standard("picture", cells)
        named = re.search(_PICTURE_NAME, words(column))
        count = cells.str.contains(PICTURE_FILE + ("|^https?://" if named else "")).sum()
        if 2 * count > len(cells):
            points[column] = int(count) / len(table.top) / 2
    return points


def named_details(table: Table, ignored: Collection[str] = ()) -> dict[str, str]:
    found = {
        detail: table.find(*(name for name in names if name not in ignored))
        for detail, names in _DETAILS.items()
    }
    return {detail: column for detail, column in found.items() if column}


def _by_shape(table: Table) -> dict[str, Points]:
    """The first column of words is the title, and the others show by their shapes what they are."""
    columns = [cells for cells in table.frame if cells.count()][
        : 2 if has_genre_flags(table) else None
    ]
    found: dict[str, Points] = {detail: {} for detail in _SHAPES}
    for at, cells in enumerate(columns):
        is_wordy = 2 * cells.str.contains(r"\p{L}").sum() >= cells.count() or len(columns) == 2
        for rank, (detail, shape) in enumerate(_SHAPES.items()):
            if (is_wordy or detail != "title") and cells.str.contains(shape).all():
                found[detail][cells.name] = (1 + 1 / (1 + at)) / 3**rank
    return found


def has_genre_flags(table: Table) -> bool:
    """Say whether it is laid out as MovieLens's u.item: five columns, then one for each genre."""
    return not table.has_header and len(table.columns) == 5 + len(GENRE_FLAGS)
