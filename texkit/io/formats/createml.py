"""Create ML's JSON, as labelImg and Roboflow write it: boxes by their centres."""

from texkit.geometry.boxes import Photo
from texkit.io.formats import shapes
from texkit.io.formats.dataset import Dataset
from texkit.io.formats.format import Context, Format, Sample, each_file, load_json
from texkit.io.inputs import Input


def _recognises(sample: Sample) -> bool:
    # A file whose photos have no objects has no other keys.
    is_empty = sample.keys - {"verified"} == {"image", "annotations"}
    return sample.is_array and (is_empty or {"annotations", "coordinates"} <= sample.keys)


def _read(source: Input, context: Context) -> Dataset:
    photos = []
    for entry in load_json(source):
        written = entry.get("imagefilename") or entry["image"]
        photos.append(Photo(context.finder.find(source, written), written=written))
        for item in entry["annotations"]:
            box = shapes.centred(*(item["coordinates"][k] for k in ("x", "y", "width", "height")))
            photos[-1].boxes.append(shapes.annotated(box, item.get("label"), item))
    return Dataset(photos)


FORMAT = Format("createml", _recognises, each_file(_read))
