from dataclasses import replace

import numpy as np
import oracles
import pytest
import samples
from hypothesis import given
from hypothesis import strategies as st
from skimage import data
from sklearn.mixture import GaussianMixture
from sklearn.svm import LinearSVC

from texkit.base import parallel
from texkit.features.laplacian import Stack
from texkit.features.pyramid import Transform
from texkit.geometry.detections import Detections
from texkit.geometry.warp import Mipmap
from texkit.learn import svm
from texkit.models.texture import clustering, merging, near, parzen, pruning, synthesis
from texkit.models.texture.base import Shortlist
from texkit.models.texture.clustering import cluster
from texkit.models.texture.mixture import VARIANCE_FLOOR, Mixture
from texkit.models.texture.models import ClusterModel
from texkit.models.texture.synthesis import synthesise

TRANSFORM = Transform(scales=2)
T = TRANSFORM.per_component([0.7])


def pyramids(side, rows):
    return TRANSFORM(samples.faces()[side][rows, None])


def reference_mixture(clusters):
    mixture = GaussianMixture(len(clusters), covariance_type="diag")
    mixture.weights_ = clusters.populations / clusters.populations.sum()
    mixture.means_ = clusters.means.astype(float)
    mixture.precisions_cholesky_ = (
        np.maximum(clusters.variances.astype(float), VARIANCE_FLOOR) ** -0.5
    )
    return mixture


@pytest.fixture(scope="module")
def parts():
    sets = pyramids(0, slice(12)), pyramids(1, slice(8))
    classes = [ClusterModel(TRANSFORM, (25, 25), T, cluster(p.parent_vectors(), T)) for p in sets]
    examples = (lambda: [sets[0]], lambda: [sets[1]])
    return sets, classes, examples, pruning.prune(*classes, examples, 0.8, (150, 50))


@given(st.integers(0, 999), st.sampled_from([1, 3, 8, 14, 26, 40]), st.floats(0, 1.1))
def test_the_index_finds_exactly_the_near_pairs(seed, components, top):
    rng = np.random.default_rng(seed)
    scale = 10 ** rng.uniform(-1, 3)
    means = (rng.normal(size=(1100, components)) * scale).astype(np.float32)
    vectors = (means[:90] * rng.normal(1, 0.2, (90, components))).astype(np.float32).repeat(2, 0)
    vectors[::2, 0] *= 2  # pairs that share their coarse components
    thresholds = rng.uniform(top / 2, top, components).astype(np.float32)
    found = np.zeros((len(vectors), len(means)), int)
    for pairs in near.Index(means, thresholds).pairs(vectors):
        np.add.at(found, pairs, 1)
    np.testing.assert_array_equal(found, [oracles.near(v, means, thresholds) for v in vectors])


def test_the_index_resumes_when_there_are_very_many_pairs():
    counts = near.Index(np.zeros((1500, 8)), np.zeros(8)).count(np.zeros((700, 8)))
    assert (counts == 700).all()


@pytest.mark.parametrize("thresholds", [[0.7], [0.9, 0.6], np.linspace(0.5, 1, 14).tolist()])
def test_clustering_equals_the_pseudo_code(thresholds):
    vectors, limits = (
        pyramids(0, slice(1)).parent_vectors()[:260],
        TRANSFORM.per_component(thresholds),
    )
    ours, theirs = cluster(vectors, limits), oracles.cluster(vectors, limits)
    assert ours.populations.tolist() == [len(members) for members in theirs]
    np.testing.assert_allclose(ours.means, [vectors[m].mean(0) for m in theirs], 1e-4, 1e-4)
    np.testing.assert_allclose(ours.variances, [vectors[m].var(0) for m in theirs], 1e-3, 1e-3)


def test_clustering_is_exact_across_cells_and_runs(monkeypatch):
    monkeypatch.setattr(merging, "FIRST_RUN", 1)
    monkeypatch.setattr(merging, "RUN", 2500)
    monkeypatch.setattr(merging, "BATCH", 700)
    monkeypatch.setattr(clustering, "BATCH", 900)
    vectors, limits = pyramids(0, slice(9)).parent_vectors(), TRANSFORM.per_component([0.55])
    ours, (means, counts) = cluster(vectors, limits), oracles.cluster_vectorised(vectors, limits)
    assert len(ours) > 2 * merging.CELL
    np.testing.assert_array_equal(ours.populations, counts)
    np.testing.assert_allclose(ours.means, means, 1e-4, 1e-4)


