"""How long work reports itself without printing."""

from collections.abc import Callable

Progress = Callable[[str, float], None]
"""Called with the name of the current stage and the share of that stage that is done."""


def silent(stage: str, done: float) -> None:
    """Ignore progress."""
