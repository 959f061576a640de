"""Python takes what a program has at hand, and gives what the commands give."""

from pathlib import Path

import numpy as np
import pytest
import samples
from conftest import tk
from PIL import Image, ImageDraw

import texkit
from texkit import Box

pytestmark = pytest.mark.usefixtures("here")
DETECTOR, PHOTO = "v1/detector.zarr.zip", "arrows/test/00.png"


def test_every_kind_of_image_gives_the_rows_of_the_command():
    model, rgb = texkit.load(DETECTOR), np.array(Image.open(PHOTO))
    rows = tk(f"scan {DETECTOR} {PHOTO}").rows
    expected = texkit.scan(model, rgb)
    assert [box.confidence for box in expected] == [float(row["confidence"]) for row in rows]
    np.testing.assert_array_equal(expected.xywh, [[float(row[k]) for k in "xywh"] for row in rows])
    rgba = np.dstack([rgb, np.full(rgb.shape[:2], 255, np.uint8)])
    for image in PHOTO, Path(PHOTO), Image.open(PHOTO), rgba:
        assert texkit.scan(model, image) == expected
    assert (
        texkit.scan(model, rgb[..., ::-1], bgr=True)
        == expected
        != texkit.scan(model, rgb[..., ::-1])
    )
    assert (
        texkit.scan(model, [PHOTO, rgb])
        == texkit.scan(model, np.stack([rgb, rgb]))
        == [expected] * 2
    )
    folder = texkit.scan(model, "arrows/test")
    assert (len(folder), folder[0], Path(folder[0].image)) == (6, expected, Path(PHOTO))


def test_results_come_as_arrays_too():
    first, second = texkit.load(DETECTOR), texkit.load(DETECTOR)
    second.labels = ("sign",)
    found = texkit.scan([first, second], PHOTO)
    assert found.labels.tolist() == ["arrow", "sign"] * 2
    assert found.classes.tolist() == [0, 1] * 2
    np.testing.assert_allclose(found.xyxy[:, 2:] - found.xyxy[:, :2], found.xywh[:, 2:])
    assert found.scores.tolist() == [box.score for box in found] and (found.confidences > 0.9).all()
    none = texkit.scan(first, PHOTO, threshold={"arrow": 9})
    assert none == [] and none.xyxy.shape == (0, 4)


def test_python_and_the_command_train_the_same_model_from_the_same_boxes():
    rows = [line.split("\t") for line in Path("arrows/test.tsv").read_text().splitlines()[1:]]
    rows = [[f"arrows/{name}", *box, "ab"[k % 2]] for k, (name, *box, _) in enumerate(rows)]
    Path("two.tsv").write_text("\n".join(map("\t".join, [["image", *"xywh", "label"], *rows])))
    tk("train two.tsv --label a --no-colour --window 20x20 --seed 1 -o command.zarr.zip")
    options = {"label": "a", "colour": False, "window": np.array([20, 20]), "seed": np.int64(1)}
    boxes = [Box(*map(float, row[1:5]), label=row[5]) for row in rows]
    model = texkit.train(
        [r[0] for r in rows[::2]], zip(boxes[::2], boxes[1::2], strict=True), **options
    )
    assert model.history[0]["settings"]["objects"] == 6
    for trained in model, texkit.train("two.tsv", **options):
        texkit.save(trained, "python.zarr.zip")
        assert Path("python.zarr.zip").read_bytes() == Path("command.zarr.zip").read_bytes()


@pytest.mark.parametrize("dimming", [4, 8, 16])
def test_an_underexposed_photo_gives_the_same_objects(dimming):
    model = texkit.load(DETECTOR)
    for seed in range(3):
        photo = samples.scene(np.random.default_rng(seed))[0]
        dark = np.rint(photo / dimming).astype(np.uint8)
        dark[5, 5] = 255  # a hot pixel
        bright, found = (sorted(texkit.scan(model, image)) for image in (photo, dark))
        np.testing.assert_allclose([b[:4] for b in found], [b[:4] for b in bright], atol=3)
        assert min(box.score for box in found) > 1
    assert texkit.scan(model, np.full((99, 99), 3, np.uint8)) == []


def caps(rng, grey=False):
    """Red caps among green ones of the same brightness, on a grey belt."""
    image = Image.fromarray(rng.normal(150, 6, (160, 320)).astype(np.uint8)).convert("RGB")
    boxes = []
    for k, red in enumerate(rng.permutation(4) < 2):
        x, y = 80 * k + int(rng.integers(8, 40)), int(rng.integers(8, 120))
        ImageDraw.Draw(image).ellipse(
            (x, y, x + 27, y + 27), (170, 45, 45) if red else (35, 115, 45)
        )
        boxes += [(x, y, 28, 28)] * bool(red)
    return image.convert("L") if grey else image, boxes


def test_colour_is_used_where_it_tells_objects_apart_though_a_photo_is_grey():
    rng = np.random.default_rng(0)
    images, boxes = zip(*(caps(rng) for _ in range(8)), strict=True)
    model = texkit.train(images, boxes, backgrounds=["grass.png"], method="cascade", turns=1)
    figures = texkit.evaluate(model, *zip(*(caps(rng) for _ in range(5)), strict=True))
    assert model.colour and figures["f1@threshold"] == 1


def test_a_colour_cascade_leaves_grey_photos_to_its_grey_twin(trained):
    model, rng = texkit.load(trained), np.random.default_rng(5)
    images, boxes = zip(*(samples.scene(rng) for _ in range(8)), strict=True)
    greys = [Image.fromarray(image).convert("L") for image in images]
    assert model.colour and texkit.evaluate(model, greys, boxes)["f1@threshold"] > 0.9
    own = texkit.scan(model, greys[0].convert("RGB"), weak=True)
    assert own.scores.tolist() == texkit.scan(model.grey, greys[0], weak=True).scores.tolist()
