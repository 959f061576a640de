"""Codes: parent vectors normalised down to their signs (§7.2), so that a cluster needs no search.

A pixel's code describes its 3×3 neighbourhood. From the lowest bit up:

    0-2  the octant of the gradient
    3-5  the signs of the three second derivatives
    6    the sign of the Laplacian
    7-8  the strength of the gradient, because in a flat region the signs are noise
"""

import numpy as np

from texkit.base.jit import inline, kernel, plain
from texkit.base.simd import absolute, cast, load, store
from texkit.base.types import Array

CODES = 512
SIGNS = 64  # the codes of the lowest six bits
STRENGTHS = (8, 32, 96)  # of Sobel's gradient, at which a slope of one grey level a pixel gives 8
LANES = 16


def codes(images: Array) -> Array:
    """The code of each inner pixel of (..., h, w) bytes, at the place of its top-left neighbour.

    The last two rows and columns of the result mean nothing.
    """
    pixels, width = plain(images, np.uint8).reshape(-1), images.shape[-1]
    if (short := 2 * width + 2 + LANES - images.size) > 0:  # of one vector's neighbourhoods
        pixels = np.pad(pixels, (0, short))
    out = np.zeros(len(pixels), np.uint16)
    _codes(pixels, width, out)
    return out[: images.size].reshape(images.shape)


@inline
def _row(pixels: Array, at: int) -> tuple[Array, Array, Array]:
    """Three pixels across: smoothed, differenced, and differenced twice."""
    left = cast(load(pixels, at, LANES), np.int16)
    right = cast(load(pixels, at + 2, LANES), np.int16)
    twice = cast(load(pixels, at + 1, LANES), np.int16) * 2
    return left + twice + right, right - left, left - twice + right


@inline
def _bit(mask: Array, place: int) -> Array:
    return cast(mask, np.int16) << place


@kernel
def _codes(pixels: Array, width: int, out: Array) -> None:
    last = len(pixels) - 2 * width - 2 - LANES
    for start in range(0, last + LANES, LANES):
        at = min(start, last)
        top, middle = _row(pixels, at), _row(pixels, at + width)
        bottom = _row(pixels, at + 2 * width)
        dx, dy = top[1] + middle[1] * 2 + bottom[1], bottom[0] - top[0]
        dxx, dyy = top[2] + middle[2] * 2 + bottom[2], top[0] - middle[0] * 2 + bottom[0]
        size = absolute(dx) + absolute(dy)
        code = _bit(dx > 0, 0) | _bit(dy > 0, 1) | _bit(absolute(dx) > absolute(dy), 2)
        code |= _bit(dxx > 0, 3) | _bit(dyy > 0, 4) | _bit(bottom[1] > top[1], 5)
        code |= _bit(dxx + dyy > 0, 6)
        weak, fair, strong = STRENGTHS
        code += _bit(size > weak, 7) + _bit(size > fair, 7) + _bit(size > strong, 7)
        store(out, at, code)
