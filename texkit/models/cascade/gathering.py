"""From a training set to the cascade's examples of one class, in bounded memory."""

from dataclasses import replace
from itertools import chain

import numpy as np

from texkit.base.parallel import imap
from texkit.base.progress import log, track
from texkit.features.colour import to_mipmap
from texkit.models import surrogates
from texkit.models.cascade.examples import Examples
from texkit.models.cascade.scenes import SHEET, Scene, pieces, sheets, thirds
from texkit.models.labelled import Crops, LabelledPhoto, TrainingSet

ALL_PIXELS = (
    100_000_000  # of all the photos; beyond this many, or half in colour, background is sampled
)
SCANT = 64 * 64  # pixels of background that are as good as none
ENOUGH = 1_500_000  # pixels of background; with fewer, crops get made-up scenes as well
MADE_UP = 384  # the side of those
MOSTLY = 0.6


def colour_helps(data: TrainingSet) -> bool:
    """Colour is learned if the objects have it, unless their background lacks it: then it would
    tell only which folder a picture came from."""
    boxed = [photo.has_colour for photo in data.photos if len(photo.objects)]
    if not len(data.crops):
        return bool(np.mean(boxed) > MOSTLY)
    backgrounds = [photo.has_colour for photo in data.photos]
    return data.crops.has_colour and bool(backgrounds) and bool(np.mean(backgrounds) > MOSTLY / 2)


def gather(data: TrainingSet, number: int, colour: bool, seed: int) -> Examples:
    """The examples of the class with this number. The other classes are background."""
    scenes = _scenes([photo.of_class(number) for photo in data.photos], colour)
    empty = [scene for scene in scenes if scene.is_empty]
    if 0 < len(empty) < 3 and min(empty[0].photo.size) > SHEET // 2:
        empty = [strip for scene in empty for strip in thirds(scene)]
    scenes = [scene for scene in scenes if not scene.is_empty]
    for held_out in False, True:
        scenes += sheets([scene for scene in empty if scene.held_out == held_out])
    if len(data.crops):
        scenes += _made_up(data.crops, sum(scene.pixels for scene in scenes), colour, seed)
    return _examples(data.crops, scenes, colour)


def gather_mistakes(mistakes: TrainingSet, number: int, colour: bool) -> Examples:
    """Those of one class, and those of the last, which are mistakes for any."""
    photos = (photo.of_class(number, len(mistakes.labels) - 1) for photo in mistakes.photos)
    boxed = [photo for photo in photos if len(photo.objects)]
    return _examples(mistakes.crops, _scenes(boxed, colour, pixels=0), colour)


def _examples(crops: Crops, scenes: list[Scene], colour: bool) -> Examples:
    planes = np.ascontiguousarray(crops.planes[:, : 3 if colour else 1])
    return Examples(replace(crops, planes=planes), scenes, colour)


def _scenes(photos: list[LabelledPhoto], colour: bool, pixels: int = ALL_PIXELS) -> list[Scene]:
    budget = max(pixels // (2 if colour else 1) // max(len(photos), 1), 1 << 13)
    cut = imap(lambda photo: pieces(photo, colour, budget), photos)
    return list(chain.from_iterable(track(cut, "preparing photos", len(photos))))


def _made_up(crops: Crops, background: int, colour: bool, seed: int) -> list[Scene]:
    """Scenes that make up for too few pixels of real background."""
    if background < SCANT:
        log.info(
            "there is no background to speak of, so some is made up; photos of where the "
            "object is not (--background) would cut the false positives sharply"
        )
    generators = np.random.default_rng(seed).spawn(max(24 * (ENOUGH - background) // ENOUGH, 0))
    made = imap(lambda rng: surrogates.scene(crops.planes[:256, 0], MADE_UP, rng), generators)
    return [
        Scene(to_mipmap(pixels, colour), photos=0, held_out=k % 5 == 2)
        for k, pixels in enumerate(made)
    ]
