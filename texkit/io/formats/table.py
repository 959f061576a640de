"""Tables with a header: ours, TensorFlow's, and any other that names its columns plainly."""

import os
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cache

from texkit.base.errors import InputError
from texkit.geometry.boxes import Box, Photo
from texkit.io import tables
from texkit.io.formats import shapes
from texkit.io.formats.classes import nearest_names
from texkit.io.formats.dataset import Dataset
from texkit.io.formats.format import Context, Format, Sample, each_file
from texkit.io.formats.parts import part_of_folder
from texkit.io.formats.sizes import declared, from_fractions
from texkit.io.inputs import Input

# The names that each column goes by, the first that is present being the one meant.
IMAGE = "image filename file_name image_path image_name file path img image_id imageid".split()
LABEL = "label class class_name classname label_name labelname category name class_id".split()
SUBSET = ["split", "subset"]
SIDES = ["x y w h", "x y width height", "left top width height"]
SIDES += ["bbox_x bbox_y bbox_width bbox_height"]
CORNERS = ["xmin ymin xmax ymax", "x_min y_min x_max y_max", "x1 y1 x2 y2", "left top right bottom"]
PHOTO_SIZE = ["image_width image_height", "img_width img_height", "width height"]


def _first(choices: list[str], names: Collection[str]) -> str:
    return next((c for c in choices if all(name in names for name in c.split())), "")


def _has_boxes(names: Collection[str]) -> bool:
    return bool(_first(IMAGE, names) and _first(SIDES + CORNERS, names))


@dataclass(frozen=True)
class Layout:
    """Which column holds what."""

    image: str
    place: list[str]
    has_corners: bool
    label: str
    size: list[str]
    flags: list[str]
    subset: str

    @classmethod
    def of(cls, names: tuple[str, ...]) -> "Layout":
        place = _first(SIDES + CORNERS, names)
        sizes = PHOTO_SIZE if place in CORNERS else PHOTO_SIZE[:-1]
        return cls(
            image=_first(IMAGE, names),
            place=place.split(),
            has_corners=place in CORNERS,
            label=_first(LABEL[:2] if place == SIDES[0] else LABEL, names),
            size=_first(sizes, names).split(),
            flags=[name for name in shapes.IGNORE if name in names],
            subset=_first(SUBSET, names),
        )

    @property
    def is_tensorflow(self) -> bool:
        return self.image == "filename" and self.place[0] == "xmin"


def _box(row: tables.Row, layout: Layout) -> Box:
    place = list(map(row.number, layout.place))
    x, y, w, h = shapes.between(*place)[:4] if layout.has_corners else place
    given = row.cells.get
    return Box(
        x,
        y,
        w,
        h,
        score=row.number("score", infinite=True) if given("score") else None,
        label=row.text(layout.label) if layout.label else "",
        angle=row.number("angle") if given("angle") else 0.0,
        ignore=any(map(shapes.is_yes, map(given, layout.flags))),
        confidence=row.number("confidence") if given("confidence") else None,
        error=row.text("error"),
        accept=shapes.is_yes(given("accept")) if given("accept") else None,
    )


def locate(source: Input, context: Context, written: str, scored: bool) -> str:
    """Detections spell their paths rightly. True boxes may not, so theirs are searched for."""
    path = source.resolve(written)
    return path if scored or os.path.exists(path) else context.finder.find(source, written)


def _read(source: Input, context: Context) -> Dataset:
    dataset = Dataset([])
    photos: dict[tuple[str, int | None], Photo] = {}
    layout_of: Callable[[tuple[str, ...]], Layout] = cache(Layout.of)
    layout = None
    for row in tables.read_rows(source, _has_boxes, "image x y w h"):
        layout = layout_of(row.names)
        if not (written := row.text(layout.image)):
            raise row.error("no image is named")
        frame = int(row.number("frame")) if row.cells.get("frame") else None
        if not (photo := photos.get((written, frame))):
            if layout.image == "image":
                name = locate(source, context, written, "score" in row.names)
            else:
                name = context.finder.find(source, written)
            photo = photos[written, frame] = Photo(name, [], frame, written=written)
            if layout.size and all(map(row.cells.get, layout.size)):
                photo.size = declared(*map(row.number, layout.size))
            if layout.subset:
                dataset.subsets[name] = part_of_folder(row.text(layout.subset))
        if any(map(row.cells.get, layout.place)):
            photo.boxes.append(_box(row, layout))
    dataset.photos = list(photos.values())
    if layout:
        _to_pixels(dataset.photos, layout, source, context)
        if layout.image != "image" or layout.has_corners:
            _name_classes(dataset, source)
    return dataset


def _to_pixels(photos: list[Photo], layout: Layout, source: Input, context: Context) -> None:
    sized = [(photo.size, photo.boxes[0]) for photo in photos if photo.size and photo.boxes]
    if all(abs(width - box.w) <= 1 and abs(height - box.h) <= 1 for (width, height), box in sized):
        for photo in photos:
            photo.size = None  # those columns are the sides of the box
    if not shapes.are_fractions(photos):
        if layout.is_tensorflow:
            shapes.count_from_one(photos)
    elif layout.has_corners:
        from_fractions(photos, context)
    else:
        raise InputError(
            f"{source.name}: the boxes are fractions, whose x y could be the corner or the "
            "centre; give them in pixels, or as xmin ymin xmax ymax"
        )


def _name_classes(dataset: Dataset, source: Input) -> None:
    """Classes that are numbers get their names from a label map nearby, if it has them all."""
    labels = {box.label for photo in dataset.photos for box in photo.boxes}
    if source.folder is None or not labels or not all(map(str.isdecimal, labels)):
        return
    _, names = nearest_names(source.folder)
    if all(int(label) in names for label in labels) and not labels <= {*names.values()}:
        dataset.classes = [names[number] for number in sorted(names)]
        for photo in dataset.photos:
            photo.boxes = [box._replace(label=names[int(box.label)]) for box in photo.boxes]


def _header(sample: Sample) -> list[str]:
    headers = (tables.header(line, _has_boxes) for line in sample.lines)
    return next((found[0] for found in headers if found), [])


FORMAT = Format(
    "table",
    lambda sample: bool(_header(sample)),
    each_file(_read),
    is_detections=lambda sample: "score" in _header(sample),
    names_parts=lambda sample: bool(_first(SUBSET, _header(sample))),
)
