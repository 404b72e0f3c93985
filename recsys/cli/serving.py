"""`serve` and `update`."""

import logging
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import recsys
from recsys.cli import options as opt
from recsys.cli import sources
from recsys.cli.output import counted, notify, print_json, say, showing_progress
from recsys.errors import RecsysError


def serve(
    model: opt.ModelPath = opt.MODEL,
    port: Annotated[int, Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    host: Annotated[str, Option(help="Any address but loopback needs a token.")] = "127.0.0.1",
    token_file: Annotated[
        Path | None, Option(help="A file with the token that every request must carry.")
    ] = None,
) -> None:
    """Serve lists over HTTP, and record new events."""
    try:
        from recsys.server.running import serve
    except ModuleNotFoundError as error:
        raise RecsysError(
            f"Serving needs {error.name}. In the checkout, run: pip install '.[serve]'"
        ) from error

    token = token_file.read_text("utf-8-sig", "replace").strip() if token_file else None
    log = logging.getLogger("recsys.server")
    log.setLevel(logging.INFO)
    log.addHandler(_Notices())
    serve(model, host=host, port=port, token=token)


@opt.with_groups(reading=sources.READING)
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
        bool, Option("--trim", help="Delete from the journal what earlier updates took in.")
    ] = False,
    threads: opt.Threads = None,
    as_json: opt.Json = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Take new events, users, items and item details into a model."""
    from recsys.server.turns import turn_at, version_of

    recsys.Settings(threads=threads)
    if not model.is_file():
        recsys.Recommender.load(model)  # says what is wrong, before a lock is made
    journal = recsys.Journal(model)
    with turn_at(model, _waiting), journal:
        while True:
            version, before = version_of(model), recsys.Recommender.load(model)
            events = _new_events(before, journal, data, items=items, **reading)
            with showing_progress() as progress:
                after = before.update(events, threads=threads, progress=progress)
                if retrain:
                    options = after.summary()["settings"] | {"threads": threads}
                    after = recsys.Recommender.fit(after.events, progress=progress, **options)
            if version_of(model) == version:
                break
            notify(f"{model} was replaced meanwhile. Starting again from the new one.")
        if after is not before:
            after.save(model)
        # Only what `before` held: a service answers from that until it has loaded `after`.
        trimmed = journal.trim(like=before.events) if trim else 0
    _report(before, after, model, "Trained afresh, and saved" if retrain else "Updated", as_json)
    if trim:
        notify(f"Deleted from the journal {counted(trimmed, 'events')} that the model holds.")


def save_in_turn(trained: "recsys.Recommender", path: Path) -> None:
    """Save a model trained afresh, so that no update of the old one can write over it."""
    from recsys.server.turns import lock_of, turn_at

    with turn_at(path, _waiting) if lock_of(path).exists() else nullcontext():
        trained.save(path)
    if (journal := path.with_name(f"{path.name}.journal")).exists():
        notify(f"The events in {journal} still count in `serve`, and `update` takes them in.")


def _waiting() -> None:
    notify("Waiting for an update to finish...")


def _new_events(
    model: "recsys.Recommender", journal: "recsys.Journal", data: str | None, **reading: Any
) -> "list[Any]":
    events = [] if data is None else [sources.read(data, like=model.events, **reading)]
    if data is None and (reading["items"] or reading["items_query"]):
        events.append(details := recsys.load_ratings(like=model.events, **reading))
        notify(*details.notices, f"Read {counted(len(details.items), 'items')}.")
    if (posted := journal.events(like=model.events)) is not None:
        notify(*posted.notices, f"Read {counted(len(posted), 'events')} from the journal.")
        events.append(posted)
    return events


def _report(
    before: "recsys.Recommender", after: "recsys.Recommender", path: Path, done: str, as_json: bool
) -> None:
    old, new = ((len(model.events), *model.events.shape) for model in (before, after))
    added = {name: b - a for name, a, b in zip(("events", "users", "items"), old, new, strict=True)}
    summary = after.summary()
    since = summary["since_training"]
    if as_json:
        print_json(summary | {"added": added})
    elif after is before:
        say(f"Nothing is new, so {path} is unchanged.")
    else:
        news = [counted(count, f"new {name}") for name, count in added.items() if count]
        if not after.events.items.head(old[2]).equals(before.events.items):
            news.append("changed details of items")
        say(*([f"Took in {', '.join(news)}."] if news else []), f"{done} {path}.")
    if since["train_due"]:
        notify(
            f"Training is due: {since['share']:.0%} of the events came after the last one. "
            "Run `recsys update --retrain`, or `recsys train` on the whole table."
        )


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        notify(record.getMessage())
