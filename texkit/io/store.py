"""Stores: zarr v3 groups, as folders or as uncompressed zips that can travel down a pipe."""

import errno
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
import zarr
from zarr.buffer.cpu import Buffer
from zarr.storage import MemoryStore

from texkit.base.errors import InputError
from texkit.base.types import Array
from texkit.io import atomic
from texkit.io.inputs import Input

# The version of each kind that this release writes. `Record.upgrade` reads the earlier ones.
VERSIONS = {
    "patches": 1,
    "pyramids": 1,
    "clusters": 2,
    "texture-model": 2,
    "parzen-model": 2,
    "ranking": 1,
    "rank-model": 2,
    "detector": 2,
    "detectors": 1,
    "network": 1,
    "normal-model": 1,
    "heat-maps": 1,
}
ROOT = "zarr.json"
CHUNK_BYTES = 1 << 22
# What one wrong byte makes zipfile raise: it may read as encryption, a codec or an offset.
ZIP_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)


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
            self.version, self.kind = attributes["texkit_format"], attributes["kind"]
            if self.kind not in VERSIONS:
                raise InputError(f"{self.name}: is a store of {self.kind}, from a newer texkit")
            if self.version > (newest := VERSIONS[self.kind]):
                raise InputError(
                    f"{self.name}: has format {self.version}, but this texkit reads up to {newest}"
                )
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
        if f"{name}/{ROOT}" not in self._files.sizes:
            raise ValueError(f"it lacks {name}")
        array = zarr.open_array(self._zarr, path=name, mode="r", zarr_format=3)
        # zarr would fill absent chunks with zeros, and allocate whatever shape is declared.
        sizes = [size for key, size in self._files.sizes.items() if key.startswith(f"{name}/c")]
        if len(sizes) < array.nchunks or sum(sizes) < array.size:
            raise InputError(f"{self.name}: {name} declares shape {array.shape}, but holds less")
        for place in np.ndindex(array.cdata_shape):
            if (key := f"{name}/{array.metadata.encode_chunk_key(place)}") not in self._files.sizes:
                raise ValueError(f"it lacks {key}")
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
        except (*ZIP_DAMAGE, KeyError, TypeError, AttributeError, OverflowError) as error:
            if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
                raise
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
