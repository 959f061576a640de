"""The one scanner: any model, at every position, size and angle."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from texkit.boxes import Box
from texkit.detect.maxima import merge
from texkit.features.warp import Mipmap
from texkit.model import Model, Sweep
from texkit.parallel import imap
from texkit.types import Array, Size

TILE = 640  # levels are searched in pieces, which bounds memory and feeds the threads


@dataclass(frozen=True)
class Options:
    min_size: float | None = None  # box widths, in pixels
    max_size: float | None = None
    rotate: float = 0.0  # search this many degrees either way
    threshold: float | None = None
    weak: bool = False  # report boxes below the threshold too
    method: str | None = None


@dataclass(frozen=True)
class Tile:
    """A piece of one level, and the turns of it that are to be searched."""

    centre: tuple[float, float]
    size: Size
    scale: tuple[float, float]  # photo pixels to a level pixel
    angle: float
    quarters: tuple[int, ...]


def scan(
    model: Model, photo: Mipmap, options: Options, then: Model | None = None, threads: bool = True
) -> list[Box]:
    """The objects on a photo, best first. `then` rescans the model's candidates (§7.2)."""
    last = then or model
    method = last.method(options.method)
    threshold = last.threshold(method) if options.threshold is None else options.threshold
    first = model.methods[0] if then else method
    weak = options.weak or bool(then) or options.threshold is not None
    poses, scores = candidates(model, photo, options, first, weak, threads)
    poses, scores = merge(*model.verify(photo, poses, scores, first))
    if then and len(poses):
        poses, scores = merge(*rescan(then, photo, poses, method))
    if threshold is None:  # a model without one reports its best guess
        count = len(scores) if options.weak else 1
    else:
        count = (
            len(scores)
            if options.weak and options.threshold is None
            else (scores >= threshold).sum()
        )
    corners = np.column_stack([poses[:, :2] - poses[:, 2:4] / 2, poses[:, 2:4]]).round(1) + 0.0
    angles = ((poses[:, 4] + 180) % 360 - 180).round(1) * bool(options.rotate) + 0.0
    rows = zip(corners[:count].tolist(), scores.tolist(), angles.tolist(), strict=False)
    return [Box(x, y, w, h, float(f"{s:.7g}"), model.label, a) for (x, y, w, h), s, a in rows]


def candidates(
    model: Model, photo: Mipmap, options: Options, method: str, weak: bool, threads: bool = True
) -> tuple[Array, Array]:
    """The poses and scores that the model's dense search proposes, over all levels."""
    sweep, planes = model.sweep, 3 if model.colour else 1

    def search(tile: Tile) -> list[Array]:
        (sx, sy), (w, h) = tile.scale, tile.size
        level = photo.cut(
            np.array([[*tile.centre, w * sx, h * sy, tile.angle]]), tile.size, planes
        )[0]
        rows = []
        for quarter in tile.quarters:
            # A quarter turn only permutes a level's pixels, so four angles share one resampling.
            turned = np.ascontiguousarray(np.rot90(level, -quarter, (1, 2))) if quarter else level
            if len(found := model.search(turned, method, weak)):
                place = turned.shape[2] / 2, turned.shape[1] / 2, sx, sy, *tile.centre
                row = np.empty((len(found), 10))
                row[:, :3], row[:, 3:] = found, (*place, tile.angle + 90 * quarter)
                rows.append(row)
        return rows

    found = (imap if threads else map)(search, tiles(sweep, photo.size, options))
    rows = np.concatenate([np.empty((0, 10)), *(row for part in found for row in part)])
    scales, angles = rows[:, 5:7], rows[:, 9]
    centres = rows[:, 7:9] + turn((rows[:, :2] - rows[:, 3:5]) * scales, angles)
    inside = ((centres >= 0) & (centres <= photo.size)).all(1)
    return np.column_stack([centres, scales * sweep.box, angles])[inside], rows[inside, 2]


