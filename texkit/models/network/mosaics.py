"""Training views: squares that are packed with zoomed, turned and tinted pieces of the photos.

Most of a photo is easy background. Packing puts several times as many objects under each pass of
the filters and of the head.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from texkit.base.types import Array, Size
from texkit.geometry.detections import Detections
from texkit.models.network.filtering import STRIDE, to_rgb
from texkit.models.network.scales import SHORTEST, STEP, ZOOM, level_of
from texkit.models.network.shelf import Scene
from texkit.models.network.symmetry import Symmetry
from texkit.models.network.targets import Targets

SIDE, LEAST_PIECE = 384, 48  # pixels
BACKGROUND = 0.3  # the share of the pieces that are cut from anywhere, not around an object
BLANK = 0.03  # the share of those that are made flat, as a covered lens would
DISTANT = 0.15  # the share that are seen from further off, as a search for close-ups sees them
COARSER = 0.3  # the share of the objects that go to the next level, if it can see them
CLOSE = 0.05  # the share that are seen from much closer, so that a part is not taken for the whole
STRETCH = 1.1
SURROUND, SURROUND_SHARE = 52, 0.55  # the room around an object: pixels, and of its size
OVERHANG = 16  # pixels past a photo's edge, as far as a scan goes
TILTED_TRUST = 0.3
HUE, SATURATION, CONTRAST, EXPOSURE = 0.12, 0.25, 0.15, 0.18  # deviations: radians, then logs
GREY = 0.03  # the share of the pieces that lose their colour


class Pose(NamedTuple):
    """How a photo is laid into a view."""

    zoom: Array  # (2,): along the view's axes; negative across, to mirror
    angle: float
    level: int

    @property
    def matrix(self) -> Array:
        """Takes an offset on the photo to one in the view."""
        cos, sin = np.cos(np.radians(self.angle)), np.sin(np.radians(self.angle))
        return np.array([[cos, -sin], [sin, cos]]) * self.zoom[:, None]

    def boxes(self, boxes: Detections, origin: Array, target: Array) -> Detections:
        """In a view that has `origin` at `target`. A tilted object is taken to be an ellipse."""
        matrix = self.matrix.T
        centres = (boxes.centres - origin) @ matrix + target
        return boxes.but(centres=centres, sizes=np.sqrt(boxes.sizes**2 @ matrix**2))


class Mosaics:
    def __init__(
        self, scenes: Sequence[Scene], emphasis: Array, scales: Sequence[float], symmetry: Symmetry
    ) -> None:
        """`emphasis` is (scenes,): how much more often than others each should be shown."""
        self.scenes, self.scales, self.symmetry = scenes, np.array(scales), symmetry
        counts = np.array([len(scene.objects) for scene in scenes])
        self.objects = Detections.join(scene.objects for scene in scenes)
        self.owners = np.arange(len(scenes)).repeat(counts)
        self.levels = level_of(self.objects.sizes.max(1), self.scales)
        # Rare classes are shown more often, and the objects of crowded photos less.
        rarity = np.bincount(self.objects.classes)[self.objects.classes] ** -0.5
        self.object_odds = np.cumsum(rarity * counts[self.owners] ** -0.3 * emphasis[self.owners])
        self.scene_odds = np.cumsum(emphasis)

    def draw(self, rng: Generator) -> tuple[Array, Targets]:
        """(SIDE, SIDE, 3) RGB bytes, and what should be found on them."""
        view, targets = np.empty((SIDE, SIDE, 3), np.uint8), Targets.background(SIDE)
        free = [(0, 0, SIDE, SIDE)]
        while free:
            x, y, width, height = free.pop()
            w, h = self._paste(view[y : y + height, x : x + width], targets, (x, y), rng)
            if width - w < height - h:
                rest = (x + w, y, width - w, h), (x, y + h, width, height - h)
            else:
                rest = (x + w, y, width - w, height), (x, y + h, w, height - h)
            free += [room for room in rest if room[2] and room[3]]
        return view, targets

    def _paste(self, canvas: Array, targets: Targets, corner: Size, rng: Generator) -> Size:
        """Put one piece into the top-left corner of the canvas. Returns its size."""
        room = np.array(canvas.shape[1::-1])
        scene, pose, box = self._subject(room, rng)
        anywhere = box is None or rng.random() < BACKGROUND
        if anywhere:
            scene = self.scenes[_pick(self.scene_odds, rng)]
            pose = self._pose(len(self.scales), rng) if rng.random() < DISTANT else pose
        size = _piece_size(box, _extent(scene, pose), room, rng)
        if box is None or anywhere:
            offset = rng.uniform(-0.5, 0.5, 2) * _extent(scene, pose)
        else:
            offset = box.centres[0] + rng.uniform(-0.5, 0.5, 2) * (size - box.sizes[0])
        slack = np.maximum(_extent(scene, pose) - size, 0) / 2 + rng.uniform(0, OVERHANG, 2)
        centre = np.linalg.solve(pose.matrix, offset.clip(-slack, slack)) + _middle(scene)
        width, height = size.tolist()
        planes = scene.cut(centre, size / pose.zoom, pose.angle, (width, height))
        canvas[:height, :width] = _tinted(planes, rng)
        if anywhere and rng.random() < BLANK:
            canvas[:height, :width] = rng.choice([0, 255, *canvas[0, 0]])
        else:
            objects, ignored = (
                pose.boxes(b, centre, size / 2) for b in (scene.objects, scene.ignored)
            )
            self._mark(targets, corner, (width, height), pose, objects, ignored)
        return width, height

    def _mark(
        self,
        targets: Targets,
        corner: Size,
        size: Size,
        pose: Pose,
        objects: Detections,
        ignored: Detections,
    ) -> None:
        if pose.level:
            tiny = (objects.sizes.max(1) < SHORTEST) | (pose.level == len(self.scales))
            objects, ignored = objects[~tiny], Detections.join([ignored, objects[tiny]])
        tilted = pose.angle % 90 != 0
        if tilted:  # a region to ignore may fill its corners
            ignored = ignored.but(sizes=ignored.sizes * 2**0.5)
        targets.mark(corner, size, objects, ignored, TILTED_TRUST if tilted else 1)

    def _subject(self, room: Array, rng: Generator) -> tuple[Scene, Pose, Detections | None]:
        """An object that fits the room, if one turns up: its box is about its photo's middle."""
        scene, pose = self.scenes[0], self._pose(0, rng)
        for _ in range(3 if len(self.objects) else 0):
            number = _pick(self.object_odds, rng)
            scene, box = self.scenes[self.owners[number]], self.objects[number : number + 1]
            level = int(self.levels[number])
            visible = box.sizes.max() * self.scales[level + 1 :] > 1.5 * SHORTEST
            pose = self._pose(level + bool(visible.any() and rng.random() < COARSER), rng)
            box = pose.boxes(box, _middle(scene), np.zeros(2))
            if (box.sizes <= room).all():
                return scene, pose, box
        return scene, pose, None

    def _pose(self, level: int, rng: Generator) -> Pose:
        angle, flip = self.symmetry.draw(rng)
        scale = self.scales[level] if level < len(self.scales) else self.scales[-1] / STEP
        zoom, stretch = np.array([ZOOM, STRETCH]) ** rng.triangular(-1.1, 0, 1.1, 2)
        zoom *= rng.uniform(ZOOM, STEP) if rng.random() < CLOSE else 1
        return Pose(scale * zoom * np.array([flip * stretch, 1 / stretch]), angle, level)


