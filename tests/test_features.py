import numpy as np
import oracles
import pyrtools
import pytest
import samples
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage, stats

from texkit.features import filters, measurements, ranklet_pool, ranklets
from texkit.features.codes import STRENGTHS, codes
from texkit.features.colour import to_pixels, to_planes
from texkit.features.contrast import equalise
from texkit.features.energy import ANGLES, BANDS, oriented_energy
from texkit.features.pyramid import Transform, tree_order
from texkit.geometry.detections import Detections
from texkit.geometry.warp import Mipmap, halve

seeds = st.integers(0, 2**32 - 1)
sides = st.integers(1, 45)


def noise(shape, seed=0, levels=256):
    return np.random.default_rng(seed).integers(0, levels, shape, np.uint8)


@pytest.mark.parametrize("orientations", [1, 2, 4, 6])
def test_the_pyramid_equals_pyrtools(orientations):
    image = noise((141, 150))
    ours = Transform(3, orientations, contrast="none")(image[None, None]).levels
    theirs = pyrtools.pyramids.SteerablePyramidSpace(image, 3, orientations - 1).pyr_coeffs
    np.testing.assert_allclose(ours[0][0, 0], theirs["residual_highpass"], atol=2e-3)
    np.testing.assert_allclose(ours[3][0, 0], theirs["residual_lowpass"] / 8, atol=2e-3)
    for scale, band in np.ndindex(3, orientations):
        np.testing.assert_allclose(
            ours[scale][0, band - orientations], theirs[scale, band] / 2**scale, atol=2e-3
        )


@given(sides, sides, st.sampled_from([1, 2]))
def test_correlation_equals_scipy_at_any_size(width, height, step):
    image, taps = noise((height, width)).astype(float), filters.steerable(6).bands
    expected = [ndimage.correlate(image, f, mode="mirror")[::step, ::step] for f in taps]
    np.testing.assert_allclose(filters.correlate(image[None], taps, step)[0], expected, atol=1e-3)


@pytest.mark.parametrize(
    ("size", "transform", "components"),
    [
        ((32, 32), Transform(), 26),
        ((52, 16), Transform(3), 20),
        ((7, 1), Transform(colour=True), 78),
    ],
)
def test_parent_vectors_follow_equation_3_1(size, transform, components):
    pyramids = transform(to_planes(noise((2, size[1], size[0], 3)), transform.colour))
    expected = [
        np.concatenate([level[n, :, y >> k, x >> k] for k, level in enumerate(pyramids.levels)])
        for n, y, x in np.ndindex(2, size[1], size[0])
    ]
    assert pyramids.parent_vectors().shape[1] == components
    np.testing.assert_array_equal(pyramids.parent_vectors(), expected)


@given(sides, sides)
def test_tree_order_holds_every_pixel_once(width, height):
    assert sorted(map(tuple, tree_order((width, height)))) == list(np.ndindex(height, width))


def test_equalising_gives_mid_ranks():
    image = noise((1, 9, 7), levels=12)
    np.testing.assert_allclose(
        equalise(image).ravel(), (stats.rankdata(image) - 0.5) * 255 / 63, 1e-6
    )


@pytest.mark.parametrize("kind", ["steerable", "gaussian"])
def test_normalised_coefficients_discount_gain_and_offset(kind):
    image, transform = (
        noise((1, 1, 40, 40), levels=100),
        Transform(filters=kind, contrast="normalise"),
    )
    np.testing.assert_allclose(
        transform(2 * image + 30).parent_vectors(), transform(image).parent_vectors(), 0.02, 0.5
    )


def test_colour_planes_match_pillow_and_invert():
    rgb = noise((20, 30, 3))
    planes = to_planes(rgb[None], True)[0]
    np.testing.assert_array_equal(planes[0], Image.fromarray(rgb).convert("L"))
    assert abs(to_pixels(planes).astype(int) - rgb).max() <= 2


