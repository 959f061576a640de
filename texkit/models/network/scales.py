"""The sizes at which the network sees a photo: chosen from the training boxes, and laid out."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from texkit.base.types import Array, Size
from texkit.geometry.detections import Detections, turn
from texkit.models.labelled import LabelledPhoto
from texkit.models.network.filtering import STRIDE, whole_places
from texkit.scanning.tiling import Tile

# Sizes are the square roots of areas, in pixels of a level.
NEEDED = 17  # the size that the smaller objects are brought up to, whatever it costs
SMALL, TYPICAL = 34, 128  # the sizes that the smaller and the typical ones would best have
# The size of photo that each of those is worth. Telling classes apart takes more detail.
FOR_SMALL, FOR_CLASSES, FOR_TYPICAL = 448, 672, 352
LONGEST = 240  # the longest side of an object that one level takes
SHORTEST = 18  # the longer side under which an object is left to a finer level
DISCERNIBLE = 10  # the size on a photo under which no object is looked for unasked
STEP = 2.5  # from one level to the next
ZOOM = 1.45  # how much larger or smaller an object is shown in training
BEYOND = 1.3  # how far past the sizes of training a level still does well
MOST_ENLARGED = 3.0
CORE = 896  # the side of a tile, without the margin that it shares with its neighbours


class Level(NamedTuple):
    """One scale of a search, and the objects that it answers for, in the photo's pixels."""

    scale: float
    sizes: tuple[float, float]  # the least and the most
    sides: tuple[float, float]  # the same, of a box's longer side
    expected: bool  # whether training, or the user, gave reason to look for objects of its sizes

    def takes(self, boxes: Detections) -> Array:
        """(n,)"""
        sizes, sides = np.sqrt(boxes.areas), boxes.sizes.max(1)
        return (sizes == sizes.clip(*self.sizes)) & (sides == sides.clip(*self.sides))


