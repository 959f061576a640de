"""RetinaNet's CSV, which has no header: path,x1,y1,x2,y2,class."""

import re
from itertools import takewhile

from texkit.geometry.boxes import Photo
from texkit.io.formats.dataset import Dataset
from texkit.io.formats.format import Context, Format, Sample, each_file
from texkit.io.formats.lines import NUMBER, PATH, matches, trimmed
from texkit.io.formats.shapes import between
from texkit.io.inputs import Input

GAP = r'"? *[,;] *"?'
LINE = re.compile(rf'"?{PATH}(?:{GAP}(?P<corners>(?:{NUMBER}{GAP}){{4}})(?P<label>[^,;]+?))?"?')


def _recognises(sample: Sample) -> bool:
    """Its first line may be a photo with no boxes."""
    lines = takewhile(bool, (LINE.fullmatch(trimmed(line)) for line in sample.lines))
    return any(line and line["corners"] for line in lines)


def _read(source: Input, context: Context) -> Dataset:
    photos: dict[str, Photo] = {}
    for line in matches(source, LINE, "path,x1,y1,x2,y2,class"):
        if (written := line["path"]) not in photos:
            photos[written] = Photo(context.finder.find(source, written), written=written)
        if line["corners"]:
            x1, y1, x2, y2 = map(float, re.findall(NUMBER, line["corners"]))
            if x2 <= x1 or y2 <= y1:
                raise ValueError("it has no header, and its numbers are not x1,y1,x2,y2")
            photos[written].boxes.append(between(x1, y1, x2, y2)._replace(label=line["label"]))
    return Dataset(list(photos.values()))


FORMAT = Format("retinanet", _recognises, each_file(_read))
