"""Data sets as labelling tools export them: their boxes, photos, classes and parts."""

import io
import json
import logging
import math
import os
import sys
from pathlib import Path

import numpy as np
import pytest
from conftest import refused, tk
from labelled import (
    CAT,
    CVAT_BOX,
    STUDIO_BOX,
    STUDIO_SIZE,
    YOLO,
    boxes,
    coco,
    cvat,
    cvat_image,
    labelme,
    load,
    make,
    stems,
    studio,
    table,
    tensorflow,
    to_scan,
    voc,
)
from PIL import Image, ImageOps

from texkit.base.errors import InputError, UsageError
from texkit.base.progress import log
from texkit.io.datasets import holds_boxes, read_dataset
from texkit.io.inputs import Input, Reading


@pytest.fixture
def notes(monkeypatch):
    """What is logged, as a function that gives it as text."""
    text = io.StringIO()
    monkeypatch.setattr(log, "handlers", [logging.StreamHandler(text)])
    level = log.level
    log.setLevel(logging.INFO)
    yield text.getvalue
    log.setLevel(level)


def in_set(files):
    make({f"ds/{name}": content for name, content in files.items()})


def fault(path, **reading):
    with pytest.raises(InputError) as caught:
        load(path, **reading)
    return str(caught.value)


DLIB = (
    "<?xml version='1.0' encoding='ISO-8859-1'?>\n<?xml-stylesheet href='s.xsl'?>\n"
    "<dataset><images>"
    "<image file='a.jpg'><box top='20' left='40' width='40' height='30'><label>cat</label></box>"
    "</image></images></dataset>"
)
MASK = '<mask label="cat" rle="0, 1200" left="40" top="20" width="40" height="30"/>'
CREATE_ML = {"label": "cat", "coordinates": {"x": 60, "y": 35, "width": 40, "height": 30}}
CVAT_SOURCE = "<source><database>Unknown</database><annotation>Unknown</annotation></source>"
TRACK = CVAT_BOX.replace('label="cat"', 'frame="2"') + CVAT_BOX.replace(
    'label="cat"', 'frame="3" outside="1"'
)

