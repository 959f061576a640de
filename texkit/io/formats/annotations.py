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

from texkit.base.errors import InputError
from texkit.geometry.boxes import Box, Photo
from texkit.io import tables
from texkit.io.folders import walk
from texkit.io.formats import yolo
from texkit.io.images import SUFFIXES, is_image
from texkit.io.inputs import HEAD, Input, tidy
from texkit.io.regions import file_of

OURS = ["image", "x", "y", "w", "h"]
TENSORFLOW = ["filename", "xmin", "ymin", "xmax", "ymax"]
IGNORE = ("ignore", "difficult", "iscrowd", "crowd")
IMAGE_FOLDERS = ("images", "JPEGImages", "../images", "../JPEGImages", "..")
INFO_LINE = re.compile(rf"(?i)(.+?\.(?:{'|'.join(SUFFIXES)}))\s+(\d+)((?:\s+-?[\d.]+)*)")


def holds_boxes(source: Input) -> bool:
    """Whether this is annotations, rather than images or a list of them."""
    if source.is_store or (is_image(file_of(source.name)) and not source.is_folder):
        return False
    if source.is_folder:
        files = any(_is_voc(path) or _is_coco(path) for path in walk(source.name))
        return files or yolo.has_labels(yolo.images_of(source.name))
    lines = [line.strip() for line in source.preview.splitlines() if line.strip()] or [""]
    return (
        yolo.is_config(source.name)
        or (lines[0].startswith(("<", "{")) and not is_image(lines[0]))
        or bool(INFO_LINE.fullmatch(lines[0]))
        or any(tables.header(line, [OURS, TENSORFLOW]) for line in lines[: tables.PREAMBLE])
    )


def read_boxes(inputs: Iterable[Input], skip_bad: bool = False) -> list[Photo]:
    """The photos of all the inputs, each once, in order of first mention.

    YOLO's boxes need their image. With `skip_bad`, an unreadable one comes without them.
    """
    photos: dict[tuple[str, int | None], Photo] = {}
    for source in inputs:
        try:
            for photo in _photos(source, skip_bad):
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


def _photos(source: Input, skip_bad: bool) -> Iterable[Photo]:
    if source.is_folder and not source.is_store:
        if files := _box_files(source.name):
            if len(files) > 1 and _is_coco(files[0]):  # most likely, one to train and one to test
                raise InputError(f"{source.name}: name one of its COCO files: {', '.join(files)}")
            return read_boxes(Input(path, "boxes") for path in files)
        return yolo.read_folder(source.name, skip_bad)
    if yolo.is_config(source.name):
        return yolo.read_config(source, skip_bad)
    first = source.preview.lstrip().partition("\n")[0].strip()
    if first.startswith("<"):
        with source.stream as stream:
            root = ElementTree.parse(stream).getroot()
        return _dlib(source, root) if root.tag == "dataset" else [_voc(source, root)]
    if re.match(r'\{[^{]*"image"\s*:', first):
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


def _json_box(item: dict[str, Any], place: list[Any], label: Any) -> Box:
    x, y, w, h = map(float, place)
    score = None if item.get("score") is None else float(item["score"])
    if score is not None and math.isnan(score):
        raise ValueError("a score is NaN")
    name = "" if label is None else str(label).strip()
    ignore = any(_is_set(item.get(key)) for key in IGNORE)
    return Box(x, y, w, h, score, name, float(item.get("angle") or 0), ignore)


def _json_lines(source: Input) -> Iterator[Photo]:
    for row in (json.loads(line) for line in source.lines() if line.strip()):
        place = [row.get(key) for key in OURS[1:]]
        boxes = [] if place == [None] * 4 else [_json_box(row, place, row.get("label"))]
        yield Photo(source.resolve(row["image"]), boxes, row.get("frame"), written=row["image"])


def _box_files(folder: str) -> list[str]:
    files = list(walk(folder))
    return list(filter(_is_voc, files)) or list(filter(_is_coco, files))


def _head(path: str, suffix: str) -> bytes:
    if not path.lower().endswith(suffix):
        return b""
    with open(path, "rb") as stream:
        return stream.read(HEAD)


def _is_voc(path: str) -> bool:
    head = _head(path, ".xml")
    return b"<annotation" in head and (b"<filename" in head or b"<bndbox" in head)


def _is_coco(path: str) -> bool:
    """True boxes, that is: detections that were saved beside the photos do not count."""
    head = _head(path, ".json")
    return bool(re.search(rb'"(images|annotations)"\s*:\s*\[', head)) and b'"score"' not in head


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
    labels = {kind["id"]: kind["name"] for kind in data.get("categories", [])}
    hint = Path(source.name).stem.rpartition("_")[2]  # instances_val2017.json: val2017/
    photos = {}
    for image in data["images"]:
        photos[image["id"]] = _photo(source, image["file_name"], [], hint, f"images/{hint}")
        photos[image["id"]].frame = image.get("frame")
    for item in data.get("annotations", []):
        label = labels.get(item.get("category_id"), item.get("category_id"))
        photos[item["image_id"]].boxes.append(_json_box(item, item["bbox"], label))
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
