import tracemalloc
from dataclasses import replace
from itertools import combinations

import numpy as np
import oracles
import pytest
import samples
from conftest import refused, tk
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import mahalanobis

from texkit.features.measurements import measure, measure_pool, pool, support
from texkit.metrics.curves import roc
from texkit.metrics.miss_rate import examples_needed, threshold_for
from texkit.models import surrogates
from texkit.models.rank import density, gaussians, saliency, selection, thresholds
from texkit.models.rank.independence import clique, significance_bound, spearman
from texkit.models.rank.prefilter import Prefilter

KEEP = {"grey": 40, "horizontal": 200, "vertical": 200}


def build(patches, seed=0):
    ranking = saliency.rank(patches, KEEP, seed=seed)
    model = selection.fit(ranking[selection.independent(ranking)], seed=seed)
    return thresholds.calibrate(model, ranking.held_out, 0.05, seed=seed)


@pytest.fixture(scope="module")
def model():
    return build(samples.faces()[0][:70])


@given(st.integers(0, 999), st.floats(0.01, 0.5))
def test_the_critical_value_follows_equation_1(seed, alpha):
    values = np.tanh(np.random.default_rng(seed).normal(0, 0.5, (1, 500)))
    p = density.densities(density.histograms(values))
    t, mass = density.critical_values(p, alpha)[0], p[0] * 2 / density.BINS
    assert mass.sum() == pytest.approx(1, abs=1e-5)
    assert mass[p[0] < t].sum() <= alpha + 1e-6 < mass[p[0] <= t].sum() + 2e-6
    np.testing.assert_array_equal(density.tail_mass(p)[0] > alpha, p[0] >= t)


def test_a_rejection_region_may_be_several_intervals():
    values = np.random.default_rng(0).normal([[-0.5], [0.5]], 0.07, (2, 2000)).reshape(1, -1)
    accepted = density.tail_mass(density.densities(density.histograms(values)))[0] > 0.05
    assert np.count_nonzero(np.diff(accepted)) == 4


def test_a_narrow_density_is_the_more_salient():
    values = np.random.default_rng(0).normal(0, [[0.05], [0.2]], (2, 2000)).clip(-1, 1)
    narrow, wide = density.critical_values(density.densities(density.histograms(values)), 0.05)
    assert narrow > wide


def test_ranking_keeps_the_most_salient_of_each_family_and_holds_the_rest_out():
    patches = samples.faces()[0][:, ::2, ::2]
    ranking, specs = saliency.rank(patches, {"vertical": 9, "grey": 5}), pool((13, 13))
    assert len(ranking.held_out) == 20
    parts = np.vstack([ranking.patches, ranking.held_out])
    assert sorted(map(bytes, parts)) == sorted(map(bytes, patches))
    counts = [np.histogram(row, 32, (-1, 1))[0] for row in measure_pool(ranking.patches)]
    saliencies = density.critical_values(density.densities(np.array(counts)), 0.05)
    best = [np.sort(saliencies[specs[:, 0] == family])[::-1][:n] for family, n in ((0, 9), (3, 5))]
    np.testing.assert_allclose(ranking.saliency, np.concatenate(best), 1e-5)
    assert ranking.specs[:, 0].tolist() == [0] * 9 + [3] * 5


def test_smoothing_fills_the_holes_that_few_examples_leave():
    counts = np.zeros((1, 32), int)
    counts[0, [8, 10, 12, 20, 22]] = 2
    assert density.tail_mass(density.densities(counts))[0, [9, 11, 21]].min() > 0.05


@pytest.mark.parametrize("size", [(1, 16_000), (16_000, 1), (4, 4096), (8, 2048)])
def test_a_thin_window_is_ranked_in_little_memory(size):
    patches = np.random.default_rng(0).integers(0, 256, (8, *size[::-1]), np.uint8)
    saliency.rank(patches[:, :9, :9])  # compiling takes memory of its own
    tracemalloc.start()
    ranking = saliency.rank(patches)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(ranking.specs) == 300 + 112 and peak < 150e6


def test_what_is_too_large_to_rank_or_select_is_refused(here):
    assert "up to 16384 pixels" in refused("rank faces-few --size 2x16000", status=2)
    assert "too thin" in refused("rank faces-few --size 1x900 --families ranklets")
    tk("rank faces-few --size 1x9000 --families grey --keep 9000 -o r.zarr")
    assert "--keep at most 8000" in refused("select r.zarr")


