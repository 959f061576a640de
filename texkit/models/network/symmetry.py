"""Whether a turned or mirrored object is still the same object, judged by the frozen filters.

Take the difference between an object's features and those of its turned copy. If the objects have
a right way up, these differences point the same way, and those of the others predict each one's.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from texkit.base.parallel import imap
from texkit.base.types import Array
from texkit.features.resnet import ResNet
from texkit.models.network.filtering import to_rgb
from texkit.models.network.products import product
from texkit.models.network.shelf import Scene

PROBED, LEAST_PER_CLASS = 60, 6  # objects
PATCH, CONTEXT = 128, 1.3  # a patch's side in pixels, and over the object's size
POSES = (0, 1), (0, -1), (180, 1), (90, 1), (45, 1)  # an angle, and -1 to mirror
ANY_WAY_UP, ONE_WAY_UP = 0.75, 0.9  # shares of objects that are told from their half-turned copies
CLEARLY, ALIKE = 0.95, 0.15  # a class with this share told, and such a mean cosine, has a direction
TILTED = 0.3  # of the turned views, at any angle


@dataclass(frozen=True)
class Symmetry:
    mirror: bool
    turned: float  # the share of the views that are turned
    turns: int  # by a multiple of a full turn over this
    tilted: float = 0.0  # the share of those that take any angle instead

    def draw(self, rng: Generator) -> tuple[float, int]:
        """An angle in degrees, and -1 to mirror or else 1."""
        flip = -1 if self.mirror and rng.random() < 0.5 else 1
        if rng.random() >= self.turned:
            return 0.0, flip
        if rng.random() < self.tilted:
            return rng.uniform(0, 360), flip
        return 360 / self.turns * int(rng.integers(self.turns)), flip


def find_symmetry(
    scenes: Sequence[Scene], bank: ResNet, mirror: bool | None, turns: int | None, rng: Generator
) -> Symmetry:
    """`mirror` and `turns` are the user's word, where it is given."""
    photos, numbers, classes = _sample(scenes, rng)
    if len(classes) < 2:
        return Symmetry(mirror is not False, float((turns or 1) > 1), turns or 1)
    probed = [(scenes[photo], number) for photo, number in zip(photos, numbers, strict=True)]
    features = np.stack(list(imap(lambda pair: _features(bank, *pair), probed)), 1)
    deviations = features[0].std(0)
    features /= deviations + 0.3 * deviations.mean() + 1
    # Objects on one photo share its light, so each is judged by those on others, if there are any.
    groups = photos if np.ptp(photos) else numbers
    others = groups[:, None] != groups
    kin = others & (classes[:, None] == classes)
    mirrored, half, quarter, eighth = (_cosines(features[0] - pose) for pose in features[1:])

    def has_direction(cosines: Array) -> bool:
        agreement = _mean(cosines, kin)
        each = (agreement[classes == number] for number in np.unique(classes))
        return any((own > 0).mean() >= CLEARLY and own.mean() > ALIKE for own in each)

    mirror = not has_direction(mirrored) if mirror is None else mirror
    if turns is not None:
        return Symmetry(mirror, float(turns > 1), turns)
    told = ((_mean(half, others) > 0).sum() + 4) / (len(classes) + 4)  # few objects prove little
    turned = float(np.interp(told, (ANY_WAY_UP, ONE_WAY_UP), (1, 0)))
    if not turned or has_direction(half):
        return Symmetry(mirror, 0.0, 1)
    if has_direction(quarter):
        return Symmetry(mirror, turned, 2)
    return Symmetry(mirror, turned, 4, 0.0 if has_direction(eighth) else TILTED)


def _sample(scenes: Sequence[Scene], rng: Generator) -> Array:
    """(3, n): the scene, the number within it and the class of some objects of every class."""
    rows = [
        (s, n, c) for s, scene in enumerate(scenes) for n, c in enumerate(scene.objects.classes)
    ]
    objects = rng.permutation(np.array(rows, np.intp).reshape(-1, 3))
    classes = objects[:, 2]
    kept = np.arange(len(objects)) < PROBED
    for number in np.unique(classes):
        kept[np.flatnonzero(classes == number)[:LEAST_PER_CLASS]] = True
    return objects[kept].T


def _features(bank: ResNet, scene: Scene, number: int) -> Array:
    """(poses, features): all stages but the first, averaged over each quarter of the patch."""
    side = CONTEXT * np.sqrt(scene.objects.areas[number])
    rows = []
    for angle, flip in POSES:
        extent = np.array([flip * side, side])
        patch = scene.cut(scene.objects.centres[number], extent, angle, (PATCH, PATCH))
        levels = bank.codes(to_rgb(patch))[1:]
        quarters = [c.reshape(2, len(c) // 2, 2, len(c) // 2, -1).mean((1, 3)) for c in levels]
        rows.append(np.concatenate(quarters, None))
    return np.array(rows, np.float32)


def _cosines(rows: Array) -> Array:
    # The 1 keeps mere rounding, as on an object that is its own mirror image, from counting.
    rows = rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1)
    return product(rows, rows.T)


def _mean(values: Array, counted: Array) -> Array:
    return (values * counted).sum(1) / counted.sum(1).clip(1)