# The format, the photo, and the other files.
EXPORTS = {
    "our table": ("table", "a.jpg", {"boxes.tsv": table("a.jpg")}),
    "our table, bare names": ("table", "images/a.jpg", {"boxes.tsv": table("a.jpg")}),
    "Roboflow TensorFlow": ("table", "a.jpg", {"_annotations.csv": tensorflow()}),
    "TensorFlow fractions": ("table", "a.jpg", {"l.csv": tensorflow(corners=".2,.2,.4,.5")}),
    "TensorFlow label map": (
        "table",
        "images/a.jpg",
        {
            "annotations/l.csv": tensorflow(label="2"),
            "annotations/label_map.pbtxt": "item {\n id: 1\n name: 'x'\n}item{name:\"cat\" id:2}",
        },
    ),
    "corners": (
        "table",
        "a.jpg",
        {"l.csv": "image,xmin,ymin,xmax,ymax,label\na.jpg,40,20,80,50,cat"},
    ),
    "corners, with the box's sides": (
        "table",
        "a.jpg",
        {"l.csv": "filename,xmin,ymin,xmax,ymax,width,height,class\na.jpg,41,21,80,50,39,29,cat"},
    ),
    "makesense": (
        "table",
        "a.jpg",
        {
            "l.csv": "label_name,bbox_x,bbox_y,bbox_width,bbox_height,image_name,image_width,"
            "image_height\ncat,40,20,40,30,a.jpg,200,100"
        },
    ),
    "RetinaNet": ("retinanet", "a.jpg", {"_annotations.csv": "\na.jpg,40,20,80,50,cat\n"}),
    "RetinaNet, from a spreadsheet": (
        "retinanet",
        "a.jpg",
        {"l.csv": '"a.jpg";"40"; 20;80;50;"cat";\n;;;;;;'},
    ),
    "accents from a Mac": ("coco", "caf\xe9.jpg", {"l.json": coco("cafe\u0301.jpg")}),
    "Keras": (
        "keras",
        "a.jpg",
        {"_annotations.txt": "a.jpg 40,20,80,50,1", "_classes.txt": "dog\ncat"},
    ),
    "dlib": ("dlib", "a.jpg", {"training.xml": DLIB}),
    "COCO, categories first": ("coco", "a.jpg", {"l.json": coco("a.jpg", others=80)}),
    "COCO with scores": ("coco", "a.jpg", {"l.json": coco("a.jpg", score=1.0)}),
    "COCO with CR": (
        "coco",
        "a.jpg",
        {"l.json": json.dumps(coco("a.jpg"), indent=1).replace("\n", "\r")},
    ),
    "COCO outlines": (
        "coco",
        "a.jpg",
        {
            "l.json": coco(
                "a.jpg", bbox=[], segmentation=[[40, 20, 60, 25, 50, 30], [70, 40, 80, 50, 75, 45]]
            )
        },
    ),
    "FiftyOne COCO": ("coco", "data/a.jpg", {"labels.json": coco("a.jpg")}),
    "CVAT COCO": (
        "coco",
        "images/default/a.jpg",
        {"annotations/instances_default.json": coco("a.jpg")},
    ),
    "Label Studio COCO": (
        "coco",
        "images/a.jpg",
        {"result.json": coco("../../media/upload/2/a.jpg")},
    ),
    "labelImg VOC": ("voc", "a.jpg", {"a.xml": voc(head="<path>C:\\old\\a.jpg</path>")}),
    "VOC": ("voc", "JPEGImages/a.jpg", {"Annotations/a.xml": voc("a")}),
    "VOC, renamed": ("voc", "pics/a.PNG", {"xmls/a.xml": voc("IMG_7.jpg")}),
    "VOC, its file renamed": ("voc", "a.jpg", {"1.xml": voc()}),
    "FiftyOne VOC": ("voc", "data/a.jpg", {"labels/a.xml": voc()}),
    "CVAT VOC": (
        "voc",
        "JPEGImages/cam1/a.jpg",
        {
            "Annotations/cam1/a.xml": voc("cam1/a.jpg", (40.0, 20.0, 80.0, 50.0), head=CVAT_SOURCE),
            "ImageSets/Main/default.txt": "cam1/a\n",
            "labelmap.txt": "# label:color_rgb:parts:actions\nbackground:0,0,0::\ncat:1,2,3::\n",
        },
    ),
    "labelImg YOLO": ("yolo", "a.jpg", {"a.txt": YOLO, "classes.txt": "cat\r\n"}),
    "Darknet": ("yolo", "JPEGImages/a.jpg", {"labels/a.txt": YOLO, "voc.names": "cat\n"}),
    "Roboflow Darknet": ("yolo", "a.jpg", {"a.txt": YOLO, "_darknet.labels": "cat"}),
    "FiftyOne YOLOv4": (
        "yolo",
        "data/a.jpg",
        {"data/a.txt": YOLO, "obj.names": "cat", "images.txt": "data/a.jpg"},
    ),
    "supervision YOLO": (
        "yolo",
        "img/a.jpg",
        {"txt/a.txt": YOLO, "my.yaml": "names:\n- cat\nnc: 1"},
    ),
    "Label Studio YOLO": (
        "yolo",
        "images/a.jpg",
        {
            "labels/a.txt": YOLO,
            "notes.json": {"categories": [{"id": 0, "name": "cat"}], "info": {}},
        },
    ),
    "labelme": ("labelme", "a.jpg", {"a.json": labelme()}),
    "labelme, apart": ("labelme", "pics/a.jpg", {"out/a.json": labelme(file="..\\pics\\a.jpg")}),
    "labelme polygon": (
        "labelme",
        "a.jpg",
        {"a.json": labelme({"points": [[40, 30], [80, 20], [50, 50]]})},
    ),
    "labelme, in pieces": (
        "labelme",
        "a.jpg",
        {
            "a.json": labelme(
                {"points": [[40, 20], [45, 20], [45, 25]], "group_id": 1},
                {"points": [[80, 50], [75, 50], [75, 45]], "group_id": 1},
                {"points": [[1, 1]], "shape_type": "point"},
            )
        },
    ),
    "labelme, pixels first": (
        "labelme",
        "a.jpg",
        {"a.json": {"imageData": ""} | labelme() | {"imageData": "A" * 9999}},
    ),
    "CVAT": ("cvat", "images/a.jpg", {"annotations.xml": cvat(cvat_image())}),
    "CVAT polygon": (
        "cvat",
        "data/a.jpg",
        {
            "labels.xml": cvat(
                cvat_image(
                    shapes='<tag label="x"/><polygon label="cat" points="40,30;80,20;50,50"/>'
                )
            )
        },
    ),
    "CVAT ellipse": (
        "cvat",
        "a.jpg",
        {
            "l.xml": cvat(
                cvat_image(shapes='<ellipse label="cat" cx="60" cy="35" rx="20" ry="15"/>')
            )
        },
    ),
    "CVAT mask": (
        "cvat",
        "a.jpg",
        {"l.xml": cvat(cvat_image(shapes=MASK))},
    ),
    "CVAT video": (
        "cvat",
        "images/frame_000002.PNG",
        {"annotations.xml": cvat(f'<track label="cat">{TRACK}</track>')},
    ),
    "Label Studio": ("label-studio", "a.jpg", {"project-7.json": studio()}),
    "Label Studio, uploads": ("label-studio", "upload/7/1f2e3d4c-a.jpg", {"p.json": studio()}),
    "Label Studio, local": (
        "label-studio",
        "my pics/a.jpg",
        {"p.json": studio(url="/data/local-files/?d=x/my%20pics/a.jpg")},
    ),
    "Label Studio, cloud": (
        "label-studio",
        "images/a.jpg",
        {"p.json": studio(url="s3://bucket/x/a.jpg")},
    ),
    "Label Studio polygon": (
        "label-studio",
        "a.jpg",
        {"p.json": studio({"points": [[20, 30], [40, 20], [25, 50]], "polygonlabels": ["cat"]})},
    ),
    "Label Studio JSON-MIN": (
        "label-studio",
        "a.jpg",
        {
            "p.json": [
                {
                    "image": "/data/upload/a.jpg",
                    "id": 1,
                    "label": [STUDIO_BOX | STUDIO_SIZE | {"rectanglelabels": ["cat"]}],
                }
            ]
        },
    ),
    "Create ML": (
        "createml",
        "a.jpg",
        {"a.json": [{"image": "a.jpg", "annotations": [CREATE_ML]}]},
    ),
    "FiftyOne": (
        "fiftyone",
        "data/a.jpg",
        {
            "labels.json": {
                "classes": ["dog", "cat"],
                "labels": {"a": [{"label": 1, "bounding_box": [0.2, 0.2, 0.2, 0.3]}]},
            }
        },
    ),
    "KITTI": (
        "kitti",
        "image_2/a.png",
        {"label_2/a.txt": "cat 0.0 0 -1 40 20 80 50 0 0 0 0 0 0 0\n"},
    ),
}


