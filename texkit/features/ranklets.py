"""Ranklets (Smeraldi 2002): the mean of sign(t - c) over pixel pairs from a support's two halves.

A ranklet is a row (orientation, x, y, w, h). Its half T is the right one (vertical), the top one
(horizontal), or the top-left and bottom-right quadrants (diagonal).

Chosen ranklets come from integral histograms, at a cost that does not depend on their size and is
shared by overlapping windows. The whole pool, which only training needs, is ten times cheaper
from a table of pixel comparisons that grows with the square of the window's area.
"""

from functools import cache
from itertools import count

import numpy as np

from texkit.jit import aligned, inline, kernel, plain
from texkit.simd import cast, full, load, store, total
from texkit.types import Array, Size

ORIENTATIONS = ("vertical", "horizontal", "diagonal")
POOL = 8000  # supports at most; larger windows get a coarser grid
PATCHES = 8  # that go through the table of comparisons together
LANES = 32  # grey levels handled at once
STRIP = 96  # pixels across that are scanned together, so that their histograms stay in cache


def _spans(length: int, grid: int) -> list[tuple[int, int]]:
    cells = length // grid
    sides = range(4 if grid == 1 else 2, cells + 1, 2)
    return [(start * grid, side * grid) for side in sides for start in range(cells - side + 1)]


@cache
def pool_grid(size: Size) -> int:
    return next(g for g in count(1) if len(_spans(size[0], g)) * len(_spans(size[1], g)) <= POOL)


@cache
def pool(size: Size) -> Array:
    """Every ranklet of a window, orientation by orientation: 3 × 5,184 at 19×19."""
    across, down = (_spans(length, pool_grid(size)) for length in size)
    rows = [(kind, x, y, w, h) for kind in range(3) for y, h in down for x, w in across]
    return np.array(rows, np.int32).reshape(-1, 5)


