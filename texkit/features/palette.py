"""Colour codes (§7.2): the nearest of a few colours that suit the data."""

import numpy as np

from texkit.base.jit import kernel, plain
from texkit.base.types import Array
from texkit.learn.kmeans import kmeans, nearest

COLOURS = 32
_WEIGHTS = np.array([0.25, 1, 1], np.float32)  # light changes brightness more than hue
_SHIFTS = (4, 2, 2)  # of luma and chroma, in the look-up table


def learn_palette(pixels: Array) -> Array:
    """From (n, 3) samples of YCbCr, a table that gives the code of every colour."""
    centres, _ = kmeans(pixels * _WEIGHTS, COLOURS)
    axes = [np.arange(1 << shift >> 1, 256, 1 << shift) for shift in _SHIFTS]
    colours = np.stack(np.meshgrid(*axes, indexing="ij"), -1).astype(np.float32)
    return nearest(colours * _WEIGHTS, centres).astype(np.uint8)


def is_palette(table: Array) -> bool:
    shape = tuple(256 >> shift for shift in _SHIFTS)
    return table.shape == shape and table.dtype == np.uint8 and table.max() < COLOURS


def colour_codes(images: Array, palette: Array) -> Array:
    """(n, h, w) codes of (n, 3, h, w) bytes."""
    n, _, height, width = images.shape
    out = np.empty((n, height * width), np.uint16)
    _look_up(plain(images, np.uint8).reshape(n, 3, height * width), plain(palette, np.uint8), out)
    return out.reshape(n, height, width)


@kernel
def _look_up(images: Array, palette: Array, out: Array) -> None:
    for n in range(len(images)):
        y, cb, cr = images[n, 0], images[n, 1], images[n, 2]
        for i in range(len(y)):
            out[n, i] = palette[y[i] >> _SHIFTS[0], cb[i] >> _SHIFTS[1], cr[i] >> _SHIFTS[2]]
