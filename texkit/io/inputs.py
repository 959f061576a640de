"""Opening what the user names, and spelling the paths that come out of it."""

import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from texkit.base.errors import InputError, UsageError
from texkit.io import guard
from texkit.io.regions import file_of
from texkit.io.suffixes import is_image, is_video
from texkit.io.video import PIPED, starts_video

STDIN = "standard input"
HEAD = 8192


@dataclass(frozen=True)
class Reading:
    """How to read an input that turns out to be a data set."""

    part: str | None = None  # train, val, test or all, if the user named one
    format: str | None = None  # of the annotations, if the user named it
    held_out: bool = False  # whether the usual part is the one to measure on, rather than train


class Input:
    """A file, a folder or (as `-` or None) standard input, which can be examined before use."""

    def __init__(
        self, path: str | os.PathLike[str] | None, expected: str, reading: Reading | None = None
    ) -> None:
        self.reading = reading or Reading()
        self.opened: Any = None  # what it was parsed into, for those who ask again
        self.path = None if path in (None, "-") else os.fspath(path or "")
        self.name, self.expected = STDIN if self.path is None else self.path, expected
        # Paths in a file are tried against its folder. A pipe has none.
        self.folder = os.path.dirname(self.name) if os.path.isfile(self.path or "") else None
        if self.path is None:
            with suppress(AttributeError, io.UnsupportedOperation):  # closed, or not a file
                guard.reads(sys.stdin.fileno())
        elif not self.is_folder or self.is_store:
            guard.reads(self.path)

    @property
    def is_pipe(self) -> bool:
        """Whether it can be read only once, and may keep its reader waiting."""
        if self.path is None:
            return True
        return os.path.exists(self.path) and not (self.is_folder or os.path.isfile(self.path))

    @property
    def is_video(self) -> bool:
        if self.is_folder or (self.path and is_image(file_of(self.path))):
            return False
        return is_video(self.path or "") or starts_video(self.head)

    @property
    def is_folder(self) -> bool:
        return self.path is not None and os.path.isdir(self.path)

    @property
    def is_store(self) -> bool:
        if self.is_folder:
            return os.path.isfile(os.path.join(self.name, "zarr.json"))
        if self.path and (is_image(file_of(self.path)) or is_video(self.path)):
            return False
        return self.head.startswith(b"PK\x03\x04")

    @cached_property
    def stream(self) -> io.BufferedReader:
        if self.path is not None:
            return open(self.path, "rb")
        if sys.stdin is None or sys.stdin.isatty():
            raise UsageError(f"expected {self.expected}, by name or on standard input")
        assert isinstance(sys.stdin.buffer, io.BufferedReader)
        return sys.stdin.buffer

    @cached_property
    def head(self) -> bytes:
        """The first bytes, left in place for whoever reads on."""
        if self.path and os.path.isfile(self.path):  # thousands of inputs must not all stay open
            with open(self.path, "rb") as stream:
                head = stream.read(HEAD)
        else:
            head = self.stream.peek(HEAD)
        if not head:
            raise InputError(f"{self.name}: expected {self.expected}, but it is empty")
        return head

    @property
    def preview(self) -> str:
        return "" if self.is_store else self.head.decode("utf-8-sig", "replace")

    def lines(self) -> Iterator[str]:
        if self.is_folder or self.is_store or self.is_video:
            found = "a store" if self.is_store else "a folder" if self.is_folder else "a video"
            raise InputError(f"{self.name}: expected {self.expected}, but got {found}")
        try:
            with io.TextIOWrapper(self.stream, "utf-8-sig", newline="") as text:
                yield from text
        except UnicodeDecodeError:
            raise InputError(
                f"{self.name}: expected {self.expected}, but it is not UTF-8 text"
            ) from None

    def resolve(self, written: str) -> str:
        """The path, from the working folder, of a file that this input names."""
        if (file := file_of(written)) != written:
            return self.resolve(file) + written[len(file) :]
        spellings = [written]
        if "\\" in written:
            spellings.append(written.replace("\\", "/"))
        for spelling in spellings:
            beside = tidy(os.path.join(self.folder, spelling)) if self.folder else spelling
            found = [path for path in {beside: 0, spelling: 0} if os.path.exists(path)]
            if len(found) == 2 and not os.path.samefile(*found):
                raise InputError(f"{self.name}: {written} could be {beside} or ./{spelling}")
            if found:
                return found[-1]
        return beside


def tidy(path: str) -> str:
    """`normpath`, except where a linked folder makes that another file."""
    short = os.path.normpath(path)
    return path if ".." in path and os.path.realpath(path) != os.path.realpath(short) else short


def rebaser(output: str | None) -> Callable[[str], str]:
    """A function that spells paths from the working folder as seen from the file written."""
    if output is None or output == "-" or (os.path.exists(output) and not os.path.isfile(output)):
        return str
    start = os.path.realpath(os.path.dirname(output))
    if start == os.getcwd():
        return str

    @lru_cache
    def route(folder: str) -> str:
        try:
            path = os.path.relpath(os.path.realpath(folder), start)
        except ValueError:  # on Windows, no relative path leads to another drive
            return os.path.realpath(folder)
        return "" if path == os.curdir else path

    def rebase(name: str) -> str:
        folder, file = os.path.split(name)
        return name if os.path.isabs(name) or name == PIPED else os.path.join(route(folder), file)

    return rebase
