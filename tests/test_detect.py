import numpy as np
import pytest
import samples
from conftest import tk
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.ndimage import correlate

import texkit
from texkit.geometry.boxes import Box
from texkit.geometry.detections import Detections
from texkit.geometry.overlap import best_iou
from texkit.geometry.warp import Mipmap
from texkit.learn import boosting, svm
from texkit.models.cascade import augment, regression, trees
from texkit.models.cascade.scenes import pieces
from texkit.models.cascade.votes import VoteTable
from texkit.models.cascade.window import Window
from texkit.models.labelled import LabelledPhoto
from texkit.scanning import levels


@pytest.fixture(scope="module")
def model(trained):
    return texkit.load(trained)


def fit_of(found, boxes):
    """For each true box, its best overlap with what was found."""
    return best_iou(
        Detections.from_boxes([Box(*box) for box in boxes]), Detections.from_boxes(found)
    )


@pytest.mark.parametrize("cells", [(8, 8), (13, 5), (3, 19)])
@pytest.mark.parametrize("colour", [False, True])
def test_dense_votes_equal_the_linear_stage_on_each_window(cells, colour):
    rng = np.random.default_rng(0)
    window = Window(cells, (1, 1), rng.integers(0, 32, (16, 64, 64), np.uint8) if colour else None)
    blank = window.blank(dense=True)
    stage = svm.Linear(
        blank.starts, rng.normal(0, 0.01, blank.votes.shape).astype("f"), blank.weights, 0.3
    )
    planes = [p[0] for p in window.level_codes(rng.integers(0, 256, (1, 3, 47, 52), np.uint8))]
    views = [
        np.lib.stride_tricks.sliding_window_view(p, (2 * cells[1], 2 * cells[0]))[::2, ::2]
        for p in planes
    ]
    codes = np.hstack([view.reshape(-1, view[0, 0].size) for view in views])
    found = VoteTable(stage, cells, window.dense_codes)(planes)
    np.testing.assert_allclose(found.ravel(), stage(codes, codes[:, :0]), atol=0.02)


def test_trees_learn_what_no_single_split_can():
    rng = np.random.default_rng(0)
    specs = trees.random_ranklets((16, 16), rng)[:60]
    patches = rng.integers(0, 256, (3000, 1, 2, 2), np.uint8).repeat(8, 2).repeat(8, 3)
    specs[:2] = (0, 4, 0, 8, 8), (0, 4, 8, 8, 8)
    bins = trees.ranklet_bins(patches, specs)
    labels = (bins[:, 0] > 7) == (bins[:, 1] > 7)
    model = trees.RankletTrees(specs, boosting.boost(bins[:2000], labels[:2000], 20, rng))
    assert ((model(patches[2000:]) > 0) == labels[2000:]).mean() > 0.97


def test_a_plain_scan_prints_the_objects_and_little_else(here, trained):
    found = tk("scan", trained, "arrows/test")
    figures = tk("roc --truth arrows/test.tsv --iou 0.7", stdin=found.raw).figures
    assert figures["recall"] == 1 and figures["detections"] <= 13
    assert {row["label"] for row in found.rows} == {"arrow"}


def test_without_mirroring_a_mirror_image_is_not_the_object(model):
    rng = np.random.default_rng(1)
    assert sum(len(texkit.scan(model, samples.scene(rng, mirror=True)[0])) for _ in range(5)) <= 1


def test_objects_cut_by_the_frame_are_found(model):
    rng = np.random.default_rng(2)
    image = samples.background(rng)
    samples.paste_arrow(image, (-9, 50, 50, 50), rng)
    samples.paste_arrow(image, (100, 109, 50, 50), rng)
    assert (
        fit_of(texkit.scan(model, np.array(image)), [(0, 50, 41, 50), (100, 109, 50, 41)]) > 0.7
    ).all()


@pytest.mark.parametrize("angle", [-170, -90, -40, 17, 105])
def test_turned_objects_are_found_with_their_angle(model, angle):
    pixels, boxes = samples.scene(np.random.default_rng(3), angle=angle)
    found = texkit.scan(model, pixels, rotate=180)[:2]
    assert (fit_of(found, boxes) > 0.7).all()
    assert all(abs((box.angle - angle + 180) % 360 - 180) < 10 for box in found)


def test_tiles_do_not_change_what_is_found(model, monkeypatch):
    pixels, boxes = samples.scene(np.random.default_rng(4))
    whole = texkit.scan(model, pixels)
    monkeypatch.setattr(levels, "TILE", 16)
    assert (fit_of(whole, boxes) > 0.7).all()
    assert (fit_of(texkit.scan(model, pixels), [box[:4] for box in whole]) > 0.9).all()


def test_sizes_can_be_limited(model):
    rng = np.random.default_rng(5)
    image = samples.background(rng)
    samples.paste_arrow(image, (10, 10, 32, 32), rng)
    samples.paste_arrow(image, (100, 40, 80, 80), rng)
    assert [round(b.w / 16) for b in texkit.scan(model, np.array(image), max_size=45)] == [2]
    assert [round(b.w / 16) for b in texkit.scan(model, np.array(image), min_size=60)] == [5]


def test_crops_with_backgrounds_and_crops_alone_both_train(here):
    tk("crop arrows/train.tsv -o crops")
    assert "held-out" in tk("train crops --background scenes --trees 20 -o both.zarr").err
    assert "--background" in tk("train crops -o alone.zarr").err
    for name in "both", "alone":
        found = tk(f"scan {name}.zarr arrows/test --all")
        assert tk("roc --truth arrows/test.tsv", stdin=found.raw).figures["ap"] > 0.9


