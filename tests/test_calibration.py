"""Hold-outs, thresholds, confidences and forecasts."""

from dataclasses import replace

import numpy as np
import pytest
import samples
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import stats
from sklearn.linear_model import LogisticRegression

from texkit.geometry.boxes import Box
from texkit.geometry.detections import Detections
from texkit.io.sources import Source
from texkit.metrics.calibration import Prior, calibrate
from texkit.metrics.forecast import Forecast
from texkit.metrics.matching import Outcomes
from texkit.workflows.gathering import Pictures, gather


def outcomes(hits, false, classes=None, photos=50):
    """`hits` and `false` are lists of scores, one for each class."""
    groups = [*hits, *false]
    numbers = np.repeat(np.tile(np.arange(len(hits)), 2), list(map(len, groups)))
    objects = np.zeros((photos, len(hits)), int)
    objects[0] = list(map(len, hits))
    right = np.arange(len(numbers)) < objects.sum()
    return Outcomes(np.concatenate(groups), numbers, right, objects)


@pytest.mark.parametrize("shift", [-0.5, 0, 1.3])
def test_thresholds_reach_the_best_f1_of_each_class_wherever_it_lies(shift):
    rng = np.random.default_rng(0)
    hits = [rng.normal(mean + shift, 0.3, 1500) for mean in (0.6, 1.1)]
    false = [rng.normal(mean + shift, 0.3, 4000) for mean in (-0.3, 0.3)]
    thresholds = calibrate(outcomes(hits, false), Prior()).thresholds
    for good, bad, threshold in zip(hits, false, thresholds, strict=True):

        def f1(t, good=good, bad=bad):
            return 2 * (good >= t).sum() / (len(good) + (good >= t).sum() + (bad >= t).sum())

        assert f1(threshold) > max(map(f1, np.linspace(-1, 3, 400))) - 0.015


def test_confidence_equals_logistic_regression_when_there_is_plenty_to_go_by():
    rng = np.random.default_rng(1)
    hits, false = rng.normal(0.9, 0.4, 8000), rng.normal(0.1, 0.4, 20000).clip(-0.75)
    seen = outcomes([hits], [false])
    peer = LogisticRegression(C=1e6).fit(seen.scores[:, None], seen.hits)
    scores = np.linspace(-0.5, 1.5, 9)
    ours = calibrate(seen, Prior()).confidence(Detections.of(np.zeros((9, 2)), 1, scores=scores))
    np.testing.assert_allclose(ours, peer.predict_proba(scores[:, None])[:, 1], atol=0.005)


def test_a_class_with_nothing_held_out_borrows_from_the_others():
    rng = np.random.default_rng(2)
    seen = outcomes([rng.normal(2, 0.2, 200), []], [rng.normal(1, 0.2, 400), []])
    common, rare = calibrate(seen, Prior()).thresholds
    assert abs(common - 1.5) < 0.15 and abs(rare - common) < 0.2
    assert 0.2 < calibrate(Outcomes.join([], 1), Prior()).thresholds[0] < 0.6


@given(st.integers(1, 60), st.floats(0, 1))
def test_the_range_is_wilsons_and_widens_when_objects_share_photos(objects, share):
    found = round(share * objects)
    forecast = Forecast(99, 0.0, objects, found, 0, objects, 0.5)
    expected = stats.binomtest(found, objects).proportion_ci(0.9, "wilson")
    low, high = forecast._range(found / objects, objects)
    assert (low, high) == pytest.approx(expected, abs=1e-3)
    together = replace(forecast, photos=objects / 5)._range(found / objects, objects)
    assert objects < 5 or together[1] - together[0] > high - low


def test_a_class_that_is_too_rare_or_not_learned_is_named():
    good = Forecast(50, 0.0, 10, 9, 1, 8, 0.9)
    assert good.warning is None and "9 of 10" in str(good)
    assert "too few" in replace(good, examples=4).warning
    assert "not learned" in replace(good, ap=0.1).warning


def altered(pixels, boxes, k):
    """A copy as exports and augmenters make them: mirrored, turned, resized, darkened."""
    height, width = pixels.shape[:2]
    if k % 2:
        pixels, boxes = pixels[:, ::-1], [(width - x - w, y, w, h) for x, y, w, h in boxes]
    if k == 2:
        pixels, boxes = np.rot90(pixels), [(y, width - x - w, h, w) for x, y, w, h in boxes]
    if k == 3:
        pixels = np.array(Image.fromarray(pixels // 3 * 2).resize((2 * width, 2 * height)))
        boxes = [np.multiply(box, 2) for box in boxes]
    return pixels, [Box(*box) for box in boxes]


@pytest.mark.parametrize("seed", range(3))
def test_copies_of_a_photo_or_a_crop_are_held_out_together(seed):
    rng = np.random.default_rng(seed)
    copies = [
        altered(*scene, k) for scene in (samples.scene(rng) for _ in range(10)) for k in range(4)
    ]
    boxed = [(Source(str(k), pixels), boxes) for k, (pixels, boxes) in enumerate(copies)]
    held = np.reshape(
        [p.held_out for p in gather(Pictures(boxed), ("",), seed=seed).photos], (10, 4)
    )
    faces = [Source("", view) for f in samples.faces()[0][:20] for view in (f, f[:, ::-1], f // 2)]
    crops = gather(Pictures(crops=faces), ("",), seed=seed).crops.held_out.reshape(20, 3)
    for flags in held, crops:
        assert (flags == flags[:, :1]).all() and flags.mean() == pytest.approx(0.2, abs=0.06)


def test_photos_of_one_belt_are_not_copies_and_a_rare_class_stays_in_the_fit():
    rng, boxed = np.random.default_rng(0), []
    for k in range(20):
        image, box = samples.photos()[0].copy(), (20 + 27 * k, int(rng.integers(300)), 30, 30)
        samples.paste_arrow(image, box, rng)
        boxed.append((Source(str(k), np.array(image)), [Box(*box, label="abc"[(k > 0) + (k > 5)])]))
    held = [p.held_out for p in gather(Pictures(boxed), ("a", "b", "c")).photos]
    assert (held[0], sum(held[1:6]), sum(held)) == (False, 1, 4)


def test_of_one_crowded_photo_an_end_is_held_out():
    pixels = np.random.default_rng(0).integers(0, 256, (100, 1000), np.uint8)
    boxes = [Box(24 * k, 30, 30, 30) for k in range(40)]
    fit, held = gather(Pictures([(Source("a", pixels), boxes)]), ("",)).photos
    assert (len(fit.objects), len(held.objects), held.held_out) == (32, 8, True)
    assert len(fit.ignored) == len(held.ignored) == 1  # the neighbour across the cut
    np.testing.assert_array_equal(held.read(), pixels[:, -held.size[0] :])
