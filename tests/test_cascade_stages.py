"""Each stage of a cascade's scan is pinned: switching any one off changes the pinned rows."""

from dataclasses import fields, replace

import numpy as np
import pytest
import samples
from conftest import GOLDEN, tk
from PIL import Image

import texkit
from texkit.features.colour import to_planes
from texkit.geometry.warp import Mipmap
from texkit.models.cascade import upgrade
from texkit.models.cascade.settings import StageThresholds, Tuning
from texkit.scanning.options import Options
from texkit.show import cascade as pictures

pytestmark = pytest.mark.usefixtures("here")
DETECTOR = "v1/detector.zarr.zip"
TOLERANCES = {"x": 0.11, "y": 0.11, "w": 0.11, "h": 0.11, "score": 0.004}


def crowd():
    """Arrows that overlap, lie within each other, leave the frame, lean, and are of odd sizes."""
    rng = np.random.default_rng(0)
    image = samples.photos()[0].resize((480, 320))
    for k in range(26):
        side = int(np.exp(rng.uniform(3.2, 4.6)))
        x, y = (int(rng.integers(-12, n - side + 12)) for n in image.size)
        samples.paste_arrow(
            image, (x, y, side, side), rng, angle=rng.normal(0, 9), mirror=k % 4 == 0
        )
    return np.array(image)


def table(boxes):
    return np.array([[getattr(box, name) for name in TOLERANCES] for box in boxes])


def is_pinned(rows):
    pinned = np.loadtxt(GOLDEN / "scan-crowd.txt", skiprows=1, usecols=range(1, 6))
    return rows.shape == pinned.shape and (abs(rows - pinned) <= list(TOLERANCES.values())).all()


def test_every_box_of_a_crowded_scene_is_as_it_was_released():
    """The golden file is the first release's own output, so it is never rewritten."""
    Image.fromarray(crowd()).save("crowd.png")
    rows = tk(f"scan {DETECTOR} crowd.png --all").rows
    assert is_pinned(np.array([[float(row[name]) for name in TOLERANCES] for row in rows]))


OFF = {
    "size_penalty": 0,
    "max_size_penalty": 0.05,
    "spare_windows": 0,
    "pixels_per_spare": 1e9,
    "regression_floors": (-0.7,),
    "fewest_regressed": 500,
    "max_offset": 0.02,
    "duplicate_iou": 1,
    "regressed_weight": 1,
    "voting_iou": 0.95,
    "voting_decay": 0,
    "views_floor": 9,
    "fewest_viewed": 500,
    "views": (1.0,),
    "views_weight": 0,
    "trees_weight": 0,
    "support": 0,
    "crowding_penalty": 0,
    "clear_score": 9,
}


@pytest.mark.parametrize("name", OFF)
def test_a_setting_that_is_switched_off_shows(name):
    model = texkit.load(DETECTOR)
    changed = replace(model, tuning=replace(model.tuning, **{name: OFF[name]}))
    assert not is_pinned(table(texkit.scan(changed, crowd(), weak=True)))


def test_a_stage_that_is_broken_shows():
    model = texkit.load(DETECTOR)
    for change in (
        {"clip": False},
        {"mirror": False},
        {"trees": None},
        {"regression": model.regression * 0.9},
        {"fine": replace(model.fine, bias=model.fine.bias - 0.03)},
        {"dense": replace(model.dense, votes=model.dense.votes[::-1].copy())},
        {"stage_thresholds": StageThresholds(0.5, 0.5)},
        {"spacing": replace(model.spacing, overhang=0)},
        {"spacing": replace(model.spacing, size_step=1.2)},
        {"suppression": replace(model.suppression, containment=1)},
    ):
        assert not is_pinned(table(texkit.scan(replace(model, **change), crowd(), weak=True))), (
            change
        )


def test_an_old_store_spells_out_every_setting_so_that_new_defaults_cannot_reach_it():
    assert set(upgrade.TUNING_1) == {field.name for field in fields(Tuning)}
    assert set(upgrade.TUNING_1) - set(OFF) == {"angle_thinning"}  # which scan-rotate pins


def test_the_picture_shows_the_weights_for_and_against_and_the_votes():
    model = texkit.load(DETECTOR)
    edges_for, edges_against, votes = pictures.weights(model).axes
    (w, h), bands = model.frame.cells, 16
    template = model.fine.weights[: w * h * bands]
    for axes, sign in (edges_for, 1), (edges_against, -1):
        (strokes,) = axes.collections
        alpha = np.asarray(strokes.get_alpha())
        np.testing.assert_array_equal(alpha > 0, sign * template > 0)
        assert alpha[np.argmax(sign * template)] == alpha.max() > 0.5
        y, x, _ = np.unravel_index(alpha.argmax(), (h, w, bands))
        np.testing.assert_allclose(
            strokes.get_segments()[alpha.argmax()].mean(0), [4 * x + 4, 4 * y + 4]
        )
    spread = [table.std() for table in np.split(model.dense.votes[: w * h * 512], w * h)]
    np.testing.assert_allclose(votes.images[0].get_array().ravel(), spread, rtol=1e-4)


def test_evidence_adds_up_to_the_fine_score_and_lies_on_the_object():
    model = replace(texkit.load(DETECTOR), trees=None)
    image = samples.background(np.random.default_rng(1), model.window)
    plain = to_planes(np.array(image)[None], True)
    samples.paste_arrow(image, (0, 0, *model.window), np.random.default_rng(1))
    arrow = to_planes(np.array(image)[None], True)
    for planes in plain, arrow:
        features = model.frame.features(model._patches(planes))
        votes = model.frame.votes_by_pixel(model.fine, features)
        assert votes.sum() == pytest.approx(model.score(planes, "cascade")[0], abs=1e-4)
    assert model.evidence(arrow[0], "cascade").sum() > model.evidence(plain[0], "cascade").sum() + 1


@pytest.mark.parametrize("options", [{}, {"rotate": 180}, {"min_size": 16}])
def test_a_batch_of_photos_gives_what_each_gives_alone_on_any_threads(options, monkeypatch):
    model, rng = texkit.load(DETECTOR), np.random.default_rng(1)
    sizes = [(200, 150), (1, 1), (97, 61), (30, 140), (160, 33), (200, 150)]
    photos = [samples.scene(rng)[0][:h, :w] for w, h in sizes] + [crowd()]
    together = texkit.scan(model, photos, weak=True, **options)
    for jobs in 1, 3:
        monkeypatch.setattr("texkit.base.parallel.jobs", jobs)
        assert [texkit.scan(model, photo, weak=True, **options) for photo in photos] == together
    assert len(together[0]) >= 2 and not together[1]


def test_levels_on_a_sheet_give_the_peaks_that_each_gives_alone(monkeypatch):
    model = texkit.load(DETECTOR)
    photo, found = Mipmap(to_planes(crowd()[None], True)[0]), []
    for side in 1, 300, 2000:
        monkeypatch.setattr("texkit.scanning.sheets.SIDE", side)
        own = model.propose(photo, Options(rotate=90), threads=False)
        found.append(np.column_stack([own.centres, own.sizes, own.angles, own.scores]))
    assert len(found[0]) > 500
    np.testing.assert_array_equal(found[1], found[0])
    np.testing.assert_array_equal(found[2], found[0])
