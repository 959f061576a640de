"""Notes and progress bars. Both are silent until a program turns them on."""

import logging
from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")

log = logging.getLogger("texkit")
bars = False


def track(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Yield the items, under a progress bar on standard error if bars are on."""
    if not bars:
        yield from items
        return
    from rich import get_console, reconfigure
    from rich.progress import Progress

    if not get_console().stderr:
        reconfigure(stderr=True)
    with Progress(transient=True, redirect_stdout=False) as bar:
        yield from bar.track(items, total=total, description=description)
