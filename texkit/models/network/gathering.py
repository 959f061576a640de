"""Gathering windows and regions from a map of features, and scattering gradients back onto it."""

import math

import numpy as np

from texkit.base.jit import inline, kernel, plain
from texkit.base.types import Array


def gather_windows(maps: Array, side: int, dilation: int, padding: int) -> Array:
    """Every window of (n, h, w, channels) maps: (n, rows, columns, side * side * channels)."""
    n, height, width, channels = maps.shape
    lost = dilation * (side - 1) - 2 * padding
    windows = np.empty((n, height - lost, width - lost, side * side * channels), np.float32)
    _windows(maps, windows, side, dilation, padding, False)
    return windows


def scatter_windows(
    windows: Array, shape: tuple[int, ...], side: int, dilation: int, padding: int
) -> Array:
    """The transpose of `gather_windows`, onto maps of this shape."""
    maps = np.zeros(shape, np.float32)
    _windows(maps, windows, side, dilation, padding, True)
    return maps


def gather_regions(features: Array, corners: Array, side: int) -> Array:
    """Resample (h, w, channels) features on a grid in each region: (n, side, side, channels).

    `corners` is (n, 4): left, top, right and bottom, in places. Outside the map there are zeros.
    """
    regions = np.zeros((len(corners), side, side, features.shape[2]), np.float32)
    _regions(features, plain(corners, np.float64), regions, False)
    return regions


def scatter_regions(regions: Array, corners: Array, shape: tuple[int, ...]) -> Array:
    """The transpose of `gather_regions`, onto a map of this shape."""
    features = np.zeros(shape, np.float32)
    _regions(features, plain(corners, np.float64), regions, True)
    return features


@inline
def _add(target: Array, source: Array, weight: float) -> None:
    share = np.float32(weight)
    for channel in range(len(source)):
        target[channel] += share * source[channel]


@kernel
def _windows(
    maps: Array, windows: Array, side: int, dilation: int, padding: int, scatter: bool
) -> None:
    _, height, width, channels = maps.shape
    for n in range(len(windows)):
        for row in range(windows.shape[1]):
            for column in range(windows.shape[2]):
                for i in range(side):
                    for j in range(side):
                        y, x = row + i * dilation - padding, column + j * dilation - padding
                        inside = 0 <= y < height and 0 <= x < width
                        start = (i * side + j) * channels
                        part = windows[n, row, column, start : start + channels]
                        if scatter:
                            if inside:
                                _add(maps[n, y, x], part, 1.0)
                        elif inside:
                            place = maps[n, y, x]
                            for channel in range(channels):
                                part[channel] = place[channel]
                        else:
                            for channel in range(channels):
                                part[channel] = 0


@inline
def _tent(low: float, high: float, cell: int, cells: int, length: int) -> tuple:
    """A cell's centre and reach, and the places under it. Wide cells average what they cover."""
    step = (high - low) / cells
    centre, reach = low + (cell + 0.5) * step - 0.5, max(step, 1.0)
    first, stop = max(math.floor(centre - reach) + 1, 0), min(math.ceil(centre + reach), length)
    return centre, reach, first, stop


@kernel
def _regions(features: Array, corners: Array, regions: Array, scatter: bool) -> None:
    height, width, _ = features.shape
    side = regions.shape[1]
    for n in range(len(regions)):
        for row in range(side):
            cy, ry, top, bottom = _tent(corners[n, 1], corners[n, 3], row, side, height)
            for column in range(side):
                cx, rx, left, right = _tent(corners[n, 0], corners[n, 2], column, side, width)
                for y in range(top, bottom):
                    down = (ry - abs(y - cy)) / (rx * ry) ** 2
                    for x in range(left, right):
                        weight = down * (rx - abs(x - cx))
                        if scatter:
                            _add(features[y, x], regions[n, row, column], weight)
                        else:
                            _add(regions[n, row, column], features[y, x], weight)
