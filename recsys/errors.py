"""The one exception that users are meant to see."""


class RecsysError(Exception):
    """A request that cannot be met. The message names the cause and the remedy."""
