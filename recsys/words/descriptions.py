"""What the catalogue says of each item, read by the sentence model, as a signal for new items.

The vectors are a column of the catalogue, so they are saved with it, and the blend weighs them as
it does any such column.
"""

import numpy as np
import polars as pl

from recsys.compute.threads import spans
from recsys.dataset.catalogue import Catalogue
from recsys.dataset.content import MOST_TERMS, describing_columns
from recsys.errors import RecsysError
from recsys.progress import Progress
from recsys.words.sentences import WIDTH, installed_encoder

COLUMN = "sentence_vectors"
_LONGEST = 1000
"""Characters. The model reads no further."""
_STEP = 2048


def with_sentence_vectors(
    catalogue: Catalogue, progress: Progress, earlier: Catalogue | None = None
) -> Catalogue:
    """The `catalogue` with its `COLUMN`. A text that an `earlier` one had is not read again."""
    texts = texts_of(catalogue).to_frame("text")
    read = pl.DataFrame(schema={"text": pl.String, COLUMN: pl.Array(pl.Int8, WIDTH)})
    if earlier:
        read = earlier.frame.select(text=texts_of(earlier), **{COLUMN: pl.col(COLUMN)})
        read = read.unique("text")
    new = texts.drop_nulls().unique(maintain_order=True).join(read, "text", "anti")
    if len(new):
        vectors = _read(new["text"].to_list(), progress)
        read = pl.concat([read, new.with_columns(pl.Series(COLUMN, vectors))])
    column = texts.join(read, "text", "left", maintain_order="left")[COLUMN]
    return Catalogue(catalogue.frame.with_columns(column))


def texts_of(catalogue: Catalogue) -> pl.Series:
    """Each item's title, labels and description as one text, or null if it has none."""
    cells = []
    for kind, column in sorted(
        describing_columns(catalogue), key=lambda pair: pair[1].name != "title"
    ):
        if column.dtype == pl.List:
            cells.append(column.list.head(MOST_TERMS).list.join(", "))
        elif kind != "decade" and not column.dtype.is_integer():
            cells.append(column.cast(pl.String))
    text = pl.concat_str(
        [cell.replace("", None) for cell in cells], separator=". ", ignore_nulls=True
    )
    return pl.select(
        text.str.replace_all("_", " ").str.head(_LONGEST).replace("", None)
    ).to_series()


def _read(texts: list[str], progress: Progress) -> np.ndarray:
    """Only a vector's direction matters, so a byte for each number is enough."""
    if (encoder := installed_encoder()) is None:
        raise RecsysError(
            "This model reads its items' descriptions with the sentence model, which is not on "
            "this machine. Run `recsys download text`."
        )
    parts = []
    for span in spans(len(texts), _STEP):
        progress("Reading descriptions", span.start / len(texts))
        vectors = encoder.encode(texts[span])
        parts.append(np.rint(127 * vectors / np.abs(vectors).max(axis=1, keepdims=True)))
    return np.vstack(parts).astype(np.int8)
