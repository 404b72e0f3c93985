"""Upload events, confirm the columns, train in the background, and take the model away."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from weakref import ref

import streamlit as st

from recsys import RecsysError, Upload, load_ratings, preview, preview_items
from recsys.ui import desks, imports, markup
from recsys.ui.markup import heading, tag
from recsys.ui.visitor import Library

_COLUMNS = {
    "user_column": "User column",
    "item_column": "Item column",
    "rating_column": "Rating column",
    "time_column": "Date column",
    "weight_column": "Quantity column",
    "event_column": "Event kind column",
    "items_id_column": "Id column",
    "items_title_column": "Title column",
}
_CONTROLS = {name: f"“{control}”" for name, control in _COLUMNS.items()} | {
    "ratings": "“(none)” as the “Rating column”",
    "scale": "“Lowest rating” and “Highest rating”",
    "encoding": "“Text encoding”",
    "missing": "“Codes for no value”",
    "items": "the titles file",
}


def show() -> None:
    desk = desks.current()
    lead = "Films, books, groceries: train on any ratings, purchases or clicks."
    st.html(markup.header("Your data", lead))
    try:
        desk.recall()
    except RecsysError as error:
        desk.failure = error
    if desk.unseen:
        desk.unseen, desk.exploring = False, True
        st.rerun()
    if desk.upload:
        _result(desk, desk.upload.library)
        return
    limit = st.get_option("server.maxUploadSize")
    kinds = f"CSV, TSV, JSON, Excel, Parquet, gzip or zip, up to {limit} MB"
    st.html(heading("1. Choose files", kinds))
    left, right = st.columns(2)
    files = (
        left.file_uploader("Events: a row for each user and item, with or without a rating"),
        right.file_uploader("Titles, if you have them: item, title, genres"),
    )
    events, titles = (file and Upload(file.name, file.getvalue()) for file in files)
    options, problem = None, desk.failure
    if events:
        try:
            options = _form(events, titles or None)
        except RecsysError as error:
            problem = error
    else:
        example = [("ana", "Dune", 4.5), ("ana", "Emma", 3), ("ben", "Dune", 5)]
        st.html(
            heading("What such a file looks like", "Any scale will do, or no ratings at all")
            + markup.table(["user", "item", "rating"], example)
        )
    with st.container(key="train"):
        if problem:
            st.html(markup.problem(problem.worded(_CONTROLS.get)))
        ready = bool(options) and not desk.training
        if events and st.button("Train", type="primary", disabled=not ready) and options:
            desk.train(events.name, partial(load_ratings, events, **options))
            st.rerun()


@st.fragment(run_every=0.5)
def progress() -> None:
    """The bar that follows the visitor from page to page."""
    if not (training := desks.current().training):
        st.rerun()
    bar = tag("progress", value=f"{training.share:.3f}", aria_label="Training")
    stage = "Stopping" if training.stopped else training.stage
    with st.container(horizontal=True, vertical_alignment="center", key="training"):
        st.html(tag("div.training", f"Training on {training.name}: {stage}", bar))
        training.stopped |= st.button("Stop")


def _form(events: Upload, titles: Upload | None) -> dict[str, Any] | None:
    """Options for `load_ratings`, once the user and the item have a column."""
    st.html(heading("2. Confirm the columns", "Only the user and the item are needed"))
    above, below = st.container(), st.container()
    with st.container():
        st.html(heading("3. Only if the file needs it"))
        options = imports.scale_and_encoding("data")
        hint = "Such as -1 or 99, separated by spaces; or “none” if every value is real"
        options["missing"] = st.text_input("Codes for no value", placeholder=hint).split()
    with above:
        options |= _columns(preview, events, "{}_column", options["encoding"])
    if titles:
        with below:
            options |= _columns(preview_items, titles, "items_{}_column", options["encoding"])
    if not (options["user_column"] and options["item_column"]):
        return None
    return options | {"items": titles, "ratings": options["rating_column"] is not None}


def _columns(look: Callable[..., Any], file: Upload, option: str, encoding: str | None) -> dict:
    rows, guesses = look(file, 3, encoding=encoding)
    st.html(tag("p.about", file.name) + markup.table(rows.columns, rows.rows()))
    chosen = {}
    for (role, guess), place in zip(guesses.items(), st.columns(6), strict=False):
        name = option.format(role)
        blank = {"user": "(choose)", "item": "(choose)", "rating": "(none)"}.get(role, "(auto)")
        choices = [blank, *rows.columns]
        column = place.selectbox(_COLUMNS[name], choices, choices.index(guess or blank))
        chosen[name] = None if column == blank else column
    return chosen


def _result(desk: desks.Desk, library: Library) -> None:
    kept = (
        "It is kept on this computer until you discard it."
        if desk.profile
        else f"It goes {desks.KEPT_MINUTES} minutes after your last click. Download it to keep it."
    )
    state = "Every page now shows it." if desk.exploring else "The pages do not show it just now."
    summary = library.model.summary()
    sizes = ("ratings" if summary["ratings"] else "events", "users", "items")
    st.html(
        heading("Your model is ready", f"Trained on {library.name}. {state} {kept}")
        + markup.facts({name.title(): f"{summary[name]:,}" for name in sizes})
    )
    with st.container(horizontal=True):
        explore = st.button("Explore it", type="primary")
        if explore or (desk.exploring and st.button("Leave it for now")):
            desk.exploring = explore
            st.switch_page(st.session_state.pages[""])
        saved = partial(_saved, ref(library))
        st.download_button("Download the model", saved, "model.recsys", on_click="ignore")
        if st.button("Discard it"):
            desk.discard()
            st.rerun()
    inside = "The model file contains your data. Any recsys command can open it."
    st.html(markup.note(*desk.notices, inside))


def _saved(library: "ref[Library]") -> bytes:
    """The reference is weak, lest an idle tab's button keep a model alive."""
    if not (alive := library()):
        raise RecsysError("This model is gone.")
    with TemporaryDirectory() as folder:
        alive.model.save(path := Path(folder, "model.recsys"))
        return path.read_bytes()
