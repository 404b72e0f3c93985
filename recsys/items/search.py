"""Finding a catalogue's items by title or id: forgivingly in a search, cautiously in an import."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from rapidfuzz import fuzz, process

from recsys.dataset.catalogue import Catalogue
from recsys.dataset.ids import as_id
from recsys.errors import RecsysError
from recsys.items import titles
from recsys.items.titles import Title, TitleLikeness

# The evidence that settles a match, strongest first: a likeness, and the years between the two.
_EXACT = (TitleLikeness.WHOLE, TitleLikeness.NAME, TitleLikeness.ALIAS)
_ARTICLE = (TitleLikeness.ARTICLE_DROPPED, TitleLikeness.ARTICLE_CHANGED)
_PARTIAL = (TitleLikeness.LONG_SUBTITLE, TitleLikeness.PART, TitleLikeness.SPELLING)
_WITH_YEAR = [
    *((likeness, gap) for gap in (0, 1) for likeness in _EXACT),
    *((likeness, 0) for likeness in _ARTICLE + _PARTIAL),
    *((likeness, None) for likeness in _EXACT),
]
_WITHOUT_YEAR = [(like, None) for like in (*_EXACT, _ARTICLE[0], TitleLikeness.LONG_SUBTITLE)]
_SLIP_LETTERS = 8
"""A shorter title, give or take a letter, is part of too many others."""
# A search's scores for a name that is the query, has its words in a row, or has their beginnings.
_SAME, _HAS_PHRASE, _HAS_WORDS = 140, 115, 105


@dataclass(frozen=True)
class Found:
    """The rows that a title may mean, and whether the evidence is enough to act on."""

    rows: list[int]
    sure: bool = True
    looseness: int = 0
    """It is 0 for an id or the very title, and higher for weaker evidence."""

    @property
    def is_doubt(self) -> bool:
        return len(self.rows) > self.sure

    @property
    def row(self) -> int | None:
        """The row that is matched, if one is."""
        return self.rows[0] if self.sure and len(self.rows) == 1 else None

    @property
    def status(self) -> str:
        if self.row is not None:
            return "matched"
        return "ambiguous" if self.rows else "absent"


@dataclass(frozen=True, eq=False)
class TitleIndex:
    """Finds the items of a `catalogue`. Where several fit, those with high `counts` come first.

    Its tables are built on first use and never changed, so threads can share one index.
    """

    catalogue: Catalogue
    counts: np.ndarray

    def search(self, text: str, n: int = 10) -> list[int]:
        """Return the rows for a whole, partial or misspelt title, or for an id, the best first."""
        own = self._row_of_id(text)
        if own >= 0 and self.catalogue.ids.row(text) < 0:
            return [own]
        scores = self._scores(text, enough=n)
        if own >= 0:  # whoever types "300" means the title, if there is one
            scores[own] = max(scores[own], _SAME if scores.max() < _HAS_PHRASE else 100)
        return self._ranked(scores, text)[:n].tolist()

    def filter(self, text: str) -> list[int]:
        """Return all rows whose titles have the words of `text`, or else those that nearly do."""
        scores = self._scores(text, enough=1)
        if (scores >= _HAS_WORDS).any():
            scores[scores < _HAS_WORDS] = 0
        return self._ranked(scores, text).tolist()

    def find(self, title_or_id: object) -> int:
        """Return the one row that an id, or failing that a typed title, names."""
        if (own := self._row_of_id(text := as_id(title_or_id))) >= 0:
            return own
        if (found := self.typed(text)).row is not None:
            return found.row
        several = found.sure and len(found.rows) > 1
        rows = found.rows if several else self.search(text, 5)
        problem = f"{text!r} names several items" if several else f"No item is called {text!r}"
        if not rows:
            raise RecsysError(f"{problem}. Check the spelling, or give an id.")
        listed = "".join(
            f"\n  {item}  {titles.display_title(title or '')}".rstrip()
            for item, title in self.catalogue.frame[rows[:10]].select("item", "title").rows()
        )
        raise RecsysError(f"{problem}. Give the id or the full title of one of these:{listed}")

    def typed(self, text: str) -> Found:
        """Look up a title that a person typed.

        Services write titles out, but people stop early: "Borat (2006)" is the film of that year
        whose title begins so.
        """
        year = titles.split_year(text)[1]
        found = self.look_up([text], year)
        if found.sure or not year:
            return found
        start = f"{titles.shortened(_words(text))} "
        begun = [
            row
            for row in found.rows
            if self.years[row] == year
            and titles.without_article(self._parsed[row].words).startswith(start)
        ]
        return Found(begun, looseness=len(_WITH_YEAR)) if begun else found

    def titled(self, text: str) -> tuple[int, str] | None:
        """Return the row and title of the best-known item called so. A year may follow the name."""
        name, _, year = text.rpartition(" ")
        rows = self.look_up([text], None).rows
        if not rows and name and year.isdecimal():
            rows = self.look_up([name], int(year)).rows
        return (rows[0], titles.display_title(self.labels[rows[0]])) if rows else None

    def namesakes(self, text: str) -> list[str]:
        """If `text` is an id, return the titles of other items that are called so, as *300* is."""
        if (own := self.catalogue.ids.row(text)) < 0:
            return []
        name, known = titles.name_and_year(text)[0], self.catalogue.frame["title"]
        near = known.str.to_lowercase().str.starts_with(name).arg_true()
        others = [known[row] for row in near if row != own]
        return [title for title in others if titles.name_and_year(title)[0] == name]

    def look_up(self, texts: list[str], year: int | None) -> Found:
        """Find the rows that have one of these titles, by the strongest evidence that finds any."""
        evidence: dict[tuple[TitleLikeness, int | None], set[int]] = defaultdict(set)
        for asked in map(titles.parse, texts):
            for row in self._candidates(asked, year):
                known = self.years[row]
                if year and not known and year > self._newest:
                    continue
                if not year and titles.may_be_episode(asked, self._parsed[row]):
                    continue
                gap = abs(year - known) if year and known else None
                if gap == 1 and asked.one_word and self.counts[row] < self._usual_count:
                    gap = 2  # many obscure films share a one-word title
                evidence[titles.likeness(asked, self._parsed[row]), gap].add(row)
        for at, level in enumerate(_WITH_YEAR if year else _WITHOUT_YEAR):
            if level in evidence:
                looseness = at if year and at >= len(_EXACT) else 0
                return Found(self._by_popularity(evidence[level]), looseness=looseness)
        doubtful = {
            row
            for (likeness, gap), rows in evidence.items()
            if likeness != TitleLikeness.NONE
            and (gap or 0)
            <= (2 if likeness in _EXACT else 0 if likeness == TitleLikeness.HINT else 1)
            for row in rows
        }
        return Found(self._by_popularity(doubtful or self._holding(texts, year)), sure=False)

    @cached_property
    def labels(self) -> list[str]:
        """Each item's title. Where that is missing, the id may well be one."""
        frame = self.catalogue.frame
        return frame["title"].fill_null(frame["item"]).to_list()

    @cached_property
    def years(self) -> list[int | None]:
        frame = self.catalogue.frame
        written = frame["title"].fill_null(frame["item"]).str.extract(f".{titles.YEAR}")
        return frame["year"].fill_null(written.cast(pl.Int32, strict=False)).to_list()

    def _row_of_id(self, text: str) -> int:
        """Return the row of an id, or of an untitled item under the name that it is shown by."""
        if (row := self.catalogue.ids.row(text)) < 0 and text[:5].lower() == "item ":
            row = self.catalogue.ids.row(text[5:])
            return row if row >= 0 and self.catalogue.titles[row] is None else -1
        return row

    def _candidates(self, asked: Title, year: int | None) -> set[int]:
        """Return the rows that share a key with a title, and those of its year spelt like it."""
        rows = {row for key in asked.keys for row in self._by_key.get(key, ())}
        same_year, names, _ = self._by_year.get(year, ([], [], []))
        near = process.extract(asked.bare[0], names, scorer=fuzz.ratio, score_cutoff=85)
        return rows.union(same_year[at] for _, _, at in near)

    def _holding(self, texts: list[str], year: int | None) -> set[int]:
        """Return the rows of this year whose titles hold all the words of one of these texts."""
        if not year or year not in self._by_year:
            return set()
        same_year, _, names = self._by_year[year]
        places = set()
        for text in (titles.shortened(_words(text)) for text in texts):
            words = {*text.split()}
            longest = max(words, key=len, default="")
            places |= {at for at, x in enumerate(names) if longest in x and words <= {*x.split()}}
            if len(text) >= _SLIP_LETTERS:
                near = process.extract(text, names, scorer=fuzz.partial_ratio, score_cutoff=85)
                numbers = set(filter(str.isdigit, words))  # another number is no slip
                places |= {
                    at
                    for name, _, at in near
                    if len(name) > len(text) and numbers <= {*name.split()}
                }
        return {same_year[at] for at in places}

    def _by_popularity(self, rows: Iterable[int]) -> list[int]:
        return sorted(rows, key=lambda row: (-int(self.counts[row]), row))

    def _ranked(self, scores: np.ndarray, text: str) -> np.ndarray:
        """Order the rows that have a score, favouring popular items and the year in `text`."""
        rows, year = np.flatnonzero(scores), titles.split_year(text)[1]
        popularity = np.log1p(self.counts[rows]) / np.log(2 + self.counts.max(initial=0))
        in_year = np.array([year is not None and self.years[row] == year for row in rows.tolist()])
        return rows[np.argsort(-(scores[rows] + 12 * popularity + 15 * in_year), kind="stable")]

    def _scores(self, text: str, enough: int) -> np.ndarray:
        """Score each row by the best of its names."""
        scores, words = np.zeros(len(self.catalogue)), _words(text)
        if words and len(scores):
            for query in {words, titles.shortened(words)}:
                np.maximum.at(
                    scores, self._names["row"].to_numpy(), self._name_scores(query, enough)
                )
        return scores

    def _name_scores(self, query: str, enough: int) -> np.ndarray:
        """Score each name. One that lacks the query's words gets up to 100 for its spelling.

        Misspelt parts of names are slow to find, and are not sought if `enough` have the words.
        """
        name, text = pl.col("name"), pl.col("text")
        starts = [text.str.contains(f" {word}", literal=True) for word in query.split()]
        score = (
            pl.when(pl.col("key") == query.replace(" ", ""))
            .then(_SAME)
            .when(name.str.starts_with(f"{query} ") & query.isdigit())
            .then(_HAS_PHRASE + 10)
            .when(pl.col("padded").str.contains(f" {query} ", literal=True))
            .then(_HAS_PHRASE)
            .when(pl.all_horizontal(True, *starts))
            .then(_HAS_WORDS)
            .otherwise(0.0)
        )
        scores, names = self._names.select(score).to_series().to_numpy(), self._names["name"]
        spelling = process.cdist([query], names.to_list(), scorer=fuzz.ratio, score_cutoff=70)[0]
        if np.count_nonzero(scores) < enough:
            longer = (names.str.len_chars() > len(query)).arg_true().to_numpy()
            part = process.cdist(
                [query], names[longer].to_list(), scorer=fuzz.partial_ratio, score_cutoff=78
            )
            spelling[longer] = np.maximum(spelling[longer], 0.95 * part[0])
        return np.maximum(scores, spelling)

    @cached_property
    def _parsed(self) -> list[Title]:
        return [*map(titles.parse, self.labels)]

    @cached_property
    def _named(self) -> list[int]:
        """The rows that have a title, or an id that is more than a number."""
        pairs = enumerate(zip(self.catalogue.titles, self.labels, strict=True))
        return [row for row, (title, label) in pairs if title or not label.isdigit()]

    @cached_property
    def _by_key(self) -> dict[str, list[int]]:
        rows = defaultdict(list)
        for row in self._named:
            for key in self._parsed[row].keys:
                rows[key].append(row)
        return rows

    @cached_property
    def _by_year(self) -> dict[int | None, tuple[list[int], list[str], list[str]]]:
        """Each year's rows, with their names as keys and in words."""
        by_year = defaultdict(list)
        for row in self._named:
            by_year[self.years[row]].append(row)
        known = self._parsed
        return {
            year: (rows, [known[x].bare[0] for x in rows], [f" {known[x].words} " for x in rows])
            for year, rows in by_year.items()
        }

    @cached_property
    def _newest(self) -> float:
        return max(filter(None, self._by_year), default=np.inf)

    @cached_property
    def _usual_count(self) -> float:
        return float(np.median(self.counts))

    @cached_property
    def _names(self) -> pl.DataFrame:
        """Every `name` of every `row`, in the forms that a search needs. `text` has the year."""
        spellings = [title.spellings for title in self._parsed]
        rows = np.repeat(np.arange(len(spellings)), [*map(len, spellings)])
        names = pl.Series([name for each in spellings for name in each], dtype=pl.String)
        years = pl.Series(self.years, dtype=pl.Int32).cast(pl.String).fill_null("")[rows]
        bare = names.str.replace(titles.ARTICLE, "")
        forms = {"key": bare.str.replace_all(" ", ""), "padded": " " + bare + " "}
        text = " " + names + " " + years + " "
        return pl.DataFrame({"row": rows, "name": bare, "text": text, **forms})


def _words(title: str) -> str:
    return titles.without_article(titles.plain(titles.aliases(title)[0]))
