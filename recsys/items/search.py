"""Finding titles in a catalogue: forgivingly for a search, and cautiously for an import."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from rapidfuzz import fuzz, process

from recsys.items import titles
from recsys.items.titles import Likeness, Title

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
_SLIP_LETTERS = 8
"""A shorter title, give or take a letter, is part of too many others."""


@dataclass(frozen=True)
class Found:
    rows: list[int]
    sure: bool = True
    looseness: int = 0
    """0 for an id or the very title; the higher, the weaker the evidence."""

    @property
    def is_doubt(self) -> bool:
        return len(self.rows) > self.sure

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
    by_year_in_words: dict[int | None, dict[int, str]]
    newest: float
    usual_count: float


@dataclass(frozen=True, eq=False)
class TitleIndex:
    """A catalogue's titles, and how well known each item is."""

    items: pl.DataFrame
    counts: np.ndarray

    def search(self, text: str, n: int, own: int) -> list[int]:
        """Rows, the best first. `own` is the row that has `text` for its id, or -1."""
        name, year = titles.split_year(text)
        words = _words(text)
        if not name or self._names.is_empty():
            return []
        scores = np.zeros(len(self.items))
        for query in {words, titles.shortened(words)}:
            np.maximum.at(scores, self._names["row"].to_numpy(), self._scores(query))
        if own >= 0:  # whoever types "300" means the title, if there is one
            scores[own] = max(scores[own], 140 if scores.max() < 115 else 100)
        rows = np.flatnonzero(scores)
        fame = np.log1p(self.counts[rows]) / np.log(2 + self.counts.max())
        in_year = np.array([year is not None and self.years[row] == year for row in rows])
        order = np.argsort(-(scores[rows] + 12 * fame + 15 * in_year), kind="stable")
        return rows[order[:n]].tolist()

    def look_up(self, texts: list[str], year: int | None) -> Found:
        """The rows that have one of these titles, by the strongest evidence that finds any."""
        index = self._index
        evidence: dict[tuple[Likeness, int | None], set[int]] = defaultdict(set)
        for asked in map(titles.parse, texts):
            keys = (*asked.names, *asked.bare, asked.head, asked.tail)
            rows = {row for key in keys for row in index.by_key.get(key, ())}
            near = process.extract(
                asked.bare[0], index.by_year.get(year, {}), scorer=fuzz.ratio, score_cutoff=85
            )
            for row in rows.union(row for _, _, row in near):
                known = self.years[row]
                if year and not known and year > index.newest:
                    continue
                gap = abs(year - known) if year and known else None
                if gap == 1 and asked.one_word and self.counts[row] < index.usual_count:
                    gap = 2  # many obscure films share a one-word title
                evidence[titles.likeness(asked, index.titles[row]), gap].add(row)
        for at, level in enumerate(_WITH_YEAR if year else _WITHOUT_YEAR):
            if level in evidence:
                looseness = at if year and at >= len(_EXACT) else 0
                return Found(self.by_fame(evidence[level]), looseness=looseness)
        doubtful = {
            row
            for (likeness, gap), rows in evidence.items()
            if likeness != Likeness.NONE
            and (gap or 0) <= (2 if likeness in _EXACT else 0 if likeness == Likeness.HINT else 1)
            for row in rows
        }
        return Found(self.by_fame(doubtful or self._sought(texts, year)), sure=False)

    def _sought(self, texts: list[str], year: int | None) -> set[int]:
        """The rows of this year whose titles hold one of these, as a search would find."""
        names = self._index.by_year_in_words.get(year, {}) if year else {}
        rows = set()
        for words in (titles.shortened(_words(text)) for text in texts):
            rows |= {row for row, name in names.items() if f" {words} " in name}
            if len(words) >= _SLIP_LETTERS:
                near = process.extract(words, names, scorer=fuzz.partial_ratio, score_cutoff=85)
                numbers = set(filter(str.isdigit, words.split()))  # another number is no slip
                rows |= {
                    row
                    for name, _, row in near
                    if len(name) > len(words) and numbers <= {*name.split()}
                }
        return rows

    def by_fame(self, rows: set[int]) -> list[int]:
        return sorted(rows, key=lambda row: (-int(self.counts[row]), row))

    def _scores(self, query: str) -> np.ndarray:
        """For each name: 140 if exact, 105 to 125 if it has the words, up to 100 if it is close."""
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
            .when(name.str.starts_with(f"{query} ") & query.isdigit())
            .then(125)
            .when((" " + name + " ").str.contains(f" {query} ", literal=True))
            .then(115)
            .when(pl.all_horizontal(True, *starts))
            .then(105)
            .when(name.str.len_chars() > len(query))
            .then(pl.Series(np.maximum(whole, 0.95 * part)))
            .otherwise(pl.Series(whole))
        )
        return self._names.select(score).to_series().to_numpy()

    @cached_property
    def labels(self) -> list[str]:
        """Where a title is missing, the id may well be one."""
        return self.items["title"].fill_null(self.items["item"]).to_list()

    @cached_property
    def years(self) -> list[int | None]:
        pairs = zip(self.items["year"], self.labels, strict=True)
        return [year or titles.split_year(label)[1] for year, label in pairs]

    @cached_property
    def _index(self) -> _Index:
        parsed, by_key = {}, defaultdict(list)
        by_year: dict[int | None, dict[int, str]] = defaultdict(dict)
        in_words: dict[int | None, dict[int, str]] = defaultdict(dict)
        for row, (title, label) in enumerate(zip(self.items["title"], self.labels, strict=True)):
            if title or not label.isdigit():
                known = parsed[row] = titles.parse(label)
                by_year[self.years[row]][row] = known.bare[0]
                in_words[self.years[row]][row] = f" {known.words} "
                for key in {*known.names, *known.bare, known.head, known.tail} - {""}:
                    by_key[key].append(row)
        newest = max(filter(None, by_year), default=np.inf)
        return _Index(parsed, by_key, by_year, in_words, newest, float(np.median(self.counts)))

    @cached_property
    def _names(self) -> pl.DataFrame:
        """Every name of every row, and as `text` with its article and year, between spaces."""
        names = [
            (row, titles.without_article(name), f" {name} {self.years[row] or ''} ")
            for row, label in enumerate(self.labels)
            for words in map(titles.plain, titles.aliases(label))
            for name in {words, titles.shortened(words)}
        ]
        return pl.DataFrame(names, ["row", "name", "text"], orient="row")


def _words(title: str) -> str:
    return titles.without_article(titles.plain(titles.aliases(title)[0]))
