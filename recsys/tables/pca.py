"""PCA of a wide table, and its singular values against the noise floor."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import numpy as np
import polars as pl

from recsys.compute import spectrum as spectra
from recsys.errors import RecsysError
from recsys.options import require_flag, require_whole
from recsys.progress import Progress, silent
from recsys.reading.missing import Missing
from recsys.tables.component_count import choose_count
from recsys.tables.components import Components, principal_components
from recsys.tables.holdout import stored_cells
from recsys.tables.refill import with_columns
from recsys.tables.wide import AnyTable, TableOptions, Wide, checked, listed, load_wide

if TYPE_CHECKING:
    from recsys.charts import Chart
    from recsys.tables.filler import Filler

_MOST_COMPONENTS, _MOST_COLUMNS = 8, 60  # in a table for people


@dataclass(frozen=True, repr=False)
class PCA(Components):
    wide: Wide
    notices: list[str]
    cv: list[dict[str, float]]
    """If the rank was chosen: rows of `rank`, `rmse` on held-out cells, and `stderr`."""
    filler: "Filler | None"
    """What filled the table's holes, if it had any."""

    def __repr__(self) -> str:
        shares = ", ".join(f"{share:.1%}" for share in self.variance_share[:3])
        return (
            f"PCA({len(self.labels):,} rows, {len(self.columns):,} columns, "
            f"{self.rank:,} components: {shares}{', …' * (self.rank > 3)})"
        )

    @property
    def columns(self) -> list[str]:
        return self.wide.columns

    @property
    def labels(self) -> list[str]:
        return self.wide.labels

    def transform(self, rows: np.ndarray) -> np.ndarray:
        """The scores of new `rows`: an array of the numeric columns, in which NaN is a hole."""
        rows = self.wide.new_rows(rows)
        if self.filler:
            rows = self.filler.fill(rows)
        elif (holes := np.isnan(rows)).any():
            fills = self.low_rank().predict((rows - self.centre) / self.scale)[0]
            rows = np.where(holes, self.centre + self.scale * fills, rows)
        return (rows - self.centre) / self.scale @ self.loadings.T

    def scores_table(self) -> pl.DataFrame:
        return _by_component("label", self.labels, self.scores.T)

    def loadings_table(self) -> pl.DataFrame:
        return _by_component("column", self.columns, self.loadings)

    def reconstruction_table(self) -> pl.DataFrame:
        """The table as it came, with each numeric column as the kept components give it."""
        columns = map(pl.Series, self.reconstruct().T)
        return with_columns(self.wide, dict(zip(self.columns, columns, strict=True)))

    def loadings_rows(self, count: int = _MOST_COMPONENTS) -> tuple[list[str], list[list[str]]]:
        """A header and rows of text: the first `count` components' loadings and variance shares."""
        loadings, shares = self.loadings[:count], self.variance_share[:count]
        shown = np.sort(np.argsort(-shares @ loadings**2, kind="stable")[:_MOST_COLUMNS])
        rows = [[self.columns[at], *(f"{x:.4f}" for x in loadings[:, at])] for at in shown]
        if more := len(self.columns) - len(shown):
            rows.append([f"and {more:,} lighter columns", *[""] * len(shares)])
        rows.append(["variance share", *(f"{share:.1%}" for share in shares)])
        return ["", *(f"PC{k + 1}" for k in range(len(shares)))], rows

    def scree(self) -> "Chart":
        """An Altair chart of the variance that each component explains."""
        from recsys import charts

        return charts.scree(self.variance_share[:40].tolist())

    def biplot(self) -> "Chart":
        """An Altair chart of the rows and the columns on the first two components."""
        from recsys import charts

        if self.rank < 2:
            raise RecsysError("A biplot needs two components, and there is one.", rank="Keep more")
        titles = [f"PC{k + 1} ({self.variance_share[k]:.0%})" for k in (0, 1)]
        return charts.biplot(
            self.scores[:, :2], self.loadings[:2].T, self.labels, self.columns, titles
        )

    def rank_curve(self) -> "Chart":
        """An Altair chart of the held-out error with each number of components."""
        from recsys import charts

        if not self.cv:
            raise RecsysError("The rank was not chosen, so there is no curve.", rank="Ask for auto")
        return charts.rank_curve(self.cv, self.rank)

    def write_report(self, path: str | Path) -> None:
        """Write one HTML page to `path`, with the scree plot, the loadings and the biplot."""
        from recsys.charts import Section, write_page

        sections = [
            Section("Scree plot", "The variance that each component explains.", self.scree()),
            Section("Loadings", "Each component's direction.", self.loadings_rows(4)),
        ]
        if self.cv:
            words = "The smallest rank that is as good as the best is chosen."
            sections.append(Section("Rank", words, self.rank_curve()))
        if self.rank > 1:
            words = "Rows at their scores, and columns along their loadings, stretched to fit."
            sections.append(Section("Biplot", words, self.biplot(), wide=True))
        words = f"{len(self.labels):,} rows and {len(self.columns):,} columns."
        write_page(path, "Principal components", " ".join([words, *self.notices]), sections)


