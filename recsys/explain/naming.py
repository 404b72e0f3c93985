"""A name for a clique or for an end of a taste, which sets it apart and fits the items shown."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import combinations, combinations_with_replacement

import numpy as np
import polars as pl

from recsys.dataset.catalogue import Catalogue
from recsys.items.terms import terms_of
from recsys.items.titles import aliases, series_of
from recsys.items.words.english import FILLER, FORMATS

SHOWN, NEAREST = 5, 40
"""So many items are shown at an end, and so many decide its name."""
MOST_TERMS, LONGEST_TERM, LONGEST_EXAMPLE = 3, 40, 24
LEAST_GAIN = 0.06
"""A term must tell this much of an end, in nats an item, and `NEXT_GAIN` of what the first did."""
NEXT_GAIN = 0.3
CLEAR = 0.3
"""A name that tells less than this is given an example."""
FIT, SURE = 0.5, 0.6
"""Terms must describe this share of a clique, or else tell so much. If not, two items name it."""
ERA_SHARE, ERA_GAIN = 0.75, 0.4
"""An era holds this share of an end, and is named if it tells so much."""
_COARSE_WORTH = 0.4
"""For categories that are broader than the genres, such as a shop's departments."""
_SHORTHAND, _SHORTHAND_WORTH = r"(?i)\b[b-df-hj-np-tv-xz]{3,}\b", 0.5
"""A word without vowels, as in "Sft Drnk", gives way to a term that is written out."""
_COLOURS = {"red", "pink", "blue", "green", "white", "black", "ivory", "cream", "small", "large"}


@dataclass(frozen=True)
class End:
    name: str
    terms: tuple[str, ...]
    """Those of the catalogue that the name is made of."""
    shown: np.ndarray
    """Catalogue rows."""


