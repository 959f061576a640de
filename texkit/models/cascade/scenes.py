"""Photos to learn from, at a size that suits a search: large ones cut, and small ones joined."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from texkit.base.types import Array
from texkit.geometry.detections import Detections
from texkit.geometry.overlap import best_iou, overlaps, share_inside
from texkit.geometry.warp import Mipmap

NEGATIVE = 0.42  # a window whose IoU with every object is less than this is background
PIECE = 720  # the side of the pieces of a large photo
SMALL = 128**2  # pixels, under which windows have no room to slide
SHEET = 512  # small backgrounds are laid side by side, up to this


@dataclass(frozen=True)
class Scene:
    """A photo. All of it is background, but for its objects and the regions to ignore."""

    photo: Mipmap
    objects: Detections = field(default_factory=Detections.none)
    ignored: Detections = field(default_factory=Detections.none)
    scale: float = 1.0  # pixels of the original to one of these
    photos: float = 1.0  # how many of the user's photos it stands for; none, if it is made up

    @property
    def pixels(self) -> int:
        return self.photo.size[0] * self.photo.size[1]

    @property
    def is_empty(self) -> bool:
        return not len(self.objects) and not len(self.ignored)

    def is_background(self, boxes: Detections) -> Array:
        """(n,): whether each box may be learned as a negative."""
        clear = best_iou(boxes, self.objects) < NEGATIVE
        if len(self.ignored):
            clear &= share_inside(boxes, self.ignored) < 0.5
            clear &= best_iou(boxes, self.ignored) < 0.25
        return clear


def pieces(scene: Scene, budget: float) -> list[Scene]:
    """Cut up a large photo. Keep the pieces with objects, and others while the pixels last."""
    if scene.pixels <= 4 * PIECE**2:
        return [scene]
    size = np.array(scene.photo.size)
    grid = np.maximum(size // PIECE, 1)
    homes = (scene.objects.centres * grid // size).clip(0, grid - 1)
    cells = [(cell, (homes == cell).all(1)) for cell in np.array(list(np.ndindex(*grid)))]
    full, empty = ([c for c in cells if c[1].any() == flag] for flag in (True, False))
    room = max(int(budget * len(cells) / scene.pixels) - len(full), 0)
    empty = [empty[k] for k in np.random.default_rng(len(homes)).permutation(len(empty))[:room]]
    return [
        _piece(scene, cell * size // grid, (cell + 1) * size // grid, own, 1 / len(cells))
        for cell, own in full + empty
    ]


def _piece(scene: Scene, low: Array, high: Array, own: Array, share: float) -> Scene:
    """It grows to hold its own objects with their surroundings, and ignores those of others."""
    objects = scene.objects[own]
    reach = 1.2 * objects.sizes.max(1, keepdims=True)
    low = np.vstack([low, objects.centres - reach]).min(0).clip(0).astype(int)
    high = np.vstack([high, objects.centres + reach]).max(0).astype(int)
    photo = Mipmap(scene.photo.pixels[:, low[1] : high[1], low[0] : high[0]])
    others = Detections.join([scene.ignored, scene.objects[~own]])
    others = others[overlaps(others, Detections.from_corners(low, high)).first]
    return Scene(
        photo, objects.shifted(-low), others.shifted(-low), scene.scale, scene.photos * share
    )


def thirds(scene: Scene) -> list[Scene]:
    """An empty photo in strips, so that some of it can be held out."""
    strips = (strip for strip in np.array_split(scene.photo.pixels, 3, 1) if strip.size)
    return [replace(scene, photo=Mipmap(strip), photos=scene.photos / 3) for strip in strips]


def sheets(scenes: list[Scene]) -> list[Scene]:
    """Empty photos, with the small ones joined so that windows can be slid over them."""
    joined = [scene for scene in scenes if scene.pixels >= SMALL]
    if small := sorted((s for s in scenes if s.pixels < SMALL), key=lambda s: s.photo.size[::-1]):
        count = min(max(sum(scene.pixels for scene in small) // SHEET**2, 5), len(small))
        for members in np.array_split(np.arange(len(small)), count):
            pixels = _side_by_side([small[k].photo.pixels for k in members])
            joined.append(Scene(Mipmap(pixels), photos=len(members)))
    return joined


def _side_by_side(images: list[Array]) -> Array:
    """A grid of the images, mirrored out to one size, and repeated to fill the last row."""
    height, width = (max(image.shape[axis] for image in images) for axis in (1, 2))
    columns = min(max(round(math.sqrt(len(images) * height / width)), 1), len(images))
    padded = [
        np.pad(i, ((0, 0), (0, height - i.shape[1]), (0, width - i.shape[2])), "symmetric")
        for i in images
    ]
    padded += padded[: -len(images) % columns]
    return np.block([padded[k : k + columns] for k in range(0, len(padded), columns)])
