"""Lists, tables and annotation formats as people save them."""

import io
import json
import os
from pathlib import Path

import pytest
from conftest import refused, tk
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from PIL import Image

from texkit.base.errors import InputError
from texkit.geometry.boxes import Box, Photo
from texkit.io.datasets import holds_boxes, read_dataset
from texkit.io.export import write_boxes
from texkit.io.inputs import Input
from texkit.io.tables import TableWriter, read_list

CLEAN = "image\tx\ty\tw\th\tlabel\nimages/a.png\t10.5\t20\t30\t40\tcat\nimages/b.png\t\t\t\t\t\n"
reusing_the_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.fixture(autouse=True)
def photos(workspace):
    os.makedirs("set/images")
    for name in "ab":
        Image.new("L", (200, 100)).save(f"set/images/{name}.png")


def save(name, text):
    path = Path("set", name)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return str(path)


def read(path):
    assert holds_boxes(Input(path, "boxes"))
    return {Path(p.name).as_posix(): p.boxes for p in read_dataset([Input(path, "boxes")]).photos}


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", " \r\n\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("/", "\\"),
        CLEAN.replace("\t", ", "),
        CLEAN.replace("\t", ";").replace("10.5", "10,5"),
        "My labels;;\n;;\n" + CLEAN.replace("\t", ";").replace("image;x;y", "Image;X;Y"),
        'LABEL,h,w,y,x,note,"image"\n"cat",40,30,20,"10,5","a, b",images/a.png\n,,,,,,images/b.png',
        CLEAN.replace("images/b.png\t\t\t\t\t", "h\tw\ty\tx\timage\n\t\t\t\timages/b.png"),
        CLEAN.replace("images/", "set/images/"),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(text):
    assert read(save("t.csv", text)) == {
        "set/images/a.png": [Box(10.5, 20, 30, 40, label="cat")],
        "set/images/b.png": [],
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("10.5", "1,050"), "line 2: x is 1,050"),
        (CLEAN.replace("\t", ",").replace("10.5", "10,5"), "line 2: 7 values under 6 columns"),
        (CLEAN.replace("\t20\t", "\t\t"), "line 2: y is ''"),
        (CLEAN.replace("10.5", "nan"), "NaN"),
        (CLEAN.replace("label", "x"), "two columns are named x"),
        (CLEAN.replace("10.5\t20", "10,5\t1.200"), "mix points and commas"),
        (CLEAN + "Total\t10.5\t20\t30\t40\n", "line 4: a row of totals"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("<annotation><object>", "cannot be read"),
        ('{"annotations": []}', "cannot be read as boxes"),
    ],
)
def test_what_cannot_be_read_for_certain_is_named(text, cause):
    assert cause in refused("crop --size 4x4", save("t.csv", text))


def test_a_list_reads_the_same_however_it_was_saved():
    path = save("list.txt", '\ufeffimages\\a.png  \r\n\r\n"images/b.png"\r\n')
    assert [Path(p).as_posix() for p in read_list(Input(path, ""))] == [
        "set/images/a.png",
        "set/images/b.png",
    ]


def test_a_path_that_could_be_two_files_is_an_error():
    os.mkdir("images")
    Image.new("L", (9, 9)).save("images/a.png")
    with pytest.raises(InputError, match="could be"):
        read(save("t.tsv", CLEAN))


def annotate(form, boxes):
    """Write (x, y, w, h, ignore) boxes on a.png in a format. Returns what to name."""
    if form == "voc":
        items = (
            f"<object><name>cat</name><difficult>{int(i)}</difficult>"
            f"<bndbox><xmin>{x + 1}</xmin><ymin>{y + 1}</ymin>"
            f"<xmax>{x + w}</xmax><ymax>{y + h}</ymax></bndbox></object>"
            for x, y, w, h, i in boxes
        )
        save(
            "Annotations/a.xml",
            f"<annotation><filename>stale.png</filename>{''.join(items)}</annotation>",
        )
        return "set/Annotations"
    if form == "dlib":
        items = (
            f"<box left='{x}' top='{y}' width='{w}' height='{h}' ignore='{int(i)}'>"
            "<label>cat</label></box>"
            for x, y, w, h, i in boxes
        )
        return save(
            "d.xml",
            "<?xml version='1.0'?><dataset><images><image file='images/a.png'>"
            f"{''.join(items)}</image></images></dataset>",
        )
    if form == "coco":
        items = [
            {"image_id": 7, "category_id": 3, "bbox": box, "iscrowd": int(i)} for *box, i in boxes
        ]
        return save(
            "c.json",
            json.dumps(
                {
                    "images": [{"id": 7, "file_name": "a.png"}],
                    "annotations": items,
                    "categories": [{"id": 3, "name": "cat"}],
                }
            ),
        )
    if form == "yolo":
        save(
            "labels/a.txt",
            "".join(
                f"1 {(x + w / 2) / 200} {(y + h / 2) / 100} {w / 200} {h / 100}\r\n"
                for x, y, w, h, _ in boxes
            ),
        )
        return save("data.yaml", "train: /stale/train\nnames: [dog, cat]\n")
    if form == "opencv":
        return save(
            "info.dat",
            f"images/a.png  {len(boxes)}  " + "  ".join(" ".join(map(str, b[:4])) for b in boxes),
        )
    rows = (f"a.png,200,100,cat,{x + 1},{y + 1},{x + w},{y + h}\n" for x, y, w, h, _ in boxes)
    return save(
        "train_labels.csv", "filename,width,height,class,xmin,ymin,xmax,ymax\n" + "".join(rows)
    )


