"""Inspection from end to end, on cloth and parts that are drawn here."""

import json
import pickle
import re
import shutil
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest
import zarr
from conftest import GOLDEN, attempt, refused, tk
from PIL import Image, ImageDraw
from skimage import data as pictures
from test_frames import encode

import texkit
from texkit.base import parallel
from texkit.geometry.warp import Mipmap
from texkit.io import weights
from texkit.models.normal import views
from texkit.models.normal.framing import Framing, Glance
from texkit.workflows import inspection

KNOT = 70, 40  # x and y of the defect in bad/knot.png


def cloth(seed, size=(112, 96), exposure=1.0):
    rng = np.random.default_rng(seed)
    y, x = np.mgrid[: size[1], : size[0]] + rng.uniform(0, 99, (2, 1, 1))
    weave = 120 + 25 * np.sin(1.1 * x + 0.4 * y) + 15 * np.sin(0.9 * y) + rng.normal(0, 5, x.shape)
    return (weave * exposure).clip(0, 255).astype(np.uint8)


def marked(pixels, x, y, side=6, value=30):
    pixels = pixels.copy()
    pixels[y - side // 2 : y + side - side // 2, x - side // 2 : x + side - side // 2] = value
    return pixels


def plate(seed, side=128, angle=0, lamps=("red", "green")):
    """A grey plate on white, with two lamps."""
    rng = np.random.default_rng(seed)
    image = Image.new("RGB", (256, 256), "white")
    pen = ImageDraw.Draw(image)
    pen.rectangle((30, 85, 226, 171), "grey")
    for left, colour in zip((60, 156), lamps, strict=True):
        pen.ellipse((left, 108, left + 40, 148), colour)
    shift = rng.integers(-3, 4, 2).tolist()
    image = image.rotate(angle, Image.Resampling.BILINEAR, translate=shift, fillcolor="white")
    pixels = np.array(image.resize((side, side))) * 0.9 + rng.normal(0, 2, (side, side, 1))
    return pixels.clip(0, 255).astype(np.uint8)


def write(folder, images):
    Path(folder).mkdir(exist_ok=True)
    for name, pixels in images.items():
        Image.fromarray(pixels).save(f"{folder}/{name}.png")


@pytest.fixture(scope="module")
def mill(tmp_path_factory):
    """Good and bad cloth, and a model of it with and without the learned filters."""
    folder = tmp_path_factory.mktemp("mill")
    with chdir(folder):
        write("good", {f"{seed:02}": cloth(seed) for seed in range(24)})
        write("new", {"100": cloth(109), "101": cloth(110), "102": cloth(118)})
        blurred = cloth(201)
        blurred[50:75, 15:45] = 120
        write("bad", {"knot": marked(cloth(200), *KNOT), "worn": blurred})
        tk("normal good -o cloth.zarr")
        tk("normal good --no-learned -o plain.zarr")
    return folder


@pytest.fixture(autouse=True)
def in_the_mill(mill, workspace):
    for path in mill.iterdir():
        (workspace / path.name).symlink_to(path)


@pytest.fixture(params=["cloth.zarr", "plain.zarr"])
def store(request):
    return request.param


def holds(box, x, y):
    return box.x <= x <= box.x + box.w and box.y <= y <= box.y + box.h


def test_verdicts_boxes_masks_and_maps_agree(store):
    rows = tk("score", store, "new", "bad").rows
    assert [row["accept"] for row in rows] == [*"11100"]
    boxes = tk("scan", store, "new", "bad").rows
    assert [(box["image"], box["label"]) for box in boxes] == [
        ("bad/knot.png", "defect"),
        ("bad/worn.png", "defect"),
    ]
    assert [float(box["score"]) for box in boxes] == [-float(row["score"]) for row in rows[3:]]

    tk("scan --format mask -o masks", store, "new", "bad")
    assert not np.array(Image.open("masks/100.png")).any()
    mask = np.array(Image.open("masks/knot.png"))
    y, x = np.nonzero(mask)
    place = [x.min(), y.min(), np.ptp(x) + 1, np.ptp(y) + 1]
    assert place == [float(boxes[0][name]) for name in "xywh"]
    assert (x.mean(), y.mean()) == pytest.approx(KNOT, abs=4) and max(place[2:]) < 32

    tk("scan --format heat -o heat.zarr", store, "new", "bad")
    maps = zarr.open_group("heat.zarr", mode="r")
    assert maps["names"][:].tolist() == [row["image"] for row in rows]
    result = texkit.inspect(texkit.load(store), "bad/knot.png")
    assert maps["heat"][:].reshape(5, 96, 112)[3] == pytest.approx(result.heat, rel=1e-3, abs=1e-3)
    assert (result.mask == (mask == 255)).all() and not result.accept
    assert result.score == pytest.approx(float(rows[3]["score"]))


def test_golden_of_a_stored_model(golden):
    """The store, of `good` with --no-learned, is never made again: it must keep its results."""
    stored = GOLDEN / "normal-model.zarr.zip"
    golden("normal-info", tk("info", stored).out)
    golden("normal-score", tk("score", stored, "new", "bad").out)
    golden("normal-scan", tk("scan --all", stored, "new", "bad").out)
    tk("normal bad/knot.png -o m.zarr --update", stored)
    golden("normal-update", tk("score m.zarr new bad").out, absolute=0.01)


def test_golden_of_a_fit(golden, store):
    # A fit is chaotic in its rounding, so another processor gives a somewhat different one.
    golden(f"normal-fit-{store[:5]}", tk("score", store, "new", "bad").out, 0.4, 0.2)


def test_new_good_images_are_rejected_at_about_the_miss_rate():
    fresh = [cloth(seed) for seed in range(1000, 1150)]
    model = texkit.normal([cloth(seed) for seed in range(59)], miss_rate=0.3, learned=False)
    assert 0.12 < (texkit.score(model, fresh) < 0).mean() < 0.45
    assert (texkit.score(texkit.load("plain.zarr"), fresh) < 0).mean() < 0.13


def test_exposure_and_size_do_not_matter_on_a_surface(store):
    model = texkit.load(store)
    good = [cloth(100, exposure=0.4), cloth(100, exposure=1.4), cloth(109, (333, 70))]
    assert (texkit.score(model, good) > 0).all()
    uneven = [cloth(extra, (112 + extra, 96 + extra)) for extra in range(1, 16)]
    assert (texkit.score(model, uneven) > 0).sum() >= 12
    assert not texkit.inspect(model, marked(cloth(200), *KNOT) // 3).accept


def test_a_few_pixels_are_found_anywhere_on_a_strip():
    model = texkit.normal([cloth(seed, (256, 256)) for seed in range(8)])
    strip, places = cloth(9, (4096, 256)), [(640, 100), (2222, 31), (4080, 200)]  # a seam first
    assert texkit.scan(model, strip) == []
    for x, y in places:
        strip = marked(strip, x, y, side=3)
    boxes = sorted(texkit.scan(model, strip))
    assert [holds(box, *place) for box, place in zip(boxes, places, strict=True)] == [True] * 3


def test_a_defect_is_found_in_the_last_pixels_of_an_uneven_size(store):
    boxes = texkit.scan(texkit.load(store), marked(cloth(109, (126, 107)), 121, 103, side=4))
    assert holds(boxes[0], 121, 103)


def test_tiles_leave_no_seams(monkeypatch):
    model, image = texkit.load("plain.zarr"), cloth(5, (500, 300))
    whole = texkit.inspect(model, image).heat
    monkeypatch.setattr(views, "TILE", 128)
    assert texkit.inspect(model, image).heat == pytest.approx(whole, abs=0.02)


@pytest.mark.parametrize("size", [(1, 1), (16, 193), (3000, 1), (7, 9)])
def test_any_size_gets_a_finite_map(store, size):
    result = texkit.inspect(texkit.load(store), np.zeros(size[::-1], np.uint8))
    assert result.heat.shape == result.mask.shape == size[::-1] and np.isfinite(result.heat).all()


@pytest.mark.parametrize(
    ("kind", "image"),
    [
        ("a surface", cloth),
        ("a surface", lambda k: pictures.brick()[k // 4 * 128 :, k % 4 * 128 :][:128, :128]),
        ("aligned parts", lambda k: plate(k, side=100 + 5 * k)),
        ("parts at any angle", lambda k: plate(k, angle=137.5 * k)),
    ],
)
def test_it_finds_out_what_the_images_show(kind, image):
    glances = [Glance.of(Mipmap(np.atleast_3d(image(k))[None, ..., 0])) for k in range(16)]
    assert str(Framing.fit(glances)).removeprefix("centred ") == kind


def test_on_aligned_parts_of_mixed_sizes_a_swap_is_a_defect():
    model = texkit.normal([plate(seed, side=112 + 4 * seed) for seed in range(12)], learned=False)
    assert (texkit.score(model, [plate(50, 120), plate(51, 150)]) > 0).all()
    boxes = texkit.scan(model, plate(52, 256, lamps=("red", "red")))
    assert holds(boxes[0], 176, 128)


def test_parts_are_accepted_at_angles_that_were_not_shown():
    model = texkit.normal([plate(seed, 96, angle=9 + 137.5 * seed) for seed in range(12)])
    new = [plate(50 + k, 96, angle=25 + 37 * k) for k in range(10)]
    assert (texkit.score(model, new) > 0).sum() >= 8
    assert holds(texkit.scan(model, marked(plate(60, 96, angle=200), 48, 48, value=0))[0], 48, 48)


@pytest.mark.parametrize("fitted", [200, 8])
def test_defective_images_among_the_good_are_named_and_left_out(monkeypatch, fitted):
    monkeypatch.setattr(inspection, "FITTED", fitted)
    result = tk("normal --no-learned bad/knot.png good bad/worn.png -o m.zarr")
    assert set(re.findall(r"(\S+): looks defective", result.err)) == {
        "bad/knot.png",
        "bad/worn.png",
    }
    assert len(texkit.load("m.zarr").verdict.held_out) == 26
    assert [row["accept"] for row in tk("score m.zarr new bad").rows] == [*"11100"]


def test_an_update_corrects_a_false_alarm_and_nothing_else(store):
    piece = marked(cloth(300, (140, 140)), *KNOT, value=105)
    write("harmless", {"a": piece[:96, :112], "b": piece[12:108, 20:132]})
    shutil.copytree(store, "m.zarr")
    before = tk("score m.zarr new bad harmless").rows
    tk("normal --update m.zarr harmless/a.png -o m.zarr")
    after = tk("score m.zarr new bad harmless").rows
    assert [row["accept"] for row in before] == [*"1110000"]
    assert [row["accept"] for row in after] == [*"1110011"]
    assert all(float(a["score"]) >= float(b["score"]) for a, b in zip(after, before, strict=True))
    assert [step["tool"] for step in texkit.load("m.zarr").history] == ["tk-normal"] * 2


def test_an_update_can_add_a_whole_new_look_and_move_the_threshold():
    old, across = texkit.load("plain.zarr"), [cloth(seed).T.copy() for seed in range(8)]
    new = texkit.normal(across[:6], update=old)
    assert (texkit.score(old, across) < 0).all() and (texkit.score(new, across) > 0).all()
    stricter = texkit.normal([], update=old, miss_rate=0.5)
    assert texkit.score(stricter, [cloth(100)]) < texkit.score(old, [cloth(100)])


def test_the_same_bytes_at_any_jobs_and_from_python(monkeypatch):
    few = [f"good/{k:02}.png" for k in range(5)]
    one = tk("normal -j 1", *few)
    assert "the threshold is an estimate" in one.err
    monkeypatch.setattr(parallel, "jobs", 3)
    texkit.save(texkit.normal(few), "python.zarr.zip")
    assert Path("python.zarr.zip").read_bytes() == one.raw


def test_a_model_and_its_jobs_can_be_sent_to_workers():
    model = texkit.load("cloth.zarr")
    scores = texkit.score(model, ["bad/knot.png"])
    assert texkit.score(pickle.loads(pickle.dumps(model)), ["bad/knot.png"]) == scores

    def remote(function, items):
        return map(pickle.loads(pickle.dumps(function)), items)

    inspection.write_maps([model], [inspection.Source("bad/knot.png")], "mask", "m", mapper=remote)
    assert np.array(Image.open("m/knot.png"))[KNOT[::-1]] == 255


def test_video():
    encode("good.mp4", [cloth(seed) for seed in range(20)])
    encode("line.mp4", [cloth(100), marked(cloth(101), *KNOT), cloth(102)])
    tk("normal good.mp4 --no-learned -o m.zarr")
    assert [row["frame"] for row in tk("scan m.zarr line.mp4").rows] == ["1"]
    tk("scan m.zarr line.mp4 --format mask -o masks")
    masks = [np.array(Image.open(f"masks/line_{frame}.png")).any() for frame in range(3)]
    assert masks == [False, True, False]


def test_pictures_share_one_colour_scale():
    tk("show plain.zarr new/100.png bad -o all")
    tk("show plain.zarr new/100.png -o alone")
    calm, alone, hot = (
        np.array(Image.open(name), int) for name in ("all/100.png", "alone/100.png", "all/knot.png")
    )
    assert (calm == alone).all() and np.ptp(calm, axis=2).max() < 50 < np.ptp(hot[KNOT[::-1]])
    tk("scan plain.zarr bad --format heat -o heat.zarr")
    for inputs in "plain.zarr", "plain.zarr bad", "heat.zarr":
        tk(f"show {inputs} -o figure.svg")
        assert "threshold" in Path("figure.svg").read_text("utf-8")


def test_without_the_weights_it_says_so_and_uses_the_pyramid(monkeypatch):
    def missing(path):
        raise weights.NoWeights("no pretrained weights")

    monkeypatch.setattr(weights, "read_weights", missing)
    assert "steerable pyramid alone" in tk("normal good -o m.zarr").err
    assert tk("score m.zarr bad").out == tk("score plain.zarr bad").out


def test_bad_input_gets_one_line():
    assert "3 different good images" in refused("normal good/00.png good/01.png good/00.png")
    assert "must name a folder" in refused("scan plain.zarr bad --format mask", status=2)
    assert "no use" in refused("normal good --no-learned --weights w", status=2)
    write("few", {seed: cloth(seed, (9, 5)) for seed in range(3)})
    Path("few/cut.png").write_bytes(Path("good/00.png").read_bytes()[:99])
    assert "cut.png" in refused("normal few --no-learned")
    assert "skipped 1 of 4" in tk("normal few --no-learned --skip-bad").err


def test_a_setting_edited_to_zero_is_refused_or_harmless():
    shutil.copytree("plain.zarr", "m.zarr")
    root = Path("m.zarr/zarr.json")
    text = json.dumps(json.loads(root.read_text("utf-8")))
    for number in re.finditer(r"(?<=: )-?\d+\.\d+", text):
        root.write_text(text[: number.start()] + "0" + text[number.end() :], "utf-8")
        result = attempt("scan m.zarr bad/knot.png --all")
        assert "damaged" in result.err if result.status else "nan" not in result.out


def test_the_example_in_the_manual_runs():
    page = (Path(__file__).parents[1] / "docs" / "inspection.md").read_text("utf-8")
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], names := {})
    assert not names["result"].accept and texkit.inspect(names["model"], "bad/knot.png").accept
