"""A ledger is a profile as one model sees it, and the only place where a profile is edited."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from hashlib import blake2b
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl

from recsys.dataset.catalogue import Catalogue
from recsys.dataset.history import History
from recsys.dataset.ids import as_id
from recsys.dataset.meanings import Meaning
from recsys.dataset.scale import Scale
from recsys.errors import RecsysError
from recsys.items.search import Found, TitleIndex
from recsys.items.titles import display_title, split_year
from recsys.personal.entries import Entry, answering, as_item, converted, entries_of, standing
from recsys.personal.importing import merged, plan_import
from recsys.personal.matching import check_ratings, closest
from recsys.personal.profiles import Profile
from recsys.personal.store import Change, Replacement, Store, now
from recsys.personal.vocabulary import Vocabulary

if TYPE_CHECKING:
    from recsys.reading.formats.table import Source
    from recsys.recommender import Recommender
    from recsys.taste import Taste

_MEANINGS = {"disliked": Meaning.DISLIKE}


class Mark(NamedTuple):
    """What a profile says of one item."""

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
        self.vocabulary = Vocabulary.of(model.events)
        self.revision = -1
        """This number is another after every change, whoever made it."""
        self.marks: dict[str, Mark] = {}
        """The mark of each item, the latest last."""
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
        """Return a stamp of an `item`'s entry for a page to carry, or nothing if it has none."""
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
        """The entries that could be several items, or only perhaps are one. See `settle`."""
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

    @property
    def elsewhere(self) -> dict[str, Entry]:
        """Each unmarked item whose title has an entry in another catalogue. See `carry_over`."""
        if "elsewhere" not in self._views:
            others = [one for at, one in self._entries.items() if not self._is_ours(at)]
            free = [x._replace(id=None, origin=None, asked=None, rejected=None) for x in others]
            pairs = zip(free, closest(self._matcher.resolve(free)), strict=True)
            found: dict[str, Entry] = {}
            for entry, row in ((entry, one.row) for entry, one in pairs if entry.title):
                if row is not None and (item := self._matcher.ids[row]) not in self.marks:
                    found[item] = standing([found.get(item, entry), entry])
            self._views["elsewhere"] = found
        return self._views["elsewhere"]

    def search(self, text: str) -> list[str | Doubt]:
        """Find marked items, as their ids, and `absent` entries by a partial or misspelt title."""
        if "search" not in self._views:
            labels = self._matcher.index.labels
            things: list[str | Doubt] = [*reversed(self.marks), *reversed(self.absent)]
            names = [labels[self._rows[x]] if isinstance(x, str) else x.entry.label for x in things]
            own = Catalogue.of(pl.DataFrame({"item": range(len(names)), "title": names}))
            self._views["search"] = things, TitleIndex(own, np.zeros(len(own)))
        things, index = self._views["search"]
        return [things[at] for at in index.filter(text)] if text.strip() else [*things]

    def changes(self, n: int = 20, *, imports: bool = False) -> list[Change]:
        """Return the last `n` changes in this catalogue, or only the `imports`, latest first."""
        with self.profile.opened() as store:
            ours = (one for one, origin in store.changes(imports) if self._matcher.is_ours(origin))
            return [*islice(ours, n)]

    def find(self, title_or_id: object, *, stored: bool = False) -> str | Entry:
        """Return the id of the item that a `title_or_id` names.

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

    def lacking(self, title: str, *, insist: bool = False) -> Entry:
        """Return an entry for a `title` that the catalogue lacks, to rate or mark as an item is.

        It is the profile's own, if that has one, and it counts once the catalogue has the title.
        The start of a title of the same year, such as "Borat (2006)", is refused unless you
        `insist`. If the entry has something `rejected`, the catalogue has a title that is close.
        """
        stored = [one.entry for one in self.absent]
        named = [entry for entry in stored if entry.label == title]
        if named := named or [entry for entry in stored if entry.is_called(title)]:
            if len({entry.label for entry in named}) > 1:
                raise RecsysError(f"{title!r} names several of your entries. Add its year.")
            return named[-1]
        if not title.strip():
            raise RecsysError("Give a title.")
        entry = Entry(title.strip(), origin=self._matcher.fingerprint.origin())
        (found,) = self._matcher.resolve([entry])
        meant = found if found.sure or insist else self._matcher.index.typed(title)
        if meant.sure and meant.rows:
            hint = "" if split_year(title)[1] else " For another, add its year."
            raise RecsysError(f"The catalogue has {self._label(meant.rows[0])}.{hint}")
        return self._matcher.rejecting(entry, found.rows)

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
                label, steps = display_title(item.label), [Replacement(gone, [])]
            else:
                row = self._row(item)
                gone, label = self._held(row, token), self._label(row)
                # Looser matches must not step into the place that is cleared.
                looser = {
                    at: self._entries[at] for at in self._claims.get(row, ()) if at not in gone
                }
                passed_over = [self._matcher.rejecting(entry, [row]) for entry in looser.values()]
                steps = [Replacement(gone | looser, passed_over, self._matcher.entry(row))]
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
                step = Replacement(
                    {at: entry}, [self._matcher.rejecting(entry, self._found[at].rows)]
                )
                said = "not in this catalogue"
            else:
                row = self._row(item)
                held, described = self._held(row, None), self._matcher.entry(row)
                rivals = [one for _, one in sorted((held | {at: entry}).items())]
                settled = answering(as_item(standing(rivals), described), rivals)
                step = Replacement(held | {at: entry}, [settled], described)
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

    def carry_over(self, earlier: "Ledger | None" = None) -> Change:
        """Say that the titles in `elsewhere` are these items, and copy their entries here.

        Given an `earlier` ledger, whose items had these ids under other titles, copy that one's
        own entries by id instead. Other catalogues keep theirs. It is an import, with a `report`.
        """
        with self._editing() as store:
            if not (entries := self._by_id(earlier) if earlier else [*self.elsewhere.values()]):
                raise RecsysError("No entry of another catalogue is for an unmarked item.")
            steps, report = plan_import(self._matcher, self._entries, self._found, entries)
            return self._apply(store, "Import from other catalogues", steps, report=report)

    def report(self, change: int | None = None) -> pl.DataFrame:
        """Say what the import with the id `change`, or the latest, did; see `Profile.report`."""
        return self.profile.report(change)

    def undo(self, change: int | None = None) -> Change:
        """Take back the `change` with this id, or the latest; see `Profile.undo`."""
        undone = self.profile.undo(change)
        self.refresh()
        return undone

    def _by_id(self, earlier: "Ledger") -> list[Entry]:
        """Restate, for this catalogue's unmarked items, the entries made in an earlier one."""
        entries = []
        for item, was in earlier._rows.items():
            own = [
                x for x in earlier._held(was, None).values() if earlier._matcher.is_ours(x.origin)
            ]
            if own and item not in self.marks and (row := self._matcher.ids.row(item)) >= 0:
                entries.append(
                    as_item(standing(own), self._matcher.entry(row))._replace(asked=None)
                )
        return entries

    def _read(self, source: "Source", encoding: str | None, scale: Scale | None) -> list[Entry]:
        from recsys.personal.exports import read_export

        entries = entries_of(read_export(source, encoding=encoding, scale=scale))
        check_ratings(entries, self._matcher.scale)
        return [*map(self._matcher.scaled, entries)]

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
            return self._apply(store, summary, [Replacement(held, [entry])])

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

    def _apply(self, store: Store, summary: str, steps: list[Replacement], **more: Any) -> Change:
        steps = [step._replace(after=[*self._spared(step), *step.after]) for step in steps]
        change, added = store.record(summary, steps, self._matcher.fingerprint.origin(), **more)
        self._update([at for step in steps for at in step.before], added, store.revision())
        return change

    def _spared(self, step: Replacement) -> Iterator[Entry]:
        """Yield the entries of no catalogue that a step would replace on a title's evidence alone.

        They may be a film's and the item a book, so they only stop counting for this item.
        """
        staying = {entry.identity for entry in step.after if entry.is_unbound}
        for at, entry in step.before.items():
            row = self._found[at].row
            if row is None or not entry.is_unbound or entry.identity in staying:
                continue
            if not (self._matcher.is_film(row) or entry.id == self._matcher.ids[row]):
                yield self._matcher.rejecting(entry, [row])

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
            if found.row is not None:
                self._claims[found.row].remove(at)
                touched[found.row] = None
        fresh = [entry for entry in added.values() if entry not in known]
        known.update(zip(fresh, self._matcher.resolve(fresh), strict=True))
        for at, entry in added.items():
            self._entries[at], self._found[at] = entry, (found := known[entry])
            if (row := found.row) is not None:
                self._claims.setdefault(row, []).append(at)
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
        """Return the entries that count for an item, which must still be as they were shown."""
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
        places = (at for at, found in self._found.items() if not found.rows and self._is_ours(at))
        return [
            x for x in places if not (self._entries[x].is_unbound and self._entries[x].rejected)
        ]

    def _stored(self, entry: Entry) -> dict[int, Entry]:
        """Return the entries for the same thing as one that no item stands for."""
        same = ((at, one) for at, one in self._entries.items() if one.title == entry.title)
        return {at: x for at, x in same if (x.identity, x.origin) == (entry.identity, entry.origin)}

    def _is_ours(self, at: int) -> bool:
        """Whether an entry belongs to this catalogue, or counts in it by an outside id."""
        return self._matcher.is_ours(self._entries[at].origin) or bool(self._found[at].rows)

    def _row(self, item: object) -> int:
        if (row := self._matcher.ids.row(item)) < 0:
            raise RecsysError(f"The catalogue has no item {as_id(item)!r}. Search for its title.")
        return row

    def _label(self, row: int) -> str:
        if title := self._matcher.items["title"][row]:
            return display_title(title)
        name = self._matcher.ids[row]
        return f"Item {name}" if name.isdigit() else name


def _token(*entries: Entry) -> str:
    return blake2b(repr(entries).encode(), digest_size=8).hexdigest() if entries else ""
