"""Cutting patches out of photos: given boxes, or random windows of background (§6.1.1)."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from texkit.base.types import Array, Size
from texkit.geometry.boxes import Box
from texkit.geometry.detections import Detections
from texkit.geometry.overlap import largest, overlaps

GROWTH = 1.1  # between the sizes of random windows
CLEAR = 0.1  # the share of a background window, or of an object, that the other may cover


def cut_box(pixels: Array, box: Box, size: Size) -> Array:
    """A box, set upright and resized. Where it leaves the photo, the edge is repeated."""
    cx, cy = box.x + box.w / 2, box.y + box.h / 2
    rx, ry = (np.hypot(box.w, box.h) / 2 + 2,) * 2 if box.angle else (box.w / 2, box.h / 2)
    xs, ys = (
        np.arange(np.floor(c - r), np.ceil(c + r), dtype=int) for c, r in ((cx, rx), (cy, ry))
    )
    image = Image.fromarray(pixels.take(ys, 0, mode="clip").take(xs, 1, mode="clip"))
    if box.angle:
        image = image.rotate(-box.angle, Image.Resampling.BICUBIC, center=(cx - xs[0], cy - ys[0]))
    left, top = max(box.x - xs[0], 0), max(box.y - ys[0], 0)
    region = left, top, min(left + box.w, len(xs)), min(top + box.h, len(ys))
    return np.array(image.resize(size, Image.Resampling.BILINEAR, region))


def random_windows(
    sizes: Sequence[Size], objects: Sequence[list[Box]], window: Size, count: int, seed: int
) -> list[list[Box]]:
    """Up to `count` distinct windows clear of the objects, spread evenly over photos and sizes."""
    rng = np.random.default_rng(seed)
    rungs = [(n, shape) for n, size in enumerate(sizes) for shape in _shapes(size, window)]
    places = np.array([(sizes[n][0] - w + 1) * (sizes[n][1] - h + 1) for n, (w, h) in rungs], int)
    weights = 1 / np.bincount([n for n, _ in rungs] or [0])[[n for n, _ in rungs]]
    drawn: list[set[int]] = [set() for _ in rungs]
    found: list[list[Box]] = [[] for _ in sizes]
    for _ in range(30):  # each round makes up for the windows that fell on objects
        room = places - np.array([len(taken) for taken in drawn], int)
        if not (wanted := count - sum(map(len, found))) or not room.any():
            break
        odds = weights * (room > 0)
        shares = room if room.sum() <= wanted else rng.multinomial(wanted, odds / odds.sum())
        for rung in np.flatnonzero(shares):
            (n, (w, h)), taken = rungs[rung], drawn[rung]
            wanted_here = min(shares[rung] + len(taken), places[rung])
            order = rng.choice(places[rung], wanted_here, replace=False)
            fresh = [place for place in order.tolist() if place not in taken][: shares[rung]]
            taken.update(fresh)
            boxes = [Box(*divmod(place, sizes[n][1] - h + 1), w, h) for place in fresh]  # type: ignore[call-arg]
            found[n] += _clear_of(boxes, objects[n])
    return found


def _shapes(size: Size, window: Size) -> list[Size]:
    largest = min(size[0] / window[0], size[1] / window[1])
    scales = GROWTH ** np.arange(np.floor(np.log(largest) / np.log(GROWTH) + 1e-9) + 1)
    return sorted({(int(window[0] * scale), int(window[1] * scale)) for scale in scales})


def _clear_of(boxes: list[Box], objects: list[Box]) -> list[Box]:
    pairs = overlaps(Detections.from_boxes(boxes), Detections.from_boxes(objects))
    covered = largest(pairs.first, np.maximum(pairs.of_first, pairs.of_second), len(boxes))
    return [box for box, share in zip(boxes, covered, strict=True) if share <= CLEAR]
