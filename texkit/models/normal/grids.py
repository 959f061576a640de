"""Values at regular places of a photo, and bringing them to other places or to its pixels."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from texkit.base.types import Array, Size


class Grid(NamedTuple):
    values: Array  # (rows, columns) float32
    step: float  # place (i, j) lies at (i, j) * step, in pixels from the photo's top-left corner

    def like(self, other: "Grid") -> Array:
        """Its values at the places of a grid that is as fine, or finer."""
        if other.step == self.step and other.values.shape == self.values.shape:
            return self.values
        rows, columns = other.values.shape
        return self._sampled((-other.step / 2, -other.step / 2), other.step, (columns, rows))

    def pixels(self, size: Size, corner: tuple[float, float] = (0, 0)) -> Array:
        """(h, w): its values at the pixels of the photo, or of a box on it."""
        return self._sampled(corner, 1.0, size)

    def _sampled(self, corner: tuple[float, float], step: float, size: Size) -> Array:
        """Bilinearly, at the centres of squares of side `step`. The edges extend outwards."""
        low = np.array(corner) / self.step + 0.5  # Pillow counts from the corner of a value
        high = low + np.array(size) * step / self.step
        first, last = np.floor(low).astype(int) - 1, np.ceil(high).astype(int) + 1
        columns = np.arange(first[0], last[0]).clip(0, self.values.shape[1] - 1)
        rows = np.arange(first[1], last[1]).clip(0, self.values.shape[0] - 1)
        image = Image.fromarray(self.values[np.ix_(rows, columns)])
        box = (*(low - first), *(high - first))
        return np.array(image.resize(size, Image.Resampling.BILINEAR, box))


def smoothed(values: Array, width: float) -> Array:
    """A Gaussian blur of (rows, columns) values, with zeros beyond the edges.

    A place at the edge is seen with less around it and is the noisier for it, so it counts less.
    """
    reach = int(3 * width)
    taps = np.exp(-0.5 * (np.arange(-reach, reach + 1, dtype=np.float32) / width) ** 2)
    taps /= taps.sum()
    for _ in range(2):  # down, then across; scipy.ndimage is slow to import
        padded = np.pad(values, ((reach, reach), (0, 0)))
        values = np.einsum("yxk,k->xy", sliding_window_view(padded, len(taps), 0), taps, order="C")
    return values
