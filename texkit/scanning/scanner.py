"""The one scanner: any model, at every position, size and angle."""

from itertools import chain

import numpy as np

from texkit.base.parallel import imap
from texkit.base.types import Array
from texkit.geometry.boxes import Box, turn
from texkit.geometry.maxima import merge
from texkit.geometry.warp import Mipmap
from texkit.scanning.layout import Options, Tile, tiles
from texkit.scanning.model import Model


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
    if options.weak and options.threshold is None:
        count = len(scores)
    else:  # a model without a threshold reports its best guess
        count = 1 if threshold is None else (scores >= threshold).sum()
    # Adding 0 turns -0 into 0.
    corners = np.column_stack([poses[:, :2] - poses[:, 2:4] / 2, poses[:, 2:4]]).round(1) + 0.0
    angles = ((poses[:, 4] + 180) % 360 - 180).round(1) * bool(options.rotate) + 0.0
    rows = zip(corners[:count].tolist(), scores.tolist(), angles.tolist(), strict=False)
    return [Box(x, y, w, h, float(f"{s:.7g}"), model.label, a) for (x, y, w, h), s, a in rows]


def candidates(
    model: Model, photo: Mipmap, options: Options, method: str, weak: bool, threads: bool = True
) -> tuple[Array, Array]:
    """The poses and scores that the model's dense search proposes, over all levels."""
    sweep, planes = model.sweep, 3 if model.colour else 1

    def search(tile: Tile) -> list[tuple[Tile, int, Array]]:
        (sx, sy), (w, h) = tile.scale, tile.size
        pose = np.array([[*tile.centre, w * sx, h * sy, tile.angle]])
        level, results = photo.cut(pose, tile.size, planes)[0], []
        for quarter in tile.quarters:
            # A quarter turn only permutes a level's pixels, so four angles share one resampling.
            turned = np.ascontiguousarray(np.rot90(level, -quarter, (1, 2))) if quarter else level
            found = model.search(turned, method, weak)
            found[:, :2] -= turned.shape[2] / 2, turned.shape[1] / 2
            results.append((tile, quarter, found))
        return results

    searched = (imap if threads else map)(search, tiles(sweep, photo.size, options))
    if not (results := list(chain.from_iterable(searched))):
        return np.empty((0, 5)), np.empty(0)
    # Tiles are many and small, so their finds go back onto the photo all at once.
    each = [(*tile.centre, *tile.scale, tile.angle + 90 * q) for tile, q, _ in results]
    frames = np.repeat(each, [len(found) for *_, found in results], 0)
    origins, scales, angles = frames[:, :2], frames[:, 2:4], frames[:, 4]
    offsets, scores = np.hsplit(np.concatenate([found for *_, found in results]), [2])
    centres = origins + turn(offsets * scales, angles)
    inside = ((centres >= 0) & (centres <= photo.size)).all(1)
    return np.column_stack([centres, scales * sweep.box, angles])[inside], scores[inside, 0]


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
