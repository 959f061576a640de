"""The network detector, from its views to its scans, with the real filters."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
import samples
from conftest import refused, tk
from PIL import Image

import texkit
from texkit.base import parallel
from texkit.features.colour import to_planes
from texkit.geometry.detections import Detections
from texkit.geometry.overlap import best_iou
from texkit.geometry.warp import Mipmap
from texkit.io.weights import learned_bank
from texkit.models.labelled import LabelledPhoto
from texkit.models.network import scales, shelf, training
from texkit.models.network.filtering import BLOCKS
from texkit.models.network.mosaics import Mosaics
from texkit.models.network.symmetry import Symmetry, find_symmetry
from texkit.models.validation import validate
from texkit.scanning.options import Options

LABELS = "right", "left"


@pytest.fixture(scope="module")
def bank():
    return learned_bank(blocks=BLOCKS)


def labelled(pixels, objects, **more):
    return LabelledPhoto(lambda: pixels, pixels.shape[1::-1], objects, has_colour=True, **more)


def signs(rng, angles=(0, 180), size=(200, 150)):
    """A photo with an arrow of the first class beside one of the second."""
    image, boxes = samples.background(rng).resize(size), []
    for column, angle in zip(rng.permutation(2), angles, strict=True):
        side = int(rng.integers(36, 60))
        x, y = 100 * column + rng.integers(4, 96 - side), rng.integers(4, 146 - side)
        samples.paste_arrow(image, (x, y, side, side), rng, angle)
        boxes.append((x, y, x + side, y + side))
    corners = np.array(boxes)
    objects = Detections.from_corners(corners[:, :2], corners[:, 2:], classes=[0, 1])
    return labelled(np.array(image), objects)


@pytest.fixture(scope="module")
def photos():
    rng = np.random.default_rng(0)
    return [replace(signs(rng), held_out=number % 5 == 0) for number in range(20)]


@pytest.fixture(scope="module")
def unseen():
    rng = np.random.default_rng(1)
    return [signs(rng) for _ in range(8)]


@pytest.fixture(scope="module")
def model(photos, bank):
    return training.train(photos, LABELS, bank, effort=0.17)


def found_on(model, pixels, **options):
    found = model.detect(Mipmap(to_planes(pixels[None], True)[0]), Options(**options), True)
    return found[found.scores > 0]


def assert_finds(found, objects, iou=0.6):
    assert len(found) == len(objects)
    for number in range(2):
        own, true = found[found.classes == number], objects[objects.classes == number]
        assert best_iou(true, own).min() > iou


def test_it_learns_two_classes_that_mirror_each_other(model, unseen):
    settings = model.history[0]["settings"]
    assert not settings["mirror"] and not settings["turned"]
    validation = validate(model, unseen)
    assert validation.ap.min() > 0.95 and validation.strict_ap.min() > 0.6
    scores, hits = validation.outcomes.scores, validation.outcomes.hits
    assert 0.5 < np.median(scores[hits]) < 1.5


def test_whole_images_score_by_their_best_box(model, unseen):
    images = [unseen[0].read(), samples.background(np.random.default_rng(5)), np.zeros((1, 1, 3))]
    planes = [to_planes(np.array(image, np.uint8)[None], True) for image in images]
    both, neither, dot = (model.score_classes(each, "network")[0] for each in planes)
    assert both.min() > 0.3 and -1 <= neither.max() < -0.5 and -1 <= dot.max() < 0
    evidence = model.evidence(planes[0][0], "network")
    y, x = np.unravel_index(evidence.argmax(), (150, 200))
    assert np.hypot(*(unseen[0].objects.centres - (x, y)).T).min() < 12


def test_tiles_find_each_object_once(model, unseen, monkeypatch):
    pixels = np.vstack([np.hstack([p.read() for p in row]) for row in (unseen[:3], unseen[3:6])])
    whole = found_on(model, pixels, min_size=30, max_size=70)
    assert len(whole) >= 11
    monkeypatch.setattr(scales, "CORE", 128)
    assert len(list(model.scales.pieces((600, 300), model.scales.learned[0]))) > 6
    assert_finds(found_on(model, pixels, min_size=30, max_size=70), whole, 0.8)


@pytest.mark.parametrize("factor", [0.4, 4])
def test_the_same_scene_is_found_in_more_or_fewer_pixels(model, unseen, factor):
    pixels = np.array(
        Image.fromarray(unseen[1].read()).resize((int(200 * factor), int(150 * factor)))
    )
    assert_finds(found_on(model, pixels), unseen[1].objects.scaled(factor))


def test_a_close_up_is_found(model, unseen):
    box = unseen[1].objects[:1]
    frame = np.hstack([box.centres - (40, 30), box.centres + np.array((40, 30))])[0]
    pixels = np.array(Image.fromarray(unseen[1].read()).crop(tuple(frame)).resize((200, 150)))
    found = found_on(model, pixels)
    assert found.classes.tolist() == [0]
    assert best_iou(found, Detections.of((100, 75), 2.5 * box.sizes)) > 0.6


def test_sizes_limit_the_search_and_extend_it(model, unseen):
    pixels, objects = unseen[1].read(), unseen[1].objects
    assert not len(found_on(model, pixels, max_size=25))
    assert not len(found_on(model, pixels, min_size=75))
    small = np.zeros_like(pixels)
    small[:50, :67] = Image.fromarray(pixels).reduce(3)
    assert_finds(found_on(model, small, min_size=10), objects.scaled(1 / 3), 0.5)


def test_rotate_finds_a_turned_object_and_its_angle(model):
    photo = signs(np.random.default_rng(2), angles=(60, 240))
    found = found_on(model, photo.read(), rotate=70)
    assert_finds(found, photo.objects, 0.5)
    assert abs(found.angles - 60).max() < 35


def test_given_boxes_are_framed_and_named(model, unseen):
    objects = unseen[2].objects
    rough = Detections.of(objects.centres + 4, objects.sizes * 1.2)
    photo = Mipmap(to_planes(unseen[2].read()[None], True)[0])
    found = model.rescore(photo, Detections.join([rough, Detections.of((5, 5), 400)]), "network")
    assert_finds(found[found.scores > 0], objects, 0.75)


def test_its_store_serves_every_tool(model, unseen, workspace):
    texkit.save(model, "signs.zarr")
    assert sum(path.stat().st_size for path in workspace.rglob("*") if path.is_file()) < 10e6
    Image.fromarray(unseen[0].read()).save("photo.png")
    Image.fromarray(unseen[0].read() // 8).save("dark.png")
    for name in "photo.png", "dark.png":
        assert sorted(row["label"] for row in tk("scan signs.zarr", name).rows) == sorted(LABELS)
    boxes = texkit.scan(model, "photo.png")
    assert boxes == texkit.scan(texkit.load("signs.zarr"), "photo.png")
    assert boxes == texkit.scan(pickle.loads(pickle.dumps(model)), "photo.png")
    tk("show signs.zarr -o weights.png")
    assert Image.open("weights.png").width > 1000
    texkit.save(replace(model, head=model.head | {"fine": model.head["fine"][1:]}), "cut.zarr")
    assert "cut.zarr" in refused("scan cut.zarr photo.png")


def test_threads_change_nothing_and_the_first_fit_never_sees_the_held_out(
    photos, bank, monkeypatch
):
    def heads(photos, jobs):
        monkeypatch.setattr(parallel, "jobs", jobs)
        models = []
        options = {"mirror": False, "turns": 1, "effort": 0.008}
        models.append(
            training.train(photos, LABELS, bank, lambda m: not models.append(m), **options)
        )
        return [b"".join(matrix.tobytes() for matrix in model.head.values()) for model in models]

    first, final = heads(photos, 1)
    assert heads(photos, 3) == [first, final]
    spoiled = [replace(p, read=lambda p=p: 255 - p.read()) if p.held_out else p for p in photos]
    other_first, other_final = heads(spoiled, 2)
    assert other_first == first and other_final != final


def on_shelf(photos, scale=1.0):
    return shelf.Shelf(scale, True).fill(photos, np.ones(len(photos)), np.random.default_rng(0))


def test_objects_that_lie_any_way_are_turned(bank):
    rng = np.random.default_rng(3)
    scenes = on_shelf([signs(rng, rng.uniform(0, 360, 2)) for _ in range(20)])
    found = find_symmetry(scenes, bank, None, None, rng)
    assert found.mirror and found.turned > 0.5 and found.turns == 4
    assert find_symmetry(scenes, bank, False, 2, rng) == Symmetry(False, 1.0, 2)


def test_a_view_has_its_boxes_on_the_objects_and_leaves_ignored_regions_out():
    pixels = np.zeros((600, 900, 3), np.uint8)
    pixels[100:260, 500:740, 0] = pixels[300:500, 200:400, 1] = 255
    objects, ignored = Detections.of((620, 180), (240, 160)), Detections.of((300, 400), 200)
    scenes = on_shelf([labelled(pixels, objects, ignored=ignored)], 0.45)
    mosaics, rng = (
        Mosaics(scenes, np.ones(1), [0.3], Symmetry(True, 1.0, 4)),
        np.random.default_rng(0),
    )
    boxes = greens = 0
    for _ in range(5):
        view, targets = mosaics.draw(rng)
        red, green = (view[..., c] > view[..., 1 - c].astype(int) + 40 for c in (0, 1))
        for left, top, right, bottom in (
            np.unique(targets.boxes[targets.heat == 1], axis=0).round().astype(int)
        ):
            assert view[top:bottom, left:right].max(2).astype(bool).mean() > 0.9
            boxes += red[top:bottom, left:right].mean() > 0.9
        greens += green[4::8, 4::8].sum()
        assert (targets.weights[green[4::8, 4::8]] > 0).sum() <= 0.02 * greens
    assert boxes > 20 and greens > 50


def test_photos_that_do_not_fit_in_memory_take_turns(photos, bank, monkeypatch):
    monkeypatch.setattr(shelf, "BUDGET", 500_000)
    monkeypatch.setattr(training, "LEAST_ROUND", 1)
    fill, held = shelf.Shelf.fill, []

    def watched(*arguments):
        scenes = fill(*arguments)
        held.append({id(scene.source) for scene in scenes})
        return scenes

    monkeypatch.setattr(shelf.Shelf, "fill", watched)
    training.train(photos, LABELS, bank, mirror=False, turns=1, effort=0.015)
    assert max(map(len, held)) == 4 and len(set().union(*held)) > 15


def test_one_grey_photo_is_enough_to_run(bank):
    pixels, boxes = samples.scene(np.random.default_rng(0), 1)
    x, y, w, h = boxes[0]
    photo = LabelledPhoto(
        lambda: pixels[..., 1], (200, 150), Detections.of((x + w / 2, y + h / 2), w)
    )
    model = training.train([photo], [""], bank, effort=0.125)
    assert not model.colour and validate(model, [photo]).ap[0] == 1


def test_suppression_allows_the_overlap_that_training_shows():
    def learned(offset):
        objects = Detections.of([(50, 50), (50 + offset, 50)], 40)
        return training.learned_suppression([labelled(np.zeros((99, 200, 3)), objects)])

    close = Detections.of([(50, 50), (60, 50)], 40, scores=[1, 0.5])
    assert len(learned(10)(close)) == 2 and len(learned(60)(close)) == 1
