"""Notes and progress bars. Both are silent until a program turns them on."""

import logging
from collections.abc import Iterable, Iterator
from time import monotonic
from typing import TypeVar

T = TypeVar("T")

PATIENCE = 0.3  # seconds

log = logging.getLogger("texkit")
bars = False


def track(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Yield the items. If bars are on and it takes a while, show one on standard error."""
    items, done, due = iter(items), 0, monotonic() + PATIENCE
    for item in items:
        yield item
        done += 1
        if bars and monotonic() > due:
            break
    else:
        return
    from rich import get_console, reconfigure
    from rich.progress import MofNCompleteColumn, Progress

    if not get_console().stderr:
        reconfigure(stderr=True)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(description, total=total, completed=done)
        for item in items:
            yield item
            bar.advance(task)
