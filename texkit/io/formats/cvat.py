"""CVAT's own XML, for images and for video."""

from collections.abc import Iterable, Iterator
from typing import Any

from texkit.geometry.boxes import Box, Photo
from texkit.io.formats import shapes
from texkit.io.formats.dataset import Dataset
from texkit.io.formats.format import Context, Format, Sample, each_file, load_xml
from texkit.io.formats.parts import part_of_folder
from texkit.io.formats.sizes import declared
from texkit.io.inputs import Input


def _recognises(sample: Sample) -> bool:
    marks = ("<meta", "<image", "<track")
    return sample.root == "annotations" and any(mark in sample.text for mark in marks)


def _place(shape: Any) -> Box | None:
    values = shape.attrib
    match shape.tag:
        case "box":
            return shapes.between(*(values[key] for key in ("xtl", "ytl", "xbr", "ybr")))
        case "ellipse":
            width, height = 2 * float(values["rx"]), 2 * float(values["ry"])
            return shapes.centred(values["cx"], values["cy"], width, height)
        case "mask":
            x, y, w, h = (float(values[key]) for key in ("left", "top", "width", "height"))
            return Box(x, y, w, h)
        case "polygon" | "polyline":
            return shapes.around(point.split(",") for point in values["points"].split(";"))
    return None


def _boxes(drawn: Iterable[Any], context: Context, label: str | None = None) -> Iterator[Box]:
    for shape in drawn:
        if shapes.is_yes(shape.get("outside")) or shape.tag == "tag":
            continue
        if (box := _place(shape)) is None:
            context.passed_over[shape.tag.removesuffix("s") + "s"] += 1
            continue
        box = box._replace(angle=shapes.from_clockwise(shape.get("rotation")))
        flags = {a.get("name"): a.text for a in shape if a.get("name") in shapes.IGNORE}
        yield shapes.annotated(box, label or shape.get("label"), flags)


def _read(source: Input, context: Context) -> Dataset:
    root = load_xml(source, "annotations")
    names = (shapes.text_of(name.text) for name in root.iterfind("meta//labels/label/name"))
    dataset = Dataset([], list(dict.fromkeys(names)))

    def add(written: str, subset: str, width: Any, height: Any) -> Photo:
        name = context.finder.find(source, written, subset)
        dataset.photos.append(Photo(name, [], None, declared(width, height), written))
        dataset.subsets[name] = part_of_folder(subset)
        return dataset.photos[-1]

    for image in root.findall("image"):
        size = image.get("width"), image.get("height")
        add(image.attrib["name"], image.get("subset", ""), *size).boxes += _boxes(image, context)
    size = root.findtext("meta//original_size/width"), root.findtext("meta//original_size/height")
    for track in root.findall("track"):  # a video is exported as a photo for each frame
        for shape in track:
            if boxes := list(_boxes([shape], context, track.get("label"))):
                written = f"frame_{int(shape.attrib['frame']):06}"
                add(written, track.get("subset", ""), *size).boxes += boxes
    return dataset


FORMAT = Format(
    "cvat",
    _recognises,
    each_file(_read),
    names_parts=lambda sample: "<subsets" in sample.text or "subset=" in sample.text,
)
