"""Keras YOLO, and Roboflow's YOLOv4: a line for each photo, with x1,y1,x2,y2,class for each box."""

import re

from texkit.geometry.boxes import Photo
from texkit.io.formats.classes import in_order, nearest_names
from texkit.io.formats.dataset import Dataset
from texkit.io.formats.format import Context, Format, each_file
from texkit.io.formats.lines import NUMBER, PATH, matches
from texkit.io.formats.shapes import between
from texkit.io.inputs import Input

BOX = rf"\s+(?:{NUMBER},){{4}}\d+"
LINE, START = re.compile(rf"{PATH}(?P<boxes>(?:{BOX})*)"), re.compile(PATH + BOX)


def _read(source: Input, context: Context) -> Dataset:
    _, names = nearest_names(source.folder or "")
    photos = []
    for line in matches(source, LINE, "a path, and x1,y1,x2,y2,class for each box"):
        photos.append(Photo(context.finder.find(source, line["path"]), written=line["path"]))
        for *corners, number in (box.split(",") for box in line["boxes"].split()):
            photos[-1].boxes.append(
                between(*corners)._replace(label=names.get(int(number), number))
            )
    return Dataset(photos, in_order(names))


FORMAT = Format("keras", lambda sample: any(map(START.match, sample.lines)), each_file(_read))
