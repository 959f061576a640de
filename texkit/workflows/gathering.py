"""From the user's images and boxes to a training set."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from texkit.base.errors import InputError
from texkit.base.progress import log, track
from texkit.base.types import Array, Size
from texkit.features.colour import has_colour, to_planes
from texkit.features.exposure import brightened
from texkit.geometry.boxes import Box, Photo, require_stills
from texkit.geometry.detections import Detections
from texkit.io.datasets import Dataset, holds_boxes, read_dataset
from texkit.io.images import resize
from texkit.io.inputs import Input
from texkit.io.mapping import BATCH, map_images
from texkit.io.sources import Source, find_images
from texkit.metrics.matching import ANY_CLASS
from texkit.models import holdout
from texkit.models.labelled import Crops, LabelledPhoto, TrainingSet

CROP_PIXELS = 64 * 64  # a crop needs no more than this to fill a window
BACKGROUNDS = 20_000  # beyond this many, a sample will do
SMALL_BYTES = 1 << 14  # of an image that is not worth a task of its own
KEPT_BYTES = 250_000_000  # of decoded photos; the others are decoded again when they are needed
ANY = "*"

Boxed = tuple[Source, list[Box]]


@dataclass(frozen=True)
class Pictures:
    """Examples as they were named, before any is read."""

    boxed: list[Boxed] = field(default_factory=list)
    crops: list[Source] = field(default_factory=list)
    classes: list[str] = field(default_factory=list)  # in the data set's own order, if it has one

    def __bool__(self) -> bool:
        return bool(self.boxed or self.crops)


def find_pictures(inputs: Sequence[Input], skip_bad: bool, summarise: bool = False) -> Pictures:
    """Inputs that hold boxes give photos; the images of the others are crops."""
    with_boxes = [source for source in inputs if holds_boxes(source)]
    crops = list(find_images(source for source in inputs if source not in with_boxes))
    if crops and summarise:
        log.info("read %d image%s without boxes, as crops", len(crops), "s" * (len(crops) > 1))
    if not with_boxes:
        return Pictures(crops=crops)
    dataset = read_dataset(with_boxes, skip_bad, summarise)
    return Pictures(boxed_photos(dataset), crops, list(dataset.classes))


def boxed_photos(dataset: Dataset) -> list[Boxed]:
    require_stills(dataset.photos)
    return [(Source(photo.name), photo.boxes) for photo in dataset.photos]


def choose_labels(pictures: Pictures, wanted: Sequence[str]) -> tuple[str, ...]:
    """The classes to learn: those wanted, or all. Where no box has a label, one may be given."""
    used = {box.label: 0 for _, boxes in pictures.boxed for box in boxes if not box.ignore}
    present = [label for label in dict.fromkeys([*pictures.classes, *used]) if label in used]
    present = [label for label in present if label]
    if present and (unknown := [label for label in wanted if label not in present]):
        listed = ", ".join(sorted(present))
        raise InputError(f"no box has the label {unknown[0]}; those present: {listed}")
    labels = tuple(dict.fromkeys(wanted or present or [""]))
    if len(labels) > 1 and (pictures.crops or not present):
        raise InputError(
            "crops and boxes without labels can be of one class only; "
            f"choose with --label: {', '.join(labels)}"
        )
    return labels


def gather(
    pictures: Pictures,
    labels: tuple[str, ...],
    backgrounds: Sequence[Source] = (),
    skip_bad: bool = False,
    seed: int = 0,
) -> TrainingSet:
    """Read every image once, and set some of them aside to judge by."""
    rng = np.random.default_rng(seed)
    crops = _read_crops(pictures.crops, skip_bad, rng)
    backgrounds = others_than(pictures, backgrounds) if pictures.boxed else backgrounds
    sample = np.sort(rng.permutation(len(backgrounds))[:BACKGROUNDS])
    boxed = [*pictures.boxed, *((backgrounds[k], []) for k in sample)]
    photos, thumbnails, origins = read_photos(boxed, labels, skip_bad)
    data = TrainingSet(labels, holdout.hold_out(photos, thumbnails, origins, rng), crops)
    if not data.counts.any():
        raise InputError("there are no usable boxes; training needs at least one object")
    if not data.counts.all():
        raise InputError(f"no box of {labels[data.counts.argmin()]} is usable")
    return data


def gather_mistakes(pictures: Pictures, labels: tuple[str, ...], skip_bad: bool) -> TrainingSet:
    """Known false positives. Those without one of the labels have a last class, which is nameless.

    In tk-roc's table of mistakes, the misses and the wrong labels are on real objects.
    """
    boxed = []
    for source, boxes in pictures.boxed:
        false = [box._replace(accept=None) for box in boxes if box.error in ("", "false")]
        named = [b._replace(label=b.label if b.label in labels and b.label else ANY) for b in false]
        boxed += [(source, named)] * bool(named)
    photos = read_photos(boxed, (*labels, ANY), skip_bad)[0]
    return TrainingSet((*labels, ANY), photos, _read_crops(pictures.crops, skip_bad, None))


def others_than(labelled: Pictures, sources: Sequence[Source]) -> list[Source]:
    """The images that are not among the photos with boxes."""
    known = {os.path.realpath(source.name) for source, _ in labelled.boxed if source.pixels is None}
    return [source for source in sources if os.path.realpath(source.name) not in known]


def read_photos(
    boxed: Sequence[Boxed], labels: tuple[str, ...], skip_bad: bool
) -> tuple[list[LabelledPhoto], Array, list[str]]:
    """The photos that can be read; and by what to tell copies: thumbnails, and origins."""

    def survey(item: Boxed) -> tuple[Source, LabelledPhoto, Array | None, Array]:
        source, boxes = item
        pixels = _read(source)
        size = pixels.shape[1], pixels.shape[0]
        objects, ignored = _by_class(Photo(source.name, boxes).usable(size), labels)
        step = min(size) // 256 + 1
        preview = pixels[::step, ::step]
        colour = pixels.ndim == 3 and has_colour(to_planes(preview[None], True)[0])
        photo = LabelledPhoto(partial(_read, source), size, objects, ignored, colour)
        worth_keeping = pixels.nbytes * len(boxed) < 8 * KEPT_BYTES
        return source, photo, pixels if worth_keeping else None, holdout.thumbnail(preview)

    photos, thumbnails, origins, room = [], [], [], KEPT_BYTES
    batch = BATCH if all(source.weight < SMALL_BYTES for source, _ in boxed) else 1
    surveyed = track(map_images(survey, boxed, skip_bad, batch=batch), "reading", len(boxed))
    for source, photo, pixels, thumbnail in surveyed:
        if pixels is not None and (room := room - pixels.nbytes) >= 0:
            photo = replace(photo, read=pixels.view)
        photos.append(photo)
        thumbnails.append(thumbnail)
        # Roboflow names the augmented copies of a photo NAME.rf.HASH.jpg.
        original, marked, _ = os.path.basename(source.name).partition(".rf.")
        origins.append(original if marked else source.name)
    if len(labels) > 1 and any(not b.label and not b.ignore for _, own in boxed for b in own):
        log.warning("some boxes have no label, so they count as neither object nor background")
    return photos, np.array(thumbnails).reshape(-1, holdout.SIDE, holdout.SIDE), origins


def _read(source: Source) -> Array:
    return brightened(source.read())


def _by_class(boxes: list[Box], labels: tuple[str, ...]) -> tuple[Detections, Detections]:
    """The objects, and the regions to ignore. Boxes of other classes are background.

    A detection that fell short of its threshold is neither.
    """
    boxes = [box._replace(ignore=True) if box.accept is False else box for box in boxes]
    if len(labels) == 1:
        boxes = [box._replace(label=box.label or labels[0]) for box in boxes]
    objects = [box for box in boxes if box.label in labels and not box.ignore]
    ignored = [b for b in boxes if (b.ignore if b.label in labels else not b.label)]
    regions = Detections.from_boxes(ignored)
    return Detections.from_boxes(objects, labels), regions.but(classes=regions.classes + ANY_CLASS)


def _read_crops(sources: list[Source], skip_bad: bool, rng: np.random.Generator | None) -> Crops:
    """At their median shape. With a generator, some are held out."""
    if not sources:
        return Crops.none()

    def read(source: Source) -> tuple[Array, Size]:
        pixels = source.read()
        height, width = pixels.shape[:2]
        zoom = min((2 * CROP_PIXELS / (width * height)) ** 0.5, 1)
        small = resize(pixels, (max(round(width * zoom), 1), max(round(height * zoom), 1)))
        return brightened(small), (width, height)

    results = map_images(read, sources, skip_bad, batch=BATCH)
    images, sizes = zip(*track(results, "reading", len(sources)), strict=True)
    widths, heights = np.transpose(sizes)
    area, aspect = min(np.median(widths * heights), CROP_PIXELS), np.median(heights / widths)
    size = max(round((area / aspect) ** 0.5), 1), max(round((area * aspect) ** 0.5), 1)
    planes = np.concatenate([to_planes(resize(image, size)[None], True) for image in images])
    colour = np.mean([has_colour(crop) for crop in planes[:: len(planes) // 64 + 1]]) > 0.6
    held_out = np.zeros(len(planes), bool)
    if rng is not None:
        held_out = holdout.held_out_crops(np.array([holdout.thumbnail(p[0]) for p in planes]), rng)
    return Crops(planes, np.array(sizes), held_out, bool(colour))
