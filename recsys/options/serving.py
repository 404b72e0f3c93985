"""How the service is to run."""

import re
from dataclasses import dataclass

from recsys.errors import RecsysError
from recsys.options import Options, option

POPULAR = "popular"
_SHORTEST_TOKEN = 16


@dataclass(frozen=True)
class ServingOptions(Options):
    """Where the service listens, who may call it, and what it measures."""

    port: int = option(8000, "0 takes a free one.", limits=(0, 65535))
    host: str = option("127.0.0.1", "Any address but loopback needs a token.")
    token: str | None = option(None, "The secret that every request must carry.", None)
    where: str | None = option(None, "A condition on the items of every list.", str, metavar="SQL")
    workers: int = option(1, "How many processes answer. Each uses one core.", limits=(1, 64))
    measure: bool = option(False, "Note what is shown, for `recsys report`.")
    keep_days: float = option(30.0, "For how long notes are kept. A test's count from its end.")
    against: str | None = option(
        None, "Give some users this instead, and measure.", str, metavar="MODEL|popular"
    )
    share: float | None = option(None, "The share of the users who get it. Left out, half.", float)
    outcome: str | None = option(
        None,
        "What decides the test. Left out, revenue, or purchases if they come with no `value`.",
        str,
        metavar="revenue|purchase|KIND",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.token is not None and not re.fullmatch(f"[!-~]{{{_SHORTEST_TOKEN},}}", self.token):
            raise RecsysError(
                f"A token is one word of at least {_SHORTEST_TOKEN} letters, digits or ASCII "
                "signs. `openssl rand -hex 32` makes one."
            )
        if not self.keep_days > 0:
            raise RecsysError(f"Measurements are kept for over 0 days, not {self.keep_days:g}.")
        if not self.against and (self.share is not None or self.outcome is not None):
            raise RecsysError(
                "A share or an outcome is for a test.", against="Name what to compare the model to"
            )
        if self.share is not None and not 0 < self.share < 1:
            raise RecsysError(f"The share lies between 0 and 1, such as 0.1; not {self.share:g}.")
