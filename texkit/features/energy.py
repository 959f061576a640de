"""Oriented energy per cell, normalised by the contrast around it (§7.2)."""

import numpy as np

from texkit.base import simd
from texkit.base.jit import inline, kernel, plain
from texkit.base.simd import cast, full, load, store, total
from texkit.base.types import Array

BANDS = 16  # eight directions that tell dark from light, and eight finer ones that do not
CELL = 4
NOISE = 2.0  # grey levels across two pixels
CEILING = 1 / 12  # of the energy around, that one band may claim: a strong edge is just an edge
LANES = 16

ANGLES = np.r_[np.arange(8) * np.pi / 4, np.arange(8) * np.pi / 8]
_REACH = np.cos(np.radians(np.repeat([55, 35], 8)))
# For each band: its direction, how far from it a gradient counts, and whether its opposite does.
_TUNING = np.rint(
    [64 * np.cos(ANGLES), 64 * np.sin(ANGLES), 16 * _REACH, np.repeat([1, -1], 8)]
).astype(np.int16)
_GAINS = (1 / (64 - 4 * _TUNING[2]) / 256).astype(np.float32)


def oriented_energy(images: Array) -> Array:
    """For (n, h, w) bytes with a border of two pixels: (n, cells × bands) bytes."""
    n, height, width = images.shape
    rows, columns = height // CELL - 1, width // CELL - 1
    out = np.empty((n, rows, columns, BANDS), np.uint8)
    gradients = np.zeros((3, height * width + LANES), np.int16)
    halves = np.empty((2 * rows + 2, 2 * columns + 2, BANDS), np.float32)
    cells = np.empty((rows, columns, BANDS), np.float32)
    sizes = np.empty((rows, columns), np.float32)
    _energy(plain(images, np.uint8), _TUNING, _GAINS, gradients, halves, cells, sizes, out)
    return out.reshape(n, rows * columns * BANDS)


@inline
def _difference(image: Array, at: int, step: int) -> Array:
    after, before = load(image, at + step, LANES), load(image, at - step, LANES)
    return cast(after, np.float32) - cast(before, np.float32)


@inline
def _bands(gradients: Array, at: int, tuning: tuple[Array, ...]) -> Array:
    """How far one pixel's gradient reaches past each band's threshold, in fixed point."""
    cos, sin, reach, sign = tuning
    k = np.uint64(at)
    along = cos * gradients[0, k] + sin * gradients[1, k]
    return simd.maximum(simd.maximum(along, along * sign) - reach * gradients[2, k], 0)


@kernel
def _energy(
    images: Array, tuning: Array, gains: Array,
    gradients: Array, halves: Array, cells: Array, sizes: Array, out: Array,
) -> None:  # fmt: skip
    _, height, width = images.shape
    rows, columns = sizes.shape
    cos, sin = load(tuning[0], 0, BANDS), load(tuning[1], 0, BANDS)
    tuned = cos, sin, load(tuning[2], 0, BANDS), load(tuning[3], 0, BANDS)
    dxs, dys, norms = gradients[0], gradients[1], gradients[2]
    last, pitch = (height - 1) * width - 1 - LANES, halves.shape[1] * BANDS
    for n in range(len(images)):
        image = images[n]
        for start in range(width + 1, last + LANES, LANES):
            at = min(start, last)
            dx, dy = _difference(image, at, 1), _difference(image, at, width)
            store(dxs, at, cast(dx, np.int16))
            store(dys, at, cast(dy, np.int16))
            store(norms, at, cast(simd.sqrt(dx * dx + dy * dy) * 4 + 0.5, np.int16))
        for j in range(halves.shape[0]):  # sums over 2×2 pixels; the outermost have no gradient
            top, below = max(2 * j, 1) * width, min(2 * j + 1, height - 2) * width
            for i in range(halves.shape[1]):
                left, right = max(2 * i, 1), min(2 * i + 1, width - 2)
                upper = _bands(gradients, top + left, tuned) + _bands(gradients, top + right, tuned)
                lower = _bands(gradients, below + left, tuned)
                sums = upper + lower + _bands(gradients, below + right, tuned)
                at = j * pitch + i * BANDS
                store(halves, at, cast(simd.reinterpret(sums, np.uint16), np.float32))
        for j in range(rows):  # cells overlap, with weights 1 3 3 1 each way
            for i in range(columns):
                bands = full(0, np.float32, BANDS)
                for y in range(4):
                    at = (2 * j + y) * pitch + 2 * i * BANDS
                    ends = load(halves, at, BANDS) + load(halves, at + 3 * BANDS, BANDS)
                    middle = load(halves, at + BANDS, BANDS) + load(halves, at + 2 * BANDS, BANDS)
                    bands += (ends + middle * 3) * (3 if 0 < y < 3 else 1)
                bands *= load(gains, 0, BANDS)
                store(cells, (j * columns + i) * BANDS, bands)
                sizes[j, i] = total(bands)
        for j in range(rows):
            for i in range(columns):
                around = sizes[j, i] * 3
                for y in (max(j - 1, 0), j, min(j + 1, rows - 1)):
                    for x in (max(i - 1, 0), i, min(i + 1, columns - 1)):
                        around += sizes[np.uint64(y), np.uint64(x)]
                at = (j * columns + i) * BANDS
                share = load(cells, at, BANDS) * (1 / (CEILING * (around / 12 + 3 * NOISE)))
                store(out[n], at, cast(simd.sqrt(simd.minimum(share, 1)) * 255, np.uint8))
