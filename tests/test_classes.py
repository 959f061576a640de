"""Several classes from end to end: training, scanning, counting, measuring and calibrating."""

import json
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest
import samples
from conftest import refused, tk
from PIL import Image, ImageOps
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import texkit
from texkit import Box
from texkit.geometry.boxes import Photo
from texkit.geometry.detections import Detections
from texkit.geometry.overlap import best_iou
from texkit.metrics.matching import Matcher
from texkit.models.labelled import LabelledPhoto, TrainingSet
from texkit.models.self_training import self_labelled
from texkit.show.curves import plot_precision
from texkit.workflows.evaluation import NOTHING, evaluate

HEADER = "image\tx\ty\tw\th\tlabel"


def two_classes(rng):
    """A sign that points left and one that points up, in either order."""
    image, boxes = samples.background(rng), []
    for k, label in enumerate(rng.permutation(["left", "up"]).tolist()):
        side = int(rng.integers(36, 60))
        box = (
            100 * k + int(rng.integers(4, 96 - side)),
            int(rng.integers(4, 146 - side)),
            side,
            side,
        )
        samples.paste_arrow(image, box, rng, angle=180 if label == "left" else 90)
        boxes.append(Box(*box, label=label))
    return image, boxes


@pytest.fixture(scope="module")
def signs(tmp_path_factory):
    """A data set with two parts, a photo with nothing on it, and a cascade for both classes."""
    folder, rng = tmp_path_factory.mktemp("signs"), np.random.default_rng(0)
    (folder / "set/images").mkdir(parents=True)
    for part, count in ("train", 14), ("test", 6):
        rows = [HEADER]
        for k in range(count):
            image, boxes = two_classes(rng)
            image.save(folder / f"set/images/{part}{k}.png")
            rows += ["\t".join(map(str, [f"images/{part}{k}.png", *b[:4], b.label])) for b in boxes]
        (folder / f"set/{part}.tsv").write_text("\n".join(rows))
    samples.background(rng).save(folder / "empty.png")
    with chdir(folder):
        notes = tk("train set --no-mirror --no-colour --copies 150 -o m.zarr").err
    return folder, notes


@pytest.fixture
def there(signs, workspace):
    for path in signs[0].iterdir():
        (workspace / path.name).symlink_to(path)


def test_training_says_what_it_read_and_what_to_expect_of_each_class(signs):
    assert "14 photos" in signs[1] and "left 14, up 14" in signs[1]
    assert all(f"{label}: threshold" in signs[1] for label in ("left", "up"))


def test_each_object_gets_one_label_and_the_right_one(there):
    result = tk(
        "roc --truth set --confusion c.tsv --plot p.png", stdin=tk("scan m.zarr set --all").raw
    )
    figures = result.figures
    assert min(figures[name] for name in ("ap/left", "ap/up", "f1@threshold")) > 0.9
    assert figures["objects"] == 12 and 0.5 < figures["ap@0.5:0.95"] < figures["ap"]
    assert "left\tleft\t6" in Path("c.tsv").read_text()
    assert texkit.evaluate(texkit.load("m.zarr"), "set") == pytest.approx(figures, abs=1e-6)


def test_counts_include_zeros(there):
    rows = tk("scan m.zarr set/images/test0.png empty.png --count").rows
    assert [(r["label"], r["count"]) for r in rows] == [
        ("left", "1"),
        ("up", "1"),
        ("left", "0"),
        ("up", "0"),
    ]


def test_limits_by_class_and_by_confidence(there):
    every = tk("scan m.zarr set --all").rows
    assert list(every[0])[-2:] == ["accept", "confidence"]

    def scores(rows):
        return [row["score"] for row in rows]

    for options, wanted in {
        "": lambda row: row["accept"] == "1",
        "--label up": lambda row: row["accept"] == "1" and row["label"] == "up",
        "--threshold up=9": lambda row: row["accept"] == "1" and row["label"] == "left",
        "--threshold -0.9 --threshold up=9": lambda row: (
            row["label"] == "left" and float(row["score"]) >= -0.9
        ),
        "--confidence 0.99": lambda row: float(row["confidence"]) >= 0.99,
        "--confidence left=0": lambda row: row["accept"] == "1" or row["label"] == "left",
    }.items():
        assert scores(tk(f"scan m.zarr set {options}").rows) == scores(filter(wanted, every)), (
            options
        )
    assert "left, up" in refused("scan m.zarr set --threshold down=1", status=2)
    assert "between 0 and 1" in refused("scan m.zarr set --confidence 80", status=2)


