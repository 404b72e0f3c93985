"""The Altair charts that results, reports and the app share. Altair loads slowly: import late."""

from recsys.charts.cliques import clique_genres, clique_sizes
from recsys.charts.maps import biplot, item_map
from recsys.charts.page import Section, check_page_path, write_page
from recsys.charts.plots import (
    Chart,
    calibration,
    column_errors,
    convergence,
    errors_by_count,
    genre_heat_map,
    histogram,
    intervals,
    rank_curve,
    scree,
    singular_values,
)

__all__ = [
    "Chart",
    "Section",
    "biplot",
    "calibration",
    "check_page_path",
    "clique_genres",
    "clique_sizes",
    "column_errors",
    "convergence",
    "errors_by_count",
    "genre_heat_map",
    "histogram",
    "intervals",
    "item_map",
    "rank_curve",
    "scree",
    "singular_values",
    "write_page",
]