def test_the_ranking_can_be_a_csv_file(here):
    tk("rank faces-few --families grey --keep 2 --table -o ranking.csv")
    lines = (here / "ranking.csv").read_text("utf-8-sig").splitlines()
    assert lines[0] == ",".join(saliency.COLUMNS) and lines[2].startswith("grey,2,")


def test_spearman_equals_scipy_with_ties():
    values = np.random.default_rng(0).integers(0, 6, (7, 40)).astype(float)
    np.testing.assert_allclose(
        spearman(values), stats.spearmanr(values, axis=1).statistic, atol=1e-5
    )


def test_the_significance_reading_rejects_that_share_of_independent_pairs():
    rho = spearman(np.random.default_rng(0).normal(size=(150, 300)))[np.triu_indices(150, 1)]
    assert (abs(rho) >= significance_bound(0.2, 300)).mean() == pytest.approx(0.2, abs=0.015)


@given(st.integers(0, 999), st.integers(1, 12))
def test_small_cliques_are_the_largest_there_are(seed, n):
    edges = np.triu(np.random.default_rng(seed).random((n, n)) < 0.6, 1)
    edges |= edges.T

    def complete(nodes):
        return all(edges[pair] for pair in combinations(nodes, 2))

    found = clique(edges)
    assert complete(found)
    assert not any(map(complete, combinations(range(n), len(found) + 1)))


def test_the_selected_measurements_are_pairwise_independent():
    ranking = saliency.rank(samples.faces()[0], KEEP)
    specs = ranking.specs[selection.independent(ranking, 0.4)]
    for family in np.unique(specs[:, 0]):
        rho = stats.spearmanr(measure(ranking.patches, specs[specs[:, 0] == family])).statistic
        assert abs(rho - np.eye(len(rho))).max() < 0.4 + 1e-5


def test_the_search_finds_a_clique_that_greed_misses():
    rng = np.random.default_rng(0)
    edges = np.triu(rng.random((120, 120)) < 0.5, 1)
    edges[:14] &= rng.random((14, 120)) < 0.75  # so that their degrees give nothing away
    edges[:14, :14] = True
    assert clique(edges | edges.T).tolist() == list(range(14))


def test_the_random_control_keeps_the_size_of_each_family():
    ranking = saliency.rank(samples.faces()[0][:, ::2, ::2], KEEP)
    rows = np.arange(0, len(ranking.specs), 9)
    drawn = selection.draw(ranking, rows)
    assert sorted(drawn.specs[:, 0]) == sorted(ranking.specs[rows, 0])
    assert len(set(map(bytes, drawn.specs)) - set(map(bytes, ranking.specs))) > 10


def test_mahalanobis_distance_equals_scipy():
    values = np.random.default_rng(0).normal(size=(4000, 5)) @ np.triu(np.ones((5, 5)))
    covariance = np.cov(values.T)
    inverse = np.linalg.inv(covariance + gaussians.RIDGE * np.diag(np.diag(covariance)))
    expected = [mahalanobis(row, values.mean(0), inverse) ** 2 for row in values[:9]]
    np.testing.assert_allclose(
        gaussians.Gaussians.fit(values).squared_distances(values[:9])[:, 0], expected, 1e-3
    )


def test_m_of_n_and_its_curve_over_alpha_agree(model):
    images = np.concatenate(samples.faces())[:, None]
    bins = density.binned(measure(images[:, 0], model.specs))
    likely = model.densities >= density.critical_values(model.densities, model.alpha)[:, None]
    passed = likely[np.arange(len(model.specs)), bins].sum(1)
    np.testing.assert_array_equal(model.score(images, "tests"), passed)
    accepted = model.score(images, "tests-alpha") >= model.threshold("tests-alpha")
    np.testing.assert_array_equal(accepted, passed >= model.passes)


@pytest.mark.parametrize("method", ["contrast", "mahalanobis", "tests"])
def test_unseen_faces_outscore_other_things(model, method):
    faces, others = samples.faces()
    assert (
        roc(model.score(faces[70:, None], method), model.score(others[:, None], method)).auc()
        > 0.93
    )


def test_contrast_is_the_ratio_of_the_nearest_gaussians(model):
    image = samples.faces()[0][80:81]
    row = measure(image, model.specs)[0].astype(float)

    def surprise(mixture):
        parts = zip(mixture.means, mixture.axes.astype(float), strict=True)
        return min(
            np.log((((row - mean) @ axes) ** 2).sum() + 1)
            - np.linalg.slogdet(axes @ axes.T)[1] / len(row)
            for mean, axes in parts
        )

    expected = surprise(model.background) - surprise(model.foreground)
    assert model.score(image[None], "contrast")[0] == pytest.approx(expected, abs=1e-4)