def turn(offsets: Array, degrees: Array) -> Array:
    """Offsets in the frames of turned boxes, as offsets on the photo."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    x, y = offsets.T
    return np.column_stack([cos * x + sin * y, cos * y - sin * x])


def tiles(sweep: Sweep, photo: Size, options: Options) -> Iterator[Tile]:
    """Cover every level: each size, shape and angle of box that fits the photo."""
    for aspect in sweep.aspects:
        stretch = aspect * sweep.box[0] / sweep.box[1]
        for angle, quarters in _angles(options.rotate, sweep.turn, math.isclose(stretch, 1)):
            cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
            extent = (
                abs(cos) * photo[0] + abs(sin) * photo[1],
                abs(sin) * photo[0] + abs(cos) * photo[1],
            )
            window = (max(sweep.window),) * 2 if any(q % 2 for q in quarters) else sweep.window
            width = options.min_size or min(sweep.min_size, options.max_size or math.inf)
            while width <= (options.max_size or math.inf) * 1.001:
                sx = width / sweep.box[0]
                sy, width = sx * stretch, width * sweep.step
                w, h = (
                    round(e / s + 2 * sweep.overhang * n)
                    for e, s, n in zip(extent, (sx, sy), window, strict=True)
                )
                fits = tuple(q for q in quarters if _fits(sweep, (h, w) if q % 2 else (w, h)))
                if not fits:
                    break
                for (u, across), (v, down) in product(_pieces(w, window[0]), _pieces(h, window[1])):
                    u, v = u * sx, v * sy
                    centre = photo[0] / 2 + cos * u + sin * v, photo[1] / 2 + cos * v - sin * u
                    yield Tile(centre, (across, down), (sx, sy), angle, fits)


def _fits(sweep: Sweep, size: Size) -> bool:
    return size[0] >= sweep.window[0] and size[1] >= sweep.window[1]


def _pieces(length: int, window: int) -> list[tuple[float, int]]:
    """(offset of the centre, length) of overlapping pieces that hold every window once."""
    starts = range(0, max(length - window, 0) + 1, TILE)
    sizes = [min(TILE + window - 1, length - start) for start in starts]
    return [(start + (size - length) / 2, size) for start, size in zip(starts, sizes, strict=True)]


def _angles(reach: float, step: float, isotropic: bool) -> list[tuple[float, tuple[int, ...]]]:
    """Angles to resample at, each with the quarter turns that follow from it."""
    if reach >= 180 - step / 2:
        angles = np.arange(0, 360, step)
    else:
        count = math.ceil(reach / step - 0.5) or int(reach > step / 4)
        angles = np.arange(-count, count + 1) * min(step, reach / max(count, 1))
    groups: dict[float, tuple[int, ...]] = {}
    for angle in angles.tolist():
        quarter, base = divmod(angle, 90) if isotropic else (0, angle)
        groups[base] = (*groups.get(base, ()), int(quarter) % 4)
    return list(groups.items())


def rescan(model: Model, photo: Mipmap, poses: Array, method: str) -> tuple[Array, Array]:
    """Search around each pose with another model, which may frame the object another way."""
    aspects = np.array(model.sweep.aspects)
    aspect = aspects[abs(np.log(poses[:, 3:4] / poses[:, 2:3] / aspects)).argmin(1)]
    width = np.sqrt(poses[:, 2] * poses[:, 3] / aspect)
    poses = np.column_stack([poses[:, :2], width, width * aspect, poses[:, 4]])
    return climb(model, photo, poses, method, (0.12, 0.06, 0.03))


def climb(
    model: Model, photo: Mipmap, poses: Array, method: str, steps: tuple[float, ...]
) -> tuple[Array, Array]:
    """Move each pose to its best neighbour in position and size, once for each step."""
    scores = model.score_poses(photo, poses, method)
    for step in steps:
        start = poses.copy()
        for dx, dy, grow in np.r_[np.eye(3), -np.eye(3)] * step:
            moved = start * (1, 1, 4**grow, 4**grow, 1)
            moved[:, :2] += turn(start[:, 2:4] * (dx, dy), start[:, 4])
            trial = model.score_poses(photo, moved, method)
            poses = np.where((trial > scores)[:, None], moved, poses)
            scores = np.maximum(trial, scores)
    return poses, scores
