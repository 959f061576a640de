"""Non-maximum suppression, and box voting."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from texkit.base.jit import inline, kernel, plain
from texkit.base.types import Array
from texkit.geometry.detections import Detections

REACH = 3  # of a box's widths: a box whose centre is further across from its own is left alone
OCTAVES = 40
BANDS = 1 << 20  # more than any image has, of any height


class Groups(NamedTuple):
    leaders: Array  # (n,): the box that suppresses each one; a box that is kept names itself
    iou: Array  # (n,): of each box with its leader

    @property
    def kept(self) -> Array:
        return np.flatnonzero(self.leaders == np.arange(len(self.leaders)))


@dataclass(frozen=True)
class Suppression:
    """Greedy, best box first, and across classes, so that an object gets one label."""

    iou: float = 0.3  # above which two boxes are on one object
    containment: float = 1.0  # or the share of the smaller that lies within the larger

    def __call__(self, found: Detections) -> Detections:
        """The best box of each group, best first. A score of -inf rules a box out."""
        kept = self.groups(found).kept
        return found[kept[found.scores[kept] > -np.inf]].best()

    def groups(self, found: Detections) -> Groups:
        n = len(found)
        groups, cells = Groups(np.full(n, -1), np.ones(n)), np.empty(n, np.int64)
        centres, sizes = plain(found.centres, float), plain(found.sizes, float)
        images = plain(found.images, np.intp)
        # The index: boxes of each octave of height, in bands as tall as they are, in order of x.
        octaves = _index(centres, sizes, images, cells)
        order = np.lexsort((centres[:, 0], cells))
        ranking = np.argsort(-found.scores, kind="stable")
        limits = float(self.iou), float(self.containment)
        _suppress(centres, sizes, images, ranking, order, cells[order], *octaves, *limits, *groups)
        return groups


def vote(found: Detections, groups: Groups, weights: Array) -> Detections:
    """The kept boxes, each moved to the mean of its group under (n,) weights."""
    kept = groups.kept
    group = np.searchsorted(kept, groups.leaders)
    shares = weights / np.bincount(group, weights)[group]

    def mean(values: Array) -> Array:
        return np.bincount(group, shares * values, len(kept))

    turns = (found.angles - found.angles[groups.leaders] + 180) % 360 - 180
    turns[abs(turns) > 45] = 0  # another side of the object says nothing about the angle
    return found[kept].but(
        centres=np.column_stack([mean(column) for column in found.centres.T]),
        sizes=np.column_stack([mean(column) for column in found.sizes.T]),
        angles=found.angles[kept] + mean(turns),
    )


@inline
def _cell(image: int, octave: int, y: float) -> int:
    return (image * OCTAVES + octave) * BANDS + min(
        max(int(np.floor(y / (2 << octave))), 0), BANDS - 1
    )


@kernel
def _index(centres: Array, sizes: Array, images: Array, cells: Array) -> tuple[int, int]:
    """Each box's cell. Returns the lowest and the highest octave."""
    lowest, highest = OCTAVES, 0
    for i in range(len(cells)):
        octave = 3
        while (2 << octave) < sizes[i, 1] and octave < OCTAVES - 1:
            octave += 1
        cells[i] = _cell(images[i], octave, centres[i, 1])
        lowest, highest = min(lowest, octave), max(highest, octave)
    return lowest, highest


@inline
def _first(centres: Array, order: Array, cells: Array, cell: int, x: float) -> int:
    """By bisection, the first place in the index that lies beyond x in a cell."""
    low, high = 0, len(order)
    while low < high:
        middle = (low + high) // 2
        if cells[middle] < cell or (cells[middle] == cell and centres[order[middle], 0] <= x):
            low = middle + 1
        else:
            high = middle
    return low


@inline
def _shared(centres: Array, sizes: Array, i: int, j: int, axis: int) -> float:
    a, b = sizes[i, axis], sizes[j, axis]
    return max(min(a, b, (a + b) / 2 - abs(centres[i, axis] - centres[j, axis])), 0.0)


@kernel
def _suppress(
    centres: Array, sizes: Array, images: Array, ranking: Array, order: Array, cells: Array,
    lowest: int, highest: int, most_iou: float, most_inside: float, leaders: Array, ious: Array,
) -> None:  # fmt: skip
    for i in ranking:
        if leaders[i] >= 0:
            continue
        leaders[i] = i
        x, y, area = centres[i, 0], centres[i, 1], sizes[i, 0] * sizes[i, 1]
        across = REACH * sizes[i, 0]
        for octave in range(lowest, highest + 1):
            down = (sizes[i, 1] + (2 << octave)) / 2
            for cell in range(
                _cell(images[i], octave, y - down), _cell(images[i], octave, y + down) + 1
            ):
                for place in range(_first(centres, order, cells, cell, x - across), len(order)):
                    j = order[place]
                    if cells[place] != cell or centres[j, 0] >= x + across:
                        break
                    if leaders[j] >= 0:
                        continue
                    shared = _shared(centres, sizes, i, j, 0) * _shared(centres, sizes, i, j, 1)
                    other = sizes[j, 0] * sizes[j, 1]
                    iou = shared / (area + other - shared)
                    if iou > most_iou or shared > most_inside * min(area, other):
                        leaders[j], ious[j] = i, iou
