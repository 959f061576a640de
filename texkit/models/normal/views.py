"""The ways in which an image is looked at: a filter bank at a scale, tile by tile."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PIL import Image

from texkit.base.types import Array, Size
from texkit.features.banks import FilterBank, Level
from texkit.geometry.warp import Mipmap
from texkit.models.normal.clusters import Places
from texkit.models.normal.framing import Framing
from texkit.scanning.tiling import Tile

STRIDE = 8  # pixels of a view from one place to the next
PARENT_STRIDE = 16
OVERVIEW = 256  # the extent of an image in its coarsest view
LARGEST_ENLARGEMENT = 2.0
SCALE_STEP = 3.0  # between the views of a large image
TILE = 640  # pixels of a view each way, at most, before the margins
MARGIN = 64  # what a tile sees of its neighbours; a multiple of every stride


Span = tuple[int, int, slice]  # of a tile along one side: first pixel, pixels, and core


class Piece(NamedTuple):
    """One tile of a view, in the view's pixels."""

    left: int
    top: int
    size: Size
    core: tuple[slice, slice]  # the rows and columns of its places that no other tile gives

    @property
    def region(self) -> tuple[slice, ...]:
        """Where its core lies among all the places of the view."""
        offsets = math.ceil(self.top / STRIDE), math.ceil(self.left / STRIDE)
        return tuple(
            slice(span.start + offset, span.stop + offset)
            for span, offset in zip(self.core, offsets, strict=True)
        )


class Turn(NamedTuple):
    quarters: int  # which lose nothing
    angle: float = 0.0  # further degrees, within the same frame


UNTURNED = Turn(0)


@dataclass(frozen=True)
class View:
    learned: bool  # which bank: the learned filters, or the steerable pyramid
    scale: float  # its pixels to a pixel of the good images

    def components(self, bank: FilterBank, pixels: Array) -> int:
        return parent_vectors(bank, self, pixels).shape[2]


def choose_views(framing: Framing, learned: bool) -> list[View]:
    """The steerable pyramid sees the detail. The learned filters see the whole, and on a large
    image the scales between; without them, the pyramid takes those that it does not reach."""
    scales = [min(OVERVIEW / framing.extent, LARGEST_ENLARGEMENT)]
    # A surface is its finest detail. On a part, that is mostly glints and dust.
    finest = min(max(scales[0], 0.5), 1.0) if framing.part else 1.0
    while scales[-1] * SCALE_STEP <= 0.5:
        scales.append(scales[-1] * SCALE_STEP)
    coarser = [View(learned, scale) for scale in scales if learned or scale <= finest / 2]
    return [View(False, finest), *coarser]


