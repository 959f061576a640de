"""Ranklets (Smeraldi 2002): the mean of sign(t - c) over pixel pairs from a support's two halves.

A ranklet is a row (orientation, x, y, w, h). Its half T is the right one (vertical), the top one
(horizontal), or the top-left and bottom-right quadrants (diagonal).

They come from integral histograms, at a cost that does not depend on their size and is shared by
overlapping windows.
"""

from functools import cache

import numpy as np

from texkit.base.jit import aligned, inline, kernel, plain
from texkit.base.simd import (
    cast,
    full,
    highest_bit,
    load,
    load_some,
    lowest_bit,
    store,
    total,
    union,
)
from texkit.base.types import Array, Size

LANES = 32  # grey levels handled at once
STRIP = 96  # pixels across that are scanned together, so that their histograms stay in cache


def lie_inside(specs: Array, window: Size) -> bool:
    """Whether the supports of (d, 5) ranklets all lie within a window."""
    corners, sides = specs[:, 1:3].astype(int), specs[:, 3:]
    return bool((corners >= 0).all() and (sides >= 2).all() and (corners + sides <= window).all())


def ranklets(images: Array, specs: Array, levels: int = 256) -> Array:
    """The (d, 5) ranklets of (n, h, w) bytes below `levels`, as (n, d)."""
    out = np.empty((len(images), len(specs)), np.float32)
    if out.size:
        grid = _common_grid(specs, 0)
        tables = _tables(images.shape[:0:-1], grid, levels)
        _patches(plain(images, np.uint8), grid, _in_cells(specs, grid), *tables, out)
    return out


