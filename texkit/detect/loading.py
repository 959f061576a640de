"""From the user's images and boxes to examples, in bounded memory."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from texkit import surrogates
from texkit.boxes import Box, Photo, to_poses
from texkit.detect.examples import Examples, Scene
from texkit.errors import InputError
from texkit.features.colour import to_planes
from texkit.features.warp import Mipmap
from texkit.io.images import resize
from texkit.io.mapping import BATCH, map_images
from texkit.io.sources import Source
from texkit.parallel import imap
from texkit.progress import log, track
from texkit.types import Array, Size

CROP_PIXELS = 64 * 64  # a crop needs no more than this to fill a window
OBJECT_SIDE = 48  # nor a boxed object
SCENE_PIXELS = 1 << 19  # an empty photo is shrunk to this
ALL_PIXELS = 200_000_000  # and beyond this many, a sample of them will do
SHEET = 512  # small backgrounds are laid side by side, up to this
TINT = 1.5  # the mean |chroma| from which an image has colour
ENOUGH = 1_500_000  # pixels of background; with fewer, crops get made-up scenes as well
MADE_UP = 384  # the side of those


def load_examples(
    items: Sequence[tuple[Source, list[Box] | None]],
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
    each = int(np.clip(ALL_PIXELS / max(len(jobs), 1), 1 << 14, SCENE_PIXELS))
    read = map_images(lambda job: _scene(job, colour is not False, each), jobs, skip_bad, batch=4)
    scenes = list(track(read, "reading", len(jobs)))
    if not len(crops) and not any(len(scene.objects) for scene in scenes):
        raise InputError("there are no usable boxes; training needs at least one object")
    if colour is None:
        kinds = [
            [s.photo.pixels for s in scenes if s.is_empty == flag][:64] for flag in (False, True)
        ]
        colour = bool(scenes) and all(_tinted(images) for images in kinds if images)
    if not colour:
        crops = np.ascontiguousarray(crops[:, :1])
    scenes = [s for s in scenes if not s.is_empty] + _sheets([s for s in scenes if s.is_empty])
    if not scenes:
        log.info(
            "there are no backgrounds, so some are made up; photos of where the object is not "
            "(--background) would cut the false positives sharply"
        )
    if len(crops) and (short := 24 * (ENOUGH - sum(s.pixels for s in scenes)) // ENOUGH) > 0:
        made = imap(lambda r: surrogates.scene(crops[:256, 0], MADE_UP, r), rng.spawn(short))
        scenes += [Scene(Mipmap(to_planes(pixels[None], colour)[0]), photos=0) for pixels in made]
    return Examples(crops, scenes, colour, sizes)


def load_mistakes(
    items: Sequence[tuple[Source, list[Box] | None]], colour: bool, skip_bad: bool
) -> Examples:
    """Known false positives, as examples of what the object is not."""
    crops, _ = _crops([source for source, boxes in items if boxes is None], colour, skip_bad)
    boxed = [(source, boxes) for source, boxes in items if boxes]
    return Examples(
        crops, list(map_images(lambda job: _scene(job, colour, 1 << 14), boxed, skip_bad))
    )


def _crops(sources: Sequence[Source], colour: bool, skip_bad: bool) -> tuple[Array, Array]:
    """The crops at their median shape, and their own sizes."""
    if not sources:
        return np.empty((0, 1, 1, 1), np.uint8), np.empty((0, 2))

    def read(source: Source) -> tuple[Array, Size]:
        pixels = source.read(colour)
        return _shrunk(pixels, 2 * CROP_PIXELS), (pixels.shape[1], pixels.shape[0])

    images, sizes = zip(
        *track(map_images(read, sources, skip_bad, batch=BATCH), "reading", len(sources)),
        strict=True,
    )
    widths, heights = np.transpose(sizes)
    area, aspect = min(np.median(widths * heights), CROP_PIXELS), np.median(heights / widths)
    size = max(round((area / aspect) ** 0.5), 1), max(round((area * aspect) ** 0.5), 1)
    crops = np.concatenate([to_planes(resize(image, size)[None], colour) for image in images])
    return crops, np.array(sizes)


def _shrunk(pixels: Array, most: float) -> Array:
    height, width = pixels.shape[:2]
    factor = min((most / (width * height)) ** 0.5, 1)
    return resize(pixels, (max(round(width * factor), 1), max(round(height * factor), 1)))


def _scene(job: tuple[Source, list[Box]], colour: bool, most: int) -> Scene:
    source, boxes = job
    pixels = source.read(colour)
    height, width = pixels.shape[:2]
    boxes = Photo(source.name, boxes).usable((width, height))
    objects, ignored = (to_poses([b for b in boxes if b.ignore == flag]) for flag in (False, True))
    needed = OBJECT_SIDE**2 / objects[:, 2:4].prod(1).min(initial=np.inf) * width * height
    if (target := max(most, needed)) < width * height / 1.5:
        pixels = _shrunk(pixels, target)
    factors = np.array([pixels.shape[1] / width, pixels.shape[0] / height] * 2 + [1])
    photo = Mipmap(to_planes(pixels[None], colour)[0])
    return Scene(photo, objects * factors, ignored * factors, 1 / factors[0])


def _tinted(images: list[Array]) -> bool:
    tints = [
        abs(image[1:, ::4, ::4] - np.float32(128)).mean() if len(image) == 3 else 0
        for image in images
    ]
    return bool(np.mean(np.array(tints) > TINT) > 0.6)


def _sheets(scenes: list[Scene]) -> list[Scene]:
    """Join small backgrounds into sheets, so that windows can be slid over them; and cut a lone
    large one in strips, so that some of it can be held out."""
    if 0 < len(scenes) < 3 and min(scenes[0].photo.size) > SHEET // 2:
        strips = ((s, strip) for s in scenes for strip in np.array_split(s.photo.pixels, 3, 1))
        return [replace(s, photo=Mipmap(strip), photos=1 / 3) for s, strip in strips if strip.size]
    small = sorted((s for s in scenes if s.pixels < 128**2), key=lambda s: s.photo.size[::-1])
    sheets = [s for s in scenes if s.pixels >= 128**2]
    for members in np.array_split(
        np.arange(len(small)),
        min(max(sum(s.pixels for s in small) // SHEET**2, 5), len(small) or 1),
    ):
        if len(members):
            sheets.append(
                Scene(Mipmap(_tiled([small[k].photo.pixels for k in members])), photos=len(members))
            )
    return sheets


def _tiled(images: list[Array]) -> Array:
    """A grid of the images, mirrored out to one size, and repeated to fill the last row."""
    height, width = (max(image.shape[axis] for image in images) for axis in (1, 2))
    columns = min(max(round((len(images) * height / width) ** 0.5), 1), len(images))
    padded = [
        np.pad(i, ((0, 0), (0, height - i.shape[1]), (0, width - i.shape[2])), "symmetric")
        for i in images
    ]
    padded += padded[: -len(images) % columns]
    return np.block([padded[k : k + columns] for k in range(0, len(padded), columns)])
