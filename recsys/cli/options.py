"""The command line's options, derived from the API's declarations in `recsys/options/`."""

from collections import Counter
from collections.abc import Callable
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Option
from typer.core import TyperCommand

from recsys import options
from recsys.errors import RecsysError
from recsys.options.evaluating import EvaluationProtocol
from recsys.options.fitting import Settings
from recsys.options.lists import Filters, ListOptions
from recsys.options.reading import ReadingOptions

MODEL = Path("model.recsys")
Group = dict[str, tuple[Any, Any]]
"""Options by the name of the API's keyword, each with its annotation and its default."""
_DECLARED = {
    name: each
    for declarations in (Settings, ReadingOptions, ListOptions, EvaluationProtocol)
    for name, each in options.declared(declarations).items()
}
_FLAGS = {"source": "--from", "folder": "--dir"}
_FLAGS |= {name: f"--no-{name}" for name, each in _DECLARED.items() if each.default is True}
_FLAGS |= {name: each.flag for name, each in _DECLARED.items() if each.flag}


def group(declarations: type[options.Options], *only: str) -> Group:
    """The flags for some `declarations`: all of them, or `only` those that are named."""
    return {
        name: (_annotation(name, each), each.default)
        for name, each in options.declared(declarations).items()
        if each.kind is not None and (name in only or not only)
    }


def _annotation(name: str, declared: options.Option) -> Any:
    kind, words = str if declared.kind is options.Id else declared.kind, declared.help
    names = [flag(name)] if declared.flag or declared.default is False else []
    if name == "exclude":  # a file for each earlier mailing
        kind, words = list[Path], f"{words} Repeatable."
    elif declared.parse or declared.metavar == "FILE":
        kind = str if declared.parse else Path
    elif declared.most:
        kind, words = list[kind], f"{words} Repeatable."  # type: ignore[valid-type]
    shown = declared.metavar or ("NAME" if declared.kind is options.Id else None)
    return Annotated[kind | None, Option(*names, help=words, metavar=shown, parser=declared.parse)]


class Command(TyperCommand):
    """It refuses a second value for an option that takes one, which would replace the first."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given = self.make_parser(ctx).parse_args(args=[*args])[2]
        for each, count in Counter(given).items():
            if count > 1 and not (each.multiple or getattr(each, "is_flag", False)):
                raise RecsysError(f"{each.opts[0]} takes one value. Give it once.")
        return super().parse_args(ctx, args)


def with_groups(**groups: Group) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command some groups of options. It gets each group as one dictionary."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def run(**given: Any) -> None:
            grouped = {
                key: {name: given.pop(name, default) for name, (_, default) in group.items()}
                for key, group in groups.items()
            }
            command(**given, **grouped)

        own = [p for p in signature(command).parameters.values() if p.name not in groups]
        added = [
            Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=kind)
            for group in groups.values()
            for name, (kind, default) in group.items()
        ]
        run.__signature__ = Signature(own + added)  # type: ignore[attr-defined]
        run.__annotations__ = {p.name: p.annotation for p in own + added}
        return run

    return decorate


def flag(option: str) -> str:
    """What sets one of the API's keywords here."""
    return _FLAGS.get(option, "--" + option.replace("_", "-"))


FITTING = group(Settings)
CLUSTER = group(Settings, "cluster", "shared_folder")
READING = group(ReadingOptions)
FILTERS = group(Filters)
LISTS = group(ListOptions)

ModelPath = Annotated[Path, Option("--model", help="The model file.")]
Json = Annotated[bool, Option("--json", help="Print one JSON document.")]
Output = Annotated[Path | None, Option(help="Write the table as .csv or .parquet.")]
Report = Annotated[Path | None, Option(help="Write charts as one .html page.")]
Count = Annotated[int, Option("-n", help="The length of the list.")]

User = Annotated[str | None, Option(metavar="ID", help="A user whom the model was trained on.")]
OwnRatings = Annotated[
    Path | None,
    Option("--ratings", help="A Letterboxd, IMDb or MovieLens export, or titles with ratings."),
]
ProfileName = Annotated[str | None, Option("--profile", metavar="NAME", help="Saved ratings.")]
