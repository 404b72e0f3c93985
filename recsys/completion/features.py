"""What is known of a user or an item before any rating's value is read."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from recsys.compute.blocks import Axis
from recsys.compute.svd import rough_right_vectors
from recsys.dataset.splits import SMALL

EMBEDDING_NORM = 2.0
"""An embedding's usual length, and so how freely a prior can lean on it."""
TAG_WEIGHT = 0.8
"""A genre or a decade has this length among the features."""
TAG_PENALTY = 5.0
"""With this many items, what a tag says of an unrated item's embedding counts half."""
MOST_TAGS = 200
"""Each one is a column for every item, and rarer ones add little."""
ROUNDS = 3
"""The embeddings and the start take so many rounds of subspace iteration. More gain little."""
SMALL_ROUNDS = 6
"""Small data takes more, as its singular values are closer and its rounds are cheap."""


@dataclass(frozen=True)
class Features:
    values: np.ndarray
    """A row for each user: the constant 1, the embedding, the log count, then any tags."""
    projection: np.ndarray
    """A user's embedding is the sum of these rows over n rated items, over √n, less `centre`."""
    centre: np.ndarray
    usual_log_count: float


def describe(
    own: Axis, other: Axis, size: int, seed: int, tags: np.ndarray | None = None
) -> Features:
    """The features of the users or of the items, from who rated what."""
    counts, rated = own.counts, own.counts > 0
    row_scale = np.maximum(counts, 1, dtype=np.float32)[:, None] ** -0.5
    column_scale = np.maximum(other.counts, 1, dtype=np.float32)[:, None] ** -0.25

    def embed(projection: np.ndarray) -> np.ndarray:
        return row_scale * own.sums(projection)

    def gram(basis: np.ndarray) -> np.ndarray:
        image = row_scale * embed(column_scale * basis)
        return column_scale * other.sums(image)

    projection = np.zeros((len(other.counts), 0), np.float32)
    if size:
        rounds = SMALL_ROUNDS if counts.sum() <= SMALL else ROUNDS
        projection = column_scale * rough_right_vectors(gram, len(other.counts), size, rounds, seed)
    embedding = embed(projection)
    centre = embedding[rated].mean(axis=0, dtype=np.float64).astype(np.float32)
    embedding -= centre
    norm = np.sqrt(np.square(embedding[rated]).sum(dtype=np.float64) / rated.sum())
    # Where everyone rated the same items, all that is left after centring is rounding error.
    scale = float(EMBEDDING_NORM / norm) if norm > 1e-3 * np.linalg.norm(centre) else 0.0

    usual = float(np.log1p(counts[rated]).mean())
    columns = [np.ones((len(counts), 1)), scale * embedding, np.log1p(counts)[:, None] - usual]
    if tags is not None:
        # Rows that nobody rated have no embedding, so they get the one that their tags suggest.
        known = tags[rated]
        normal = known.T @ known + TAG_PENALTY * np.eye(tags.shape[1])
        columns[1][~rated] = tags[~rated] @ np.linalg.solve(normal, known.T @ columns[1][rated])
        columns.append(TAG_WEIGHT * tags)
    return Features(np.hstack(columns, dtype=np.float32), scale * projection, scale * centre, usual)


def item_tags(items: pl.DataFrame) -> np.ndarray:
    """Indicators of the catalogue's commonest genres and decades."""
    rows = items.with_row_index()
    genres = rows.select("index", tag="genres").explode("tag")
    decades = rows.select("index", tag=pl.format("{}0s", pl.col("year") // 10))
    pairs = pl.concat([genres, decades]).drop_nulls()
    common = pairs["tag"].value_counts().sort("count", "tag", descending=True).head(MOST_TAGS)
    cells = pairs.join(common.with_row_index("column"), on="tag")
    tags = np.zeros((len(items), len(common)), np.float32)
    tags[cells["index"].to_numpy(), cells["column"].to_numpy()] = 1
    return tags
