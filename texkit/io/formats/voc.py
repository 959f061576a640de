"""Pascal VOC: an XML file for each photo."""

import os
import re
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any
from xml.etree import ElementTree

from texkit.base.errors import InputError
from texkit.geometry.boxes import Box, Photo
from texkit.io.formats import shapes
from texkit.io.formats.classes import read_names
from texkit.io.formats.dataset import Dataset
from texkit.io.formats.format import Context, Format, Sample, each_file, load_xml
from texkit.io.formats.sidecars import require_whole
from texkit.io.formats.sizes import declared, from_fractions
from texkit.io.inputs import Input, rebaser

CORNERS = ("xmin", "ymin", "xmax", "ymax")
NOT_IN_XML = re.compile("[\0-\x08\x0b-\x1f\ufffe\uffff]")


def _recognises(sample: Sample) -> bool:
    marks = ("<filename", "<object", "<size")
    return sample.root == "annotation" and any(mark in sample.text for mark in marks)


def _box(item: Any) -> Box:
    fields = {child.tag: child.text for child in item}
    # CVAT keeps what VOC has no tag for among the attributes.
    turns = (a for a in item.iterfind("attributes/*") if a.findtext("name") == "rotation")
    clockwise = next((attribute.findtext("value") for attribute in turns), 0)
    if (bounds := item.find("bndbox")) is not None:
        values = {child.tag: child.text for child in bounds}
        box = shapes.between(*(values[corner] for corner in CORNERS))
    elif (outline := item.find("polygon")) is not None:  # <x1><y1><x2>…, or <pt><x><y>…
        numbers = [node.text for node in outline.iter() if re.fullmatch(r"[xy]\d*", node.tag)]
        box = shapes.around(shapes.pairs(numbers))
    else:
        raise KeyError("bndbox")
    if clockwise:
        box = box._replace(angle=shapes.from_clockwise(clockwise))
    return shapes.annotated(box, fields.get("name"), fields)


def _read(sources: Sequence[Input], context: Context) -> Dataset:
    from_zero = []

    def read_one(source: Input, context: Context) -> Dataset:
        root = load_xml(source, "annotation")
        written, folder, path = (
            root.findtext(t, "").strip() for t in ("filename", "folder", "path")
        )
        if not os.path.isabs(path) and os.path.isfile(os.path.join(source.folder or "", path)):
            written = path
        name = context.finder.owner(source, written, folder)
        size = declared(root.findtext("size/width"), root.findtext("size/height"))
        from_zero.append(root.findtext("source/annotation") == "Unknown")  # CVAT's signature
        return Dataset([Photo(name, list(map(_box, root.findall("object"))), None, size, written)])

    dataset = each_file(read_one)(sources, context)
    if shapes.are_fractions(dataset.photos):
        from_fractions(dataset.photos, context)
    elif not all(from_zero):
        shapes.count_from_one(dataset.photos)
    listing = os.path.join(context.finder.top(sources[0].folder or ""), "labelmap.txt")
    if os.path.isfile(listing):
        dataset.classes = list(dict.fromkeys([*read_names(listing).values(), *dataset.classes]))
    return dataset


def render(photo: Photo, path: str) -> str:
    """As labelImg reads it: whole numbers, and upright boxes inside the photo."""
    require_whole(photo, "VOC")
    assert photo.size
    root, file = ElementTree.Element("annotation"), PurePath(os.path.abspath(photo.name))
    route = PurePath(rebaser(path)(os.path.relpath(file))).as_posix()
    _add(root, folder=file.parent.name, filename=file.name, path=route)
    _add(ElementTree.SubElement(root, "size"), width=photo.size[0], height=photo.size[1], depth=3)
    for box in photo.boxes:
        item = ElementTree.SubElement(root, "object")
        _add(item, name=box.label or "object", pose="Unspecified", truncated=0)
        _add(item, difficult=int(box.ignore), score=box.score, confidence=box.confidence)
        left, top, right, bottom = map(round, shapes.enclosed(box, photo.size))
        place = left + 1, top + 1, max(right, left + 1), max(bottom, top + 1)
        _add(ElementTree.SubElement(item, "bndbox"), **dict(zip(CORNERS, place, strict=True)))
    ElementTree.indent(root)
    return ElementTree.tostring(root, "unicode") + "\n"


def _add(parent: ElementTree.Element, **children: Any) -> None:
    for tag, value in children.items():
        if NOT_IN_XML.search(str(value)):
            raise InputError(f"{value!r}: XML cannot hold its control characters")
        if value is not None:
            ElementTree.SubElement(parent, tag).text = str(value)


FORMAT = Format("voc", _recognises, _read, per_photo=True)