def pool_ranklets(images: Array) -> Array:
    """All of `pool` for (n, h, w) bytes, as (ranklets, n)."""
    n, height, width = images.shape
    specs, grid = pool((width, height)), pool_grid((width, height))
    padded = np.pad(images, ((0, -n % PATCHES), (0, 0), (0, 0)))
    lanes = plain(padded.reshape(-1, PATCHES, height, width).transpose(0, 2, 3, 1), np.int32)
    corners = height // grid + 1, width // grid + 1
    table = aligned((*corners, *corners, PATCHES), np.int32)
    out = np.empty((len(specs), len(padded)), np.float32)
    supports, running = specs[: len(specs) // 3] // grid, np.empty((2, *table.shape[2:]), np.int32)
    _pool(lanes, grid, supports, table, *running, out)
    return out[:, :n]


@kernel
def _pool(
    images: Array, grid: int, supports: Array, table: Array, across: Array, down: Array, out: Array
) -> None:
    rows, columns = table.shape[:2]
    plane, width, zero = rows * columns * PATCHES, images.shape[2], full(0, np.int32, PATCHES)
    for batch in range(len(images)):
        # table[a, b] sums sign(I[p] - I[q]) over p above and left of corner a, and q of corner b.
        pixels = images[batch]
        for py in range(1, rows):
            for k in range(0, plane, PATCHES):
                store(across, k, zero)
            for px in range(1, columns):
                at = (py * columns + px) * plane
                for qx in range(columns):
                    store(down, qx * PATCHES, zero)
                first = ((py - 1) * width + px - 1) * grid * PATCHES
                for qy in range(1, rows):
                    run = zero
                    for qx in range(1, columns):
                        second = ((qy - 1) * width + qx - 1) * grid * PATCHES
                        if grid == 1:
                            p, q = load(pixels, first, PATCHES), load(pixels, second, PATCHES)
                            run += _sign(p, q)
                        else:
                            run += _compare_cells(pixels, first, second, grid)
                        k = (qy * columns + qx) * PATCHES
                        column = load(down, qx * PATCHES, PATCHES) + run
                        store(down, qx * PATCHES, column)
                        row = load(across, k, PATCHES) + column
                        store(across, k, row)
                        store(table, at + k, row + load(table, at - columns * plane + k, PATCHES))
        for s in range(len(supports)):
            x, y, w, h = supports[s, 1], supports[s, 2], supports[s, 3], supports[s, 4]
            # Pairs within T cancel, so T against its other half equals T against the support.
            whole = (y * columns + x) * PATCHES, w * PATCHES, h * columns * PATCHES
            corner, dx, dy = (y * columns + x) * plane, w // 2 * plane, h // 2 * columns * plane
            a, b = _against(table, corner, whole), _against(table, corner + dx, whole)
            c = _against(table, corner + 2 * dx, whole)
            d, e = _against(table, corner + dy, whole), _against(table, corner + dy + dx, whole)
            f = _against(table, corner + dy + 2 * dx, whole)
            g = _against(table, corner + 2 * dy, whole)
            i = _against(table, corner + 2 * dy + dx, whole)
            top_left, top_right, bottom_left = a - b - d + e, b - c - e + f, d - e - g + i
            pairs, at = (w * h * grid * grid // 2) ** 2, s * out.shape[1] + batch * PATCHES
            step = len(supports) * out.shape[1]
            store(out, at, cast(zero - top_left - bottom_left, np.float32) / pairs)
            store(out, at + step, cast(top_left + top_right, np.float32) / pairs)
            store(out, at + 2 * step, cast(zero - top_right - bottom_left, np.float32) / pairs)


@inline
def _sign(p: Array, q: Array) -> Array:
    return cast(p > q, np.int32) - cast(p < q, np.int32)


@inline
def _compare_cells(pixels: Array, first: int, second: int, grid: int) -> Array:
    pitch, signs = pixels.shape[1] * PATCHES, full(0, np.int32, PATCHES)
    for ay in range(grid):
        for ax in range(grid):
            p = load(pixels, first + ay * pitch + ax * PATCHES, PATCHES)
            for by in range(grid):
                for bx in range(grid):
                    signs += _sign(p, load(pixels, second + by * pitch + bx * PATCHES, PATCHES))
    return signs


@inline
def _against(table: Array, corner: int, support: tuple[int, int, int]) -> Array:
    at, dx, dy = corner + support[0], support[1], support[2]
    outer = load(table, at, PATCHES) + load(table, at + dx + dy, PATCHES)
    return outer - load(table, at + dx, PATCHES) - load(table, at + dy, PATCHES)


def ranklets(images: Array, specs: Array, levels: int = 256) -> Array:
    """Chosen ranklets of (n, h, w) bytes below `levels`, as (n, ranklets)."""
    out = np.empty((len(images), len(specs)), np.float32)
    if out.size:
        grid = _common_grid(specs, 0)
        tables = _tables(images.shape[:0:-1], grid, levels)
        _patches(plain(images, np.uint8), grid, _in_cells(specs, grid), *tables, out)
    return out


def scan_votes(
    image: Array, window: Size, stride: int, specs: Array, votes: Array, bounds: Array
) -> Array:
    """For every `stride`th window, add a vote for the bin of each ranklet in turn.

    A window is left, with -inf, as soon as its sum falls below that ranklet's bound.
    """
    grid = _common_grid(specs, stride)
    shape = [(side - w) // stride + 1 for side, w in zip(image.shape, window[::-1], strict=True)]
    out = np.empty(shape, np.float32)
    tables = _tables((STRIP + window[0], window[1]), grid, 256)
    _scan(
        plain(image, np.uint8), grid, stride, window[1] // grid, _in_cells(specs, grid),
        plain(votes, np.float32), plain(bounds, np.float32), *tables, out,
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
def _ranklet(ring: Array, spec: Array, column: int, row: int, grid: int) -> np.float32:
    """Each pixel of T adds the number of the support's pixels below it, less the number above."""
    kind, w, h = spec[0], spec[3], spec[4]
    depth, pitch, wrap = ring.shape[2], ring.shape[1] * ring.shape[2], len(ring) - 1
    left, y = (column + spec[1]) * depth, row + spec[2]
    centre, right = left + w // 2 * depth, left + w * depth
    top, bottom = (y & wrap) * pitch, ((y + h) & wrap) * pitch
    middle = ((y + h // 2) & wrap) * pitch
    area, sums = w * h * grid * grid, full(0, np.int32, LANES)
    for k in range(0, depth // 2, LANES):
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
            out[n, k] = _ranklet(ring, specs[k], 0, 0, grid)


@kernel
def _scan(
    image: Array, grid: int, stride: int, height: int, specs: Array, votes: Array, bounds: Array,
    ring: Array, steps: Array, out: Array,
) -> None:  # fmt: skip
    bins, across, cells = votes.shape[1], STRIP // stride + 1, stride // grid
    for first in range(0, out.shape[1], across):
        built = 0  # whatever the ring's first row holds cancels in the differences
        for y in range(len(out)):
            while built < y * cells + height:
                built += 1
                _extend(image, first * stride, built, grid, ring, steps)
            for x in range(first, min(first + across, out.shape[1])):
                score = np.float32(0)
                for k in range(len(specs)):
                    value = _ranklet(ring, specs[k], (x - first) * cells, y * cells, grid)
                    bin = np.uint64((value + np.float32(1)) * (bins // 2))
                    score += votes[k, min(bin, np.uint64(bins - 1))]
                    if score < bounds[k]:
                        score = np.float32(-np.inf)
                        break
                out[y, x] = score
