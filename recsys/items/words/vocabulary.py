"""The catalogue's own words, and the items that each one names."""

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import polars as pl
from rapidfuzz import process
from rapidfuzz.distance import OSA

from recsys.dataset.catalogue import Catalogue
from recsys.items.terms import MOST_TERMS, describing_columns, terms_of
from recsys.items.words import english
from recsys.items.words.english import FILLER, QUALIFIERS, SPELLINGS, SYNONYMS, stem

PARTIAL_CERTAINTY = 0.7
"""How surely a word fits an item that has it only as a part of a longer label."""
TYPO_LENGTHS = (5, 9)
"""Words of these lengths are forgiven one slip, and two. Shorter ones are too like each other."""
MANY_TAGS = 10
"""An item with more tags than this, and than most have, is less surely described by any one."""
COMMON_TERM = 5
"""A term with fewer items than this is rare."""
_PHRASED = ("tag", "author")
"""These kinds of term mean something else than their words do."""
_CACHED_CONCEPTS = 256


@dataclass(frozen=True, eq=False)
class Concept:
    """The items that some words of a request stand for."""

    name: str
    kind: str
    """It is a kind of term, `name` for a word of works' titles, `years`, `item` or `title`."""
    items: np.ndarray
    """The catalogue rows that are known to fit it, in order."""
    certainty: np.ndarray
    """How surely each of those fits, up to 1."""
    fragment: bool = False
    """Whether the words may as well belong to some other phrase, as "new" does to "new wave"."""
    source: int | None = None
    """For "like X" it is the row of X."""
    itself: "Concept | None" = None
    """For "like X" it is X and its sequels, which are all that "except X" leaves out."""

    @classmethod
    def of(
        cls,
        name: str,
        kind: str,
        items: np.ndarray,
        certainty: np.ndarray | float = 1.0,
        fragment: bool = False,
    ) -> "Concept | None":
        """Make a concept, unless there are no `items`. A repeated item keeps its best certainty."""
        if not len(items):
            return None
        certainty = np.broadcast_to(certainty, items.shape).astype(np.float32)
        surest = np.argsort(-certainty, kind="stable")
        items, first = np.unique(items[surest], return_index=True)
        return cls(name, kind, items, certainty[surest[first]] / certainty.max(), fragment)

    def narrowed(self, other: "Concept", name: str) -> "Concept | None":
        """Return the concept of the items that fit both this one and the `other`, if any do."""
        both = np.isin(other.items, self.items)
        return Concept.of(name, other.kind, other.items[both], other.certainty[both])


