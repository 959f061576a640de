"""Whether a turned or mirrored object is still the same object, judged by the frozen filters.

Take the difference between an object's features and those of its turned copy. If the objects have
a right way up, these differences point the same way, and those of the others predict each one's.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from texkit.base.parallel import imap
from texkit.base.types import Array
from texkit.features.resnet import ResNet
from texkit.models.network.filtering import to_rgb
from texkit.models.network.products import product
from texkit.models.network.shelf import Scene

PROBED, LEAST_PER_CLASS = 60, 6  # objects
MIRRORED, HALF, QUARTER = (0, -1), (180, 1), (90, 1)  # an angle, and -1 to mirror
ANY_WAY_UP, ONE_WAY_UP = 0.78, 0.9  # shares of objects that are told from their half-turned copies
CLEARLY, ALIKE = 0.9, 0.2  # a class with this share told, and such a mean cosine, has a direction


class Lens(NamedTuple):
    """How an object is described."""

    pixels: int  # across its patch
    context: float  # the patch's side over the object's size
    stages: slice
    cells: int  # across the patch, within which the responses are averaged


SHAPE = Lens(64, 1.0, slice(1, 3), 4)  # tells a 6 from a 9
MEANING = Lens(128, 1.3, slice(2, 4), 2)  # tells an animal from one that is upside down


@dataclass(frozen=True)
class Symmetry:
    mirror: bool
    turned: float  # the share of the views that are turned
    turns: int  # by a multiple of a full turn over this

    def draw(self, rng: Generator) -> tuple[float, int]:
        """An angle in degrees, and -1 to mirror or else 1."""
        flip = -1 if self.mirror and rng.random() < 0.5 else 1
        if rng.random() >= self.turned:
            return 0.0, flip
        return 360 / self.turns * int(rng.integers(self.turns)), flip


def find_symmetry(
    scenes: Sequence[Scene], bank: ResNet, mirror: bool | None, turns: int | None, rng: Generator
) -> Symmetry:
    """`mirror` and `turns` are the user's word, where it is given."""
    photos, numbers, classes = _sample(scenes, rng)
    if len(classes) < 2:
        return Symmetry(mirror is not False, float((turns or 1) > 1), turns or 1)
    probed = [(scenes[photo], number) for photo, number in zip(photos, numbers, strict=True)]
    # Objects on one photo share its light, so each is judged by those on others, if there are any.
    groups = photos if np.ptp(photos) else numbers
    others = groups[:, None] != groups

    def describe(lens: Lens, pose: tuple[int, int] = (0, 1)) -> Array:
        return np.stack(list(imap(lambda pair: _features(bank, lens, pose, *pair), probed)))

    def has_direction(pose: tuple[int, int]) -> bool:
        kin = others & (classes[:, None] == classes)
        agreement = _agreement(shapes, describe(SHAPE, pose), kin)
        each = (agreement[classes == number] for number in np.unique(classes))
        return any((own > 0).mean() >= CLEARLY and own.mean() > ALIKE for own in each)

    shapes = describe(SHAPE)
    mirror = not has_direction(MIRRORED) if mirror is None else mirror
    if turns is not None:
        return Symmetry(mirror, float(turns > 1), turns)
    told = (_agreement(describe(MEANING), describe(MEANING, HALF), others) > 0).sum()
    share = (told + 4) / (len(classes) + 4)  # few objects prove little
    turned = float(np.interp(share, (ANY_WAY_UP, ONE_WAY_UP), (1, 0)))
    if not turned or has_direction(HALF):
        return Symmetry(mirror, 0.0, 1)
    return Symmetry(mirror, turned, 2 if has_direction(QUARTER) else 4)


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


def _features(bank: ResNet, lens: Lens, pose: tuple[int, int], scene: Scene, number: int) -> Array:
    (angle, flip), side = pose, lens.context * np.sqrt(scene.objects.areas[number])
    extent, size = np.array([flip * side, side]), (lens.pixels, lens.pixels)
    patch = scene.cut(scene.objects.centres[number], extent, angle, size)
    cells = [
        codes.reshape(lens.cells, len(codes) // lens.cells, lens.cells, -1, codes.shape[2])
        for codes in bank.codes(to_rgb(patch))[lens.stages]
    ]
    return np.concatenate([each.mean((1, 3), np.float32) for each in cells], None)


def _agreement(features: Array, posed: Array, compared: Array) -> Array:
    """(n,): the mean cosine between each object's difference and those that it is compared with."""
    deviations = features.std(0)
    differences = (features - posed) / (deviations + 0.3 * deviations.mean() + 1)
    # The 1 keeps mere rounding, as on an object that is its own mirror image, from counting.
    differences /= np.linalg.norm(differences, axis=1, keepdims=True) + 1
    cosines = product(differences, differences.T)
    return (cosines * compared).sum(1) / compared.sum(1).clip(1)