# A corner at -1 is VOC's 0, which says that the file counts from 0.
box_lists = st.lists(
    st.tuples(
        *[st.integers(-9, 80).filter(lambda v: v != -1)] * 2,
        *[st.integers(1, 90)] * 2,
        st.booleans(),
    ),
    min_size=1,
    max_size=4,
)


@pytest.mark.parametrize("form", ["voc", "dlib", "coco", "yolo", "opencv", "tensorflow"])
@reusing_the_folder
@given(box_lists)
def test_every_format_gives_the_same_boxes(form, boxes):
    found = read(annotate(form, boxes))["set/images/a.png"]
    assert [box[:4] for box in found] == [pytest.approx(box[:4], abs=1e-9) for box in boxes]
    assert {box.label for box in found} == {"" if form == "opencv" else "cat"}
    assert [box.ignore for box in found] == [
        box[4] and form in ("voc", "dlib", "coco") for box in boxes
    ]


@pytest.mark.parametrize("folder", ["set", "set/labels", "set/images"])
def test_a_yolo_folder_takes_its_names_from_above_and_keeps_empty_photos(folder):
    annotate("yolo", [(1, 2, 3, 4, False)])
    found = read(folder)
    assert found["set/images/a.png"][0].label == "cat" and found["set/images/b.png"] == []


texts = st.text(st.sampled_from("ab=+-@'\"\t\n ,;é$[]"), min_size=1, max_size=6).filter(
    lambda s: s == s.strip()
)


@pytest.mark.parametrize("form", ["tsv", "csv", "jsonl", "coco"])
@reusing_the_folder
@given(texts, texts)
@example("=A1", "=A1")
@example("'=", "'=")
def test_any_name_and_label_survive_a_round_trip(form, name, label):
    photo = Photo(f"{name}.png", [Box(-1.5, 2, 3, 4, 0.25, label)], size=(9, 9))
    write_boxes([photo], form, "out", ["image", "x", "y", "w", "h", "score", "label"], [label])
    assert read("out") == {photo.name: photo.boxes}


def test_users_text_is_no_formula_mathematics_or_markup():
    TableWriter(out := io.StringIO(), ["image", "label"]).write([["=A1.png", "=A1"]])
    assert out.getvalue().splitlines()[1] == "./=A1.png\t'=A1"
    path = save(
        "t.tsv", "image\tx\ty\tw\th\tscore\tlabel\nimages/a.png\t1\t1\t9\t9\t1\t$\\bad$ [red]\n"
    )
    tk("roc --plot p.svg --label", "$\\bad$ [red]", path, "--truth", path)
    assert "[red]" in refused("crop --label x", path)


def test_boxes_that_leave_the_image_are_used_and_empty_ones_are_named():
    rows = [
        "-5\t-5.5\t20\t20\t",
        "190\t90\t30\t30\t",
        "5\t5\t0\t9\t",
        "300\t5\t9\t9\t",
        "1\t1\t9\t9\t1",
    ]
    result = tk(
        "crop --size 8x8",
        save(
            "t.tsv", "image\tx\ty\tw\th\tignore\n" + "".join(f"images/a.png\t{r}\n" for r in rows)
        ),
    )
    assert (
        "5 5 0 9, which has no area" in result.err and "300 5 9 9, which lies outside" in result.err
    )
    assert "2x8x8" in tk("info", stdin=result.raw).out


def test_several_labels_must_be_chosen_from():
    path = save("t.tsv", CLEAN + "images/a.png\t1\t1\t9\t9\tdog\n")
    for line in "crop", "crop --label cow":
        assert "cat, dog" in refused(line, path)


def test_random_windows_avoid_the_boxes():
    path = save("t.tsv", "image\tx\ty\tw\th\nimages/a.png\t0\t0\t100\t100\n")
    names = tk("info --dump", stdin=tk("crop --random 50 --size 10x10", path).raw).out
    places = [
        [int(v) for v in line.split("=")[1].split(",")]
        for line in names.splitlines()
        if "#xywh" in line
    ]
    assert len(places) == 50 and all(x + 0.1 * w >= 100 for x, _, w, _ in places)


@pytest.mark.parametrize(
    "spelling", ["set/images/a.png", "./set/images/a.png", "{}/set/images/a.png"]
)
def test_detections_match_the_truth_however_the_path_is_spelled(spelling):
    rows = [
        f"{spelling.format(os.getcwd())}\t10\t20\t30\t40\t1",
        "set/images/b.png\t1\t1\t9\t9\t2",
        "c.png\t1\t1\t9\t9\t0",
    ]
    result = tk(
        "roc --truth", save("t.tsv", CLEAN), stdin="\n".join(["image\tx\ty\tw\th\tscore", *rows])
    )
    assert (result.figures["ap"], result.figures["unlisted"]) == (
        0.5,
        1,
    ) and "1 detections" in result.err


def test_roc_names_what_it_cannot_measure():
    assert "no photo is in both" in refused(
        "roc --truth",
        save("t.tsv", CLEAN),
        stdin="image\tx\ty\tw\th\tscore\nz.png\t1\t1\t9\t9\t1\n",
    )
    good = save("good.tsv", "image\tscore\na\t1\n")
    assert "line 2: score is NaN" in refused("roc", good, save("nan.tsv", "image\tscore\na\tnan\n"))
    assert "both classes" in refused("roc", good, save("none.tsv", "image\tscore\n"))
