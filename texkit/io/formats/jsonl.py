"""JSON lines: an object for each row of our table."""

import json

from texkit.geometry.boxes import Box, Photo
from texkit.io.formats.dataset import Dataset
from texkit.io.formats.format import Context, Format, Sample, each_file, load_json
from texkit.io.formats.shapes import annotated
from texkit.io.formats.table import locate
from texkit.io.inputs import Input


def _recognises(sample: Sample) -> bool:
    return {"image", "x", "y", "w", "h"} <= sample.keys and "annotations" not in sample.keys


def _read(source: Input, context: Context) -> Dataset:
    if source.preview.lstrip().startswith("["):
        rows = load_json(source)
    else:
        rows = (json.loads(line) for line in source.lines() if line.strip())
    photos: dict[tuple[str, int | None], Photo] = {}
    for row in rows:
        written, frame = row["image"], row.get("frame")
        if not (photo := photos.get((written, frame))):
            name = locate(source, context, written, "score" in row)
            photo = photos[written, frame] = Photo(name, [], frame, written=written)
        if any(row.get(key) is not None for key in "xywh"):
            x, y, w, h = (float(row[key]) for key in "xywh")
            photo.boxes.append(annotated(Box(x, y, w, h), row.get("label"), row))
    return Dataset(list(photos.values()))


FORMAT = Format(
    "jsonl", _recognises, each_file(_read), is_detections=lambda sample: "score" in sample.keys
)