@given(
    st.integers(0, 999), st.sampled_from([1, 3, 14, 40]), st.floats(0, 1.1), st.integers(1, 1300)
)
def test_clustering_is_exact_on_any_data(seed, components, top, count):
    rng = np.random.default_rng(seed)
    kinds = rng.normal(size=(rng.integers(1, 60), components)) * 10 ** rng.uniform(-1, 3)
    blur = rng.normal(1, rng.choice([0, 0.1, 1]), (count, components))
    vectors = (rng.choice(kinds, count) * blur).astype(np.float32)
    limits = rng.uniform(top / 2, top, components).astype(np.float32)
    _, counts = oracles.cluster_vectorised(vectors, limits)
    np.testing.assert_array_equal(cluster(vectors, limits).populations, counts)


def test_clustering_does_not_depend_on_the_runs_or_the_threads(monkeypatch):
    vectors, limits = pyramids(0, slice(40)).parent_vectors(), TRANSFORM.per_component([0.6])
    vectors[5000:9000] = 0  # more equal rows than a cell holds
    results = []
    for jobs, first in (1, len(vectors)), (3, 100):
        monkeypatch.setattr(parallel, "jobs", jobs)
        monkeypatch.setattr(merging, "FIRST_RUN", first)
        results.append(cluster(vectors, limits))
    assert results[0].populations.max() >= 4000
    np.testing.assert_array_equal(results[0].means, results[1].means)


def test_pruning_keeps_the_best_supported_clusters_that_pass_equation_4_4(parts):
    sets, classes, _, model = parts
    for side, (own, keep) in enumerate(((model.in_class, 150), (~model.in_class, 50))):
        means = classes[side].clusters.means
        hits = np.column_stack([oracles.count_near(means, p.parent_vectors(), T) for p in sets])
        rates = hits / (12, 8)
        passed = [
            k for k in range(len(means)) if rates[k, side] > 0.8 * rates[k].sum() * (1 + 1e-12)
        ]
        kept = sorted(passed, key=lambda k: -hits[k, side])[:keep]
        np.testing.assert_array_equal(model.clusters.means[own], means[kept])
        np.testing.assert_array_equal(model.hits[own], hits[kept])


def test_the_mixture_equals_scikit_learn_even_far_away(parts):
    clusters, vectors = parts[1][0].clusters, pyramids(1, slice(20, 22)).parent_vectors()
    vectors[:5] *= 30
    expected = reference_mixture(clusters).score_samples(vectors.astype(float))
    np.testing.assert_allclose(Mixture(clusters).log_density(vectors), expected, 1e-5, 1e-3)


def test_scores_follow_equations_5_1_5_2_and_5_5(parts):
    model, image = parts[3], samples.faces()[0][50:51, None]
    vectors = TRANSFORM(image).parent_vectors()
    sides = (model.in_class, ~model.in_class)
    a, b = (
        reference_mixture(model.clusters[side]).score_samples(vectors.astype(float))
        for side in sides
    )
    assert model.score(image, "mixture")[0] == pytest.approx(
        np.exp(a - np.logaddexp(a, b)).mean(), abs=1e-4
    )
    rates = model.hits / model.totals + 1 / model.totals.mean()
    votes = oracles.count_near(model.clusters.means, vectors, T) @ np.log(rates[:, 0] / rates[:, 1])
    assert model.score(image, "bernoulli")[0] == pytest.approx(votes / len(vectors))


@pytest.mark.parametrize("grid", [1, 3])
def test_learned_weights_separate_the_classes_and_their_evidence_adds_up(parts, grid):
    model = pruning.learn_weights(parts[3], parts[2], grid)
    faces, others = (model.score(patches[:8, None], "bernoulli") for patches in samples.faces())
    assert faces.min() > others.max()
    evidence = model.evidence(samples.faces()[0][:1], "bernoulli")
    assert evidence.sum() + model.learned.bias == pytest.approx(faces[0], abs=1e-4)
    matched = near_clusters(model, pyramids(0, slice(1)).parent_vectors()).any(1)
    assert not matched.all() and not evidence.ravel()[~matched].any()


