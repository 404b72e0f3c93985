"""What surrounds every page: the model, the desk, the style and the navigation."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from threading import Lock, Thread

import streamlit as st

from recsys import Profile, Recommender, RecsysError, load_ratings
from recsys.ui import board, desks, markup
from recsys.ui.guard import is_private
from recsys.ui.markup import join, link, tag
from recsys.ui.pages import (
    for_you,
    items_page,
    model_page,
    night,
    tastes_page,
    users,
    your_data,
    your_ratings,
    your_taste,
)
from recsys.ui.visitor import Library

_STYLE = Path(__file__).with_name("style.css")
_ICON = (
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24"><path fill="#f2b441" '
    'd="m12 1 3.3 7.2 7.7.9-5.7 5.4 1.5 7.7-6.8-3.9-6.8 3.9 1.5-7.7L1 9.1l7.7-.9z"/></svg>'
)
_ME = Profile("me")
_first_training = Lock()


@cache
def shared(path: Path) -> Library:
    library = Library(Recommender.load(path), path.name)
    Thread(target=library.warm).start()  # no daemon: an exit in mid-compile would crash
    return library


def script(path: Path, profile: Profile = _ME) -> Callable[[], None]:
    """What Streamlit runs for each view."""

    def run() -> None:
        st.set_page_config(page_icon=_ICON, layout="wide")
        st.html(_STYLE)
        try:
            if "desk" not in st.session_state:
                _train_if_missing(path)
                desks.seat(shared(path), profile if is_private() else None)
            _navigate(desks.current())
        except RecsysError as error:
            st.html(markup.problem(error.worded(board.no_control)))

    return run


def _train_if_missing(path: Path) -> None:
    with _first_training:
        if not path.exists():
            with st.spinner("Learning from the MovieLens sample", show_time=True):
                Recommender.fit(load_ratings()).save(path)


def _navigate(desk: desks.Desk) -> None:
    state, visitor = st.session_state, desk.visitor
    titled = {
        "": ("For you", for_you),
        "ratings": (your_ratings.title(visitor), your_ratings),
        "taste": ("Your taste", your_taste),
        "night": (visitor.words.night, night),
        "films": (f"{visitor.words.noun.title()}s", items_page),
        "users": ("Users", users),
        "tastes": ("Tastes", tastes_page),
        "model": ("Model", model_page),
        "your-data": ("Your data", your_data),
    }
    state.pages = {
        path: st.Page(page.show, title=title, url_path=path or None, default=not path)
        for path, (title, page) in titled.items()
    }
    page = st.navigation([*state.pages.values()], position="hidden")
    if state.get("path") != page.url_path or state.get("shown") != visitor.key:
        state.pop("toast", None)
    state.path, state.shown, state.view = page.url_path, visitor.key, {}

    links = (
        tag("a", title, href=f"./{path}", aria_current="page" if path == state.path else None)
        for path, (title, _) in titled.items()
    )
    board.fixed("menu", join([tag("nav.menu", *links), *_banners(desk)]))
    with st.container(key="progress"):
        if desk.training:
            your_data.progress()
    page.run()


def _banners(desk: desks.Desk) -> list[markup.Html]:
    problem = desk.visitor.problem
    banners = [markup.problem(f"{problem} What you mark now is not saved.")] if problem else []
    if st.session_state.path == "your-data":
        return banners
    if desk.exploring:
        text, action = (
            f"You are exploring {desk.visitor.library.name}. ",
            "Keep, leave or discard it",
        )
    elif desk.unseen:
        text, action = "Your model is ready. ", "Open it"
    elif desk.failure:
        text, action = "Training failed. ", "See why"
    else:
        return banners
    return [*banners, markup.note(join([text, link(action, "your-data")]))]
