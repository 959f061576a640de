"""Small annotation files, laid out as labelling tools write them.

Unless a test says otherwise, a photo is 200×100 and has one cat, at x y w h = 40 20 40 30.
"""

import json
from pathlib import Path

from PIL import Image

from texkit.io.datasets import holds_boxes, listed_photos, read_dataset
from texkit.io.inputs import Input, Reading

CAT = (40, 20, 40, 30)
YOLO = "0 0.3 0.35 0.2 0.3\n"


def make(files):
    """Write files. None stands for a photo, and a list or a dict for JSON."""
    for name, content in files.items():
        path = Path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            Image.new("L", (200, 100)).save(path)
        elif isinstance(content, bytes):
            path.write_bytes(content)
        else:
            text = content if isinstance(content, str) else json.dumps(content, indent=1)
            path.write_bytes(text.encode())


def load(path, **reading):
    source = Input(path, "boxes", Reading(**reading))
    assert holds_boxes(source)
    return read_dataset([source])


def boxes(dataset):
    """(x, y, w, h, label) for each box, by photo."""
    return {
        Path(photo.name).as_posix(): [(*(round(v, 2) for v in b[:4]), b.label) for b in photo.boxes]
        for photo in dataset.photos
    }


def stems(names):
    return "".join(sorted(Path(getattr(name, "name", name)).stem for name in names))


def to_scan(path, **reading):
    return listed_photos(Input(path, "images", Reading(held_out=True, **reading)))


def voc(file="a.jpg", corners=(41, 21, 80, 50), size=(200, 100), extra="", head=""):
    place = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>".format(*corners)
    return (
        f"<annotation><filename>{file}</filename>{head}"
        f"<size><width>{size[0]}</width><height>{size[1]}</height></size>"
        f"<object><name>cat</name>{extra}<bndbox>{place}</bndbox></object></annotation>"
    )


def coco(*files, size=(200, 100), bbox=CAT, others=0, **extra):
    kinds = [{"id": 100 + k, "name": f"kind {k}", "supercategory": "x" * 99} for k in range(others)]
    return {
        "categories": [*kinds, {"id": 3, "name": "cat"}],
        "images": [
            {"id": 70 + k, "file_name": file, "width": size[0], "height": size[1]}
            for k, file in enumerate(files)
        ],
        "annotations": [
            {"id": k + 1, "image_id": 70 + k, "category_id": 3, "bbox": bbox, "area": 1200}
            | {"iscrowd": 0, **extra}
            for k in range(len(files))
        ],
    }


def table(*files):
    return "image\tx\ty\tw\th\tlabel\n" + "".join(f"{f}\t40\t20\t40\t30\tcat\n" for f in files)


def tensorflow(file="a.jpg", corners="41,21,80,50", label="cat"):
    return f"filename,width,height,class,xmin,ymin,xmax,ymax\n{file},200,100,{label},{corners}\n"


def labelme(*shapes, file="a.jpg"):
    drawn = shapes or [{"shape_type": "rectangle", "points": [[80, 50], [40, 20]]}]
    return {
        "version": "5.4.1",
        "flags": {},
        "shapes": [{"label": "cat", "group_id": None, "flags": {}} | shape for shape in drawn],
        "imagePath": file,
        "imageData": None,
        "imageHeight": 100,
        "imageWidth": 200,
    }


CVAT_BOX = '<box label="cat" occluded="0" xtl="40.00" ytl="20.00" xbr="80.00" ybr="50.00"/>'


def cvat(*images):
    labels = "<labels><label><name>dog</name></label><label><name>cat</name></label></labels>"
    return (
        '<?xml version="1.0" encoding="utf-8"?>\n<annotations><version>1.1</version>'
        f"<meta><task>{labels}</task></meta>{''.join(images)}</annotations>"
    )


def cvat_image(file="a.jpg", shapes=CVAT_BOX, more=""):
    return f'<image id="0" name="{file}" {more} width="200" height="100">{shapes}</image>'


STUDIO_BOX = {"x": 20, "y": 20, "width": 20, "height": 30, "rotation": 0}
STUDIO_SIZE = {"original_width": 200, "original_height": 100}


def studio(*values, url="/data/upload/7/1f2e3d4c-a.jpg"):
    """A task with an annotation for each value."""
    values = values or [STUDIO_BOX | {"rectanglelabels": ["cat"]}]
    done = [{"result": [STUDIO_SIZE | {"id": "r", "value": value}]} for value in values]
    return [{"id": 1, "annotations": done, "predictions": [], "data": {"image": url}}]