def test_learned_weights_count_unequal_classes_equally(parts):
    same = pyramids(0, slice(2))  # nothing tells the classes apart, so neither may be favoured
    model = pruning.learn_weights(parts[3], (lambda: [same] * 2, lambda: [same] * 10))
    assert model.pool(same, "bernoulli").mean() == pytest.approx(0, abs=0.1)


def test_a_one_class_model_is_the_mixture_of_its_largest_clusters(parts):
    model, image = replace(parts[1][0], largest=30), samples.faces()[0][50:51, None]
    largest = model.clusters[np.argsort(-model.clusters.populations, kind="stable")[:30]]
    densities = reference_mixture(largest).score_samples(TRANSFORM(image).parent_vectors())
    assert model.score(image, "mixture")[0] == pytest.approx(densities.mean(), 1e-4)
    evidence = model.evidence(image[0], "mixture")
    np.testing.assert_allclose(evidence.ravel(), densities - densities.mean(), 1e-3, 1e-2)


@pytest.mark.parametrize(("method", "neutral"), [("bernoulli", 0), ("mixture", 0.5)])
def test_evidence_is_what_each_pixel_says(parts, method, neutral):
    model, image = parts[3], samples.faces()[0][50:51, None]
    votes = model.score_vectors(TRANSFORM(image).parent_vectors(), method).reshape(25, 25)
    assert votes.std() > 0.1
    np.testing.assert_allclose(model.evidence(image[0], method), votes - neutral, atol=1e-5)


def near_clusters(model, vectors):
    return np.array([oracles.near(vector, model.centres, T) for vector in vectors])


def test_root_counts_and_responses_come_from_the_near_vectors(parts):
    model, image = replace(parts[3], grid=2), samples.faces()[0][:1, None]
    hits = near_clusters(model, TRANSFORM(image).parent_vectors()).reshape(25, 25, -1)
    halves = slice(13), slice(13, 25)
    counts = np.concatenate([hits[y, x].sum((0, 1)) for y in halves for x in halves])
    np.testing.assert_allclose(
        model.root_counts(TRANSFORM(image))[0], 255 * np.sqrt(counts * 4 / 625), atol=0.5
    )
    busiest = hits.sum((0, 1)).argmax()
    responses = sorted(model.responses(image[0], busiest).tolist())
    assert responses == np.argwhere(hits[..., busiest]).tolist()


