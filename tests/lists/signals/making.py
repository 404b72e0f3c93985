"""Small event tables, and lists from them, without the readers or the rating model."""

import numpy as np
import polars as pl

from recsys.compute.cooccurrence import Cooccurrence
from recsys.compute.threads import using_threads
from recsys.dataset.catalogue import Catalogue
from recsys.dataset.events import Events
from recsys.dataset.history import Histories, History
from recsys.dataset.ids import IdMap
from recsys.lists.fitting import fit_interactions
from recsys.options.fitting import Settings
from recsys.progress import silent


def events_of(users, items, width=None, details=None, **columns):
    """Users and items are numbers, which are also their rows."""
    users, width = np.asarray(users, np.int32), width or max(items) + 1
    ids = [f"{number:05}" for number in range(max(width, users.max() + 1))]
    catalogue = Catalogue.of(pl.DataFrame({"item": ids[:width], **(details or {})}))
    return Events.of(
        IdMap.of(ids[: users.max() + 1]), catalogue, users, History.of(items, **columns)
    )


def fitted(events, threads=1, **settings):
    with using_threads(threads):
        together = Cooccurrence(events.interactions)
        return fit_interactions(events, together, Settings(**settings), silent)


def listed(model, *histories, n=10, later=True, again=False):
    """Each one's best items by P(interact), list after list."""
    scoring = model.scoring(Histories.of(histories), later, again)
    items = np.sort(scoring.candidates(len(model.order)))
    order = np.argsort(-scoring.chances(items), kind="stable")[:, :n]
    best = np.take_along_axis(items, order, 1)
    return best[best >= 0]


def chances(model, people):
    """People × items."""
    items = np.tile(np.arange(len(model.order), dtype=np.int32), (len(people), 1))
    return model.scoring(people, later=True, again=True).chances(items)


def clubs(users=300, items=120, count=4, length=14, seed=0):
    """Each user keeps to the items whose number is like theirs, modulo `count`."""
    rng = np.random.default_rng(seed)
    picks = [rng.permutation(items // count)[:length] * count + u % count for u in range(users)]
    return np.arange(users).repeat(length), np.concatenate(picks)
