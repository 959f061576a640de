"""The ways to name images: files, folders, lists, standard input and stores."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from texkit.base.errors import InputError
from texkit.base.types import Array, Size
from texkit.geometry.boxes import ABSURD, Box
from texkit.geometry.cropping import cut_box
from texkit.io import guard, images, video
from texkit.io.decoders import MAX_PIXELS
from texkit.io.images import BadImage
from texkit.io.inputs import Input, Reading
from texkit.io.listing import list_images, look_ahead
from texkit.io.regions import file_of, page_name, split_page, split_region
from texkit.io.suffixes import is_video

if TYPE_CHECKING:
    from texkit.io.store import Store

AHEAD = 20_000  # names that are searched for files with frames
PATIENCE = 0.25  # seconds for which a list on a pipe is searched


@dataclass(frozen=True)
class Source:
    """A named image: a file yet to be read, or pixels from a store, a video or a program."""

    name: str
    pixels: Array | None = None
    frame: int | None = None
    original: Size | None = None  # the size of what the name stands for, if the pixels are resized
    folder: str = field(default_factory=os.getcwd)  # a remote worker has one of its own
    fault: BadImage | None = None  # why the rest of a file's frames could not be decoded

    def __post_init__(self) -> None:
        if self.pixels is None:  # here, since the reading may be done by another machine
            guard.reads(file_of(self.name))

    def place(self) -> tuple[str, int | None]:
        return self.name, self.frame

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
        """(h, w) bytes; or (h, w, 3), if there is colour and that is wanted."""
        if self.fault:
            raise self.fault
        whole, region = split_region(self.name)
        if (pixels := self.pixels) is not None:
            if pixels.ndim == 3 and not colour:
                pixels = np.array(Image.fromarray(pixels).convert("L"))
        elif region:
            photo = replace(self, name=whole).read(colour)
            pixels = cut_box(photo, self._usable(region, photo.shape[1::-1]), size or region.size)
        else:
            file, page = split_page(self.path)
            pixels = images.read_image(file, colour, page)
        return images.resize(pixels, size) if size else pixels

    def peek(self) -> tuple[Size, bool]:
        """The size of the pixels, and whether they have colour."""
        if self.pixels is not None:
            return (self.pixels.shape[1], self.pixels.shape[0]), self.pixels.ndim == 3
        size, colour = images.peek(file_of(self.path))
        whole, region = split_region(self.name)
        if region:
            size = self._usable(region, replace(self, name=whole).peek()[0]).size
        return size, colour

    def _usable(self, region: Box, size: Size) -> Box:
        (x, y, w, h), (width, height) = region[:4], size
        if not (w > 0 and h > 0):
            raise BadImage(f"{self.name}: the box has no area")
        if x >= width or y >= height or x + w <= 0 or y + h <= 0:
            raise BadImage(f"{self.name}: the box lies outside the image")
        if max(w, h) > ABSURD * max(size) or w * h > MAX_PIXELS:
            raise BadImage(f"{self.name}: the box is far larger than the image")
        return region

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


def find_images(inputs: Iterable[Input]) -> Iterator[Source]:
    """Every image of the inputs, in order, for a tool that takes one picture from a file."""
    for source, name in _entries(inputs):
        if name is None and source.is_store:
            yield from _patches(source)
        elif name is None:
            raise InputError(f"{source.name}: expected images, but got a video")
        elif is_video(name):
            raise InputError(f"{source.name}: expected images, but it lists the video {name}")
        else:
            yield Source(name)


@dataclass(frozen=True)
class Frames:
    sources: Iterator[Source]
    numbered: bool  # whether any has a frame's number, so that a table needs a column for it


def find_frames(inputs: Sequence[Input], colour: bool) -> Frames:
    """Every image of the inputs, and every frame of their videos, animations and pages.

    A table's header comes before its rows, so this looks ahead for files with frames. One that
    turns up later still, when there is no column for them, has the numbers in its names.
    """
    entries = ((source, name, _has_frames(source, name)) for source, name in _entries(inputs))
    live = any(source.is_pipe for source in inputs)
    seen, rest = look_ahead(entries, itemgetter(2), AHEAD, PATIENCE if live else None)
    numbered = any(has_frames for *_, has_frames in seen)

    def sources() -> Iterator[Source]:
        for source, name, has_frames in chain(seen, rest):
            if has_frames:
                yield from _frames(source, name, colour, numbered)
            elif name is None:
                yield from _patches(source)
            else:
                yield Source(name)

    return Frames(sources(), numbered)


def store_of(source: Input) -> "Store":
    """The store that an input holds. It is opened once, since a pipe cannot be read again."""
    from texkit.io.store import Store

    source.opened = source.opened or Store(source)
    return source.opened


def histories(inputs: Iterable[Input]) -> list[Any]:
    """The history of each input that is a store."""
    return [store_of(source).history for source in inputs if source.is_store]


def _entries(inputs: Iterable[Input]) -> Iterator[tuple[Input, str | None]]:
    """Each input with each file that it names; with None if it is a store or a video itself."""
    for source in inputs:
        if source.is_store or source.is_video:
            yield source, None
        else:
            yield from ((source, name) for name in list_images(source))


def _has_frames(source: Input, name: str | None) -> bool:
    return source.is_video if name is None else is_video(name) or images.has_pages(name)


def _patches(source: Input) -> Iterator[Source]:
    from texkit.io.batches import read_patches

    for name, pixels, size in read_patches(store_of(source).of_kind("patches")):
        yield Source(name, pixels, original=size)


def _frames(source: Input, file: str | None, colour: bool, numbered: bool) -> Iterator[Source]:
    """They are decoded here, in order, since each may build on the one before."""
    name = file or source.path or video.PIPED
    if file is None and source.is_pipe:
        frames = (frame.pixels for frame in video.read_stream(source.stream, source.name, colour))
    elif images.is_image(name):
        frames = (page for page in images.read_pages(name, colour))
    else:
        frames = (frame.pixels for frame in video.read_video(name, colour))
    try:
        for number, pixels in enumerate(frames):
            yield (
                Source(name, pixels, number)
                if numbered
                else Source(page_name(name, number), pixels)
            )
    except BadImage as fault:
        yield Source(name, fault=fault)


def size_if_present(name: str) -> Size | None:
    """An image's size, for work that can do without the image."""
    try:
        return Source(name).peek()[0]
    except BadImage:
        return None