def pca(
    table: AnyTable,
    rank: int | str | None = None,
    *,
    scale: bool = True,
    seed: int = 0,
    progress: Progress = silent,
    **reading: Unpack[TableOptions],
) -> PCA:
    """The principal components of a table. One with holes is completed first.

    Args:
        table: A file, a data frame, or an array in which NaN is a hole.
        rank: How many components to keep, or "auto" for as many as held-out cells support.
            Left out, all are kept.
        scale: Whether to give every column a standard deviation of 1.
        seed: The same seed gives the same result.
        progress: Called with the name of each stage and the share of it that is done.
        **reading: `missing` and `encoding`, as for `load_wide`.
    """
    require_flag("scale", scale)
    require_whole("seed", seed, 0, 2**32 - 1)
    wide = checked(load_wide(table, **reading), rank)
    if rank not in (None, "auto"):
        require_whole("rank", rank, 1, min(wide.values.shape))
    values, notices, filler, cv = wide.values, [], None, list[dict[str, float]]()
    if holes := np.count_nonzero(np.isnan(values)):
        from recsys.tables.filler import fill_table  # only this needs the compiled kernels

        filling = fill_table(values, "auto", "auto", False, seed, progress)
        filler, name = filling.filler, filling.method.name
        values = filler.restored(values, filling.fit.fills)
        notices.append(f"{holes:,} empty cell(s) were completed first, with the {name} solver.")
        if not filling.fit.converged:
            notices.append("That fit stopped at its cap on iterations, before it had converged.")
    doubtful = np.flatnonzero(values[0] == values[-1])
    constant = doubtful[np.ptp(values[:, doubtful], axis=0) == 0]
    if len(constant) == len(wide.columns):
        raise RecsysError("Every column is constant, so there is no variance to explain.")
    if len(constant):
        names = listed([wide.columns[at] for at in constant])
        notices.append(f"Constant, and so explaining nothing: {names}.")
    if rank == "auto":
        rank, cv = choose_count(wide.values, values, scale, seed)
        notices.append(f"Held-out cells chose {rank} component(s).")
    components = principal_components(values, scale, None if rank is None else int(rank))
    return PCA(**vars(components), wide=wide, notices=notices, cv=cv, filler=filler)


def spectrum(
    table: AnyTable, count: int = 40, *, missing: Missing = (), seed: int = 0
) -> spectra.Spectrum:
    """A table's top singular values against its noise floors; as it is, with zeros in its holes.

    Args:
        table: A file, a data frame, or an array in which NaN is a hole.
        count: How many singular values to find.
        missing: As for `load_wide`.
        seed: For the shuffle behind the permutation floor.
    """
    values = checked(load_wide(table, missing=missing), None).values
    return spectra.spectrum(stored_cells(values), count, seed)


def _by_component(title: str, names: list[str], components: np.ndarray) -> pl.DataFrame:
    return pl.DataFrame({title: names} | {f"PC{k}": x for k, x in enumerate(components, 1)})
