"""The signals that lists are made of, and the constants of their fit. See `docs/lists.md`."""

from dataclasses import dataclass
from typing import NamedTuple

FREE = -100.0


class Signal(NamedTuple):
    """A signal is named by its operator and its weighting of the history."""

    prior: float
    """Its weight where there is too little to learn from."""
    least: float = 0.0
    """The lowest weight that may be learned."""
    dated: bool = False
    """Whether it serves only what comes next."""
    again: bool = False
    """Whether it serves only lists that may hold what the person has had."""
    size: float = 0.0
    """What counts as a large value, unless that is measured."""


SIGNALS = {
    "als fitted": Signal(0.5),
    "cosine all": Signal(0.5),
    "ease all": Signal(0.5),
    "ease liking": Signal(0.1),
    "ease amount": Signal(0.1),
    "together all": Signal(0.1),
    "content all": Signal(0.1, least=0.02),  # so that new items are never in a senseless order
    # Someone who names two horror films wants horror, which no random sample of a history shows.
    "theme copies": Signal(3, size=1),
    "fresh all": Signal(0.1),
    "cosine medium": Signal(0.3, FREE, dated=True),
    "forward short": Signal(0.2, FREE, dated=True),
    "forward medium": Signal(0.2, FREE, dated=True),
    "near short": Signal(0.05, FREE, dated=True),
    "near medium": Signal(0.05, FREE, dated=True),
    "onward short": Signal(0.1, FREE, dated=True),
    "smooth short": Signal(0.2, FREE, dated=True),
    "smooth all": Signal(0, FREE, dated=True),
    "content medium": Signal(0.05, dated=True),
    "own total": Signal(1, again=True),
    "own amount": Signal(0, again=True),
    "own week": Signal(0, FREE, dated=True, again=True),
    "own month": Signal(0.3, dated=True, again=True),
    "own season": Signal(0.3, dated=True, again=True),
}
POPULARITIES = {
    "users": Signal(0.1, least=0.01),
    "recent": Signal(0.05, FREE, dated=True),
    "rising": Signal(0, dated=True),
}


@dataclass(frozen=True)
class Recipe:
    decays: tuple[float, float] = (0.4, 0.8)
    """For each step back: `short` is about the last event, and `medium` the last five."""
    days: tuple[float, float, float] = (7, 30, 120)
    """The `week`, `month` and `season` over which a repeat purchase is remembered."""
    likings: tuple[float, float] = (-2, 1)
    """The range of a standardised rating. A low one says more than a high one."""
    welcome: tuple[float, float] = (1 / 3, 3 / 4)
    """Shares of the scale: two stars of five ask for no more of the kind, and four do."""
    short_length: int = 12
    """A history of fewer items is short, unless most are."""
    amounts: tuple[float, float] = (0.25, 4)
    """The least and most that an event's weight makes it count, however wild that is."""
    worths: tuple[float, float] = (0.01, 4)
    """The least and most that its kind does."""
    kind_evidence: float = 50
    """With this many events, half of what a kind seems to be worth is believed."""

    confidence: float = 4.0
    """ALS trusts a cell with an event this many times more than an empty one."""
    als_penalty: float = 1.5
    """In units of the largest singular value that noise alone would give."""
    als_sweeps: tuple[int, int] = (3, 2)
    """From a random start, and from a warm one. Fourteen gave no better lists."""
    dense_users: int = 3
    """Items with fewer users are too noisy for embeddings to point at."""
    dense_items: int = 3000
    """The most had, which embeddings point at in any case."""
    trial_ease_items: int = 2000
    """The blend is learned on a smaller inverse, which takes a third of the time."""
    ease_links: int = 200
    """For each item. A thousand gave lists under 1% better."""
    links: int = 40
    """For each item, in the counted operators."""
    window: int = 20
    """Events further apart than this are not a pair."""
    sampled_events: int = 1000
    """Of each item. More would hardly change its strongest links."""
    largest_tie: int = 60
    """More events than this at one time are an import, and not a basket."""
    longest_together: int = 100
    """Longer histories cost their square, and say little of any one pair."""
    patience: float = 86_400.0
    """Seconds: events further apart than about this are less of a pair."""
    damping: tuple[float, float] = (0.5, 0.3)
    """A counted link is divided by these powers of its source's and its target's counts."""
    recent_share: float = 0.02
    """Recent popularity fades by e over this share of the events."""
    fresh_users: int = 2
    """An item with no more users than this still depends on its details."""

    held_shares: tuple[float, float] = (0.05, 0.1)
    """Of a person's events: at random, and the latest. Signals weaken as more are held out."""
    hidden_share: float = 0.03
    """Of the items, which the blend meets as new ones."""
    examples: int = 20_000
    """Held-out events for each order, counting ten at most for a person."""
    cells: int = 120_000_000
    """People × items scored for each order, which bounds the time on a large catalogue."""
    candidates: int = 160
    """The best by the prior blend. Lists are decided among these."""
    fresh_candidates: int = 16
    """The best of the new items, which would seldom be among those."""
    strays: int = 32
    """Random others, which keep the blend from favouring what it never saw."""
    knees: tuple[float, float] = (1.5, 10)
    """A signal counts as log(1 + knee · x) for each, where x is about 1 among its best items."""
    ridge: float = 4.0
    """The pull of the prior weights, in held-out events."""
    least_weight: float = 0.08
    """A signal that earns less is dropped, as it is not worth its time."""
    horizon: int = 10
    """P(interact) is the chance of being among this many next events."""


RECIPE = Recipe()
