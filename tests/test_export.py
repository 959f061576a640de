"""What we write: other programs take it, it reads back, and it harms none of the user's files."""

import csv
import json
import os
from pathlib import Path
from xml.etree import ElementTree

import pytest
from conftest import tk
from labelled import CAT, YOLO, boxes, coco, load, make, to_scan, voc

from texkit.base.errors import InputError, UsageError
from texkit.geometry.boxes import Box, Photo
from texkit.io.datasets import read_dataset
from texkit.io.export import box_format, write_boxes
from texkit.io.images import peek
from texkit.io.inputs import Input, Reading
from texkit.io.tables import new_table, read_table

COLUMNS = ["image", "x", "y", "w", "h", "score", "label", "accept", "confidence"]
FOUND = Box(*CAT, 0.75, "cat", confidence=0.5, accept=True)


def export(form, output, found=None, labels=("cat",), scanned=(), columns=COLUMNS):
    found = {"ds/a.jpg": [FOUND], "ds/b.jpg": []} if found is None else found
    photos = (Photo(name, list(some), size=(200, 100)) for name, some in found.items())
    inputs = [Input(path, "images", Reading(held_out=True)) for path in scanned]
    write_boxes(photos, form, output, columns, list(labels), inputs)


@pytest.fixture(autouse=True)
def photos(workspace):
    make({"ds/a.jpg": None, "ds/b.jpg": None})


@pytest.mark.parametrize("form", ["tsv", "csv", "jsonl", "coco", "yolo", "voc", "labelme"])
@pytest.mark.parametrize("output", ["far/away/found", "ds/found"])
def test_every_format_reads_back_wherever_it_is_put(form, output):
    for _ in range(2):
        export(form, output)
    dataset = load(output)
    assert boxes(dataset) == {"ds/a.jpg": [(*CAT, "cat")], "ds/b.jpg": []}
    (box,) = dataset.photos[0].boxes
    assert box.score == 0.75 and box.confidence == (None if form == "yolo" else 0.5)
    assert box.accept is (None if form in ("yolo", "voc", "labelme") else True)
    assert to_scan("ds") is None


@pytest.mark.parametrize("form", ["tsv", "csv", "jsonl", "coco", "labelme"])
def test_a_turned_box_reads_back(form):
    export(form, "found", {"ds/a.jpg": [FOUND._replace(angle=120.0)]}, columns=[*COLUMNS, "angle"])
    (box,) = load("found").photos[0].boxes
    assert (*box[:4], box.angle) == pytest.approx((*CAT, 120), abs=1e-3)


@pytest.mark.parametrize("form", ["voc", "yolo"])
def test_formats_of_upright_boxes_enclose_a_turned_one_and_stay_on_the_photo(form):
    export(form, "found", {"ds/a.jpg": [FOUND._replace(angle=90.0), FOUND._replace(x=-9, y=80)]})
    assert boxes(load("found")) == {"ds/a.jpg": [(45, 15, 30, 40, "cat"), (0, 80, 31, 20, "cat")]}


@pytest.mark.parametrize("form", ["csv", "coco", "yolo", "voc", "labelme"])
def test_finding_nothing_reads_back(form):
    export(form, "found", {"ds/a.jpg": []})
    assert boxes(load("found")) == {"ds/a.jpg": []}


def test_yolo_on_standard_output_reads_back(capsys):
    make({"ds/a.txt": "1" + YOLO[1:], "ds/classes.txt": "dog\ncat\n"})
    export("yolo", None, scanned=["ds"])
    make({"found": capsys.readouterr().out})
    found = read_dataset([Input("found", "boxes")], truth=load("ds"))
    assert boxes(found) == {"ds/a.jpg": [(*CAT, "cat")]}


def test_another_programs_yolo_results_are_read_by_the_truth():
    make({"ds/l.json": coco("a.jpg"), "runs/detect/labels/a.txt": YOLO.replace("\n", " 0.9")})
    found = read_dataset([Input("runs/detect/labels", "boxes")], truth=load("ds"))
    assert boxes(found) == {"ds/a.jpg": [(*CAT, "cat")]}


