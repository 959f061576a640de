"""Writing detections as they come, in the format that the user names or the output implies."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from texkit.base.errors import UsageError
from texkit.geometry.boxes import Photo
from texkit.io import tables
from texkit.io.atomic import new_text
from texkit.io.datasets import scanned_dataset
from texkit.io.formats import coco, coco_results, labelme, voc, yolo
from texkit.io.formats.sidecars import write_sidecars
from texkit.io.inputs import Input

TABLES = ("tsv", "csv", "jsonl")
FOLDERS = ("yolo", "voc", "labelme")  # a file for each photo
# The formats that a suffix allows. It implies the first.
SUFFIXES = {
    ".tsv": ["tsv"],
    ".csv": ["csv"],
    ".jsonl": ["jsonl"],
    ".json": ["coco", "coco-results", "jsonl"],
}


def box_format(form: str | None, output: str | None) -> str:
    """The format to write. It is never another than the one that the output's suffix names."""
    suffix = os.path.splitext(output or "")[1].lower()
    if form in FOLDERS:
        if output in (None, "-") and form != "yolo":
            raise UsageError(f"--format {form} writes a file for each photo; name a folder with -o")
        if suffix in SUFFIXES or suffix in tables.FOREIGN:
            raise UsageError(f"{output}: --format {form} writes a folder, not a {suffix} file")
    elif suffix in tables.FOREIGN:
        raise UsageError(
            f"{output}: boxes cannot be saved as {suffix}; try {', '.join(SUFFIXES)}, "
            "or --format voc with a folder"
        )
    elif form and suffix in SUFFIXES and form not in SUFFIXES[suffix]:
        raise UsageError(f"{output}: its suffix does not go with --format {form}")
    return form or SUFFIXES.get(suffix, ["tsv"])[0]


def is_table(form: str) -> bool:
    return form in TABLES


def write_boxes(
    photos: Iterable[Photo],
    form: str,
    output: str | None,
    columns: list[str],
    labels: list[str],
    scanned: Sequence[Input] = (),
) -> None:
    """`columns` are those of a table, and `labels` all that the boxes may have.

    Ids and class numbers follow the data sets among the inputs that were `scanned`.
    """
    form, folder = box_format(form, output), None if output == "-" else output
    if form in TABLES:
        with tables.new_table(output, columns, form) as table:
            for photo in photos:
                table.write(_rows(photo, columns))
    elif form == "voc" and folder:
        write_sidecars(photos, folder, ".xml", voc.render)
    elif form == "labelme" and folder:
        write_sidecars(photos, folder, ".json", labelme.render)
    elif form == "yolo" and folder:
        yolo.write(photos, folder, labels, scanned_dataset(scanned))
    else:
        _write_file(photos, form, output, labels, scanned)


def _write_file(
    photos: Iterable[Photo],
    form: str,
    output: str | None,
    labels: list[str],
    scanned: Sequence[Input],
) -> None:
    dataset = scanned_dataset(scanned, required=form == "coco-results")
    if form == "coco-results" and not dataset.photos:
        raise UsageError(
            "coco-results uses the ids of a data set, so scan that; --format coco needs none"
        )
    with new_text(output) as stream:
        if form == "coco":
            coco.write(stream, photos, output, labels, dataset)
        elif form == "coco-results":
            coco_results.write(stream, photos, labels, dataset)
        else:
            numbers, _ = yolo.numbering(labels, dataset.classes)
            for photo in photos:
                stream.writelines(f"{photo.name} {line}" for line in yolo.lines_of(photo, numbers))
                stream.flush()


def _rows(photo: Photo, columns: list[str]) -> Iterator[list[Any]]:
    """A photo with no boxes has one row, with nothing but its name."""
    own: dict[str, Any] = {"image": photo.name, "frame": photo.frame}
    for fields in [box._asdict() | own for box in photo.boxes] or [own]:
        yield [fields.get(column) for column in columns]
