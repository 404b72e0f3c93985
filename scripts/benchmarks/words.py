"""Asking in words: hidden tags, thirty requests, speed, and the sentence model on unseen items."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from statistics import median

import numpy as np
import polars as pl

from benchmarks.measure import print_markdown
from recsys import Events, Recommender, display_title, evaluate, load_ratings
from recsys.dataset.catalogue import Catalogue
from recsys.items.words.sentences import installed_encoder

REQUESTS = {
    "films": [
        "something cosy for kids at Christmas",
        "slow melancholy sci-fi",
        "funny heist movie",
        "80s horror without comedy",
        "time travel",
        "mafia and gangsters",
        "a dark psychological thriller with a twist ending",
        "romantic comedies from the nineties",
        "like Spirited Away",
        "superheros, not animated",
        "world war II drama",
        "quirky high school comedy",
        "martial arts",
        "courtroom drama",
        "zombeis",
        "an inspirational sports film",
        "like Alien but not horror",
        "black and white classics",
        "disney musicals",
        "dystopian future with robots",
    ],
    "gifts": [
        "birthday party",
        "christmas decorations",
        "baking with kids",
        "garden",
        "bags, not red",
    ],
    "groceries": [
        "taco night",
        "breakfast",
        "baby",
        "barbecue",
        "italian pasta dinner without cheese",
    ],
}
"""Written down before any constant was chosen, and not used in choosing them."""


def run(data: Path, text: bool) -> None:
    """`data` holds the public sets. With `text`, also train with the sentence model."""
    print("With the sentence model." if installed_encoder() else "Without the sentence model.")
    rows = _hidden_tags(load_ratings(data / "ml-latest-small"))
    print_markdown(["Films with hidden tags, in the order of", "Mean AUC"], rows)
    groceries = data / "complete-journey"
    sets = {
        "films": load_ratings(),
        "gifts": load_ratings(data / "online-retail" / "orders.parquet"),
        "groceries": load_ratings(
            groceries / "transactions.parquet", items=groceries / "products.parquet"
        ),
    }
    models = {name: Recommender.fit(events) for name, events in sets.items()}
    header = ["Catalogue", "First use, ms", "Plain list, ms", "With a request, ms"]
    print_markdown(header, ((name, *_speed(models[name], REQUESTS[name])) for name in sets))
    print_markdown(["Request", "Understood", "Top ten, for nobody"], _lists(models))
    if text:
        rows = _unseen_articles(data / "citeulike-a")
        print_markdown(["citeulike-a's unseen articles", "NDCG@10"], rows)


def _hidden_tags(events: Events) -> Iterator[tuple[str, str]]:
    """Hide the tags of the films with odd ids, then even, and rank those with ten ratings or more.

    A tag counts if four such films on each side have it, and it is not a genre or a to-do note.
    """
    odd = pl.col("item").cast(int) % 2 == 1
    films = events.items.with_columns(
        ratings=np.bincount(events.rows.items, minlength=events.shape[1])
    )
    films = films.filter(pl.col("ratings") >= 10)
    unfit = [*map(str.lower, events.catalogue.genres), "in netflix queue"]
    sides = films.explode("tags").group_by("tags").agg(odd=odd.sum(), even=(~odd).sum())
    tags = sides.filter(pl.min_horizontal("odd", "even") >= 4, ~pl.col("tags").is_in(unfit))["tags"]
    asked, popular = [], []
    for hidden in (odd, ~odd):
        shown = events.items.with_columns(tags=pl.when(~hidden).then("tags"))
        model = Recommender.fit(replace(events, catalogue=Catalogue.of(shown)))
        ranked = films.filter(hidden)
        for tag in tags:
            picks = model.recommend(n=len(ranked), about=tag, among=ranked["item"])
            ranks = ranked.join(picks, "item", "left", maintain_order="left")["rank"]
            has = ranked["tags"].list.contains(tag)
            asked.append(_auc(-ranks.fill_null(len(ranked)), has))
            popular.append(_auc(ranked["ratings"], has))
    yield f"a request for each of {len(tags)} tags", f"{np.mean(asked):.3f}"
    yield "popularity", f"{np.mean(popular):.3f}"


def _auc(scores: pl.Series, has: pl.Series) -> float:
    ranks, positive = scores.rank().to_numpy(), has.to_numpy()
    return (ranks[positive].mean() - (positive.sum() + 1) / 2) / (~positive).sum()


def _speed(model: Recommender, requests: list[str]) -> list[str]:
    """Median CPU time. No request follows itself, so each is read afresh."""

    def milliseconds(work: Callable[..., object], *given: object, **options: object) -> float:
        start = time.process_time()
        work(*given, **options)
        return 1000 * (time.process_time() - start)

    first = milliseconds(model.understand, "")
    known = [text for text in requests if model.understand(text)["used"]]
    pairs = [
        [milliseconds(model.recommend, user, about=about) for about in (None, text)]
        for user in model.users.filter(~model.events.guests).sample(20, seed=0)
        for text in known
    ]
    return [f"{first:.0f}", *(f"{median(times):.2f}" for times in zip(*pairs, strict=True))]


def _lists(models: dict[str, Recommender]) -> Iterator[tuple[str, str, str]]:
    for name, model in models.items():
        for text in REQUESTS[name]:
            understood = model.understand(text)
            titles = [*model.recommend(about=text)["title"]] if understood["used"] else []
            yield text, understood["message"], "; ".join(display_title(t) for t in titles if t)


def _unseen_articles(folder: Path) -> Iterator[tuple[str, str]]:
    events = load_ratings(folder / "train.csv", items=folder / "items.csv")
    test = load_ratings(folder / "test.csv", like=events).frame()
    for name, text in (("tags as terms", False), ("and read by the sentence model", True)):
        model = Recommender.fit(events, text=text)
        unseen = model.items.filter(users=0)["item"]
        yield name, f"{evaluate(model, test, among=unseen)['ndcg10']:.4f}"
