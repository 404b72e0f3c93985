"""Words for a group of items, which the items shown beneath them bear out."""

import numpy as np
import polars as pl

from recsys.dataset.catalogue import Catalogue

SHOWN, NEAREST = 5, 30
COMMON = 0.4
"""A second word must fit this share of the nearest items."""
TELLING = 0.6
"""Words whose shares exceed the usual ones by less than this many deviations say little."""
FORMATS = {"imax", "3d", "dvd", "blu-ray", "vhs", "hardcover", "paperback", "ebook", "kindle"}
"""These say how an item is sold or shown, and nothing of a taste."""
LONGEST = 40


class Namer:
    """Names groups among some well-known items, by genre, decade, tag, author or category."""

    def __init__(self, catalogue: Catalogue, known: np.ndarray) -> None:
        pairs = _labels(catalogue, known)
        words = pairs.unique("key", keep="first", maintain_order=True).with_row_index("column")
        cells = pairs.join(words.select("key", "column"), on="key")
        self._words, self._decades = words["word"].to_list(), words["decade"].to_numpy()
        self._has = np.zeros((len(known), len(words)), bool)
        self._has[cells["index"].to_numpy(), cells["column"].to_numpy()] = True
        self._usual = self._has.mean(axis=0)

    def name(self, order: np.ndarray, titles: list[str]) -> str:
        """For places among the known items, the nearest first, of which some are shown as `titles`.

        The words fit most of those, and are the most unusually common among the nearest. Where
        they say little, as "1990s" does in a catalogue of that time, an example joins them.
        """
        shown = len(titles)
        nearest = self._has[order[: max(shown, min(NEAREST, len(order) // 4))]]
        share, in_shown = nearest.mean(axis=0), nearest[:shown].mean(axis=0)
        excess = ((share + in_shown) / 2 - self._usual) / np.sqrt(self._usual + 0.05)
        ranked = [word for word in np.argsort(-excess, kind="stable")[:20] if excess[word] > 0]
        if fitting := [word for word in ranked if in_shown[word] > 0.5]:
            first, *others = fitting
            second = [w for w in others if share[w] >= COMMON and excess[w] > excess[first] / 3]
            words = [first, *second[:1]]
            if excess[words].sum() >= TELLING and not self._decades[words].all():
                return self._joined(words)
        else:  # two words may cover between them what neither does alone
            words = [word for word in ranked if in_shown[word] > 0.3][:2]
        borne = nearest[:shown, words].sum(axis=1)
        if np.mean(borne > 0) > 0.5:
            return f"{self._joined(words)} like {titles[borne.argmax()]}"
        return f"Like {titles[0]}"

    def _joined(self, columns: list[int]) -> str:
        """As in "1980s Horror", "Animation/Musical" and "1940s/1950s"."""
        decades = sorted(self._words[column] for column in columns if self._decades[column])
        others = [self._words[column] for column in columns if not self._decades[column]]
        return f"{'/'.join(decades)} {'/'.join(others)}".strip()


def _labels(catalogue: Catalogue, rows: np.ndarray) -> pl.DataFrame:
    """`index` among the rows and `word`, for each word that describes one of them."""
    items = catalogue.frame[rows]
    columns = [items[name] for name in ("genres", "tags", "authors")]
    columns += [
        column[rows].cast(pl.String)
        for column in catalogue.details
        if column.dtype in (pl.String, pl.Categorical) and column.n_unique() <= len(column) / 3
    ]
    columns.append((items["year"] // 10).cast(pl.String) + "0s")
    parts = [
        column.to_frame("word").with_row_index().with_columns(decade=column is columns[-1])
        for column in columns
    ]
    parts = [part.explode("word") if part["word"].dtype.is_nested() else part for part in parts]
    key = pl.col("key")
    pairs = pl.concat(parts).with_columns(key=pl.col("word").str.to_lowercase())
    plain = key.str.len_chars().is_between(2, LONGEST) & ~key.is_in(FORMATS)
    wordy = pl.col("decade") | key.str.contains(r"^\p{L}[^|]*$")
    return pairs.filter(plain, wordy, pl.len().over("key") > 1)
