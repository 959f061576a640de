"""Where a scan looks: the sizes, shapes and angles of its levels, and their tiles."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import count

import numpy as np

from texkit.base.types import Size
from texkit.scanning.options import Options
from texkit.scanning.tiling import Tile

TILE = 640  # levels are searched in pieces, which bounds memory and feeds the threads
OVERSIZE = 1.3  # how much larger than the photo a box that may leave the frame can be


@dataclass(frozen=True)
class Spacing:
    """How closely a search covers the sizes and angles, and how far it goes past the frame."""

    size_step: float = 1.2
    angle_step: float = 30.0  # degrees
    overhang: float = 0.0  # the share of a window that may lie outside the frame

    def __post_init__(self) -> None:
        if not (self.size_step > 1.01 and self.angle_step >= 1 and 0 <= self.overhang <= 1):
            raise ValueError("its steps of size and angle are out of range")


@dataclass(frozen=True)
class Sweep:
    """How a model wants a photo laid out for its dense search."""

    box: tuple[float, float]  # the object's size on a level, in pixels
    window: Size  # the pixels that `search` needs around an object's centre
    aspects: tuple[float, ...]  # of the boxes to look for, as height over width
    min_size: float  # the box width to start from, unless the user says otherwise
    spacing: Spacing


def tiles(sweep: Sweep, photo: Size, options: Options, image: int = 0) -> Iterator[Tile]:
    """Cover every level: each size, shape and angle of box that fits the photo."""
    for aspect in sweep.aspects:
        stretch = aspect * sweep.box[0] / sweep.box[1]
        turns = angles(options.rotate, sweep.spacing.angle_step, math.isclose(stretch, 1))
        for angle, quarters in turns:
            yield from _levels(sweep, photo, options, stretch, angle, quarters, image)


def _levels(
    sweep: Sweep, photo: Size, options: Options, stretch: float,
    angle: float, quarters: tuple[int, ...], image: int,
) -> Iterator[Tile]:  # fmt: skip
    """Of one shape and angle, from the finest to the last that has room for a box."""
    largest = options.max_size or math.inf
    smallest = options.min_size or min(sweep.min_size, largest)
    cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    extent = abs(cos) * photo[0] + abs(sin) * photo[1], abs(sin) * photo[0] + abs(cos) * photo[1]
    window = (max(sweep.window),) * 2 if any(q % 2 for q in quarters) else sweep.window
    margins = [2 * sweep.spacing.overhang * side for side in window]
    for step in count():
        width = smallest * sweep.spacing.size_step**step
        scale = width / sweep.box[0], width / sweep.box[0] * stretch
        w, h = extent[0] / scale[0], extent[1] / scale[1]
        across, down = round(w + margins[0]), round(h + margins[1])
        fits = _fits(sweep, w, h, across, down), _fits(sweep, h, w, down, across)
        turns = quarters if all(fits) else tuple(q for q in quarters if fits[q % 2])
        if width > largest * 1.001 or not turns:
            return
        for u, columns in _pieces(across, window[0]):
            for v, rows in _pieces(down, window[1]):
                x, y = u * scale[0], v * scale[1]
                centre = photo[0] / 2 + cos * x + sin * y, photo[1] / 2 + cos * y - sin * x
                yield Tile(centre, (columns, rows), scale, angle, turns, image)


def _fits(sweep: Sweep, w: float, h: float, across: int, down: int) -> bool:
    """Whether a photo of w × h holds the object, and its padded level the window."""
    holds_object = OVERSIZE * w >= sweep.box[0] and OVERSIZE * h >= sweep.box[1]
    return holds_object and across >= sweep.window[0] and down >= sweep.window[1]


def _pieces(length: int, window: int) -> list[tuple[float, int]]:
    """(offset of the centre, length) of overlapping pieces that hold every window once."""
    if length < TILE + window:
        return [(0.0, length)]
    starts = range(0, length - window + 1, TILE)
    sizes = [min(TILE + window - 1, length - start) for start in starts]
    return [(start + (size - length) / 2, size) for start, size in zip(starts, sizes, strict=True)]


@lru_cache
def angles(reach: float, step: float, isotropic: bool) -> list[tuple[float, tuple[int, ...]]]:
    """Angles to resample at, each with the quarter turns that follow from it."""
    if reach >= 180 - step / 2:
        wanted = np.arange(0, 360, step)
    else:
        steps = math.ceil(reach / step - 0.5) or int(reach > step / 4)
        wanted = np.arange(-steps, steps + 1) * min(step, reach / max(steps, 1))
    groups: dict[float, tuple[int, ...]] = {}
    for angle in wanted.tolist():
        quarter, base = divmod(angle, 90) if isotropic else (0, angle)
        groups[base] = (*groups.get(base, ()), int(quarter) % 4)
    return list(groups.items())
