"""dlib's XML, as imglab writes it."""

from texkit.geometry.boxes import Box, Photo
from texkit.io.formats.dataset import Dataset
from texkit.io.formats.format import Context, Format, each_file, load_xml
from texkit.io.formats.shapes import is_yes
from texkit.io.formats.sizes import declared
from texkit.io.inputs import Input


def _read(source: Input, context: Context) -> Dataset:
    photos = []
    for image in load_xml(source, "dataset").iter("image"):
        boxes = []
        for box in image.iter("box"):
            x, y, w, h = (float(box.attrib[key]) for key in ("left", "top", "width", "height"))
            ignore = is_yes(box.get("ignore")) or is_yes(box.get("difficult"))
            boxes.append(Box(x, y, w, h, label=box.findtext("label", "").strip(), ignore=ignore))
        written, size = image.attrib["file"], declared(image.get("width"), image.get("height"))
        photos.append(Photo(context.finder.find(source, written), boxes, None, size, written))
    return Dataset(photos)


FORMAT = Format(
    "dlib", lambda sample: sample.root == "dataset" and "<image" in sample.text, each_file(_read)
)
