"""Training a network detector: what is chosen from the data, and in which order it is learned."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import partial

import numpy as np
from numpy.random import Generator

from texkit.base import parallel
from texkit.base.progress import log, track
from texkit.base.types import Array
from texkit.features.resnet import ResNet
from texkit.geometry.overlap import largest, overlaps
from texkit.geometry.suppression import Suppression
from texkit.models.labelled import LabelledPhoto
from texkit.models.network.filtering import BLOCKS, filter_image
from texkit.models.network.learner import Learner, View
from texkit.models.network.model import Network
from texkit.models.network.mosaics import Mosaics
from texkit.models.network.scales import ZOOM, Scales
from texkit.models.network.shelf import Shelf
from texkit.models.network.symmetry import Symmetry, find_symmetry

STEPS = 800  # for a few dozen photos
# Photos with objects, and how many times as many steps they get.
PHOTOS, LENGTHS = (3, 16, 100, 400, 1600), (0.4, 1, 1, 2, 4)
FIRST_FIT = 0.5  # the share of the steps that go without the held-out photos
CATCH_UP = 1.6  # how much more often than others those are then shown
LEAST_ROUND = 50  # steps between one filling of the shelf and the next


def train(
    photos: Sequence[LabelledPhoto],
    labels: Sequence[str],
    bank: ResNet,
    judge: Callable[[Network], bool] = lambda first: True,
    *,
    mirror: bool | None = None,
    turns: int | None = None,
    seed: int = 0,
    effort: float = 1.0,
) -> Network:
    """`bank` has BLOCKS blocks. `effort` scales the number of steps.

    `judge` gets the model as it is before it has seen the held-out photos. If it returns False,
    that is the result; otherwise learning goes on, from all the photos.
    """
    assert len(bank.blocks) == BLOCKS
    rng, scales = np.random.default_rng(seed), Scales.of(photos)
    coloured = any(photo.has_colour for photo in photos)
    shelf, interest = Shelf(scales.learned[0] * ZOOM, coloured), _interest(photos)
    symmetry = find_symmetry(shelf.fill(photos, interest, rng), bank, mirror, turns, rng)
    length = np.interp(sum(len(photo.objects) > 0 for photo in photos), PHOTOS, LENGTHS)
    steps = max(round(STEPS * effort * length), 2)
    log.info("learning a network %s", _describe(scales, symmetry))

    def model() -> Network:
        settings = {"method": "network", "steps": steps, "seed": seed, **asdict(symmetry)}
        return Network(
            labels=tuple(labels),
            history=[{"tool": "tk-train", "settings": settings}],
            filters=bank.arrays,
            head=learner.weights,
            scales=scales,
            coloured=coloured,
            turns=symmetry.turns if symmetry.turned == 1 else 1,
            suppression=learned_suppression(photos),
        )

    def learn(chosen: Array, count: int) -> Iterator[None]:
        """From the photos with these numbers, a shelf at a time."""
        some = [photos[number] for number in chosen]
        rounds = max(min(2 * shelf.loads(some) - 1, count // LEAST_ROUND), 1)
        for part in np.array_split(np.arange(count), rounds):
            scenes = shelf.fill(some, interest[chosen], rng)
            emphasis = np.array([CATCH_UP if scene.source.held_out else 1 for scene in scenes])
            mosaics = Mosaics(scenes, emphasis, scales.learned, symmetry)
            yield from learner.learn(partial(_view, bank, mosaics), len(part))
            del scenes, mosaics  # before the next ones are read

    held_out, first = np.array([photo.held_out for photo in photos]), round(FIRST_FIT * steps)
    with ThreadPoolExecutor(parallel.jobs) as pool:
        learner = Learner(len(labels), steps, pool, rng)
        list(track(learn(np.flatnonzero(~held_out), first), "learning", first))
        if not judge(so_far := model()):
            return so_far
        rest = learn(np.arange(len(photos)), steps - first)
        list(track(rest, "learning from all the photos", steps - first))
    return model()


def _view(bank: ResNet, mosaics: Mosaics, rng: Generator) -> View:
    image, targets = mosaics.draw(rng)
    return View(filter_image(bank, image), targets)


def _interest(photos: Sequence[LabelledPhoto]) -> Array:
    """(photos,): more for one that shows a rare class, and less for one without objects."""
    showing = np.bincount(np.concatenate([np.unique(photo.objects.classes) for photo in photos]))
    counts = [showing[photo.objects.classes].min(initial=2 * len(photos)) for photo in photos]
    return 1 / np.array(counts)


def learned_suppression(photos: Sequence[LabelledPhoto]) -> Suppression:
    """It keeps apart what overlaps as far as all but a few of the training boxes do."""
    ious, insides = [], []
    for photo in photos:
        boxes = photo.objects.upright()
        pairs = overlaps(boxes, boxes)
        apart = pairs.iou < 0.9  # neither a box with itself, nor one that was drawn twice
        ious.append(largest(pairs.first[apart], pairs.iou[apart], len(boxes)))
        insides.append(largest(pairs.first[apart], pairs.of_first[apart], len(boxes)))
    iou, inside = (np.quantile(np.concatenate(each), 0.98) for each in (ious, insides))
    return Suppression(float(np.clip(iou + 0.1, 0.45, 0.8)), float(np.clip(inside + 0.1, 0.8, 1)))


def _describe(scales: Scales, symmetry: Symmetry) -> str:
    sizes = " and ".join(f"{scale:.0%}" for scale in scales.learned)
    turned = {1: "no turns", 2: "half turns", 4: "quarter turns"}.get(symmetry.turns, "turns")
    mirrored = "mirror images" if symmetry.mirror else "no mirror images"
    return f"on the photos at {sizes} of their size, with {mirrored} and {turned}"
