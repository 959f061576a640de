"""What the head should say at each place of a view."""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from texkit.base.types import Array, Size
from texkit.geometry.detections import Detections
from texkit.models.network.filtering import STRIDE

SPREAD, LEAST_SPREAD = 1 / 6, 3.5  # of an object's Gaussian: a share of its size, and in pixels
WHOLE, GLIMPSE = 0.6, 0.15  # of an object in view: enough to be one; little enough to be none
WARM = 0.03  # the heat from which a place belongs to an object
TYPICAL_MASS = 4.0  # of an object's heat, summed over its places


@dataclass
class Targets:
    """Each field is a map, (rows, columns, ...). Within a box, a place has the nearest object's."""

    boxes: Array  # corners, in pixels of the view; zeros outside all boxes
    classes: Array
    heat: Array  # 1 at an object's centre, falling off as a Gaussian
    weights: Array  # of the place in the loss on heat; 0 where it is neither object nor background
    shares: Array  # the heat, scaled to sum to 1 over each object
    trust: Array  # in the box's sides, which are only estimated if the photo was tilted

    @classmethod
    def background(cls, side: int) -> "Targets":
        """For a square view of so many pixels."""
        zeros = np.zeros((side // STRIDE, side // STRIDE), np.float32)
        boxes = np.zeros((*zeros.shape, 4), np.float32)
        return cls(boxes, zeros.astype(np.intp), zeros.copy(), zeros + 1, zeros.copy(), zeros + 1)

    @cached_property
    def count(self) -> float:
        """Of the objects, once all are marked."""
        return float(self.shares.sum())

    def at(self, places: Array | slice = slice(None)) -> "Targets":
        """With a row for each of these places, which are numbered row by row."""
        maps = (getattr(self, field.name) for field in fields(self))
        return Targets(*(each.reshape(-1, *each.shape[2:])[places] for each in maps))

    def mark(
        self, corner: Size, size: Size, objects: Detections, ignored: Detections, trust: float = 1
    ) -> None:
        """Fill in one piece of the view. Boxes are in the piece's pixels, and may leave it."""
        (left, top), (columns, rows) = (np.floor_divide(v, STRIDE) for v in (corner, size))
        piece = np.s_[top : top + rows, left : left + columns]
        if len(ignored):
            self.weights[piece] = ~_bumps(_in_view(ignored, size)[0], size).any(0)
        boxes, seen = _in_view(objects, size)
        if not len(boxes):
            return
        bumps = _bumps(boxes, size)
        self.weights[piece] *= ~(bumps[(seen > GLIMPSE) & (seen <= WHOLE)] > WARM).any(0)
        boxes, bumps = boxes[seen > WHOLE], bumps[seen > WHOLE]
        if not len(boxes):
            return
        owners, heat = bumps.argmax(0), bumps.max(0)
        mass = np.bincount(owners.ravel(), heat.ravel())[owners] + 1e-6
        corners = np.hstack([boxes.low + corner, boxes.high + corner])
        self.boxes[piece] = corners[owners] * (heat > 0)[..., None]
        self.classes[piece], self.heat[piece] = boxes.classes[owners], heat
        self.shares[piece], self.trust[piece] = heat / mass, trust
        # Large objects cover more places, and would otherwise drown the small ones.
        evened = np.minimum(TYPICAL_MASS / mass, 2) ** 0.5
        self.weights[piece] = np.where(heat > WARM, evened, self.weights[piece])


def _in_view(boxes: Detections, size: Size) -> tuple[Detections, Array]:
    """What lies within a piece, of the boxes that touch it; and which share of each that is."""
    low, high = boxes.low.clip(0, size), boxes.high.clip(0, size)
    seen = (high - low).prod(1) / boxes.areas
    some = seen > 0
    return Detections.from_corners(low[some], high[some], classes=boxes.classes[some]), seen[some]


def _bumps(boxes: Detections, size: Size) -> Array:
    """(n, rows, columns): Gaussians that are 1 at the place nearest each centre, 0 off the box."""
    profiles = []
    for axis, length in enumerate(size):
        offsets = abs(np.arange(STRIDE / 2, length, STRIDE) - boxes.centres[:, axis, None])
        sizes = boxes.sizes[:, axis, None]
        squares = (offsets / np.maximum(SPREAD * sizes, LEAST_SPREAD)) ** 2
        profile = np.exp((squares.min(1, keepdims=True) - squares) / 2)
        profiles.append((profile * (offsets <= (sizes + STRIDE) / 2)).astype(np.float32))
    across, down = profiles
    return down[:, :, None] * across[:, None]
