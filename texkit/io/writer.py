"""Writing stores: to a folder, or to a zip that has the same bytes in a file as in a pipe."""

import os
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
import zarr
from zarr.storage import MemoryStore

from texkit.base.errors import InputError
from texkit.base.types import Array
from texkit.io import atomic
from texkit.io.store import CHUNK_BYTES, ROOT, VERSIONS

Sink = Callable[[str, bytes], None]


class Writer:
    """Collects arrays. zarr encodes them in memory, and each whole chunk leaves at once."""

    def __init__(self, sink: Sink, kind: str, history: Iterable[dict[str, Any]]) -> None:
        self.kind, self.history = kind, list(history)
        self.settings: dict[str, Any] = {}
        self.arrays: dict[str, Any] = {}
        self._sink, self._files = sink, dict[str, Any]()
        self._group = zarr.create_group(MemoryStore(self._files))
        self._held: dict[str, list[Array]] = {}
        self._bytes: dict[str, int] = {}

    def append(self, name: str, rows: Array) -> None:
        self._held.setdefault(name, []).append(rows)
        self._bytes[name] = self._bytes.get(name, 0) + rows.nbytes
        if self._bytes[name] > CHUNK_BYTES:
            self._flush(name, chunk=max(CHUNK_BYTES // rows[:1].nbytes, 1))

    def _flush(self, name: str, chunk: int = 0) -> None:
        rows = np.concatenate(self._held[name])
        if name not in self.arrays:
            self.arrays[name] = self._group.create_array(
                name,
                shape=(0, *rows.shape[1:]),
                chunks=tuple(max(n, 1) for n in (chunk or len(rows), *rows.shape[1:])),
                dtype=str if rows.dtype.kind == "T" else rows.dtype,
                compressors=None,
                config={"write_empty_chunks": True},
            )
        array = self.arrays[name]
        ready = len(rows) // chunk * chunk if chunk else len(rows)
        for start in range(0, ready, array.chunks[0]):
            array.append(rows[start : start + array.chunks[0]])
            self._drain(lambda key: not key.endswith(ROOT))
        self._held[name], self._bytes[name] = [rows[ready:].copy()], rows[ready:].nbytes

    def _drain(self, wanted: Callable[[str], bool]) -> None:
        for key in sorted(filter(wanted, self._files)):
            self._sink(key, self._files.pop(key).to_bytes())

    def finish(self) -> None:
        for name in sorted(self._held):
            self._flush(name)
        self._group.attrs.update(
            texkit_format=VERSIONS[self.kind],
            kind=self.kind,
            settings=self.settings,
            history=self.history,
            arrays=sorted(self.arrays),
        )
        self._drain(lambda key: key != ROOT)
        self._drain(bool)  # the root comes last: without it, nothing reads as a store


@contextmanager
def open_sink(target: str | Path | None) -> Iterator[Sink]:
    """Where a store's files go: a zip for a `.zip`, a device or standard output; else a folder."""
    name = str(target or "-")
    ordinary = os.path.isdir(name) or os.path.isfile(name)
    if ordinary and not _replaceable(name):
        raise InputError(f"{name}: exists and is not a store, so it will not be replaced")
    if name == "-" or name.endswith(".zip") or (os.path.exists(name) and not os.path.isdir(name)):
        with atomic.new_file(name) as stream, _zip_sink(stream) as sink:
            yield sink
        return
    with atomic.new_folder(name) as folder:

        def write(key: str, data: bytes) -> None:
            # One level at a time: a draft that another run has tidied away must stay away.
            for parent in reversed(Path(key).parents[:-1]):
                (folder / parent).mkdir(exist_ok=True)
            (folder / key).write_bytes(data)

        yield write


def _replaceable(name: str) -> bool:
    if os.path.isdir(name):
        root = Path(name, ROOT)
        return not os.listdir(name) or (root.is_file() and b"texkit_format" in root.read_bytes())
    if zipfile.is_zipfile(name):
        with zipfile.ZipFile(name) as archive:
            return ROOT in archive.namelist() and b"texkit_format" in archive.read(ROOT)
    with open(name, "rb") as stream:  # what a failed `>` leaves: nothing, or a zip cut off
        return stream.read(2) in (b"", b"PK")


class _OneWay:
    """Hides `seek`, so that a zip has the same bytes in a file as in a pipe."""

    def __init__(self, stream: IO[bytes]) -> None:
        self.write: Callable[[bytes], int] = stream.write

    def flush(self) -> None:
        pass


@contextmanager
def _zip_sink(stream: IO[bytes]) -> Iterator[Sink]:
    out: Any = _OneWay(stream)

    def write(key: str, data: bytes) -> None:
        member = zipfile.ZipInfo(key)  # dated 1980, whenever it is written
        member.create_system, member.external_attr = 3, 0o644 << 16
        archive.writestr(member, data)

    with zipfile.ZipFile(out, "w") as archive:
        try:
            yield write
        except BaseException:
            out.write = len  # ZipFile would close with a valid directory; let that go nowhere
            raise