class Piece(NamedTuple):
    """A tile, and the (2,) bounds within it of the centres that it answers for."""

    tile: Tile
    low: Array
    high: Array

    def holds(self, boxes: Detections, slack: float = 0) -> Array:
        """(n,). Two tiles may differ on where a box lies; with some slack, one still takes it."""
        within = (boxes.centres >= self.low - slack) & (boxes.centres < self.high + slack)
        return within[:, 0] & within[:, 1]

    def places(self, photo: Size) -> Iterator[tuple[Array, Array]]:
        """Across, then down: the pixels that an upright tile answers for, and their places."""
        tile = self.tile
        for axis, length in enumerate(photo):
            at = (np.arange(length) + 0.5 - tile.centre[axis]) / tile.scale[axis] + tile.size[
                axis
            ] / 2
            own = np.flatnonzero((at >= self.low[axis]) & (at < self.high[axis]))
            yield own, (at[own] // STRIDE).astype(int)

    def from_photo(self, boxes: Detections) -> Detections:
        """The boxes in the tile's pixels, taken as upright there."""
        tile = self.tile
        offsets = turn(boxes.centres - tile.centre, np.full(len(boxes), -tile.angle))
        centres = offsets / tile.scale + np.divide(tile.size, 2)
        return Detections.of(centres, boxes.sizes / tile.scale)


@dataclass(frozen=True)
class Scales:
    """A scale is the pixels of a level to one of the photo."""

    learned: tuple[float, ...]  # the scales of training, finest first
    sizes: tuple[float, float]  # of the smaller and the larger objects on a level
    longest: float  # the longest side that an object can have on a level
    shortest: float  # the longer side under which only the finest level reports an object
    width: float  # of a typical box, over its size
    photo: float  # the size of the smallest training photo

    def __post_init__(self) -> None:
        numbers = *self.learned, *self.sizes, self.longest, self.shortest, self.width, self.photo
        ordered = self.sizes[0] <= self.sizes[1] and max(self.learned) <= MOST_ENLARGED
        if not (ordered and min(numbers) > 0):
            raise ValueError("its scales are out of range")

    @classmethod
    def of(cls, photos: Sequence[LabelledPhoto]) -> "Scales":
        boxes = Detections.join(photo.objects for photo in photos).upright()
        sizes, sides = np.sqrt(boxes.areas), boxes.sizes.max(1)
        frames = np.sqrt([math.prod(photo.size) for photo in photos if len(photo.objects)])
        finest = _finest(sizes, boxes.classes, np.sqrt(np.mean(frames**2)))
        of_classes = [np.median(sides[boxes.classes == c]) for c in np.unique(boxes.classes)]
        excess = max(np.quantile(sides, 0.98), *of_classes) * finest / LONGEST
        learned = finest / STEP ** np.arange(1 + max(math.ceil(math.log(excess, STEP)), 0))
        seen = learned[level_of(sides, learned)]
        low, high = np.quantile(sizes * seen, (0.05, 0.95)).tolist()
        return cls(
            learned=tuple(learned.tolist()),
            sizes=(low, high),
            longest=float(1.25 * min(ZOOM * (sides * seen).max(), LONGEST)),
            shortest=float(SHORTEST),
            width=float(np.median(boxes.widths / sizes)),
            photo=float(frames.min()),
        )

    def levels(
        self, size: Size, min_width: float | None = None, max_width: float | None = None
    ) -> list[Level]:
        """Those to search, finest first. Without a `max_width` they go on until the photo is full.

        A photo that is smaller than those of training may show the same scene in fewer pixels, so
        without a `min_width` it is enlarged as well.
        """
        frame, (low, high) = math.sqrt(size[0] * size[1]), self.sizes
        finest = max(self.learned[0], min(self.learned[0] * self.photo / frame, low / DISCERNIBLE))
        coarsest = min(self.learned[-1], high / frame)
        if min_width:
            finest = low * self.width / min_width
            coarsest = min(coarsest, finest)
        if max_width:
            coarsest = high * self.width / min(max_width, 2 * max(size))
            finest = finest if min_width else max(finest, coarsest)
        if finest < coarsest:  # one level holds all the widths that are wanted
            finest = coarsest = math.sqrt(finest * coarsest)
        # A level of training is cheap beside finer ones, and knows a whole object from its parts.
        scales = self._ladder(min(coarsest, self.learned[0]), finest)
        lowest = 0 if max_width else min(self.learned[-1], scales[0])
        highest = math.inf if min_width else max(self.learned[0], scales[-1])
        return [self._level(scale, scales, lowest <= scale <= highest) for scale in scales]

    def _level(self, scale: float, scales: list[float], expected: bool) -> Level:
        shortest = self.shortest / scale if scale < scales[0] else 0
        longest = self.longest / scale if scale > scales[-1] else math.inf
        # Sizes that training showed are left to its own levels: size may be what tells a class.
        least, most = 0.0, math.inf
        if scale < self.learned[-1] <= scales[0]:
            least = BEYOND * self.sizes[1] / self.learned[-1]
        if scale > self.learned[0] >= scales[-1]:
            most = self.sizes[0] / self.learned[0]
        return Level(scale, (least, most), (shortest, longest), expected)

    def for_boxes(self, boxes: Detections) -> Array:
        """(n,): the scale at which each box is most like the training objects."""
        ideal = math.sqrt(self.sizes[0] * self.sizes[1]) / np.sqrt(boxes.areas)
        ladder = np.array(self._ladder(ideal.min(), ideal.max()))
        return ladder[abs(np.log(ideal[:, None] / ladder)).argmin(1)]

    def _ladder(self, coarsest: float, finest: float) -> list[float]:
        """The learned scales, continued either way, from those nearest to these two."""
        step = min(ZOOM * BEYOND * self.sizes[1] / self.sizes[0], STEP)
        rungs = list(self.learned)
        while rungs[0] < finest and rungs[0] * step <= 2 * MOST_ENLARGED:
            rungs.insert(0, rungs[0] * step)
        while rungs[-1] > coarsest:
            rungs.append(rungs[-1] / step)
        first, last = abs(np.log(np.divide.outer([finest, coarsest], rungs))).argmin(1)
        return rungs[first : last + 1]

    def pieces(self, size: Size, scale: float, angle: float = 0.0) -> Iterator[Piece]:
        """Tiles that cover one level of a photo, and overlap by enough to hold any object."""
        extent = Detections.of((0, 0), size, angle).upright().sizes[0] * scale
        margin = int(whole_places(np.array(min(self.longest, CORE) / 2 + 16)))
        for spans in product(*(_spans(length, margin) for length in whole_places(extent).tolist())):
            offset, length, low, high = np.array(spans).T
            x, y = (turn(offset[None] / scale, np.array([angle]))[0] + np.divide(size, 2)).tolist()
            tile = Tile((x, y), (int(length[0]), int(length[1])), (1 / scale, 1 / scale), angle)
            yield Piece(tile, low, high)


def _finest(sizes: Array, classes: Array, frame: float) -> float:
    """The scale for objects of these sizes, on photos of that."""
    medians = [np.median(sizes[classes == number]) for number in np.unique(classes)]
    small = min(np.quantile(sizes, 0.1), *medians)  # a class of small objects may be rare
    for_small = min(SMALL / small, (FOR_CLASSES if len(medians) > 1 else FOR_SMALL) / frame)
    for_typical = min(TYPICAL / np.median(sizes), FOR_TYPICAL / frame)
    return float(min(max(NEEDED / small, for_small, for_typical), MOST_ENLARGED))


def level_of(sides: Array, scales: Array) -> Array:
    """(n,): the finest level that takes objects whose longer sides are so long on the photo."""
    return np.minimum((sides[:, None] * scales > LONGEST).sum(1), len(scales) - 1)


def _spans(length: int, margin: int) -> Iterator[tuple[float, int, float, float]]:
    """Along one axis: each tile's offset from the middle, its length, and its core within it."""
    count = max(math.ceil((length - 2 * margin) / CORE), 1)
    cuts = [0, *whole_places(np.arange(1, count + 1) * length / count).tolist()]
    for index in range(count):
        start, stop = max(cuts[index] - margin, 0), min(cuts[index + 1] + margin, length)
        low = cuts[index] - start if index else -math.inf
        high = cuts[index + 1] - start if index + 1 < count else math.inf
        yield (start + stop - length) / 2, stop - start, low, high