def test_whole_images_are_named_by_their_best_class(there):
    rows = tk("score m.zarr", stdin=tk("crop set/test.tsv --label up").raw).rows
    assert [row["label"] for row in rows] == ["up"] * 6


def test_the_photos_to_label_next_are_those_in_doubt(there):
    rng = np.random.default_rng(3)
    samples.paste_arrow(image := Image.open("empty.png"), (60, 40, 50, 50), rng, angle=135)
    image.save("between.png")
    rows = tk("scan m.zarr empty.png between.png set/images/test0.png --to-label 2").rows
    assert len(rows) == 2 and rows[0]["image"] == "between.png"


@pytest.mark.parametrize("figure", ["precision", "recall"])
def test_a_model_keeps_the_threshold_for_a_wanted_figure(there, figure):
    # Half of the signs lose their box, so that precision has to be bought with recall.
    rows = Path("set/test.tsv").read_text().replace("images/", "set/images/").splitlines()
    best = sorted(tk("scan m.zarr set").rows, key=lambda row: -float(row["score"]))
    ranked = ([row["image"] for row in best if row["label"] == label] for label in ("left", "up"))
    kept = {
        (own[k], label)
        for own, label in zip(ranked, ("left", "up"), strict=True)
        for k in (0, 1, -1)
    }
    rows[1:] = [r if (r.split()[0], r.split()[-1]) in kept else r.split()[0] for r in rows[1:]]
    Path("some.tsv").write_text("\n".join(rows))
    tk(f"calibrate m.zarr some.tsv --{figure} 0.99 -o new.zarr")
    figures = tk("roc --truth some.tsv", stdin=tk("scan new.zarr some.tsv").raw).figures
    other = {"precision": "recall", "recall": "precision"}[figure]
    assert figures[f"{figure}@threshold"] == 1 > figures[f"{other}@threshold"] > 0.2
    again = texkit.calibrate(texkit.load("m.zarr"), "some.tsv", **{figure: 0.99})
    assert again.calibration == texkit.load("new.zarr").calibration


def test_a_model_of_the_papers_gains_a_confidence_by_calibration(here):
    line = "scan {} arrows/test/00.png --confidence 0"
    assert "tk-calibrate" in refused(line.format("v1/rank-model.zarr.zip"), status=2)
    truth = f"{HEADER}\nportrait.png\t36\t33\t52\t52\tface\n"
    tk("calibrate v1/rank-model.zarr.zip -o m.zarr --iou 0.3", stdin=truth)
    chances = [float(row["confidence"]) for row in tk(line.format("m.zarr")).rows]
    assert chances == sorted(chances, reverse=True) and chances[0] > chances[-1]


def test_mistakes_are_listed_worst_first_and_drawn(here):
    a = "brick.png"
    Path("truth.tsv").write_text(
        f"{HEADER}\n{a}\t0\t0\t9\t9\tcat\n{a}\t20\t0\t9\t9\tdog\n{a}\t40\t0\t9\t9\tdog\n{a}\t60\t0\t9\t9\tcat\n"
    )
    rows = [(0, "cat", 1, 0.9), (20, "cat", 1, 0.8), (40, "dog", 0, 0.3), (80, "dog", 1, 0.6)]
    found = f"{HEADER}\tscore\taccept\tconfidence\n" + "".join(
        f"{a}\t{x}\t0\t9\t9\t{label}\t{p}\t{accept}\t{p}\n" for x, label, accept, p in rows
    )
    figures = tk("roc --truth truth.tsv --mistakes m.tsv --confusion c.csv", stdin=found).figures
    listed = [line.split("\t") for line in Path("m.tsv").read_text().splitlines()[1:]]
    assert [(row[1], row[7]) for row in listed] == [
        ("60", "missed"), ("20", "wrong label: dog"), ("40", "missed"), ("80", "false"),
    ]  # fmt: skip
    assert (figures["precision@threshold/cat"], figures["recall@threshold/dog"]) == (0.5, 0)
    assert "dog,cat,1" in Path("c.csv").read_text("utf-8-sig")
    tk("show m.tsv -o wrong")
    assert len(list(Path("wrong").glob("*.png"))) == 1


