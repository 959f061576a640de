"""Where a scan looks: the sizes, shapes and angles of its levels, and their tiles."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, product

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


def tiles(sweep: Sweep, photo: Size, options: Options) -> Iterator[Tile]:
    """Cover every level: each size, shape and angle of box that fits the photo."""
    largest = options.max_size or math.inf
    smallest = options.min_size or min(sweep.min_size, largest)
    for aspect in sweep.aspects:
        stretch = aspect * sweep.box[0] / sweep.box[1]
        turns = angles(options.rotate, sweep.spacing.angle_step, math.isclose(stretch, 1))
        for angle, quarters in turns:
            for width in (smallest * sweep.spacing.size_step**k for k in count()):
                scale = width / sweep.box[0], width / sweep.box[0] * stretch
                level = _level(sweep, photo, scale, angle, quarters)
                if width > largest * 1.001 or not level:
                    break
                yield from level


def _level(
    sweep: Sweep, photo: Size, scale: tuple[float, float], angle: float, quarters: tuple[int, ...]
) -> list[Tile]:
    cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    w = (abs(cos) * photo[0] + abs(sin) * photo[1]) / scale[0]
    h = (abs(sin) * photo[0] + abs(cos) * photo[1]) / scale[1]
    window = (max(sweep.window),) * 2 if any(q % 2 for q in quarters) else sweep.window
    overhang = sweep.spacing.overhang
    padded = round(w + 2 * overhang * window[0]), round(h + 2 * overhang * window[1])

    def fits(quarter: int) -> bool:
        order = -1 if quarter % 2 else 1
        sides = zip((w, h)[::order], padded[::order], sweep.box, sweep.window, strict=True)
        return all(OVERSIZE * side >= box and room >= needed for side, room, box, needed in sides)

    if not (quarters := tuple(filter(fits, quarters))):
        return []
    level = []
    for (u, across), (v, down) in product(*map(_pieces, padded, window)):
        u, v = u * scale[0], v * scale[1]
        centre = photo[0] / 2 + cos * u + sin * v, photo[1] / 2 + cos * v - sin * u
        level.append(Tile(centre, (across, down), scale, angle, quarters))
    return level


def _pieces(length: int, window: int) -> list[tuple[float, int]]:
    """(offset of the centre, length) of overlapping pieces that hold every window once."""
    starts = range(0, max(length - window, 0) + 1, TILE)
    sizes = [min(TILE + window - 1, length - start) for start in starts]
    return [(start + (size - length) / 2, size) for start, size in zip(starts, sizes, strict=True)]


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
