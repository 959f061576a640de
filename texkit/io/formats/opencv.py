"""OpenCV's info.dat: a line for each photo, with a count and then x y w h for each box."""

import re

from texkit.geometry.boxes import Box, Photo
from texkit.io.formats.dataset import Dataset
from texkit.io.formats.format import Context, Format, each_file
from texkit.io.formats.lines import NUMBER, PATH, matches
from texkit.io.inputs import Input

LINE = re.compile(rf"{PATH}\s+(?P<count>\d+)(?P<numbers>(?:\s+{NUMBER})*)")
# A list of photos with the numbers of their classes is no such file.
START = re.compile(rf"{PATH}\s+\d+(?:\s+{NUMBER}){{4}}")


def _read(source: Input, context: Context) -> Dataset:
    photos = []
    for line in matches(source, LINE, "a path, a count and x y w h for each box"):
        written, numbers = line["path"], line["numbers"].split()
        if len(numbers) != 4 * int(line["count"]):
            raise ValueError(f"{written} has {len(numbers)} numbers for {line['count']} boxes")
        places = zip(*[map(float, numbers)] * 4, strict=True)
        boxes = [Box(x, y, w, h) for x, y, w, h in places]
        photos.append(Photo(context.finder.find(source, written), boxes, written=written))
    return Dataset(photos)


FORMAT = Format("opencv", lambda sample: any(map(START.match, sample.lines)), each_file(_read))
