"""YOLO data sets: a text file per image, with boxes as fractions of its size."""

import os
from collections.abc import Iterable, Iterator
from contextlib import nullcontext, suppress
from pathlib import Path

from texkit.base.errors import InputError
from texkit.geometry.boxes import Box, Photo
from texkit.io.folders import walk
from texkit.io.images import BadImage, is_image, peek
from texkit.io.inputs import Input
from texkit.io.tables import read_list


def is_config(name: str) -> bool:
    return name.lower().endswith((".yaml", ".yml"))


def label_file(image: str) -> str | None:
    """Beside the image, or where the last `images` of its path reads `labels`."""
    beside = os.path.splitext(os.path.abspath(image))[0] + ".txt"
    apart = f"{os.sep}labels{os.sep}".join(beside.rsplit(f"{os.sep}images{os.sep}", 1))
    return next(filter(os.path.isfile, (apart, beside)), None)


def has_labels(files: Iterable[str]) -> bool:
    """Whether any image has a text file that reads as boxes, rather than as a caption."""
    for labels in filter(None, map(label_file, filter(is_image, files))):
        words = Path(labels).read_bytes().decode("utf-8-sig", "replace").split()
        if len(words) >= 5 and words[0].isdigit() and "." in "".join(words[1:5]):
            return True
    return False


def read_config(source: Input, skip_bad: bool) -> Iterator[Photo]:
    """The training part, if the file's path to it still holds; else all that lies beside it."""
    folder, parts = source.folder or ".", _config(source.name).get("train") or []
    roots = [os.path.join(folder, str(_config(source.name).get("path") or "")), folder]
    found = []
    for part in map(str, parts if isinstance(parts, list) else [parts]):
        places = [os.path.join(root, p) for root in roots for p in (part, part.removeprefix("../"))]
        found += [place for place in places if os.path.exists(place)][:1]
    images = [image for place in found or [folder] for image in _images_at(place)]
    return _photos(images, _names(source.name), skip_bad)


def _images_at(place: str) -> Iterator[str]:
    return filter(
        is_image, walk(place) if os.path.isdir(place) else read_list(Input(place, "images"))
    )


def images_of(folder: str) -> list[str]:
    """The images under a folder; for a folder of labels, those that they belong to."""
    parts = [*Path(folder).parts]
    if "labels" in parts[-2:]:
        twin = Path(*parts[:-2], *("images" if part == "labels" else part for part in parts[-2:]))
        folder = str(twin) if twin.is_dir() else folder
    return list(filter(is_image, walk(folder)))


def read_folder(folder: str, skip_bad: bool) -> Iterator[Photo]:
    files = images_of(folder)
    if not has_labels(files):
        raise InputError(f"{folder}: expected boxes, but found no VOC, COCO or YOLO files")
    start = Path(folder).absolute()
    places = (start, start / "labels", *start.parents[:2])
    lists = (p / name for p in places for name in ("data.yaml", "classes.txt", "obj.names"))
    names = next((_names(str(path)) for path in lists if path.is_file()), {})
    return _photos(files, names, skip_bad)


def _config(path: str) -> dict:
    import yaml

    try:
        return dict(yaml.safe_load("".join(Input(path, "YOLO's data.yaml").lines())))
    except yaml.YAMLError as error:
        raise InputError(f"{path}: is not valid YAML ({error})") from None


def _names(path: str) -> dict[int, str]:
    if is_config(path):
        names = _config(path).get("names", [])
    else:
        names = [line.strip() for line in Input(path, "class names").lines()]
    pairs = names.items() if isinstance(names, dict) else enumerate(names)
    return {int(number): str(name) for number, name in pairs}


def _photos(images: list[str], names: dict[int, str], skip_bad: bool) -> Iterator[Photo]:
    for image in images:
        photo = Photo(os.path.normpath(image), written=image)
        if (labels := label_file(image)) and os.path.getsize(labels):
            with suppress(BadImage) if skip_bad else nullcontext():  # its reader will count it
                photo.boxes += _boxes(labels, peek(image)[0], names)
        yield photo


def _boxes(labels: str, size: tuple[int, int], names: dict[int, str]) -> Iterator[Box]:
    for number, line in enumerate(Input(labels, "YOLO labels").lines(), 1):
        try:
            if line.strip():
                yield _box(line.split(), size, names)
        except ValueError:
            raise InputError(
                f"{labels}, line {number}: expected a class, then cx cy w h as fractions"
            ) from None


def _box(words: list[str], size: tuple[int, int], names: dict[int, str]) -> Box:
    number, *values = map(float, words)
    if len(values) >= 6 and len(values) % 2 == 0:  # an outline, from a segmentation set
        xs, ys = values[::2], values[1::2]
        left, right, top, bottom = min(xs), max(xs), min(ys), max(ys)
        values = [(left + right) / 2, (top + bottom) / 2, right - left, bottom - top]
    cx, cy, w, h, *score = values
    if not all(abs(value) <= 2 for value in (cx, cy, w, h)):
        raise ValueError
    x, y = (cx - w / 2) * size[0], (cy - h / 2) * size[1]
    label = names.get(int(number), str(int(number)))
    return Box(x, y, w * size[0], h * size[1], score[0] if score else None, label)
