"""Upload events, confirm the columns, train in the background, and take the model away."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from weakref import ref

import streamlit as st

from recsys import RecsysError, Upload, load_ratings, preview, preview_items
from recsys.errors import worded
from recsys.ui import imports, markup, sessions
from recsys.ui.markup import heading, tag
from recsys.ui.sessions import ChosenFile, Session
from recsys.ui.user_state import LoadedModel, UserState

_FILES = {
    "events": "Events: a row for each user and item, with or without a rating",
    "items": "Titles, if you have them: item, title, and any other details",
}
_COLUMNS = {
    "user_column": "User column",
    "item_column": "Item column",
    "rating_column": "Rating column",
    "time_column": "Date column",
    "weight_column": "Quantity column",
    "event_column": "Event kind column",
    "basket_column": "Order column",
    "items_id_column": "Id column",
    "items_title_column": "Title column",
}
_DETAILS = {
    "year": "Year column",
    "genres": "Genre or category column",
    "tags": "Tags column",
    "authors": "Author column",
    "picture": "Picture column",
    "imdb": "IMDb id column",
    "tmdb": "TMDB id column",
    "isbn": "ISBN column",
}
"""The roles of a titles file that share one option, `items_detail_columns`."""
_NEEDED = ("item", "id", "title")
_AUTO, _NONE = "(auto)", "(none)"
_CONTROLS = {name: f"“{control}”" for name, control in _COLUMNS.items()} | imports.CONTROLS
_CONTROLS |= {
    "ratings": f"“{_NONE}” as the “Rating column”",
    "meaning": "“What the kinds of event mean”",
    "missing": "“Codes for no value”",
    "items": "the titles file",
}


def show() -> None:
    session = sessions.current()
    lead = "Films, books, groceries: train on any ratings, purchases or clicks."
    st.html(markup.header("Your data", lead))
    news, session.news = session.news, ""
    if news == "ready":
        session.exploring = True
        st.rerun()
    with st.container():
        _earlier(session)
    limit = st.get_option("server.maxUploadSize")
    kinds = f"CSV, TSV, JSON, Excel, Parquet, gzip or zip, up to {limit} MB"
    first = "Correct it, or train on other files" if session.upload else "Choose files"
    st.html(heading(first, kinds))
    for role, place in zip(_FILES, st.columns(2), strict=True):
        with place:
            _file(session, role)
    if events := session.files.get("events"):
        with st.container():  # the Train button floats only while the form is in view
            _form(session, events, session.files.get("items"))
    else:
        example = [("ana", "Dune", 4.5), ("ana", "Emma", 3), ("ben", "Dune", 5)]
        st.html(
            heading("What such a file looks like", "Any scale will do, or no ratings at all")
            + markup.table(["user", "item", "rating"], example)
        )


def _earlier(session: Session) -> None:
    """What the last training left."""
    if session.cut_off:
        cut = f"Training on {session.cut_off} was cut off when the app stopped."
        st.html(markup.problem(f"{cut} Choose the file again to start over."))
    try:
        session.recall()
    except RecsysError as error:
        st.html(markup.problem(f"{error.cause} Training again replaces it."))
    if session.upload:
        _result(session, session.upload)


def _file(session: Session, role: str) -> None:
    """The session keeps the file, as Streamlit would drop it when the page is left."""
    state = st.session_state
    key = f"{role}-{state.setdefault(f'{role}-uploads', 0)}"  # a new one empties it

    def change(keep: bool) -> None:
        session.files.pop(role, None)
        if keep and (file := state[key]):
            session.files[role] = ChosenFile(Upload(file.name, file.getvalue()))
        state[f"{role}-uploads"] += 1
        session.forget_failure()

    st.file_uploader(_FILES[role], key=key, on_change=change, args=[True])
    if chosen := session.files.get(role):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.html(tag("b.file", chosen.upload.name), width="content")
            st.button("Remove", f"remove-{role}", on_click=change, args=[False], type="tertiary")


def _form(session: Session, events: ChosenFile, items: ChosenFile | None) -> None:
    st.html(heading("Confirm the columns", "Change any guess that is wrong"))
    guesses = st.container()
    st.html(heading("Only if the file needs it"))
    control = partial(_control, session, events)
    options = imports.scale_and_encoding(control)
    hint = "Such as -1, 99 or not rated, separated by commas; or “none” if every value is real"
    codes = control(st.text_input, "missing", "", "Codes for no value", placeholder=hint)
    options |= {
        "missing": [code for code in codes.split(",") if code.strip()],
        "items": items and items.upload,
    }
    hint = "Such as “saved=interest, sent back=undo”"
    meanings = "Each kind means had, interest, shown, dislike, undo or ignore"
    label = "What the kinds of event mean"
    stated = control(st.text_input, "meaning", "", label, placeholder=hint, help=meanings)
    options["meaning"] = [pair.strip() for pair in stated.split(",") if pair.strip()]
    job = session.training
    problem = job.failure if job else None
    try:
        with guesses:
            options |= _columns(session, events, "{}_column", options["encoding"])
            if items:
                options |= _columns(session, items, "items_{}_column", options["encoding"])
        ready = not session.busy
    except RecsysError as error:
        problem, ready = error, False
    with st.container(key="train"):
        if problem:
            st.html(markup.problem(problem.worded(_CONTROLS.get)))
        elif job and not (job.running or job.stopped) and session.exploring:
            # The result is at the top of the page, which may be out of view.
            st.html(markup.note(markup.join(["It is trained. ", markup.link("See its lists", "")])))
        if st.button(
            "Train again" if session.upload else "Train", "go", type="primary", disabled=not ready
        ):
            session.train(events.upload.name, partial(load_ratings, events.upload, **options))
            st.rerun()


def _control(
    session: Session,
    file: ChosenFile,
    widget: Callable[..., Any],
    name: str,
    first: Any,
    label: str,
    **look: Any,
) -> Any:
    """A widget whose value is kept with its file, and goes with it."""
    key = f"{file.key}-{name}"

    def change() -> None:
        file.choices[name] = st.session_state[key]
        session.forget_failure()

    value = file.choices.get(name, first)
    st.session_state[key] = value if value in look.get("options", [value]) else first
    return widget(label, key=key, on_change=change, **look)


def _columns(session: Session, file: ChosenFile, option: str, encoding: str | None) -> dict:
    """Options for the columns that differ from the guess. The reader checks its own guesses."""
    of_events = file is session.files["events"]
    rows, guesses = (preview if of_events else preview_items)(file.upload, 3, encoding=encoding)
    st.html(tag("p.about", file.upload.name) + markup.table(rows.columns, rows.rows()))
    chosen, options = {}, dict[str, Any]()
    # Row by row, so that Tab and a phone take them in the order in which they read.
    places = (place for _ in guesses for place in st.columns(4))
    for (role, guess), place in zip(guesses.items(), places, strict=False):
        name = option.format(role)
        choices = [*[_AUTO] * (not guess), *[_NONE] * (role not in _NEEDED), *rows.columns]
        control = partial(_control, session, file, place.selectbox, name, guess or _AUTO)
        column = control(_DETAILS.get(role) or _COLUMNS[name], options=choices)
        if column not in (_AUTO, _NONE):
            chosen[name] = column
        if column not in (_AUTO, guess):
            stated = "none" if column == _NONE else column
            if role in _DETAILS:
                options.setdefault("items_detail_columns", {})[role] = stated
            else:
                options[name] = stated
    if of_events:
        _check(file.upload.name, rows.width, chosen)
    return options


def _check(file: str, width: int, chosen: dict[str, str]) -> None:
    if width == 1:
        raise RecsysError(
            f"{file} has only one column. Each row needs a user or an order, and an item. "
            "If it should have more, save it again with commas or tabs between them."
        )
    for column in chosen.values():
        if len(roles := [_CONTROLS[name] for name in chosen if chosen[name] == column]) > 1:
            both = " and the ".join(roles)
            raise RecsysError(f"The column “{column}” is the {both}. It can be only one of them.")


def _result(session: Session, upload: UserState) -> None:
    loaded = upload.loaded
    kept = (
        "It is kept on this computer until you discard it."
        if session.profile
        else f"It goes {sessions.KEPT_MINUTES} minutes after your last click, unless you save it."
    )
    state = "Every page now shows it." if session.exploring else "The pages do not show it now."
    st.html(
        heading("Your model is ready", f"Trained on {loaded.name}. {state} {kept}")
        + markup.facts(upload.sizes)
    )
    with st.container(horizontal=True):
        explore = st.button("Explore it", type="primary")
        if explore or (session.exploring and st.button("Leave it for now")):
            session.exploring = explore
            st.switch_page(st.session_state.pages[""])
        saved = partial(_saved, ref(loaded))
        st.download_button("Download the model", saved, "model.recsys", on_click="ignore")
        with st.popover("Discard it"):
            st.text("This deletes the model and forgets its files. Your own marks stay.")
            if st.button("Yes, discard it", type="primary"):
                session.discard()
                st.rerun()
    inside = "The model file contains your data. Any recsys command can open it."
    st.html(markup.note(*(worded(x, _CONTROLS.get) for x in session.notices), inside))


def _saved(loaded: "ref[LoadedModel]") -> bytes:
    """The reference is weak, lest an idle tab's button keep a model alive."""
    if not (alive := loaded()):
        raise RecsysError("This model is gone.")
    with TemporaryDirectory() as folder:
        alive.model.save(path := Path(folder, "model.recsys"))
        return path.read_bytes()
