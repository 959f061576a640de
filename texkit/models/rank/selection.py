"""From a ranking to a model: independent measurements (§3.2), and their fit."""

from dataclasses import replace

import numpy as np

from texkit.base.parallel import imap
from texkit.base.types import Array
from texkit.features.families import FAMILIES
from texkit.features.measurements import measure_in_parallel, measure_pool, pool
from texkit.features.ranklet_pool import pool_grid
from texkit.models import surrogates
from texkit.models.rank.density import densities, histograms
from texkit.models.rank.gaussians import Gaussians
from texkit.models.rank.independence import clique, significance_bound, spearman
from texkit.models.rank.model import RankModel
from texkit.models.rank.prefilter import Prefilter
from texkit.models.rank.saliency import BATCH, Ranking

CORRELATED = 4096  # examples enough to tell ρ to within 0.02
CONSTANTS = 32  # of a family's measurements that never vary, the most that are selected
PER_GAUSSIAN = 200  # real examples


def independent(
    ranking: Ranking, tau: float = 0.5, significance: bool = False, seed: int = 0
) -> Array:
    """The numbers of the rows of a ranking that form a clique in each family.

    Two measurements are independent if |ρ| is below `tau`; with `significance`, if Spearman's test
    at that level finds no dependence.
    """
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
        members = members[varying | (np.cumsum(~varying) <= CONSTANTS)]
        rho = spearman(values[members])
        return members[clique((rho < bound) & (rho > -bound), seed)]

    return np.concatenate(list(imap(family_clique, np.unique(ranking.specs[:, 0]).tolist())))


def draw(ranking: Ranking, rows: Array, seed: int = 0) -> Ranking:
    """The control of §5.3: as many measurements of each family, drawn at random from all of it."""
    rng, specs = np.random.default_rng(seed), pool(ranking.window)
    counts = np.bincount(ranking.specs[rows, 0], minlength=len(FAMILIES))
    specs = np.vstack([rng.permutation(specs[specs[:, 0] == f])[:n] for f, n in enumerate(counts)])
    density = densities(histograms(measure_in_parallel(ranking.patches, specs).T))
    return replace(ranking, specs=specs, densities=density)


def fit(
    ranking: Ranking,
    components: int | None = None,
    spread: float = 1.0,
    mirror: bool = True,
    seed: int = 0,
) -> RankModel:
    """Fit every way of scoring to all the ranking's measurements, without the thresholds.

    `components` limits the Mahalanobis distance. `spread` and `mirror` say how the objects may
    vary.
    """
    patches, specs, rng = ranking.patches, ranking.specs, np.random.default_rng(seed)
    count = surrogates.enough(patches)
    made_up = (
        surrogates.variations(patches, count, spread, mirror, rng),
        surrogates.backgrounds(patches, count, rng),
    )
    real, varied, other = (measure_in_parallel(images, specs) for images in (patches, *made_up))
    varied = np.vstack([real, varied])
    k = int(np.clip(len(patches) // PER_GAUSSIAN, 1, 8))
    return RankModel(
        window=ranking.window,
        specs=specs,
        densities=ranking.densities,
        alpha=ranking.alpha,
        passes=len(specs),
        principal=Gaussians.fit(real, 1, components),
        foreground=Gaussians.fit(varied, k),
        background=Gaussians.fit(other, k),
        prefilter=Prefilter.fit(specs, varied, other),
        stride=max(pool_grid(ranking.window), 2),
        mean=ranking.mean,
    )
