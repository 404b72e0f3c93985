"""The `recsys` command: its subcommands, and how a failure reaches the user."""

import atexit
import gc
import os
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from recsys import __version__
from recsys.cli import (
    analysis,
    evaluating,
    fitting,
    interpreting,
    own_ratings,
    people,
    related,
    serving,
    using,
)
from recsys.cli.options import Command, flag
from recsys.cli.output import notify
from recsys.errors import RecsysError

app = typer.Typer(
    help="Recommendations from ratings, clicks or purchases. Start with `recsys app`.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (
    *(fitting.app, fitting.download, fitting.train, evaluating.evaluate),
    *(using.predict, using.recommend, related.similar, related.goes_with, interpreting.factors),
    *(people.cliques, people.audience),
    *(serving.serve, serving.update, serving.erase, serving.report),
    *(own_ratings.import_, own_ratings.dislike, own_ratings.suggest),
    *(analysis.pca, analysis.complete),
):
    app.command(command.__name__.rstrip("_").replace("_", "-"), cls=Command)(command)
# A negative rating is not an option.
app.command(cls=Command, context_settings={"ignore_unknown_options": True})(own_ratings.rate)

profile = typer.Typer(help="Look after saved ratings.", no_args_is_help=True)
profile.command("list")(own_ratings.list_profiles)
profile.command("export")(own_ratings.export_profile)
profile.command("delete")(own_ratings.delete_profile)
profile.command("carry")(own_ratings.carry_over)
for command in own_ratings.history, own_ratings.undo, own_ratings.report, own_ratings.settle:
    profile.command()(command)
app.add_typer(profile, name="profile")


def _version(asked: bool) -> None:
    if asked:
        print(f"recsys {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    if home := os.environ.get("RECSYS_HOME"):
        os.environ.setdefault("NUMBA_CACHE_DIR", str(Path(home).expanduser() / "cache"))
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that partial files are removed
    gc.set_threshold(50_000)  # imports make many objects and little garbage
    atexit.register(gc.freeze)  # collecting Numba's objects would delay the exit by half a second
    sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)  # type: ignore[union-attr]
    try:
        app(prog_name="recsys", windows_expand_args=False)  # the reader expands globs itself
    except RecsysError as error:
        _fail(error.worded(flag))
    except MemoryError:
        _fail("There is not enough memory. Free some, or lower --rank or --features.")
    except OSError as error:
        _fail(f"{error}. Check the path, its permissions and the free space.")


def _fail(message: str) -> None:
    notify(f"Error: {message}")
    sys.exit(1)
