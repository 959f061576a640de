"""An ordered map with bounded work in flight, on threads or on a Dask cluster."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any, TypeVar

from texkit.errors import InputError, UsageError

T = TypeVar("T")
R = TypeVar("R")

# Threads per map. A tool's --jobs sets it; no result depends on it.
jobs: int = getattr(os, "process_cpu_count", os.cpu_count)() or 1


def batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    stream = iter(items)
    while batch := list(islice(stream, size)):
        yield batch


def imap(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Map on threads, lazily and in order. The kernels release the GIL."""
    if jobs == 1 or (isinstance(items, list | range) and len(items) < 2):
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(jobs)
    try:
        yield from _in_order((pool.submit(function, item) for item in items), 4 * jobs)
    finally:
        pool.shutdown(cancel_futures=True)


def remote_imap(function: Callable[[T], R], items: Iterable[T], scheduler: str) -> Iterator[R]:
    """Map on the workers of a Dask scheduler, lazily and in order."""
    try:
        from dask import delayed
        from distributed import Client, KilledWorker
    except ImportError:
        raise UsageError("--scheduler needs Dask: install texkit with its 'dask' extra") from None
    with Client(scheduler, set_as_default=False) as client:
        # The function holds the models. As a task rather than scattered data it travels once,
        # and the scheduler can make it again when a worker dies.
        shared = client.compute(delayed(function, traverse=False))
        threads = max(sum(client.nthreads().values()), 1)
        futures = (client.submit(_call, shared, item, pure=False) for item in items)
        try:
            yield from _in_order(futures, 4 * threads)
        except KilledWorker:
            raise InputError(f"{scheduler}: workers keep dying on the same images") from None


def _call(function: Callable[[T], R], item: T) -> R:
    return function(item)


def _in_order(futures: Iterable[Any], ahead: int) -> Iterator[Any]:
    pending: deque[Any] = deque()
    for future in futures:
        pending.append(future)
        while pending and (len(pending) >= ahead or pending[0].done()):
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()
