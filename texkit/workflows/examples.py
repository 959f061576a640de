"""From the user's images and boxes to examples, in bounded memory."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from texkit.base.errors import InputError
from texkit.base.parallel import imap
from texkit.base.progress import log, track
from texkit.base.types import Array, Size
from texkit.features.colour import to_planes
from texkit.geometry.boxes import Box, Photo
from texkit.geometry.detections import Detections
from texkit.geometry.warp import Mipmap
from texkit.io.images import resize
from texkit.io.mapping import BATCH, map_images
from texkit.io.sources import Source
from texkit.models import surrogates
from texkit.models.cascade.examples import Examples
from texkit.models.cascade.scenes import SHEET, Scene, pieces, sheets, thirds
from texkit.workflows.patches import Example

CROP_PIXELS = 64 * 64  # a crop needs no more than this to fill a window
OBJECT_SIDE = 48  # nor a boxed object
SCENE_PIXELS = 1 << 19  # an empty photo is shrunk to this
ALL_PIXELS = 200_000_000  # and beyond this many, a sample of them will do
TINT = 1.5  # the mean |chroma| from which an image has colour
SCANT = 64 * 64  # pixels of background that are as good as none
ENOUGH = 1_500_000  # pixels of background; with fewer, crops get made-up scenes as well
MADE_UP = 384  # the side of those


def load_examples(
    items: Sequence[Example],
    backgrounds: Sequence[Source],
    colour: bool | None = None,
    skip_bad: bool = False,
    seed: int = 0,
) -> Examples:
    """An item without boxes is a crop.

    Unless it is asked for, colour is used only if both the objects and their background have it.
    """
    rng = np.random.default_rng(seed)
    crops, sizes = _crops([s for s, boxes in items if boxes is None], colour is not False, skip_bad)
    if colour is None and len(crops) and not _tinted(list(crops[:: len(crops) // 64 + 1])):
        colour = False
    backgrounds = [backgrounds[k] for k in np.sort(rng.permutation(len(backgrounds))[:20_000])]
    jobs = [(s, boxes) for s, boxes in items if boxes is not None]
    jobs += [(s, []) for s in backgrounds]
    budget = max(ALL_PIXELS // max(len(jobs), 1), 1 << 14)
    read = map_images(lambda job: _scenes(job, colour is not False, budget), jobs, skip_bad)
    scenes = list(chain.from_iterable(track(read, "reading", len(jobs))))
    if not len(crops) and not any(len(scene.objects) for scene in scenes):
        raise InputError("there are no usable boxes; training needs at least one object")
    if colour is None:
        kinds = [
            [s.photo.pixels for s in scenes if s.is_empty == flag][:64] for flag in (False, True)
        ]
        colour = bool(scenes) and all(_tinted(images) for images in kinds if images)
    if not colour:
        crops = np.ascontiguousarray(crops[:, :1])
    empty = [scene for scene in scenes if scene.is_empty]
    if 0 < len(empty) < 3 and min(empty[0].photo.size) > SHEET // 2:
        empty = [strip for scene in empty for strip in thirds(scene)]
    scenes = [scene for scene in scenes if not scene.is_empty] + sheets(empty)
    if len(crops) and sum(scene.pixels for scene in scenes) < SCANT:
        log.info(
            "there is no background to speak of, so some is made up; photos of where the "
            "object is not (--background) would cut the false positives sharply"
        )
    if len(crops) and (short := 24 * (ENOUGH - sum(s.pixels for s in scenes)) // ENOUGH) > 0:
        made = imap(lambda r: surrogates.scene(crops[:256, 0], MADE_UP, r), rng.spawn(short))
        scenes += [Scene(Mipmap(to_planes(pixels[None], colour)[0]), photos=0) for pixels in made]
    return Examples(crops, scenes, colour, sizes)


def load_mistakes(items: Sequence[Example], colour: bool, skip_bad: bool) -> Examples:
    """Known false positives, as examples of what the object is not."""
    crops, _ = _crops([source for source, boxes in items if boxes is None], colour, skip_bad)
    boxed = [(source, boxes) for source, boxes in items if boxes]
    read = map_images(lambda job: _scenes(job, colour, 1 << 14), boxed, skip_bad)
    return Examples(crops, list(chain.from_iterable(read)))


def _crops(sources: Sequence[Source], colour: bool, skip_bad: bool) -> tuple[Array, Array]:
    """The crops at their median shape, and their own sizes."""
    if not sources:
        return np.empty((0, 1, 1, 1), np.uint8), np.empty((0, 2))

    def read(source: Source) -> tuple[Array, Size]:
        pixels = source.read(colour)
        return _shrunk(pixels, 2 * CROP_PIXELS), (pixels.shape[1], pixels.shape[0])

    results = map_images(read, sources, skip_bad, batch=BATCH)
    images, sizes = zip(*track(results, "reading", len(sources)), strict=True)
    widths, heights = np.transpose(sizes)
    area, aspect = min(np.median(widths * heights), CROP_PIXELS), np.median(heights / widths)
    size = max(round((area / aspect) ** 0.5), 1), max(round((area * aspect) ** 0.5), 1)
    crops = np.concatenate([to_planes(resize(image, size)[None], colour) for image in images])
    return crops, np.array(sizes)


def _shrunk(pixels: Array, most: float) -> Array:
    height, width = pixels.shape[:2]
    factor = min((most / (width * height)) ** 0.5, 1)
    return resize(pixels, (max(round(width * factor), 1), max(round(height * factor), 1)))


def _scenes(job: tuple[Source, list[Box]], colour: bool, budget: int) -> list[Scene]:
    """A photo, shrunk as far as its objects allow, and in pieces if it is still large."""
    source, boxes = job
    pixels = source.read(colour)
    height, width = pixels.shape[:2]
    boxes = Photo(source.name, boxes).usable((width, height))
    objects, ignored = (
        Detections.from_boxes([b for b in boxes if b.ignore == flag]) for flag in (False, True)
    )
    needed = OBJECT_SIDE**2 / objects.areas.min(initial=np.inf) * width * height
    if (target := max(min(budget, SCENE_PIXELS), needed)) < width * height / 1.5:
        pixels = _shrunk(pixels, target)
    factors = np.array([pixels.shape[1] / width, pixels.shape[0] / height])
    photo = Mipmap(to_planes(pixels[None], colour)[0])
    return pieces(
        Scene(photo, objects.scaled(factors), ignored.scaled(factors), 1 / factors[0]), budget
    )


def _tinted(images: list[Array]) -> bool:
    tints = [
        abs(image[1:, ::4, ::4] - np.float32(128)).mean() if len(image) == 3 else 0
        for image in images
    ]
    return bool(np.mean(np.array(tints) > TINT) > 0.6)
