"""No output takes the place of an input, of another output, or of anything else of the user's."""

import json
import ntpath
import os
import shutil
import zipfile
from pathlib import Path

import pytest
from conftest import refused, tk
from PIL import Image

import texkit
from texkit.io import atomic, guard, inputs

pytestmark = pytest.mark.usefixtures("here")
DETECTOR = "v1/detector.zarr.zip"
HEADER = "image\tx\ty\tw\th"
VOC = """<annotation><filename>a.jpg</filename><object><name>arrow</name>
<bndbox><xmin>5</xmin><ymin>5</ymin><xmax>40</xmax><ymax>40</ymax></bndbox></object></annotation>"""


def contents():
    files = (Path(folder, name) for folder, _, names in os.walk(".") for name in names)
    return {path: path.read_bytes() for path in files}


def pictures(folder):
    return sorted(name for name in os.listdir(folder) if not name.startswith("."))


@pytest.fixture
def belongings(here):
    for folder in "v", "c", "p":
        os.mkdir(folder)
        Image.open("arrows/test/00.png").save(f"{folder}/a.jpg")
    shutil.copy("grass.png", "p/a.png")
    Path("v/a.xml").write_text(VOC)
    box = {"image_id": 1, "category_id": 1, "bbox": [5, 5, 30, 30]}
    coco = {"images": [{"id": 1, "file_name": "a.jpg"}], "annotations": [box]}
    Path("c/truth.json").write_text(json.dumps(coco))
    Path("found.tsv").write_text(f"{HEADER}\tscore\nv/a.jpg\t5\t5\t35\t35\t1\n")
    Path("on-p.tsv").write_text(f"{HEADER}\np/a.jpg\t5\t5\t35\t35\n")
    Path("list.txt").write_text("v/a.jpg\n")
    os.symlink("list.txt", "link.txt")
    Path("db.csv").write_text("PK,name\n1,bolt\n")
    for name in "m.zarr", "noted.zarr":
        zipfile.ZipFile(DETECTOR).extractall(name)
    Path("noted.zarr/dense/notes.txt").write_text("trained on Monday's parts")
    tk("crop faces-few -o patches.zarr")
    tk("crop faces-few -o crops")


@pytest.mark.parametrize(
    "line",
    [
        "scan m.zarr c -o c/truth.json",
        "scan m.zarr list.txt -o link.txt",
        "score m.zarr list.txt -o v/../list.txt",
        "roc found.tsv --truth v -o v/a.xml",
        "roc found.tsv --truth v --plot v/a.jpg",
        "roc found.tsv --truth v --curve found.tsv",
        "show on-p.tsv -o p",
        "show on-p.tsv -o c/a.jpg",
        "show m.zarr -o p/a.png",
        "show crops -o crops/00.png",
        "synth brick.png -o p/a.png",
        "crop crops -o crops",
        "crop crops/00.png#xywh=1,1,9,9 -o crops",
        "crop faces-few -o db.csv",
        "crop faces-few -o m.zarr/crops",
        "info patches.zarr -o m.zarr/zarr.json",
        "info m.zarr -o m.zarr/dense/zarr.json",
        "pyramid faces-few -o m.zarr/dense",
        "pyramid faces-few -o noted.zarr",
        "pyramid faces-few -o db.csv",
        "pyramid patches.zarr -o patches.zarr",
    ],
)
def test_nothing_of_the_users_is_replaced(belongings, line):
    before = contents()
    assert "not be replaced" in refused(line, "-q")
    assert contents() == before


def test_two_outputs_may_not_share_a_file(belongings):
    for options in "--plot a.png -o ./a.png", "--curve a.tsv -o a.tsv":
        assert "two outputs" in refused(f"roc found.tsv --truth v {options}", status=2)
    assert not list(Path().glob("a.*"))
    tk("roc found.tsv --truth v --curve", os.devnull, "-o", os.devnull)


def test_the_guard_holds_for_a_tool_that_tells_it_nothing():
    Path("early.txt").write_text("mine")
    Path("late.txt").write_text("mine")
    with guard.run():
        inputs.Input("early.txt", "a list")
        with pytest.raises(texkit.InputError), atomic.new_text("early.txt"):
            pass
        with pytest.raises(texkit.InputError), atomic.new_text("late.txt"):
            inputs.Input("late.txt", "a list")
    assert Path("early.txt").read_text() == Path("late.txt").read_text() == "mine"


def test_reruns_updates_and_saving_a_loaded_model_are_allowed(belongings):
    zipfile.ZipFile("v1/texture-model.zarr.zip").extractall("t.zarr")
    tk("pyramid faces-few --scales 2 -o more.zarr")
    Path("more.zarr/.DS_Store").touch()
    Path("cut.zarr.zip").write_bytes(tk("crop faces-few").raw[:99])
    for line in 2 * [
        "prune --update t.zarr --pos more.zarr -o t.zarr",
        "pyramid faces-few --scales 2 -o more.zarr",
        "crop faces-few -o cut.zarr.zip",
        "scan m.zarr p -o p/found.tsv",
        *(f"roc found.tsv --truth v --plot a.{suffix}" for suffix in ("png", "jpg", "svg", "pdf")),
    ]:
        tk(line)
    assert tk("info t.zarr").out.count("update=true") == 2
    texkit.save(texkit.load("m.zarr"), "m.zarr")


@pytest.mark.parametrize("tool", ["show", "crop"])
def test_a_second_run_leaves_its_own_pictures_and_other_peoples(tool):
    def run(*names):
        tk(tool, "-o", "out", stdin=HEADER + "".join(f"\n{n}.png\t5\t5\t9\t9" for n in names))

    tail = "_5_5_9_9.png" if tool == "crop" else ".png"
    run("brick", "grass", "gravel")
    shutil.copy(f"out/brick{tail}", "out/kept.png")
    Image.open(f"out/gravel{tail}").rotate(90).save(f"out/gravel{tail}")  # edited
    Path("out/notes.txt").touch()
    run("grass", "portrait")
    assert pictures("out") == [
        f"grass{tail}",
        f"gravel{tail}",
        "kept.png",
        "notes.txt",
        f"portrait{tail}",
    ]


def test_a_run_that_fails_leaves_the_earlier_pictures():
    tk("crop faces-few -o out")
    Image.open("brick.png").save("cut.jpg")
    Path("cut.jpg").write_bytes(Path("cut.jpg").read_bytes()[:900])
    before = contents()
    for folder in "out", "new":
        assert "cut.jpg" in refused("crop others-few brick.png cut.jpg -j1 -o", folder)
    assert contents() == before and not Path("new").exists()


def test_a_run_with_no_boxes_clears_the_earlier_pictures():
    tk("show arrows/test.tsv -o out")
    tk("show -o out", stdin=f"{HEADER}\n")
    assert os.listdir("out") == []


def test_a_path_on_another_drive_is_written_in_full(monkeypatch):
    relative = ntpath.relpath
    monkeypatch.setattr(os.path, "relpath", lambda path, start: relative("C:/photos", "D:/out"))
    rebase = inputs.rebaser("out/found.tsv")
    assert rebase("photos/a.jpg") == os.path.realpath("photos/a.jpg")
