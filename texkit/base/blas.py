"""Keeping BLAS to one thread while ours do the sharing.

Its threads spin as they wait, so beside ours they make small products several times slower, and
their number would change the rounding.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock
from typing import Any

_lock, _limits, _users = Lock(), ExitStack(), 0


@cache
def _libraries() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def one_thread() -> Iterator[None]:
    """Also a decorator. The limit is the process's, so it lasts until the last thread leaves."""
    global _users
    with _lock:
        if not _users:
            _limits.enter_context(_libraries().limit(limits=1, user_api="blas"))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limits.close()
