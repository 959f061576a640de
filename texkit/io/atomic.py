"""Outputs that appear whole or not at all, and take the place of nothing that is the user's."""

import glob
import io
import mmap
import os
import shutil
import sys
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO
from uuid import uuid4

from texkit.base.errors import InputError
from texkit.io import guard
from texkit.io.suffixes import is_picture

SIGNATURE = "Drawn by texkit"  # in the metadata of every picture that we write


@contextmanager
def new_file(target: str | Path | None) -> Iterator[IO[bytes]]:
    """A file that takes the target's place on success. No target, or `-`, is standard output."""
    if target in (None, "-"):
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    assert target is not None
    if os.path.isdir(target):
        raise InputError(f"{target}: is a folder, but a file is to be written")
    if os.path.exists(target) and not os.path.isfile(target):  # a device or a named pipe
        with open(target, "wb") as stream:
            yield stream
        return
    guard.writes(target)
    # Searching a folder for leftovers at each of its files would take quadratic time.
    with draft_of(target, tidy=not guard.is_one_of_many(str(target))) as (path, draft):
        with open(draft, "wb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        guard.check(target)
        os.replace(draft, path)


@contextmanager
def new_text(target: str | Path | None) -> Iterator[IO[str]]:
    check_text(target)
    with new_file(target) as stream:
        text = io.TextIOWrapper(stream, "utf-8", newline="", write_through=True)
        try:
            yield text
        finally:
            with suppress(OSError):  # `new_file` meets the same error, and reports it
                text.detach()


def check_text(target: str | Path | None) -> None:
    """Refuse to put text in the place of a picture or a store."""
    if _has_content(target) and (is_picture(str(target)) or zipfile.is_zipfile(str(target))):
        raise InputError(f"{target}: is a picture or a store, so it will not be replaced")


@contextmanager
def new_picture(target: str | Path | None) -> Iterator[IO[bytes]]:
    """A file for a picture, which must carry `SIGNATURE` if a later run is to replace it."""
    check_picture(target)
    with new_file(target) as stream:
        yield stream


def check_picture(target: str | Path | None) -> None:
    """Refuse to put a picture in the place of anything but an earlier one of ours."""
    if _has_content(target):
        guard.check(str(target))
        if not is_signed(str(target)):
            raise InputError(f"{target}: texkit did not draw it, so it will not be replaced")


def is_signed(path: str) -> bool:
    if not _has_content(path):
        return False
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content.find(SIGNATURE.encode()) >= 0


def _has_content(target: str | Path | None) -> bool:
    name = str(target or "-")
    return name != "-" and os.path.isfile(name) and os.path.getsize(name) > 0


@contextmanager
def new_folder(target: str | Path) -> Iterator[Path]:
    """A folder that takes the target's place on success, by two renames."""
    recover(target)
    guard.writes(target)
    with draft_of(target) as (path, draft):
        draft.mkdir()
        yield draft
        guard.check(target)
        os.utime(draft)
        if path.exists():
            path.rename(_aside(path))
        try:
            draft.rename(path)
        finally:
            recover(path)


def recover(target: str | Path) -> None:
    """Finish or undo a swap of folders that was killed between its two renames."""
    path = Path(os.path.realpath(target))
    if path.name and _aside(path).exists():
        if path.exists():
            _discard(_aside(path), path)
        else:
            _aside(path).rename(path)


def _aside(path: Path) -> Path:
    return path.with_name(f".{path.name}.old")


def _scratch(path: Path) -> Path:
    return path.with_name(f".{path.name}.{uuid4().hex[:8]}.partial")


def _discard(leftover: Path, path: Path) -> None:
    # Renamed first, so that nothing can mistake it, half deleted, for something whole.
    with suppress(FileNotFoundError):
        doomed = leftover.rename(_scratch(path))
        if doomed.is_dir():
            shutil.rmtree(doomed)
        else:
            doomed.unlink()


@contextmanager
def draft_of(target: str | Path, tidy: bool = True) -> Iterator[tuple[Path, Path]]:
    """The target's real path, and a hidden one beside it that is cleared afterwards.

    `tidy` first removes the drafts that killed runs have left.
    """
    path = Path(os.path.realpath(target))
    draft = _scratch(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        leftovers = path.parent.glob(f".{glob.escape(path.name)}.{'?' * 8}.partial") if tidy else ()
        for leftover in leftovers:
            _discard(leftover, path)
        yield path, draft
    except OSError as error:
        if error.errno and (error.filename is None or draft.name in str(error.filename)):
            raise OSError(error.errno, error.strerror, str(target)) from None
        raise
    finally:
        with suppress(OSError):
            _discard(draft, path)
