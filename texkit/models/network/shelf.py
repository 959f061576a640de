"""As many training photos as memory allows, reduced and ready to be cut from."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from texkit.base.parallel import imap
from texkit.base.types import Array
from texkit.features.colour import to_planes
from texkit.geometry.detections import Detections
from texkit.geometry.warp import Mipmap, halve
from texkit.models.labelled import LabelledPhoto

BUDGET = 400 << 20  # bytes


@dataclass(frozen=True)
class Scene:
    """A photo, with upright boxes in its own pixels."""

    source: LabelledPhoto
    pixels: Mipmap
    reduction: int  # pixels of the photo to one of `pixels`
    objects: Detections
    ignored: Detections

    def cut(self, centre: Array, extent: Array, angle: float, size: Sequence[int]) -> Array:
        """(planes, h, w) bytes of a region of the photo. A negative width mirrors it."""
        region = Detections.of(centre / self.reduction, extent / self.reduction, angle)
        return self.pixels.cut(region, (int(size[0]), int(size[1])))[0]


class Shelf:
    def __init__(self, largest_scale: float, colour: bool) -> None:
        self.halvings, self.colour = max(math.floor(-math.log2(largest_scale)), 0), colour
        self.scenes: list[Scene] = []

    def loads(self, photos: Sequence[LabelledPhoto]) -> int:
        """How many times it must be filled to have held them all."""
        return math.ceil(self._bytes(photos).sum() / BUDGET)

    def fill(self, photos: Sequence[LabelledPhoto], weights: Array, rng: Generator) -> list[Scene]:
        """With all the photos if they fit; otherwise with some, drawn by their (n,) weights."""
        order = np.argsort(rng.exponential(size=len(photos)) / weights)
        fitting = np.searchsorted(self._bytes(photos)[order].cumsum(), BUDGET, "right")
        chosen = {id(photos[i]): photos[i] for i in np.sort(order[: max(fitting, 1)])}
        self.scenes = [scene for scene in self.scenes if chosen.pop(id(scene.source), None)]
        self.scenes += imap(self._scene, list(chosen.values()))
        return self.scenes

    def _bytes(self, photos: Sequence[LabelledPhoto]) -> Array:
        pixels = np.array([math.prod(photo.size) for photo in photos]) / 4**self.halvings
        return pixels * (3 if self.colour else 1) * 4 / 3

    def _scene(self, photo: LabelledPhoto) -> Scene:
        planes = to_planes(photo.read()[None], self.colour)[0]
        for _ in range(self.halvings):
            planes = halve(planes)
        objects = photo.objects.upright().clipped(photo.size)
        return Scene(photo, Mipmap(planes), 1 << self.halvings, objects, photo.ignored.upright())
