"""YOLO: a text file for each photo, with numbered classes and boxes as fractions of its size."""

import math
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import PurePath

from texkit.base.errors import InputError
from texkit.base.progress import log
from texkit.base.types import Size
from texkit.geometry.boxes import Photo
from texkit.io.formats import classes, shapes
from texkit.io.formats.dataset import Dataset, merged
from texkit.io.formats.finder import stem_of
from texkit.io.formats.format import Context, Format, Sample, blaming
from texkit.io.formats.lines import NUMBER
from texkit.io.formats.sidecars import Ledger, write_sidecars
from texkit.io.formats.yolo_lines import Line, reading_of
from texkit.io.inputs import Input

START = re.compile(rf"{NUMBER}(?:\s+{NUMBER}){{4}}(\s|$)")
SCORED = re.compile(rf"\d+(?:\s+{NUMBER}){{4}}\s+-?\d*\.\d+")
CLASSES = "classes.txt"


def _recognises(sample: Sample) -> bool:
    """Whole numbers alone are not fractions: they may be a caption, or another format."""
    return bool(START.match(sample.first)) and any("." in line for line in sample.lines)


def parse(file: str, number: int, words: list[str], size: Size) -> Line:
    try:
        kind, *values = map(float, words)
        if kind % 1 or not 0 <= kind < classes.MOST or not math.isfinite(sum(values)):
            raise ValueError
    except ValueError:
        raise InputError(
            f"{file}, line {number}: expected a class, then cx cy w h as fractions"
        ) from None
    return Line(file, number, int(kind), values, size)


def label_of(line: Line, names: classes.Names, listing: str) -> str:
    if names and line.kind not in names:
        raise line.error(f"{listing} has no class {line.kind}; it names {len(names)}")
    return names.get(line.kind, str(line.kind))


def names_of_truth(context: Context) -> tuple[str, classes.Names]:
    return "the truth", dict(enumerate(context.truth.classes if context.truth else []))


def _owners(source: Input, context: Context, ledger: Ledger) -> list[Photo]:
    """The photos of a label file, which does not name them."""
    if not (names := context.owners.get(source.name)):
        if photo := ledger.photo_of(source.name):
            return [photo]
        names = context.finder.namesakes(source.name) or [context.finder.owner(source, "")]
    found = (context.finder.describe(name, source.name) for name in names)
    return [Photo(name, written=name) for name in found if os.path.isfile(name)]


def _lines(source: Input, photo: Photo, context: Context) -> list[Line]:
    if not os.path.getsize(source.name) or not (size := photo.size or context.size_of(photo.name)):
        return []
    rows = enumerate(map(str.split, Input(source.name, source.expected).lines()), 1)
    return [parse(source.name, number, words, size) for number, words in rows if words]


def _read(sources: Sequence[Input], context: Context) -> Dataset:
    ledger_of = cache(Ledger)

    @cache
    def names_for(folder: str) -> tuple[str, classes.Names]:
        if context.config and (names := classes.read_names(context.config)):
            return context.config, names
        listing, names = classes.nearest_names(folder)
        return (listing, names) if names else names_of_truth(context)

    labelled = []
    for source in sources:
        if source.folder is None:
            raise InputError(f"{source.name}: YOLO labels name no photo, so they must be a file")
        photos = _owners(source, context, ledger_of(source.folder))
        labelled += [(photo, source.folder, _lines(source, photo, context)) for photo in photos]
        if not photos:
            context.passed_over["label files that have no photo"] += 1
    if sources and not labelled:
        raise InputError(f"{sources[0].name}: expected a photo of the same name, but found none")
    folders = list(dict.fromkeys(source.folder or "" for source in sources))
    config = context.config or (classes.nearest_config(folders[0]) if folders else None)
    all_lines = [line for _, _, lines in labelled for line in lines]
    to_box = reading_of(all_lines, _keypoints(config), described=bool(config))
    for photo, folder, lines in labelled:
        listing, names = names_for(folder)
        photo.boxes = [to_box(li)._replace(label=label_of(li, names, listing)) for li in lines]
    numbers = {line.kind: str(line.kind) for line in all_lines}
    orders = (classes.in_order(names_for(folder)[1] or numbers) for folder in folders or [""])
    photos = [photo for photo, _, _ in labelled]
    return merged([Dataset(_with_backgrounds(photos, context)), *(Dataset([], o) for o in orders)])


