"""How the service is to run."""

import re
from dataclasses import dataclass
from pathlib import Path

from recsys import RecsysError
from recsys.server.web import is_loopback

SHORTEST_TOKEN = 16
MOST_WORKERS = 64
POPULAR = "popular"


@dataclass(frozen=True)
class Options:
    model: Path
    host: str = "127.0.0.1"
    port: int = 8000
    """0 is any free one."""
    token: str | None = None
    where: str | None = None
    """A SQL condition that every item of every list must meet."""
    workers: int = 1
    measure: bool = False
    keep_days: float = 30
    """For how long measurements are kept."""
    against: str | None = None
    """The other arm of a test: a model's path, or `POPULAR`. It implies `measure`."""
    share: float | None = None
    """The share of the users who get the other arm; half unless given."""

    def __post_init__(self) -> None:
        if self.token is None and not is_loopback(self.host):
            raise RecsysError(
                f"Other machines could reach {self.host!r}, so it needs a token.",
                token_file="Give one",
            )
        if self.token is not None and not re.fullmatch(f"[!-~]{{{SHORTEST_TOKEN},}}", self.token):
            raise RecsysError(
                f"A token is one word of at least {SHORTEST_TOKEN} letters, digits or ASCII signs. "
                "`openssl rand -hex 32` makes one."
            )
        if not 1 <= self.workers <= MOST_WORKERS:
            raise RecsysError(f"There may be 1 to {MOST_WORKERS} workers, not {self.workers}.")
        if not self.keep_days > 0:
            raise RecsysError(f"Measurements are kept for over 0 days, not {self.keep_days:g}.")
        if (
            self.against is not None
            and self.against != POPULAR
            and not Path(self.against).is_file()
        ):
            raise RecsysError(
                f"There is no model at {self.against}.", against=f"Give one, or {POPULAR!r},"
            )
        if self.share is not None and not self.against:
            raise RecsysError("A share is for a test.", against="Name the other arm")
        if self.share is not None and not 0 < self.share < 1:
            raise RecsysError(f"The share lies between 0 and 1, such as 0.1; not {self.share:g}.")
