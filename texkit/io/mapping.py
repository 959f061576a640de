"""Running a function over many images: in order, in parallel, and past the bad ones if asked."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from operator import attrgetter
from typing import Any, TypeVar

import numpy as np

from texkit.base.errors import InputError
from texkit.base.parallel import batched, imap
from texkit.base.progress import log
from texkit.base.types import Array, Size
from texkit.io.images import BadImage
from texkit.io.sources import Source

R = TypeVar("R")
Mapper = Callable[..., Iterator[Any]]

BATCH = 32  # small images to a task
STACK = 64  # images at most, when they are worked on together
STACK_BYTES = 1 << 18


def map_images(
    function: Callable[[Any], R],
    items: Iterable[Any],
    skip_bad: bool = False,
    mapper: Mapper = imap,
    batch: int = 1,
) -> Iterator[R]:
    """Map over items, each of which stands for one image."""
    results = mapper(partial(_attempt, function), batched(items, batch))
    return _sift(results, skip_bad, lambda result: 1)


def map_batches(
    function: Callable[[list[Source]], list[R | BadImage]],
    sources: Iterable[Source],
    skip_bad: bool = False,
    mapper: Mapper = imap,
) -> Iterator[R]:
    """Map over lists of small images. The function gives a result, or an error, for each."""
    return _sift(mapper(function, _tasks(sources)), skip_bad, lambda result: 1)


def map_stacks(
    function: Callable[[Array], R],
    sources: Iterable[Source],
    colour: bool,
    size: Size | None,
    skip_bad: bool = False,
    mapper: Mapper = imap,
    key: Callable[[Source], Any] = attrgetter("name"),
) -> Iterator[tuple[list[Any], R]]:
    """Read images, and map over stacks of neighbours that share a shape.

    Yields each stack's names, or whatever else `key` takes from its images, and its result.
    """
    results = mapper(partial(_stacks, function, colour, size, key), _tasks(sources))
    return _sift(results, skip_bad, lambda result: len(result[0]))


def _tasks(sources: Iterable[Source]) -> Iterator[list[Source]]:
    """Many small images to a task, but a photo alone: that bounds the results in flight."""
    task, load = list[Source](), 0
    for source in sources:
        task.append(source)
        if (load := load + max(source.weight, STACK_BYTES // STACK)) >= STACK_BYTES:
            yield task
            task, load = [], 0
    if task:
        yield task


def _attempt(function: Callable[[Any], R], items: list[Any]) -> list[R | BadImage]:
    results: list[R | BadImage] = []
    for item in items:
        try:
            results.append(function(item))
        except BadImage as error:
            results.append(error)
    return results


def _stacks(
    function: Callable[[Array], Any],
    colour: bool,
    size: Size | None,
    key: Callable[[Source], Any],
    sources: list[Source],
) -> list[Any]:
    results: list[Any] = []
    names: list[Any] = []
    stack: list[Array] = []

    def flush() -> None:
        if stack:
            results.append((names.copy(), function(np.stack(stack))))
            names.clear()
            stack.clear()

    for source in sources:
        try:
            pixels = source.read(colour, size)
        except BadImage as error:
            results.append(error)
            continue
        if stack and (pixels.shape != stack[0].shape or len(stack) * pixels.size > STACK_BYTES):
            flush()
        names.append(key(source))
        stack.append(pixels)
    flush()
    return results


def _sift(
    batches: Iterable[list[Any]], skip_bad: bool, count: Callable[[Any], int]
) -> Iterator[Any]:
    good = bad = 0
    for result in chain.from_iterable(batches):
        if not isinstance(result, BadImage):
            good += count(result)
            yield result
        elif skip_bad:
            bad += 1
            log.warning("skipped %s", result)
        else:
            raise result
    if bad and not good:
        raise InputError(f"none of the {bad} images could be read")
    if bad:
        log.warning("skipped %d of %d images", bad, good + bad)
