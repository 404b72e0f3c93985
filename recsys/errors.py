"""The one exception that users are meant to see, and the notices that share its remedies."""

from collections.abc import Callable


class RecsysError(Exception):
    """A request that cannot be met. The message names the `cause` and any `remedies`.

    A remedy that takes an option is kept apart, under the name of the API's keyword, so that each
    front end can name its own control. `RecsysError("No dates.", time_column="Name them")` reads
    "No dates. Name them with time_column=." here, and "... with --time-column." in a terminal.
    """

    def __init__(self, cause: str, /, **remedies: str) -> None:
        super().__init__(cause)
        self.cause, self.remedies = cause, remedies

    def __str__(self) -> str:
        return self.worded(lambda option: f"{option}=")

    def worded(self, control: Callable[[str], str | None]) -> str:
        """The message, where `control` names what sets an option, or is None if nothing does."""
        named = [(remedy, control(option)) for option, remedy in self.remedies.items()]
        return self.cause + "".join(f" {remedy} with {name}." for remedy, name in named if name)


class Notice(str):
    """A notice that offers remedies as a `RecsysError` does. As text, it names the keywords."""

    message: RecsysError

    def __new__(cls, cause: str, /, **remedies: str) -> "Notice":
        message = RecsysError(cause, **remedies)
        notice = super().__new__(cls, str(message))
        notice.message = message
        return notice


def worded(notice: str, control: Callable[[str], str | None]) -> str:
    """Return any notice with its remedies in a front end's terms; see `RecsysError.worded`."""
    return notice.message.worded(control) if isinstance(notice, Notice) else notice
