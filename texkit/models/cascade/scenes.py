"""Photos to learn from, at a size that suits a search: large ones cut, and small ones joined."""

import math
from dataclasses import dataclass, field, replace

import numpy as np
from PIL import Image

from texkit.base.types import Array
from texkit.features.colour import to_mipmap
from texkit.geometry.detections import Detections
from texkit.geometry.overlap import best_iou, share_inside
from texkit.geometry.warp import Mipmap
from texkit.models.labelled import LabelledPhoto

NEGATIVE = 0.42  # a window whose IoU with every object is less than this is background
PIECE = 720  # the side of the pieces of a large photo
OBJECT_SIDE = 48  # that an object needs in order to fill a window
TIGHT = 2 / 3  # of that, which is still enough, where memory is short
SCENE_PIXELS = 1 << 19  # to which a photo is shrunk, if its objects allow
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
    held_out: bool = False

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


def pieces(photo: LabelledPhoto, colour: bool, budget: int) -> list[Scene]:
    """A photo, shrunk as far as its objects allow, and in pieces if it is still large.

    Every object is kept, with its surroundings; other background, while the budget of pixels lasts.
    """
    pixels, size = photo.read(), np.array(photo.size)
    photo = replace(photo, read=lambda: pixels)
    zoom = min(max(_zoom_for(photo.objects), (min(budget, SCENE_PIXELS) / size.prod()) ** 0.5), 1)
    area = size.prod() * zoom**2
    if area <= min(4 * PIECE**2, 1.5 * budget):
        return [_scene(photo, zoom, colour, 1.0)]
    side = min(PIECE, max(budget**0.5 / 2, 2 * OBJECT_SIDE))
    grid = np.maximum(size * zoom // side, 1).astype(int)
    homes = (photo.objects.centres * grid // size).clip(0, grid - 1).astype(int)
    homes = np.ravel_multi_index(tuple(homes.T), grid)
    occupied = np.unique(homes)
    room = max(int(budget * grid.prod() / area), 2)
    # If the cells with objects are too many, the objects get only their own surroundings.
    whole = occupied if len(occupied) < room else occupied[:0]
    shuffled = np.random.default_rng(len(homes)).permutation(grid.prod())
    vacant = shuffled[~np.isin(shuffled, occupied)][
        : room - len(whole) if len(whole) else room // 2
    ]
    scenes = []
    for cell in *occupied, *vacant:
        own, corner = photo.objects[homes == cell], np.array(np.unravel_index(cell, grid))
        reach = own.sizes.max(1, keepdims=True)
        corners = [own.centres - reach, own.centres + reach]
        is_whole = cell in whole or not len(own)
        corners += [corner * size // grid, (corner + 1) * size // grid] * is_whole
        low, high = np.vstack(corners).min(0), np.vstack(corners).max(0)
        others = Detections.join([photo.ignored, photo.objects[homes != cell]])
        others = others[share_inside(others, Detections.from_corners(low, high)) > 0]
        piece = replace(photo, objects=own, ignored=others).crop(low, high)
        share = math.prod(piece.size) / size.prod()
        scenes.append(
            _scene(piece, zoom if is_whole else min(TIGHT * _zoom_for(own), 1), colour, share)
        )
    return scenes


def _zoom_for(objects: Detections) -> float:
    return float(OBJECT_SIDE / objects.areas.min(initial=np.inf) ** 0.5)


def _scene(photo: LabelledPhoto, zoom: float, colour: bool, share: float) -> Scene:
    pixels = photo.read()
    if zoom**2 < 1 / 1.5:  # less is not worth the blur
        width, height = (max(round(side * zoom), 1) for side in photo.size)
        pixels = np.array(
            Image.fromarray(pixels).resize((width, height), Image.Resampling.BILINEAR)
        )
    factors = np.divide(pixels.shape[1::-1], photo.size)
    return Scene(
        to_mipmap(pixels, colour),
        photo.objects.scaled(factors),
        photo.ignored.scaled(factors),
        scale=1 / factors[0],
        photos=share,
        held_out=photo.held_out,
    )


def thirds(scene: Scene) -> list[Scene]:
    """An empty photo in strips, so that one of them can be held out."""
    strips = enumerate(np.array_split(scene.photo.pixels, 3, 1))
    return [
        replace(scene, photo=Mipmap(strip), photos=scene.photos / 3, held_out=k == 2)
        for k, strip in strips
        if strip.size
    ]


def sheets(scenes: list[Scene]) -> list[Scene]:
    """Empty photos, with the small ones joined so that windows can be slid over them."""
    joined = [scene for scene in scenes if scene.pixels >= SMALL]
    if small := sorted((s for s in scenes if s.pixels < SMALL), key=lambda s: s.photo.size[::-1]):
        count = min(max(sum(scene.pixels for scene in small) // SHEET**2, 4), len(small))
        for members in np.array_split(np.arange(len(small)), count):
            pixels = _side_by_side([small[k].photo.pixels for k in members])
            joined.append(Scene(Mipmap(pixels), photos=len(members), held_out=small[0].held_out))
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
