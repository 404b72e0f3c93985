"""What surrounds every page: the model, the visitor, the style and the navigation."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from threading import Lock

import streamlit as st

from recsys import Profile, Recommender, RecsysError, load_ratings
from recsys.ui import markup
from recsys.ui.guard import is_private
from recsys.ui.pages import for_you, items_page, model_page, tastes, users, your_data
from recsys.ui.visitor import Library, Visitor

_STYLE = Path(__file__).with_name("style.css")
_ICON = (
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24"><path fill="#f2b441" '
    'd="m12 1 3.3 7.2 7.7.9-5.7 5.4 1.5 7.7-6.8-3.9-6.8 3.9 1.5-7.7L1 9.1l7.7-.9z"/></svg>'
)
_ME = Profile("me")
_first_training = Lock()


@cache
def shared(path: Path) -> Library:
    return Library(Recommender.load(path), path.name)


def script(path: Path, profile: Profile = _ME) -> Callable[[], None]:
    """What Streamlit runs for each view."""

    def run() -> None:
        st.set_page_config(page_icon=_ICON, layout="wide")
        st.html(_STYLE)
        try:
            if "home" not in st.session_state:
                _train_if_missing(path)
                st.session_state.home = Visitor(shared(path), profile if is_private() else None)
            _navigate(st.session_state.get("upload") or st.session_state.home)
        except RecsysError as error:
            st.html(markup.problem(error))

    return run


def _train_if_missing(path: Path) -> None:
    with _first_training:
        if not path.exists():
            with st.empty():
                with st.container():
                    st.html(markup.header("One moment", "Learning from the MovieLens sample."))
                    your_data.train(load_ratings()).save(path)
                st.empty()


def _navigate(visitor: Visitor) -> None:
    pages = {
        "for-you": ("For you", for_you),
        "users": ("Users", users),
        "films": (f"{visitor.library.noun.title()}s", items_page),
        "tastes": ("Tastes", tastes),
        "model": ("Model", model_page),
        "your-data": ("Your data", your_data),
    }
    st.session_state.pages = {
        path: st.Page(partial(page.show, visitor), title=title, url_path=path)
        for path, (title, page) in pages.items()
    }
    page = st.navigation(list(st.session_state.pages.values()), position="top")
    if visitor is not st.session_state.home:
        st.html(markup.note(f"You are exploring your upload, {visitor.library.name}."))
    page.run()
