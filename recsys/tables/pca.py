"""PCA of a wide table, and its singular values against the noise floor."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from recsys.compute import spectrum as spectra
from recsys.errors import RecsysError
from recsys.options import declared, require_flag, require_whole, takes
from recsys.options.tables import PCAOptions, TableOptions
from recsys.progress import Progress, silent
from recsys.reading.formats.table import Frame
from recsys.tables.component_count import ComponentCount, chance_shares, count_components
from recsys.tables.components import Decomposition
from recsys.tables.expected import Expected
from recsys.tables.holdout import stored_cells
from recsys.tables.measurements import listed
from recsys.tables.refill import with_columns
from recsys.tables.wide import AnyTable, Wide, checked, load_wide

if TYPE_CHECKING:
    from recsys.charts import Chart, Section

Rows = tuple[list[str], list[list[str]]]
_MOST_COMPONENTS, _MOST_COLUMNS, _MOST_REPORTED = 8, 60, 300  # in a table for people


@dataclass(frozen=True, repr=False)
class Components(Decomposition):
    """What `pca` finds."""

    wide: Wide
    expected: Expected
    options: PCAOptions
    counted: ComponentCount | None
    """How the number of components was chosen, if it was."""
    notices: list[str]
    intervals: pl.DataFrame | None = None
    """If asked for: rows of `component`, `quantity`, `column`, `value`, `low` and `high`."""

    def __repr__(self) -> str:
        shares = ", ".join(f"{share:.1%}" for share in self.variance_share[:3]) or "only noise"
        return (
            f"PCA({len(self.projections):,} rows, {len(self.columns):,} columns, "
            f"{self.rank:,} components: {shares}{', …' * (self.rank > 3)})"
        )

    @property
    def columns(self) -> list[str]:
        return self.wide.columns

    @property
    def labels(self) -> list[str]:
        return self.wide.labels

    @property
    def names(self) -> list[str]:
        """The components' names: PC1, PC2 and so on."""
        return [f"PC{k + 1}" for k in range(self.rank)]

    @property
    def predictive_rank(self) -> int | None:
        """The rank that predicts held-out rows best, if the components were counted."""
        return self.counted.predictive if self.counted else None

    @property
    def cv(self) -> list[dict[str, float]]:
        """If the components were counted: rows of `rank`, `rmse` on held-out rows, and `stderr`."""
        return self.counted.curve if self.counted else []

    @cached_property
    def chance(self) -> np.ndarray:
        """For each principal axis, the variance share that shuffled columns seldom pass."""
        return chance_shares(self.expected, self.options.scale, self.options.seed)

    def transform(self, rows: "np.ndarray | Frame") -> np.ndarray:
        """The scores of new `rows`: a frame, or an array of the numeric columns. NaN is a hole."""
        rows = self.expected.fill(self.wide.new_rows(rows))
        scaled = (rows - self.centre) / self.scale
        if (holes := np.isnan(scaled)).any():
            scaled = np.where(holes, self.low_rank().predict(scaled)[0], scaled)
        return self._turned(scaled @ self.axes.T)

    def scores_table(self) -> pl.DataFrame:
        scores = dict(zip(self.names, self.scores.T, strict=True))
        return pl.DataFrame({"label": self.labels} | scores)

    def loadings_table(self) -> pl.DataFrame:
        """A row for each column. Rotated loadings come with its `communality`."""
        loadings = dict(zip(self.names, self.loadings, strict=True))
        table = pl.DataFrame({"column": self.columns} | loadings)
        return table.with_columns(communality=self.communalities) if self.options.rotate else table

    def reconstruction_table(self) -> pl.DataFrame:
        """The table as it came, with each numeric column as the kept components give it."""
        columns = map(pl.Series, self.reconstruct().T)
        return with_columns(self.wide, dict(zip(self.columns, columns, strict=True)))

    def loadings_rows(self, count: int = _MOST_COMPONENTS, most: int = _MOST_COLUMNS) -> Rows:
        """A header and rows of text, for `count` components and the `most` heavily loaded columns.

        Where only some components are kept, the columns are sorted by the one that they load on
        most, and each has its communality.
        """
        loadings, shares, shown = self.loadings[:count], self.variance_share, self._shown(most)
        digits = 2 if self.options.rotate and self.options.scale else 4
        header = ["", *self.names[:count]]
        rows = [[self.columns[at], *(f"{x:z.{digits}f}" for x in loadings[:, at])] for at in shown]
        last = ["variance share", *(f"{share:.1%}" for share in shares[:count])]
        if self.options.rank:
            header, last = [*header, "communality"], [*last, f"{shares.sum():.1%}"]
            for row, communality in zip(rows, self.communalities[shown], strict=True):
                row.append(f"{communality:.2f}")
        if more := len(self.columns) - len(shown):
            rows.append([f"and {more:,} lighter columns", *[""] * (len(header) - 1)])
        return header, [*rows, last]

    def correlations_rows(self) -> Rows:
        """A header and rows of text, with the correlations among the components."""
        rows = zip(self.names, self.correlations, strict=True)
        return ["correlation", *self.names], [[n, *(f"{x:z.2f}" for x in r)] for n, r in rows]

    def scree(self) -> "Chart":
        """An Altair chart of the variance along each principal axis, beside what chance gives."""
        from recsys import charts

        kept = self.rank if self.options.rank else None
        shown = min(max(30, 2 * (kept or 0)), len(self.chance))
        return charts.scree(self.all_shares[:shown].tolist(), self.chance[:shown].tolist(), kept)

    def biplot(self, colour: str | None = None) -> "Chart":
        """An Altair chart of the rows and columns on two components, by a column's `colour`."""
        from recsys import charts

        if self.rank < 2:
            raise RecsysError(f"A biplot needs two components, not {self.rank}.", rank="Keep more")
        titles = [f"{self.names[k]} ({self.variance_share[k]:.0%})" for k in (0, 1)]
        groups = self.wide.groups(colour or self.options.colour)
        return charts.biplot(
            self.scores[:, :2], self.loadings[:2].T, self.labels, self.columns, titles, groups
        )

    def rank_curve(self) -> "Chart":
        """An Altair chart of the held-out error with each number of factors."""
        from recsys import charts

        if not self.cv:
            raise RecsysError("The rank was not chosen, so there is no curve.", rank="Ask for auto")
        return charts.rank_curve(self.cv, self.predictive_rank or 0)

    def write_report(self, path: str | Path) -> None:
        """Write one HTML page to `path`, with the scree plot, the loadings and the biplot."""
        from recsys.charts import Section, write_page

        words = "Each unrotated component's share, and one that shuffled columns seldom pass."
        sections = [Section("Scree plot", words, self.scree())]
        if self.cv:
            words = "The smallest rank that predicts held-out rows as well as the best is marked."
            sections.append(Section("Held-out error", words, self.rank_curve()))
        if self.rank:
            sections += self._loadings_sections()
        if self.rank > 1:
            words = "Rows at their scores, and columns along their loadings, stretched to fit."
            sections.append(Section("Biplot", words, self.biplot(), wide=True))
        if self.wide.notices:
            read = ["How it was read"], [[notice] for notice in self.wide.notices]
            sections.append(Section("The table", "", read, wide=True))
        scaling = "standardised" if self.options.scale else "centred but unscaled"
        words = f"{len(self.labels):,} rows and {len(self.columns):,} {scaling} columns."
        write_page(path, "Principal components", " ".join([words, *self.notices]), sections)

    def _loadings_sections(self) -> list["Section"]:
        from recsys.charts import Section

        count = self.rank if self.options.rank else min(self.rank, _MOST_COMPONENTS)
        header, rows = self.loadings_rows(count, _MOST_REPORTED)
        shown, words = self._shown(_MOST_REPORTED), "Each component's direction, as a unit vector."
        if self.options.rotate:
            words = f"After {self.options.rotate} rotation, with Kaiser's normalisation."
        bold: set[tuple[int, int]] = set()
        if self.options.rank:
            bold = {*enumerate((self._weights[:, shown].argmax(axis=0) + 1).tolist())}
            words += " Each column's main component is bold, and its communality is the share of"
            words += " its variance that the components explain."
        if self.intervals is not None:
            words += " In brackets are 95% bootstrap intervals."
            ends = self.intervals["low", "high"].to_numpy().reshape(self.rank, -1, 2)
            for k in range(count):
                rows[-1][k + 1] += "\n[{:.1%}, {:.1%}]".format(*ends[k, 0])
                for row, at in zip(rows, shown, strict=False):
                    row[k + 1] += "\n[{:z.2f}, {:z.2f}]".format(*ends[k, at + 1])
        sections = [Section("Loadings", words, (header, rows), wide=True, bold=bold)]
        if self.options.rotate == "promax":
            words = "The loadings above are the pattern: each holds the other components fixed."
            sections.append(Section("Correlations", words, self.correlations_rows(), wide=True))
        return sections

    @property
    def _weights(self) -> np.ndarray:
        """The sizes of the loadings, on components that each have a variance of 1."""
        return np.abs(self.loadings) * (
            1 if self.options.rotate else self.variances[:, None] ** 0.5
        )

    def _shown(self, most: int) -> np.ndarray:
        weights = self._weights[: None if self.options.rank else _MOST_COMPONENTS]
        shown = np.sort(np.argsort(-np.sum(weights**2, axis=0), kind="stable")[:most])
        if not self.options.rank or not self.rank:
            return shown
        return shown[np.lexsort((-weights[:, shown].max(axis=0), weights[:, shown].argmax(axis=0)))]


