"""Slips that users make, and pipes that they invent: the right result, or nothing lost."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import samples
import zarr
from conftest import refused, tk
from PIL import Image

import texkit
from texkit import Box
from texkit.io.sources import Source
from texkit.metrics.calibration import Calibration
from texkit.workflows import gathering

pytestmark = pytest.mark.usefixtures("here")

DETECTOR = "v1/detector.zarr.zip"
HEADER = "image\tx\ty\tw\th"


def places(result):
    return np.array([[float(row[key]) for key in "xywh"] for row in result.rows])


def test_boxes_on_resized_patches_refer_to_the_named_photo():
    direct = tk(f"scan {DETECTOR} arrows/test/00.png")
    resized = tk(f"scan {DETECTOR}", stdin=tk("crop arrows/test/00.png --size 400x300").raw)
    assert {row["image"] for row in resized.rows} == {"arrows/test/00.png"}
    np.testing.assert_allclose(np.sort(places(resized), 0), np.sort(places(direct), 0), atol=5)


def test_the_name_of_a_patch_reads_as_that_patch():
    Path("b.tsv").write_text(
        f"{HEADER}\tangle\nbrick.png\t5\t8.5\t40\t30\t0\nbrick.png\t20\t20\t40\t30\t25\n"
    )
    line = "score v1/rank-model.zarr.zip"
    tk(line, "-o", "deep/scores.tsv", stdin=tk("crop b.tsv --size 25x25").raw)
    assert "../brick.png#xywh=20,20,40,30&angle=25" in Path("deep/scores.tsv").read_text()
    tk(line, "deep/scores.tsv", "-o", "deep/again.tsv")
    assert Path("deep/again.tsv").read_text() == Path("deep/scores.tsv").read_text()
    tk("show deep/scores.tsv -o sheet.png")


def test_boxes_in_any_format_name_the_photos_to_scan():
    Path("set").mkdir()
    shutil.copy("arrows/test/00.png", "set")
    expected = tk(f"scan {DETECTOR} set").out
    coco = {
        "images": [{"id": 0, "file_name": "00.png"}],
        "annotations": [{"image_id": 0, "bbox": [1, 2, 30, 40]}] * 5000,  # one very long line
    }
    Path("set/labels.json").write_text(json.dumps(coco))
    Path("titled.tsv").write_text("My scores\nimage\tscore\nset/00.png\t1\n")
    for listing in "set/labels.json", "titled.tsv":
        assert tk(f"scan {DETECTOR} {listing}").out == expected
    assert "names\t5000" in tk("info", stdin=tk("crop set --size 2x2").raw).out
    shutil.copy("set/labels.json", "set/test.json")
    assert "set/labels.json (coco); set/test.json (coco)" in refused("crop set")


@pytest.mark.parametrize("first", ["{a1}.png", "trip.day 2"])
def test_a_list_is_not_taken_for_boxes(first):
    shutil.copy("brick.png", "{a1}.png")
    Path("trip.day 2").mkdir()
    assert tk(f"score {DETECTOR}", stdin=f"{first}\nbrick.png\n").rows[-1]["image"] == "brick.png"


def test_text_replaces_no_model_and_no_true_boxes():
    shutil.copy(DETECTOR, "model.zip")
    Path("truth.tsv").write_text(f"{HEADER}\nbrick.png\t1\t1\t9\t9\n")
    Path("labels").mkdir()
    Path("labels/brick.txt").write_text("0 0.5 0.5 0.1 0.1\n")
    for line in (
        "score model.zip brick.png -o model.zip",
        "scan model.zip truth.tsv -o truth.tsv",
        "roc found.tsv --truth truth.tsv -o truth.tsv",
        "scan model.zip brick.png --format yolo -o labels",
    ):
        assert "not be replaced" in refused(line)
    for _ in range(2):
        tk("scan model.zip arrows/test/00.png --format yolo -o found")


def test_a_drawing_does_not_replace_a_photo_of_the_same_stem():
    Path("mine").mkdir()
    Image.open("brick.png").save("mine/a.jpg")
    shutil.copy("grass.png", "mine/a.png")
    assert "not be replaced" in refused("show -o mine", stdin=f"{HEADER}\nmine/a.jpg\t1\t1\t9\t9\n")


def test_a_store_does_not_replace_other_zarr_data():
    with zarr.storage.ZipStore("mine.zip", mode="w") as store:
        zarr.create_group(store)
    assert "not be replaced" in refused("crop faces-few -o mine.zip")


@pytest.mark.parametrize(
    ("kind", "array"),
    [("detector", "fine/starts"), ("detector", "trees/tests"), ("rank-model", "specs")],
)
def test_a_model_with_an_index_out_of_range_is_refused(kind, array):
    zipfile.ZipFile(f"v1/{kind}.zarr.zip").extractall("m.zarr")
    values = zarr.open_array("m.zarr", path=array)
    values[..., -1] = 60_000
    assert "damaged" in refused("score m.zarr faces-few")


def test_detections_of_one_class_do_not_count_for_another():
    Path("truth.tsv").write_text(
        f"{HEADER}\tlabel\na.png\t0\t0\t9\t9\tcat\na.png\t20\t0\t9\t9\tdog\n"
    )
    found = f"{HEADER}\tscore\tlabel\na.png\t0\t0\t9\t9\t2\tdog\na.png\t20\t0\t9\t9\t1\tdog\n"
    assert tk("roc --truth truth.tsv --label cat", stdin=found).figures["ap"] == 0
    assert tk("roc --truth truth.tsv", stdin=found).figures["ap"] == 0.5


def test_json_lines_take_numbers_for_flags_and_labels_and_keys_in_any_order():
    box = {"image": "a.png", "x": 0, "y": 0, "w": 9, "h": 9, "label": 1, "score": 1}
    rows = box | {"ignore": 0}, box | {"x": 50, "difficult": True}
    Path("b.jsonl").write_text("".join(json.dumps(row, sort_keys=True) + "\n" for row in rows))
    figures = tk("roc b.jsonl --truth b.jsonl --label 1").figures
    assert (figures["ap"], figures["objects"]) == (1, 1)


def test_skip_bad_reaches_into_a_yolo_set():
    Path("set").mkdir()
    shutil.copy("brick.png", "set/a.png")
    Path("set/b.png").touch()
    for stem in "ab":
        Path(f"set/{stem}.txt").write_text("0 0.5 0.5 0.2 0.2\n")
    assert "b.png" in refused("crop set")
    assert "skipped 1 of 2" in tk("crop set --skip-bad").err


def test_skip_bad_counts_empty_and_cut_off_images_together():
    Path("empty.png").touch()
    Image.open("brick.png").save("cut.jpg")
    Path("cut.jpg").write_bytes(Path("cut.jpg").read_bytes()[:900])
    notes = tk("crop empty.png cut.jpg brick.png --skip-bad").err.splitlines()
    assert len(notes) == 3 and notes[-1].endswith("skipped 2 of 3 images")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems forbid such names")
def test_a_name_that_is_not_utf8_is_named():
    Path("old").mkdir()
    shutil.copy("brick.png", os.fsdecode(b"old/caf\xe9.png"))
    for line in f"scan {DETECTOR} old", "show old -o sheet.png":
        assert "not valid UTF-8" in refused(line)


def test_rows_come_out_while_the_list_is_still_open():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(["tk-scan", "-j2", DETECTOR], **pipes) as scan:
        print("arrows/test/00.png", file=scan.stdin, flush=True)
        assert scan.stdout.readline().startswith(HEADER)
        assert scan.stdout.readline().startswith("arrows/test/00.png")
        print("missing.png", file=scan.stdin, flush=True)
        assert scan.wait() == 1


def test_the_api_names_the_usual_slips():
    model, photo = texkit.load(DETECTOR), texkit.read("arrows/test/00.png")
    for slip in (
        lambda: texkit.score(model, photo),
        lambda: texkit.scan(DETECTOR, photo),
        lambda: texkit.scan(model, photo, rotate=-20),
        lambda: texkit.train([photo], [photo]),
        lambda: texkit.train([photo], [[(1, 2, 3)]]),
        lambda: texkit.train([photo], [[(1, 2, 3, np.nan)]]),
        lambda: texkit.train([photo], window="24x24"),
    ):
        with pytest.raises(texkit.InputError):
            slip()


def test_turned_true_boxes_are_searched_for_and_match_their_upright_envelopes():
    rng, rows = np.random.default_rng(0), [f"{HEADER}\tangle"]
    for k, angle in enumerate(range(-80, 81, 20)):
        pixels, boxes = samples.scene(rng, angle=angle)
        Image.fromarray(pixels).save(f"{k}.png")
        rows += ["\t".join(map(str, [f"{k}.png", *box, angle])) for box in boxes]
    Path("turned.tsv").write_text("\n".join(rows))
    tk("train turned.tsv --no-mirror --no-colour --copies 60 -o m.zarr")
    found = tk("scan m.zarr turned.tsv")
    assert "angle" in found.rows[0]
    assert tk("roc --truth turned.tsv", stdin=found.raw).figures["ap"] > 0.9
    Path("bar.tsv").write_text(f"{HEADER}\tangle\n0.png\t0\t40\t90\t10\t90\n")
    upright = f"{HEADER}\tscore\n0.png\t40\t0\t10\t90\t1\n"
    assert tk("roc --truth bar.tsv", stdin=upright).figures["ap"] == 1


def test_real_objects_are_not_learned_as_background_nor_weak_boxes_as_objects():
    photo, labels = Source("arrows/test/00.png"), ("a", "b")
    rows = [("a", "false"), ("b", "missed"), ("a", "wrong label: b"), ("other", "")]
    boxes = [
        Box(10 * k, 0, 9, 9, label=label, error=error) for k, (label, error) in enumerate(rows)
    ]
    (false,) = gathering.gather_mistakes(gathering.Pictures([(photo, boxes)]), labels, False).photos
    assert (false.objects.low[:, 0].tolist(), false.objects.classes.tolist()) == ([0, 30], [0, 2])
    boxes = [Box(0, 0, 9, 9, accept=True), Box(20, 0, 9, 9, accept=False)]
    twice = [Source("./arrows/test/00.png")]
    (only,) = gathering.gather(gathering.Pictures([(photo, boxes)]), ("",), twice).photos
    assert (len(only.objects), len(only.ignored)) == (1, 1)


def test_flat_photos_make_a_model_that_opens():
    flat = np.full((90, 90), 150, np.uint8)
    texkit.save(texkit.train([flat] * 3, [[(10, 10, 30, 30)]] * 3, method="cascade"), "m.zarr")
    assert np.isfinite(texkit.score(texkit.load("m.zarr"), [flat])).all()


def test_a_calibrated_model_of_good_samples_keeps_its_threshold():
    model = texkit.load(Path(__file__).parent / "golden/normal-model.zarr.zip")
    heat = -texkit.inspect(model, "portrait.png").score
    lenient = replace(model, calibration=Calibration((float(heat) + 1,), (0.0,), 1.0))
    texkit.save(lenient, "m.zarr")
    assert texkit.scan(model, "portrait.png") and not texkit.scan(lenient, "portrait.png")
    assert texkit.inspect(lenient, "portrait.png").accept
    assert tk("score m.zarr portrait.png").rows[0]["accept"] == "1"