class Namer:
    """Names ends among some well-known items, and gives no name twice.

    With `examples`, every name ends in an item's title, and not only one that says little.
    """

    def __init__(self, catalogue: Catalogue, known: np.ndarray, examples: bool = False) -> None:
        items = Catalogue(catalogue.frame[known])
        name, kind = pl.col("name").str.to_lowercase(), pl.col("kind")
        terms = terms_of(items).where(
            pl.col("items") > 1,
            name.str.len_chars().is_between(3, LONGEST_TERM),
            name.str.contains(r"^\p{L}[^|]*$"),
            ~name.is_in(FORMATS),
            (kind != "word") | ~name.is_in(FILLER | _COLOURS),
        )
        genres = (terms.table["kind"] == "genre").sum()
        if genres > 1:  # words of titles are the last resort
            terms = terms.where(kind != "word")
        # One of a column's two values means little without the heading: "Private brand".
        values, name = pl.len().over("column"), pl.col("name")
        flag = (kind == "category") & (values <= 2)
        table = terms.table.with_columns(
            flag=flag,
            name=pl.when(flag).then(name + " " + pl.col("column")).otherwise(name),
            worth=pl.when((kind == "category") & (values < genres) & ~flag)
            .then(_COARSE_WORTH)
            .otherwise(pl.col("weight") / pl.col("weight").max()),
        )
        self._known, self._examples, self._used = known, examples, set[str]()
        self._years = items.frame["year"].fill_null(-1).to_numpy()
        self._names, self._kinds = table["name"].to_list(), table["kind"].to_numpy()
        self._has = terms.members.T.tocsr()
        self._usual = terms.table["items"].to_numpy() / len(known)
        self._worth = table["worth"].to_numpy(writable=True)
        self._flags = table["flag"].to_numpy()
        self._worth[table["name"].str.contains(_SHORTHAND).to_numpy()] *= _SHORTHAND_WORTH
        self._worth[(self._kinds == "category") & (self._usual > 0.5)] = 0  # it says nothing
        self._titles = [_short(*row) for row in items.frame["item", "title", "year"].rows()]

    def end(self, places: np.ndarray, whole: bool = False) -> End:
        """The end at which the known items' `places` are highest.

        The name fits the items `shown`. With `whole` it must fit the rest too, as a clique's must.
        """
        order = np.argsort(-places, kind="stable")
        size = max(1, min(NEAREST, len(order) // 4))
        near, far = order[:size], order[-size:]
        repeats = self._repeats(near)
        weights = np.linspace(1, 0.2, size) * np.maximum(places[near], 1e-9) / (1 + repeats)
        weights /= weights.sum()
        has = self._has[near].toarray() > 0
        elsewhere = np.maximum(self._usual, self._has[far].sum(axis=0) / size)
        varied = has[repeats == 0].sum(axis=0) >= min(3, size)
        varied |= has[: 2 * SHOWN].mean(axis=0) >= FIT  # as with one product in many flavours
        gains = self._choose(has, weights, elsewhere, varied)
        described = weights @ has[:, [*gains]].any(axis=1)
        if whole and described < FIT and sum(gains.values()) < SURE:
            gains = {}
        era, in_era = self._era(near, weights)

        fits = has[:, [*gains]].any(axis=1)
        first = np.lexsort((~fits, ~in_era, repeats > 0))[:SHOWN]
        borne = {term: has[first, term].mean() for term in gains}
        terms = [term for term in gains if borne[term]]
        clear = sum(gains[term] for term in terms) >= CLEAR and not self._examples
        terms = sorted(terms if clear else terms[: MOST_TERMS - 1], key=lambda term: -borne[term])
        name, shown = f"{era} {self._joined(terms, near, has)}".strip(), near[first]
        if not clear or name in self._used:
            titles = [self._titles[at] for at in shown]
            titles.sort(key=lambda title: len(title) > LONGEST_EXAMPLE or title.startswith("Like "))
            if whole and not terms:
                titles = [*map(" and ".join, combinations(dict.fromkeys(titles), 2))] or titles
            names = [f"{name} like {title}" if name else f"Like {title}" for title in titles]
            name = next((name for name in names if name not in self._used), names[0])
        self._used.add(name)
        self._worth[terms] *= ~self._flags[terms]  # else half of the ends would be named by it
        return End(name, tuple(self._names[term] for term in terms), self._known[shown])

    def _era(self, near: np.ndarray, weights: np.ndarray) -> tuple[str, np.ndarray]:
        """The year, two years or fewest decades that hold most of an end, and the `near` in it."""
        years = {*self._years[near].tolist()} - {-1}
        decades = sorted({year // 10 * 10 for year in years})
        eras = {str(year): (year, year) for year in years}
        eras |= {f"{year}–{year + 1}": (year, year + 1) for year in years}
        for first, last in combinations_with_replacement(decades, 2):
            eras[f"{first}s" + f"–{last}s" * (last > first)] = first, last + 9
        found = []
        for name, (first, last) in eras.items():
            within = (first <= self._years) & (self._years <= last)
            if (share := weights @ within[near]) >= ERA_SHARE:
                found.append((first - last, share, name, within))
        if found:
            _, share, name, within = max(found)
            if share * np.log(share / within.mean()) >= ERA_GAIN:
                return name, within[near]
        return "", np.ones(len(near), bool)

    def _repeats(self, near: np.ndarray) -> np.ndarray:
        """How many items of its series, or sizes of its product, come before each one."""
        before, repeats = Counter[str](), []
        for at in near:
            series = series_of(self._titles[at])
            repeats.append(before[series])
            before[series] += 1
        return np.array(repeats)

    def _choose(
        self, has: np.ndarray, weights: np.ndarray, elsewhere: np.ndarray, allowed: np.ndarray
    ) -> dict[int, float]:
        """The terms that say most of an end, one by one, and how much each adds.

        A term that a share p of the end has, against q `elsewhere`, says p · log(p / q). An item
        counts for less once a chosen term describes it.
        """
        lift = np.log(np.maximum(weights @ has, 1e-9) / (elsewhere + 0.01)) * self._worth * allowed
        gains: dict[int, float] = {}
        while len(gains) < MOST_TERMS and len(lift):
            gain = (weights @ has) * lift
            best = int(gain.argmax())
            if gain[best] < max(LEAST_GAIN, NEXT_GAIN * max(gains.values(), default=0)):
                break
            gains[best] = gain[best]
            weights = np.where(has[:, best], weights / 2, weights)
            together = (has & has[:, [best]]).sum(axis=0)
            lift[together > 0.8 * (has.sum(axis=0) + has[:, best].sum() - together)] = 0
        return gains

    def _joined(self, terms: list[int], near: np.ndarray, has: np.ndarray) -> str:
        """As in "Horror", "Animation, Musical" and "Hot Water Bottle"."""
        words: list[str] = []
        for term in terms:
            name = self._names[term]
            if self._kinds[term] == "word":
                name = _phrase(name, [self._titles[at] for at in near[has[:, term]]])
            if not any(_within(name, word) for word in words):
                words = [word for word in words if not _within(word, name)] + [_capitalised(name)]
        return ", ".join(words)


def _short(item: str, title: str | None, year: int | None) -> str:
    """A title without its year and other names, or without the maker and size after a comma."""
    if title is None:
        return item
    name = aliases(title)[0]
    return name if year else _capitalised(aliases(name.split(", ")[0])[0])


def _phrase(word: str, titles: list[str]) -> str:
    """The longest run of words around this one that most of these titles share."""
    runs, sizes = Counter[tuple[str, ...]](), (2, 3, 4)
    for title in titles:
        words = re.findall(r"[\w'-]+", title.lower())
        spans = (words[at : at + size] for size in sizes for at in range(len(words) - size + 1))
        runs.update({tuple(run) for run in spans if word in run and not FILLER & {run[0], run[-1]}})
    shared = [run for run in runs if runs[run] > 0.6 * len(titles) and not run[0].isdigit()]
    longest = max([(word,), *sorted(shared)], key=len)
    return " ".join(longest)


def _within(part: str, whole: str) -> bool:
    return f" {part.lower()} " in f" {whole.lower()} "


def _capitalised(name: str) -> str:
    """Names that are all in one case get capitals; others are left as they were typed."""
    if name in (name.lower(), name.upper()):
        return re.sub(r"[\w']+", lambda word: word[0].capitalize(), name)
    return name