@pytest.mark.parametrize("grid", [None, 2])
def test_the_search_sums_the_votes_in_each_window(parts, grid):
    model = pruning.learn_weights(parts[3], parts[2], grid) if grid else parts[3]
    level = np.vstack([np.hstack(samples.faces()[side][50:53]) for side in (0, 1)])[None]
    vectors = replace(TRANSFORM, contrast="normalise")(level[None], (25, 25)).parent_vectors()
    hits = near_clusters(model, vectors.reshape(50, 75, -1)[::2, ::2].reshape(25 * 38, -1))
    weights = model.learned.weights if grid else np.tile(model.log_odds, 4)
    votes = (hits @ weights.reshape(4, -1).T.astype(float)).reshape(25, 38, 2, 2)
    sums = np.zeros((13, 26))
    for y, x, j, i in np.ndindex(13, 26, 12, 12):
        sums[y, x] += votes[y + j, x + i, j // 6, i // 6]
    expected = oracles.local_maxima(sums.astype(np.float32))
    centres, scores = model.search(level, "bernoulli", False)
    assert len(expected) > 3
    assert centres.tolist() == [[2 * x + 12.5, 2 * y + 12.5] for y, x in expected]
    np.testing.assert_allclose(scores, [sums[place] for place in expected], 1e-5)


def test_the_shortlist_grows_with_the_photo_and_drops_near_copies():
    centres = np.column_stack([np.repeat(np.arange(500) * 30, 2), np.tile([0, 1], 500)])
    proposed = Detections.of(centres, 25, scores=-np.arange(1000))
    for pixels, count in (100, 64), (50_000, 100), (10**7, 250):
        assert Shortlist()(proposed, pixels).scores.tolist() == list(range(0, -2 * count, -2))
    assert len(Shortlist(most=70)(proposed, 10**7)) == 70


def test_the_best_proposals_are_scored_as_crops(parts):
    model, crops = replace(parts[3], shortlist=Shortlist(fewest=2)), samples.faces()[0][50:53]
    proposed = Detections.of([(12.5 + 25 * k, 12.5) for k in range(3)], 25, scores=[2, 1, 3])
    found = model.verify(Mipmap(np.hstack(crops)[None]), proposed, "bernoulli")
    assert found.scores.tolist() == model.score(crops[[2, 0], None], "bernoulli").tolist()


@pytest.mark.parametrize("method", ["bernoulli", "mixture"])
@pytest.mark.parametrize("intruder", [False, True])
def test_the_threshold_is_above_all_backgrounds_and_a_quarter_of_objects(parts, method, intruder):
    objects, others = (patches[:8, None] for patches in samples.faces())
    scores = parts[3].score(objects, method)
    if intruder:
        others = np.vstack([others, objects[[scores.argmax()]]])
    examples = (lambda: [TRANSFORM(objects)], lambda: [TRANSFORM(others)])
    expected = scores.max() if intruder else np.quantile(scores, 0.25)
    assert pruning.calibrate(parts[3], examples).threshold(method) == pytest.approx(expected)


def test_an_update_moves_the_mixtures_threshold_with_the_objects_scores(parts):
    model, objects = pruning.calibrate(parts[3], parts[2]), samples.faces()[0][:12, None]
    updated = pruning.update(model, (lambda: [pyramids(0, slice(30, 70))], list))
    drift = (updated.score(objects, "mixture") - model.score(objects, "mixture")).mean()
    moved = updated.threshold("mixture") - model.threshold("mixture")
    assert abs(drift) > 0.005 and moved == pytest.approx(drift, rel=0.3)


def test_an_update_adds_to_the_counts_and_pools_the_members(parts):
    model, more = parts[3], pyramids(0, slice(30, 33))
    updated, vectors = pruning.update(model, (lambda: [more], list)), more.parent_vectors()
    added = np.column_stack([oracles.count_near(model.clusters.means, vectors, T), np.zeros(200)])
    np.testing.assert_array_equal(updated.hits, model.hits + added)
    new, old = vectors[oracles.near(model.clusters.means[0], vectors, T)], model.clusters[0]
    n = old.populations + len(new)
    mean = (old.populations * old.means + new.sum(0)) / n
    variance = (
        old.populations * (old.variances + (old.means - mean) ** 2) + ((new - mean) ** 2).sum(0)
    ) / n
    assert len(new) and updated.clusters.populations[0] == n
    np.testing.assert_allclose(updated.clusters.means[0], mean, 1e-4)
    np.testing.assert_allclose(updated.clusters.variances[0], variance, 1e-3)
    np.testing.assert_array_equal(updated.clusters.means[150:], model.clusters.means[150:])


@pytest.mark.parametrize("learned", [False, True])
def test_an_update_with_mistakes_keeps_the_objects_above_the_threshold(parts, learned):
    examples = (lambda: [pyramids(0, slice(40))], lambda: [pyramids(1, slice(40))])
    model = pruning.learn_weights(parts[3], examples) if learned else parts[3]
    model = pruning.calibrate(model, examples)
    mistakes = np.ascontiguousarray(samples.faces()[0][40:60, None, ::-1])  # upside down
    updated = pruning.update(model, (list, lambda: [TRANSFORM(mistakes)]))

    def margins(images):
        return [m.score(images, "bernoulli") - m.threshold("bernoulli") for m in (model, updated)]

    before, after = ((m >= 0).mean() for m in margins(samples.faces()[0][:40, None]))
    assert before > 0.1 and after == pytest.approx(before, abs=0.05)
    if learned:
        before, after = margins(mistakes)
        assert after.mean() < before.mean()


def test_parzen_samples_other_pixels_of_each_image(monkeypatch):
    monkeypatch.setattr(parzen, "SAMPLES", 200)
    copies = TRANSFORM(samples.faces()[0][:1, None].repeat(20, 0))
    assert len(np.unique(parzen.Parzen.fit([copies], 20 * 625, None).vectors, axis=0)) > 150


def test_parzen_counts_the_samples_in_its_window():
    source, image = pyramids(0, slice(3)), samples.faces()[0][9:10, None]
    model = parzen.Parzen.fit([source], 3 * 625, (25, 25))
    counts = oracles.count_near(
        TRANSFORM(image).parent_vectors(), source.parent_vectors(), np.float32(model.width)
    )
    assert model.score(image, "parzen")[0] == pytest.approx(
        np.log(counts / 1875 + 0.5 / parzen.SAMPLES).mean()
    )


def test_the_svm_reaches_liblinears_solution():
    rng = np.random.default_rng(0)
    codes, values = rng.integers(0, 4, (300, 5)), rng.integers(0, 256, (300, 40))
    labels = (codes[:, 0] == 1) + values[:, :3].sum(1) / 300 + rng.normal(0, 0.3, 300) > 1.5
    blank = svm.Linear.blank(np.arange(5) * 4, 20, 40)
    ours = svm.fit(blank, codes, values, labels, np.full(300, 0.1), 0.01, passes=400)
    matrix = np.hstack([np.eye(4)[codes].reshape(300, -1), 0.01 * (values - values.mean(0))])
    scaling = ((matrix**2).sum(1).mean() / 4) ** 0.5
    theirs = LinearSVC(C=0.1, intercept_scaling=scaling, tol=1e-8).fit(matrix, labels)
    np.testing.assert_allclose(ours(codes, values), theirs.decision_function(matrix), atol=0.02)


@pytest.mark.parametrize("source", [data.brick()[:70, :90], data.coffee()[100:164, 200:264]])
def test_synthesis_at_threshold_zero_reproduces_the_source(source):
    assert abs(synthesise([source], source.shape[1::-1], [0]).astype(int) - source).max() <= 2


@pytest.mark.parametrize("name", ["brick", "grass", "gravel"])
def test_synthesis_is_neither_a_tiling_nor_noise(name):
    source = getattr(data, name)()[:128, :128]
    made = synthesise([source], (256, 200))
    assert made.shape == (200, 256)
    for other in source, made[:128, 128:]:
        assert np.corrcoef(made[:128, :128].ravel(), other.ravel())[0, 1] < 0.6
    for statistic in np.mean, np.std, lambda image: abs(np.diff(image.astype(int))).mean():
        assert statistic(made) == pytest.approx(statistic(source), rel=0.25)
    np.testing.assert_array_equal(synthesise([source], (256, 200)), made)
    assert (synthesise([source], (256, 200), seed=1) != made).mean() > 0.5


def test_synthesis_keeps_the_sources_histogram():
    source = data.gravel()[:64, :64]
    np.testing.assert_array_equal(
        np.sort(synthesise([source], (64, 64), [0.7]), None), np.sort(source, None)
    )


def test_more_draws_leave_fewer_seams():
    source = data.brick()[:128, :128]

    def roughness(draws):
        made = synthesise([source], (192, 192), draws=draws).astype(int)
        return np.diff(made, axis=0).std() / np.diff(source.astype(int), axis=0).std()

    assert roughness(200) < 0.8 * roughness(1)


def test_a_node_carries_on_from_its_neighbour_if_that_is_near():
    rng = np.random.default_rng(0)
    stack = Stack([rng.integers(0, 256, (1, 400, 400))], 4)
    nodes = stack.origin + 100 * stack.pitch + 20 + 8 * np.mgrid[:30, :30].T @ (1, stack.pitch)
    seamless = nodes.copy()
    nodes[5::6, 5::6] -= 50 * stack.pitch  # only one location can close each of these seams
    synthesis._redraw(stack, nodes, 3, np.ones(4), 10**6, rng)
    assert (nodes == seamless)[5::6, 5::6].mean() > 0.9


def test_a_threshold_at_the_finest_scale_changes_the_detail_only():
    source = data.gravel()[:96, :96]
    a, b = (synthesise([source], (96, 96), [t, 0.2, 0.2], draws=1).astype(float) for t in (1, 0))
    assert abs(a - b).mean() > 3 * abs((a - b).reshape(12, 8, 12, 8).mean((1, 3))).mean() > 0


@given(st.integers(1, 20), st.integers(1, 20), st.integers(1, 40))
def test_synthesis_takes_sources_of_any_size(width, height, side):
    sources = [data.grass()[:height, :width], data.coffee()[:9, :5]]
    assert synthesise(sources, (side, 7), scales=3).shape == (7, side, 3)