def test_the_plot_has_a_curve_for_each_class_and_the_confusion_matrix():
    truth = [Photo("a", [Box(0, 0, 9, 9, label="cat"), Box(20, 0, 9, 9, label="dog")])]
    found = [
        Photo(
            "a", [Box(0, 0, 9, 9, 1, "cat"), Box(20, 0, 9, 9, 2, "cat"), Box(50, 0, 9, 9, 1, "dog")]
        )
    ]
    result = evaluate(found, truth)
    curves, matrix = plot_precision(result.curves, confusion=result.confusion()).axes
    assert curves.lines[0].get_xydata().tolist() == [[0, 1], [0, 0], [1, 0.5]]
    assert [label.get_text() for label in matrix.get_yticklabels()] == ["cat", "dog", NOTHING]
    assert matrix.images[0].get_array().tolist() == [[1, 0, 0], [1, 0, 0], [0, 1, 0]]


@pytest.mark.parametrize("seed", range(3))
def test_all_classes_and_ious_agree_with_pycocotools(seed):
    rng, truth, results = np.random.default_rng(seed), [], []
    for image in range(6):
        for box in rng.uniform((0, 0, 20, 20), (80, 80, 50, 50), (6, 4)):
            item = {"image_id": image, "category_id": int(rng.integers(1, 4))}
            crowd = int(rng.random() < 0.15)
            truth.append(
                item | {"id": len(truth) + 1, "bbox": box.tolist(), "area": 1, "iscrowd": crowd}
            )
            for _ in range(2):
                guess = {
                    "bbox": (box + rng.normal(0, 2.5, 4)).clip(1).tolist(),
                    "score": rng.random(),
                }
                results.append(item | guess | ({"category_id": 2} if rng.random() < 0.2 else {}))
    images = [{"id": k, "file_name": f"{k}.png"} for k in range(6)]
    categories = [{"id": k, "name": name} for k, name in enumerate("abc", 1)]
    whole = {"info": {}, "images": images, "annotations": truth, "categories": categories}
    Path("truth.json").write_text(json.dumps(whole))
    Path("found.json").write_text(json.dumps(results))
    coco = COCO("truth.json")
    judge = COCOeval(coco, coco.loadRes("found.json"), "bbox")
    judge.params.recThrs = np.linspace(0, 1, 10001)  # so many points make it the all-point AP
    judge.params.areaRng, judge.params.maxDets = judge.params.areaRng[:1], [100]
    judge.evaluate()
    judge.accumulate()
    aps = judge.eval["precision"][..., 0, 0].mean(1)
    expected = {"ap": aps[0].mean(), "ap@0.5:0.95": aps.mean()}
    expected |= {f"ap/{name}": aps[0, k] for k, name in enumerate("abc")}
    figures = tk("roc found.json --truth truth.json").figures
    assert {name: figures[name] for name in expected} == pytest.approx(expected, abs=3e-4)


def test_self_labelling_takes_what_is_clear_and_ignores_what_is_not(there):
    model, rng = texkit.load("m.zarr"), np.random.default_rng(7)
    image, boxes = two_classes(rng)
    image = ImageOps.expand(image, (0, 0, 100, 0), "grey")
    samples.paste_arrow(image, (225, 50, 50, 50), rng, angle=135)  # of neither class
    truth = Detections.from_boxes(boxes, model.labels)
    photos = [LabelledPhoto(np.array(i).view, i.size) for i in (image, Image.open("empty.png"))]
    data = TrainingSet(model.labels, [LabelledPhoto(photos[0].read, image.size, truth)])
    (photo,) = self_labelled(model, data, photos)
    claims = Matcher.of(photo.objects, truth, truth[:0]).claims(0.7)
    assert sorted(claims) == [0, 1]
    assert best_iou(Detections.of((250, 75), 50), photo.ignored)[0] > 0.5


def test_unlabelled_photos_join_the_training_set(there):
    Path("few.tsv").write_text(
        "\n".join(
            Path("set/train.tsv").read_text().replace("images/", "set/images/").splitlines()[:7]
        )
    )
    options = "--no-mirror --no-colour --copies 100 --label up"
    notes = tk(f"train few.tsv --unlabelled set/train.tsv {options} -o more.zarr").err
    assert "of the 11 other photos" in notes
    assert texkit.load("more.zarr").history[0]["settings"]["objects"] >= 9
