"""The local maxima of a map of scores."""

from typing import NamedTuple

import numpy as np

from texkit.base.jit import kernel, plain
from texkit.base.simd import bits, load_some, lowest_bit
from texkit.base.types import Array, Size

LANES = 32


class Peaks(NamedTuple):
    centres: Array  # (n, 2): x and y of the windows, in pixels
    scores: Array  # (n,)


def peaks(scores: Array, floor: float, stride: int, window: Size) -> Peaks:
    """The windows above `floor` that no neighbour beats, given the score of every `stride`th."""
    most = (len(scores) + 1) // 2 * ((scores.shape[1] + 1) // 2)
    centres, heights = np.empty((most, 2)), np.empty(most)
    count = _peaks(plain(scores, np.float32), float(floor), stride, *window, centres, heights)
    return Peaks(centres[:count].copy(), heights[:count].copy())


@kernel
def _peaks(
    scores: Array, floor: float, stride: int, w: int, h: int, centres: Array, heights: Array
) -> int:
    count, (height, width) = 0, scores.shape
    for y in range(height):
        row = scores[y]
        start = above = 0
        while above or start < width:
            if not above:
                above = bits(load_some(row, start, LANES, width - start) > floor)
                above &= (1 << min(width - start, LANES)) - 1
                start += LANES
                continue
            x, best = start - LANES + lowest_bit(above), True
            above &= above - 1
            for j in range(max(y - 1, 0), min(y + 2, height)):
                for i in range(max(x - 1, 0), min(x + 2, width)):
                    earlier = j < y or (j == y and i < x)
                    best &= scores[j, i] < row[x] if earlier else scores[j, i] <= row[x]
            if best:
                centres[count, 0], centres[count, 1] = x * stride + w / 2, y * stride + h / 2
                heights[count] = row[x]
                count += 1
    return count
