"""What a detector learns from: crops of the object, and scenes."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress

import numpy as np

from texkit.base.types import Array
from texkit.geometry.warp import Mipmap
from texkit.models.cascade.regression import displaced
from texkit.models.cascade.scenes import Scene
from texkit.models.cascade.window import Window


@dataclass(frozen=True)
class Examples:
    crops: Array  # (n, planes, h, w); there may be none
    scenes: list[Scene]
    colour: bool = False
    crop_sizes: Array = field(default_factory=lambda: np.empty((0, 2)))  # (w, h), as they came

    def __len__(self) -> int:
        return len(self.crops) + sum(len(scene.objects) for scene in self.scenes)

    @property
    def boxes(self) -> Array:
        """(w, h) of the objects in the scenes, in the original pixels."""
        return np.vstack([np.empty((0, 2)), *(s.objects[:, 2:4] * s.scale for s in self.scenes)])

    def split(self, rng: np.random.Generator) -> tuple["Examples", "Examples"]:
        """Four fifths to fit, and a fifth to judge by: of the crops, of the photos with objects,
        and of those without."""

        def fifth(count: int, most: int) -> Array:
            return rng.permutation(count) < min((count + 2) // 5, most)

        crops, held = fifth(len(self.crops), 300), np.zeros(len(self.scenes), bool)
        kinds = np.array([(len(s.objects) > 0) + 2 * (s.photos == 0) for s in self.scenes])
        for kind in np.unique(kinds):
            held[kinds == kind] = fifth(int((kinds == kind).sum()), 100)
        fit = Examples(self.crops[~crops], list(compress(self.scenes, ~held)))
        return fit, Examples(self.crops[crops], list(compress(self.scenes, held)))

    @cached_property
    def _holders(self) -> list[tuple[Mipmap, Array, int]]:
        """(photo, objects on it, planes from one object to the next). The crops share one."""
        holders = [(scene.photo, scene.objects, 0) for scene in self.scenes if len(scene.objects)]
        n, planes, h, w = self.crops.shape
        if n:
            poses = np.tile([w / 2, h / 2, w, h, 0], (n, 1))
            holders.append((Mipmap(self.crops.reshape(-1, h, w)), poses, planes))
        return holders

    def cut(self, window: Window, moves: Array, angles: Array | None = None) -> Array:
        """A patch for each move, of each object in turn: turned by its angle, then displaced."""
        angles = np.zeros(len(moves)) if angles is None else angles
        out = np.empty((len(moves), window.planes, *window.patch[::-1]), np.uint8)
        which = np.arange(len(moves))
        if len(moves):  # with fewer moves than objects, the objects are sampled evenly
            which = which * max(len(self), len(moves)) // len(moves) % len(self)
        for photo, objects, planes in self._holders:
            rows = np.flatnonzero((which >= 0) & (which < len(objects)))
            poses = window.framed(
                displaced(_turned(objects[which[rows]], angles[rows]), moves[rows])
            )
            out[rows] = photo.cut(poses, window.patch, window.planes, which[rows] * planes)
            which -= len(objects)
        return out


def _turned(poses: Array, angles: Array) -> Array:
    """The same boxes, seen from another side."""
    sideways = abs(angles[:, None] % 180 - 90) < 45
    sides = np.where(sideways, poses[:, [3, 2]], poses[:, 2:4])
    return np.column_stack([poses[:, :2], sides, poses[:, 4] + angles])
