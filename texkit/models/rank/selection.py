"""From a ranking to a model: independent measurements (§3.2), their fit, and the thresholds."""

from dataclasses import replace

import numpy as np

from texkit.base.errors import InputError
from texkit.base.parallel import imap
from texkit.base.progress import log
from texkit.base.types import Array
from texkit.features.families import FAMILIES, GREY
from texkit.features.measurements import measure, measure_pool, pool
from texkit.metrics.miss_rate import examples_needed, threshold_for
from texkit.models import surrogates
from texkit.models.rank.density import BINS, binned, densities, histograms
from texkit.models.rank.gaussians import Gaussians
from texkit.models.rank.independence import clique, significance_bound, spearman
from texkit.models.rank.model import Gate, RankModel
from texkit.models.rank.saliency import BATCH, Ranking

CORRELATED = 4096  # examples enough to tell ρ to within 0.02
MADE_UP = 2_200_000  # pixels of variations, and as many of background: 6,000 patches at 19×19
PER_GAUSSIAN = 200  # real examples
GATE = 48  # ranklets at most
GATE_LOSS = (0.03, 0.003)  # of the variations: for a plain scan, and for weak boxes


def independent(
    ranking: Ranking, tau: float = 0.5, significance: bool = False, seed: int = 0
) -> Array:
    """The rows of a ranking that form a clique in each family."""
    patches = ranking.patches[:: -(-len(ranking.patches) // CORRELATED)]
    place = {tuple(spec): k for k, spec in enumerate(pool(ranking.window).tolist())}
    rows = [place[tuple(spec)] for spec in ranking.specs.tolist()]
    batches = [patches[k : k + BATCH] for k in range(0, len(patches), BATCH)]
    values = np.hstack(list(imap(lambda batch: measure_pool(batch)[rows], batches)))
    bound = significance_bound(tau, len(patches)) if significance else tau

    def family_clique(family: int) -> Array:
        members = np.flatnonzero(ranking.specs[:, 0] == family)
        # What never varies is independent of everything, and would flood the clique.
        varying = np.ptp(values[members], axis=1) > 0
        members = members[varying | (np.cumsum(~varying) <= 32)]
        rho = spearman(values[members])
        return members[clique((rho < bound) & (rho > -bound), seed)]

    return np.concatenate(list(imap(family_clique, np.unique(ranking.specs[:, 0]).tolist())))


def draw(ranking: Ranking, rows: Array, seed: int = 0) -> Ranking:
    """The control of §5.3: as many measurements of each family, drawn at random from all of it."""
    rng, specs = np.random.default_rng(seed), pool(ranking.window)
    counts = np.bincount(ranking.specs[rows, 0], minlength=len(FAMILIES))
    specs = np.vstack([rng.permutation(specs[specs[:, 0] == f])[:n] for f, n in enumerate(counts)])
    density = densities(histograms(_measure(ranking.patches, specs).T))
    return replace(ranking, specs=specs, densities=density)


def fit(
    ranking: Ranking,
    components: int | None = None,
    spread: float = 1.0,
    mirror: bool = True,
    seed: int = 0,
) -> RankModel:
    """Fit every way of scoring to all the ranking's measurements. `calibrate` completes it."""
    patches, specs, rng = ranking.patches, ranking.specs, np.random.default_rng(seed)
    count = int(np.clip(MADE_UP // patches[0].size, 1500, 6000))
    made_up = (
        surrogates.variations(patches, count, spread, mirror, rng),
        surrogates.backgrounds(patches, count, rng),
    )
    real, varied, other = (_measure(images, specs) for images in (patches, *made_up))
    varied = np.vstack([real, varied])
    k = int(np.clip(len(patches) // PER_GAUSSIAN, 1, 8))
    return RankModel(
        ranking.window,
        specs,
        ranking.densities,
        ranking.alpha,
        len(specs),
        Gaussians.fit(real, 1, components),
        Gaussians.fit(varied, k),
        Gaussians.fit(other, k),
        _gate(specs, varied, other),
        {},
        ranking.mean,
    )


def calibrate(
    model: RankModel, held_out: Array, miss_rate: float, passes: int | None = None
) -> RankModel:
    """Set each threshold on (m, h, w) patches of objects that no fit has seen."""
    if passes and passes > len(model.specs):
        raise InputError(f"-M is {passes}, but only {len(model.specs)} tests were selected")
    if len(held_out) < examples_needed(miss_rate):
        log.warning(
            "too few examples for a miss rate of %g: it takes %d held out (tk-rank --holdout), "
            "and with %d the rate may reach %.3g",
            miss_rate, examples_needed(miss_rate), len(held_out), 1 / (len(held_out) + 1),
        )  # fmt: skip
    values = _measure(held_out, model.specs)

    def cutoff(method: str) -> float:
        return threshold_for(model.score_values(values, method), miss_rate)

    model = replace(model, passes=passes or max(int(cutoff("tests")), 1))
    cutoffs = {method: cutoff(method) for method in ("contrast", "mahalanobis")}
    exact = {"tests": float(model.passes), "tests-alpha": float(np.nextafter(model.alpha, 1))}
    return replace(model, cutoffs=cutoffs | exact)


def _measure(images: Array, specs: Array) -> Array:
    batches = np.array_split(images, len(images) // 512 + 1)
    return np.vstack(list(imap(lambda batch: measure(batch, specs), batches)))


def _gate(specs: Array, objects: Array, others: Array) -> Gate:
    """Gentle AdaBoost over the ranklets' bins puts those first that reject the most."""
    values = np.vstack([objects, others])
    signs = np.repeat([1.0, -1.0], [len(objects), len(others)])
    left = np.flatnonzero(specs[:, 0] < GREY).tolist()
    bins, margins = np.ascontiguousarray(binned(values).T, np.intp), np.zeros(len(values))
    blur = np.exp(-0.5 * ((np.arange(BINS) - np.arange(BINS)[:, None]) / 1.5) ** 2)
    order, tables = list[int](), []
    while left and len(order) < GATE:
        weights = np.exp(-signs * margins)
        signed = signs * weights
        binned_sums = [[np.bincount(bins[f], w, BINS) for w in (signed, weights)] for f in left]
        sums = np.array(binned_sums) @ blur
        votes = sums[:, 0] / (sums[:, 1] + 1e-3 * weights.sum())
        best = (votes * sums[:, 0]).sum(1).argmax()
        margins += votes[best, bins[left[best]]]
        order.append(left.pop(best))
        tables.append(votes[best])
    votes = np.array(tables, np.float32).reshape(-1, BINS)
    running = np.cumsum(votes[np.arange(len(order))[:, None], bins[order, : len(objects)]], 0)
    # Give up on the objects that end lowest, and prune wherever next to none of the others go.
    bounds = [
        np.quantile(running[:, running[-1] >= np.quantile(running[-1], loss)], loss / 10, 1) - 1e-3
        for loss in GATE_LOSS
        if order
    ]
    return Gate(np.array(order, int), votes, np.array(bounds, np.float32).reshape(2, -1))
