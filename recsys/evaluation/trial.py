"""What a Recommender and the baselines deliver for some test events, before it is summed up.

The model is asked only what `predict` and `recommend` would answer.
"""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from recsys.dataset.events import Events
from recsys.evaluation import baselines, implicit_als, rivals
from recsys.evaluation.audiences import Rival, score_audiences
from recsys.evaluation.cases import Cases, of_baskets, of_users
from recsys.evaluation.judging import ListScores, judge
from recsys.options.evaluating import EvaluationProtocol
from recsys.options.fitting import Settings
from recsys.progress import Progress
from recsys.recommender import Recommender


@dataclass(frozen=True)
class Trial:
    events: int
    predictions: pl.DataFrame | None
    """The test ratings with `prediction`, `low`, `high`, each baseline, and the training counts."""
    own: ListScores
    baselines: dict[str, ListScores]
    implicit: dict[str, Any] | None
    """How `implicit`'s ALS was set, if it is among the baselines."""
    rivals: dict[str, tuple[ListScores, int]] = field(default_factory=dict)
    """Each with the number of scored users for whom it has no list."""
    baskets: dict[str, ListScores] = field(default_factory=dict)
    """Of baskets completed `alone`, and `with_customer`."""


@dataclass(frozen=True)
class Tester:
    """Puts one trained model to the test."""

    model: Recommender
    protocol: EvaluationProtocol
    settings: Settings
    progress: Progress

    def of_users(self, test: Events, theirs: dict[str, pl.DataFrame]) -> Trial:
        model, train, protocol = self.model, self.model.events, self.protocol
        cases = of_users(train, test, protocol)
        self.progress("Scoring", 0)
        frames = model.recommend_all(
            protocol.k, **protocol.list_options, again=protocol.again, threads=self.settings.threads
        )
        ours = pl.concat(frame.select("user", "rank", "item") for frame in frames)
        rivals.require_our_split(theirs, ours, train, cases, protocol)
        scored = cases.wanted["user"].unique()
        others = {
            name: (
                self.judge(rivals.on_equal_terms(lists, train, cases), cases),
                int((~scored.is_in(lists["user"].implode())).sum()),
            )
            for name, lists in theirs.items()
        }
        lists = baselines.popular_lists(train, cases, protocol.k)
        if protocol.again:
            lists["own_most_bought"] = baselines.own_most_bought(train, cases, lists["popularity"])
        own, predictions = self.judge(ours, cases), self._predictions(test.counted)
        return Trial(len(test), predictions, own, *self.baselines(lists, cases), rivals=others)

    def of_baskets(self, test: Events) -> Trial:
        """The headline is of the basket alone, or with `again` of the basket and its customer."""
        model, train, protocol = self.model, self.model.events, self.protocol
        cases, owners = of_baskets(train, test, protocol, self.settings.seed)
        items = train.items["item"].to_numpy()[cases.given.indices]
        baskets = [basket.tolist() for basket in np.split(items, cases.given.indptr[1:-1])]
        known = owners.is_in(train.users.filter(~train.guests).implode())
        lists: dict[str, list[pl.DataFrame]] = {"alone": [], "with_customer": []}
        for at, (name, basket) in enumerate(zip(cases.names, baskets, strict=True)):
            self.progress("Completing baskets", at / len(baskets))
            found = model.recommend(None, protocol.k, basket=basket, **protocol.list_options)
            lists["alone"].append(found.select("rank", "item", user=pl.lit(name)))
            if known[at]:
                found = model.recommend(
                    owners[at], protocol.k, basket=basket, again=True, **protocol.list_options
                )
            lists["with_customer"].append(found.select("rank", "item", user=pl.lit(name)))
        both = {name: self.judge(pl.concat(found), cases) for name, found in lists.items()}
        simple = baselines.popular_lists(train, cases, protocol.k)
        if train.baskets is not None:
            simple["bought_together"] = baselines.bought_together(train, cases, protocol.k)
        own = both["with_customer" if protocol.again else "alone"]
        shown = both if known.any() else {}
        return Trial(len(test), None, own, *self.baselines(simple, cases), baskets=shown)

    def of_audiences(self, test: Events, als: dict[str, Any] | None) -> dict[str, Any] | None:
        """None unless the test events follow all the others. `als` has `implicit`'s settings."""
        train, seed, threads = self.model.events, self.settings.seed, self.settings.threads
        if self.protocol.split not in (None, "date") or train.guests.all():
            return None
        audiences = self.model._audiences
        if not np.fmin.reduce(test.rows.times, initial=np.nan) >= audiences.now:
            return None
        self.progress("Scoring audiences", 0)
        scores = als and partial(implicit_als.scores, train, als, seed, threads)
        theirs: dict[str, Rival] = {"implicit_als": scores} if scores else {}
        return score_audiences(audiences, train, test, self.protocol.days, theirs)

    def judge(self, lists: pl.DataFrame, cases: Cases) -> ListScores:
        return judge(self.model, lists, cases.wanted, self.protocol.k)

    def baselines(
        self, lists: dict[str, pl.DataFrame], cases: Cases
    ) -> tuple[dict[str, ListScores], dict[str, Any] | None]:
        """The verdicts on these lists and on those of `implicit`'s ALS; and how that was set."""
        verdicts = {name: self.judge(picks, cases) for name, picks in lists.items()}
        if not self.protocol.implicit:
            return verdicts, None
        self.progress("Fitting implicit's ALS, as a baseline", 0)
        seed, threads = self.settings.seed, self.settings.threads
        als = implicit_als.answer(self.model.events, cases, self.protocol, seed, threads)
        verdicts["implicit_als"] = judge(self.model, als.lists, als.wanted, self.protocol.k)
        self.progress("Fitting implicit's ALS, as a baseline", 1)
        return verdicts, als.settings

    def _predictions(self, test: Events) -> pl.DataFrame | None:
        if self.model.scale is None or not test.matrix.nnz:
            return None
        rated = test.frame()[test.histories.rated.data]
        found = self.model.predict(rated.select("user", "item", "^time$"))
        rows = rated.select("user", "item", "rating").hstack(found["prediction", "low", "high"])
        return baselines.with_baselines(self.model.events, rows)
