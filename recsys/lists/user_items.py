"""Items that are named for each user alone, as `among` and `exclude` may be."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from recsys.dataset.catalogue import Catalogue
from recsys.dataset.ids import IdMap, as_id, as_ids, one_or_many
from recsys.errors import RecsysError
from recsys.options.lists import Filters

AnyFilters = TypeVar("AnyFilters", bound=Filters)


@dataclass(frozen=True, eq=False)
class UserItems:
    users: IdMap
    cells: csr_array
    """Users × catalogue rows, and then an empty row for everyone else."""

    @classmethod
    def of(cls, given: Any, catalogue: Catalogue) -> "UserItems":
        """From anything that `is_per_user`. Items that the catalogue lacks are passed over."""
        if isinstance(given, UserItems):
            return given
        if isinstance(given, Mapping):
            pairs = [(as_id(user), item) for user, own in given.items() for item in as_ids(own)]
            given = pl.DataFrame(pairs, {"user": pl.String, "item": pl.String}, orient="row")
        if missing := {"user", "item"} - {*given.columns}:
            raise RecsysError(f"A table of users' items needs a column {min(missing)!r}. Add it.")
        if not isinstance(given, pl.DataFrame):
            given = pl.from_pandas(given[["user", "item"]])
        names, ids = given.select("user", "item").drop_nulls()
        users = IdMap.of(as_ids(names.unique()))
        rows, items = users.rows(names), catalogue.ids.rows(ids)
        known = (rows[items >= 0], items[items >= 0])
        shape = len(users) + 1, len(catalogue)
        return cls(users, csr_array((np.ones(len(known[0]), bool), known), shape))

    def of_users(self, names: Sequence[str | None]) -> csr_array:
        """The rows of `cells` for the users of these `names`."""
        return self.cells[np.array([-1 if n is None else self.users.row(n) for n in names], int)]

    def padded(self, names: Sequence[str | None]) -> np.ndarray:
        """People × their items, and then at least one -1."""
        own = self.of_users(names)
        counts = np.diff(own.indptr)
        items = np.full((len(names), counts.max(initial=0) + 1), -1, np.int32)
        items[np.arange(items.shape[1]) < counts[:, None]] = own.indices
        return items

    def holds(self, names: Sequence[str | None], items: np.ndarray) -> np.ndarray:
        """A mask of people × `items`, true for those that are named for that person."""
        people, own = self.of_users(names).nonzero()
        keys = np.arange(len(names), dtype=np.int64)[:, None] << 32
        return np.isin(keys + items, (people.astype(np.int64) << 32) + own)


def is_per_user(given: object) -> bool:
    """Whether it is a table, or a mapping from users to their several items, and not some ids."""
    if given is None:
        return False
    if isinstance(given, Mapping):
        return any(isinstance(own, Iterable) and one_or_many(own) is own for own in given.values())
    return isinstance(given, UserItems) or hasattr(given, "columns")


@dataclass(frozen=True)
class UserFilters:
    """The filters that hold for each user alone. People go by the `user` column of their lists."""

    among: UserItems | None = None
    exclude: UserItems | None = None

    @classmethod
    def split(cls, filters: AnyFilters, catalogue: Catalogue) -> tuple["UserFilters", AnyFilters]:
        """Those of some `filters`, and the others, which are the same for everyone."""
        own = cls.parsed(vars(filters), catalogue)
        return cls(**own), replace(filters, **dict.fromkeys(own)) if own else filters

    @staticmethod
    def parsed(options: Mapping[str, Any], catalogue: Catalogue) -> dict[str, UserItems]:
        names = (name for name in ("among", "exclude") if is_per_user(options.get(name)))
        return {name: UserItems.of(options[name], catalogue) for name in names}

    def __bool__(self) -> bool:
        return bool(self.among or self.exclude)

    def passing(self, names: Sequence[str | None], items: np.ndarray) -> np.ndarray:
        """A mask of people × `items`. One row of items stands for everybody's."""
        found = np.ones((len(names), items.shape[1]), bool)
        if self.among:
            found &= self.among.holds(names, items)
        if self.exclude:
            found &= ~self.exclude.holds(names, items)
        return found