def scan_votes(
    image: Array, window: Size, stride: int, specs: Array, votes: Array, bounds: Array,
    restart: int = 0,
) -> Array:  # fmt: skip
    """(rows, columns): for every `stride`th window of (h, w) bytes, the sum of its votes.

    Each of the (d, 5) ranklets in turn adds the one of its (d, bins) `votes` for the bin that it
    falls in. A window is left, with -inf, as soon as its sum is below that ranklet's entry in the
    (d,) `bounds`. At ranklet number `restart`, the sum begins again from 0.
    """
    grid = _common_grid(specs, stride)
    shape = [(side - w) // stride + 1 for side, w in zip(image.shape, window[::-1], strict=True)]
    out = np.empty(shape, np.float32)
    tables = _tables((STRIP + window[0], window[1]), grid, 256)
    present = np.empty(STRIP + window[0] + LANES, np.uint8)
    _scan(
        plain(image, np.uint8), grid, stride, window, _in_cells(specs, grid),
        plain(votes, np.float32), plain(bounds, np.float32), restart, *tables, present, out,
    )  # fmt: skip
    return out


def _common_grid(specs: Array, stride: int) -> int:
    return int(np.gcd.reduce(np.r_[specs[:, 1:3].ravel(), specs[:, 3:].ravel() // 2, stride]))


def _in_cells(specs: Array, grid: int) -> Array:
    return plain(np.column_stack([specs[:, 0], specs[:, 1:] // grid]), np.int32)


def _tables(size: Size, grid: int, levels: int) -> tuple[Array, Array]:
    """Room for a ring of rows of integral histograms, and what a pixel of each level adds to one.

    An entry holds the count at each level, then twice the count below it plus the count at it.
    Sums wrap at 16 bits, which the differences undo.
    """
    levels += -levels % LANES
    rows = 1 << (size[1] // grid).bit_length()
    return aligned((rows, size[0] // grid + 1, 2 * levels), np.int16), _steps(levels)


@cache
def _steps(levels: int) -> Array:
    ranks = 1 + np.sign(np.arange(levels) - np.arange(levels)[:, None])
    return np.hstack([np.eye(levels), ranks]).astype(np.int16)


@inline
def _extend(image: Array, left: int, row: int, grid: int, ring: Array, steps: Array) -> None:
    """Make row `row` of the integral histograms from the one above."""
    depth, cells = ring.shape[2], min(ring.shape[1] - 1, (image.shape[1] - left) // grid)
    above, new = ring[(row - 1) & (len(ring) - 1)], ring[row & (len(ring) - 1)]
    for k in range(0, depth, 2 * LANES):
        run = full(0, np.int16, 64)
        for cell in range(cells):
            for y in range((row - 1) * grid, row * grid):
                for x in range(left + cell * grid, left + (cell + 1) * grid):
                    run += load(steps, image[np.uint64(y), np.uint64(x)] * depth + k, 64)
            at = (cell + 1) * depth + k
            store(new, at, run + load(above, at, 64))


@inline
def _box(ring: Array, top: int, bottom: int, left: int, right: int) -> Array:
    outer = load(ring, top + left, LANES) + load(ring, bottom + right, LANES)
    return outer - load(ring, top + right, LANES) - load(ring, bottom + left, LANES)


@inline
def _ranklet(
    ring: Array, spec: Array, column: int, row: int, grid: int, levels: tuple[int, int]
) -> np.float32:
    """Each pixel of T adds the number of the support's pixels below it, less the number above.

    All of them lie in the range of grey `levels`.
    """
    kind, w, h = spec[0], spec[3], spec[4]
    depth, pitch, wrap = ring.shape[2], ring.shape[1] * ring.shape[2], len(ring) - 1
    left, y = (column + spec[1]) * depth, row + spec[2]
    centre, right = left + w // 2 * depth, left + w * depth
    top, bottom = (y & wrap) * pitch, ((y + h) & wrap) * pitch
    middle = ((y + h // 2) & wrap) * pitch
    area, sums = w * h * grid * grid, full(0, np.int32, LANES)
    for k in range(levels[0], levels[1], LANES):
        if kind == 0:
            counts = _box(ring, top, bottom, centre + k, right + k)
        elif kind == 1:
            counts = _box(ring, top, middle, left + k, right + k)
        else:
            counts = _box(ring, top, middle, left + k, centre + k)
            counts += _box(ring, middle, bottom, centre + k, right + k)
        ranks = _box(ring, top, bottom, left + depth // 2 + k, right + depth // 2 + k) - area
        sums += cast(counts, np.int32) * cast(ranks, np.int32)
    return np.float32(total(sums)) / np.float32((area // 2) ** 2)


@kernel
def _patches(images: Array, grid: int, specs: Array, ring: Array, steps: Array, out: Array) -> None:
    for n in range(len(images)):
        for row in range(1, images.shape[1] // grid + 1):
            _extend(images[n], 0, row, grid, ring, steps)
        for k in range(len(specs)):
            out[n, k] = _ranklet(ring, specs[k], 0, 0, grid, (0, len(steps)))


@inline
def _note_levels(image: Array, left: int, top: int, height: int, present: Array) -> None:
    """For each column of a band of rows, set bit k if it has a pixel in the kth 32 grey levels."""
    width = image.shape[1]
    for x in range(0, len(present) - LANES, LANES):
        seen = full(0, np.uint8, LANES)
        for y in range(top, top + height):
            seen |= 1 << (load_some(image, y * width + left + x, LANES, width - left - x) >> 5)
        store(present, x, seen)


@inline
def _levels(present: Array, left: int, width: int) -> tuple[int, int]:
    """The range of a window's grey levels, in whole vectors. Most windows need only a few."""
    seen = full(0, np.uint8, LANES)
    for x in range(0, width, LANES):
        seen |= load_some(present, left + x, LANES, width - x)
    mask = np.int64(union(seen))
    return LANES * lowest_bit(mask), LANES * (highest_bit(mask) + 1)


@kernel
def _scan(
    image: Array, grid: int, stride: int, window: Size, specs: Array, votes: Array, bounds: Array,
    restart: int, ring: Array, steps: Array, present: Array, out: Array,
) -> None:  # fmt: skip
    bins, across, cells = votes.shape[1], STRIP // stride + 1, stride // grid
    for first in range(0, out.shape[1], across):
        built = 0  # whatever the ring's first row holds cancels in the differences
        for y in range(len(out)):
            while built < y * cells + window[1] // grid:
                built += 1
                _extend(image, first * stride, built, grid, ring, steps)
            _note_levels(image, first * stride, y * stride, window[1], present)
            for x in range(first, min(first + across, out.shape[1])):
                score, levels = np.float32(0), _levels(present, (x - first) * stride, window[0])
                for k in range(len(specs)):
                    if k == restart:
                        score = np.float32(0)
                    value = _ranklet(ring, specs[k], (x - first) * cells, y * cells, grid, levels)
                    bin = np.uint64((value + np.float32(1)) * (bins // 2))
                    score += votes[k, min(bin, np.uint64(bins - 1))]
                    if score < bounds[k]:
                        score = np.float32(-np.inf)
                        break
                out[y, x] = score