class Canvas:
    """One photo as one view sees it."""

    def __init__(self, photo: Mipmap, framing: Framing, view: View, gain: float) -> None:
        self.photo, self.framing, self.view, self.gain = photo, framing, view, gain
        self.scale = view.scale * framing.zoom(photo.size)
        width, height = (max(round(side * self.scale), 1) for side in photo.size)
        self.shape = -(-height // STRIDE), -(-width // STRIDE)  # in places
        self.step = STRIDE / self.scale  # pixels of the photo from one place to the next
        self.cover = np.outer(_cover(height), _cover(width))  # how much of each place is on it
        self.pieces = [
            Piece(left, top, (across, down), (rows, columns))
            for top, down, rows in self._spans(height)
            for left, across, columns in self._spans(width)
        ]

    def _spans(self, length: int) -> list[Span]:
        """Filters feel the edge, and must find it where they did on the good images.

        So they get a whole number of strides. A part's background is drawn out for that. A
        surface's last few pixels get a tile of their own, from the steerable pyramid alone.
        """
        rest = length % PARENT_STRIDE
        if self.framing.part or length < PARENT_STRIDE:
            return _tiles(length, length + -length % PARENT_STRIDE)
        spans = _tiles(length, length - rest)
        if rest and not self.view.learned:
            size = min(MARGIN + PARENT_STRIDE, length - rest)
            places = size // STRIDE
            spans.append((length - size, size, slice(places - math.ceil(rest / STRIDE), places)))
        return spans

    def pixels(self, piece: Piece, angle: float = 0.0) -> Array:
        """(h, w) grey or (h, w, 3) RGB bytes, at the common exposure."""
        step, colour = 1 / self.scale, self.framing.colour
        centre = (piece.left + piece.size[0] / 2) * step, (piece.top + piece.size[1] / 2) * step
        planes = Tile(centre, piece.size, (step, step), angle).cut(self.photo, 3 if colour else 1)
        pixels = planes[0]
        if colour:
            merged = Image.merge("YCbCr", [Image.fromarray(plane) for plane in planes])
            pixels = np.asarray(merged.convert("RGB"))
        return np.minimum(pixels * np.float32(self.gain) + 0.5, 255).astype(np.uint8)

    def places(self, piece: Piece, bank: FilterBank, turn: Turn = UNTURNED) -> Places:
        """Those of a piece's core, row by row; or those of a turned copy."""
        quarters, angle = turn
        vectors = parent_vectors(bank, self.view, np.rot90(self.pixels(piece, angle), quarters))
        vectors = np.rot90(vectors, -quarters)[piece.core]
        offsets = (np.mgrid[piece.region].reshape(2, -1).T + 0.5) / self.shape - 0.5
        for _ in range(quarters):
            offsets = offsets[:, ::-1] * (-1, 1)
        positions = (offsets * self.framing.aligned).astype(np.float32)
        return Places(vectors.reshape(len(positions), -1), positions)

    def join(self, parts: Iterable[Array]) -> Array:
        """(rows, columns, ...) from the (places, ...) values of each piece; else zeros."""
        whole = None
        for piece, values in zip(self.pieces, parts, strict=True):
            if whole is None:
                whole = np.zeros((*self.shape, *values.shape[1:]), values.dtype)
            whole[piece.region] = values.reshape(whole[piece.region].shape)
        return np.asarray(whole)


def _cover(length: int) -> Array:
    middles = np.arange(0, length, STRIDE, dtype=np.float32)
    return (np.minimum(middles + STRIDE / 2, length) - (middles - STRIDE / 2).clip(0)) / STRIDE


def _tiles(length: int, filtered: int) -> list[Span]:
    """Along one side, of which so many pixels are filtered."""
    length = min(length, filtered)
    core = math.ceil(length / math.ceil(length / TILE) / MARGIN) * MARGIN
    spans = []
    for start in range(0, length, core):
        first, stop = max(start - MARGIN, 0), min(start + core, length)
        places = slice((start - first) // STRIDE, -(-(stop - first) // STRIDE))
        spans.append((first, min(stop + MARGIN, filtered) - first, places))
    return spans


def parent_vectors(bank: FilterBank, view: View, pixels: Array) -> Array:
    """(rows, columns, components): each place's responses, and those above it (eq. 3.1)."""
    vectors = _with_parents([level for level in bank.levels(pixels) if level.stride >= STRIDE])
    if view.learned:  # which filters respond matters more than how strongly
        vectors /= np.sqrt(np.einsum("yxc,yxc->yx", vectors, vectors) + 1e-9)[..., None]
    return vectors


def _with_parents(levels: Sequence[Level]) -> Array:
    """A place between two parents takes their mean."""
    fine, coarse = (level.responses for level in levels)
    rows, columns, own = fine.shape
    vectors = np.empty((2 * len(coarse), 2 * coarse.shape[1], own + coarse.shape[2]), np.float32)
    parents = vectors[..., own:]
    parents[::2, ::2] = coarse
    parents[::2, 1:-1:2] = (coarse[:, :-1] + coarse[:, 1:]) / 2
    parents[::2, -1] = coarse[:, -1]
    parents[1:-1:2] = (parents[:-2:2] + parents[2::2]) / 2
    parents[-1] = parents[-2]
    vectors[:rows, :columns, :own] = fine
    return vectors[:rows, :columns]
