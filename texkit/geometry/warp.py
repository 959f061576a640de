"""Resampling a photo at any place, size and angle: scan levels and patches alike."""

import math
from collections.abc import Sequence
from copy import copy
from itertools import accumulate

import numpy as np

from texkit.base import simd
from texkit.base.jit import inline, kernel, plain
from texkit.base.simd import cast, gather_pairs, load, store
from texkit.base.types import Array, Size
from texkit.geometry.detections import Detections

LANES = 16
_STEPS = np.arange(LANES, dtype=np.float32)


class Mipmap:
    """A photo's (planes, h, w) bytes and their successive halvings, in one buffer.

    Bilinear sampling from the nearest halving keeps aliasing low at a fixed cost per pixel.
    """

    def __init__(self, planes: Array) -> None:
        self.planes, height, width = planes.shape
        self.size: Size = (width, height)
        rows, start = [(0, width, height)], planes.size
        while max(width, height) > 1:
            width, height = (width + 1) // 2, (height + 1) // 2
            rows.append((start, width, height))
            start += self.planes * width * height
        self.octaves = np.array([rows])  # (photos, halvings, 3): where each starts, and its size
        self.data = np.empty(start + 2 * LANES, np.uint8)  # reads overrun
        self.data[: planes.size] = planes.ravel()
        _halve(self.data, self.octaves[0], self.planes)

    @classmethod
    def batch(cls, photos: Sequence["Mipmap"]) -> "Mipmap":
        """Several photos as one, from which each box is cut by its `images`."""
        if len(photos) == 1:
            return photos[0]
        joined, start = copy(photos[0]), 0
        joined.data = np.concatenate([photo.data for photo in photos])
        joined.octaves = np.empty((len(photos), max(p.octaves.shape[1] for p in photos), 3), int)
        for table, photo in zip(joined.octaves, photos, strict=True):
            table[:] = photo.octaves[0, -1]  # a single pixel stays one, however often it is halved
            table[: photo.octaves.shape[1]] = photo.octaves[0]
            table[:, 0] += start
            start += len(photo.data)
        return joined

    @property
    def sizes(self) -> Array:
        """(photos, 2). `size` and `pixels` are those of the first."""
        return self.octaves[:, 0, 1:]

    @property
    def pixels(self) -> Array:
        width, height = self.size
        return self.data[: self.planes * height * width].reshape(self.planes, height, width)

    def cut(
        self, boxes: Detections, size: Size, planes: int | None = None, first: Array | None = None
    ) -> Array:
        """Resample each box to `size`: (n, planes, h, w). The photo's edges extend outwards.

        A negative width mirrors the patch. `first` gives the plane that each box starts at.
        """
        shapes, planes = np.empty((len(boxes), 2), int), planes or self.planes
        shapes[:] = size
        flat = self._cut(boxes, shapes, planes, len(boxes) * size[0] * size[1], size[0], first)
        return flat.reshape(len(boxes), planes, size[1], size[0])

    def cut_ragged(self, boxes: Detections, sizes: list[Size], planes: int) -> list[Array]:
        """Each box as (planes, h, w), at a size of its own."""
        ends = [0, *accumulate(w * h for w, h in sizes)]
        flat = self._cut(boxes, np.array(sizes), planes, ends[-1], max(sizes)[0], None)
        spans = zip(sizes, ends, ends[1:], strict=False)
        return [flat[planes * a : planes * b].reshape(planes, h, w) for (w, h), a, b in spans]

    def _cut(
        self,
        boxes: Detections,
        shapes: Array,
        planes: int,
        area: int,
        widest: int,
        first: Array | None,
    ) -> Array:
        first = np.zeros(len(boxes), np.int64) if first is None else plain(first, np.int64)
        out = np.empty(planes * area + LANES, np.uint8)
        places = np.empty((2, widest + LANES), np.int32)
        width = self.size[0] if len(self.octaves) == 1 else self.sizes[:, 0].max()
        line = np.empty(width + 2 * LANES, np.uint16)
        _cut(
            self.data, self.octaves, plain(boxes.images, np.intp), first, planes,
            plain(boxes.centres, float), plain(boxes.sizes, float), plain(boxes.angles, float),
            shapes, _STEPS, places, line, out,
        )  # fmt: skip
        return out[:-LANES]


