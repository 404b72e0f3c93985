"""Upload ratings, confirm the columns, train, and take the model away."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import streamlit as st

from recsys import Events, Recommender, RecsysError, Upload, load_ratings, preview
from recsys.ui import markup
from recsys.ui.markup import heading
from recsys.ui.visitor import Library, Visitor


def show(visitor: Visitor) -> None:
    lead = "Films, books, jokes: train on any ratings. They stay in this tab's session."
    st.html(markup.header("Your data", lead))
    if "upload" in st.session_state:
        _result(visitor)
        return
    limit = st.get_option("server.maxUploadSize")
    st.html(heading("1. Choose files", f"CSV, TSV, Excel, Parquet, gzip or zip, up to {limit} MB"))
    left, right = st.columns(2)
    files = (
        left.file_uploader("Ratings: a row for each user, item and rating"),
        right.file_uploader("Titles, if you have them: item, title, genres"),
    )
    ratings, titles = (file and Upload(file.name, file.getvalue()) for file in files)
    if not ratings:
        example = [("ana", "Dune", 4.5), ("ana", "Emma", 3), ("ben", "Dune", 5)]
        st.html(
            heading("What a ratings file looks like", "Any scale will do, and any other columns")
            + markup.table(["user", "item", "rating"], example)
        )
        return
    choices = _confirm(ratings)
    if st.button("Train", type="primary", disabled=choices is None) and choices:
        loaded = load_ratings(ratings, items=titles or None, **choices)
        st.session_state.upload = Visitor(Library(train(loaded), ratings.name))
        st.session_state.understood = loaded.notices
        st.rerun()


def train(ratings: Events) -> Recommender:
    bar = st.progress(0.0, "Starting")

    def progress(stage: str, done: float) -> None:
        bar.progress(min(float(done), 1.0), stage)

    try:
        return Recommender.fit(ratings, progress=progress)
    finally:
        bar.empty()


def _confirm(ratings: Upload) -> dict[str, Any] | None:
    """Options for `load_ratings`, once every role has a column."""
    rows, guesses = preview(ratings)
    st.html(heading("2. Confirm the columns") + markup.table(rows.columns, rows.rows()))
    choices: dict[str, Any] = {}
    *places, low, high = st.columns(5)
    for (role, guess), place in zip(guesses.items(), places, strict=True):
        index = rows.columns.index(guess) if guess else None
        choices[f"{role}_column"] = place.selectbox(f"{role.title()} column", rows.columns, index)
    scale = [
        place.number_input(f"{end} rating", value=None, format="%g", placeholder="As in the file")
        for place, end in ((low, "Lowest"), (high, "Highest"))
    ]
    if not all(choices.values()):
        return None
    if scale.count(None) == 1:
        raise RecsysError("Give both the lowest and the highest rating, or neither.")
    return choices | {"scale": None if None in scale else tuple(scale)}


def _result(visitor: Visitor) -> None:
    summary = visitor.model.summary()
    facts = {name.title(): f"{summary[name]:,}" for name in ("ratings", "users", "items")}
    st.html(
        heading("Your model is ready", "Every page now shows it. Download it to keep it.")
        + markup.facts(facts | {"Tastes found": summary["rank"]})
    )
    with st.container(horizontal=True):
        if st.button("Explore it", type="primary"):
            st.switch_page(st.session_state.pages["for-you"])
        st.download_button(
            "Download the model", lambda: _saved(visitor.model), "model.recsys", on_click="ignore"
        )
        st.button("Discard it", on_click=lambda: st.session_state.pop("upload", None))
    kept = "The model file contains the ratings. Open it with “recsys app --model FILE”."
    st.html(markup.note(*st.session_state.understood, kept))


def _saved(model: Recommender) -> bytes:
    with TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model.recsys"))
        return path.read_bytes()
