"""KITTI: a text file for each photo, with a class and at least 14 numbers on each line."""

import re

from texkit.geometry.boxes import Photo
from texkit.io.formats.dataset import Dataset
from texkit.io.formats.format import Context, Format, each_file
from texkit.io.formats.lines import NUMBER, matches
from texkit.io.formats.shapes import between
from texkit.io.inputs import Input

LINE = re.compile(rf"(?P<label>[^\W\d]\S*)(?P<numbers>(?:\s+{NUMBER}){{14,15}})")
CORNERS = slice(3, 7)  # after truncation, occlusion and the angle of view


def _read(source: Input, context: Context) -> Dataset:
    boxes = []
    for line in matches(source, LINE, "a class and 14 numbers"):
        box, label = between(*line["numbers"].split()[CORNERS]), line["label"]
        boxes.append(
            box._replace(ignore=True) if label == "DontCare" else box._replace(label=label)
        )
    return Dataset([Photo(context.finder.owner(source, ""), boxes)])


FORMAT = Format(
    "kitti", lambda sample: bool(LINE.fullmatch(sample.first)), each_file(_read), per_photo=True
)
