"""The data, the choice of rank, and how well the model predicts."""

from typing import Any

import polars as pl
import streamlit as st

from recsys.ui import charts, markup
from recsys.ui.markup import heading
from recsys.ui.visitor import Library, Visitor

SLOW_SPECTRUM_FROM = 2_000_000
_BASELINES = {"biases": "User and item biases", "global_mean": "The mean rating"}


def show(visitor: Visitor) -> None:
    summary = visitor.model.summary()
    lead = "PCA with missing values: a rating is the mean, two biases and a product of factors."
    facts = {name.title(): f"{summary[name]:,}" for name in ("ratings", "users", "items")} | {
        "Cells filled": f"{100 * summary['ratings'] / summary['users'] / summary['items']:.3g}%",
        "Scale": "{:g} to {:g}".format(*summary["scale"]),
        "Rank": summary["rank"],
    }
    st.html(markup.header("Model", lead))
    st.html(markup.facts(facts))
    if summary["cv"]:
        _validation(summary)
    else:
        st.html(
            markup.note("This rank was not cross-validated. “recsys evaluate” gives its error.")
        )
    left, right = st.columns(2, gap="large")
    with left:
        st.html(heading("The ratings", "How often each was given"))
        charts.show(charts.histogram(summary["histogram"]))
    with right:
        _convergence(summary)
    _scree(visitor.library, summary["ratings"])


def _validation(summary: dict[str, Any]) -> None:
    left, right = st.columns(2, gap="large")
    rank, cv = summary["rank"], pl.DataFrame(summary["cv"])
    with left:
        st.html(heading("Choosing the rank", "Cross-validated error for each number of factors"))
        curve = charts.curve(cv.select(Rank="rank", RMSE="rmse"), "Rank", "RMSE")
        early = 2 * rank < max(cv["rank"])
        charts.show(curve + charts.rule(f"Chosen: {rank}", on_left=early, x=rank))
    ours = min(summary["cv"], key=lambda row: abs(row["rank"] - rank))
    rows = [
        (f"This model, rank {rank}", f"{ours['rmse']:.4f}\N{NBSP}±\N{NBSP}{ours['stderr']:.4f}", "")
    ]
    for key, name in _BASELINES.items():
        if error := summary["cv_baselines"].get(key):
            gain = 1 - ours["rmse"] / error
            rows.append(
                (name, f"{error:.4f}", f"{abs(gain):.1%} {'better' if gain > 0 else 'worse'}")
            )
    right.html(
        heading("Held-out error", "On ratings that the fit never saw; lower is better")
        + markup.table(["Predictor", "RMSE", "Ours is"], rows)
        + markup.tag(
            "p.muted.small.footnote",
            "These ratings also chose the rank, so the figure is slightly hopeful. "
            "The command “recsys evaluate” tests on a separate split.",
        )
    )


def _convergence(summary: dict[str, Any]) -> None:
    objective = summary["objective"]
    st.html(heading("Convergence", f"The {summary['solver']} solver's objective at each sweep"))
    if len(objective) < 2:
        st.html(markup.note("This fit needed no repeated sweeps."))
        return
    frame = pl.DataFrame({"Sweep": range(1, len(objective) + 1), "Objective": objective})
    charts.show(charts.curve(frame, "Sweep", "Objective"))


def _scree(library: Library, ratings: int) -> None:
    st.html(heading("Signal and noise", "Singular values of the ratings less their biases"))
    if library.spectrum is None:
        if ratings > SLOW_SPECTRUM_FROM and not st.button("Compute them (takes minutes)"):
            return
        with st.spinner("Computing the singular values"):
            library.spectrum = library.model.spectrum()
    spectrum = library.spectrum
    values = spectrum.singular_values
    frame = pl.DataFrame({"Component": range(1, len(values) + 1), "Singular value": values})
    floor = charts.rule("Noise floor", y=spectrum.permutation_floor)
    charts.show(charts.curve(frame, "Component", "Singular value") + floor, 320)
    text = (
        f"Of the top {len(values)}, {spectrum.above_permutation} lie above the noise floor, which "
        f"comes from shuffling the residuals, and {spectrum.above_bernstein} above Bernstein's "
        f"worst-case bound of {spectrum.bernstein_floor:.4g}."
    )
    st.html(markup.tag("p.muted.small", text))
