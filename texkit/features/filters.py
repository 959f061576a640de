"""Filter banks, and correlation with mirrored edges."""

import json
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from texkit.base.jit import inline, kernel, plain
from texkit.base.simd import full, load, store
from texkit.base.types import Array

LANES = 32


class Bank(NamedTuple):
    """The filters of a pyramid, each as a (count, side, side) array."""

    high: Array
    first_low: Array
    bands: Array
    low: Array


@cache
def steerable(orientations: int) -> Bank:
    """Simoncelli's spatial filters, with the low-pass gain brought from 2 to 1."""
    text = files(__package__).joinpath("steerable.json").read_text("utf-8")
    taps = {
        k: np.array(v, np.float32, ndmin=3) for k, v in json.loads(text)[str(orientations)].items()
    }
    return Bank(taps["high"], taps["first_low"], taps["bands"], taps["low"] / 2)


@cache
def gaussian(orientations: int) -> Bank:
    """Burt and Adelson's pyramid with 3×3 first derivatives: the cheap transform of §7.2."""
    binomial = np.array([1, 4, 6, 4, 1]) / 16
    low = np.outer(binomial, binomial)
    across = np.outer([1, 2, 1], [1, 0, -1]) / 8
    angles = np.pi * np.arange(orientations) / orientations
    bands = [np.cos(a) * across - np.sin(a) * across.T for a in angles]
    high = np.pad([[1]], 1) - np.outer([1, 2, 1], [1, 2, 1]) / 16
    return Bank(*(np.array(f, np.float32, ndmin=3) for f in (high, [[1]], bands, low)))


def correlate(images: Array, taps: Array, step: int = 1, out: Array | None = None) -> Array:
    """Filter (n, h, w) images, keeping every `step`th pixel: (n, filters, h / step, w / step)."""
    n, height, width = images.shape
    if out is None:
        out = np.empty((n, len(taps), -(-height // step), -(-width // step)), np.float32)
    side = taps.shape[1]
    rows = np.zeros((side, width + side + LANES), np.float32)
    _correlate(plain(images, np.float32), taps, step, rows, np.empty(LANES, np.float32), out)
    return out


@inline
def _mirror(i: int, size: int) -> int:
    """Reflect about the edge pixels, as often as it takes."""
    period = max(2 * size - 2, 1)
    i = abs(i) % period
    return min(i, period - i)


@kernel
def _correlate(images: Array, taps: Array, step: int, rows: Array, part: Array, out: Array) -> None:
    count, height, width = images.shape
    side, pitch = rows.shape
    half = side // 2
    for n in range(count):
        for last in range(height + side - 1):
            # `rows` is a ring of the padded rows under the filter, small enough to stay in cache.
            row, source = rows[last % side], images[n, _mirror(last - half, height)]
            inner = row[half:]
            for x in range(width):
                inner[x] = source[x]
            for x in range(half):
                row[x] = source[_mirror(x - half, width)]
                inner[width + x] = source[_mirror(width + x, width)]
            y = last - side + 1
            if y < 0 or y % step:
                continue
            oldest = y % side
            for f in range(len(taps)):
                target = out[n, f, y // step]
                for x in range(0, width, LANES):
                    # Two running sums, so that one multiply-add need not wait for the last.
                    even = odd = full(0, np.float32, LANES)
                    ring = oldest
                    for dy in range(side):
                        weights, at = taps[f, dy], ring * pitch + x
                        even += load(rows, at, LANES) * weights[0]
                        for dx in range(1, half + 1):
                            odd += load(rows, at + dx, LANES) * weights[dx]
                            even += load(rows, at + half + dx, LANES) * weights[half + dx]
                        ring = ring + 1 if ring + 1 < side else 0
                    if step == 1 and x + LANES <= width:
                        store(target, x, even + odd)
                    else:
                        store(part, 0, even + odd)
                        first = x // step
                        for k in range(min(LANES // step, len(target) - first)):
                            target[first + k] = part[k * step]