class Lexicon:
    """An index from words to the catalogue's terms.

    A catalogue may have a hundred thousand tags, so only those near a word asked for are stemmed.
    """

    def __init__(self, catalogue: Catalogue) -> None:
        frame, kind, name = catalogue.frame, pl.col("kind"), pl.col("name")
        # Nobody asks for a maker's id, and a tag such as "not funny" would invert a request.
        denies = (kind == "tag") & name.str.contains(r"(?i)\b(?:no|not|without)\b")
        self.terms = terms_of(catalogue).where(
            name.str.contains(r"\p{L}"), ~denies, kind != "decade"
        )
        # A product's name describes it, and the title of a film or a book does not.
        works = frame["year"].is_not_null() | (frame["authors"].list.len() > 0)
        is_name = (kind == "word") & (pl.col("column") == "title") & (2 * works.sum() > len(works))
        self.table = self.terms.table.with_columns(
            kind=pl.when(is_name).then(pl.lit("name")).otherwise(kind)
        ).with_row_index("term")
        self.years: np.ndarray = frame["year"].cast(float).to_numpy()
        self._texts = [column for kind, column in describing_columns(catalogue) if kind == "word"]

        self._phrases = _words_of(self.table["name"])
        uses = self.table.select("term", "items", word=self._phrases).explode("word").drop_nulls()
        postings = uses.group_by("word").agg("term", pl.sum("items")).sort("word")
        self._words: list[str] = postings["word"].to_list()
        self._postings, self._uses = postings["term"], postings["items"].to_numpy()

        tags = frame["tags"].list.len().to_numpy().clip(0, MOST_TERMS)
        usual = max(MANY_TAGS, np.median(tags[tags > 0]) if tags.any() else 0)
        self._focus = (usual / np.maximum(tags, usual)) ** 0.3
        self.concept = lru_cache(_CACHED_CONCEPTS)(self._concept)
        self._terms_with = lru_cache(_CACHED_CONCEPTS)(self._postings_of)

    def in_titles(self, word: str) -> Concept | None:
        """Return the concept of the works that have a folded word in their titles."""
        terms = self.table[sorted(self._terms_with(stem(word)))].filter(kind="name")
        return self.union(f"{word} in the title", terms.with_columns(sure=1.0))

    def affirmed(self, word: str) -> Concept | None:
        """Return a folded word's concept, without the items that only deny it, as "nut-free"."""
        concept = self.concept(word)
        if not concept or concept.kind != "word":
            return concept
        said = rf"\b(?:{word}|{stem(word)})(?:e?s)?\b"
        denied = rf"{said}[ -]free\b|\b(?:non|no|without|free (?:of|from))[ -]{said}"
        cells = [column.gather(concept.items) for column in self._texts]
        texts = pl.select(pl.concat_str(cells, separator=". ", ignore_nulls=True)).to_series()
        texts = texts.str.to_lowercase()
        rest = texts.str.replace_all(denied, "")
        kept = ((rest == texts) | rest.str.contains(said)).to_numpy()
        return Concept.of(concept.name, "word", concept.items[kept], concept.certainty[kept])

    def respelt(self, word: str) -> str:
        """Return a folded word as the catalogue has it: itself, its root, or a slip away.

        A word of the dictionary is meant as it is, and so is never corrected.
        """
        if not word.isalpha() or self.concept(word):
            return word
        if root := next(filter(self.concept, english.roots(word)), None):
            return root
        slips, initial = sum(len(word) >= length for length in TYPO_LENGTHS), self._span(word[0])
        if not slips or english.is_english(word):
            return word
        common = [self._words[at] for at in initial[np.argsort(-self._uses[initial], stable=True)]]
        for form in (word, word.removesuffix("s"), word.replace("ies", "y")):
            near = process.extract(form, common, scorer=OSA.distance, score_cutoff=slips)
            if known := next((other for other, *_ in near if self.concept(other)), None):
                return known
        return word

    def _concept(self, *words: str) -> Concept | None:
        """Return what a folded word, or a phrase of them, stands for in the catalogue."""
        key = [stem(word) for word in words]
        rows = frozenset.intersection(*map(self._terms_with, key))
        if not rows:
            return None
        terms = self.table[sorted(rows)].filter(pl.col("kind") != "name")
        phrases = self._phrases.gather(terms["term"]).to_list()
        certainty = [*map(_certainty, [key] * len(terms), phrases, terms["kind"])]
        terms = terms.with_columns(sure=pl.Series(certainty, dtype=pl.Float64)).filter(
            pl.col("sure") > 0
        )
        terms = terms.sort("sure", "weight", pl.col("kind") == "genre", "items", descending=True)
        if terms.is_empty():
            return None
        best, typed = terms.row(0, named=True), " ".join(words)
        is_whole = best["sure"] == 1
        if (
            len(words) > 1
            and best["kind"] == "tag"
            and self._gives_way(words, int(terms["items"].sum()))
        ):
            return None
        if len(typed) < 3 and (best["kind"] == "word" or not is_whole):
            return None
        if is_whole and best["kind"] == "genre":  # so that "no war" leaves *Star Wars* in
            terms = terms.filter(pl.col("kind") != "tag")
        fragment = not is_whole and best["kind"] in _PHRASED
        return self.union(best["name"] if is_whole else typed, terms, fragment)

    def _gives_way(self, words: tuple[str, ...], size: int) -> bool:
        """Say whether a phrase that `size` items have is better read word by word.

        That holds for "war movie" and for a rare "space adventure", but not for "cold war".
        """
        each = [self.concept(word) for word in words if word not in FILLER]
        others = [concept for concept in each if not concept or concept.kind != "genre"]
        are_common = all(c and not c.fragment and len(c.items) >= COMMON_TERM for c in others)
        return len(others) < len(each) and are_common and (size < COMMON_TERM or not others)

    def union(self, name: str, terms: pl.DataFrame, fragment: bool = False) -> Concept | None:
        """Return the concept of some rows of `table`, each as `sure` as that column says."""
        if terms.is_empty():
            return None
        items, sizes = self.terms.members[terms["term"].to_numpy()].indices, terms["items"]
        certainty = (terms["sure"] * terms["weight"]).to_numpy().repeat(sizes)
        if (kind := terms["kind"][0]) == "tag":
            certainty *= self._focus[items]
        return Concept.of(name, kind, items, certainty, fragment)

    def _postings_of(self, key: str) -> frozenset[int]:
        """Return the terms that have a word with this stem."""
        forms = {key, key.removesuffix("y") + "ie", *(w for w in SYNONYMS if stem(w) == key)}
        near = {at for form in forms for at in self._span(form).tolist()}
        places = [at for at in near if stem(self._words[at]) == key]
        return frozenset(self._postings.gather(places).explode().drop_nulls())

    def _span(self, prefix: str) -> np.ndarray:
        """Return the places in `_words` of those that start with a `prefix`."""
        return np.arange(*(bisect_left(self._words, prefix + end) for end in ("", "\U0010ffff")))


def _certainty(key: list[str], words: Iterable[str], kind: str) -> float:
    """Say how surely a term of these `words` means what the stems of a `key` do."""
    stems, size = [stem(word) for word in words], len(key)
    if stems == key:
        return 1.0
    for at in range(len(stems) - size + 1):
        before, after = stems[:at], stems[at + size :]
        if stems[at : at + size] != key or before[-1:] == ["non"] or after[:1] == ["free"]:
            continue
        # A tag or a name is known by its last word: "new" does not mean "New York".
        if kind in _PHRASED and (size > 1 or {stem("film"), stem("movie")}.issuperset(after)):
            return PARTIAL_CERTAINTY
        # The words of a shop's shelves count one by one, so "fresh fruit" finds all fruit.
        if kind not in _PHRASED and (size == 1 or QUALIFIERS & {*key}):
            return PARTIAL_CERTAINTY
    return 0.0


def _words_of(names: pl.Series) -> pl.Series:
    """Apply `english.words_of` to a whole column at once."""
    names = names.str.normalize("NFKC").str.to_lowercase().str.replace_all("['’]", "")
    for pattern, spelling in SPELLINGS.items():
        names = names.str.replace_all(rf"\b(?:{pattern})\b", spelling)
    fold = pl.element().str.normalize("NFD").str.replace_all("[\u0300-\u036f]", "")
    return names.str.extract_all(r"[\p{L}\p{N}]+").list.eval(fold)
