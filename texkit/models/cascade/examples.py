"""What a detector learns from: crops of the object, and scenes."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from texkit.base.types import Array
from texkit.geometry.detections import Detections
from texkit.geometry.warp import Mipmap
from texkit.models.cascade.regression import displaced
from texkit.models.cascade.scenes import Scene
from texkit.models.cascade.window import Window
from texkit.models.labelled import Crops


@dataclass(frozen=True)
class Examples:
    crops: Crops
    scenes: list[Scene]
    colour: bool = False

    def __len__(self) -> int:
        return len(self.crops) + sum(len(scene.objects) for scene in self.scenes)

    @property
    def boxes(self) -> Array:
        """(w, h) of the objects in the scenes, in the original pixels."""
        return np.vstack([np.empty((0, 2)), *(s.objects.sizes * s.scale for s in self.scenes)])

    def in_grey(self) -> "Examples":
        """The scenes stay as they are, since a grey model cuts only their first plane."""
        crops = replace(self.crops, planes=np.ascontiguousarray(self.crops.planes[:, :1]))
        return Examples(crops, self.scenes, colour=False)

    def part(self, held_out: bool) -> "Examples":
        """Those to judge by, or those to fit first."""
        rows = self.crops.held_out == held_out
        crops = Crops(self.crops.planes[rows], self.crops.sizes[rows], self.crops.held_out[rows])
        return Examples(crops, [s for s in self.scenes if s.held_out == held_out], self.colour)

    @cached_property
    def _holders(self) -> list[tuple[Mipmap, Detections, int]]:
        """(photo, objects on it, planes from one object to the next). The crops share one."""
        holders = [(scene.photo, scene.objects, 0) for scene in self.scenes if len(scene.objects)]
        n, planes, h, w = self.crops.planes.shape
        if n:
            frames = Detections.whole((w, h), n)
            holders.append((Mipmap(self.crops.planes.reshape(-1, h, w)), frames, planes))
        return holders

    def cut(self, window: Window, offsets: Array, angles: Array | None = None) -> Array:
        """A patch for each row of offsets, of each object in turn: turned, and then displaced."""
        count = len(offsets)
        angles = np.zeros(count) if angles is None else angles
        out = np.empty((count, window.planes, *window.patch[::-1]), np.uint8)
        if not count:
            return out
        # With fewer rows than objects, the objects are sampled evenly.
        which = np.arange(count) * max(len(self), count) // count % len(self)
        order, first = np.argsort(which, kind="stable"), 0
        in_order = which[order]
        for photo, objects, planes in self._holders:
            rows = order[slice(*np.searchsorted(in_order, [first, first + len(objects)]))]
            own, first = which[rows] - first, first + len(objects)
            boxes = window.framed(displaced(_turned(objects[own], angles[rows]), offsets[rows]))
            out[rows] = photo.cut(boxes, window.patch, window.planes, own * planes)
        return out


def _turned(boxes: Detections, angles: Array) -> Detections:
    """The same boxes, seen from another side."""
    sideways = abs(angles[:, None] % 180 - 90) < 45
    sizes = np.where(sideways, boxes.sizes[:, ::-1], boxes.sizes)
    return boxes.but(sizes=sizes, angles=boxes.angles + angles)
