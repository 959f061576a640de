"""One reader for boxes: our tables and JSON lines, VOC, COCO, YOLO, dlib, OpenCV and TensorFlow."""

import json
import math
import os
import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path, PureWindowsPath
from typing import Any
from xml.etree import ElementTree

from texkit.boxes import Box, Photo
from texkit.errors import InputError
from texkit.io import tables, yolo
from texkit.io.images import is_image
from texkit.io.inputs import Input, tidy
from texkit.io.sources import walk

OURS = ["image", "x", "y", "w", "h"]
TENSORFLOW = ["filename", "xmin", "ymin", "xmax", "ymax"]
IGNORE = ("ignore", "difficult", "iscrowd", "crowd")
IMAGE_FOLDERS = ("images", "JPEGImages", "../images", "../JPEGImages", "..")
INFO_LINE = re.compile(r"(.+?\.\w+)\s+(\d+)((?:\s+-?[\d.]+)*)")


def holds_boxes(source: Input) -> bool:
    """Whether this is annotations, rather than images or a list of them."""
    if source.is_store or (is_image(source.name) and not source.is_folder):
        return False
    if source.is_folder:
        return any(map(_is_voc, walk(source.name))) or yolo.has_labels(yolo.images_of(source.name))
    lines = [line.strip() for line in source.preview.splitlines() if line.strip()] or [""]
    return (
        yolo.is_config(source.name)
        or lines[0].startswith(("<", "{"))
        or bool(INFO_LINE.fullmatch(lines[0]))
        or any(tables.header(line, [OURS, TENSORFLOW]) for line in lines[: tables.PREAMBLE])
    )


def read_boxes(inputs: Iterable[Input]) -> list[Photo]:
    """The photos of all the inputs, each once, in order of first mention."""
    photos: dict[tuple[str, int | None], Photo] = {}
    for source in inputs:
        try:
            for photo in _photos(source):
                if not all(math.isfinite(v) for box in photo.boxes for v in box[:4]):
                    raise ValueError(f"a box on {photo.name} is not made of finite numbers")
                first = photos.setdefault((os.path.abspath(photo.name), photo.frame), photo)
                if first is not photo:
                    first.boxes += photo.boxes
        except InputError:
            raise
        except KeyError as error:
            raise InputError(f"{source.name}: expected boxes, but {error} is missing") from None
        except (ValueError, TypeError, AttributeError, ElementTree.ParseError) as error:
            raise InputError(f"{source.name}: cannot be read as boxes ({error})") from None
    return list(photos.values())


def _photos(source: Input) -> Iterable[Photo]:
    if source.is_folder and not source.is_store:
        if voc := [path for path in walk(source.name) if _is_voc(path)]:
            return read_boxes(Input(path, "boxes") for path in voc)
        return yolo.read_folder(source.name)
    if yolo.is_config(source.name):
        return yolo.read_config(source)
    first = source.preview.lstrip().partition("\n")[0].strip()
    if first.startswith("<"):
        root = ElementTree.parse(source.stream).getroot()
        return _dlib(source, root) if root.tag == "dataset" else [_voc(source, root)]
    if re.match(r'\{\s*"image"', first):
        return _json_lines(source)
    if first.startswith(("{", "[")) and not tables.header(first, [OURS]):
        return _coco(source, json.loads("".join(source.lines())))
    return _opencv(source) if INFO_LINE.fullmatch(first) else _table(source)


def _photo(source: Input, written: str, boxes: list[Box], *hints: str) -> Photo:
    """These formats give a bare or stale file name, and keep the images in a folder nearby."""
    path, file = source.resolve(written), PureWindowsPath(written).name
    if not os.path.exists(path):
        folders = ("", *hints, *(f"../{hint}" for hint in hints), *IMAGE_FOLDERS)
        nearby = (os.path.join(source.folder or "", folder, file) for folder in folders)
        path = tidy(next(filter(os.path.isfile, nearby), path))
    return Photo(path, boxes, written=written)


def _corners(left: float, top: float, right: float, bottom: float) -> tuple[float, ...]:
    """VOC and TensorFlow corners count from 1, and include both ends."""
    return left - 1, top - 1, right - left + 1, bottom - top + 1


def _is_set(flag: Any) -> bool:
    return str(flag).strip().lower() not in ("", "0", "0.0", "false", "no", "none")