def test_evidence_adds_up_to_the_margin(model):
    image = samples.faces()[0][80:81]
    for method, zero in ("contrast", 0), ("tests", model.passes):
        margin = model.score(image[None], method)[0] - zero
        assert model.evidence(image, method).sum() == pytest.approx(margin, abs=0.01)


@pytest.mark.parametrize("method", ["contrast", "mahalanobis", "tests"])
def test_evidence_falls_where_a_face_is_spoiled(model, method):
    for rows, columns in (slice(4, 12), slice(3, 11)), (slice(14, 22), slice(12, 20)):
        change = np.zeros((25, 25))
        for face in samples.faces()[0][70:80]:
            spoiled = face.copy()
            spoiled[rows, columns] = 255 - face[rows, columns]
            change += model.evidence(spoiled[None], method) - model.evidence(face[None], method)
        assert change[rows, columns].mean() < min(2 * change.mean(), 0)


def test_a_ranklets_support_shows_its_two_halves():
    image = np.arange(70).reshape(7, 10)
    for spec in [(kind, 1, 2, 6, 4) for kind in range(3)]:
        mask, (t, c) = support(spec, (10, 7)), oracles.halves(image, spec)
        assert (image[mask > 0].tolist(), image[mask < 0].tolist()) == (t.tolist(), c.tolist())


def running_votes(model, patches):
    """(n, stages): the prefilter's sum after each stage."""
    order, votes = model.prefilter.order, model.prefilter.votes
    return votes[
        np.arange(len(order)), density.binned(measure(patches, model.specs[order]))
    ].cumsum(1)


def test_the_prefilter_keeps_faces_and_soon_leaves_other_things(model):
    faces, others = (running_votes(model, patches) for patches in samples.faces())
    plain, weak = model.prefilter.thresholds
    assert (weak <= plain).all() and weak[-1] < plain[-1]
    assert (faces[70:] >= plain).all(1).mean() > 0.75
    assert (others >= plain).all(1).mean() < 0.15
    assert (others >= plain)[:, :16].all(1).mean() < 0.5


def test_the_prefilter_passes_over_a_ranklet_that_only_repeats_another():
    rng = np.random.default_rng(0)
    objects, others = rng.normal(0, (0.05, 0.1), (2000, 2)), rng.uniform(-1, 1, (2000, 2))
    prefilter = Prefilter.fit(np.zeros((3, 5), int), objects[:, [0, 0, 1]], others[:, [0, 0, 1]])
    assert prefilter.order.tolist() == [0, 2, 1]


@pytest.mark.parametrize("weak", [False, True])
@pytest.mark.parametrize("method", ["contrast", "tests"])
def test_the_search_equals_testing_each_window(model, method, weak):
    level = np.vstack([np.hstack(samples.faces()[0][k : k + 5]) for k in (70, 75, 80)])
    windows = np.lib.stride_tricks.sliding_window_view(level, (25, 25))[::2, ::2]
    patches, allowed = windows.reshape(-1, 25, 25), 7
    model = replace(model, scan_cutoffs={"tests": len(model.specs) - allowed})
    sums = running_votes(model, patches)
    passed = (sums >= model.prefilter.thresholds[int(weak and method != "tests")]).all(1)
    scores = sums[:, -1]
    if method == "tests":
        ranklets = model.specs[:, 0] < 3
        bins = density.binned(measure(patches, model.specs[ranklets]))
        failures = (model.p_values[np.flatnonzero(ranklets), bins] <= model.alpha).sum(1)
        scores, passed = -failures, passed & (failures <= (2 * allowed + 1 if weak else allowed))
    scores = np.where(passed, scores, -np.inf).reshape(windows.shape[:2])
    expected, found = oracles.local_maxima(scores), model.search(level[None], method, weak)
    assert len(expected) > 3
    assert found.centres.tolist() == [[2 * x + 12.5, 2 * y + 12.5] for y, x in expected]
    np.testing.assert_allclose(found.scores, [scores[place] for place in expected], atol=1e-4)


