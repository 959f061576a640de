"""COCO results: a bare list of detections, which uses the ids of its data set."""

import os
from collections.abc import Iterable
from pathlib import PurePath
from typing import IO

from texkit.base.errors import InputError
from texkit.base.progress import log
from texkit.geometry.boxes import Photo
from texkit.io.formats.coco import box_of, fields_of
from texkit.io.formats.dataset import Dataset
from texkit.io.formats.format import Context, Format, Sample, each_file, load_json
from texkit.io.inputs import Input
from texkit.io.tables import to_json


def _recognises(sample: Sample) -> bool:
    is_empty = "".join(sample.lines) == "[]"
    return is_empty or (sample.is_array and {"image_id", "bbox"} <= sample.keys)


def _image_ids(dataset: Dataset) -> dict[str, int | str]:
    """By photo. A data set that has none gets its photos' stems, as Ultralytics gives them."""
    stems = {photo.name: PurePath(photo.name).stem for photo in dataset.photos}
    ids = dataset.image_ids or {n: int(s) if s.isdecimal() else s for n, s in stems.items()}
    owners: dict[str, str] = {}
    for name, number in ids.items():
        if (other := owners.setdefault(str(number), name)) != name:
            raise InputError(f"{other} and {name} would share the COCO id {number}")
    return ids


def _category_ids(dataset: Dataset) -> dict[str, int]:
    return dataset.category_ids or {name: k for k, name in enumerate(dataset.classes, 1)}


def _read(source: Input, context: Context) -> Dataset:
    if context.truth is None:
        raise InputError(
            f"{source.name}: a bare list of COCO results names no photos; "
            "it is read by tk-roc, with its data set as --truth"
        )
    names = {str(number): name for name, number in _image_ids(context.truth).items()}
    labels = {str(number): name for name, number in _category_ids(context.truth).items()}
    photos: dict[str, Photo] = {}
    for item in load_json(source):
        image, category = str(item["image_id"]), str(item["category_id"])
        if image not in names:
            raise InputError(f"{source.name}: the truth has no image with the id {image}")
        if labels and category not in labels:
            raise InputError(f"{source.name}: the truth has no category with the id {category}")
        if image not in photos:
            photos[image] = Photo(names[image])
        photos[image].boxes.append(box_of(item, labels.get(category)))
    return Dataset(list(photos.values()))


def write(stream: IO[str], photos: Iterable[Photo], labels: list[str], scanned: Dataset) -> None:
    images = {os.path.abspath(name): number for name, number in _image_ids(scanned).items()}
    categories = _categories_for(labels, _category_ids(scanned))
    separator, unlisted = "\n", 0
    stream.write("[")
    for photo in photos:
        if (image := images.get(os.path.abspath(photo.name))) is None:
            unlisted += 1
            continue
        for box in photo.boxes:
            item = {"image_id": image, "category_id": categories[box.label]} | fields_of(box)
            stream.write(separator + to_json(item))
            separator = ",\n"
    stream.write("]\n")
    if unlisted:
        log.warning("left out %d photos, which have no id in the data set", unlisted)


def _categories_for(labels: list[str], known: dict[str, int]) -> dict[str, int]:
    if len(labels) == 1 and len(known) <= 1:  # there is nothing to confuse it with
        return {labels[0]: next(iter(known.values()), 1)}
    if (missing := next((label for label in labels if label not in known), None)) is not None:
        raise InputError(
            f"the data set has no category {missing!r}, only {', '.join(known)}; "
            "name the model's class with -m LABEL=MODEL"
        )
    return known


FORMAT = Format("coco-results", _recognises, each_file(_read), is_detections=lambda sample: True)
