"""PCA of a wide table, and its singular values against the noise floor."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from recsys.compute import spectrum as spectra
from recsys.errors import RecsysError
from recsys.progress import Progress, silent
from recsys.tables.complete import AnyTable, checked, complete
from recsys.tables.components import Components, principal_components

if TYPE_CHECKING:
    from recsys.charts import Chart

MOST_COLUMNS = 10_000
_MOST_SHOWN = 8


@dataclass(frozen=True)
class PCA(Components):
    columns: list[str]
    labels: list[str]
    notices: list[str]

    def scores_table(self, rank: int | None = None) -> pl.DataFrame:
        scores = {f"PC{k}": score for k, score in enumerate(self.scores.T[:rank], 1)}
        return pl.DataFrame({"label": self.labels, **scores})

    def loadings_rows(self, rank: int | None = None) -> tuple[list[str], list[list[str]]]:
        """A header and rows of text: each column's loadings, then the variance shares."""
        loadings, shares = (
            self.loadings[: rank or _MOST_SHOWN],
            self.variance_share[: rank or _MOST_SHOWN],
        )
        rows = [
            [name, *(f"{x:.4f}" for x in row)]
            for name, row in zip(self.columns, loadings.T, strict=True)
        ]
        rows.append(["variance share", *(f"{share:.1%}" for share in shares)])
        return ["", *(f"PC{k + 1}" for k in range(len(loadings)))], rows

    def scree(self) -> "Chart":
        """An Altair chart of the variance that each component explains."""
        from recsys import charts

        return charts.scree(self.variance_share[:40].tolist())

    def biplot(self) -> "Chart":
        """An Altair chart of the rows and the columns on the first two components."""
        from recsys import charts

        titles = [f"PC{k + 1} ({self.variance_share[k]:.0%})" for k in (0, 1)]
        return charts.biplot(
            self.scores[:, :2], self.loadings[:2].T, self.labels, self.columns, titles
        )

    def write_report(self, path: str | Path) -> None:
        """One HTML page with the scree plot, the loadings and the biplot."""
        from recsys.charts import Section, write_page

        sections = [
            Section("Scree plot", "The variance that each component explains.", self.scree()),
            Section("Loadings", "Each component's direction.", self.loadings_rows(4)),
        ]
        if len(self.loadings) > 1:
            words = "Rows at their scores, and columns along their loadings, stretched to fit."
            sections.append(Section("Biplot", words, self.biplot(), wide=True))
        words = f"{len(self.labels):,} rows and {len(self.columns):,} columns."
        write_page(path, "Principal components", " ".join([words, *self.notices]), sections)


def pca(table: AnyTable, *, scale: bool = True, progress: Progress = silent) -> PCA:
    """PCA of a file, a data frame or an array. A table with holes is completed first."""
    wide = checked(table, None)
    values, notices = wide.values, []
    if len(wide.columns) > MOST_COLUMNS:
        raise RecsysError(
            f"The table has {len(wide.columns):,} numeric columns, and the limit for a covariance "
            f"matrix is {MOST_COLUMNS:,}. Keep fewer, or swap its rows and columns."
        )
    if holes := int(np.isnan(values).sum()):
        filled = complete(wide, progress=progress)
        values = filled.values
        notices.append(f"{holes:,} empty cell(s) were completed first, at rank {filled.rank}.")
    constant = np.nanmax(wide.values, axis=0) == np.nanmin(wide.values, axis=0)
    if constant.all():
        raise RecsysError("Every column is constant, so there is no variance to explain.")
    if constant.any():
        values = np.where(constant, np.nanmax(wide.values, axis=0), values)
        names = ", ".join(repr(wide.columns[at]) for at in np.flatnonzero(constant))
        notices.append(f"Constant, and so explaining nothing: {names}.")
    return PCA(
        **vars(principal_components(values, scale)),
        columns=wide.columns,
        labels=wide.labels,
        notices=notices,
    )


def spectrum(table: AnyTable, count: int = 40, *, seed: int = 0) -> spectra.Spectrum:
    """A table's top singular values against its noise floors; as it is, with zeros in its holes."""
    values = checked(table, None).values
    cells = csr_array(~np.isnan(values), dtype=np.float64)
    cells.data = values[~np.isnan(values)]
    return spectra.spectrum(cells, count, seed)