def _pick(odds: Array, rng: Generator) -> int:
    """By cumulative weights."""
    return int(np.searchsorted(odds, rng.random() * odds[-1]))


def _middle(scene: Scene) -> Array:
    return np.divide(scene.source.size, 2)


def _extent(scene: Scene, pose: Pose) -> Array:
    """(2,): of the whole photo, in the view."""
    return abs(pose.matrix) @ scene.source.size


def _piece_size(box: Detections | None, photo: Array, room: Array, rng: Generator) -> Array:
    """(2,): the object with some of its surroundings, in whole places. It leaves no sliver."""
    wanted = room
    if box is not None:
        surround = (SURROUND + SURROUND_SHARE * box.sizes[0]) * rng.lognormal(0, 0.5)
        wanted = box.sizes[0] + surround
    places = np.ceil(np.minimum(wanted, photo + OVERHANG) / STRIDE).astype(int)
    size = np.maximum(places * STRIDE, LEAST_PIECE)
    return np.where(room - size < LEAST_PIECE, room, size)


def _tinted(planes: Array, rng: Generator) -> Array:
    """As RGB, under another light."""
    saturation, contrast, gain = rng.lognormal((0, 0, -0.05), (SATURATION, CONTRAST, EXPOSURE))
    hue, saturation = rng.normal(0, HUE), saturation * (rng.random() >= GREY)
    cos, sin = saturation * np.cos(hue), saturation * np.sin(hue)
    tint = gain * np.array([[contrast, 0, 0], [0, cos, sin], [0, -sin, cos]])
    return to_rgb(planes, tint, gain * (1 - contrast) * planes[0, ::4, ::4].mean())
