"""Outputs that appear whole or not at all."""

import glob
import io
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO
from uuid import uuid4

from texkit.base.errors import InputError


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
    with _draft(target) as (path, draft):
        with open(draft, "wb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(draft, path)


@contextmanager
def new_text(target: str | Path | None) -> Iterator[IO[str]]:
    with new_file(target) as stream:
        text = io.TextIOWrapper(stream, "utf-8", newline="", write_through=True)
        try:
            yield text
        finally:
            with suppress(OSError):  # `new_file` meets the same error, and reports it
                text.detach()


@contextmanager
def new_folder(target: str | Path) -> Iterator[Path]:
    """A folder that takes the target's place on success, by two renames."""
    recover(target)
    with _draft(target) as (path, draft):
        draft.mkdir()
        yield draft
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
def _draft(target: str | Path) -> Iterator[tuple[Path, Path]]:
    path = Path(os.path.realpath(target))
    draft = _scratch(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        for leftover in path.parent.glob(f".{glob.escape(path.name)}.{'?' * 8}.partial"):
            _discard(leftover, path)
        yield path, draft
    except OSError as error:
        if error.errno and (error.filename is None or draft.name in str(error.filename)):
            raise OSError(error.errno, error.strerror, str(target)) from None
        raise
    finally:
        with suppress(OSError):
            _discard(draft, path)
