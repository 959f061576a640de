"""From the planes of a photo to what the head reads: parent vectors of the frozen filters."""

from typing import NamedTuple

import numpy as np

from texkit.base.types import Array
from texkit.features.resnet import ResNet
from texkit.models.network.products import product

BLOCKS = 7  # of the bank: its first three stages, and half of the fourth
STRIDE = 8  # pixels from one place of the head's maps to the next
MULTIPLE = 32  # of which an image's sides must be
YCBCR_TO_RGB = np.array([[1, 1, 1], [0, -0.344136, 1.772], [1.402, -0.714136, 0]], np.float32)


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
    matrix = YCBCR_TO_RGB if tint is None else (tint @ YCBCR_TO_RGB).astype(np.float32)
    values = planes.reshape(len(planes), -1).astype(np.float32)
    values[1:] -= 128
    rgb = product(values.T, matrix[: len(planes)])
    rgb += np.float32(lift + 0.5)
    return rgb.clip(0, 255, out=rgb).astype(np.uint8).reshape(*planes.shape[1:], 3)


def whole_places(lengths: Array) -> Array:
    """Lengths in pixels, rounded up to what the bank's coarsest level divides."""
    return np.ceil(np.maximum(lengths, 1) / MULTIPLE).astype(int) * MULTIPLE