@takes(PCAOptions, TableOptions)
def pca(
    table: AnyTable,
    rank: int | str | None = None,
    *,
    intervals: bool = False,
    progress: Progress = silent,
    **options: Any,
) -> Components:
    """The principal components of a table. With holes, they estimate those of the whole table.

    Args:
        table: A file, a data frame, or an array in which NaN is a hole.
        intervals: Whether to find 95% bootstrap intervals for the loadings and variance shares.
        progress: Called with the name of each stage and the share of it that is done.
    """
    require_flag("intervals", intervals)
    reading = {name: options.pop(name) for name in declared(TableOptions) if name in options}
    rank = "auto" if rank is None and options.get("rotate") else rank
    given = PCAOptions.of(options, rank=rank)
    wide = checked(load_wide(table, **reading), rank)
    if rank not in (None, "auto"):
        require_whole("rank", rank, 1, min(wide.values.shape))
    if given.colour is not None:
        wide.groups(given.colour)  # a wrong name is refused before the work
    notices, counted = _constant_notices(wide), None
    if (expected := Expected.of(wide.values, progress=progress)).model:
        notices.insert(0, _holes_notice(expected))
    if rank == "auto":
        counted = count_components(expected, given.seed, progress)
        rank, notices = counted.clear, [*notices, counted.sentence()]
    found = expected.decompose(given.scale, None if rank is None else int(rank))
    found = found.rotated(given.rotate)
    result = Components(
        **vars(found), wide=wide, expected=expected, options=given, counted=counted, notices=notices
    )
    return replace(result, intervals=_intervals(result, progress)) if intervals else result


