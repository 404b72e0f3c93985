"""Which column of a table of items holds the ids, the titles and the other standard details."""

import re
from collections.abc import Collection, Mapping

from recsys.dataset.catalogue import PICTURE_FILE
from recsys.dataset.ids import IdMap
from recsys.errors import RecsysError
from recsys.reading.columns import ITEM_IDS, THINGS, TITLES, USUAL, stated_column
from recsys.reading.details import standard
from recsys.reading.formats.header import words
from recsys.reading.formats.table import Frame, Source, Table, read_table
from recsys.reading.movielens import GENRE_FLAGS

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
_IDS = (*ITEM_IDS, "id", *THINGS)
_ID_ENDING = r".+ (sku|asin|isbn|(item|product|article) (id|code|number))"
_PICTURE_NAME = r"\b(image|img|picture|photo|thumb|thumbnail|poster|cover)s?\b"
ITEM_NAMES = frozenset(_IDS).union(*_DETAILS.values())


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
    """The column of `item` and of each standard detail, where there is one.

    `ids`, `titles` and `details` are columns that the caller states. A detail's may be "none".
    """
    key = stated_column(table, "items_id_column", ids) if ids else None
    if table.has_header:
        key = key or _id_column(table, item_column, used)
        found = named_details(table)
        if (thing := table.find(*THINGS)) and thing != key:  # `id,movie`: the second is a title
            found.setdefault("title", thing)
    else:
        key = key or table.columns[0]
        found = _by_shape(table, key)
    if picture := _picture_column(table, {key, *found.values()}):
        found["picture"] = picture
    if titles:
        found["title"] = stated_column(table, "items_title_column", titles)
    for detail, name in (details or {}).items():
        if detail not in OTHER_DETAILS:
            raise RecsysError(
                f"Items have no standard detail {detail!r}.",
                items_detail_columns=f"Name any of {', '.join(OTHER_DETAILS)}",
            )
        if name == "none":
            found.pop(detail, None)
        else:
            found[detail] = stated_column(table, "items_detail_columns", name)
    return ({"item": key} if key else {}) | found


def _id_column(table: Table, item_column: str, used: IdMap | None) -> str | None:
    """The first by name, unless another, such as `id` beside `isbn`, fits the events far better.

    A column under any name will do if it holds the events' ids, and those are no mere numbers.
    """
    found = [*map(table.find, (item_column, *_IDS))]
    found += [column for column in table.columns if re.fullmatch(_ID_ENDING, words(column))]
    found += map(table.find, (*USUAL["item"], *TITLES, *_DETAILS["imdb"]))
    if used is not None and used.ids.str.contains(r"\p{L}").all():
        found += [c for c in table.columns if table.first(c).is_in(used.ids.implode()).any()]
    columns = list(dict.fromkeys(filter(None, found)))
    if used is None or len(columns) < 2:
        return columns[0] if columns else None
    fits = [used.ids.is_in(table.text(c).str.strip_suffix(".0").implode()).sum() for c in columns]
    return next(column for column, fit in zip(columns, fits, strict=True) if 2 * fit >= max(fits))


def _picture_column(table: Table, taken: Collection[str | None]) -> str | None:
    """The fullest column of image files, or of web addresses under a name such as `thumbnail`."""
    counts = {}
    for column in (column for column in table.columns if column not in taken):
        if not (cells := table.first(column).drop_nulls()).str.contains(r"[./]\w").any():
            continue
        cells = standard("picture", cells)
        named = re.search(_PICTURE_NAME, words(column))
        count = cells.str.contains(PICTURE_FILE + ("|^https?://" if named else "")).sum()
        if 2 * count > len(cells):
            counts[column] = count
    return max(counts, key=counts.__getitem__, default=None)


def named_details(table: Table, ignored: Collection[str] = ()) -> dict[str, str]:
    found = {
        detail: table.find(*(name for name in names if name not in ignored))
        for detail, names in _DETAILS.items()
    }
    return {detail: column for detail, column in found.items() if column}


def _by_shape(table: Table, key: str) -> dict[str, str]:
    """The first column of words is the title, and the others show by their shapes what they are."""
    shapes = {"year": r"^(?:\d{4}|NULL)$", "imdb": r"^tt\d+$", "title": "", "genres": r"^\D*\p{L}"}
    names = [name for name in table.columns if name != key and table.frame[name].count()]
    if has_genre_flags(table):
        names = names[:1]
    found: dict[str, str] = {}
    for name in names:
        text = table.frame[name]
        for detail, shape in shapes.items():
            wordy = detail != "title" or 2 * text.str.contains(r"\p{L}").sum() >= text.count()
            if detail not in found and wordy and text.str.contains(shape).all():
                found[detail] = name
                break
    return found if found or len(names) != 1 else {"title": names[0]}


def has_genre_flags(table: Table) -> bool:
    """Whether it is laid out as MovieLens's u.item: five columns, then one for each genre."""
    return not table.has_header and len(table.columns) == 5 + len(GENRE_FLAGS)
