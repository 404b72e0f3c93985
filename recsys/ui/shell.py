"""What surrounds every page: the model, the session, the style and the navigation."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from threading import Lock
from types import ModuleType

import streamlit as st

from recsys import Profile, Recommender, RecsysError, load_ratings
from recsys.ui import address, component, jobs, markup, sessions
from recsys.ui.guard import is_private
from recsys.ui.markup import join, link, tag
from recsys.ui.pages import (
    basket,
    cliques,
    for_you,
    items_page,
    model_page,
    night,
    production,
    tastes_page,
    users,
    your_data,
    your_ratings,
    your_taste,
)
from recsys.ui.user_state import LoadedModel, ServedModel

_STYLE = Path(__file__).with_name("style.css")
_ICON = (
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24"><path fill="#f2b441" '
    'd="m12 1 3.3 7.2 7.7.9-5.7 5.4 1.5 7.7-6.8-3.9-6.8 3.9 1.5-7.7L1 9.1l7.7-.9z"/></svg>'
)
_ME = Profile("me")
_first_training = Lock()


@cache
def _served(path: Path) -> ServedModel:
    return ServedModel(path)


def shared(path: Path) -> LoadedModel:
    return _served(path).current()


def script(path: Path, profile: Profile = _ME) -> Callable[[], None]:
    """What Streamlit runs for each view."""

    def run() -> None:
        st.set_page_config(page_icon=_ICON, layout="wide")
        st.html(_STYLE)
        try:
            if "session" not in st.session_state:
                _train_if_missing(path)
                sessions.join(_served(path), profile if is_private() else None)
            _navigate(sessions.current(refresh=True))
        except RecsysError as error:
            st.html(markup.problem(error.worded(component.no_control)))

    return run


def _train_if_missing(path: Path) -> None:
    with _first_training:
        if not path.exists():
            with st.spinner("Learning from the MovieLens sample", show_time=True):
                Recommender.fit(load_ratings()).save(path)


def _pages(session: sessions.Session) -> dict[str, tuple[str, ModuleType]]:
    """Each page's title and module, by its address."""
    me = session.me
    pages = {
        "": ("For you", for_you),
        "ratings": (your_ratings.title(me), your_ratings),
        "taste": ("Your taste", your_taste),
        "night": (night.title(me), night),
        "films": (f"{me.words.item.title()}s", items_page),
        "basket": ("Basket", basket),
        "users": (f"{me.words.user.title()}s", users),
        "tastes": ("Tastes", tastes_page if me.model.scale else cliques),
        "cliques": ("Cliques", cliques),
        "model": ("Model", model_page),
        "production": ("Production", production),
        "your-data": ("Your data", your_data),
    }
    # A shop's results are the local user's business alone.
    serves = (
        session.profile
        and me.loaded.path
        and (not me.model.scale or production.is_measured(me.loaded))
    )
    fits = {"basket": me.model.has_baskets, "users": len(me.loaded.users), "production": serves}
    return {path: page for path, page in pages.items() if fits.get(path, True)}


def _navigate(session: sessions.Session) -> None:
    state, me = st.session_state, session.me
    titled = _pages(session)
    state.pages = {
        path: st.Page(page.show, title=title, url_path=path or None, default=not path)
        for path, (title, page) in titled.items()
    }
    page = st.navigation([*state.pages.values()], position="hidden")
    st.set_page_config(page_title=page.title)
    if state.get("path") != page.url_path or state.get("shown") != me.key:
        state.pop("toast", None)
        if session.news == "switched" and state.get("shown") == me.key:
            session.news = ""
    state.path, state.shown, state.memo = page.url_path, me.key, {}
    state.data, state.loaded, state.refreshed = session.data, me.loaded.key, True

    links = (
        tag("a", title, href=f"./{path}", aria_current="page" if path == state.path else None)
        for path, (title, _) in titled.items()
        if path != "tastes" or me.model.scale  # without ratings, its address leads to the cliques
    )
    component.menu(join([tag("nav.menu", *links), *_banners(session)]))
    with st.container(key="progress"):
        if session.training and session.busy:
            jobs.progress_bar(session.training, "training")
    page.run()


def _banners(session: sessions.Session) -> list[markup.Html]:
    me = session.me
    unsaved = f"{me.problem} What you mark now is not saved."
    banners = [markup.problem(unsaved)] if me.problem else []
    if st.session_state.path == "your-data":
        return banners
    if address.is_foreign():
        meant = session.library.models.get(st.query_params.get("data", ""))
        other = f"{meant.name}, which the app does not show now. " if meant else ""
        said = [other, link("Switch to it", "your-data")] if meant else ["other data than these."]
        banners.append(markup.note(join(["This address was for ", *said])))
    banners += [markup.note(news)] if (news := _news(session)) else []
    has_cards = st.session_state.path in ("", "night", "films", "basket", "users")
    return [*banners, me.loaded.pictures.offer()] if has_cards else banners


def _news(session: sessions.Session) -> markup.Html:
    """Say how the last training ended, or else that an upload is being explored."""
    me = session.me
    news = {
        "ready": ("Your model is ready. ", "Open it", "your-data"),
        "cut off": ("Training was cut off when the app stopped. ", "Train again", "your-data"),
    }
    if session.training and session.training.failure:
        news["failed"] = "Training failed. ", "See why", "your-data"
    if session.news == "switched":
        said = f"You now have the full catalogue, of {len(me.model.items):,} films. "
        news["switched"] = said, "See your ratings", "ratings"
    if session.news in news:
        text, action, page = news[session.news]
        return join([text, link(action, page)])
    if session.shown and session.shown.key != sessions.FULL_CATALOGUE:
        choices = link("Correct, leave or discard it", "your-data")
        return join([f"You are exploring {me.loaded.name}. ", choices])
    return markup.Html()
