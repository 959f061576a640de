"""Boxes, and the photos that they are on."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from texkit.base.errors import InputError
from texkit.base.progress import log
from texkit.base.types import Array, Size

ABSURD = 10  # times the size of its image, for a box


class Box(NamedTuple):
    """`x, y` is the top-left corner. `angle` then turns the box anticlockwise about its centre."""

    x: float
    y: float
    w: float
    h: float
    score: float | None = None
    label: str = ""
    angle: float = 0.0
    ignore: bool = False  # neither an object nor background
    confidence: float | None = None  # the chance that a detection is right
    error: str = ""  # in a table of mistakes: what is wrong with it
    accept: bool | None = None  # where weak boxes are listed too: whether it reaches its threshold

    @property
    def size(self) -> Size:
        return max(round(self.w), 1), max(round(self.h), 1)

    def scaled(self, sx: float, sy: float) -> "Box":
        x, y, w, h = (round(v * s, 1) for v, s in zip(self[:4], (sx, sy, sx, sy), strict=True))
        return self._replace(x=x, y=y, w=w, h=h)


@dataclass
class Photo:
    name: str
    boxes: list[Box] = field(default_factory=list)
    frame: int | None = None  # in a video
    size: Size | None = None
    written: str = ""  # the name as its file spelled it

    def usable(self, size: Size | None) -> list[Box]:
        """The boxes that cover some of the image. Each of the others is named."""
        width, height = size or (np.inf, np.inf)
        kept = []
        for box in self.boxes:
            if box.w <= 0 or box.h <= 0:
                fault = "has no area"
            elif box.x >= width or box.y >= height or box.x + box.w <= 0 or box.y + box.h <= 0:
                fault = "lies outside the image"
            elif max(box.w, box.h) > ABSURD * max(width, height):
                fault = "is far larger than the image"
            else:
                kept.append(box)
                continue
            log.warning("%s: skipped the box %g %g %g %g, which %s", self.name, *box[:4], fault)
        return kept


class Boxes(list[Box]):
    """The boxes of one image, as a list and as arrays with a row for each."""

    image = ""
    names: tuple[str, ...] = ()  # of the classes

    @classmethod
    def of(cls, photo: Photo, names: Iterable[str]) -> "Boxes":
        boxes = cls(sorted(photo.boxes, key=lambda box: -(box.score or 0)))
        boxes.image, boxes.names = photo.name, tuple(names)
        return boxes

    @property
    def xywh(self) -> Array:
        return np.array([box[:4] for box in self], float).reshape(-1, 4)

    @property
    def xyxy(self) -> Array:
        corners, sizes = np.hsplit(self.xywh, 2)
        return np.hstack([corners, corners + sizes])

    @property
    def angles(self) -> Array:
        return np.array([box.angle for box in self], float)

    @property
    def scores(self) -> Array:
        return np.array([box.score for box in self], float)

    @property
    def confidences(self) -> Array:
        """NaN where the model gives none."""
        return np.array([box.confidence for box in self], float)

    @property
    def labels(self) -> Array:
        return np.array([box.label for box in self], str)

    @property
    def classes(self) -> Array:
        """Places in `names`."""
        return np.array([self.names.index(box.label) for box in self], int)


def labels_of(photos: list[Photo]) -> list[str]:
    return sorted({box.label for photo in photos for box in photo.boxes} - {""})


def require_stills(photos: list[Photo]) -> None:
    if video := next((photo for photo in photos if photo.frame is not None), None):
        raise InputError(f"{video.name}: this tool takes boxes on photos, not on a video's frames")


def with_label(photos: list[Photo], label: str | None) -> list[Photo]:
    """Keep the boxes of one class, which must be named if there are several."""
    present = labels_of([replace(p, boxes=[b for b in p.boxes if not b.ignore]) for p in photos])
    if label is None and len(present) > 1:
        raise InputError(f"there are several labels; choose with --label: {', '.join(present)}")
    if label is None or not present:
        return photos
    if label not in present:
        raise InputError(f"no box has the label {label}; those present: {', '.join(present)}")
    return [replace(p, boxes=[b for b in p.boxes if b.label in (label, "")]) for p in photos]
