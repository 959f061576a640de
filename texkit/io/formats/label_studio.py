"""Label Studio's JSON and JSON-MIN: tasks, with regions in per cent of the photo."""

import cmath
import math
import os
import re
from collections import defaultdict
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from texkit.base.errors import InputError
from texkit.base.types import Size
from texkit.geometry.boxes import Box, Photo
from texkit.io.formats import shapes
from texkit.io.formats.dataset import Dataset
from texkit.io.formats.format import Context, Format, Sample, each_file, load_json
from texkit.io.formats.sizes import declared
from texkit.io.inputs import Input
from texkit.io.suffixes import is_image

Region = dict[str, Any]


def _recognises(sample: Sample) -> bool:
    marks = {"original_width", "rectanglelabels", "polygonlabels"}
    return bool(marks & sample.keys) or {"annotations", "data", "result"} <= sample.keys


def _path(url: str) -> str:
    """An upload, a file of a local storage, or an address."""
    if "/local-files" in url:
        return "/" + parse_qs(urlsplit(url).query)["d"][0]
    return unquote(urlsplit(url).path) if "://" in url or url.startswith("/data/") else url


def _photo(source: Input, context: Context, fields: dict[str, Any]) -> Photo:
    paths = {key: _path(value) for key, value in fields.items() if isinstance(value, str)}
    written = paths.get("image") or next(filter(is_image, paths.values()), None)
    if not written:
        raise KeyError("image")
    name = context.finder.find(source, written)
    if not os.path.exists(name):  # an upload's name gets a random prefix, which its original lacks
        name = context.finder.find(source, re.sub(r"(?<=/)[0-9a-f]{8}-(?=[^/]+$)", "", written))
    return Photo(name, written=written)


def _regions(task: dict[str, Any]) -> list[list[Region]]:
    """The regions of each finished annotation of a task."""
    if "data" not in task:  # JSON-MIN keeps them under the name of their control
        lists = [value for value in task.values() if isinstance(value, list)]
        regions = [region for value in lists for region in value if isinstance(region, dict)]
        return [regions] if regions or task.get("annotation_id") else []
    done = task.get("annotations") or task.get("completions") or []
    done = [annotation for annotation in done if not annotation.get("was_cancelled")]
    versions = []
    for annotation in [a for a in done if a.get("ground_truth")] or done:
        joined: dict[Any, Region] = defaultdict(dict)  # a shape and its label may come apart
        for number, result in enumerate(annotation["result"]):
            joined[result.get("id", number)] |= result | result.get("value", {})
        versions.append(list(joined.values()))
    return versions


def _box(region: Region, size: Size) -> Box | None:
    sx, sy = size[0] / 100, size[1] / 100
    angle = shapes.from_clockwise(region.get("rotation"))
    if "points" in region:
        return shapes.around((float(x) * sx, float(y) * sy) for x, y in region["points"])

    def scaled(across: str, down: str) -> complex:
        return complex(float(region[across]) * sx, float(region[down]) * sy)

    if "radiusX" in region:
        centre, sides = scaled("x", "y"), 2 * scaled("radiusX", "radiusY")
        return shapes.centred(centre.real, centre.imag, sides.real, sides.imag, angle)
    if "height" in region:  # it turns about its top-left corner
        sides = scaled("width", "height")
        centre = scaled("x", "y") + sides / 2 * cmath.rect(1, -math.radians(angle))
        return shapes.centred(centre.real, centre.imag, sides.real, sides.imag, angle)
    if "rle" in region:
        raise ValueError("it has brush masks; export it as COCO")
    return None


def _boxes(regions: list[Region], photo: Photo, context: Context) -> list[Box]:
    boxes = []
    for region in regions:
        if not {"x", "points", "rle"} & region.keys():  # a choice, a note or a relation
            continue
        stated = declared(region.get("original_width"), region.get("original_height"))
        photo.size = photo.size or stated or context.size_of(photo.name)
        if photo.size and (box := _box(region, photo.size)):
            labels = [name for key in region if key.endswith("labels") for name in region[key]]
            boxes.append(box._replace(label=shapes.text_of(labels[0]) if labels else ""))
        elif photo.size:
            context.passed_over["points"] += 1
    return boxes


def _read(source: Input, context: Context) -> Dataset:
    tasks = load_json(source)
    photos: dict[str, Photo] = {}
    for task in tasks if isinstance(tasks, list) else [tasks]:
        if not (versions := _regions(task)):
            context.passed_over["tasks that are not annotated"] += 1
        for regions in versions:
            photo = _photo(source, context, task.get("data", task))
            photo.boxes = _boxes(regions, photo, context)
            if photos.setdefault(photo.name, photo).boxes != photo.boxes and not context.names_only:
                raise InputError(
                    f"{source.name}: {photo.written} is annotated twice, differently; "
                    "delete one annotation, or mark one as the ground truth"
                )
    return Dataset(list(photos.values()))


FORMAT = Format("label-studio", _recognises, each_file(_read))
