"""labelme, and AnyLabeling after it: a JSON file of shapes for each photo."""

import json
import math
import os
from collections import defaultdict
from pathlib import PurePath
from typing import Any

from texkit.geometry.boxes import Box, Photo
from texkit.io.formats import shapes
from texkit.io.formats.dataset import Dataset
from texkit.io.formats.format import Context, Format, Sample, each_file, load_json
from texkit.io.formats.sidecars import require_whole
from texkit.io.formats.sizes import declared
from texkit.io.inputs import Input, rebaser

VERSION = "5.0.0"  # of labelme, which warns of a file that has none
TURNED = ("oriented_rectangle", "rotation")


def _recognises(sample: Sample) -> bool:
    marks = {"shapes", "imagePath"}, {"shapes", "label", "points"}
    return not sample.is_array and any(mark <= sample.keys for mark in marks)


def _box(shape: dict[str, Any], points: list[shapes.Point]) -> Box:
    if shape.get("shape_type") == "circle":
        diameter = 2 * math.dist(*points)
        box = shapes.centred(points[0][0], points[0][1], diameter, diameter)
    else:
        box = (shapes.rectangle if shape.get("shape_type") in TURNED else shapes.around)(points)
    if shape["label"] == "__ignore__":
        return box._replace(ignore=True)
    return shapes.annotated(box, shape["label"], shape | (shape.get("flags") or {}))


def _read(source: Input, context: Context) -> Dataset:
    data = load_json(source)
    objects = defaultdict(list)  # the polygons of one group are the pieces of one object
    for number, shape in enumerate(data["shapes"]):
        kind, group = shape.get("shape_type") or "polygon", shape.get("group_id")
        if kind in ("point", "points"):
            context.passed_over["points"] += 1
        elif shape["label"] != "_background_":
            is_piece = kind == "polygon" and group is not None
            objects[(shape["label"], group) if is_piece else number].append(shape)
    boxes = [
        _box(pieces[0], [point for piece in pieces for point in piece["points"]])
        for pieces in objects.values()
    ]
    written = shapes.text_of(data.get("imagePath"))
    size = declared(data.get("imageWidth"), data.get("imageHeight"))
    return Dataset([Photo(context.finder.owner(source, written), boxes, None, size, written)])


def render(photo: Photo, path: str) -> str:
    require_whole(photo, "labelme")
    assert photo.size
    data: dict[str, Any] = {
        "version": VERSION,
        "flags": {},
        "shapes": list(map(_shape, photo.boxes)),
        "imagePath": PurePath(rebaser(path)(os.path.relpath(photo.name))).as_posix(),
        "imageData": None,
        "imageHeight": photo.size[1],
        "imageWidth": photo.size[0],
    }
    return json.dumps(data, ensure_ascii=False, indent=2) + "\n"


def _shape(box: Box) -> dict[str, Any]:
    corners = [[round(x, 4), round(y, 4)] for x, y in shapes.corners(box)]
    scores = {"score": box.score, "confidence": box.confidence}
    return {
        "label": box.label or "object",
        "points": corners if box.angle else corners[::2],
        "group_id": None,
        "shape_type": TURNED[0] if box.angle else "rectangle",
        "flags": {"ignore": True} if box.ignore else {},
    } | {key: value for key, value in scores.items() if value is not None}


FORMAT = Format("labelme", _recognises, each_file(_read), per_photo=True)