def _keypoints(config: str | None) -> int | None:
    if not config or not (shape := classes.read_config(config).get("kpt_shape")):
        return None
    with blaming(config):
        return math.prod(map(int, shape))


def _with_backgrounds(labelled: list[Photo], context: Context) -> list[Photo]:
    """A photo with no label file has no objects, if it lies where the set's photos do."""
    homes = {os.path.abspath(os.path.dirname(photo.name)) for photo in labelled}

    @cache
    def belongs(folder: str) -> bool:
        is_among = os.path.abspath(folder) in homes or "images" in PurePath(folder).parts[-2:]
        return is_among or bool(context.config)

    def is_background(name: str) -> bool:
        return belongs(os.path.dirname(name)) or os.path.isfile(os.path.splitext(name)[0] + ".txt")

    return [
        *(Photo(name, written=name) for name in context.photos if is_background(name)),
        *labelled,
    ]


def lines_of(photo: Photo, numbers: dict[str, int]) -> Iterator[str]:
    assert photo.size
    width, height = photo.size
    for box in photo.boxes:
        left, top, right, bottom = shapes.enclosed(box, photo.size)
        x, y = (left + right) / 2 / width, (top + bottom) / 2 / height
        place = f"{x:.6f} {y:.6f} {(right - left) / width:.6f} {(bottom - top) / height:.6f}"
        yield f"{numbers[box.label]} {place}{'' if box.score is None else f' {box.score:.6g}'}\n"


def numbering(labels: list[str], known: list[str]) -> tuple[dict[str, int], list[str]]:
    """Each label's number, and the list of classes: those `known`, and then any others."""
    if not known and all(label.isdecimal() and int(label) < classes.MOST for label in labels):
        known = classes.in_order({int(label): label for label in labels})  # a set without names
    if labels == [""] and len(known) == 1:
        return {"": 0}, known
    names = [label or "object" for label in labels]
    order = known + [name for name in dict.fromkeys(names) if name not in known]
    return {label: order.index(name) for label, name in zip(labels, names, strict=True)}, order


def write(photos: Iterable[Photo], folder: str, labels: list[str], scanned: Dataset) -> None:
    """The labels that are in the folder already depend on its list of classes, so that rules."""
    path, ledger = os.path.join(folder, CLASSES), Ledger(folder)
    if is_ours := os.path.isfile(path) and ledger.is_ours(path):
        with open(path, encoding="utf-8") as text:  # not as an input, which could not be replaced
            listing, known = path, text.read().splitlines()
    else:
        listing, known = _list_for(folder)
    shared = min(len(known), len(scanned.classes))
    if known[:shared] != scanned.classes[:shared]:
        log.warning("the classes are numbered as in %s, and not as in the data set", listing)
    numbers, order = numbering(labels, known or scanned.classes)
    if known and order != known and not is_ours:
        raise InputError(
            f"{listing}: has no class {order[len(known)]}, and will not be replaced; "
            "add it, or name the model's class with -m LABEL=MODEL"
        )
    if broken := next((name for name in order if len(name.splitlines()) > 1), None):
        raise InputError(f"{broken!r}: {CLASSES} cannot hold a line break")

    def render(photo: Photo, file: str) -> str:
        if stem_of(file) == stem_of(CLASSES):
            raise InputError(f"{photo.name}: its labels would replace {CLASSES}")
        return "".join(lines_of(photo, numbers))

    write_sidecars(photos, folder, ".txt", render, _is_scored)
    if (is_ours and order != known) or not os.path.exists(path):
        Ledger(folder).save({path: ("".join(f"{name}\n" for name in order), None)})


def _list_for(folder: str) -> tuple[str, list[str]]:
    """The user's classes for a folder: its own list, or that of the data set that it is part of."""
    listing, names = classes.nearest_names(folder)
    home = os.path.abspath(os.path.dirname(listing))
    below = PurePath(os.path.relpath(folder, home)).parts
    if names and (not below or "labels" in below or _holds_labels(folder)):
        return listing, classes.in_order(names)
    return "", []


def _holds_labels(folder: str) -> bool:
    return os.path.isdir(folder) and any(name.endswith(".txt") for name in os.listdir(folder))


def _is_scored(content: bytes) -> bool:
    return all(len(line.split()) in (0, 6) for line in content.splitlines())


FORMAT = Format(
    "yolo",
    _recognises,
    _read,
    per_photo=True,
    is_detections=lambda sample: bool(SCORED.fullmatch(sample.first)),
)