@pytest.mark.parametrize("export", EXPORTS)
def test_an_export_is_read_from_its_folder_and_from_its_file(export):
    form, photo, files = EXPORTS[export]
    in_set({photo: None, **files})
    for path in "ds", f"ds/{next(iter(files))}":
        for dataset in load(path), load(path, format=form):
            assert (dataset.format, boxes(dataset)) == (form, {f"ds/{photo}": [(*CAT, "cat")]})
    assert to_scan("ds") is None
    assert [Path(name) for name in to_scan(path)] == [Path("ds", photo)]


@pytest.mark.parametrize("export", EXPORTS)
def test_an_export_is_read_from_inside_its_folder_and_by_its_full_path(export, monkeypatch):
    _, photo, files = EXPORTS[export]
    in_set({photo: None, **files})
    monkeypatch.chdir("ds")
    for path in os.curdir, os.getcwd() + os.sep, next(iter(files)):
        ((name, found),) = boxes(load(path)).items()
        assert os.path.samefile(name, photo) and found == [(*CAT, "cat")]


@pytest.mark.parametrize("export", EXPORTS)
def test_a_damaged_file_is_read_or_refused_in_one_line(export):
    _, photo, files = EXPORTS[export]
    in_set({photo: None, **files})
    path, rng = Path("ds", next(iter(files))), np.random.default_rng(0)
    sound, refusals = path.read_bytes(), 0
    for place in rng.integers(1, len(sound), 12):
        for ending in b"", rng.bytes(1) + sound[place + 1 :], sound[place + 9 :]:
            path.write_bytes(sound[:place] + ending)
            try:
                found = boxes(read_dataset([Input(path, "boxes")]))
            except InputError:
                refusals += 1
            else:
                assert all(math.isfinite(sum(box[:4])) for some in found.values() for box in some)
            assert to_scan("ds") is None
    assert refusals


def test_the_tools_cut_the_boxes_of_a_folder_and_not_its_photos():
    in_set({"a.jpg": None, "_annotations.csv": tensorflow()})
    assert "a.jpg#xywh=40,20,40,30" in tk("info --dump", stdin=tk("crop ds").raw).out


def test_a_pipe_is_sniffed_as_far_as_need_be_and_can_be_read_twice(monkeypatch):
    make({"a.jpg": None})
    text = json.dumps(coco("a.jpg", others=200)).encode()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(text))))
    source = Input("-", "boxes")
    for _ in range(2):
        assert boxes(read_dataset([source])) == {"a.jpg": [(*CAT, "cat")]}


# Rotation


def drawn(box):
    """The corners of a box, which turns anticlockwise on the screen, where y points down."""
    centre = complex(box.x + box.w / 2, box.y + box.h / 2)
    offsets = np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j])
    offsets = (offsets.real * box.w + 1j * offsets.imag * box.h) / 2
    return centre + offsets * np.exp(-1j * np.radians(box.angle))


# The cat, turned 30° clockwise about its centre.
TURNED = 60 + 35j + np.array([-20 - 15j, 20 - 15j, 20 + 15j, -20 + 15j]) * (3**0.5 / 2 + 0.5j)
ROTATION = "<attributes><attribute><name>rotation</name><value>30</value></attribute></attributes>"
TOP_LEFT = {"x": TURNED[0].real / 2, "y": TURNED[0].imag, "rotation": 30}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("l.xml", cvat(cvat_image(shapes=CVAT_BOX.replace("/>", ' rotation="30.00"/>')))),
        ("l.json", coco("a.jpg", attributes={"occluded": False, "rotation": 30.0})),
        ("a.xml", voc(extra=ROTATION)),
        ("p.json", studio(STUDIO_BOX | TOP_LEFT)),
        (
            "a.json",
            labelme(
                {"shape_type": "oriented_rectangle", "points": [[p.real, p.imag] for p in TURNED]}
            ),
        ),
        ("a.txt", "0 " + " ".join(f"{p.real / 200} {p.imag / 100}" for p in np.roll(TURNED, 1))),
    ],
    ids=["cvat", "coco", "voc", "label-studio", "labelme", "yolo"],
)
def test_a_turned_box_keeps_its_corners(name, content):
    in_set({"a.jpg": None, name: content})
    (box,) = load("ds").photos[0].boxes
    assert box.angle == pytest.approx(-30) and drawn(box) == pytest.approx(TURNED, abs=1e-3)


