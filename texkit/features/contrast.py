"""Two ways to discount lighting: equalising a patch, and normalising by local contrast."""

import numpy as np

from texkit.base.jit import kernel, plain
from texkit.base.types import Array, Size

EQUALISED_MEAN = 127.5
EQUALISED_SPREAD = 255 / 12**0.5  # the standard deviation of a flat histogram


def equalise(images: Array) -> Array:
    """Histogram-equalise each of (n, h, w) byte images to floats in 0..255.

    A grey level maps to the middle of its ranks, so a flat image is mid-grey, and inverting an
    image inverts the result.
    """
    out = np.empty(images.shape, np.float32)
    n, area = len(images), images.shape[1] * images.shape[2]
    _equalise(plain(images, np.uint8).reshape(n, area), np.empty(256), out.reshape(n, area))
    return out


@kernel
def _equalise(images: Array, table: Array, out: Array) -> None:
    area = images.shape[1]
    for n in range(len(images)):
        for level in range(256):
            table[level] = 0
        for i in range(area):
            table[images[n, i]] += 1
        below = 0.0
        for level in range(256):
            count = table[level]
            table[level] = 255 * (below + count / 2) / area
            below += count
        for i in range(area):
            out[n, i] = table[images[n, i]]


def local_contrast(images: Array, window: Size, noise: float = 4.0) -> tuple[Array, Array]:
    """For each pixel of (n, h, w) bytes, the mean of the window around it, and the gain that would
    equalise its spread. Both are (n, h, w).

    A spread below `noise` grey levels is not stretched any further.
    """
    mean, gain = np.empty((2, *images.shape), np.float32)
    sums = np.zeros((images.shape[1] + 1, images.shape[2] + 1, 2))
    _local_contrast(plain(images, np.uint8), *window, float(noise), sums, mean, gain)
    return mean, gain


@kernel
def _local_contrast(
    images: Array, w: int, h: int, noise: float, sums: Array, mean: Array, gain: Array
) -> None:
    count, height, width = images.shape
    w, h = min(w, width), min(h, height)
    for n in range(count):
        for y in range(height):
            first = second = 0.0
            for x in range(width):
                first += images[n, y, x]
                second += float(images[n, y, x]) * images[n, y, x]
                sums[y + 1, x + 1, 0] = sums[y, x + 1, 0] + first
                sums[y + 1, x + 1, 1] = sums[y, x + 1, 1] + second
        for y in range(height):
            top = min(max(y - h // 2, 0), height - h)  # windows slide to stay inside
            above, below = sums[top], sums[top + h]
            for x in range(width):
                a = min(max(x - w // 2, 0), width - w)
                first = (below[a + w, 0] - below[a, 0] - above[a + w, 0] + above[a, 0]) / (w * h)
                second = (below[a + w, 1] - below[a, 1] - above[a + w, 1] + above[a, 1]) / (w * h)
                mean[n, y, x] = first
                gain[n, y, x] = EQUALISED_SPREAD / np.sqrt(second - first * first + noise * noise)
