"""The data, the choice of rank, and how well the model predicts."""

from typing import Any

import streamlit as st

from recsys import Vocabulary, charts, quick_evaluation
from recsys.evaluation import wording
from recsys.ui import drawing, jobs, markup, sessions
from recsys.ui.markup import count, heading, tag
from recsys.ui.user_state import LoadedModel, UserState

SLOW_SPECTRUM_FROM = 2_000_000
_BASELINES = {"biases": "User and item biases", "global_mean": "The mean rating"}
_MEASURES = (
    "NDCG counts hits, and more so near the top. Recall is the share of the hidden choices that "
    "was found. Novelty is higher for lists of rarer things, and “catalogue” is the share of it "
    "that was listed for anyone."
)
_UNRATED = (
    "These events have no ratings. The lists come from what the same people chose, in what order, "
    "and from the details of what they chose."
)


def show() -> None:
    me = sessions.current().me
    loaded, summary = me.loaded, me.model.summary()
    facts: dict[str, object] = {**me.sizes}
    if not summary["scale"]:
        st.html(markup.header("Model", _UNRATED) + markup.facts(facts))
        _lists(me)
        return
    lead = "PCA with missing values: a rating is the mean, two biases and a product of factors."
    facts |= {
        "Cells filled": f"{100 * summary['ratings'] / summary['users'] / summary['items']:.3g}%",
        "Scale": "{:g} to {:g}".format(*summary["scale"]),
        "Rank": summary["rank"],
    }
    st.html(markup.header("Model", lead))
    st.html(markup.facts(facts))
    if summary["cv"]:
        _validation(summary)
    else:
        st.html(markup.note("This rank was given, and not checked on held-out ratings."))
    left, right = st.columns(2, gap="large")
    with left:
        st.html(heading("The ratings", "How often each was given"))
        drawing.chart(charts.histogram(summary["histogram"]))
    with right:
        _convergence(summary)
    _scree(loaded, summary)
    _lists(me)


def _lists(me: UserState) -> None:
    """Train once more without some events, and see how many of them each kind of list finds."""
    events, job = me.model.events, me.loaded.evaluation
    lead = "A copy of the model is trained without some events, and its lists have to find them"
    st.html(heading("How good the lists are", lead))
    if job is None or (job.stopped and not job.running and st.button("Measure it")):
        job = me.loaded.evaluation = jobs.Job(
            "Measuring", lambda progress: quick_evaluation(events, progress=progress)
        )
    if job.running:
        jobs.progress_bar(job, "measuring")
    elif job.failure:
        st.html(markup.note(job.failure.cause))
    elif job.result:
        st.html(_scores(job.result, me.words))


def _scores(result: dict[str, Any], words: Vocabulary) -> markup.Html:
    if not result["scored_users"]:
        return markup.note(wording.lists_words(result))
    header, rows = next(table for title, _, table in wording.tables(result) if title == "Lists")
    rates = [(x, one["hit_rate"]) for x, one in wording.contenders(result).items()]
    baselines = [pair for pair in rates[-len(result["baselines"]) :] if pair[1] is not None]
    (ours, rate), (best, theirs) = rates[0], max(baselines, key=lambda pair: pair[1])
    rows[0][0] = ours if ours.startswith("recsys") else "recsys"
    whose = "baskets" if result["split"] == "basket" else f"{words.user}s"
    verdict = (
        f"For {rate:.0%} of {whose}, a list of {result['k']} held one of the choices that were "
        f"hidden. The best baseline ({best}) managed that for {theirs:.0%}."
    )
    footnote = wording.headline(result), " ", wording.lists_words(result), " ", _MEASURES
    return markup.join(
        [tag("p", verdict), markup.table(header, rows), tag("p.about.footnote", *footnote)]
    )


def _validation(summary: dict[str, Any]) -> None:
    left, right = st.columns(2, gap="large")
    rank, cv = summary["rank"], summary["cv"]
    why = (
        f"Rank {rank} is the fewest factors that predict held-out ratings as well as any number "
        f"up to {cv[-1]['rank']} does, to within a hair."
    )
    with left:
        st.html(heading("Choosing the rank", why if len(cv) > 1 else f"Rank {rank} was asked for."))
        if len(cv) > 1:
            drawing.chart(charts.rank_curve(cv, rank))
    errors = {
        f"{count(rank, 'factor')} alone": min(cv, key=lambda row: abs(row["rank"] - rank))["rmse"]
    }
    if parts := " and ".join(part for part in ("drift", "neighbours") if summary.get(part)):
        held = summary.get("held_out") or {}
        errors = {f"The factors with {parts}": held.get("model")} | errors
    errors |= {name: summary["cv_baselines"].get(key) for key, name in _BASELINES.items()}
    (name, ours), *others = [(name, error) for name, error in errors.items() if error is not None]
    rows = [(f"{name} (this model)", f"{ours:.4f}", "")]
    for name, error in others:
        gain = 1 - ours / (error or 1)
        rows.append((name, f"{error:.4f}", f"{abs(gain):.1%} {'better' if gain > 0 else 'worse'}"))
    terms = "Drift is how a person's ratings wander in time. " * ("drift" in parts)
    terms += "Neighbours are close items, such as sequels. " * ("neighbours" in parts)
    footnote = (
        f"RMSE is the typical miss, in rating points. {terms}These ratings also chose the rank, "
        "so the figure is slightly hopeful."
    )
    weak = "This model predicts no better than the mean rating. It needs more ratings."
    right.html(
        heading("Held-out error", "On ratings that the fit never saw; lower is better")
        + markup.table(["Predictor", "RMSE", "This model is"], rows)
        + (markup.problem(weak) if summary.get("beats_mean") is False else "")
        + tag("p.about.footnote", footnote)
    )


def _convergence(summary: dict[str, Any]) -> None:
    objective = summary["objective"]
    sweeps = count(len(objective), "sweep")
    verdict = {
        True: f"It converged: after {sweeps} over the ratings, the fit had all but stopped moving.",
        False: f"It stopped at its limit of {sweeps}, while the fit was still moving.",
        None: f"The solver made {sweeps} over the ratings.",
    }[summary.get("converged")]
    st.html(heading("Convergence", verdict if len(objective) > 1 else "One pass was enough."))
    if len(objective) > 1:
        drawing.chart(charts.convergence(objective))


def _scree(loaded: LoadedModel, summary: dict[str, Any]) -> None:
    st.html(heading("Signal and noise", "Singular values of the ratings less their biases"))
    if loaded.spectrum is None:
        if summary["ratings"] > SLOW_SPECTRUM_FROM and not st.button("Compute (takes minutes)"):
            return
        with st.spinner("Computing the singular values"):
            loaded.spectrum = loaded.model.spectrum()
    spectrum = loaded.spectrum
    values, above = spectrum.singular_values, spectrum.above_permutation
    floors = spectrum.permutation_floor, spectrum.bernstein_floor
    drawing.chart(charts.singular_values(values, *floors), 320)
    text = (
        f"The noise floor comes from shuffling the ratings, and is passed by {above} of the top "
        f"{len(values)}; Bernstein's worst-case bound of {floors[1]:.4g} by "
        f"{spectrum.above_bernstein}."
    )
    if above < summary["rank"]:
        text += (
            f" That is fewer than the model's {summary['rank']} factors, because this test treats "
            "every missing rating as a zero and asks each factor to stand out alone, whereas the "
            "fit uses only the known ratings and can shrink a weak factor rather than drop it."
        )
    st.html(tag("p.muted", text))
