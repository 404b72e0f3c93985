"""Charts from plain numbers. None names a colour or a width: whoever shows it supplies a theme.

Main marks take the theme's first categorical colour, and reference lines its next ones.
"""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import altair as alt
import numpy as np
import polars as pl

Chart: TypeAlias = alt.LayerChart
Rows: TypeAlias = Sequence[Mapping[str, Any]]
Points: TypeAlias = tuple[Sequence[Any], Sequence[float]]

_DASH = [5, 4]


def rank_curve(cv: Rows, rank: int) -> Chart:
    """Held-out error at each rank, from rows of `rank` and `rmse`, with the chosen one marked."""
    curve = {"held-out error": _points(cv, "rank", "rmse")}
    return _lines(_counting("Rank"), _measuring("RMSE"), curve, {f"chosen: {rank}": {"x": rank}})


def convergence(objective: Sequence[float]) -> Chart:
    """A solver's objective at each sweep."""
    return _lines(_counting("Sweep"), _measuring("Objective"), {"objective": _numbered(objective)})


def scree(shares: Sequence[float], chance: Sequence[float], kept: int | None) -> Chart:
    """Each component's share of the variance beside chance's, with a line after those `kept`."""
    curves = {"the table": _numbered(shares), "chance": _numbered(chance)}
    up = alt.Y("y:Q", title="Share of variance").axis(format="~%")
    cut = {} if kept is None else {f"kept: {kept}": {"x": kept + 0.5}}
    return _lines(_counting("Component"), up, curves, cut)


def singular_values(
    values: Sequence[float], permutation_floor: float, bernstein_floor: float
) -> Chart:
    """A scree plot with its noise floors. Bernstein's is left out where it lies above them all."""
    floors = {"permutation floor": {"y": permutation_floor}}
    if bernstein_floor <= values[0]:
        floors["Bernstein bound"] = {"y": bernstein_floor}
    up = alt.Y("y:Q", title="Singular value")
    return _lines(_counting("Component"), up, {"singular values": _numbered(values)}, floors)


def calibration(tenths: Rows) -> Chart:
    """Mean `rating` against mean `prediction`, beside the diagonal on which they would agree."""
    predicted, actual = _points(tenths, "prediction", "rating")
    ends = min(*predicted, *actual), max(*predicted, *actual)
    across = alt.X("x:Q", title="Mean prediction").scale(zero=False)
    curves = {"each tenth of the test ratings": (predicted, actual), "perfect": (ends, ends)}
    return _lines(across, _measuring("Mean rating"), curves)


def errors_by_count(bands: Rows, whose: str) -> Chart:
    """The `rmse` of the model and of the `biases`, in each band of `training_ratings`."""
    across = alt.X("x:O", title=f"The {whose}'s training ratings", sort=None).axis(labelAngle=0)
    curves = {
        "model": _points(bands, "training_ratings", "rmse"),
        "biases": _points(bands, "training_ratings", "biases"),
    }
    return _lines(across, _measuring("Test RMSE"), curves)


def histogram(rows: Rows) -> Chart:
    """The `count` of each `rating`. On a regular scale, an unused level keeps its place."""
    counts = {round(row["rating"], 6): row["count"] for row in rows}
    if len(levels := sorted(counts)) > 2 and (step := min(np.diff(levels))) > np.ptp(levels) / 25:
        grid = np.arange(levels[0], levels[-1] + step / 2, step).round(6).tolist()
        counts = dict.fromkeys(grid if set(grid) >= set(levels) else [], 0) | counts
    frame = pl.DataFrame({"rating": map(float, counts), "count": counts.values(), "name": "given"})
    across = alt.X("rating:O", title="Rating").axis(labelAngle=0, format=".3~r", labelOverlap=True)
    up = alt.Y("count:Q", title="Times given").axis(format=",d", tickMinStep=1)
    bars = alt.Chart(frame).mark_bar(cornerRadiusEnd=4)
    return _layers(bars.encode(across, up, _colour(["given"]), tooltip=["rating", "count"]))


def column_errors(columns: Sequence[str], shares: Sequence[float]) -> Chart:
    """Each column's held-out error, as a share of the error that its mean makes."""
    names = ["the fills", "the column's mean"]
    frame = pl.DataFrame({"Column": columns, "share": shares, "name": names[0]})
    across = alt.X("share:Q", title="Held-out error, as a share of the mean's").axis(format="%")
    down = alt.Y("Column:N", title=None, sort=None)
    bars = alt.Chart(frame).mark_bar().encode(across, down, _colour(names))
    return _layers(bars, _rule(names[1], {"x": 1}, names)).properties(height=alt.Step(24))


