"""Each option is declared once, in this folder, with its default, its limits and its help.

A group of options is a frozen dataclass whose fields are made by `option`. Python's keywords, the
command line's flags (`cli/options.py`) and the fields of HTTP requests (`server/messages.py`) all
derive from it. Nothing here imports NumPy, so that `--help` and a refusal come at once.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from inspect import cleandoc
from numbers import Integral, Real
from typing import Any, ClassVar, Self, TypeVar

from recsys.errors import RecsysError

_Function = TypeVar("_Function", bound=Callable[..., Any])


class Id(str):
    """The kind of an option that names an item or a genre. A whole number will do for one."""


@dataclass(frozen=True)
class Option:
    default: Any
    help: str
    kind: Any
    """The type of one value, as a front end takes it. None keeps the option to Python."""
    limits: tuple[float, float] | None = None
    choices: tuple[str, ...] = ()
    most: int = 0
    """Above 0 it takes several values, and a request over HTTP may have this many."""
    longest: int | None = None
    """How many characters its text may have over HTTP."""
    flag: str | None = None
    """Its name on the command line, where that is not the keyword's."""
    metavar: str | None = None
    """What the command line's help shows for its value. "FILE" takes its ids from a file."""
    parse: Callable[[str], Any] | None = None
    """Reads its value from one word of the command line."""

    def check(self, name: str, value: Any) -> None:
        if self.choices:
            require_choice(name, value, self.choices)
        elif self.kind is bool:
            require_flag(name, value)
        elif self.limits and self.kind is int:
            require_whole(name, value, *map(int, self.limits))
        elif self.limits:
            low, high = self.limits
            if not isinstance(value, (float, Real)) or not low <= float(value) <= high:
                raise RecsysError(f"The {name} runs from {low:g} to {high:g}, not {value!r}.")


def option(default: Any, help: str, kind: Any = ..., **more: Any) -> Any:
    """A field of `Options`. Its `kind` is its default's type unless given; see `Option`."""
    declaration = Option(default, help, type(default) if kind is ... else kind, **more)
    return field(default=default, metadata={"option": declaration})


def as_in(group: type["Options"], name: str) -> Any:
    """A field that another `group` declares."""
    return option(**vars(declared(group)[name]))


def declared(group: type["Options"]) -> dict[str, Option]:
    return group._declared


@dataclass(frozen=True)
class Options:
    """A group of options. A value outside its limits is refused when the group is made."""

    _declared: ClassVar[dict[str, Option]] = {}

    def __init_subclass__(cls) -> None:
        own = {n: v.metadata["option"] for n, v in vars(cls).items() if _is_option(v)}
        cls._declared = cls._declared | own
        cls.__doc__ = _described(cls.__doc__, "Attributes", own)

    def __post_init__(self) -> None:
        for name, declaration in declared(type(self)).items():
            if (value := getattr(self, name)) is not declaration.default:
                declaration.check(name, value)

    @classmethod
    def of(cls, keywords: Mapping[str, Any], **more: Any) -> Self:
        """From a caller's `keywords`, in which None stands for one that is left out."""
        if unknown := keywords.keys() - declared(cls).keys():
            raise TypeError(f"There is no option {min(unknown)!r}.")
        return cls(**{name: to for name, to in keywords.items() if to is not None}, **more)


def takes(*groups: type[Options]) -> Callable[[_Function], _Function]:
    """List the options of some `groups` in the docstring of a function that takes them."""

    def describe(function: _Function) -> _Function:
        options = {name: each for group in groups for name, each in declared(group).items()}
        function.__doc__ = _described(function.__doc__, "Keyword Args", options)
        return function

    return describe


def _is_option(value: Any) -> bool:
    return "option" in getattr(value, "metadata", ())


def _described(docstring: str | None, heading: str, options: dict[str, Option]) -> str:
    lines = "".join(f"\n    {name}: {each.help}" for name, each in options.items())
    return cleandoc(docstring or "") + (lines and f"\n\n{heading}:{lines}")


def require_whole(name: str, value: object, least: int, most: int) -> None:
    if not isinstance(value, (int, Integral)) or not least <= int(value) <= most:
        raise RecsysError(
            f"The {name} must be a whole number from {least} to {most:,}, not {value!r}."
        )


def require_count(n: object) -> None:
    if not isinstance(n, (int, Integral)) or int(n) < 1:
        raise RecsysError(f"The length of a list must be a whole number from 1 up, not {n!r}.")


def require_flag(name: str, value: object) -> None:
    if value not in (True, False):
        raise RecsysError(f"The option {name} is true or false, not {value!r}.")


def require_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise RecsysError(f"There is no {name} {value!r}. Choose from {', '.join(choices)}.")
