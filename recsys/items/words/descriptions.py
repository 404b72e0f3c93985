"""What the catalogue says of each item, read by the sentence model, as a signal for new items.

The vectors are a column of the catalogue, so they are saved with it, and the blend weighs them as
it does any such column.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from recsys.compute.threads import spans, using_threads
from recsys.dataset.catalogue import Catalogue
from recsys.dataset.events import Events
from recsys.errors import RecsysError
from recsys.items.terms import MOST_TERMS, describing_columns
from recsys.items.words.sentences import WIDTH, download_text_model, installed_encoder
from recsys.options.fitting import Settings
from recsys.progress import Progress

COLUMN = "sentence_vectors"
_LONGEST = 1000
"""Characters. The model reads no further."""
_STEP = 2048


def described(events: Events, settings: Settings, progress: Progress) -> Events:
    """The `events` with a `COLUMN` in their catalogue. The model is fetched if need be."""
    if texts_of(events.catalogue).is_null().all():
        raise RecsysError(
            "The items have no titles, tags or descriptions for the sentence model to read.",
            items="Give a file of those",
        )
    download_text_model()
    nothing = pl.DataFrame(schema={"text": pl.String, COLUMN: pl.Array(pl.Int8, WIDTH)})
    return _completed(events, nothing, settings, progress)


def kept_up(events: Events, earlier: Catalogue, settings: Settings, progress: Progress) -> Events:
    """If an `earlier` catalogue was described, these `events` with new and changed texts read."""
    if COLUMN not in earlier.frame.columns:
        return events
    read = pl.DataFrame({"text": texts_of(earlier), COLUMN: earlier.frame[COLUMN]})
    return _completed(events, read.drop_nulls().unique("text", keep="first"), settings, progress)


def _completed(
    events: Events, read: pl.DataFrame, settings: Settings, progress: Progress
) -> Events:
    texts = texts_of(events.catalogue).to_frame("text")
    new = texts.drop_nulls().unique().join(read, "text", "anti").sort("text")
    if len(new):
        with using_threads(settings.threads):
            vectors = _read(new["text"].to_list(), progress)
        read = pl.concat([read, new.with_columns(pl.Series(COLUMN, vectors))])
    column = texts.join(read, "text", "left", maintain_order="left")[COLUMN]
    return replace(events, catalogue=Catalogue(events.items.with_columns(column)))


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
