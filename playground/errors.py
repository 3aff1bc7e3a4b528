"""The one exception that is shown to people instead of a traceback."""


class UserError(Exception):
    """A mistake that the user can fix. The message names the cause and, if it can, the remedy."""
