"""The families that lists are made of. A new one is a file, and a line here."""

from dataclasses import dataclass, fields
from typing import get_args, get_type_hints

import numpy as np

from recsys.lists.signals.als import Als
from recsys.lists.signals.content import Content
from recsys.lists.signals.cooccurrence import Together, Transitions
from recsys.lists.signals.custom import Custom
from recsys.lists.signals.ease import Ease
from recsys.lists.signals.family import Family, Signal, TrainingData
from recsys.lists.signals.popularity import Popularity
from recsys.lists.signals.repeats import Repeats
from recsys.lists.signals.sequence import SequenceVectors


@dataclass(frozen=True, eq=False)
class Families:
    """Each is None where the data has no use for it."""

    popularity: Popularity
    content: Content
    als: Als | None = None
    ease: Ease | None = None
    together: Together | None = None
    transitions: Transitions | None = None
    sequence: SequenceVectors | None = None
    repeats: Repeats | None = None
    custom: Custom | None = None

    @classmethod
    def fit(cls, data: TrainingData) -> "Families":
        return cls(**{name: kind.fit(data, None) for name, kind in KINDS.items()})  # type: ignore[arg-type]

    @classmethod
    def counted(cls, data: TrainingData) -> "Families":
        """Only those that every model has, which take no learning."""
        return cls(Popularity.fit(data, None), Content.fit(data, None))

    def refitted(self, data: TrainingData) -> "Families":
        """The same families, from other events."""
        return Families(**{name: old.fit(data, old) for name, old in self.fitted.items()})  # type: ignore[arg-type]

    @property
    def fitted(self) -> dict[str, Family]:
        found = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: family for name, family in found.items() if family}

    @property
    def has_evidence(self) -> np.ndarray:
        """Whether anything is known of each item: a user, a detail or a vector."""
        known = (self.popularity.users > 0) | (np.diff(self.content.terms.indptr) > 0)
        for member in self.custom.members if self.custom else ():
            if member.vectors is not None:
                known[: len(member.vectors)] |= member.vectors.any(axis=1)
            elif member.links:
                known[member.links.targets] = True
        return known

    def signals(self) -> list[Signal]:
        return [signal for family in self.fitted.values() for signal in family.signals()]


KINDS: dict[str, type[Family]] = {
    name: (*get_args(hint), hint)[0] for name, hint in get_type_hints(Families).items()
}
