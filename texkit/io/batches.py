"""Stores that hold a stream of named images: patches, and pyramids."""

from collections.abc import Iterator
from dataclasses import asdict
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np

from texkit.base.errors import InputError
from texkit.base.parallel import batched
from texkit.base.types import Array, Size
from texkit.io.store import Store
from texkit.io.writer import Writer

if TYPE_CHECKING:
    from texkit.features.pyramid import Pyramids, Transform

BATCH_PIXELS = 1 << 16


def write_patch(writer: Writer, name: str, pixels: Array, original: Size) -> None:
    writer.append("names", np.array([name], "T"))
    writer.append("sizes", np.array([original]))
    writer.append("pixels", pixels[None])


def read_patches(store: Store) -> Iterator[tuple[str, Array, Size]]:
    take, names, sizes = store.stream("pixels"), store.read("names"), store.read("sizes")
    for name, (width, height) in zip(names.tolist(), sizes.tolist(), strict=True):
        yield name, take(1)[0], (width, height)


def write_pyramids(writer: Writer, names: list[str], pyramids: "Pyramids") -> None:
    writer.settings = {"transform": asdict(pyramids.transform)}
    writer.append("names", np.array(names, "T"))
    writer.append("sizes", np.tile(pyramids.size, (len(names), 1)))
    for depth, level in enumerate(pyramids.levels):
        writer.append(f"level{depth}", level.ravel())


def read_transform(store: Store) -> "Transform":
    from texkit.features.pyramid import Transform

    return Transform(**Transform.completed(store.settings["transform"]))


def read_pyramids(store: Store) -> Iterator[tuple[list[str], "Pyramids"]]:
    """The pyramids in order, in batches of one size."""
    from texkit.features.pyramid import Pyramids

    transform = read_transform(store)
    takers = [store.stream(f"level{depth}") for depth in range(transform.scales + 1)]
    rows = zip(store.read("sizes").tolist(), store.read("names").tolist(), strict=True)
    for (width, height), run in groupby(rows, lambda row: row[0]):
        for names in batched((name for _, name in run), max(BATCH_PIXELS // (width * height), 1)):
            levels = []
            for depth, (take, bands) in enumerate(zip(takers, transform.bands, strict=True)):
                shape = len(names), bands, -(-height >> depth), -(-width >> depth)
                levels.append(take(int(np.prod(shape))).reshape(shape))
            yield names, Pyramids(transform, levels)


def uniform_size(*stores: Store) -> Size | None:
    """The size of the images in stores of pyramids, if they all have the same."""
    sizes = {(w, h) for store in stores for w, h in np.unique(store.read("sizes"), axis=0).tolist()}
    return sizes.pop() if len(sizes) == 1 else None


def count_pixels(store: Store) -> int:
    pixels = store.read("sizes").prod(1, dtype=float).sum()
    if pixels * read_transform(store).bands[0] != store.arrays["level0"].size:
        raise InputError(f"{store.name}: the store is damaged (its sizes do not fit its pyramids)")
    return int(pixels)


def read_vectors(store: Store) -> Array:
    """All the parent vectors of a store of pyramids: image by image, row by row."""
    vectors = np.empty((count_pixels(store), read_transform(store).components), np.float32)
    first = 0
    for _, pyramids in read_pyramids(store):
        last = first + len(pyramids) * pyramids.area
        vectors[first:last], first = pyramids.parent_vectors(), last
    return vectors


def chain_pyramids(stores: list[Store]) -> Iterator["Pyramids"]:
    return (pyramids for store in stores for _, pyramids in read_pyramids(store))
