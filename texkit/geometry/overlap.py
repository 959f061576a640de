"""Which boxes overlap, and how far. Boxes are compared upright."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from texkit.base.types import Array
from texkit.geometry.detections import Detections

PAIRS = 1 << 14  # that are compared outright


class Overlaps(NamedTuple):
    """The pairs of boxes from two sets that overlap at all. Each field has a row for each pair."""

    first: Array  # the number of the box in the first set
    second: Array
    iou: Array  # intersection over union
    of_first: Array  # intersection over the area of the first box
    of_second: Array


def overlaps(a: Detections, b: Detections) -> Overlaps:
    """Time and memory follow the number of pairs that touch, not the number that there are."""
    a_low, a_high, b_low, b_high = a.low, a.high, b.low, b.high

    def touching(rows: Array, others: Array) -> Iterator[tuple[Array, Array]]:
        if len(rows) * len(others) <= PAIRS or len(rows) == 1:
            meet = (a_low[rows, None] < b_high[others]) & (a_high[rows, None] > b_low[others])
            i, j = np.nonzero(
                meet[..., 0] & meet[..., 1] & (a.images[rows, None] == b.images[others])
            )
            yield rows[i], others[j]
            return
        # As in a k-d tree: halve the first set, and give each half the boxes within its bounds.
        centres = a.centres[rows]
        order = np.argsort(centres[:, np.ptp(centres, axis=0).argmax()], kind="stable")
        for half in np.array_split(rows[order], 2):
            near = (b_low[others] < a_high[half].max(0)) & (b_high[others] > a_low[half].min(0))
            yield from touching(half, others[near.all(1)])

    found = touching(np.arange(len(a)), np.arange(len(b)))
    first, second = map(np.concatenate, zip(*found, strict=True))
    sides = np.minimum(a_high[first], b_high[second]) - np.maximum(a_low[first], b_low[second])
    shared, a_areas, b_areas = sides[:, 0] * sides[:, 1], a.areas[first], b.areas[second]
    union = a_areas + b_areas - shared
    return Overlaps(first, second, shared / union, shared / a_areas, shared / b_areas)


def largest(rows: Array, values: Array, count: int) -> Array:
    """(count,): for each box, the largest value among its pairs; 0 if it has none."""
    out = np.zeros(count)
    np.maximum.at(out, rows, values)
    return out


def best_iou(a: Detections, b: Detections) -> Array:
    """(len(a),): the highest IoU of each box with any of the others."""
    pairs = overlaps(a, b)
    return largest(pairs.first, pairs.iou, len(a))


def share_inside(a: Detections, b: Detections) -> Array:
    """(len(a),): the largest share of each box that lies within one of the others."""
    pairs = overlaps(a, b)
    return largest(pairs.first, pairs.of_first, len(a))
