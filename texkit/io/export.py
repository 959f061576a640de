"""Writing detections as they come: as our table, or as JSON lines, COCO or YOLO."""

import json
import math
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

from texkit.base.errors import InputError
from texkit.geometry.boxes import Box, Photo
from texkit.io.atomic import new_text
from texkit.io.inputs import Input, rebaser
from texkit.io.tables import TableWriter


def box_format(form: str | None, output: str | None) -> str:
    suffix = os.path.splitext(output or "")[1].lower()
    return form or {".json": "coco", ".jsonl": "jsonl"}.get(suffix, "tsv")


def is_table(form: str) -> bool:
    return form in ("tsv", "csv", "jsonl")


def write_boxes(
    photos: Iterable[Photo],
    form: str,
    output: str | None,
    columns: list[str],
    labels: list[str],
    scanned: Sequence[Input] = (),
) -> None:
    """`columns` are those of a table or of JSON lines; `labels` number the classes."""
    if form == "yolo" and output not in (None, "-"):
        _yolo_folder(photos, str(output), labels)
        return
    with new_text(output) as stream:
        if form == "coco":
            _coco(stream, photos, output, labels)
            return
        table = TableWriter(stream, columns, output)
        for photo in photos:
            if form == "tsv":
                table.write([*row.values()] for row in _rows(photo, columns))
            elif form == "jsonl":
                name = {"image": table.rebase(photo.name)}
                stream.writelines(_json(row | name) + "\n" for row in _rows(photo, columns))
            else:
                stream.writelines(f"{photo.name} {line}" for line in _yolo_lines(photo, labels))
            stream.flush()
        if form == "tsv":
            table.write([])


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _rows(photo: Photo, columns: list[str]) -> Iterator[dict[str, Any]]:
    for box in [box._asdict() for box in photo.boxes] or [{}]:
        row = {"image": photo.name, "frame": photo.frame, **box}
        yield {column: row.get(column) for column in columns}


def _coco(stream: IO[str], photos: Iterable[Photo], output: str | None, labels: list[str]) -> None:
    images, count, rebase = [], 0, rebaser(output)
    stream.write('{"info": {}, "annotations": [')
    for number, photo in enumerate(photos, 1):
        width, height = photo.size or (0, 0)
        name = rebase(photo.name)
        images.append({"id": number, "file_name": name, "width": width, "height": height})
        if photo.frame is not None:
            images[-1]["frame"] = photo.frame
        for box in photo.boxes:
            count += 1
            item = {"id": count, "image_id": number, "category_id": labels.index(box.label) + 1}
            item |= {"bbox": box[:4], "area": round(box.w * box.h, 2), "iscrowd": 0}  # type: ignore[dict-item]
            extra = {"score": box.score} | ({"angle": box.angle} if box.angle else {})
            stream.write(("," if count > 1 else "") + "\n" + _json(item | extra))
    categories = [{"id": number, "name": name or "object"} for number, name in enumerate(labels, 1)]
    stream.write(f'],\n"images": {_json(images)},\n"categories": {_json(categories)}}}\n')


def _yolo_lines(photo: Photo, labels: list[str]) -> Iterator[str]:
    assert photo.size
    for box in photo.boxes:
        (left, right), (top, bottom) = _extent(box, *photo.size)
        values = (left + right) / 2, (top + bottom) / 2, right - left, bottom - top
        yield f"{labels.index(box.label)} {' '.join(f'{v:.6f}' for v in values)} {box.score:.6g}\n"


def _extent(box: Box, width: int, height: int) -> Iterator[tuple[float, float]]:
    """YOLO's boxes are upright, and lie inside the image."""
    cos, sin = (abs(f(math.radians(box.angle))) for f in (math.cos, math.sin))
    for centre, span, size in (
        (box.x + box.w / 2, box.w * cos + box.h * sin, width),
        (box.y + box.h / 2, box.w * sin + box.h * cos, height),
    ):
        yield max((centre - span / 2) / size, 0), min((centre + span / 2) / size, 1)


def _yolo_folder(photos: Iterable[Photo], folder: str, labels: list[str]) -> None:
    files = {"classes.txt": [(label or "object") + "\n" for label in labels]}
    for photo in photos:
        stem = os.path.splitext(os.path.basename(photo.name))[0]
        name = f"{stem}.txt" if photo.frame is None else f"{stem}_{photo.frame}.txt"
        if name in files:
            raise InputError(f"{photo.name}: YOLO would give two images the one file {name}")
        files[name] = list(_yolo_lines(photo, labels))
    for path in (Path(folder, name) for name in list(files)[1:]):
        rows = path.read_bytes().splitlines() if path.is_file() else []
        if any(len(row.split()) not in (0, 6) for row in rows):  # ours end in a score
            raise InputError(f"{path}: holds true boxes, so it will not be replaced")
    for name, lines in files.items():
        with new_text(os.path.join(folder, name)) as stream:
            stream.writelines(lines)
