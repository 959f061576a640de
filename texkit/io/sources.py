"""The ways to name images: files, folders, lists, standard input and stores."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from texkit.base.errors import InputError
from texkit.base.types import Array, Size
from texkit.geometry.boxes import Box
from texkit.geometry.cropping import cut_box
from texkit.io import images, tables, video
from texkit.io.folders import walk
from texkit.io.formats.annotations import holds_boxes, read_boxes
from texkit.io.images import BadImage
from texkit.io.inputs import Input, Reading
from texkit.io.regions import file_of, split_region

if TYPE_CHECKING:
    from texkit.io.store import Store


@dataclass(frozen=True)
class Source:
    """A named image: a file yet to be read, or pixels from a store, a video or a program."""

    name: str
    pixels: Array | None = None
    frame: int | None = None
    original: Size | None = None  # the size of what the name stands for, if the pixels are resized
    folder: str = field(default_factory=os.getcwd)  # a remote worker has one of its own

    @property
    def path(self) -> str:
        return self.name if self.folder == os.getcwd() else os.path.join(self.folder, self.name)

    @property
    def weight(self) -> int:
        """Its bytes: a guide to the work that it makes, which costs no reading."""
        try:
            return os.path.getsize(file_of(self.name)) if self.pixels is None else self.pixels.size
        except OSError:  # reading will name the cause
            return 0

    def read(self, colour: bool = True, size: Size | None = None) -> Array:
        whole, region = split_region(self.name)
        if (pixels := self.pixels) is not None:
            if pixels.ndim == 3 and not colour:
                pixels = np.array(Image.fromarray(pixels).convert("L"))
        elif region:
            pixels = cut_box(replace(self, name=whole).read(colour), region, size or region.size)
        else:
            pixels = images.read_image(self.path, colour)
        return images.resize(pixels, size) if size else pixels

    def peek(self) -> tuple[Size, bool]:
        """The size of the pixels, and whether they have colour."""
        if self.pixels is not None:
            return (self.pixels.shape[1], self.pixels.shape[0]), self.pixels.ndim == 3
        size, colour = images.peek(file_of(self.path))
        return region.size if (region := split_region(self.name)[1]) else size, colour

    def on_original(self, boxes: list[Box]) -> list[Box]:
        """Boxes on the pixels, as boxes on the image that the name stands for."""
        if self.original is None:
            return boxes
        sx, sy = np.divide(self.original, self.peek()[0]).tolist()
        return [box.scaled(sx, sy) for box in boxes]


def open_inputs(
    names: Sequence[str] | None, expected: str = "images", reading: Reading | None = None
) -> list[Input]:
    """No names at all stand for standard input."""
    return [Input(name, expected, reading) for name in names or ["-"]]


def find_images(inputs: Iterable[Input], frames: str | None = None) -> Iterator[Source]:
    """Every image of the inputs, in order. `frames` admits videos, as "grey" or "colour"."""
    for source in inputs:
        if not (found := _some(_images(source, frames))):
            raise InputError(f"{source.name}: expected images, but found none")
        yield from found


def _some(items: Iterator[Any]) -> Iterator[Any] | None:
    """The same items, or None if there are none."""
    return next((chain([first], items) for first in items), None)


def store_of(source: Input) -> "Store":
    """The store that an input holds. It is opened once, since a pipe cannot be read again."""
    from texkit.io.store import Store

    source.opened = source.opened or Store(source)
    return source.opened


def histories(inputs: Iterable[Input]) -> list[Any]:
    """The history of each input that is a store."""
    return [store_of(source).history for source in inputs if source.is_store]


def _images(source: Input, frames: str | None) -> Iterator[Source]:
    if source.path and video.is_video(source.path) and not source.is_folder:
        if not frames:
            raise InputError(f"{source.name}: expected images, but got a video")
        for number, pixels in enumerate(video.read_frames(source.path, frames == "colour")):
            yield Source(source.path, pixels, number)
    elif source.path and images.is_image(file_of(source.path)) and not source.is_folder:
        yield Source(source.path)
    elif source.is_store:
        from texkit.io.batches import read_patches

        for name, pixels, size in read_patches(store_of(source).of_kind("patches")):
            yield Source(name, pixels, original=size)
    elif source.is_folder and (paths := _some(filter(images.is_image, walk(source.name)))):
        yield from map(Source, paths)
    else:
        for path in _listed(source):
            # `find photos` lists the folders and the clutter too.
            if os.path.basename(path).startswith(".") or os.path.isdir(path):
                continue
            if images.is_image(file_of(path)):
                yield Source(path)
            elif video.is_video(path):
                raise InputError(
                    f"{source.name}: lists the video {path}; name it to tk-scan itself"
                )
            elif not os.path.exists(path):
                raise InputError(f"{source.name}: lists {path}, which does not exist")


def _listed(source: Input) -> Iterable[str]:
    if holds_boxes(source):
        return dict.fromkeys(photo.name for photo in read_boxes([source], skip_bad=True))
    return [] if source.is_folder else tables.read_list(source)


def size_if_present(name: str) -> Size | None:
    """An image's size, for work that can do without the image."""
    try:
        return Source(name).peek()[0]
    except BadImage:
        return None
