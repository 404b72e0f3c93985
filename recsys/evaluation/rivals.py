"""Other systems' lists: reading them, and seeing that they were made from our split."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np
import polars as pl
from scipy.special import pdtr

from recsys.dataset.events import Events
from recsys.errors import RecsysError
from recsys.evaluation.cases import Cases, chosen, relevant
from recsys.evaluation.judging import ranked
from recsys.options.evaluating import EvaluationProtocol
from recsys.reading.formats.table import Frame, Source
from recsys.reading.id_files import load_lists

_PAIR = ["user", "item"]
_FEWEST_HAD = 5
_BY_CHANCE = 1e-3
_LEAST_LIFT, _SHARE_OF_OUR_LIFT = 1.25, 0.25
"""How far above chance such lists must be. A system as good as ours that held out another tenth
reaches a tenth of the lift with which we find the test events."""
Rivals: TypeAlias = "Source | Frame | Sequence[Source | Frame] | Mapping[str, Source | Frame]"


def load(against: "Rivals | None", like: Events) -> dict[str, pl.DataFrame]:
    """By name: the one given, or the file's, or else a number."""
    if against is not None and not isinstance(against, Mapping):
        sources = against if isinstance(against, list | tuple) else [against]
        paths = [Path(s) if isinstance(s, str | Path) else None for s in sources]
        stems = [path and path.stem for path in paths]
        names = [
            f"rival {at + 1}" if not path else stem if stems.count(stem) == 1 else str(path)
            for at, (path, stem) in enumerate(zip(paths, stems, strict=True))
        ]
        against = dict(zip(map(str, names), sources, strict=True))
    return {str(name): load_lists(source, like=like) for name, source in (against or {}).items()}


def on_equal_terms(theirs: pl.DataFrame, train: Events, cases: Cases) -> pl.DataFrame:
    """What our lists may not hold takes up no position in theirs."""
    theirs = theirs.join(cases.pairs(train, cases.barred), _PAIR, "anti", maintain_order="left")
    if not cases.allowed.all():
        allowed = train.items["item"].filter(cases.allowed)
        theirs = theirs.filter(pl.col("item").is_in(allowed.implode()))
    return ranked(theirs)


def require_our_split(
    rivals: dict[str, pl.DataFrame],
    ours: pl.DataFrame,
    train: Events,
    cases: Cases,
    protocol: EvaluationProtocol,
) -> None:
    """Refuse lists that bear the marks of other training events.

    A system leaves out what it was trained on. If that included our test events, it finds far
    fewer of them than chance would. If it held out others, it lists some of our training events.
    So does one that leaves nothing out, which is allowed; but that one lists the same for everyone,
    or holds far more of them than chance would.
    """
    if not rivals:
        return
    liked = relevant(chosen(train), train.scale)
    hits, chance = _hits(ours, cases.wanted)
    least_lift = max(_LEAST_LIFT, _SHARE_OF_OUR_LIFT * hits / max(chance, 1))
    for name, theirs in rivals.items():
        if not theirs["user"].is_in(cases.wanted["user"].implode()).any():
            raise RecsysError(f"The lists of {name} are for none of the users who are scored.")
        hits, chance = _hits(on_equal_terms(theirs, train, cases), cases.wanted)
        if hits < chance / 2 and pdtr(hits, chance / 2) < _BY_CHANCE:
            raise _other_split(
                f"The lists of {name} hold {hits:,} of the held-out events, where chance alone "
                f"would give about {chance:,.0f}. It seems to have been trained on them."
            )
        top = theirs.filter(pl.col("rank") <= protocol.k)
        if protocol.again or top["item"].n_unique() <= protocol.k:
            continue
        had, chance = _hits(top, liked)
        many = had >= max(_FEWEST_HAD, _hits(top, cases.wanted)[0] / 2)
        if many and had < least_lift * chance:
            raise _other_split(
                f"The lists of {name} leave out most of what each user had in our training events, "
                f"but hold {had:,} of those. It seems to have been trained on another split."
            )


def _hits(picks: pl.DataFrame, pairs: pl.DataFrame) -> tuple[int, float]:
    """How many picks are among some pairs, and how many would be if users chose by popularity."""
    found = picks.join(pairs, _PAIR, "semi")
    for side in _PAIR:
        picks = picks.join(pairs.group_by(side).len(f"{side}s"), side)
    rates = picks["users"].cast(float) * picks["items"] / max(len(pairs), 1)
    return len(found), float(-np.expm1(-rates.to_numpy()).sum())


def _other_split(evidence: str) -> RecsysError:
    return RecsysError(
        f"{evidence} A comparison would be unfair.",
        save_split="Train it on train.csv, and leave those events out of its lists. Write that",
        test="Or give its own training events as the data, and its test events",
    )
