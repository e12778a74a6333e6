"""The one exception that users see."""


class GuardError(Exception):
    """A failure whose message names its cause. Commands print it and exit 2."""
