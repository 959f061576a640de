"""Every ranklet of a window at once, as ranking needs them.

They come from a table of pixel comparisons. It grows with the square of the window's area, but for
so many ranklets it is ten times cheaper than the histograms of `ranklets.py`.
"""

from functools import cache
from itertools import count

import numpy as np

from texkit.base.jit import aligned, inline, kernel, plain
from texkit.base.simd import cast, full, load, store
from texkit.base.types import Array, Size

POOL = 8000  # supports at most; larger windows get a coarser grid
PATCHES = 8  # that go through the table of comparisons together


def _sides(length: int, grid: int) -> range:
    """The lengths, in cells, that a support can have along one side of the window."""
    return range(4 if grid == 1 else 2, length // grid + 1, 2)


def _count(length: int, grid: int) -> int:
    return sum(length // grid - side + 1 for side in _sides(length, grid))


def _spans(length: int, grid: int) -> list[tuple[int, int]]:
    """(start, length) of each, in pixels."""
    cells, sides = length // grid, _sides(length, grid)
    return [(start * grid, side * grid) for side in sides for start in range(cells - side + 1)]


@cache
def pool_grid(size: Size, most: int = POOL) -> int:
    """The pixels between the corners of a window's supports, if it may have `most`."""
    return next(g for g in count(1) if _count(size[0], g) * _count(size[1], g) <= most)


@cache
def pool(size: Size) -> Array:
    """(ranklets, 5): all of a window, orientation by orientation; 3 × 5,184 at 19×19.

    A very small or very thin window has none.
    """
    grid = pool_grid(size)
    if not all(_sides(length, grid) for length in size):
        return np.empty((0, 5), np.int32)
    across, down = (_spans(length, grid) for length in size)
    rows = [(kind, x, y, w, h) for kind in range(3) for y, h in down for x, w in across]
    return np.array(rows, np.int32)


def pool_ranklets(images: Array) -> Array:
    """All of `pool` for (n, h, w) bytes, as (ranklets, n)."""
    n, height, width = images.shape
    specs, grid = pool((width, height)), pool_grid((width, height))
    if not len(specs):  # the table would still grow with the square of the area
        return np.empty((0, n), np.float32)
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
