"""From the planes of a photo to what the head reads: parent vectors of the frozen filters."""

from typing import NamedTuple

import numpy as np

from texkit.base.jit import inline, kernel, plain
from texkit.base.types import Array
from texkit.features.resnet import ResNet

BLOCKS = 7  # of the bank: its first three stages, and half of the fourth
STRIDE = 8  # pixels from one place of the head's maps to the next
MULTIPLE = 32  # of which an image's sides must be
YCBCR_TO_RGB = np.array([[1, 1, 1], [0, -0.344136, 1.772], [1.402, -0.714136, 0]])


class Codes(NamedTuple):
    """The bank's responses to one image, as (rows, columns, channels) bytes."""

    fine: Array  # stride 8: four places of the first stage, and their parent in the second
    middle: Array  # stride 16
    coarse: Array  # stride 32


def filter_image(bank: ResNet, image: Array) -> Codes:
    """Of (h, w, 3) RGB bytes."""
    first, second, third, fourth = bank.codes(image)
    rows, columns, _ = second.shape
    pairs = first.reshape(rows, 2, columns, -1)
    return Codes(np.concatenate([pairs[:, 0], pairs[:, 1], second], 2), third, fourth)


def to_rgb(planes: Array, tint: Array | None = None, lift: float = 0.0) -> Array:
    """(h, w, 3) bytes from (1 or 3, h, w) planes of YCbCr.

    `tint` is a 3×3 matrix that mixes the planes first, and `lift` is added to the luma after it.
    """
    matrix = YCBCR_TO_RGB if tint is None else tint @ YCBCR_TO_RGB
    matrix = matrix * (np.arange(3) < len(planes))[:, None]
    offsets = lift + 0.5 - 128 * matrix[1:].sum(0)
    rgb, rows = (
        np.empty((*planes.shape[1:], 3), np.uint8),
        plain(planes, np.uint8).reshape(len(planes), -1),
    )
    _mix(
        rows[0],
        rows[1 % len(rows)],
        rows[-1],
        np.vstack([matrix, offsets], dtype=np.float32),
        rgb.reshape(-1),
    )
    return rgb


@kernel
def _mix(luma: Array, blue: Array, red: Array, matrix: Array, rgb: Array) -> None:
    """The matrix has a row for each plane, and one of offsets."""
    r, g, b = _column(matrix, 0), _column(matrix, 1), _column(matrix, 2)
    for i in range(len(luma)):
        pixel = np.float32(luma[i]), np.float32(blue[i]), np.float32(red[i])
        rgb[3 * i], rgb[3 * i + 1], rgb[3 * i + 2] = (
            _byte(pixel, r),
            _byte(pixel, g),
            _byte(pixel, b),
        )


@inline
def _column(matrix: Array, index: int) -> tuple:
    return matrix[0, index], matrix[1, index], matrix[2, index], matrix[3, index]


@inline
def _byte(pixel: tuple, weights: tuple) -> np.int32:
    value = pixel[0] * weights[0] + pixel[1] * weights[1] + pixel[2] * weights[2] + weights[3]
    return np.int32(min(max(value, np.float32(0)), np.float32(255)))


def whole_places(lengths: Array) -> Array:
    """Lengths in pixels, rounded up to what the bank's coarsest level divides."""
    return np.ceil(np.maximum(lengths, 1) / MULTIPLE).astype(int) * MULTIPLE
