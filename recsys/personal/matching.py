"""Finding titles in a catalogue: forgivingly for a search, and cautiously for an import."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from rapidfuzz import fuzz, process

from recsys.errors import RecsysError
from recsys.personal import titles
from recsys.personal.films import FILM_SCHEMA, KINDS, converted, is_called, once
from recsys.personal.titles import Likeness, Title

CANDIDATES = pl.List(pl.Struct({"item": pl.String, "title": pl.String}))

# The evidence that settles a match, strongest first: a likeness, and the years between the two.
_EXACT = (Likeness.WHOLE, Likeness.NAME, Likeness.ALIAS)
_ARTICLE = (Likeness.ARTICLE_DROPPED, Likeness.ARTICLE_CHANGED)
_PARTIAL = (Likeness.LONG_SUBTITLE, Likeness.PART, Likeness.SPELLING)
_WITH_YEAR = [
    *((likeness, gap) for gap in (0, 1) for likeness in _EXACT),
    *((likeness, 0) for likeness in _ARTICLE + _PARTIAL),
    *((likeness, None) for likeness in _EXACT),
]
_WITHOUT_YEAR = [(like, None) for like in (*_EXACT, _ARTICLE[0], Likeness.LONG_SUBTITLE)]


@dataclass(frozen=True)
class _Found:
    rows: list[int]
    sure: bool = True

    @property
    def status(self) -> str:
        if self.sure and len(self.rows) == 1:
            return "matched"
        return "ambiguous" if self.rows else "absent"


@dataclass(frozen=True)
class _Index:
    titles: dict[int, Title]
    by_key: dict[str, list[int]]
    by_year: dict[int | None, dict[int, str]]
    newest: float
    usual_count: float


@dataclass(frozen=True, eq=False)
class Matcher:
    """A catalogue (`ITEM_SCHEMA`) and each item's number of ratings.

    Indexes are built on first use and never changed, so threads can share one matcher.
    """

    items: pl.DataFrame
    counts: np.ndarray

    def search(self, text: str, n: int = 10) -> list[int]:
        """Catalogue rows for a whole, partial or misspelt title, the best first."""
        name, year = titles.split_year(text)
        words = titles.without_article(titles.plain(titles.aliases(text)[0]))
        if not name or self._names.is_empty():
            return []
        scores = np.zeros(len(self.items))
        for query in {words, titles.shortened(words)}:
            np.maximum.at(scores, self._names["row"].to_numpy(), self._scores(query))
        if name in self._by_id:
            scores[self._by_id[name]] = max(scores[self._by_id[name]], 140)
        rows = np.flatnonzero(scores)
        fame = np.log1p(self.counts[rows]) / np.log(2 + self.counts.max())
        in_year = np.array([year is not None and self._years[row] == year for row in rows])
        order = np.argsort(-(scores[rows] + 12 * fame + 15 * in_year), kind="stable")
        return rows[order[:n]].tolist()

    def find(self, title_or_id: str) -> int:
        """The one catalogue row that an id, or failing that a title, names."""
        text = title_or_id.strip()
        if text in self._by_id:
            return self._by_id[text]
        found = self._by_title([text], titles.split_year(text)[1])
        if found.status == "matched":
            return found.rows[0]
        several = found.sure and len(found.rows) > 1
        rows = found.rows if several else self.search(text, 5)
        problem = f"{text!r} names several items" if several else f"No item is called {text!r}"
        if not rows:
            raise RecsysError(f"{problem}. Check the spelling, or give an id.")
        listed = "".join(
            f"\n  {item}  {title or ''}".rstrip()
            for item, title in self.items[rows[:10]].select("item", "title").rows()
        )
        raise RecsysError(f"{problem}. Give the id or the full title of one of these:{listed}")

    def namesakes(self, text: str) -> list[str]:
        """Where `text` is an id: the full titles of other items that are called so, as *300* is."""
        if (text := text.strip()) not in self._by_id:
            return []
        return self.items.filter(is_called(text), pl.col("item") != text)["title"].to_list()

    def match(self, films: pl.DataFrame, scale: tuple[float, float]) -> pl.DataFrame:
        """`films` with `status`, `item`, `candidates`, and `value`: the rating on `scale`."""
        unscaled = films.filter(pl.col("low").is_null())["rating"].drop_nulls()
        if len(outside := unscaled.filter(~unscaled.is_between(*scale))):
            raise RecsysError(
                f"The rating {outside[0]:g} is outside the model's scale of {scale[0]:g} to "
                f"{scale[1]:g}. State the scale of your ratings with --scale LOW HIGH."
            )
        found = [self._resolve(film) for film in films.iter_rows(named=True)]
        ids, names = self.items["item"], self.items["title"]
        items = [ids[f.rows[0]] if f.status == "matched" else None for f in found]
        candidates = [
            [{"item": ids[row], "title": names[row]} for row in f.rows[:10] if item is None]
            for f, item in zip(found, items, strict=True)
        ]
        return films.with_columns(
            status=pl.Series([f.status for f in found], dtype=pl.String),
            item=pl.Series(items, dtype=pl.String),
            candidates=pl.Series(candidates, dtype=CANDIDATES),
            value=converted(scale),
        )

    def film(
        self, item: str, kind: str, rating: float | None, scale: tuple[float, float]
    ) -> pl.DataFrame:
        """A catalogue item as one row of films, which matches back to that very item."""
        if item not in self._by_id:
            raise RecsysError(f"The catalogue has no item {item!r}. Search for its title.")
        if kind not in KINDS:
            raise RecsysError(f"{kind!r} is not a kind. Choose from {', '.join(KINDS)}.")
        film = self.items.row(self._by_id[item], named=True) | {"id": item, "kind": kind}
        film["title"] = film["title"] or item
        if kind == "rated":
            if rating is None or not scale[0] <= rating <= scale[1]:
                raise RecsysError(f"Give a rating from {scale[0]:g} to {scale[1]:g}.")
            film |= {"rating": rating, "low": scale[0], "high": scale[1]}
        return pl.DataFrame([film], FILM_SCHEMA)

    def pinned(self, films: pl.DataFrame, scale: tuple[float, float]) -> pl.DataFrame:
        """Films fit to keep: a bare id gains its title, and a bare rating the model's scale.

        An item with no title takes its id for one, so that it cannot pass for a titled item.
        """
        bare = pl.when(pl.col("title").is_null()).then("item")
        rated = pl.when(pl.col("rating").is_not_null())
        return (
            self.match(films, scale)
            .with_columns(item=bare)
            .join(self.items, on="item", how="left", maintain_order="left")
            .with_columns(
                *(pl.coalesce(name, f"{name}_right") for name in ("year", "imdb")),
                title=pl.coalesce("title", "title_right", "item"),
                low=rated.then(pl.col("low").fill_null(scale[0])),
                high=rated.then(pl.col("high").fill_null(scale[1])),
            )
            .select(FILM_SCHEMA.names())
        )

    def _resolve(self, film: dict[str, Any]) -> _Found:
        title, imdb, own = film["title"], film["imdb"], self._by_id.get(film["id"])
        if own is not None:
            known = self.items.row(own, named=True)
            same = (title or "").strip() == (known["title"] or known["item"]).strip()
            same = title is None or (same and film["year"] == known["year"])
            # Ids differ between data sets, so nothing else may speak against this one.
            if same and imdb in (None, known["imdb"]):
                return _Found([own])
        if imdb in self._by_imdb:
            return _Found(self._by_imdb[imdb])
        if title is None and not (film["id"] or "0").isdigit():
            title = film["id"]
        if title is None or film["series"] or (title == film["id"] and title.isdigit()):
            return _Found([])
        year = film["year"] or titles.split_year(title)[1]
        found = self._by_title([text for text in (film["original"], title) if text], year)
        if imdb is not None and any(self.items["imdb"][row] for row in found.rows):
            # Another IMDb id nearly always means another film, but IMDb does merge entries.
            return _Found([row for row in found.rows if self._years[row] == year], sure=False)
        return found

    def _by_title(self, texts: list[str], year: int | None) -> _Found:
        index = self._index
        evidence: dict[tuple[Likeness, int | None], set[int]] = defaultdict(set)
        for asked in map(titles.parse, texts):
            keys = (*asked.names, *asked.bare, asked.head, asked.tail)
            rows = {row for key in keys for row in index.by_key.get(key, ())}
            near = process.extract(
                asked.bare[0], index.by_year.get(year, {}), scorer=fuzz.ratio, score_cutoff=85
            )
            for row in rows.union(row for _, _, row in near):
                known = self._years[row]
                if year and not known and year > index.newest:
                    continue
                gap = abs(year - known) if year and known else None
                if gap == 1 and asked.one_word and self.counts[row] < index.usual_count:
                    gap = 2  # many obscure films share a one-word title
                evidence[titles.likeness(asked, index.titles[row]), gap].add(row)
        for level in _WITH_YEAR if year else _WITHOUT_YEAR:
            if level in evidence:
                return _Found(self._by_fame(evidence[level]))
        doubtful = {
            row
            for (likeness, gap), rows in evidence.items()
            if likeness != Likeness.NONE
            and (gap or 0) <= (2 if likeness in _EXACT else 0 if likeness == Likeness.HINT else 1)
            for row in rows
        }
        return _Found(self._by_fame(doubtful), sure=False)

    def _by_fame(self, rows: set[int]) -> list[int]:
        return sorted(rows, key=lambda row: (-int(self.counts[row]), row))

    def _scores(self, query: str) -> np.ndarray:
        """For each name: 140 if exact, 115 or 105 if it has the words, up to 100 if it is close."""
        names = self._names["name"].to_list()
        whole, part = (
            process.cdist([query], names, scorer=scorer, score_cutoff=cutoff)[0]
            for scorer, cutoff in ((fuzz.ratio, 70), (fuzz.partial_ratio, 78))
        )
        name, text = pl.col("name"), pl.col("text")
        starts = [text.str.contains(f" {word}", literal=True) for word in query.split()]
        score = (
            pl.when(name.str.replace_all(" ", "") == query.replace(" ", ""))
            .then(140)
            .when(text.str.contains(f" {query} ", literal=True))
            .then(115)
            .when(pl.all_horizontal(True, *starts))
            .then(105)
            .when(name.str.len_chars() > len(query))
            .then(pl.Series(np.maximum(whole, 0.95 * part)))
            .otherwise(pl.Series(whole))
        )
        return self._names.select(score).to_series().to_numpy()

    @cached_property
    def _by_id(self) -> dict[str, int]:
        return {item: row for row, item in enumerate(self.items["item"])}

    @cached_property
    def _by_imdb(self) -> dict[int, list[int]]:
        known = self.items.with_row_index("row").drop_nulls("imdb")
        return dict(known.group_by("imdb").agg("row").rows())

    @cached_property
    def _labels(self) -> list[str]:
        """Where a title is missing, the id may well be one."""
        return self.items["title"].fill_null(self.items["item"]).to_list()

    @cached_property
    def _years(self) -> list[int | None]:
        pairs = zip(self.items["year"], self._labels, strict=True)
        return [year or titles.split_year(label)[1] for year, label in pairs]

    @cached_property
    def _index(self) -> _Index:
        parsed, by_key = {}, defaultdict(list)
        by_year: dict[int | None, dict[int, str]] = defaultdict(dict)
        for row, (title, label) in enumerate(zip(self.items["title"], self._labels, strict=True)):
            if title or not label.isdigit():
                known = parsed[row] = titles.parse(label)
                by_year[self._years[row]][row] = known.bare[0]
                for key in {*known.names, *known.bare, known.head, known.tail} - {""}:
                    by_key[key].append(row)
        newest = max(filter(None, by_year), default=np.inf)
        return _Index(parsed, by_key, by_year, newest, float(np.median(self.counts)))

    @cached_property
    def _names(self) -> pl.DataFrame:
        """Every name of every row, and as `text` with its article and year, between spaces."""
        names = [
            (row, titles.without_article(name), f" {name} {self._years[row] or ''} ")
            for row, label in enumerate(self._labels)
            for words in map(titles.plain, titles.aliases(label))
            for name in {words, titles.shortened(words)}
        ]
        return pl.DataFrame(names, ["row", "name", "text"], orient="row")


def latest(matches: pl.DataFrame) -> pl.DataFrame:
    """One row for each matched item: a rating before a mere viewing, and the latest of those."""
    return once(matches.drop_nulls("item"), by=pl.col("item"))


def import_notices(matches: pl.DataFrame, items: pl.DataFrame) -> list[str]:
    """What became of an import, for the user's eyes."""
    statuses = matches["status"].to_list()
    matched, ambiguous, absent = map(statuses.count, ("matched", "ambiguous", "absent"))
    notices = [f"{matched:,} matched, {ambiguous:,} ambiguous, {absent:,} absent."]
    if (newest := items.select(pl.col("year").max()).item()) is None:
        return notices
    missing = matches.filter(pl.col("status") == "absent", pl.col("series").ne_missing(True))
    if newer := missing.filter(pl.col("year") > newest).height:
        notices.append(
            f"{newer:,} of the absent films {'is' if newer == 1 else 'are'} newer than this "
            f"catalogue, which ends in {newest}."
        )
        if newest < 2023:
            notices[-1] += (
                " For films up to 2023, run `recsys download ml-32m`, then `recsys train ml-32m`."
            )
    return notices
