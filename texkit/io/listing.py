"""The image files that a name, a folder, a list or a data set stands for."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from queue import Empty, Queue
from threading import Thread
from time import monotonic
from typing import Any, TypeVar

from texkit.base.errors import InputError
from texkit.base.progress import log
from texkit.io import tables
from texkit.io.datasets import listed_photos
from texkit.io.folders import walk
from texkit.io.inputs import Input
from texkit.io.regions import file_of
from texkit.io.suffixes import VIDEOS, is_image, is_picture, is_video, suffix_of

T = TypeVar("T")


def list_images(source: Input) -> Iterator[str]:
    """Paths, in order. A list may name videos too; a folder's are left out, and counted."""
    if source.path and is_picture(file_of(source.path)) and not source.is_folder:
        if not is_image(file_of(source.path)):
            kind = suffix_of(source.path)
            raise InputError(f"{source.name}: .{kind} is not read; save it as TIFF or PNG")
        yield source.path
        return
    paths: Iterable[str] | None = listed_photos(source)
    searched = paths is None and source.is_folder
    if paths is None:
        paths = walk(source.name) if searched else tables.read_list(source)
    found, left_out = False, Counter[str]()
    for path in paths:
        # `find photos` lists the folders and the clutter too.
        if not searched and (os.path.basename(path).startswith(".") or os.path.isdir(path)):
            continue
        if is_image(path if searched else file_of(path)) or (is_video(path) and not searched):
            found = True
            yield path
        elif not searched and not os.path.exists(path):
            raise InputError(f"{source.name}: lists {path}, which does not exist")
        elif is_picture(path):
            left_out[suffix_of(path)] += 1
    if not found:
        others = f"; {_account(left_out)}" if left_out else ""
        raise InputError(f"{source.name}: expected images, but found none{others}")
    if left_out:
        log.warning("%s: %s", source.name, _account(left_out), extra={"once": 1})


def _account(left_out: Counter[str]) -> str:
    kinds = ", ".join(f"{count} .{suffix}" for suffix, count in sorted(left_out.items()))
    hint = "; a video is read when it is named" if set(left_out) & set(VIDEOS) else ""
    files = "1 file" if left_out.total() == 1 else f"{left_out.total()} files"
    return f"left out {files} ({kinds}){hint}"


def look_ahead(
    items: Iterator[T], enough: Callable[[T], bool], most: int, patience: float | None
) -> tuple[list[T], Iterator[T]]:
    """The first items, up to one that is `enough`, and the rest.

    With `patience`, only those that come within so many seconds of the first.
    """
    if patience is None:
        seen = []
        for item in islice(items, most):
            seen.append(item)
            if enough(item):
                break
        return seen, items
    seen = list(islice(items, 1))
    if not seen or enough(seen[0]):
        return seen, items
    # Only a thread can wait for a pipe with a time limit on every system.
    arrived, end = Queue[Any](most), object()

    def fetch() -> None:
        try:
            for item in items:
                arrived.put(item)
            arrived.put(end)
        except BaseException as error:
            arrived.put(error)

    def rest(held: list[Any]) -> Iterator[T]:
        for item in chain(held, iter(arrived.get, end)):
            if item is end:
                return
            if isinstance(item, BaseException):
                raise item
            yield item

    Thread(target=fetch, daemon=True).start()
    deadline = monotonic() + patience
    with suppress(Empty):
        while len(seen) < most and not enough(seen[-1]):
            item = arrived.get(timeout=max(deadline - monotonic(), 0))
            if item is end or isinstance(item, BaseException):
                return seen, rest([item])
            seen.append(item)
    return seen, rest([])
