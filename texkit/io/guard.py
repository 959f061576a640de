"""The guard that keeps a run's outputs off its inputs, and off each other.

Reading and writing both report here, so it does not matter which comes first. An output takes its
place only when it is complete, by which time everything that went into it has been read. Outside
a run, as in a Python program that loads a model and saves it again, the guard keeps no account.
"""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock

from texkit.base.errors import InputError, UsageError

File = str | os.PathLike[str] | int  # a path, or an open file's descriptor


class _Account:
    def __init__(self) -> None:
        import sqlite3

        self.updated: str | None = None  # the one input that may be replaced
        self.planned: set[str] = set()  # the real paths of the outputs that the user named
        self.doomed: dict[str, str] = {}  # the names of the files that those will replace
        self.written: set[str] = set()  # those of the planned that have been opened
        # A temporary table spills to disk, so a run over millions of photos needs no more memory.
        self._table = sqlite3.connect("", check_same_thread=False)
        self._table.execute("CREATE TABLE read (file TEXT PRIMARY KEY) WITHOUT ROWID")
        self._lock = Lock()

    def add(self, file: str) -> None:
        with self._lock:
            self._table.execute("INSERT OR IGNORE INTO read VALUES (?)", (file,))

    def has(self, file: str) -> bool:
        with self._lock:
            query = self._table.execute("SELECT 1 FROM read WHERE file = ?", (file,))
            return query.fetchone() is not None


_account: _Account | None = None


@contextmanager
def run() -> Iterator[None]:
    """Keep account of one run of a tool."""
    global _account
    _account = _Account()
    try:
        yield
    finally:
        _account = None


def updates(store: File | None) -> None:
    """Say, before reading it, that the run makes a new version of a store and may replace it."""
    if _account and store:
        _account.updated = _identity(store)


def reads(file: File) -> None:
    """Note a file or a store that the run reads, or has another machine read."""
    account = _account
    if account and (identity := _identity(file)) and identity != account.updated:
        account.add(identity)  # first, so that the output is refused even if this error is caught
        if identity in account.doomed:
            raise _is_input(account.doomed[identity])


def was_read(path: File) -> bool:
    return bool(_account and (identity := _identity(path)) and _account.has(identity))


def will_write(*paths: str | None) -> None:
    """Claim outputs before the work, so that a clash ends the run as soon as it shows."""
    for path in paths:
        if not _account or not path or path == "-" or _is_device(path):
            continue
        if is_output(path):
            raise _is_taken(path)
        check(path)
        _account.planned.add(_place(path))
        if identity := _identity(path):
            _account.doomed[identity] = path


def is_output(path: str) -> bool:
    """Whether the user named this path as an output."""
    return bool(_account and _place(path) in _account.planned)


def is_one_of_many(path: str) -> bool:
    """Whether a tool writes this file on its own account, as it does those in an output folder."""
    return bool(_account) and not is_output(path)


def writes(path: str | os.PathLike[str]) -> None:
    """Note that an output is being made, which happens once in a run."""
    check(path)
    if _account and (place := _place(path)) in _account.planned:
        if place in _account.written:
            raise _is_taken(path)
        _account.written.add(place)


def check(path: str | os.PathLike[str]) -> None:
    """Refuse a path that is an input, or a part of a store."""
    if was_read(path):
        raise _is_input(path)
    folder = os.path.realpath(path)
    while folder != (folder := os.path.dirname(folder)):
        root = os.path.join(folder, "zarr.json")
        if os.path.isfile(root) and (_place(path) == _place(root) or _is_ours(root)):
            raise InputError(f"{path}: lies inside a store, which will not be replaced or added to")


def _is_ours(root: str) -> bool:
    with open(root, "rb") as stream:
        return b"texkit_format" in stream.read()


def _is_input(path: File) -> InputError:
    return InputError(f"{path}: is an input, so it will not be replaced; choose another output")


def _is_taken(path: File) -> UsageError:
    return UsageError(f"{path}: is named for two outputs; give each its own")


def _place(path: str | os.PathLike[str]) -> str:
    return os.path.normcase(os.path.realpath(path))


def _is_device(path: str) -> bool:
    return os.path.exists(path) and not _identity(path)


def _identity(file: File) -> str | None:
    """The same for every name and link of a file or a folder. None for anything else."""
    try:
        status = os.stat(file)
    except (OSError, ValueError):
        return None
    if not (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)):
        return None
    if status.st_ino or isinstance(file, int):
        return f"{status.st_dev}:{status.st_ino}"
    return ascii(_place(file))  # some network drives number no files
