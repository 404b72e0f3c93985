"""Asking in words: hidden tags, a hundred requests, speed, and the sentence model."""

import re
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import polars as pl

from benchmarks.measure import print_markdown
from recsys import Events, Recommender, display_title, evaluate, load_ratings
from recsys.dataset.catalogue import Catalogue
from recsys.items.words.sentences import installed_encoder

REQUESTS = Path(__file__).with_name("requests.csv")
"""A hundred requests, each with the terms that it wants and does not want (model-labelled).

Terms are parted by ";", and forms of one term by "|". A term that ends in "?" may be left out.
"""
VERDICTS = ("right", "partly, and says so", "says not understood", "wrong", "inverted")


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
    asked = requests()
    texts = {name: asked.filter(catalogue=name)["request"].to_list() for name in sets}
    speeds = [(name, *_speed(models[name], texts[name])) for name in sets]
    large = Recommender.fit(_long_tailed(sets["films"]), rank=8)
    speeds.append(("87,000 generated films", *_speed(large, texts["films"])))
    print_markdown(["Catalogue", "First use, ms", "Plain list, ms", "With a request, ms"], speeds)
    judged = [judgement(models[row["catalogue"]], row) for row in asked.to_dicts()]
    print_markdown(["Half", "Request", "Verdict", "Understood", "Top five, for nobody"], judged)
    counts = Counter((half, verdict) for half, _, verdict, *_ in judged)
    halves = ("tuning", "test")
    print_markdown(["Half", *VERDICTS], [(h, *(counts[h, v] for v in VERDICTS)) for h in halves])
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


def _speed(model: Recommender, texts: list[str]) -> list[str]:
    """Return median CPU times. Too many requests come between for one to be remembered."""

    def milliseconds(work: Callable[..., object], *given: object, **options: object) -> float:
        start = time.process_time()
        work(*given, **options)
        return 1000 * (time.process_time() - start)

    first = milliseconds(model.understand, "")
    known = [text for text in texts if model.understand(text)["used"]]
    pairs = [
        [milliseconds(model.recommend, user, about=about) for about in (None, text)]
        for user in model.users.filter(~model.events.guests).sample(4, seed=0)
        for text in known
    ]
    return [f"{first:.0f}", *(f"{median(times):.2f}" for times in zip(*pairs, strict=True))]


def requests() -> pl.DataFrame:
    """Return the `REQUESTS`, with the `half` that each is in. Only one was used for tuning."""
    table = pl.read_csv(REQUESTS).fill_null("")
    is_test = np.random.default_rng(0).permutation(len(table)) < len(table) // 2
    return table.with_columns(half=np.where(is_test, "test", "tuning"))


def judgement(model: Recommender, row: dict[str, str]) -> tuple[str, str, str, str, str]:
    """Return a request's half, its text, its verdict, what was understood and the first picks."""
    understood = model.understand(row["request"])
    picks = model.recommend(n=5, about=row["request"]).to_dicts() if understood["used"] else []
    titles = [display_title(pick["title"] or "") + " (loose)" * pick["loose"] for pick in picks]
    verdict = _verdict(understood, row["wanted"], row["unwanted"])
    return row["half"], row["request"], verdict, understood["message"], "; ".join(titles)


def _verdict(understood: dict[str, Any], wanted: str, unwanted: str) -> str:
    """A reading is wrong if it uses a term that was not meant, or drops one in silence."""
    meant = {
        (side, label)
        for side, labels in ((True, wanted), (False, unwanted))
        for label in filter(None, labels.split(";"))
    }
    missed, faults = {pair for pair in meant if not pair[1].endswith("?")}, set()
    for part in understood["used"]:
        named = {pair for pair in meant if re.search(pair[1].rstrip("?"), part["term"].lower())}
        right = {(side, label) for side, label in named if side == part["wanted"]}
        missed -= right
        if not right:
            faults.add("inverted" if named else "wrong")
    if faults or (missed and not understood["unknown"]):
        return min(faults, default="wrong")
    return VERDICTS[2 if not understood["used"] else 1 if missed else 0]


def _long_tailed(films: Events, size: int = 87_000, applications: int = 2_000_000) -> Events:
    """Generate a catalogue of ml-32m's shape from the words of some `films`, and a few events."""
    rng, items = np.random.default_rng(0), films.items

    def zipf(count: int, draws: int, exponent: float) -> np.ndarray:
        chances = np.arange(1, count + 1) ** -exponent
        return rng.choice(count, draws, p=chances / chances.sum())

    words = items["title"].str.extract_all("[A-Za-z]{3,}").explode().drop_nulls().unique().sort()

    def pairs(count: int) -> pl.Series:
        first, second = (words.gather(rng.integers(len(words), size=count)) for _ in range(2))
        return first + " " + second

    real = items["tags"].explode().drop_nulls().value_counts().sort("count", "tags")["tags"]
    tags = pl.concat([real.reverse(), pairs(150_000).str.to_lowercase()])
    given = {
        "row": zipf(size, applications, 0.7),
        "tags": tags.gather(zipf(len(tags), applications, 0.9)),
    }
    tagged = pl.DataFrame(given).group_by("row").agg(pl.col("tags").unique(maintain_order=True))
    more = items[rng.integers(len(items), size=size - len(items))]
    more = more.with_columns(title=pairs(len(more)) + " (" + more["year"].cast(str) + ")")
    catalogue = pl.concat([items, more]).select("title", "genres", row=pl.int_range(pl.len()))
    catalogue = catalogue.join(tagged, "row", "left").rename({"row": "item"})
    count = 500_000
    events = {
        "user": rng.integers(5000, size=count),
        "item": zipf(size, count, 0.9),
        "rating": rng.integers(1, 6, count),
    }
    return load_ratings(pl.DataFrame(events), items=catalogue)


def _unseen_articles(folder: Path) -> Iterator[tuple[str, str]]:
    events = load_ratings(folder / "train.csv", items=folder / "items.csv")
    test = load_ratings(folder / "test.csv", like=events).frame()
    for name, text in (("tags as terms", False), ("and read by the sentence model", True)):
        model = Recommender.fit(events, text=text)
        unseen = model.items.filter(users=0)["item"]
        yield name, f"{evaluate(model, test, among=unseen)['ndcg10']:.4f}"
