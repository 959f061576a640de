from itertools import combinations

import numpy as np
import pytest
import samples
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import mahalanobis

from texkit.features.measurements import measure
from texkit.metrics.curves import roc
from texkit.models import surrogates
from texkit.models.rank import density, gaussians, saliency, selection, thresholds
from texkit.models.rank.independence import clique, significance_bound, spearman

KEEP = {"grey": 40, "horizontal": 200, "vertical": 200}


def build(patches, seed=0, **options):
    ranking = saliency.rank(patches, KEEP, seed=seed)
    model = selection.fit(ranking[selection.independent(ranking)], seed=seed)
    return thresholds.calibrate(model, ranking.held_out, 0.05, **options)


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


def test_the_miss_rate_holds_with_50_examples(monkeypatch):
    monkeypatch.setattr(surrogates, "PIXELS", 0)
    rng, misses = np.random.default_rng(0), []
    world = surrogates.variations(samples.faces()[0][:, 2:22:2, 2:22:2], 3000, 1, True, rng)
    for seed in range(16):
        drawn = rng.permutation(world)
        model = build(drawn[:50], seed)
        misses.append(
            (model.score(drawn[50:550, None], "contrast") < model.threshold("contrast")).mean()
        )
    assert 0.015 < np.mean(misses) < 0.09  # 0.05, with a standard error of 0.012