def halve(images: Array) -> Array:
    """The means of 2×2 blocks of (..., h, w) bytes: the next level of a Gaussian pyramid."""
    *stack, height, width = images.shape
    shape = (*stack, (height + 1) // 2, (width + 1) // 2)
    data = np.empty(images.size + math.prod(shape), np.uint8)
    data[: images.size] = images.ravel()
    octaves = np.array([(0, width, height), (images.size, shape[-1], shape[-2])])
    _halve(data, octaves, math.prod(stack))
    return data[images.size :].reshape(shape)


def cut_each(images: Array, which: Array, boxes: Detections, size: Size) -> Array:
    """Cut each box from its own one of (n, planes, h, w) images."""
    planes = images.shape[1]
    return Mipmap(images.reshape(-1, *images.shape[2:])).cut(boxes, size, planes, which * planes)


@kernel
def _halve(data: Array, octaves: Array, planes: int) -> None:
    for k in range(1, len(octaves)):
        source, width, height = octaves[k - 1, 0], octaves[k - 1, 1], octaves[k - 1, 2]
        target, w, h = octaves[k, 0], octaves[k, 1], octaves[k, 2]
        for row in range(planes * h):
            plane, y = divmod(row, h)
            top = source + (plane * height + 2 * y) * width
            below = top + (width if 2 * y + 1 < height else 0)
            x = 0
            while 2 * (x + LANES) <= width:
                a = simd.reinterpret(load(data, top + 2 * x, 32), np.uint16)
                b = simd.reinterpret(load(data, below + 2 * x, 32), np.uint16)
                sums = (a & 255) + (a >> 8) + (b & 255) + (b >> 8)
                store(data, target + row * w + x, cast((sums + 2) >> 2, np.uint8))
                x += LANES
            while x < w:
                left, right = 2 * x, min(2 * x + 1, width - 1)
                upper = data[top + left] + data[top + right]
                lower = data[below + left] + data[below + right]
                data[target + row * w + x] = np.int64(upper + lower + 2) >> 2
                x += 1


@inline
def _fixed(positions: Array, length: int) -> tuple[Array, Array]:
    """Whole pixels, and 128ths of a pixel: the blends then fit in 16 bits."""
    fixed = simd.minimum(simd.maximum(positions, 0), length - 1)
    whole = cast(fixed, np.int32)
    return whole, cast((fixed - cast(whole, np.float32)) * 128 + 0.5, np.int32)


@inline
def _down(upper: Array, lower: Array, share: Array) -> Array:
    return (upper * (128 - share) + lower * share + 32) >> 6


@inline
def _across(left: Array, right: Array, share: Array) -> Array:
    return cast((left * (128 - share) + right * share + 128) >> 8, np.uint8)


@kernel
def _cut(
    data: Array, tables: Array, images: Array, first: Array, planes: int,
    centres: Array, sizes: Array, angles: Array,
    shapes: Array, steps: Array, places: Array, line: Array, out: Array,
) -> None:  # fmt: skip
    # Each store spills past its row, so the output is written strictly in order.
    lanes, at, spare = load(steps, 0, LANES), 0, places.shape[1]
    for n in range(len(angles)):
        octaves, w, h = tables[images[n]], shapes[n, 0], shapes[n, 1]
        sx, sy, angle = sizes[n, 0] / w, sizes[n, 1] / h, np.radians(angles[n])
        k = min(max(int(0.5 * np.log2(abs(sx * sy)) + 0.25), 0), len(octaves) - 1)
        start, width, height = octaves[k, 0], octaves[k, 1], octaves[k, 2]
        cos, sin = np.cos(angle) * 0.5**k, np.sin(angle) * 0.5**k
        cx, cy = centres[n, 0] * 0.5**k - 0.5, centres[n, 1] * 0.5**k - 0.5
        if angle == 0:  # every row then reads the same columns
            for x in range(0, w, LANES):
                columns = simd.minimum(lanes + x, w - 1) + (0.5 - w / 2)
                xs, fx = _fixed(columns * (cos * sx) + cx, width)
                store(places, x, xs)
                store(places, spare + x, fx)
        for row in range(planes * h):
            pixels = data[start + (first[n] + row // h) * width * height :]
            v = (row % h + 0.5 - h / 2) * sy
            if angle == 0:
                y = min(max(cy + cos * v, 0.0), height - 1.0)
                top, below = int(y) * width, min(int(y) + 1, height - 1) * width
                share = int(y % 1 * 128 + 0.5)
                ends = places[0, 0], places[0, w - 1]
                for x in range(min(ends), max(ends) + 2, LANES):
                    upper, lower = load(pixels, top + x, LANES), load(pixels, below + x, LANES)
                    store(line, x, _down(cast(upper, np.uint16), cast(lower, np.uint16), share))
                for x in range(0, w, LANES):
                    left, right = gather_pairs(line, places, x, LANES)
                    across = cast(load(places, spare + x, LANES), np.uint16)
                    store(out, at + x, _across(left, right, across))
            else:
                for x in range(0, w, LANES):
                    u = (lanes + (x + 0.5 - w / 2)) * sx
                    xs, fx = _fixed(u * cos + (cx + sin * v), width)
                    ys, fy = _fixed((cy + cos * v) - u * sin, height)
                    store(places, 0, ys * width + xs)
                    store(places, spare, simd.minimum(ys + 1, height - 1) * width + xs)
                    a, b = gather_pairs(pixels, places, 0, LANES)
                    c, d = gather_pairs(pixels, places, spare, LANES)
                    down, across = cast(fy, np.uint16), cast(fx, np.uint16)
                    store(out, at + x, _across(_down(a, c, down), _down(b, d, down), across))
            at += w
