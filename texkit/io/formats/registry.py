"""The annotation formats, and the one place where a file's format is told."""

import os
import re
from collections.abc import Callable

from texkit.base.errors import InputError, UsageError
from texkit.io.formats import (
    coco,
    coco_results,
    createml,
    cvat,
    dlib,
    fiftyone,
    jsonl,
    keras,
    kitti,
    label_studio,
    labelme,
    opencv,
    retinanet,
    table,
    voc,
    yolo,
    yolo_stream,
)
from texkit.io.formats.format import Format, Sample
from texkit.io.formats.lines import NUMBER, PATH
from texkit.io.inputs import HEAD

# Where two formats could claim a file, the more particular one comes first.
JSON = [labelme, label_studio, coco, coco_results, createml, fiftyone, jsonl]
XML = [voc, cvat, dlib]
TEXT = [yolo, kitti, table, yolo_stream, opencv, keras, retinanet]
FORMATS: dict[str, Format] = {module.FORMAT.name: module.FORMAT for module in JSON + XML + TEXT}
NO_BOXES = "images"  # as a format: take a folder's photos, and leave its annotations alone

BOX_WORDS = re.compile(
    r"(?i)\b(bbox\w*|bndbox|boxes|bounding_?box\w*|[xy]_?(min|max|center|centre)|xtl|[xy]c|c[xy]"
    r"|polygons?|shape_attributes|region_shape_attributes|rectanglelabels)\b"
)
BOX_FILE = re.compile(r"(?i)annotation|instances|label|boxes|truth|(?<![a-z])gt(?![a-z])")
FOUR_NUMBERS = rf"(?:[\s,;]+{NUMBER}){{4}}"


def named(name: str) -> Format:
    if name not in FORMATS:
        raise UsageError(f"--input-format takes {', '.join([*sorted(FORMATS), NO_BOXES])}")
    return FORMATS[name]


def unknown(files: str) -> InputError:
    return InputError(
        f"{files}: cannot be read as boxes in any format that texkit knows "
        f"({', '.join(sorted(FORMATS))})"
    )


def sniff(name: str, head: bytes, whole: Callable[[], bytes]) -> tuple[Format | None, Sample]:
    """A file's format, by its first bytes. JSON may put what tells it anywhere, and is read on."""
    sample = _sample(name, head)
    form = _format_of(sample)
    if form is None and sample.is_json:
        sample = _sample(name, whole())
        form = _format_of(sample)
    return form, sample


def _sample(name: str, content: bytes) -> Sample:
    # Only to know the file by: its reader refuses what is not UTF-8.
    return Sample(name, content.decode("utf-8-sig", "ignore").replace("\0", ""))


def _format_of(sample: Sample) -> Format | None:
    modules = JSON if sample.is_json else XML if sample.root else TEXT
    return next((module.FORMAT for module in modules if module.FORMAT.recognises(sample)), None)


def looks_like_boxes(sample: Sample, is_sidecar: bool = False) -> bool:
    """Whether a file of no known format may hold boxes. A sidecar is named after a photo."""
    if sample.is_json:
        return any(map(BOX_WORDS.fullmatch, sample.keys))
    if sample.root:
        return any(map(BOX_WORDS.fullmatch, re.findall(r"(?<=<)\w+|\w+(?==)", sample.text[:HEAD])))
    is_named = bool(BOX_FILE.search(os.path.basename(sample.name)))
    if not sample.lines:  # what a failed export leaves
        return is_named
    if (is_sidecar or is_named) and any(re.search(FOUR_NUMBERS, f" {x}") for x in sample.lines):
        return True
    rows = [
        [c for cell in re.split(r"[\t,;]", line) if (c := cell.strip(' "'))]
        for line in sample.lines
    ]
    return any(map(_names_a_box, rows)) or _has_bare_boxes(sample.lines, rows)


def _names_a_box(cells: list[str]) -> bool:
    names = {cell.lower() for cell in cells}
    if len(names) < 2 or any(re.search(rf"^{NUMBER}$| .* .* ", name) for name in names):
        return False  # data or prose
    has_sides = {"x", "y"} <= names and bool(names & {"w", "h", "width", "height"})
    return has_sides or any(map(BOX_WORDS.fullmatch, names))


def _has_bare_boxes(lines: list[str], rows: list[list[str]]) -> bool:
    """Whether photos are followed by four numbers, and no header says that those are not a box."""
    data = [k for k, line in enumerate(lines) if re.match(rf'{PATH}"?[\s,;]', line)]
    if not data or (data[0] and len(rows[data[0] - 1]) >= max(len(rows[data[0]]), 2)):
        return False
    bare = re.compile(rf"{PATH}(?:[\s,;]+[^\s,;]+)?{FOUR_NUMBERS}")
    return any(bare.match(lines[k].replace('"', "")) for k in data)