def intervals(rows: Rows, title: str, form: str) -> Chart:
    """Each named `value` on a bar from `low` to `high`, beside zero. `form` is a d3 format."""
    frame = pl.DataFrame([{k: row[k] for k in ("name", "value", "low", "high")} for row in rows])
    base = alt.Chart(frame.with_columns(kind=pl.lit("value")))
    base = base.encode(alt.Y("name:N", title=None, sort=None), _colour(["value"], "kind"))
    bars = base.mark_rule(strokeWidth=2).encode(
        alt.X("low:Q", title=title).axis(format=form), x2="high"
    )
    dots = base.mark_circle(size=70, opacity=1).encode(
        x="value:Q", tooltip=["name", alt.Tooltip("value", format=form)]
    )
    zero = alt.Chart(frame.head(1)).mark_rule(strokeDash=_DASH).encode(x=alt.datum(0))
    return _layers(zero, bars, dots).properties(height=alt.Step(24))


def genre_heat_map(points: Mapping[str, Mapping[str, float]]) -> Chart:
    """For each named taste, how far each genre leans along it."""
    cells = [(taste, *cell) for taste, genres in points.items() for cell in genres.items()]
    frame = pl.DataFrame(cells, ["Taste", "Genre", "Leaning"], orient="row")
    limit = frame["Leaning"].abs().quantile(0.97) or 1  # one extreme cell would dim the rest
    scale = alt.Scale(domain=[-limit, 0, limit], range="diverging", interpolate="rgb", clamp=True)
    names = alt.Axis(  # in two lines, and upright where the page is narrow
        orient="top",
        labelExpr="split(datum.label, ' vs ')",
        labelAngle=alt.ExprRef(expr="width < 600 ? -90 : 0"),
        labelAlign=alt.ExprRef(expr="width < 600 ? 'left' : 'center'"),
        labelBaseline="bottom",
        labelPadding=22,
        labelLimit=alt.ExprRef(expr=f"width < 600 ? 150 : width / {len(points)} - 6"),
        labelOverlap=False,
    )
    tiles = alt.Chart(frame).mark_rect(cornerRadius=3)
    return _layers(
        tiles.encode(
            alt.X("Taste:N", title=None, sort=None, axis=names).scale(paddingInner=0.04),
            alt.Y("Genre:N", title=None).axis(labelOverlap=False).scale(paddingInner=0.1),
            alt.Color("Leaning:Q", scale=scale).legend(orient="bottom", format="+.2f"),
            tooltip=["Taste", "Genre", alt.Tooltip("Leaning", format="+.2f")],
        )
    )


def _lines(
    across: alt.X,
    up: alt.Y,
    curves: Mapping[str, Points],
    rules: Mapping[str, Mapping[str, float]] | None = None,
) -> Chart:
    """Named curves, and named dashed lines that each stand at an `x` or a `y`."""
    names = [*curves, *(rules or {})]
    frame = pl.concat(
        pl.DataFrame({"x": x, "y": np.asarray(y, float), "name": name})
        for name, (x, y) in curves.items()
    ).with_columns(pl.col("y").round_sig_figs(7))  # or an axis could span rounding errors
    values = [
        alt.Tooltip("x", title=across["title"]),
        alt.Tooltip("y:Q", title=up["title"], format=".4~f"),
    ]
    lines = alt.Chart(frame).mark_line(point=len(frame) <= 150)
    dashed = [_rule(name, at, names) for name, at in (rules or {}).items()]
    return _layers(lines.encode(across, up, _colour(names), tooltip=values), *dashed)


def _rule(name: str, position: Mapping[str, float], names: list[str]) -> alt.Chart:
    at: dict[str, Any] = {axis: alt.datum(value) for axis, value in position.items()}
    line = alt.Chart(pl.DataFrame({"name": [name]})).mark_rule(strokeDash=_DASH, strokeWidth=1.5)
    return line.encode(_colour(names), **at)


def _layers(*layers: alt.Chart) -> Chart:
    return alt.LayerChart(layer=layers)


def _colour(names: list[str], field: str = "name") -> alt.Color:
    legend = alt.Legend(orient="top", title=None, labelLimit=240) if len(names) > 1 else None
    return alt.Color(f"{field}:N", scale=alt.Scale(domain=names), legend=legend)


def _counting(title: str) -> alt.X:
    whole = alt.X("x:Q", title=title).axis(tickMinStep=1, format="d")
    return whole.scale(nice=False, zero=False, padding=8)


def _measuring(title: str) -> alt.Y:
    return alt.Y("y:Q", title=title).scale(zero=False)


def _points(rows: Rows, x: str, y: str) -> Points:
    return [row[x] for row in rows], [row[y] for row in rows]


def _numbered(values: Sequence[float] | np.ndarray) -> Points:
    return range(1, len(values) + 1), list(values)
