"""An ordered map with bounded work in flight, on threads or on a Dask cluster."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import islice
from queue import SimpleQueue
from threading import Event, Semaphore, Thread
from typing import Any, TypeVar

from texkit.base.errors import InputError, UsageError
from texkit.base.progress import log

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


def share(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Map over a few short tasks, for which starting threads would cost as much as the work.

    The caller works too, so it never waits for a helper that is busy elsewhere.
    """
    results: dict[int, R] = {}
    pending = enumerate(items)

    def work() -> None:
        for number, item in pending:
            results[number] = function(item)

    helpers = [_helpers(jobs, os.getpid()).submit(work) for _ in range(min(jobs, len(items)) - 1)]
    try:
        work()
    finally:
        deque(pending, 0)  # after an error, leave the helpers nothing
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    return [results[number] for number in range(len(items))]


@cache
def _helpers(jobs: int, process: int) -> ThreadPoolExecutor:
    """A forked process inherits no threads, so it gets its own."""
    return ThreadPoolExecutor(jobs - 1)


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
        if not client.nthreads():
            log.info("%s has no workers yet; waiting for one", scheduler)
            client.wait_for_workers(1)
        threads = max(sum(client.nthreads().values()), 1)
        futures = (client.submit(_call, shared, item, pure=False) for item in items)
        try:
            yield from _in_order(futures, 4 * threads)
        except KilledWorker:
            raise InputError(f"{scheduler}: workers keep dying on the same images") from None


def _call(function: Callable[[T], R], item: T) -> R:
    return function(item)


def _in_order(futures: Iterable[Any], ahead: int) -> Iterator[Any]:
    """A thread of its own submits the work, so that no result waits for a slow source."""
    pending, room, stopped = SimpleQueue[Any](), Semaphore(ahead - 1), Event()

    def submit() -> None:
        try:
            for future in futures:
                pending.put(future)
                room.acquire()
                if stopped.is_set():
                    break
            pending.put(None)
        except BaseException as error:
            pending.put(error)

    Thread(target=submit, daemon=True).start()
    try:
        while (future := pending.get()) is not None:
            if isinstance(future, BaseException):
                raise future
            yield future.result()
            room.release()
    finally:
        stopped.set()
        room.release()