def _table(source: Input) -> Iterator[Photo]:
    ours, theirs = cache(source.resolve), cache(lambda name: _photo(source, name, [], stem).name)
    stem = re.sub(r"_?labels$", "", Path(source.name).stem)
    for row in tables.read_table(source, OURS, TENSORFLOW):
        key, *columns = OURS if "image" in row.cells else TENSORFLOW
        if not (written := row.text(key)):
            raise row.error("no image is named")
        boxes = []
        if any(map(row.text, columns)):
            place: Any = list(map(row.number, columns))
            x, y, w, h = place if key == "image" else _corners(*place)
            score = row.number("score", infinite=True) if row.text("score") else None
            angle = row.number("angle") if row.text("angle") else 0.0
            ignore = any(_is_set(row.text(column)) for column in IGNORE)
            label = row.text("label") or row.text("class")
            boxes.append(Box(x, y, w, h, score, label, angle, ignore))
        frame = int(row.number("frame")) if row.text("frame") else None
        yield Photo((ours if key == "image" else theirs)(written), boxes, frame, written=written)


def _json_lines(source: Input) -> Iterator[Photo]:
    for row in (json.loads(line) for line in source.lines() if line.strip()):
        fields = {key: row[key] for key in Box._fields if row.get(key) is not None}
        boxes = [Box(**fields)] if "x" in fields else []
        yield Photo(source.resolve(row["image"]), boxes, row.get("frame"), written=row["image"])


def _is_voc(path: str) -> bool:
    if not path.lower().endswith(".xml"):
        return False
    with open(path, "rb") as stream:
        head = stream.read(2048)
    return b"<annotation" in head and (b"<filename" in head or b"<bndbox" in head)


def _voc(source: Input, root: Any) -> Photo:
    if root.tag != "annotation":
        raise InputError(f"{source.name}: expected Pascal VOC or dlib XML, but got <{root.tag}>")
    boxes = []
    for item in root.findall("object"):
        x, y, w, h = _corners(*(float(item.findtext(f"bndbox/{c}", "")) for c in TENSORFLOW[1:]))
        label, ignore = item.findtext("name", "").strip(), _is_set(item.findtext("difficult"))
        boxes.append(Box(x, y, w, h, label=label, ignore=ignore))
    # Files are often renamed after labelling, so an image named like the XML comes first.
    written, hint = root.findtext("filename", "").strip(), root.findtext("folder", "").strip()
    suffixes = (Path(written).suffix, ".jpg", ".png", ".jpeg", ".JPG")
    names = [*(Path(source.name).stem + suffix for suffix in suffixes), written]
    found = (_photo(source, name, boxes, hint) for name in names)
    return next((p for p in found if os.path.isfile(p.name)), _photo(source, written, boxes))


def _dlib(source: Input, root: Any) -> Iterator[Photo]:
    for image in root.iter("image"):
        boxes = []
        for box in image.iter("box"):
            x, y, w, h = (float(box.attrib[key]) for key in ("left", "top", "width", "height"))
            label = box.findtext("label", "").strip()
            boxes.append(Box(x, y, w, h, label=label, ignore=_is_set(box.get("ignore"))))
        yield _photo(source, image.attrib["file"], boxes)


def _coco(source: Input, data: Any) -> Iterable[Photo]:
    if isinstance(data, list):
        raise InputError(f"{source.name}: a bare list of COCO results names no image files")
    labels = {kind["id"]: str(kind["name"]).strip() for kind in data.get("categories", [])}
    hint = Path(source.name).stem.rpartition("_")[2]  # instances_val2017.json: val2017/
    photos = {}
    for image in data["images"]:
        photos[image["id"]] = _photo(source, image["file_name"], [], hint, f"images/{hint}")
        photos[image["id"]].frame = image.get("frame")
    for item in data.get("annotations", []):
        x, y, w, h = map(float, item["bbox"])
        label = labels.get(item.get("category_id"), str(item.get("category_id", "")))
        ignore = any(_is_set(item.get(key)) for key in IGNORE)
        box = Box(x, y, w, h, item.get("score"), label, item.get("angle", 0.0), ignore)
        photos[item["image_id"]].boxes.append(box)
    return photos.values()


def _opencv(source: Input) -> Iterator[Photo]:
    for number, line in enumerate(map(str.strip, source.lines()), 1):
        if not line:
            continue
        match = INFO_LINE.fullmatch(line)
        if not match or len(values := match[3].split()) != 4 * int(match[2]):
            raise InputError(
                f"{source.name}, line {number}: expected a path, a count and x y w h for each box"
            )
        corners = zip(*[map(float, values)] * 4, strict=True)
        yield _photo(source, match[1], [Box(x, y, w, h) for x, y, w, h in corners])
