"""YOLO's lines in one stream, each after the name of its photo and ending in a score."""

import re
from functools import cache

from texkit.geometry.boxes import Photo
from texkit.io.formats import yolo
from texkit.io.formats.dataset import Dataset
from texkit.io.formats.format import Context, Format, each_file
from texkit.io.formats.lines import NUMBER, PATH, matches
from texkit.io.formats.yolo_lines import reading_of
from texkit.io.inputs import Input

LINE = re.compile(rf"{PATH} (?P<words>\d+(?: -?\d\.\d+){{4}} {NUMBER})")


def _read(source: Input, context: Context) -> Dataset:
    listing, names = yolo.names_of_truth(context)
    to_box, size_of = reading_of([], None, described=False), cache(context.size_of)
    photos: dict[str, Photo] = {}
    for number, match in enumerate(matches(source, LINE, "a path, a class, a box and a score"), 1):
        if (written := match["path"]) not in photos:
            photos[written] = Photo(source.resolve(written), written=written)
        if size := size_of(photos[written].name):
            line = yolo.parse(source.name, number, match["words"].split(), size)
            label = yolo.label_of(line, names, listing)
            photos[written].boxes.append(to_box(line)._replace(label=label))
    return Dataset(list(photos.values()))


FORMAT = Format(
    "yolo-stream",
    lambda sample: bool(LINE.fullmatch(sample.first)),
    each_file(_read),
    is_detections=lambda sample: True,
)
