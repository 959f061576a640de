"""The error that concerns one image alone."""

from texkit.base.errors import InputError


class BadImage(InputError):
    """One image or video cannot be read; `--skip-bad` goes on without it."""
