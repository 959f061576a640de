"""A cascade for each of several classes, as one model that gives an object one label."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from texkit.base.types import Array, Size
from texkit.geometry.detections import Detections
from texkit.geometry.suppression import Suppression
from texkit.geometry.warp import Mipmap
from texkit.models.cascade.model import Cascade
from texkit.scanning.model import Model
from texkit.scanning.options import Options


@dataclass(kw_only=True)
class Cascades(Model):
    kind = "detectors"
    methods = ("cascade",)
    brightens = True

    members: tuple[Cascade, ...]  # in the order of the labels
    # Between classes; and not by containment, as one kind of thing may lie on another.
    suppression: Suppression = Suppression(iou=0.5)

    def is_sound(self) -> bool:
        return len(self.members) == len(self.labels) and all(m.is_sound() for m in self.members)

    @property
    def window(self) -> Size:
        widths, heights = zip(*(member.window for member in self.members), strict=True)
        return max(widths), max(heights)

    @property
    def colour(self) -> bool:
        return any(member.colour for member in self.members)

    def usual_rotation(self) -> float:
        return max(member.rotate for member in self.members)

    def score_classes(self, images: Array, method: str) -> Array:
        return np.column_stack([m.score(images[:, : m.frame.planes], method) for m in self.members])

    def score(self, images: Array, method: str) -> Array:
        return self.score_classes(images, method).max(1)

    def evidence(self, image: Array, method: str) -> Array:
        best = self.members[self.score_classes(image[None], method).argmax()]
        return best.evidence(image[: best.frame.planes], method)

    def detect(self, photo: Mipmap, options: Options, threads: bool) -> Detections:
        return self.detect_all([photo], options, threads)[0]

    def detect_all(
        self, photos: Sequence[Mipmap], options: Options, threads: bool
    ) -> list[Detections]:
        by_class = [member.detect_all(photos, options, threads) for member in self.members]
        return [self._one_label(own) for own in zip(*by_class, strict=True)]

    def rescore(self, photo: Mipmap, found: Detections, method: str) -> Detections:
        return self._one_label([m.rescore(photo, found, method) for m in self.members])

    def _one_label(self, by_class: Sequence[Detections]) -> Detections:
        labelled = (own.but(classes=np.full(len(own), k)) for k, own in enumerate(by_class))
        return self.suppression(Detections.join(labelled))
