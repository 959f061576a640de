"""Keeping the best of what overlaps: on a map of scores, and among boxes."""

import numpy as np

from texkit.base.jit import kernel, plain
from texkit.base.simd import bits, load_some, lowest_bit
from texkit.base.types import Array, Size
from texkit.geometry.boxes import overlaps

LANES = 32
SAME = 0.3  # intersection over union from which two boxes are on one object
INSIDE = 0.7  # or the share of the smaller that lies within the larger


def peaks(scores: Array, floor: float, stride: int, window: Size) -> Array:
    """(centre x, centre y, score) of the windows above `floor` that no neighbour beats."""
    out = np.empty(((len(scores) + 1) // 2 * ((scores.shape[1] + 1) // 2), 3))
    return out[: _peaks(plain(scores, np.float32), float(floor), stride, *window, out)].copy()


@kernel
def _peaks(scores: Array, floor: float, stride: int, w: int, h: int, out: Array) -> int:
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
                out[count, 0], out[count, 1] = x * stride + w / 2, y * stride + h / 2
                out[count, 2] = row[x]
                count += 1
    return count


def group(
    poses: Array, scores: Array, same: float = SAME, inside: float = INSIDE
) -> tuple[Array, Array]:
    """Greedily, best first: for each box, the box that absorbs it and their overlap.

    A box that nothing absorbs names itself.
    """
    leaders, overlap = np.full(len(poses), -1), np.ones(len(poses))
    across = np.argsort(poses[:, 0], kind="stable")
    _group(
        plain(poses, np.float64), np.argsort(-scores, kind="stable"), across, np.argsort(across),
        same, inside, leaders, overlap,
    )  # fmt: skip
    return leaders, overlap


def covered(poses: Array, scores: Array) -> Array:
    """The share of each box that lies under clear objects with better scores."""
    shares = np.zeros(len(poses))
    for k in np.flatnonzero(scores > 0.3):
        shares += overlaps(poses, poses[k : k + 1], of_first=True)[:, 0] * (scores < scores[k])
    return shares.clip(0, 1)


def merge(poses: Array, scores: Array) -> tuple[Array, Array]:
    """One box for each group of overlapping ones, best first. A score of -inf rules a box out."""
    kept = np.flatnonzero((group(poses, scores)[0] == np.arange(len(poses))) & (scores > -np.inf))
    kept = kept[np.argsort(-scores[kept], kind="stable")]
    return poses[kept], scores[kept]


@kernel
def _group(
    poses: Array, ranking: Array, across: Array, places: Array,
    same: float, inside: float, leaders: Array, overlap: Array,
) -> None:  # fmt: skip
    for i in ranking:
        if leaders[i] >= 0:
            continue
        leaders[i], a = i, poses[i]
        # Look only at boxes whose centres are near, going outwards in order of x.
        for direction in (-1, 1):
            place = places[i] + direction
            while 0 <= place < len(across) and abs(poses[across[place], 0] - a[0]) < 3 * a[2]:
                j = across[place]
                place, b = place + direction, poses[j]
                if leaders[j] >= 0:
                    continue
                w = min(a[2], b[2], (a[2] + b[2]) / 2 - abs(a[0] - b[0]))
                h = min(a[3], b[3], (a[3] + b[3]) / 2 - abs(a[1] - b[1]))
                shared, areas = max(w, 0) * max(h, 0), (a[2] * a[3], b[2] * b[3])
                iou = shared / (areas[0] + areas[1] - shared)
                if iou > same or shared > inside * min(areas[0], areas[1]):
                    leaders[j], overlap[j] = i, iou
