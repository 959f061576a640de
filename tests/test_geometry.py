"""Detections, overlaps and suppression, against the formulas written out for every pair."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from texkit.geometry import overlap
from texkit.geometry.boxes import Box
from texkit.geometry.detections import Detections
from texkit.geometry.peaks import peaks
from texkit.geometry.suppression import REACH, Suppression, vote

seeds = st.integers(0, 999)


def scattered(rng, count, extent=400):
    sizes = np.exp(rng.uniform(1, 5, (count, 1)) + rng.normal(0, 0.3, (count, 2)))
    return Detections.of(rng.uniform(-20, extent, (count, 2)), sizes, scores=rng.random(count))


def every_pair(a, b):
    """Intersections and unions."""
    sides = np.minimum(a.high[:, None], b.high) - np.maximum(a.low[:, None], b.low)
    shared = sides.clip(0).prod(2)
    return shared, a.areas[:, None] + b.areas - shared


@given(seeds, st.integers(0, 400), st.integers(0, 400))
def test_sparse_overlaps_equal_the_table_of_all_pairs(seed, n, m):
    rng = np.random.default_rng(seed)
    a, b = scattered(rng, n), scattered(rng, m)
    (shared, union), pairs = every_pair(a, b), overlap.overlaps(a, b)
    assert len(pairs.first) == np.count_nonzero(shared)
    for values, whole in zip(pairs[2:], (union, a.areas[:, None], b.areas), strict=True):
        np.testing.assert_allclose(values, (shared / whole)[pairs.first, pairs.second])


@given(seeds, st.sampled_from([(0.3, 0.7), (0.6, 1.0), (0.05, 1.0)]))
def test_suppression_equals_the_plain_greedy_loop(seed, limits):
    found = scattered(np.random.default_rng(seed), 300)
    shared, union = every_pair(found, found)
    inside = shared / np.minimum(found.areas[:, None], found.areas)
    clash = (shared / union > limits[0]) | (inside > limits[1] + 1e-9)
    x = found.centres[:, 0]
    clash &= abs(x[:, None] - x) < REACH * found.widths
    kept = []
    for i in np.argsort(-found.scores):
        kept += [] if clash[i, kept].any() else [i]
    np.testing.assert_array_equal(Suppression(*limits)(found).scores, found.scores[kept])


def test_voting_takes_the_weighted_mean_and_goes_the_short_way_round():
    found = Detections.of([(10, 10), (14, 10), (90, 90)], [(20, 20), (24, 20), (5, 5)])
    found = found.but(scores=np.array([2.0, 1, 0]), angles=np.array([179.0, -177, 0]))
    voted = vote(found, Suppression().groups(found), np.array([3.0, 1, 1]))
    np.testing.assert_allclose(voted.centres, [(11, 10), (90, 90)])
    np.testing.assert_allclose(voted.sizes, [(21, 20), (5, 5)])
    np.testing.assert_allclose(voted.angles, [180, 0])


@given(seeds)
def test_peaks_are_the_windows_that_no_neighbour_beats(seed):
    from scipy.ndimage import maximum_filter

    scores = np.random.default_rng(seed).normal(size=(9, 70)).astype("f")
    y, x = np.nonzero((scores == maximum_filter(scores, 3)) & (scores > 0.5))
    found = peaks(scores, 0.5, 2, (6, 4))
    np.testing.assert_array_equal(found.centres, np.column_stack([2 * x + 3, 2 * y + 2]))
    np.testing.assert_array_equal(found.scores, scores[y, x])


def test_detections_keep_their_fields_together():
    boxes = [
        Box(-4, 2, 10, 20, 0.5, "b"),
        Box(5, 5, 2, 4, 0.9, "a", 90),
        Box(0, 0, 1, 1, None, "c"),
    ]
    found = Detections.from_boxes(boxes, ["a", "b"]).best()
    assert (found.classes.tolist(), found.angles.tolist()) == ([0, 1, -1], [90, 0, 0])
    assert found.clipped((9, 9)).high[1].tolist() == [6, 9]
    np.testing.assert_allclose(found.upright().sizes[0], (4, 2))
    with pytest.raises(ValueError, match="do not fit"):
        found.but(scores=np.zeros(2))