# What is refused


@pytest.mark.parametrize(
    ("files", "named"),
    [
        ({"a.xml": voc(), "l.json": coco("a.jpg")}, ["a.xml (voc)", "l.json (coco)"]),
        ({"v1.json": coco("a.jpg"), "v2.json": coco("a.jpg")}, ["v1.json", "v2.json"]),
        ({"v1/a.xml": voc(), "v2/a.xml": voc()}, ["v1", "v2"]),
        ({"a.txt": YOLO, "a.json": labelme()}, ["a.txt", "a.json"]),
        (
            {"all.tsv": table("a.jpg"), "train.tsv": table("a.jpg"), "test.tsv": table("a.jpg")},
            ["all.tsv"],
        ),
        ({"via.json": {"a.jpg9": {"regions": [{"shape_attributes": {}}]}}}, ["via.json", "images"]),
        ({"l.csv": "photo,xc,yc,bw,bh\na.jpg,1,2,3,4\n"}, ["l.csv"]),
        ({"l.csv": "image,x,y,w,h\na.jpg,.3,.35,.2,.3\n"}, ["l.csv", "corner or the centre"]),
        ({"l.csv": "a.jpg,40,20,30,30,cat\n"}, ["l.csv", "no header"]),
        ({"l.csv": table("a.jpg").encode("utf-16")}, ["l.csv", "not UTF-8"]),
        ({"l.csv": "My boxes\na.jpg,40,20,80,50,cat\n"}, ["l.csv"]),
        ({"l.json": "// my boxes\n" + json.dumps(coco("a.jpg"))}, ["l.json", "line 1"]),
        ({"l.json": coco("")}, ["l.json", "names no photo"]),
        ({"wider_face_bbx_gt.txt": "a.jpg\n1\n40 20 40 30 0 0\n"}, ["bbx_gt.txt"]),
        ({"_annotations.csv": ""}, ["_annotations.csv"]),
        ({"a.txt": "0 40 20 80 50\n"}, ["a.txt"]),
        ({"a.txt": "0 40.0 20.0 80.0 50.0\n"}, ["a.txt, line 1", "fractions"]),
        ({"a.txt": "3" + YOLO[1:], "classes.txt": "cat\ndog\n"}, ["classes.txt has no class 3"]),
        (
            {"a.txt": YOLO, "classes.txt": "cat\n", "obj.names": "dog\n"},
            ["classes.txt", "obj.names"],
        ),
        ({"l.json": json.dumps(coco("a.jpg"))[:-20]}, ["l.json"]),
        ({"l.json": '{"images": [], "annotations": ' + "[" * 99999}, ["l.json"]),
        ({"a.xml": '<?xml version="1.0" encoding="ANSI"?>' + voc()}, ["a.xml", "ANSI"]),
        ({"a.xml": voc(), "b.jpg": None, "b.xml": ""}, ["b.xml"]),
        ({"a.xml": voc(corners=("nan", 1, 2, 3))}, ["a.xml", "finite"]),
        ({"p.json": studio(STUDIO_BOX, STUDIO_BOX | {"x": 5})}, ["annotated twice"]),
        ({"p.json": studio({"format": "rle", "rle": [1]})}, ["brush"]),
    ],
)
def test_a_folder_whose_boxes_are_in_doubt_is_refused_but_can_be_scanned(files, named):
    in_set({"a.jpg": None, **files})
    message = refused("crop ds")
    assert all(name in message for name in named), message
    assert to_scan("ds") is None
    assert not holds_boxes(Input("ds", "boxes", Reading(format="images")))


def test_naming_the_format_settles_which_boxes_are_meant():
    in_set({"a.jpg": None, "a.xml": voc(), "l.json": coco("a.jpg", bbox=[1, 2, 3, 4])})
    assert boxes(load("ds", format="coco")) == {"ds/a.jpg": [(1, 2, 3, 4, "cat")]}
    assert boxes(load("ds", format="voc")) == {"ds/a.jpg": [(*CAT, "cat")]}
    assert "no yolo files" in fault("ds", format="yolo")
    with pytest.raises(UsageError, match="coco, coco-results"):
        load("ds", format="cocoa")


def test_clutter_is_not_taken_for_boxes():
    in_set(
        {
            "a.jpg": None,
            "a.txt": "2 cats on a mat\n",
            "a.jpg.json": {"title": "a.jpg", "geoData": {"latitude": 1.5}},
            "a.xml": "<x:xmpmeta><rating>3</rating></x:xmpmeta>",
            "empty.json": "",
            "README.txt": "Crops of cats, boxes, and so on, made by us in 2020\n",
            "classes.lst": "a.jpg 1\n",
            "exposure.csv": "image,iso,aperture,width,height\na.jpg,100,2.8,200,100\n",
            "scores.tsv": "image\tscore\na.jpg\t1\n",
            "settings.yaml": "train: true\n",
        }
    )
    assert not holds_boxes(Input("ds", "boxes"))


