"""The rating model on its own, without the lists."""

from collections import namedtuple

import numpy as np

from recsys import load_ratings
from recsys.completion.estimation import fit_ratings
from recsys.compute.cooccurrence import Cooccurrence
from recsys.compute.threads import using_threads
from recsys.dataset.events import Events
from recsys.options.fitting import Settings
from recsys.progress import silent

Fitted = namedtuple("Fitted", "events model record")


def fitted(data, items=None, progress=silent, **settings):
    events = data if isinstance(data, Events) else load_ratings(data, items=items)
    together = Cooccurrence(events.interactions)
    with using_threads(1):
        return Fitted(events, *fit_ratings(events, together, Settings(**settings), progress))


def guesses(fit, test):
    """The mean and standard deviation of each row of a frame, with its date if it has one."""
    events = fit.events
    users, items = events.user_ids.rows(test["user"]), events.catalogue.ids.rows(test["item"])
    times = test["timestamp"].to_numpy() if "timestamp" in test.columns else None
    return fit.model.predict(events.histories, users, items, times)


def rmse(fit, test):
    return np.sqrt(np.mean((guesses(fit, test)[0] - test["rating"].to_numpy()) ** 2))


def split(frame, share=0.15):
    held = np.random.default_rng(0).random(len(frame)) < share
    return frame.filter(~held), frame.filter(held)