@takes(TableOptions)
def spectrum(
    table: AnyTable, count: int = 40, *, seed: int = 0, **reading: Any
) -> spectra.Spectrum:
    """A table's top singular values against its noise floors; as it is, with zeros in its holes.

    Args:
        table: A file, a data frame, or an array in which NaN is a hole.
        count: How many singular values to find.
        seed: For the shuffle behind the permutation floor.
    """
    values = checked(load_wide(table, **reading), None).values
    return spectra.spectrum(stored_cells(values), count, seed)


def _constant_notices(wide: Wide) -> list[str]:
    sample = wide.values[:: 1 + len(wide.values) // 16]
    doubtful = np.flatnonzero(~(np.fmin.reduce(sample) < np.fmax.reduce(sample)))
    cells = wide.values[:, doubtful]
    constant = [wide.columns[at] for at in doubtful[np.fmin.reduce(cells) == np.fmax.reduce(cells)]]
    if len(constant) == len(wide.columns):
        raise RecsysError("Every column is constant, so there is no variance to explain.")
    return [f"Constant, and so explaining nothing: {listed(constant)}."] if constant else []


def _holes_notice(table: Expected) -> str:
    holes = np.isnan(table.values)
    return (
        f"{holes.sum():,} cell(s) are empty ({holes.mean():.1%}). The figures estimate those of "
        f"the whole table, by EM with a {'full' if table.has_full_covariance else 'low-rank'} "
        "covariance."
    )


def _intervals(found: Components, progress: Progress) -> pl.DataFrame:
    from recsys.tables.bootstrap import bootstrap

    given, width = found.options, len(found.columns)
    names = {
        "component": [name for name in found.names for _ in range(width + 1)],
        "quantity": ["variance_share", *["loading"] * width] * found.rank,
        "column": [None, *found.columns] * found.rank,
    }
    ends = bootstrap(found.expected, found, given.scale, given.rotate, given.seed, progress)
    return pl.DataFrame(names, dict.fromkeys(names, pl.String)).hstack(ends)
