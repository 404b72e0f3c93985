"""The choices that an audience can be given."""

from dataclasses import dataclass

from recsys.options import option
from recsys.options.lists import Filters


@dataclass(frozen=True)
class AudienceOptions(Filters):
    """Who is listed, beside the filters, which say what items they might choose."""

    days: int = option(28, "How many days after the latest event count.", limits=(1, 3650))
    new: bool = option(False, "Leave out those who have had one of the items.")
    lapsing: bool = option(
        False, "Only regulars who have stayed away unusually long, those with most visits first."
    )