def test_saved_detections_give_way_to_true_boxes():
    found = "image\tx\ty\tw\th\tscore\na.jpg\t1\t2\t3\t4\t0.5\n"
    in_set({"a.jpg": None, "b.jpg": None, "train-found.tsv": found, "test-found.tsv": found})
    assert to_scan("ds") is None
    in_set({"a.xml": voc(), "found/a.txt": "0 .1 .1 .1 .1 0.9\n", "results.json": "[]"})
    assert boxes(load("ds")) == {"ds/a.jpg": [(*CAT, "cat")]}


# Parts: a is for training, b for validation and c for testing.


def each(pattern, content, parts=("train", "val", "test")):
    return {
        pattern.format(part=part, stem=stem): content(f"{stem}.jpg") if content else None
        for part, stem in zip(parts, "abc", strict=True)
    }


def yolo_set(images, labels, parts=("train", "val", "test")):
    return each(images + "/{stem}.jpg", None, parts) | each(
        labels + "/{stem}.txt", lambda _: YOLO, parts
    )


ULTRALYTICS = yolo_set("images/{part}", "labels/{part}")
ROBOFLOW = ("train", "valid", "test")
FLAT = each("images/{stem}.jpg", None)


def config(pattern, start="", parts=("train", "val", "test")):
    keys = ("train", "val", "test")
    lines = [f"{key}: {pattern.format(part)}" for key, part in zip(keys, parts, strict=True)]
    return "\n".join([start, *lines, "names: {0: cat}"])


DIVIDED = {
    "Ultralytics": {"data.yaml": config("images/{}", "path: ../datasets/ds")} | ULTRALYTICS,
    "Colab": {"data.yaml": config("/content/ds/images/{}")} | ULTRALYTICS,
    "Windows": {"data.yaml": config("D:\\ds\\images\\{}")} | ULTRALYTICS,
    "FiftyOne YOLOv5": {"dataset.yaml": config("./images/{}/", "path: /tmp/gone")} | ULTRALYTICS,
    "folders of any name": {"data.yaml": config("[/old/{}/images]", parts="xyz")}
    | yolo_set("{part}/images", "{part}/labels", "xyz"),
    "Roboflow YOLO": {"data.yaml": config("../{}/images", parts=ROBOFLOW)}
    | yolo_set("{part}/images", "{part}/labels", ROBOFLOW),
    "CVAT Ultralytics": {"data.yaml": config("{}.txt", "path: .")}
    | yolo_set("images", "labels")
    | each("{part}.txt", "data/images/{}\n".format),
    "Darknet": {
        "obj.data": "classes = 1\ntrain = data/train.txt\nvalid = data/valid.txt\n"
        "test = data/test.txt\nnames = data/obj.names\n",
        "obj.names": "cat",
    }
    | yolo_set("obj", "obj")
    | each("{part}.txt", "data/obj/{}\n".format, ROBOFLOW),
    "YOLO without a data.yaml": ULTRALYTICS,
    "YOLO with lists": yolo_set("JPEGImages", "labels")
    | each("{part}.txt", "/old/JPEGImages/{}\n".format),
    "YOLO with only its labels divided": yolo_set("images", "labels/{part}"),
    "VOC": each("JPEGImages/{stem}.jpg", None)
    | each("Annotations/{stem}.xml", voc)
    | each("ImageSets/Main/{part}.txt", lambda file: file[0] + "\r\n")
    | {"ImageSets/Main/trainval.txt": "a\nb\n", "ImageSets/Main/cat_val.txt": "a -1\n"},
    "Roboflow VOC": each("{part}/{stem}.jpg", None, ROBOFLOW)
    | each("{part}/{stem}.xml", voc, ROBOFLOW),
    "Roboflow COCO": each("{part}/{stem}.jpg", None, ROBOFLOW)
    | each("{part}/_annotations.coco.json", coco, ROBOFLOW),
    "COCO": each("{part}2017/{stem}.jpg", None)
    | each("annotations/instances_{part}2017.json", coco)
    | each("annotations/captions_{part}2017.json", coco),
    "one COCO file": each("{part}/{stem}.jpg", None)
    | {"l.json": coco("train/a.jpg", "val/b.jpg", "test/c.jpg")},
    "our tables": FLAT | each("{part}.tsv", lambda file: table(f"images/{file}")),
    "TensorFlow": each("images/{part}/{stem}.jpg", None)
    | each("data/{part}_labels.csv", tensorflow),
    "a split column": FLAT
    | {
        "l.csv": "image,x,y,w,h,split\na.jpg,40,20,40,30,train\n"
        "b.jpg,40,20,40,30,valid\nc.jpg,40,20,40,30,TEST"
    },
    "CVAT project": FLAT
    | {
        "annotations.xml": cvat(
            *(
                cvat_image(f"{s}.jpg", more=f'subset="{p}"')
                for s, p in zip("abc", ["Train", "Validation", "Test"], strict=True)
            )
        )
    },
    "labelme": each("{part}/{stem}.jpg", None)
    | each("{part}/{stem}.json", lambda file: labelme(file=file)),
}