@pytest.mark.parametrize(("kind", "turns"), [("faces", 1), ("arrows", 2), ("spun arrows", 4)])
def test_only_objects_without_an_upright_are_learned_turned(kind, turns):
    rng = np.random.default_rng(8)
    if kind == "faces":
        examples = [samples.faces()[0][:24]]
    else:  # with its mirror image, an arrow looks the same upside down
        scenes = (samples.scene(rng, angle=37 * k * (turns == 4)) for k in range(12))
        examples = zip(*scenes, strict=True)
    examples, grounds = list(examples), [samples.photos()[0]]
    for mirror in True, False:
        model = texkit.train(*examples, backgrounds=grounds, mirror=mirror, colour=False)
        assert model.history[0]["settings"]["turns"] == (turns if mirror else 1)


def test_turned_copies_teach_the_turned_object():
    rng = np.random.default_rng(9)
    images, boxes = zip(*(samples.scene(rng) for _ in range(6)), strict=True)
    pixels, truth = samples.scene(rng, angle=90)
    found = texkit.scan(
        texkit.train(images, boxes, method="cascade", mirror=False, turns=4), pixels
    )
    assert (fit_of(found, truth) > 0.7).all()


def test_colour_is_used_only_if_both_classes_have_it(here):
    assert "in grey" in tk("train faces-few --background scenes --copies 50 -o m.zarr").err
    assert "in colour" in tk("train arrows/test.tsv --copies 20 -o m.zarr").err


def test_corrected_false_positives_are_learned(here):
    rng, rows = np.random.default_rng(6), ["image\tx\ty\tw\th"]
    for k in range(4):
        pixels, boxes = samples.scene(rng, angle=25)
        Image.fromarray(pixels).save(f"wrong{k}.png")
        rows += ["\t".join(map(str, [f"wrong{k}.png", *box])) for box in boxes]
    (here / "wrong.tsv").write_text("\n".join(rows))
    wrong, means = tk("crop wrong.tsv").raw, []
    for extra in "", "--negatives wrong.tsv":
        tk(f"train arrows/train.tsv --copies 40 -o m.zarr {extra}")
        means.append(np.mean([float(row["score"]) for row in tk("score m.zarr", stdin=wrong).rows]))
    assert means[1] < means[0] - 0.3


@pytest.mark.parametrize(("size", "count"), [((771, 61), 3), ((24, 8), 6), ((30, 30), 1)])
def test_odd_shapes_and_a_single_example_train(size, count):
    rng, images, boxes = np.random.default_rng(7), [], []
    for _ in range(count):
        image = samples.background(rng).resize((size[0] + 200, size[1] + 150))
        boxes.append([(*rng.integers(20, 120, 2).tolist(), *size)])
        samples.paste_arrow(image, boxes[-1][0], rng)
        images.append(np.array(image))
    assert (
        fit_of(texkit.scan(texkit.train(images, boxes, method="cascade"), images[0])[:1], boxes[0])[
            0
        ]
        > 0.6
    )


def test_training_gives_the_same_bytes_at_any_number_of_jobs(here):
    line = "train arrows/test.tsv --copies 30 --trees 5 -j"
    assert tk(line, 1).raw == tk(line, 3).raw


@given(st.integers(0, 99), st.sampled_from([10_000, 2e6, 1e9]))
def test_the_pieces_of_a_large_photo_hold_each_object_once(seed, budget):
    rng = np.random.default_rng(seed)
    pixels = rng.integers(0, 256, (1500, 2300), np.uint8)
    objects = Detections.of(rng.integers(0, (2300, 1500), (9, 2)), (30, 24))
    parts = pieces(LabelledPhoto(lambda: pixels, (2300, 1500), objects), False, budget)
    patches = np.concatenate([part.photo.cut(part.objects, (30, 24)) for part in parts])
    expected = Mipmap(pixels[None]).cut(objects, (30, 24))
    assert sorted(map(bytes, patches)) == sorted(map(bytes, expected))
    assert sum(part.pixels for part in parts) < 1.3 * budget + 9 * 70**2
    for part in parts:  # a neighbour's object is never taken for background
        assert not part.is_background(part.ignored).any()


def test_relighting_equals_the_formula():
    rng = np.random.default_rng(0)
    patches = rng.integers(0, 256, (3, 1, 12, 20), np.uint8)
    blur, contrast, brightness, graininess = rng.uniform(0.2, 0.8, (4, 3)).astype("f")
    grain, out = rng.standard_normal(300, np.float32) * 9, patches.copy()
    augment._relight(patches, blur, contrast, brightness, graininess, grain, np.arange(3), out)
    for k, luma in enumerate(patches[:, 0].astype(float)):
        around = correlate(luma, np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]]) / 4, mode="nearest")
        expected = (luma + blur[k] * (around - luma) - luma.mean()) * contrast[k] + luma.mean()
        expected += brightness[k] + graininess[k] * grain[k : k + 240].reshape(12, 20)
        np.testing.assert_allclose(out[k, 0], expected.clip(0, 255), atol=0.501)


def test_regression_recovers_a_linear_map_and_undoes_the_error():
    rng = np.random.default_rng(0)
    values, truth = rng.integers(0, 256, (4000, 45), np.uint8), rng.normal(0, 2e-4, (45, 5))
    errors = (values - values.mean(0)) @ truth
    weights = regression.fit_regression(values, errors, objects=10**8)
    np.testing.assert_allclose(regression.predict_offsets(weights, values), -errors, atol=3e-3)
