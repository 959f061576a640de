"""The pieces of inspection, each against its formula written plainly or against a peer."""

import numpy as np
import pyrtools
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from sklearn.decomposition import PCA
from threadpoolctl import threadpool_info, threadpool_limits

from texkit.base.blas import one_thread
from texkit.features.banks import Level
from texkit.features.steerable import NOISE, SteerableBank
from texkit.models.normal import clusters, flaws, head, views
from texkit.models.normal.clusters import Clusters, Places
from texkit.models.normal.framing import extent
from texkit.models.normal.grids import Grid, smoothed
from texkit.models.normal.regions import EDGE, mask_of, regions
from texkit.models.normal.verdict import Verdict


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_the_steerable_bank_gives_the_energies_of_pyrtools(rng):
    image = rng.integers(0, 256, (128, 160), np.uint8)
    bands = pyrtools.pyramids.SteerablePyramidSpace(image.astype(float), 4, 5).pyr_coeffs
    fine, coarse = SteerableBank().levels(image)

    def energy(band, cell, i, j):
        weights = np.repeat([1, 3, 3, 1], cell // 2)
        around = band[cell * (i - 1) : cell * (i + 1), cell * (j - 1) : cell * (j + 1)]
        return np.log(np.average(around**2, weights=np.outer(weights, weights)) + NOISE)

    expected = [energy(bands["residual_highpass"], 8, 5, 9)]
    expected += [energy(bands[s, o] / 2**s, 8 >> s, 5, 9) for s in range(3) for o in range(6)]
    assert fine.responses[5, 9, :19] == pytest.approx(expected, abs=2e-3)
    expected = [energy(bands[3, o] / 8, 2, 3, 4) for o in range(6)]
    assert coarse.responses[3, 4] == pytest.approx(expected, abs=2e-3)


@given(st.integers(1, 70), st.integers(1, 70), st.booleans())
def test_the_steerable_bank_takes_any_size(height, width, colour):
    image = np.full((height, width, 3) if colour else (height, width), 80, np.uint8)
    fine, coarse = SteerableBank().levels(image)
    assert fine.responses.shape == (-(-height // 8), -(-width // 8), 22 if colour else 20)
    assert coarse.responses.shape == (-(-height // 16), -(-width // 16), 6)
    assert fine.responses[..., 19] == pytest.approx(5)


@pytest.mark.parametrize("rows", [5, 6])
def test_a_parent_vector_has_its_parents_interpolated(rng, rows):
    fine, coarse = rng.random((rows, 8, 2), np.float32), rng.random((3, 4, 1), np.float32)
    vectors = views._with_parents([Level(fine, 8), Level(coarse, 16)])
    places = np.mgrid[:rows, :8] / 2
    parents = ndimage.map_coordinates(coarse[..., 0], places, order=1, mode="nearest")
    assert vectors == pytest.approx(np.dstack([fine, parents]))


@given(st.integers(1, 5000))
def test_the_cores_of_tiles_hold_each_place_once(length):
    spans = views._tiles(length, length)
    places = [first // 8 + k for first, _, core in spans for k in range(core.start, core.stop)]
    assert places == list(range(-(-length // 8)))
    assert all(first % 16 == 0 and first + size <= length for first, size, _ in spans)
    assert max(size for _, size, _ in spans) <= views.TILE + 2 * views.MARGIN


def test_the_extent_of_a_strip_is_its_width_and_never_jumps():
    assert (extent((512, 128)), extent((200, 50))) == (192, 75)
    assert (extent((100, 225)), extent((4096, 256))) == (150, 256)
    assert abs(np.diff([extent((100, length)) for length in range(100, 1200)])).max() < 1


def blobs(rng, count):
    """Two clouds in 24 dimensions, each stretched along an axis of its own."""
    vectors, second = rng.standard_normal((count, 24), np.float32), rng.random(count) < 0.5
    vectors[~second, 0] *= 6
    vectors[second, 1] *= 6
    vectors[second, 2] += 60
    return Places(vectors, np.zeros((count, 2), np.float32))


def distances_of(fitted, places):
    located = fitted.locate(places)
    return fitted.distances(located.residuals, located.owners)


def test_distances_are_those_of_the_plain_formula(rng):
    fitted = Clusters.fit(blobs(rng, 4000), np.arange(4000) // 100, 8, rng)
    new = blobs(rng, 400)
    distances = distances_of(fitted, new)
    for vector, distance in zip(new.vectors[:20], distances, strict=False):
        projected = vector @ fitted.axes - fitted.mean
        k = np.linalg.norm(fitted.keys[:, :-2] - projected, axis=1).argmin()
        residual = projected @ fitted.whitening - fitted.centres[k]
        metric = np.eye(24) - fitted.directions[k] @ fitted.directions[k].T
        assert distance**2 == pytest.approx(
            residual @ metric @ residual / fitted.variances[k], 1e-3
        )
    assert (distances**2).mean() == pytest.approx(1, abs=0.1)


def test_a_cluster_allows_only_what_varies_within_it(rng):
    fitted = Clusters.fit(blobs(rng, 4000), np.arange(4000) // 100, 8, rng)
    steps = Places(12 * np.eye(24, dtype=np.float32)[:2], np.zeros((2, 2), np.float32))
    own, foreign = distances_of(fitted, steps)
    assert own < 1 < foreign


def test_directions_give_the_distance_of_probabilistic_pca(rng):
    residuals = rng.standard_normal((3000, 12)) * [9, 5, *[1] * 10]
    residuals -= residuals.mean(0)
    directions = rng.standard_normal((12, 2))
    for _ in range(4):
        directions = clusters._directions(residuals, directions)
    peer = PCA(2).fit(residuals)
    expected = peer.get_precision() * peer.noise_variance_
    assert np.eye(12) - directions @ directions.T == pytest.approx(expected, abs=1e-3)


def test_the_gradients_of_the_head_are_the_slopes_of_its_loss(rng):
    parameters = [rng.standard_normal(shape) for shape in ((5, 4), 4, 4, 1)]
    batch, targets = rng.standard_normal((9, 5)), rng.integers(0, 2, 9)

    def loss():
        weights, biases, outputs, offset = parameters
        odds = np.maximum(batch @ weights + biases, 0) @ outputs + offset
        return np.mean(np.logaddexp(0, odds) - targets * odds)

    for values, slopes in zip(parameters, head.gradients(parameters, batch, targets), strict=True):
        for index in np.ndindex(values.shape):
            before = loss()
            values[index] += 1e-7
            assert slopes[index] == pytest.approx((loss() - before) / 1e-7, abs=1e-4)


def test_the_head_learns_what_no_straight_line_can(rng):
    good, flawed = rng.standard_normal((2, 2000, 6), np.float32) * 3 + 40
    flawed[:, 0] += rng.choice([-15, 15], 2000)
    fitted = head.Head.fit(good[:1000], flawed[:1000], rng)
    assert abs(np.median(fitted(good[1000:]))) < 0.3
    assert np.quantile(fitted(flawed[1000:]), 0.05) > np.quantile(fitted(good[1000:]), 0.95)


@given(st.integers(0, 99), st.sampled_from([(1, 1), (40, 130), (150, 150, 3)]))
def test_flaws_change_only_what_their_mask_covers(seed, shape):
    rng = np.random.default_rng(seed)
    pixels = rng.integers(60, 200, shape, np.uint8)
    spoilt, mask = flaws.spoil(pixels, rng)
    changed = np.atleast_3d(spoilt != pixels).any(2)
    assert not changed[mask == 0].any()
    assert changed.any() or pixels.size == 1


def test_smoothing_is_a_gaussian_blur_with_zeros_outside(rng):
    values = rng.random((9, 14), np.float32)
    expected = ndimage.gaussian_filter(values, 1.1, mode="constant", radius=3)
    assert smoothed(values, 1.1) == pytest.approx(expected, abs=1e-5)


def test_a_grid_is_interpolated_where_its_places_lie(rng):
    grid = Grid(rng.random((4, 6), np.float32), 9.4)

    def at(places):
        return ndimage.map_coordinates(grid.values, places / 9.4, order=1, mode="nearest")

    assert grid.pixels((55, 37)) == pytest.approx(at(np.mgrid[:37, :55] + 0.5), abs=1e-5)
    finer = Grid(np.zeros((10, 14), np.float32), 4.0)
    assert grid.like(finer) == pytest.approx(at(np.mgrid[:10, :14] * 4.0), abs=1e-5)


def test_regions_are_outlined_at_a_share_of_their_own_peaks():
    y, x = np.mgrid[:30, :60]
    bumps = [(3.0, 10, 12), (1.5, 20, 40), (0.9, 5, 52)]
    heights = sum(peak * np.exp(-((y - i) ** 2 + (x - j) ** 2) / 18) for peak, i, j in bumps)
    heat, size = Grid(heights.astype(np.float32) - 1, 8.0), (480, 240)
    found = regions(heat, size, 8.0, 0.0)
    assert [region.heat for region in found] == pytest.approx([2, 0.5], abs=1e-3)
    radius = 8 * np.sqrt(-18 * np.log(EDGE))
    for region, (_, i, j) in zip(found, bumps, strict=False):
        corner = 8 * j - radius, 8 * i - radius
        assert (region.left, region.top) == pytest.approx(corner, abs=1.5)
        assert region.mask.sum() == pytest.approx(np.pi * radius**2, rel=0.05)
    assert ndimage.label(mask_of(found, size))[1] == 2
    assert len(regions(heat, size, 8.0, -np.inf)) == 3
    assert regions(heat, size, 8.0, 2.1) == []


@given(st.integers(0, 999), st.integers(1, 50), st.integers(1, 50), st.floats(2, 40))
def test_there_is_a_region_exactly_where_the_heat_passes_zero(seed, width, height, step):
    shape = int(np.ceil(height / step)), int(np.ceil(width / step))
    heat = Grid(np.random.default_rng(seed).normal(-0.6, 0.5, shape).astype(np.float32), step)
    mask = mask_of(regions(heat, (width, height), step, 0.0), (width, height))
    assert mask.any() == (heat.values.max() > 0)


@pytest.mark.parametrize(
    ("images", "larger", "most"), [(99, 1, 0.055), (5, 1, 0.06), (99, 16, 0.07)]
)
def test_the_threshold_keeps_its_miss_rate(rng, images, larger, most):
    def oddness(*shape):
        return rng.gumbel(1, 0.4, shape)

    limits = [Verdict.fit(oddness(images), 0.05, 1.0).limit(larger) for _ in range(400)]
    rate = (oddness(400, 200, larger).max(2) > np.array(limits)[:, None]).mean()
    assert 0.02 < rate < most


def test_suspects_never_set_the_threshold(rng):
    held_out = np.append(rng.gumbel(1, 0.1, 40), [3, 5, 4])
    verdict = Verdict.fit(held_out, 0.05, 1.0)
    assert verdict.suspects.tolist() == [41, 42, 40]
    assert verdict.limit(1.0) == held_out[:40].max()


def test_blas_has_one_thread_until_the_last_user_leaves():
    def threads():
        return min(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")

    with threadpool_limits(2, "blas"):
        first, second = one_thread(), one_thread()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert threads() == 1
        second.__exit__(None, None, None)
        assert threads() == 2