@pytest.mark.parametrize("layout", DIVIDED)
def test_the_part_asked_for_and_nothing_else(layout, notes):
    in_set(DIVIDED[layout])
    configs = [f"ds/{name}" for name in DIVIDED[layout] if name.endswith((".yaml", ".data"))]
    for path in "ds", *configs:
        assert stems(load(path).photos) == "a"
        assert f"{path}: took the train part (of train, val, test)" in notes()
        assert stems(load(path, held_out=True).photos) == stems(to_scan(path)) == "b"
        for part, wanted in {"train": "a", "val": "b", "test": "c", "all": "abc"}.items():
            dataset = load(path, part=part)
            assert stems(dataset.photos) == stems(to_scan(path, part=part)) == wanted
            assert (dataset.part, dataset.parts) == (part, ["train", "val", "test"])
            assert all(found[0][:4] == CAT and len(found) == 1 for found in boxes(dataset).values())


def test_measuring_takes_test_if_there_is_no_val_and_a_missing_part_is_named():
    in_set(FLAT | {"train.tsv": table("images/a.jpg"), "test.tsv": table("images/c.jpg")})
    assert stems(load("ds", held_out=True).photos) == stems(to_scan("ds")) == "c"
    assert "has no val part; choose with --part: train, test, all" in fault("ds", part="val")


def test_training_takes_no_held_out_part_for_a_missing_one():
    in_set(DIVIDED["Colab"])
    os.remove("ds/images/train/a.jpg")
    assert "has no train part" in fault("ds/data.yaml")


def test_a_stale_path_is_not_shortened_into_one_that_holds_every_part():
    in_set({"data.yaml": config("/old/{}/images")} | yolo_set("images", "labels"))
    assert "none of its parts is there" in fault("ds/data.yaml")
    assert stems(load("ds/data.yaml", part="all").photos) == "abc"


def test_the_only_part_serves_every_tool(notes):
    in_set({"data.yaml": config("/old/{}"), "test/images/c.jpg": None, "test/labels/c.txt": YOLO})
    assert stems(load("ds/data.yaml").photos) == "c"
    assert "took the test part (the only one there)" in notes()
    assert "has no train part" in fault("ds/data.yaml", part="train")


def test_a_file_or_a_part_that_is_named_is_taken_whole(notes):
    in_set(DIVIDED["our tables"])
    assert stems(load("ds/train.tsv", held_out=True).photos) == "a" and not notes()
    assert stems(load("ds/train.tsv", part="val").photos) == "a" and "taken whole" in notes()
    make({f"yolo/{name}": content for name, content in DIVIDED["Colab"].items()})
    for path in "yolo/images/val", "yolo/labels/val":
        assert boxes(load(path)) == {"yolo/images/val/b.jpg": [(*CAT, "cat")]}


def test_a_voc_list_names_its_photos():
    in_set(DIVIDED["VOC"])
    assert stems(load("ds/ImageSets/Main/trainval.txt").photos) == "ab"
    assert stems(to_scan("ds/ImageSets/Main/test.txt")) == "c"


def test_a_part_cannot_be_had_of_a_set_without_parts():
    in_set({"a.jpg": None, "a.xml": voc()})
    assert "has no val part" in fault("ds", part="val")


def test_folders_that_only_sound_like_parts_are_not():
    for parts in ("train", "bus", "car"), ("train_station", "test_rig", "valley"):
        files = each("{part}/{stem}.jpg", None, parts) | each("{part}/{stem}.xml", voc, parts)
        make({f"{parts[1]}/{name}": content for name, content in files.items()})
        assert stems(load(parts[1]).photos) == "abc" and to_scan(parts[1]) is None


def test_scanning_reads_only_what_the_part_depends_on():
    in_set(DIVIDED["Roboflow VOC"] | {"valid/b.xml": "<annotation><object>", "valid/d.jpg": None})
    assert stems(to_scan("ds")) == "bd" and stems(load("ds").photos) == "a"
    in_set({"train.tsv": table("valid/b.jpg"), "val.tsv": table("train/a.jpg")})
    with pytest.raises(InputError, match="2 sets"):
        to_scan("ds")


def test_a_yolo_photo_without_labels_is_background_but_a_drawing_is_not(notes):
    in_set({"pics/a.jpg": None, "pics/a.txt": YOLO, "pics/b.jpg": None, "marked/c.png": None})
    assert boxes(load("ds")) == {"ds/pics/a.jpg": [(*CAT, "0")], "ds/pics/b.jpg": []}
    assert "photos that have no annotations: 1" in notes()


# YOLO's lines


@pytest.mark.parametrize(
    ("lines", "settings"),
    [
        ("0 .3 .35 .2 .3 .25 .3 2 .35 .4 2", "kpt_shape: [2, 3]"),
        ("0 .3 .35 .2 .3 .25 .3 2 .35 .4 2", None),
        ("0 .3 .35 .2 .3 .25 .3 2", None),
        ("0 .3 .35 .2 .3 .25 .3 .35 .4", "kpt_shape: [2, 2]"),
        ("0 .3 .35 .2 .3 .9", None),
        ("0 .3 .35 .2 .3 .9 17", None),  # a score and a track
        ("0 .2 .2 .4 .2 .4 .5 .2 .5", None),
        ("0 .2 .2 .4 .3 .3 .5", None),
        ("0 .2 .2 .4 .3 .3 .5 .9", None),
        ("0.0 3e-1 .35 .2 .3\n\n", "nc: 1"),
    ],
)
def test_a_yolo_line_of_any_length_gives_its_box(lines, settings):
    in_set({"a.jpg": None, "a.txt": lines} | ({"data.yaml": settings} if settings else {}))
    assert boxes(load("ds")) == {"ds/a.jpg": [(*CAT, "0")]}