def test_a_table_of_mistakes_keeps_its_errors():
    export("tsv", "t", {"ds/a.jpg": [FOUND._replace(error="miss")]}, columns=[*COLUMNS, "error"])
    assert load("t").photos[0].boxes[0].error == "miss"


# Tables


@pytest.mark.parametrize(
    "label", ["=A1", "-1+1", "@x", "+x", "\t=A1", "a;=A1", 'a, "b"', "a\nb", "é"]
)
def test_csv_is_real_and_holds_no_formula(label):
    make({"-1+1.jpg": None})
    export("csv", "found.csv", {"-1+1.jpg": [FOUND._replace(label=label)]})
    with open("found.csv", encoding="utf-8", newline="") as text:
        (row,) = csv.DictReader(text, strict=True)
    assert list(row) == COLUMNS and row["x"] == "40" and row["label"].lstrip("'") == label
    assert not any(row[column].strip().startswith(tuple("=+-@")) for column in ("image", "label"))
    ((name, (box,)),) = boxes(load("found.csv")).items()
    assert os.path.samefile(name, "-1+1.jpg") and box == (*CAT, label)


def test_any_table_takes_the_format_of_its_suffix():
    rows = [["ds/a.jpg", 0.5], ["ds/b.jpg", -1.0]]
    for name in "t.csv", "t.json", "t.jsonl", "t.scores":
        with new_table(f"ds/{name}", ["image", "score"]) as table:
            for row in rows:
                table.write([row])
        read = read_table(Input(f"ds/{name}", "scores"), ["image", "score"])
        assert [(row.text("image"), row.number("score")) for row in read] == [
            ("a.jpg", 0.5),
            ("b.jpg", -1),
        ]
    objects = [{"image": "a.jpg", "score": 0.5}, {"image": "b.jpg", "score": -1}]
    assert json.loads(Path("ds/t.json").read_text()) == objects
    assert list(map(json.loads, Path("ds/t.jsonl").read_text().splitlines())) == objects
    assert Path("ds/t.csv").read_text() == "image,score\na.jpg,0.5\nb.jpg,-1\n"
    assert Path("ds/t.scores").read_text() == "image\tscore\na.jpg\t0.5\nb.jpg\t-1\n"


@pytest.mark.parametrize("name", ["found.xlsx", "found.XML", "found.png", "found.tsv.gz"])
def test_a_suffix_that_we_cannot_honour_is_refused(name):
    with pytest.raises(UsageError, match="cannot be saved"):
        box_format(None, name)
    with pytest.raises(UsageError, match="cannot be saved"), new_table(name, ["score"]):
        pass
    assert not os.path.exists(name)


@pytest.mark.parametrize(
    ("form", "name"), [("tsv", "a.csv"), ("coco", "a.tsv"), ("voc", "a.xml"), ("voc", None)]
)
def test_a_format_must_go_with_the_output(form, name):
    with pytest.raises(UsageError):
        box_format(form, name)


# COCO


@pytest.mark.parametrize("form", ["coco-results", "coco"])
@pytest.mark.parametrize("scanned", ["ds", "ds/l.json"])
def test_pycocotools_scores_our_results_against_the_scanned_set(form, scanned):
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    data = coco("b.jpg", "a.jpg", others=2)
    data["annotations"][0] |= {"category_id": 101, "bbox": [5, 5, 50, 50]}
    make({"ds/l.json": data})
    found = {"ds/a.jpg": [FOUND], "ds/b.jpg": [Box(5, 5, 50, 50, 0.1, "kind 1")]}
    export(form, "results.json", found, ["cat", "kind 1"], [scanned])
    truth = COCO("ds/l.json")
    results = (
        "results.json" if form == "coco-results" else COCO("results.json").dataset["annotations"]
    )
    evaluation = COCOeval(truth, truth.loadRes(results), "bbox")
    evaluation.evaluate(), evaluation.accumulate(), evaluation.summarize()
    assert evaluation.stats[0] == pytest.approx(1)
    back = read_dataset([Input("results.json", "boxes")], truth=load("ds/l.json"))
    assert {Path(photo.name).as_posix(): photo.boxes for photo in back.photos} == found


