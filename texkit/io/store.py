"""Stores: zarr v3 groups, as folders or as uncompressed zips that can travel down a pipe."""

import os
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
import zarr
from zarr.buffer.cpu import Buffer
from zarr.storage import MemoryStore

from texkit.errors import InputError
from texkit.io import atomic
from texkit.io.inputs import Input
from texkit.types import Array

FORMAT = 1
ROOT = "zarr.json"
CHUNK_BYTES = 1 << 22

Sink = Callable[[str, bytes], None]


class Store:
    """A store opened for reading."""

    def __init__(self, source: Input | str | Path | None, *kinds: str) -> None:
        expected = f"a store of {' or '.join(kinds)}" if kinds else "a store"
        source = source if isinstance(source, Input) else Input(source, expected)
        self.name = source.name
        if source.path:
            atomic.recover(source.path)
        if not source.is_store:
            found = "a plain folder" if source.is_folder else "another kind of file"
            raise InputError(f"{self.name}: expected {expected}, but got {found}")
        with self._checked():
            self._files = _Folder(source.name) if source.is_folder else _Zip(source.stream)
            self._zarr = MemoryStore(self._files, read_only=True)  # type: ignore[arg-type]
            attributes: Any = zarr.open_group(self._zarr, mode="r", zarr_format=3).attrs
            if "texkit_format" not in attributes:
                raise InputError(f"{self.name}: expected {expected}, but got other zarr data")
            if (version := attributes["texkit_format"]) > FORMAT:
                raise InputError(
                    f"{self.name}: has format {version}, but this texkit reads up to {FORMAT}"
                )
            self.version, self.kind = version, attributes["kind"]
            self.settings, self.history = attributes["settings"], attributes["history"]
            self.arrays = {name: self._open(name) for name in attributes["arrays"]}
        if kinds:
            self.of_kind(*kinds)

    def of_kind(self, *kinds: str) -> "Store":
        if self.kind not in kinds:
            expected = " or ".join(kinds)
            raise InputError(
                f"{self.name}: expected a store of {expected}, but got one of {self.kind}"
            )
        return self

    def _open(self, name: str) -> Any:
        array = zarr.open_array(self._zarr, path=name, mode="r", zarr_format=3)
        # zarr would fill absent chunks with zeros, and allocate whatever shape is declared.
        sizes = [size for key, size in self._files.sizes.items() if key.startswith(f"{name}/c")]
        if len(sizes) < array.nchunks or sum(sizes) < array.size:
            raise InputError(f"{self.name}: {name} declares shape {array.shape}, but holds less")
        return array

    def read(self, name: str, rows: slice = slice(None)) -> Array:
        with self._checked():
            return np.asarray(self.arrays[name][rows])

    def stream(self, name: str) -> Callable[[int], Array]:
        """A function that returns the array's next so many rows, reading each chunk once."""
        chunk = self.arrays[name].chunks[0]
        held, position = self.read(name, slice(0)), 0

        def take(count: int) -> Array:
            nonlocal held, position
            if count > len(held):
                end = position + -(-(count - len(held)) // chunk) * chunk
                held, position = np.concatenate([held, self.read(name, slice(position, end))]), end
            if count > len(held):
                raise InputError(f"{self.name}: {name} is shorter than the store says")
            rows, held = held[:count], held[count:]
            return rows

        return take

    @contextmanager
    def _checked(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except (zipfile.BadZipFile, ValueError, KeyError, TypeError, EOFError) as error:
            raise InputError(f"{self.name}: the store is cut off or damaged ({error})") from None


class _Files(Mapping[str, Buffer]):
    """Files as zarr's store takes them. Its own ZipStore cannot read an unlinked file."""

    sizes: dict[str, int]

    def __iter__(self) -> Iterator[str]:
        return iter(self.sizes)

    def __len__(self) -> int:
        return len(self.sizes)


class _Folder(_Files):
    def __init__(self, path: str) -> None:
        self.root = Path(path)
        files = (file for file in self.root.rglob("*") if file.is_file())
        self.sizes = {f.relative_to(path).as_posix(): f.stat().st_size for f in files}

    def __getitem__(self, key: str) -> Buffer:
        if key not in self.sizes:
            raise KeyError(key)
        return Buffer.from_bytes((self.root / key).read_bytes())


class _Zip(_Files):
    def __init__(self, stream: IO[bytes]) -> None:
        if not stream.seekable():
            spool = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as the store
            shutil.copyfileobj(stream, spool, CHUNK_BYTES)
            stream = spool
        self.zip = zipfile.ZipFile(stream)
        self.sizes = {member.filename: member.file_size for member in self.zip.infolist()}

    def __getitem__(self, key: str) -> Buffer:
        return Buffer.from_bytes(self.zip.read(key))


class Writer:
    """Collects arrays. zarr encodes them in memory, and each whole chunk leaves at once."""

    def __init__(self, sink: Sink) -> None:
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

    def finish(self, kind: str, history: list[dict[str, Any]]) -> None:
        for name in sorted(self._held):
            self._flush(name)
        self._group.attrs.update(
            texkit_format=FORMAT,
            kind=kind,
            settings=self.settings,
            history=history,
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
            return ROOT in archive.namelist()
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
