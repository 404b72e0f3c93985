"""The offer of MovieLens 32M to someone whose films are newer than their catalogue."""

import shutil
from functools import partial
from pathlib import Path

import streamlit as st

from recsys import Events, download, load_ratings
from recsys.progress import Progress
from recsys.ui import markup
from recsys.ui.markup import count, tag
from recsys.ui.sessions import FULL_CATALOGUE, Session
from recsys.ui.user_state import UserState

NAME, LAST_YEAR = "MovieLens 32M", 2023
MANY_NEWER = 3
"""The offer is made unasked to someone who has this many films that it may add."""
_SIZE = (
    f"{NAME} has 87,585 films up to October {LAST_YEAR}, and 32 million ratings. The download is "
    "239 MB. Training takes some minutes, 2 GB of disk and about 3 GB of memory. You can use the "
    "app meanwhile, and all your ratings come with you."
)
_TERMS = (
    "It comes from GroupLens at the University of Minnesota, for research. Commercial use needs "
    "their permission. You must credit it in what you publish, and imply no endorsement. "
)
_README = "https://files.grouplens.org/datasets/movielens/ml-32m-README.html"
_CONTROLS = {"source": "“Mirror or zip file”", "sha256": "“SHA-256”"}


def offer_if_wanted(session: Session) -> None:
    """Make the offer if many of the person's films are too new, until they turn it down."""
    if not _is_offered(session) or session.library.read("declined"):
        return
    with session.me as me:
        years = [one.entry.year for one in me.ledger.absent if not one.entry.series]
    newest = _newest(me)
    if (newer := sum(newest < (year or 0) <= LAST_YEAR for year in years)) >= MANY_NEWER:
        lead = f"{count(newer, 'film')} of yours came out after this catalogue ends, in {newest}"
        offer(session, lead)


def offer(session: Session, lead: str = "") -> None:
    """Show the size and the terms, and the button that fetches the set and trains on it."""
    if not _is_offered(session):
        return
    job, folder = session.training, session.library.path("download", "")
    with st.container(border=True, key="full"):
        terms = tag("a", "Read the terms", href=_README, target="_blank", rel="noopener noreferrer")
        title = markup.heading("Get the full catalogue", lead)
        st.html(tag("div.pitch", title, tag("p", _SIZE), tag("p.about", _TERMS, terms)))
        if failure := job and session.training_key == FULL_CATALOGUE and job.failure:
            st.html(markup.problem(failure.worded(_CONTROLS.get)))
        fetched = (folder / FULL_CATALOGUE).is_dir()
        with st.form("fetch", border=False):
            source = sha256 = ""
            if failure or not lead:
                with st.expander("From a mirror or a file", expanded=bool(failure)):
                    source = st.text_input("Mirror or zip file", placeholder="An address or a path")
                    sha256 = st.text_input("SHA-256", placeholder="Only for another edition")
            with st.container(horizontal=True):
                label = "Train on what was downloaded" if fetched else "Download and train"
                if st.form_submit_button(label, type="primary", key="get"):
                    load = partial(_load, folder, source.strip() or None, sha256.strip() or None)
                    session.train(FULL_CATALOGUE, NAME, load, partial(shutil.rmtree, folder, True))
                    st.rerun()
                if fetched and st.form_submit_button("Delete the download"):
                    shutil.rmtree(folder, ignore_errors=True)
                    session.forget_failure()
                    st.rerun()
                if lead and st.form_submit_button("Not now"):
                    session.library.write("declined", name=FULL_CATALOGUE)
                    st.rerun()


def _is_offered(session: Session) -> bool:
    """Only the local user may fill this computer's disk."""
    if not session.profile or session.busy or FULL_CATALOGUE in session.library.models:
        return False
    return session.me.words.item == "film" and _newest(session.me) < LAST_YEAR


def _newest(me: UserState) -> int:
    return me.model.items.select("year").max().item() or 0


def _load(folder: Path, source: str | None, sha256: str | None, progress: Progress) -> Events:
    """A finished download stays until the model is saved, so that a stop does not repeat it."""
    if not (place := folder / FULL_CATALOGUE).is_dir():
        shutil.rmtree(folder, ignore_errors=True)  # what a stop left half unpacked
        download(FULL_CATALOGUE, folder=folder, source=source, sha256=sha256, progress=progress)
    progress("Reading the ratings", 0)
    return load_ratings(place)