def test_coco_results_need_a_data_set_and_its_categories():
    with pytest.raises(UsageError, match="ids of a data set"):
        export("coco-results", "r.json", scanned=["ds"])
    make({"ds/l.json": coco("a.jpg", others=1)})
    with pytest.raises(InputError, match="no category 'cow', only kind 0, cat"):
        export("coco-results", "r.json", labels=["cow"], scanned=["ds"])
    assert not os.path.exists("r.json")
    export("coco-results", "r.json", scanned=["ds"])
    with pytest.raises(InputError, match="names no photos"):
        load("r.json")


def test_coco_gives_new_ids_to_what_the_data_set_lacks():
    make({"ds/l.json": coco("b.jpg")})
    export("coco", "r.json", labels=["cow", "cat"], scanned=["ds"])
    dataset = load("r.json")
    assert list(dataset.image_ids.values()) == [71, 70]
    assert dataset.category_ids == {"cat": 3, "cow": 4}


def test_coco_results_of_a_yolo_set_are_numbered_as_ultralytics_does():
    make({"y/0042.jpg": None, "y/0042.txt": "1" + YOLO[1:], "y/classes.txt": "dog\ncat\n"})
    export("coco-results", "r.json", {"y/0042.jpg": [FOUND]}, scanned=["y"])
    (item,) = json.loads(Path("r.json").read_text())
    assert (item["image_id"], item["category_id"]) == (42, 2)


# Folders of labels

DOG_CAT = "dog\r\ncat\r\n"


@pytest.mark.parametrize(
    ("files", "output", "scanned"),
    [
        ({"labels/classes.txt": DOG_CAT}, "labels", []),
        ({"mine/data.yaml": "names: [dog, cat]"}, "mine/labels/val", []),
        ({"ds/a.txt": YOLO, "ds/obj.names": DOG_CAT}, "out", ["ds"]),
        ({"ds/l.json": coco("a.jpg", others=1)}, "out", ["ds/l.json"]),
        ({"ds/l.json": coco("a.jpg"), "labels/classes.txt": DOG_CAT}, "labels", ["ds"]),
    ],
)
def test_yolo_numbers_follow_the_users(files, output, scanned):
    make(files)
    before = {name: Path(name).read_bytes() for name in files}
    export("yolo", output, scanned=scanned)
    assert Path(output, "a.txt").read_text() == "1 0.300000 0.350000 0.200000 0.300000 0.75\n"
    assert Path(output, "classes.txt").read_text().splitlines()[1] == "cat"
    assert before == {name: Path(name).read_bytes() for name in files}


def test_a_set_without_names_keeps_its_numbers():
    export("yolo", "out", {"ds/a.jpg": [FOUND._replace(label="3")]}, ["3"])
    assert Path("out/a.txt").read_text().startswith("3 ")


def test_a_class_that_the_users_list_lacks_is_refused_but_ours_grows():
    make({"labels/classes.txt": "dog\n"})
    with pytest.raises(InputError, match="has no class cat"):
        export("yolo", "labels")
    assert os.listdir("labels") == ["classes.txt"]
    export("yolo", "out", {"ds/b.jpg": [FOUND._replace(label="dog")]}, ["dog"])
    export("yolo", "out", {"ds/a.jpg": [FOUND]})
    assert boxes(load("out")) == {"ds/a.jpg": [(*CAT, "cat")], "ds/b.jpg": [(*CAT, "dog")]}


def test_the_users_empty_label_files_stay_empty_and_ours_do_not():
    make({"labels/a.txt": ""})
    export("yolo", "labels")
    export("yolo", "labels", {"ds/a.jpg": [FOUND], "ds/b.jpg": [FOUND]})
    assert not Path("labels/a.txt").read_text() and Path("labels/b.txt").read_text()


