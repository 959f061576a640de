"""The errors that are the user's to fix. Each message is one line that names the cause."""


class InputError(ValueError):
    """Bad data: a tool exits with status 1."""


class UsageError(InputError):
    """Options that cannot work: a tool exits with status 2."""