@pytest.mark.parametrize(
    "line", ["0 .3 .35 .2 .3 .25 .3 .35 .4", "0 .3 .35 .2 .3 .25 .3 1 .35 .4 1"]
)
def test_a_yolo_line_that_reads_two_ways_is_named(line):
    in_set({"a.jpg": None, "a.txt": line})
    assert "a.txt, line 1: could be an outline" in fault("ds")


# Sizes, corners and flags


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.xml", voc(corners=(81, 41, 160, 100), size=(400, 200))),
        ("l.json", coco("a.jpg", size=(400, 200), bbox=[80, 40, 80, 60])),
        ("l.json", coco("a.jpg", size=(100, 100), bbox=[20, 20, 20, 30])),
    ],
)
def test_boxes_are_scaled_from_the_declared_size(name, content, notes):
    in_set({"a.jpg": None, name: content})
    assert boxes(load("ds")) == {"ds/a.jpg": [(*CAT, "cat")]}
    assert "a.jpg is 200x100, but is declared as" in notes()


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_a_box_on_the_stored_pixels_is_turned_with_them(orientation):
    pixels, exif = np.zeros((100, 200), np.uint8), Image.Exif()
    pixels[20:50, 40:80], exif[274] = 255, orientation
    in_set({"l.json": coco("a.png")})
    Image.fromarray(pixels).save("ds/a.png", exif=exif)
    with Image.open("ds/a.png") as stored:
        left, top, right, bottom = ImageOps.exif_transpose(stored).getbbox()
    assert boxes(load("ds")) == {"ds/a.png": [(left, top, right - left, bottom - top, "cat")]}


def test_a_size_that_cannot_be_believed_moves_no_box():
    in_set({"a.jpg": None, "a.xml": voc(size=(0, 0))})
    assert boxes(load("ds")) == {"ds/a.jpg": [(*CAT, "cat")]}
    in_set({"a.xml": voc(corners=(141, 21, 180, 50), size=(100, 200))})
    assert boxes(load("ds")) == {"ds/a.jpg": [(140, 20, 40, 30, "cat")]}
    in_set({"a.xml": voc(size=(100, 200))})
    assert "no EXIF tag" in fault("ds")
    in_set({"a.xml": voc(size=(32, 32))})
    assert "which its boxes do not fit" in fault("ds")


def test_voc_corners_count_from_0_if_any_is_0():
    in_set({"a.jpg": None, "b.jpg": None, "a.xml": voc(corners=(40, 20, 80, 50))})
    in_set({"b.xml": voc("b.jpg", (0, 5, 200, 100))})
    wanted = {"ds/a.jpg": [(*CAT, "cat")], "ds/b.jpg": [(0, 5, 200, 95, "cat")]}
    assert boxes(load("ds")) == wanted
    assert boxes(read_dataset(Input(f"ds/{stem}.xml", "boxes") for stem in "ab")) == wanted


@pytest.mark.parametrize(
    "flag", ["N", "NA", "0.00", "null", "", "Unspecified", "10", "1", "1.0", "Yes", "TRUE"]
)
def test_only_a_yes_ignores_a_box(flag):
    in_set({"a.jpg": None, "a.xml": voc(extra=f"<difficult>{flag}</difficult>")})
    in_set(
        {
            "l.csv": f"image,x,y,w,h,difficult\na.jpg,1,2,3,4,{flag}",
            "l.json": coco("a.jpg", iscrowd=flag),
        }
    )
    for file in "a.xml", "l.csv", "l.json":
        assert load(f"ds/{file}").photos[0].boxes[0].ignore == (flag in ("1", "1.0", "Yes", "TRUE"))


# Finding the photos


@pytest.mark.parametrize(
    "home", ["", "images/", "data/", "val2017/", "images/val2017/", "raw/day 1/"]
)
@pytest.mark.parametrize("start", ["", "C:\\old\\"])
def test_a_photo_in_a_subfolder_is_not_taken_for_its_namesakes(home, start):
    in_set({f"{home}cam1/a.jpg": None, f"{home}cam2/a.jpg": None, f"{home}a.jpg": None})
    in_set({"annotations/instances_val2017.json": coco(start + "cam1/a.jpg")})
    make({"a.jpg": None})
    assert list(boxes(load("ds/annotations/instances_val2017.json"))) == [f"ds/{home}cam1/a.jpg"]


def test_a_missing_photo_gives_its_boxes_to_no_other():
    in_set({"images/a.jpg": None, "l.json": coco("cam1/a.jpg")})
    assert "cam1/a.jpg" in refused("crop ds/l.json")
    in_set({"l.json": coco("/old/cam1/a.jpg", "/old/cam2/a.jpg")})
    assert "cannot both be" in fault("ds/l.json")
    in_set({"x/b.jpg": None, "y/b.jpg": None, "l.json": coco("b.jpg")})
    assert "could be" in fault("ds/l.json")