@pytest.mark.parametrize("size", [(19, 19), (100, 40), (64, 64), (5, 9), (24, 24)])
@pytest.mark.parametrize("levels", [3, 256])
def test_ranklets_equal_the_pairwise_definition(size, levels):
    images, specs = noise((3, size[1], size[0]), levels=levels), ranklet_pool.pool(size)
    assert len(specs) <= 3 * ranklet_pool.POOL
    rows = np.r_[np.random.default_rng(0).integers(len(specs), size=40), len(specs) - 1]
    expected = np.float32(
        [[oracles.ranklet(image, spec) for spec in specs[rows]] for image in images]
    )
    np.testing.assert_array_equal(ranklet_pool.pool_ranklets(images)[rows].T, expected)
    np.testing.assert_array_equal(ranklets.ranklets(images, specs[rows]), expected)


def test_the_pool_is_the_papers_and_equals_rank_sums():
    assert np.bincount(measurements.pool((19, 19))[:, 0]).tolist() == [5184, 5184, 5184, 361, 112]
    images, supports = samples.faces()[0][:5, :10, :12], ranklet_pool.pool((12, 10))[:, 1:]
    expected = oracles.ranklets_by_rankdata(images, supports[: len(supports) // 3])
    np.testing.assert_allclose(ranklet_pool.pool_ranklets(images), expected, atol=1e-6)


@given(seeds)
def test_measurements_ignore_any_increasing_grey_map(seed):
    images = noise((2, 8, 10), seed, 40)
    table = np.sort(np.random.default_rng(seed).choice(256, 40, replace=False)).astype(np.uint8)
    np.testing.assert_array_equal(
        measurements.measure_pool(table[images]), measurements.measure_pool(images)
    )


def test_grey_values_and_tomographies_are_means_over_their_supports():
    images, specs = noise((2, 6, 9)), measurements.pool((9, 6))
    specs = specs[specs[:, 0] >= measurements.GREY]
    grey = equalise(images) / 127.5 - 1
    expected = [grey[:, measurements.support(spec, (9, 6)) > 0].mean(1) for spec in specs]
    np.testing.assert_allclose(measurements.measure(images, specs).T, expected, atol=1e-6)


@pytest.mark.parametrize("restart", [0, 5])
def test_scanned_votes_equal_those_of_each_window_and_stop_at_the_bound(restart):
    # Windows differ in their range of grey levels, and have ties.
    rng, image = np.random.default_rng(0), noise((60, 230), levels=9)
    image += (np.arange(230) * np.linspace(0, 1, 60)[:, None]).astype(np.uint8)
    image[rng.random(image.shape) < 0.002] = 255
    specs, votes = rng.permutation(ranklet_pool.pool((19, 19)))[:12], rng.normal(size=(12, 32))
    windows = np.lib.stride_tricks.sliding_window_view(image, (19, 19))[::2, ::2]
    bins = np.minimum((ranklets.ranklets(windows.reshape(-1, 19, 19), specs) + 1) * 16, 31).astype(
        int
    )
    running = votes[np.arange(12), bins].cumsum(1)
    if restart:
        running[:, restart:] -= running[:, restart - 1, None]
    expected = np.where((running >= -2).all(1), running[:, -1], -np.inf)
    found = ranklets.scan_votes(image, (19, 19), 2, specs, votes, np.full(12, -2), restart)
    assert np.isinf(expected).any() and np.isfinite(expected).any()
    np.testing.assert_allclose(found.ravel(), expected, atol=1e-4)


def test_codes_are_the_signs_of_derivatives():
    image = ndimage.gaussian_filter(noise((30, 41)), (1, 2))
    smooth, first, second = [1, 2, 1], [-1, 0, 1], [1, -2, 1]
    kernels = (smooth, first), (first, smooth), (smooth, second), (second, smooth), (first, first)
    dx, dy, dxx, dyy, dxy = (
        ndimage.correlate(image.astype(int), np.outer(*k))[1:-1, 1:-1] for k in kernels
    )
    signs = [dx > 0, dy > 0, abs(dx) > abs(dy), dxx > 0, dyy > 0, dxy > 0, dxx + dyy > 0]
    expected = sum(bit << k for k, bit in enumerate(signs)) + 128 * np.searchsorted(
        STRENGTHS, abs(dx) + abs(dy)
    )
    np.testing.assert_array_equal(codes(image)[:-2, :-2], expected)


@pytest.mark.parametrize("band", range(BANDS))
def test_oriented_energy_peaks_in_the_direction_of_a_ramp(band):
    y, x = np.mgrid[-10:10, -10:10]
    ramp = np.rint(128 + 8 * (x * np.cos(ANGLES[band]) + y * np.sin(ANGLES[band]))).astype(np.uint8)
    half = oriented_energy(ramp[None]).reshape(-1, 2, 8)[5, band // 8]
    assert half[band % 8] == half.max() > 0 == half[(band + 4) % 8]


@given(seeds, st.sampled_from([0, 0, 25, -140]))
def test_cutting_equals_bilinear_interpolation(seed, angle):
    rng, image = np.random.default_rng(seed), noise((40, 50), seed)
    (w, h), (cx, cy) = rng.integers(1, 40, 2), rng.uniform(-5, 55, 2)
    sx, sy = rng.uniform(0.5, 1.5, 2) * (rng.choice([-1, 1]), 1)
    v, u = np.meshgrid(
        (np.arange(h) + 0.5 - h / 2) * sy, (np.arange(w) + 0.5 - w / 2) * sx, indexing="ij"
    )
    cos, sin = np.cos(np.radians(angle)), np.sin(np.radians(angle))
    places = [cy - 0.5 + cos * v - sin * u, cx - 0.5 + cos * u + sin * v]
    expected = ndimage.map_coordinates(image.astype(float), places, order=1, mode="nearest")
    patch = Mipmap(image[None]).cut(Detections.of((cx, cy), (w * sx, h * sy), angle), (w, h))
    np.testing.assert_allclose(patch[0, 0], expected, atol=2.6)


@given(sides, sides)
def test_halving_takes_means_of_four(width, height):
    images = noise((2, height, width))
    padded = np.pad(images, ((0, 0), (0, height % 2), (0, width % 2)), "edge").astype(int)
    sums = padded.reshape(2, -1, 2, padded.shape[2] // 2, 2).sum((2, 4))
    np.testing.assert_array_equal(halve(images), (sums + 2) // 4)


@pytest.mark.parametrize(
    "filters, orientations", [("steerable", 2), ("steerable", 4), ("steerable", 6), ("gaussian", 4)]
)
@pytest.mark.parametrize("colour", [False, True])
def test_steered_vectors_survive_quarter_turns(filters, orientations, colour):
    planes = np.random.default_rng(0).integers(0, 256, (1, 3 if colour else 1, 17, 17), np.uint8)

    def vectors(turns, steer):
        transform = Transform(1, orientations, filters, colour=colour, steer=steer)
        turned = transform(np.ascontiguousarray(np.rot90(planes, turns, (2, 3))))
        fine = turned.parent_vectors()[:, : transform.bands[0]].reshape(17, 17, -1)
        return np.rot90(fine, -turns)[1:-1, 1:-1]

    for turns in 1, 2, 3:
        assert np.isclose(vectors(turns, True), vectors(0, True), atol=1).all(2).mean() > 0.95
        assert not np.isclose(vectors(turns, False), vectors(0, False), atol=1).all(2).any()


def test_the_codes_of_a_tiny_image_do_not_depend_on_its_batch():
    images = noise((9, 5, 5))
    np.testing.assert_array_equal(codes(images[:1])[0, :3, :3], codes(images)[0, :3, :3])
