"""One person's marks under one model: the only place where a profile is edited."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import polars as pl

from recsys.dataset.history import History
from recsys.dataset.ids import as_id
from recsys.dataset.meanings import Meaning
from recsys.dataset.scale import Scale
from recsys.errors import RecsysError
from recsys.items.search import Found
from recsys.items.titles import display_title
from recsys.personal.films import Entry, answering, as_item, entries_of, standing
from recsys.personal.importing import merged, plan_import
from recsys.personal.origins import Kinship
from recsys.personal.profiles import Profile
from recsys.personal.resolving import closest
from recsys.personal.scales import converted
from recsys.personal.store import Change, Step, Store, now
from recsys.personal.vocabulary import Vocabulary

if TYPE_CHECKING:
    from recsys.reading.formats.table import Source
    from recsys.recommender import Recommender
    from recsys.taste import Taste

_MEANINGS = {"disliked": Meaning.DISLIKE}


class Mark(NamedTuple):
    kind: str  # rated, watched, watchlist or disliked
    rating: float | None  # on the model's scale
    date: str | None
    token: str


@dataclass(frozen=True)
class Doubt:
    """An imported entry that could be any of its `candidates`, or none. It may have none."""

    key: str
    entry: Entry
    candidates: list[dict[str, Any]]
    mark: Mark
    """What it would say of its item."""


class Ledger:
    """A `profile`, given by its name, as one `model` sees it. With none, it is kept in memory.

    A change that is given the `token` that its item was shown with is refused if the entry has
    changed since. Changes take in other writers' work first; for reading, call `refresh`.
    Use it from one thread at a time.
    """

    def __init__(self, model: "Recommender", profile: Profile | str | None = None) -> None:
        self.model, self._matcher = model, model.matcher
        self.profile = profile if isinstance(profile, Profile) else Profile(profile)
        self.vocabulary = Vocabulary.of(self._matcher.events, self._matcher.origins.medium)
        self.revision = -1
        """Another number after every change, whoever made it."""
        self.marks: dict[str, Mark] = {}
        """By item, the latest last."""
        self._entries: dict[int, Entry] = {}
        self._found: dict[int, Found] = {}
        self._claims: dict[int, list[int]] = {}
        self._rows: dict[str, int] = {}
        self._views: dict[str, Any] = {}
        self.refresh()

    def __repr__(self) -> str:
        return f"Ledger({self.profile.name or 'in memory'}, {len(self.marks):,} marks)"

    def refresh(self) -> bool:
        """Take in what other writers have done, and say whether there was anything."""
        with self.profile.opened() as store:
            return self._catch_up(store)

    def token(self, item: object) -> str:
        """What the entry of an `item` is now, for a page to carry. It is empty if there is none."""
        mark = self.marks.get(self._matcher.ids[self._row(item)])
        return mark.token if mark else ""

    @property
    def taste(self) -> "Taste":
        """The marks as a history to recommend from. It is made anew after a change."""
        if "taste" not in self._views:
            taste = self._views["taste"] = self.model.taste(name=self.profile.name)
            marks = self.marks.items()
            events = {self._rows[item]: mark for item, mark in marks if mark.kind != "watchlist"}
            meanings = [_MEANINGS.get(mark.kind, Meaning.HAD) for mark in events.values()]
            ratings: list[Any] = [mark.rating for mark in events.values()]
            taste.history = History.of(
                [*events], ratings, meanings=meanings if any(meanings) else None
            )
            taste.watchlist = [item for item, mark in marks if mark.kind == "watchlist"]
        return self._views["taste"]

    @property
    def doubts(self) -> list[Doubt]:
        if "doubts" not in self._views:
            self._views["doubts"] = [self._doubt(*pair) for pair in self._in_doubt().items()]
        return self._views["doubts"]

    @property
    def absent(self) -> list[Doubt]:
        """The entries that this catalogue lacks, the latest last. `settle` links one to an item."""
        if "absent" not in self._views:
            self._views["absent"] = [self._doubt(at, self._found[at]) for at in self._absent()]
        return self._views["absent"]

    @property
    def doubtful(self) -> set[str]:
        """The unmarked items that the person may have had, if a doubt is settled that way."""
        asked = (doubt for doubt in self.doubts if doubt.entry.kind != "watchlist")
        return {one["item"] for doubt in asked for one in doubt.candidates} - self.marks.keys()

    def find(self, title_or_id: object, *, stored: bool = False) -> str | Entry:
        """The id of the item that a `title_or_id` names.

        With `stored`, the one entry of that title comes first, even if the catalogue lacks it.
        """
        text, entries = as_id(title_or_id), self._entries if stored else {}
        named = [at for at, entry in entries.items() if entry.is_called(text) and self._is_ours(at)]
        if len(named) == 1:
            rows = [row for row in self._found[named[0]].rows if named[0] in self._held(row, None)]
            return self._matcher.ids[rows[0]] if rows else self._entries[named[0]]
        row = self._matcher.find(text)
        if others := self._matcher.namesakes(text):
            raise RecsysError(
                f"{text!r} is the id of {self._label(row)}, and the name of "
                f"{' and '.join(map(display_title, others))}. Give the title with its year."
            )
        return self._matcher.ids[row]

    def lacking(self, title: str) -> Entry:
        """An entry for a `title` that the catalogue lacks, to rate or mark as an item is.

        It is the profile's own, if that has one. Under a catalogue that has the title, it counts.
        """
        stored = [one.entry for one in self.absent]
        named = [entry for entry in stored if entry.label == title]
        if named := named or [entry for entry in stored if entry.is_called(title)]:
            if len({entry.label for entry in named}) > 1:
                raise RecsysError(f"{title!r} names several of your entries. Add its year.")
            return named[-1]
        if not title.strip():
            raise RecsysError("Give a title.")
        entry = Entry(title.strip(), origin=self._matcher.origins.by_names)
        (found,) = self._matcher.resolver.resolve([entry])
        if found.sure and found.rows:
            raise RecsysError(
                f"The catalogue has {self._label(found.rows[0])}. For another, add its year."
            )
        return self._rejecting(entry, found.rows) if found.rows else entry

    def rate(self, item: object, rating: float, *, token: str | None = None) -> Change:
        """Give a `rating`, on the model's scale, to an `item`: an id, or what `lacking` gave."""
        return self._mark(item, "rated", rating, token)

    def mark_seen(self, item: object, *, token: str | None = None) -> Change:
        """Say that the person has had an `item`, without rating it."""
        return self._mark(item, "watched", None, token)

    def add_to_watchlist(self, item: object, *, token: str | None = None) -> Change:
        """Save an `item` for later."""
        return self._mark(item, "watchlist", None, token)

    def dislike(self, item: object, *, token: str | None = None) -> Change:
        """Say "not interested". The `item` is not listed again until this is removed or undone."""
        return self._mark(item, "disliked", None, token)

    def remove(self, item: object, *, token: str | None = None) -> Change:
        """Remove the entry of an `item`: an id, or an `Entry` that `find` or a doubt gave."""
        with self._editing() as store:
            if isinstance(item, Entry):
                gone = self._stored(item)
                label, steps = display_title(item.label), [Step(gone, [])]
            else:
                row = self._row(item)
                gone, label = self._held(row, token), self._label(row)
                # Looser matches must not step into the place that is cleared.
                looser = {
                    at: self._entries[at] for at in self._claims.get(row, ()) if at not in gone
                }
                passed_over = [self._rejecting(entry, [row]) for entry in looser.values()]
                steps = [Step(gone | looser, passed_over, self._matcher.entry(row))]
            if not gone:
                raise RecsysError(f"{label} is not in the profile.")
            return self._apply(store, f"{label}: removed", steps)

    def settle(self, key: str, item: object | None) -> Change:
        """Say which `item` the doubt or absent entry with this `key` is.

        None says that it is none of its candidates.
        """
        with self._editing() as store:
            places = {_token(self._entries[at]): at for at in (*self._in_doubt(), *self._absent())}
            if key not in places:
                raise RecsysError("That title has been settled or changed since it was shown.")
            entry = self._entries[at := places[key]]
            if item is None:
                step = Step({at: entry}, [self._rejecting(entry, self._found[at].rows)])
                said = "not in this catalogue"
            else:
                row = self._row(item)
                held, described = self._held(row, None), self._matcher.entry(row)
                rivals = [one for _, one in sorted((held | {at: entry}).items())]
                settled = answering(as_item(standing(rivals), described), rivals)
                step = Step(held | {at: entry}, [settled], described)
                said = f"linked to {self._label(row)}, id {described.id}"
            return self._apply(store, f"{display_title(entry.label)}: {said}", [step], settles=at)

    def import_file(
        self,
        source: "Source | list[Source]",
        *,
        encoding: str | None = None,
        scale: Scale | None = None,
    ) -> Change:
        """Take in a `source`, one export or a list of them, as one change; see `report`.

        `encoding` and `scale` are as in `read_export`. If any file cannot be used, none is
        imported, and the error names each that cannot.
        """
        from recsys.reading.formats.unpack import name_of

        sources = source if isinstance(source, list) else [source]
        names = [Path(name_of(one)).name for one in sources]
        files, causes, remedies = [], [], dict[str, str]()
        for one, name in zip(sources, names, strict=True):
            try:
                files.append(self._read(one, encoding, scale))
            except RecsysError as error:
                causes.append(error.cause if name in error.cause else f"{name}: {error.cause}")
                remedies |= error.remedies
        if causes or not files:
            whole = ["Nothing was imported."] * (len(sources) != 1)
            raise RecsysError(" ".join([*whole, *causes]), **remedies)
        with self._editing() as store:
            steps, report = plan_import(self._matcher, self._entries, self._found, merged(files))
            return self._apply(store, f"Import of {', '.join(names)}", steps, report=report)

    def report(self, change: int | None = None) -> pl.DataFrame:
        """What the import with the id `change`, or the latest, did; see `Profile.report`."""
        return self.profile.report(change)

    def undo(self, change: int | None = None) -> Change:
        """Take back the `change` with this id, or the latest; see `Profile.undo`."""
        undone = self.profile.undo(change)
        self.refresh()
        return undone

    def _read(self, source: "Source", encoding: str | None, scale: Scale | None) -> list[Entry]:
        from recsys.personal.exports import read_export

        entries = entries_of(read_export(source, encoding=encoding, scale=scale))
        self._matcher.check(entries, self._matcher.scale)
        for entry in entries:  # this refuses a rating whose scale nothing tells
            if entry.rating is not None and self._matcher.scale is None:
                self._matcher.pinned(entry, Found([]))
        return entries

    def _mark(self, item: object, kind: str, rating: float | None, token: str | None) -> Change:
        if isinstance(item, Entry):
            said = self._matcher.entry(0, kind, rating)
            entry = item._replace(kind=kind, rating=said.rating, low=said.low, high=said.high)
            label = display_title(item.label)
        else:
            row = self._row(item)
            entry, label = self._matcher.entry(row, kind, rating), self._label(row)
        with self._editing() as store:
            held = self._stored(item) if isinstance(item, Entry) else self._held(row, token)
            if kind != "rated" and any(old.kind == "rated" for old in held.values()):
                raise RecsysError(f"{label} has a rating, which would be lost. Remove it first.")
            entry = answering(entry._replace(date=now()), [*held.values()])
            summary = f"{label}: {self.vocabulary.done(kind, entry.rating)}"
            return self._apply(store, summary, [Step(held, [entry])])

    @contextmanager
    def _editing(self) -> Iterator[Store]:
        before = None
        try:
            with self.profile.opened(write=True) as store:
                self._catch_up(store)
                before = self.revision
                yield store
        except BaseException:
            if before not in (None, self.revision):  # the commit failed, so memory is ahead
                self.refresh()
            raise

    def _apply(self, store: Store, summary: str, steps: list[Step], **more: Any) -> Change:
        change, added = store.record(summary, steps, **more)
        self._update([at for step in steps for at in step.before], added, store.revision())
        return change

    def _catch_up(self, store: Store) -> bool:
        if (revision := store.revision()) == self.revision:
            return False
        self._update([*self._entries], store.entries(), revision)
        return True

    def _update(self, gone: list[int], added: dict[int, Entry], revision: int) -> None:
        """Only new entries are matched, and only the items that are touched get a new mark."""
        known: dict[Entry, Found] = {}
        touched: dict[int, None] = {}
        for at in gone:
            found = known[self._entries.pop(at)] = self._found.pop(at)
            if found.status == "matched":
                self._claims[found.rows[0]].remove(at)
                touched[found.rows[0]] = None
        fresh = [entry for entry in added.values() if entry not in known]
        known.update(zip(fresh, self._matcher.resolver.resolve(fresh), strict=True))
        for at, entry in added.items():
            self._entries[at], self._found[at] = entry, (found := known[entry])
            if found.status == "matched":
                self._claims.setdefault(row := found.rows[0], []).append(at)
                touched[row] = touched.pop(row, None)
        for row in touched:
            self.marks.pop(item := self._matcher.ids[row], None)
            if held := [*self._held(row, None).values()]:
                self._rows[item], self.marks[item] = row, self._standing(held)
        self.revision, self._views = revision, {}

    def _standing(self, held: list[Entry]) -> Mark:
        entry = standing(held)
        return Mark(entry.kind, converted(entry, self._matcher.scale), entry.date, _token(*held))

    def _doubt(self, at: int, found: Found) -> Doubt:
        mark = self._standing([entry := self._entries[at]])
        return Doubt(mark.token, entry, self._matcher.outcome(found)[2], mark)

    def _held(self, row: int, token: str | None) -> dict[int, Entry]:
        """The entries that count for an item, which must still be as they were shown."""
        claims = self._claims.get(row, [])
        results = closest([self._found[at] for at in claims])
        held = {at: self._entries[at] for at, one in zip(claims, results, strict=True) if one.sure}
        if token is not None and token != _token(*held.values()):
            raise RecsysError(f"{self._label(row)} has changed since it was shown. Look again.")
        return held

    def _in_doubt(self) -> dict[int, Found]:
        shared = [at for claims in self._claims.values() if len(claims) > 1 for at in claims]
        places = sorted([*shared, *(at for at, one in self._found.items() if one.is_doubt)])
        results = zip(places, closest([self._found[at] for at in places]), strict=True)
        return {at: found for at, found in results if found.is_doubt}

    def _absent(self) -> list[int]:
        return [at for at, found in self._found.items() if not found.rows and self._is_ours(at)]

    def _stored(self, entry: Entry) -> dict[int, Entry]:
        """The entries for the same thing as one that no item stands for."""
        same = ((at, one) for at, one in self._entries.items() if one.title == entry.title)
        return {at: x for at, x in same if (x.identity, x.origin) == (entry.identity, entry.origin)}

    def _is_ours(self, at: int) -> bool:
        """Whether an entry is about such things as this catalogue has."""
        entry = self._entries[at]
        least = Kinship.UNKNOWN if entry.is_bare else Kinship.SAME_MEDIUM
        akin = self._matcher.origins.kinship(entry.origin) >= least
        return akin or self._found[at].status == "matched"

    def _rejecting(self, entry: Entry, rows: list[int]) -> Entry:
        keys = [*(entry.rejected or "").split(), *map(self._matcher.resolver.key, rows)]
        return entry._replace(rejected=" ".join(keys))

    def _row(self, item: object) -> int:
        if (row := self._matcher.ids.row(item)) < 0:
            raise RecsysError(f"The catalogue has no item {as_id(item)!r}. Search for its title.")
        return row

    def _label(self, row: int) -> str:
        title = self._matcher.items["title"][row]
        return display_title(title) if title else f"Item {self._matcher.ids[row]}"


def _token(*entries: Entry) -> str:
    return blake2b(repr(entries).encode(), digest_size=8).hexdigest() if entries else ""
