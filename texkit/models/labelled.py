"""What detectors learn from: photos with boxes, which are read when they are needed, and crops."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from texkit.base.types import Array, Size
from texkit.features.colour import to_pixels
from texkit.geometry.detections import Detections

NEIGHBOURS = np.array([(x, y) for x in (-1, 0, 1) for y in (-1, 0, 1) if x or y])


@dataclass(frozen=True)
class LabelledPhoto:
    """All of it is background, but for its objects and the regions to ignore."""

    read: Callable[[], Array]  # its (h, w) or (h, w, 3) bytes, brightened if it is underexposed
    size: Size
    objects: Detections = field(default_factory=Detections.none)
    ignored: Detections = field(default_factory=Detections.none)  # neither object nor background
    has_colour: bool = False
    held_out: bool = False  # from the first fit, so that it can judge it

    @property
    def is_empty(self) -> bool:
        return not len(self.objects) and not len(self.ignored)

    def crop(self, low: Array, high: Array) -> "LabelledPhoto":
        """The part between a top-left and a bottom-right corner."""
        left, top = np.clip(low, 0, np.subtract(self.size, 1)).astype(int).tolist()
        right, bottom = np.clip(np.ceil(high), (left + 1, top + 1), self.size).astype(int).tolist()
        return replace(
            self,
            read=lambda: self.read()[top:bottom, left:right],
            size=(right - left, bottom - top),
            objects=self.objects.shifted((-left, -top)),
            ignored=self.ignored.shifted((-left, -top)),
        )

    def of_class(self, *numbers: int) -> "LabelledPhoto":
        """For a detector of one class, to which the others are background."""
        own = self.objects[np.isin(self.objects.classes, numbers)]
        return replace(self, objects=own.but(classes=np.zeros(len(own), np.intp)))


@dataclass(frozen=True)
class Crops:
    """Pictures of the object alone, resized to one shape."""

    planes: Array  # (n, 3, h, w) bytes of YCbCr; there may be none
    sizes: Array  # (n, 2): width and height, as they came
    held_out: Array  # (n,)
    has_colour: bool = False

    @classmethod
    def none(cls) -> "Crops":
        return cls(np.empty((0, 3, 1, 1), np.uint8), np.empty((0, 2)), np.zeros(0, bool))

    def __len__(self) -> int:
        return len(self.planes)


@dataclass(frozen=True)
class TrainingSet:
    labels: tuple[str, ...]
    photos: list[LabelledPhoto]
    crops: Crops = field(default_factory=Crops.none)
    # Known false positives: what would be objects in a training set is here what is not one.
    mistakes: "TrainingSet | None" = None
    self_labelled: int = 0  # so many of the last photos have a model's boxes, and not the user's

    @property
    def counts(self) -> Array:
        """(classes,): the user's examples of each."""
        own = self.photos[: len(self.photos) - self.self_labelled]
        classes = [np.zeros(len(self.crops), int), *(photo.objects.classes for photo in own)]
        return np.bincount(np.concatenate(classes), minlength=len(self.labels))

    @property
    def held_out(self) -> list[LabelledPhoto]:
        return [photo for photo in self.photos if photo.held_out]


def as_background(mistakes: TrainingSet) -> list[LabelledPhoto]:
    """Known false positives as small photos, in which all but the false box is ignored."""
    photos = [
        LabelledPhoto(to_pixels(planes).view, planes.shape[:0:-1])
        for planes in mistakes.crops.planes
    ]
    for photo in mistakes.photos:
        boxes = photo.objects.upright()
        for centre, size in zip(boxes.centres, boxes.sizes, strict=True):
            around = Detections.of(centre + NEIGHBOURS * size, size, classes=-1)
            piece = replace(photo, objects=Detections.none(), ignored=around)
            photos.append(piece.crop(centre - 1.5 * size, centre + 1.5 * size))
    return photos
