"""The one record of boxes that the algorithms work on: found ones, true ones and windows alike."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from texkit.base.types import Array, Size
from texkit.geometry.boxes import Box

_UNSET = np.empty(0)
UPRIGHT = 20  # degrees; a box that is turned further is not clipped to its photo


@dataclass(slots=True, eq=False)
class Detections:
    """n boxes. Index it as an array, with a slice, a mask or numbers."""

    centres: Array  # (n, 2): x and y, in pixels from the top-left corner of the image
    sizes: Array  # (n, 2): width and height
    angles: Array  # (n,): degrees, anticlockwise about the centre
    scores: Array  # (n,)
    classes: Array  # (n,): places in a list of labels
    # (n,): which of a batch of images each is on. Boxes on different ones never meet.
    images: Array = field(default_factory=lambda: _UNSET)

    def __post_init__(self) -> None:
        n = len(self.scores)
        if self.images is _UNSET:
            self.images = np.zeros(n, np.intp)
        planar = self.centres.shape == self.sizes.shape == (n, 2)
        if not (planar and self.angles.shape == self.classes.shape == (n,)):
            raise ValueError("the arrays of a set of detections do not fit each other")

    @classmethod
    def of(
        cls, centres: Any, sizes: Any, angles: Any = 0, scores: Any = 0, classes: Any = 0
    ) -> "Detections":
        """From (n, 2) centres. Any of the other fields may be one value for all."""
        centres = np.asarray(centres, float).reshape(-1, 2)
        n = len(centres)
        return cls(
            centres,
            np.full((n, 2), sizes, float),
            np.full(n, angles, float),
            np.full(n, scores, float),
            np.full(n, classes, np.intp),
        )

    @classmethod
    def none(cls) -> "Detections":
        return cls.of(np.empty((0, 2)), 0)

    @classmethod
    def whole(cls, size: Size, count: int = 1) -> "Detections":
        """The frame of an image of this size, so many times."""
        return cls.of(np.full((count, 2), size) / 2, size)

    @classmethod
    def from_corners(cls, low: Array, high: Array, **others: Any) -> "Detections":
        """From (n, 2) top-left and bottom-right corners."""
        return cls.of((low + high) / 2, high - low, **others)

    @classmethod
    def from_boxes(cls, boxes: Sequence[Box], labels: Sequence[str] = ()) -> "Detections":
        """A box whose label is not among `labels` gets the class -1; with no labels, 0."""
        numbers = {label: number for number, label in enumerate(labels)}
        corners, sizes = np.hsplit(np.array([b[:4] for b in boxes], float).reshape(-1, 4), 2)
        return cls.of(
            corners + sizes / 2,
            sizes,
            [box.angle for box in boxes],
            [box.score or 0 for box in boxes],
            [numbers.get(box.label, -1) for box in boxes] if labels else 0,
        )

    @classmethod
    def join(cls, parts: Iterable["Detections"]) -> "Detections":
        parts = list(parts) or [cls.none()]
        if len(parts) == 1:
            return parts[0]
        return cls(*(np.concatenate([getattr(p, name) for p in parts]) for name in cls.__slots__))

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: Any) -> "Detections":
        return Detections(
            self.centres[rows],
            self.sizes[rows],
            self.angles[rows],
            self.scores[rows],
            self.classes[rows],
            self.images[rows],
        )

    def but(
        self,
        *,
        centres: Array | None = None,
        sizes: Array | None = None,
        angles: Array | None = None,
        scores: Array | None = None,
        classes: Array | None = None,
        images: Array | None = None,
    ) -> "Detections":
        """The same boxes, but for the fields given."""
        return Detections(
            self.centres if centres is None else centres,
            self.sizes if sizes is None else sizes,
            self.angles if angles is None else angles,
            self.scores if scores is None else scores,
            self.classes if classes is None else classes,
            self.images if images is None else images,
        )

    @property
    def widths(self) -> Array:
        return self.sizes[:, 0]

    @property
    def heights(self) -> Array:
        return self.sizes[:, 1]

    @property
    def areas(self) -> Array:
        return self.widths * self.heights

    @property
    def low(self) -> Array:
        """(n, 2): the top-left corners, before any turn."""
        return self.centres - self.sizes / 2

    @property
    def high(self) -> Array:
        """(n, 2): the bottom-right corners, before any turn."""
        return self.centres + self.sizes / 2

    def best(self, count: int | None = None) -> "Detections":
        """In order of falling score; at most `count`."""
        return self[np.argsort(-self.scores, kind="stable")[:count]]

    def by_image(self, count: int) -> list["Detections"]:
        """Those of each of so many images, in their own order, and each as if it were alone."""
        if count == 1:
            return [self]
        order = np.argsort(self.images, kind="stable")
        ends = np.searchsorted(self.images[order], np.arange(count + 1)).tolist()
        alone = self[order].but(images=np.zeros(len(self), np.intp))
        return [alone[start:end] for start, end in pairwise(ends)]

    def scaled(self, factors: Any) -> "Detections":
        """On the same image, resized by one factor, or by one across and one down."""
        return self.but(centres=self.centres * factors, sizes=self.sizes * factors)

    def shifted(self, offset: Any) -> "Detections":
        return self.but(centres=self.centres + offset)

    def clipped(self, size: Size | Array) -> "Detections":
        """Cut off at the edges of an image, as labelling tools do. Sizes may be (n, 2)."""
        low = np.minimum(np.maximum(self.low, 0), np.subtract(size, 1))
        high = np.minimum(np.maximum(self.high, low + 1), size)
        turned = abs(self.angles[:, None]) > UPRIGHT
        return self.but(
            centres=np.where(turned, self.centres, (low + high) / 2),
            sizes=np.where(turned, self.sizes, high - low),
        )

    def upright(self) -> "Detections":
        """The smallest upright boxes that hold them."""
        radians = np.radians(self.angles)[:, None]
        sizes = abs(np.cos(radians)) * self.sizes + abs(np.sin(radians)) * self.sizes[:, ::-1]
        return self.but(sizes=sizes, angles=np.zeros(len(self)))


def turn(offsets: Array, degrees: Array) -> Array:
    """(n, 2) offsets in the frames of boxes that are turned so far, as offsets on the photo."""
    if not np.any(degrees):
        return offsets
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    x, y = offsets.T
    return np.column_stack([cos * x + sin * y, cos * y - sin * x])
