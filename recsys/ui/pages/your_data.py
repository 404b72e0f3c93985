"""Upload events, confirm the columns, train in the background, and take the model away."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from weakref import ref

import streamlit as st

from recsys import Events, RecsysError, Upload, load_ratings, preview, preview_items
from recsys.errors import worded
from recsys.progress import Progress
from recsys.ui import full_catalogue, imports, markup, sessions
from recsys.ui.library import TrainedModel
from recsys.ui.markup import heading, tag
from recsys.ui.sessions import ChosenFile, Session
from recsys.ui.user_state import LoadedModel

READ_AHEAD_BYTES = 5_000_000
"""Files up to this size are read at each change of the form, to tell the reading at once."""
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
    "where": "“Which items may be listed”",
    "items": "the titles file",
}


def show() -> None:
    session = sessions.current()
    lead = "Films, books, groceries: train on any ratings, purchases or clicks."
    st.html(markup.header("Your data", lead))
    news, session.news = session.news, ""
    if news == "ready":
        session.show(session.training_key)
        st.rerun()
    with st.container():
        _earlier(session)
    limit = st.get_option("server.maxUploadSize")
    kinds = f"CSV, TSV, JSON, Excel, Parquet, gzip or zip, up to {limit} MB"
    first = "Correct it, or train on other files" if _is_trained(session) else "Choose files"
    st.html(heading(first, kinds))
    for role, place in zip(_FILES, st.columns(2), strict=True):
        with place.container(key=f"file-{role}"):
            _file(session, role)
    if events := session.files.get("events"):
        with st.container():  # the Train button floats only while the form is in view
            _form(session, events, session.files.get("items"))
    else:
        if session.training_key != sessions.FULL_CATALOGUE:
            full_catalogue.offer(session)
        example = [("ana", "Dune", 4.5), ("ana", "Emma", 3), ("ben", "Dune", 5)]
        st.html(
            heading("What such a file looks like", "Any scale will do, or no ratings at all")
            + markup.table(["user", "item", "rating"], example)
        )


def _is_trained(session: Session) -> bool:
    """Whether the chosen file of events has a model, which training again would replace."""
    events = session.files.get("events")
    return bool(events and events.key in session.library.models)


def _earlier(session: Session) -> None:
    """Show what earlier trainings left, the latest first."""
    if session.cut_off:
        cut = f"Training on {session.cut_off.get('name')} was cut off when the app stopped."
        is_upload = session.training_key != sessions.FULL_CATALOGUE
        how = "Choose the file again to start over." if is_upload else "You can go on below."
        st.html(markup.problem(f"{cut} {how}"))
    for trained in reversed(session.library.models.values()):
        with st.container(border=True, key=f"model-{trained.key}"):
            _result(session, trained)
    if session.training_key == sessions.FULL_CATALOGUE:
        full_catalogue.offer(session)


def _file(session: Session, role: str) -> None:
    """The session keeps the file, as Streamlit would drop it when the page is left."""
    state = st.session_state
    key = f"{role}-{state.setdefault(f'{role}-uploads', 0)}"  # a new one empties it

    def change(keep: bool) -> None:
        session.files.pop(role, None)
        if role == "events":  # other events need their own titles
            session.files = {x: one for x, one in session.files.items() if not one.trained}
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
    hint = "Such as “-1, not rated”; or “none” if every value is real"
    codes = control(st.text_input, "missing", "", "Codes for no value", placeholder=hint)
    options |= {"missing": _codes(codes), "items": items and items.upload}
    hint = "Such as “saved=interest, sent back=undo”"
    meanings = "Each kind means had, interest, shown, dislike, undo or ignore"
    label = "What the kinds of event mean"
    stated = control(st.text_input, "meaning", "", label, placeholder=hint, help=meanings)
    options["meaning"] = [pair.strip() for pair in stated.split(",") if pair.strip()]
    hint = "Such as “in_stock AND price > 0”; or “true” for all"
    where = control(st.text_input, "where", "", "Which items may be listed", placeholder=hint)
    options["where"] = where.strip() or None
    job = session.training if session.training_key == events.key else None
    problem = job.failure if job else None
    try:
        with guesses:
            options |= _columns(session, events, "{}_column", options["encoding"])
            if items:
                options |= _columns(session, items, "items_{}_column", options["encoding"])
            if isinstance(reading := _reading(events, items, options), RecsysError):
                problem = reading
            elif reading:
                st.html(heading("How it reads") + markup.note(*reading))
        ready = not session.busy
    except RecsysError as error:
        problem, ready = error, False
    with st.container(key="train"):
        said = st.empty()
        if problem:
            said.html(markup.problem(problem.worded(_CONTROLS.get)))
        elif job and not (job.running or job.stopped) and session.data == events.key:
            # The result is at the top of the page, which may be out of view.
            said.html(
                markup.note(markup.join(["It is trained. ", markup.link("See its lists", "")]))
            )
        label = "Train again" if _is_trained(session) else "Train"
        if st.button(label, "go", type="primary", disabled=not ready):
            try:
                _train(session, events, options)
            except RecsysError as error:
                said.html(markup.problem(error.cause))
            else:
                st.rerun()


def _codes(text: str) -> list[str]:
    """Commas part the codes, and so do spaces between numbers."""
    return [code for code in re.split(r",|(?<=\d)\s+(?=[-−]?\d)", text) if code.strip()]


def _reading(
    events: ChosenFile, items: ChosenFile | None, options: dict[str, Any]
) -> list[str] | RecsysError:
    """Return what the reader says of small files with these options, or why it refuses them."""
    if sum(len(file.upload.content) for file in (events, items) if file) > READ_AHEAD_BYTES:
        return []
    asked = options | {"items": items and items.key}
    if not events.reading or events.reading[0] != asked:
        try:
            notices = load_ratings(events.upload, **options).notices
            events.reading = asked, [worded(notice, _CONTROLS.get) for notice in notices]
        except RecsysError as error:
            events.reading = asked, RecsysError(error.cause, **error.remedies)
    return events.reading[1]


def _train(session: Session, events: ChosenFile, options: dict[str, Any]) -> None:
    files = [*session.files.values()]

    def note_success() -> None:
        for file in files:
            file.trained = True

    def load(_: Progress) -> Events:
        return load_ratings(events.upload, **options)

    session.train(events.key, events.upload.name, load, note_success, _CONTROLS.get)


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
    if of_events:
        items = titles.upload if (titles := session.files.get("items")) else None
        rows, guesses = preview(file.upload, 3, items=items, encoding=encoding)
    else:
        rows, guesses = preview_items(file.upload, 3, encoding=encoding)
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


def _result(session: Session, trained: TrainedModel) -> None:
    key, is_shown = trained.key, trained is session.shown
    kept = (
        "It is kept on this computer until you discard it."
        if session.profile
        else f"It goes {sessions.KEPT_MINUTES} minutes after your last click, unless you save it."
    )
    state = "Every page now shows it." if is_shown else "The pages do not show it now."
    title = heading(f"Your model of {trained.name}", f"Trained {trained.date} UTC. {state} {kept}")
    st.html(tag("div.pitch", title, markup.facts(trained.state.sizes) if trained.state else ""))
    with st.container(horizontal=True):
        explore = st.button("Explore it", f"explore-{key}", type="primary")
        leave = is_shown and st.button("Leave it for now", f"leave-{key}")
        if trained.state:
            saved = partial(_saved, ref(trained.state.loaded))
        else:
            saved = partial(Path.read_bytes, session.library.path(key))
        st.download_button(
            "Download the model", saved, "model.recsys", key=f"save-{key}", on_click="ignore"
        )
        with st.popover("Discard it", key=f"discard-{key}"):
            st.text("This deletes the model and forgets its files. Your own marks stay.")
            if st.button("Yes, discard it", f"yes-{key}", type="primary"):
                session.discard(key)
                st.rerun()
    if explore or leave:
        try:
            session.show(key if explore else "")
        except RecsysError as error:
            st.html(markup.problem(error.cause))
        else:
            st.switch_page(st.session_state.pages[""])
    said = markup.note(*trained.notices, "The model file contains the data it was trained on.")
    st.html(tag("details", tag("summary.about", "How its files were read"), said))


def _saved(loaded: "ref[LoadedModel]") -> bytes:
    """The reference is weak, lest an idle tab's button keep a model alive."""
    if not (alive := loaded()):
        raise RecsysError("This model is gone.")
    with TemporaryDirectory() as folder:
        alive.model.save(path := Path(folder, "model.recsys"))
        return path.read_bytes()
