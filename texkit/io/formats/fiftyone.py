"""FiftyOne's labels.json for detection: boxes as fractions, by the stem of their photo."""

import re

from texkit.geometry.boxes import Box, Photo
from texkit.io.formats.dataset import Dataset
from texkit.io.formats.format import Context, Format, each_file, load_json
from texkit.io.formats.lines import NUMBER
from texkit.io.formats.shapes import annotated
from texkit.io.formats.sizes import from_fractions
from texkit.io.inputs import Input


def _read(source: Input, context: Context) -> Dataset:
    data = load_json(source)
    dataset = Dataset([], [str(name) for name in data.get("classes") or []])
    for stem, items in data["labels"].items():
        if items is None:
            context.passed_over["samples that are not annotated"] += 1
            continue
        dataset.photos.append(photo := Photo(context.finder.find(source, stem), written=stem))
        for item in items:
            x, y, w, h = map(float, item["bounding_box"])
            label = item["label"]
            if (
                dataset.classes
                and label not in dataset.classes
                and re.fullmatch(NUMBER, str(label))
            ):
                label = dataset.classes[int(float(label))]
            fields = (item.get("attributes") or {}) | item
            photo.boxes.append(annotated(Box(x, y, w, h), label, fields))
    from_fractions(dataset.photos, context)
    return dataset


FORMAT = Format(
    "fiftyone", lambda sample: {"labels", "bounding_box"} <= sample.keys, each_file(_read)
)
