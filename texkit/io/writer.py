"""Writing stores: to a folder, or to a zip that has the same bytes in a file as in a pipe."""

import os
import re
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
from texkit.io.store import CHUNK_BYTES, ROOT, VERSIONS, ZIP_DAMAGE

Sink = Callable[[str, bytes], None]

# Metadata, chunks, and the litter that file managers leave in any folder that they show.
STORE_FILE = re.compile(r"(.*/)?(zarr\.json|c(/\d+)*|\.DS_Store|\._.*|Thumbs\.db|desktop\.ini)")
# The first member of a zip of ours: streamed, uncompressed, and dated 1980.
ZIP_START = b"PK\x03\x04\x14\x00\x08\x00\x00\x00\x00\x00\x21\x00"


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
    if name != "-":
        _check_replaceable(name)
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
        _check_replaceable(name)  # again, since the work may have taken long


def _check_replaceable(name: str) -> None:
    """A store replaces only a store, and only one that holds nothing of the user's."""
    if os.path.isdir(name):
        root = Path(name, ROOT)
        files = [p.relative_to(name).as_posix() for p in Path(name).rglob("*") if not p.is_dir()]
        if not files:
            return
        metadata = root.read_bytes() if root.is_file() else b""
    elif zipfile.is_zipfile(name):
        try:
            with zipfile.ZipFile(name) as archive:
                files = [member for member in archive.namelist() if not member.endswith("/")]
                metadata = archive.read(ROOT) if ROOT in files else b""
        except ZIP_DAMAGE:
            raise InputError(f"{name}: is a damaged zip, which will not be replaced") from None
    elif not os.path.isfile(name) or _is_cut_off(name):
        return
    else:
        files, metadata = [], b""
    if b"texkit_format" not in metadata:
        raise InputError(f"{name}: exists and is not a store, so it will not be replaced")
    if strangers := sorted(file for file in files if not STORE_FILE.fullmatch(file)):
        raise InputError(
            f"{name}: holds {strangers[0]}, which is no part of a store, so it will not be replaced"
        )


def _is_cut_off(name: str) -> bool:
    """Whether this is what a failed `>` leaves: nothing, or the start of one of our zips."""
    with open(name, "rb") as stream:
        start = stream.read(len(ZIP_START))
    return ZIP_START.startswith(start) and len(start) in (0, len(ZIP_START))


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