@pytest.mark.parametrize(("form", "suffix"), [("voc", "xml"), ("labelme", "json")])
def test_a_corrected_file_is_never_replaced(form, suffix):
    export(form, "ds")
    export(form, "ds", {"ds/a.jpg": [], "ds/b.jpg": [FOUND]})
    corrected = Path(f"ds/b.{suffix}").read_text().replace("cat", "dog")
    make({f"ds/b.{suffix}": corrected})
    with pytest.raises(InputError, match="will not be replaced"):
        export(form, "ds")
    assert boxes(load("ds")) == {"ds/a.jpg": [], "ds/b.jpg": [(*CAT, "dog")]}


def test_untouched_exports_give_way_to_the_truth():
    make({"ds/a.xml": voc(corners=(2, 2, 9, 9))})
    for form in "voc", "labelme", "yolo":
        export(form, f"ds/{form}")
    assert boxes(load("ds")) == {"ds/a.jpg": [(1, 1, 8, 8, "cat")]}


def test_voc_has_what_labelimg_reads():
    export("voc", "out", {"ds/a.jpg": [FOUND._replace(x=40.4, label="<&>")]})
    root = ElementTree.parse("out/a.xml").getroot()
    assert (root.findtext("filename"), root.findtext("object/name")) == ("a.jpg", "<&>")
    assert [int(corner.text) for corner in root.find("object/bndbox")] == [41, 21, 80, 50]
    assert (root.findtext("size/width"), root.findtext("object/difficult")) == ("200", "0")


@pytest.mark.parametrize("form", ["yolo", "voc", "labelme"])
def test_photos_of_one_name_keep_their_folders(form):
    make({"ds/cam2/a.jpg": None})
    export(form, "out", {"ds/a.jpg": [FOUND], "ds/cam2/a.jpg": [FOUND, FOUND]})
    assert {name: len(some) for name, some in boxes(load("out")).items()} == {
        "ds/a.jpg": 1,
        "ds/cam2/a.jpg": 2,
    }
    with pytest.raises(InputError, match="would share"):
        export(form, "other", {"ds/a.jpg": [], "ds/a.png": []})


# The commands

SCAN = "scan -m arrow=v1/detector.zarr.zip"


@pytest.fixture
def arrows(here):
    """A YOLO set whose second class is the arrow, with one photo in each part."""
    truth = load("arrows/test.tsv").photos
    for part, photo in zip(["train", "val"], truth, strict=False):
        width, height = peek(photo.name)[0]
        lines = [
            f"1 {(b.x + b.w / 2) / width} {(b.y + b.h / 2) / height} {b.w / width} {b.h / height}\n"
            for b in photo.boxes
        ]
        make({f"set/images/{part}/{part}.png": Path(photo.name).read_bytes()})
        make({f"set/labels/{part}/{part}.txt": "".join(lines)})
    make({"set/data.yaml": "train: /c/images/train\nval: /c/images/val\nnames: [dog, arrow]\n"})


@pytest.mark.parametrize(
    ("form", "output"),
    [
        ("csv", "f.csv"),
        ("coco", "f.json"),
        ("coco-results", "f.json"),
        ("yolo", "f"),
        ("voc", "f"),
        ("labelme", "f"),
    ],
)
def test_a_scan_of_a_data_set_measures_the_same_in_every_format(arrows, form, output):
    found = tk(f"{SCAN} set/data.yaml")
    assert {row["image"] for row in found.rows} == {os.path.normpath("set/images/val/val.png")}
    assert "took the val part" in found.err
    expected = tk("roc --truth set/data.yaml", stdin=found.out).figures["ap"]
    for _ in range(2):  # what it saves in the folder spoils nothing
        tk(f"{SCAN} set --format {form} -o set/{output}")
        assert tk(f"roc set/{output} --truth set").figures["ap"] == expected > 0.5