def test_a_model_without_ranklets_scores_every_window():
    ranking = saliency.rank(samples.faces()[0], {"grey": 60})
    model, level = selection.fit(ranking), np.hstack(samples.faces()[1][:2]).copy()
    level[:, 10:35] = samples.faces()[0][0]
    centres, scores = model.search(level[None], "contrast", False)
    assert centres[scores.argmax()].tolist() == [22.5, 12.5]


def test_the_threshold_is_the_kth_lowest_score():
    scores = np.random.default_rng(0).permutation(39)
    assert [threshold_for(scores, rate) for rate in (0.01, 0.049, 0.05, 0.5)] == [0, 0, 1, 19]
    assert [examples_needed(rate) for rate in (0.05, 0.01, 0.3)] == [19, 99, 3]


def test_the_miss_rate_holds_with_50_examples(monkeypatch):
    monkeypatch.setattr(surrogates, "PIXELS", 0)
    rng, misses = np.random.default_rng(0), []
    world = surrogates.variations(samples.faces()[0][:, 2:22:2, 2:22:2], 3000, 1, True, rng)
    for seed in range(16):
        drawn = rng.permutation(world)
        model = build(drawn[:50], seed)
        assert all(model.cutoffs[m] <= model.scan_cutoffs[m] for m in model.methods)
        scores = model.score(drawn[50:550, None], "contrast")
        misses.append((scores < model.box_thresholds("contrast")).mean())
    assert 0.015 < np.mean(misses) < 0.09  # 0.05, with a standard error of 0.012


@pytest.fixture(scope="module")
def studio():
    """A fit to pictures that are all framed and lit alike, and those that it has not seen."""
    rng, face = np.random.default_rng(0), samples.faces()[0].mean(0)[3:22, 3:22]
    ranking = saliency.rank(rng.normal(face, 4, (200, 19, 19)).astype(np.uint8), KEEP)
    return selection.fit(ranking[np.arange(0, len(ranking.specs), 4)]), ranking.held_out


def test_the_threshold_allows_for_another_framing_and_light(studio):
    model, held_out = thresholds.calibrate(*studio, 0.05), studio[1]
    shifted = np.pad(held_out, ((0, 0), (0, 0), (1, 0)), "edge")[..., :-1]
    scores = model.score((shifted * np.linspace(0.8, 1, 19)).astype(np.uint8)[:, None], "contrast")
    assert (scores >= model.threshold("contrast")).mean() > 0.9
    assert (scores >= model.box_thresholds("contrast")).mean() < 0.1
    others = samples.faces()[1][:, None, 3:22, 3:22]
    assert (model.score(others, "contrast") >= model.threshold("contrast")).mean() < 0.1
    exact = thresholds.calibrate(*studio, 0.05, spread=0)
    assert exact.cutoffs == exact.scan_cutoffs == model.scan_cutoffs


def test_the_miss_rate_holds_for_variations_half_as_wide_again_as_the_fit(studio, monkeypatch):
    monkeypatch.setattr(thresholds, "FALSE_RATE", 0.9)
    model = thresholds.calibrate(*studio, 0.1)
    varied = surrogates.variations(studio[1], 3000, 1.5, True, np.random.default_rng(7))
    missed = model.score(varied[:, None], "contrast") < model.threshold("contrast")
    assert missed.mean() == pytest.approx(0.1, abs=0.025)


@pytest.mark.parametrize("method", thresholds.METHODS)
def test_the_allowance_stops_where_backgrounds_begin_to_pass(studio, method):
    model = thresholds.calibrate(*studio, 0.05, spread=5)
    others = surrogates.backgrounds(studio[1], 2000, np.random.default_rng(7))
    assert 0.002 < (model.score(others[:, None], method) >= model.threshold(method)).mean() < 0.03


def test_variations_move_and_relight_and_mirror_only_if_asked():
    patch = np.full((1, 40, 40), 100, np.uint8)
    patch[0, 18:22, 8:12] = 0
    for mirror, on_the_right in (False, 0), (True, 0.5):
        made = surrogates.variations(patch, 400, 1, mirror, np.random.default_rng(0))
        x = made.reshape(400, -1).argmin(1) % 40
        assert (x > 20).mean() == pytest.approx(on_the_right, abs=0.08)
    assert np.std([np.nonzero(image < 40)[0].mean() for image in made]) == pytest.approx(1, abs=0.2)
    sides = np.log(made[:, :9, 0].mean(1) / made[:, :9, -1].mean(1))
    assert sides.std() == pytest.approx(0.35, abs=0.06)
