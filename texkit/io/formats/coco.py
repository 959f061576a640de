"""COCO: one JSON file of images, categories and annotations, tied together by ids."""

import os
from collections.abc import Iterable
from itertools import count
from typing import IO, Any

from texkit.geometry.boxes import Box, Photo
from texkit.io.formats import shapes
from texkit.io.formats.dataset import Dataset
from texkit.io.formats.format import Context, Format, Sample, each_file, load_json
from texkit.io.formats.sizes import declared, from_fractions
from texkit.io.inputs import Input, rebaser
from texkit.io.tables import to_json

OPENING = '{"info": {}, "annotations": ['  # of what we write


def _recognises(sample: Sample) -> bool:
    marks = {"images", "file_name"}, {"annotations", "image_id"}, {"images", "annotations"}
    return not sample.is_array and any(mark <= sample.keys for mark in marks)


def _is_detections(sample: Sample) -> bool:
    return sample.text.startswith(OPENING) and ("score" in sample.keys or "bbox" not in sample.keys)


def box_of(item: dict[str, Any], label: Any) -> Box:
    if item.get("bbox") or not isinstance(item.get("segmentation"), list):
        x, y, w, h = map(float, item["bbox"])
    else:
        outlines = map(shapes.pairs, item["segmentation"])
        x, y, w, h = shapes.around(point for outline in outlines for point in outline)[:4]
    if isinstance(attributes := item.get("attributes"), dict):  # CVAT's
        angle = shapes.from_clockwise(attributes.get("rotation"))
        flags = {key: attributes[key] for key in shapes.IGNORE if key in attributes}
        return shapes.annotated(Box(x, y, w, h, angle=angle), label, flags | item)
    return shapes.annotated(Box(x, y, w, h), label, item)


def _read(source: Input, context: Context) -> Dataset:
    data = load_json(source)
    dataset = Dataset([])
    is_ours = _is_detections(Sample(source.name, source.preview))  # its paths need no search
    photos: dict[str, Photo] = {}  # by id, which some tools spell as a number here and text there
    for image in data["images"]:
        written, size = image["file_name"], declared(image.get("width"), image.get("height"))
        name = source.resolve(written) if is_ours else context.finder.find(source, written)
        photo = Photo(name, [], image.get("frame"), size, written)
        if photos.setdefault(str(image["id"]), photo).name != photo.name:
            raise ValueError(f"two images have the id {image['id']}")
        if photo.frame is None:
            dataset.image_ids[photo.name] = image["id"]
    kinds = {str(kind["id"]): kind for kind in data.get("categories") or []}
    used = {}
    for item in data.get("annotations") or []:
        number = item.get("category_id")
        kind = used[str(number)] = kinds.get(str(number)) or {"id": number, "name": number}
        if (photo_id := str(item["image_id"])) not in photos:
            raise ValueError(f"an annotation is on image {photo_id}, which is not listed")
        photos[photo_id].boxes.append(box_of(item, kind["name"]))
    # Roboflow adds an unused category, which may have the name of a real one.
    for kind in [*kinds.values(), *used.values()]:
        if name := shapes.text_of(kind["name"]):
            dataset.category_ids[name] = kind["id"]
    dataset.photos, dataset.classes = list(photos.values()), list(dataset.category_ids)
    if shapes.are_fractions(dataset.photos):
        from_fractions(dataset.photos, context)
    return dataset


def fields_of(box: Box) -> dict[str, Any]:
    """What an annotation or a result says of its box."""
    extras = {"score": box.score, "confidence": box.confidence, "angle": box.angle or None}
    extras["accept"] = box.accept
    return {"bbox": box[:4]} | {key: value for key, value in extras.items() if value is not None}


def write(
    stream: IO[str], photos: Iterable[Photo], output: str | None, labels: list[str], like: Dataset
) -> None:
    """A whole data set. What `like` has an id for keeps it, and the rest get new ones."""
    image_ids = {os.path.abspath(name): number for name, number in like.image_ids.items()}
    categories = dict(like.category_ids) if like.image_ids else {}
    new_image, new_category = _unused(image_ids.values()), _unused(categories.values())
    for name in [*like.classes, *(label or "object" for label in labels)]:
        if name not in categories:
            categories[name] = next(new_category)
    images, numbers, rebase = [], count(1), rebaser(output)
    stream.write(OPENING)
    for photo in photos:
        known = image_ids.pop(os.path.abspath(photo.name), None)
        width, height = photo.size or (0, 0)
        image = {"id": next(new_image) if known is None else known, "file_name": rebase(photo.name)}
        image |= {"width": width, "height": height}
        images.append(image if photo.frame is None else image | {"frame": photo.frame})
        for box in photo.boxes:
            item: dict[str, Any] = {"id": next(numbers), "image_id": image["id"]}
            item |= {"category_id": categories[box.label or "object"], "bbox": box[:4]}
            item |= {"area": round(box.w * box.h, 2), "iscrowd": int(box.ignore)}
            stream.write(("\n" if item["id"] == 1 else ",\n") + to_json(item | fields_of(box)))
    kinds = [{"id": number, "name": name} for name, number in categories.items()]
    stream.write(f'],\n"images": {to_json(images)},\n"categories": {to_json(kinds)}}}\n')


def _unused(ids: Iterable[int | str]) -> "count[int]":
    return count(max((int(number) for number in ids if str(number).isdecimal()), default=0) + 1)


FORMAT = Format("coco", _recognises, each_file(_read), is_detections=_is_detections)
