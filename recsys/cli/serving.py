"""`serve`, `update`, `erase` and `report`."""

import logging
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import recsys
from recsys.cli import options as opt
from recsys.cli import sources
from recsys.cli.output import counted, notify, print_json, print_table, say, showing_progress
from recsys.errors import RecsysError
from recsys.options.serving import ServingOptions


@opt.with_groups(serving=opt.group(ServingOptions))
def serve(
    model: opt.ModelPath = opt.MODEL,
    token_file: Annotated[
        Path | None, Option(help="A file with the token that every request must carry.")
    ] = None,
    *,
    serving: dict[str, Any],
) -> None:
    """Serve lists over HTTP, and record new events."""
    try:
        from recsys.server.running import serve
    except ModuleNotFoundError as error:
        raise RecsysError(
            f"Serving needs {error.name}. In the checkout, run: pip install '.[serve]'"
        ) from error

    token = token_file.read_text("utf-8-sig", "replace").strip() if token_file else None
    _log_to_terminal()
    serve(model, token=token, set_up=_log_to_terminal, **serving)


@opt.with_groups(reading=opt.READING, sharing=opt.group(recsys.Settings, "threads"))
def update(
    data: Annotated[
        str | None,
        Argument(
            metavar="[DATA]", help="New events. Those in the journal are taken in either way."
        ),
    ] = None,
    items: sources.Items = None,
    model: opt.ModelPath = opt.MODEL,
    retrain: Annotated[
        bool, Option("--retrain", help="Then train afresh on all events, choosing the rank.")
    ] = False,
    trim: Annotated[
        bool, Option("--trim", help="Pack away the journal's events that earlier updates took in.")
    ] = False,
    as_json: opt.Json = False,
    *,
    reading: dict[str, Any],
    sharing: dict[str, Any],
) -> None:
    """Take new events, users, items and item details into a model."""

    def read(like: "recsys.Events") -> "list[recsys.Events]":
        if data is not None:
            return [sources.read(data, like=like, items=items, **reading)]
        if not (items or reading["items_query"] or reading.get("meaning") or reading["where"]):
            return []
        details = recsys.load_ratings(like=like, items=items, **reading)
        notify(*map(sources.with_flags, details.notices))
        if len(details.items):
            notify(f"Read {counted(len(details.items), 'items')}.")
        return [details]

    def tell(notice: str) -> None:
        notify(sources.with_flags(notice))

    recsys.Settings(**sharing)
    with recsys.ModelStore(model, tell) as store, showing_progress() as progress:
        done = store.update(read, retrain=retrain, trim=trim, progress=progress, **sharing)
    _tell(done, model, "Trained afresh, and saved" if retrain else "Updated", as_json)
    if trim:
        notify(f"Trimmed from the journal {counted(done.trimmed, 'events')} that the model holds.")
    if done.loss:
        raise RecsysError(done.loss)


def erase(
    users: Annotated[list[str], Argument(metavar="USER...", help="One or more users' ids.")],
    model: opt.ModelPath = opt.MODEL,
) -> None:
    """Remove people from a model, its journal and its measurements."""
    with recsys.ModelStore(model, notify) as store:
        known = store.erase(users)
    for user in known:
        if not known[user]:
            notify(f"There was no user {user!r}. Their past events will be refused all the same.")
    say(f"Erased {counted(sum(known.values()), 'users')} from {model} and the files beside it.")
    if any(known.values()):
        notify(
            "What they added to everyone's lists stays, without their ids, until "
            "`recsys update --retrain`."
        )


def report(
    model: opt.ModelPath = opt.MODEL,
    days: Annotated[float | None, Option(min=0, help="Only the last so many days.")] = None,
    test: Annotated[int | None, Option(metavar="ID", help="An earlier test, by its id.")] = None,
    as_json: opt.Json = False,
    page: Annotated[
        Path | None, Option("--report", "--output", help="Write charts as one .html page.")
    ] = None,
) -> None:
    """Show what the lists brought in, and whether the model wins its test."""
    with recsys.ModelStore(model, notify) as store:
        found = store.report(days, test)
    if page:
        found.write_page(page)
        notify(f"Wrote {page}.")
    if as_json:
        return print_json(found)
    say(*found.sentences())
    for title, words, (header, rows) in found.tables():
        say("", title, words)
        print_table(header, rows)


def dislike_for_user(path: Path, user: str, items: list[str], undo: bool) -> None:
    """Keep a user's "not interested" in the journal, and take it into the model."""
    with recsys.ModelStore(path, notify) as store:
        model, kind = store.load(), "undislike" if undo else "dislike"
        found = [model.items.row(model.matcher.find(text), named=True) for text in items]
        model.taste(user)  # refuses an id that nobody has
        events = [{"user": user, "item": row["item"], "event": kind} for row in found]
        store.journal.add(events, like=model.events)
        loss = store.update().loss
    verdict = "may be listed again" if undo else "will not be listed"
    say(*(f"{row['title'] or row['item']} {verdict} for the user {user}." for row in found))
    if loss:
        raise RecsysError(loss)


def _tell(done: "recsys.UpdateResult", path: Path, verb: str, as_json: bool) -> None:
    before, after = done.before.events, done.after.events
    old, new = ((len(events), *events.shape) for events in (before, after))
    added = {name: b - a for name, a, b in zip(("events", "users", "items"), old, new, strict=True)}
    erased, summary = done.found.events.shape[0] - old[1], done.after.summary()
    if as_json:
        print_json(summary | {"added": added, "erased": erased})
    elif done.after is not done.found:
        news = [counted(count, f"new {name}") for name, count in added.items() if count > 0]
        if added["events"] <= 0 and after.histories is not before.histories:
            news.append("changes to known events")
        if not after.items.head(old[2]).equals(before.items):
            news.append("changed details of items")
        if erased:
            say(f"Erased {counted(erased, 'users')}.")
        say(*([f"Took in {', '.join(news)}."] if news else []), f"{verb} {path}.")
    elif not done.loss:
        say(f"Nothing is new, so {path} is unchanged.")
    if (since := summary["since_training"])["train_due"]:
        notify(
            f"Training is due: {since['share']:.0%} of the events came after the last one. "
            "Run `recsys update --retrain`, or `recsys train` on the whole table."
        )


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        notify(record.getMessage())


def _log_to_terminal() -> None:
    log = logging.getLogger("recsys.server")
    log.setLevel(logging.INFO)
    log.handlers = [_Notices()]