def test_parts_that_repeat_their_names_keep_their_own_photos():
    for part in "train", "valid":
        in_set({f"images/{part}/1.jpg": None, f"labels/{part}/1.txt": YOLO})
        make({f"c/{part}/1.jpg": None, f"c/{part[:5]}.json".replace("valid", "val"): coco("1.jpg")})
    assert list(boxes(load("ds", part="val"))) == ["ds/images/valid/1.jpg"]
    assert list(boxes(load("c", part="val"))) == ["c/valid/1.jpg"]


# Classes


def test_classes_keep_their_order_and_their_text():
    in_set({"a.jpg": None, "a.txt": "2" + YOLO[1:], "data.yaml": "names: [zebra, no, 007]"})
    assert load("ds/data.yaml").classes == ["zebra", "no", "007"]
    assert boxes(load("ds")) == {"ds/a.jpg": [(*CAT, "007")]}
    make({"c/a.jpg": None, "c/l.xml": cvat(cvat_image())})
    assert load("c").classes == ["dog", "cat"]


def test_folders_with_lists_of_their_own_number_their_classes_apart():
    in_set({"x/a.jpg": None, "x/a.txt": YOLO, "x/classes.txt": "cat\ndog\n"})
    in_set({"y/b.jpg": None, "y/b.txt": YOLO, "y/classes.txt": "dog\n"})
    assert boxes(load("ds")) == {"ds/x/a.jpg": [(*CAT, "cat")], "ds/y/b.jpg": [(*CAT, "dog")]}


def test_coco_keeps_its_ids():
    data = coco("a.jpg", "b.jpg", others=1)
    data["categories"].append({"id": 0, "name": "cat"})  # Roboflow's unused parent
    in_set({"a.jpg": None, "b.jpg": None, "l.json": data})
    dataset = load("ds")
    assert list(dataset.image_ids.values()) == [70, 71]
    assert dataset.category_ids == {"kind 0": 100, "cat": 3}


def test_the_summary_tells_format_part_photos_and_boxes(notes):
    rows = "image,x,y,w,h,label,ignore\n" + "a.jpg,1,2,3,4,dog,\n" * 2
    rows += "a.jpg,1,2,3,4,cat,\na.jpg,1,2,3,4,cat,1\nb.jpg,,,,,,\n"
    in_set(FLAT | {"train.csv": rows, "test.csv": table("c.jpg")})
    read_dataset([Input("ds", "boxes")], summarise=True)
    assert notes() == "read table, train part: 2 photos, 3 boxes (cat 1, dog 2), 1 ignored\n"


@pytest.mark.parametrize("form", ["voc", "yolo", "coco", "table"])
def test_the_work_of_reading_grows_with_the_photos_and_no_faster(form):
    def calls(count):
        names = [f"{k}.jpg" for k in range(count)]
        files = {
            "voc": {f"xmls/{name[:-4]}.xml": voc(name) for name in names},
            "yolo": {f"labels/{name[:-4]}.txt": YOLO for name in names},
            "coco": {"l.json": coco(*(f"/old/{name}" for name in names))},
            "table": {"l.tsv": table(*names)},
        }[form] | {f"images/{name}": None for name in names}
        make({f"{count}/{name}": content for name, content in files.items()})
        events = []
        sys.setprofile(lambda frame, event, argument: events.append(event))
        try:
            assert len(load(str(count)).photos) == count
        finally:
            sys.setprofile(None)
        return len(events)

    calls(2)  # imports what it needs
    assert calls(100) < 10 * calls(10)


# Folders as they grow in use


def test_masks_named_after_the_photos_are_not_in_a_part():
    in_set(DIVIDED["VOC"] | each("SegmentationClass/{stem}.png", None))
    assert [Path(name) for name in to_scan("ds")] == [Path("ds/JPEGImages/b.jpg")]
    in_set({"backup/a.xml": voc()})
    assert "both describe" in fault("ds")


def test_corrected_detections_are_a_part_like_any_other():
    in_set(FLAT | {"test.tsv": table("images/c.jpg")})
    in_set({"train.tsv": "image\tx\ty\tw\th\tscore\nimages/a.jpg\t1\t2\t3\t4\t0.5\n"})
    assert stems(load("ds").photos) == "a"


def test_a_folder_of_photos_may_be_a_link():
    make({"disk/train/a.jpg": None, "ds/labels/train/a.txt": YOLO, "ds/classes.txt": "cat"})
    Path("ds/images").symlink_to(Path("disk").absolute())
    for path in "ds", "ds/images", "ds/images/train":
        assert boxes(load(path)) == {"ds/images/train/a.jpg": [(*CAT, "cat")]}


def test_a_data_yaml_may_lie_apart_from_its_data():
    in_set(ULTRALYTICS)
    make({"project/data.yaml": config("images/{}", f"path: {os.path.abspath('ds')}")})
    assert list(boxes(load("project/data.yaml")).values()) == [[(*CAT, "cat")]]
