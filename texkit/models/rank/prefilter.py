"""The cheap test that a scan applies first: a soft cascade over some of the model's ranklets."""

from dataclasses import dataclass

import numpy as np

from texkit.base.types import Array
from texkit.features.families import GREY
from texkit.models.rank.density import BINS, binned

STAGES = 48  # at most
LOSSES = (0.03, 0.003)  # the share of the objects to give up: in a plain scan, and for weak boxes
SMOOTHING = 1.5  # of the votes, in bins


@dataclass(frozen=True)
class Prefilter:
    """Each stage adds one ranklet's vote. A window is left when the sum is under the threshold."""

    order: Array  # (stages,): which of the model's measurements
    votes: Array  # (stages, bins)
    thresholds: Array  # (2, stages): for a plain scan, and for weak boxes

    @classmethod
    def fit(cls, specs: Array, objects: Array, others: Array) -> "Prefilter":
        """From the values of the (d, 5) measurements on (n, d) objects and (m, d) backgrounds."""
        bins = np.ascontiguousarray(binned(np.vstack([objects, others])).T, np.intp)
        signs = np.repeat([1.0, -1.0], [len(objects), len(others)])
        order, votes = _boost(bins, signs, np.flatnonzero(specs[:, 0] < GREY).tolist())
        sums = np.take_along_axis(votes, bins[order, : len(objects)], 1).cumsum(0)
        thresholds = [_stage_thresholds(sums, loss) for loss in LOSSES if len(order)]
        return cls(order, votes, np.array(thresholds, np.float32).reshape(2, -1))


def _boost(bins: Array, signs: Array, candidates: list[int]) -> tuple[Array, Array]:
    """Gentle AdaBoost on (d, n) bins, which puts first the measurements that reject the most."""
    blur = np.exp(-0.5 * ((np.arange(BINS) - np.arange(BINS)[:, None]) / SMOOTHING) ** 2)
    margins, order, tables = np.zeros(len(signs)), list[int](), []
    while candidates and len(order) < STAGES:
        weights = np.exp(-signs * margins)
        balance, mass = (
            np.array([np.bincount(bins[row], amounts, BINS) for row in candidates]) @ blur
            for amounts in (signs * weights, weights)
        )
        votes = balance / (mass + 1e-3 * weights.sum())
        best = (votes * balance).sum(1).argmax()
        order.append(candidates.pop(best))
        tables.append(votes[best])
        margins += votes[best, bins[order[-1]]]
    return np.array(order, int), np.array(tables, np.float32).reshape(-1, BINS)


def _stage_thresholds(sums: Array, loss: float) -> Array:
    """From the objects' (stages, n) running sums: give up on those that end lowest, and stop
    wherever next to none of the others go."""
    kept = sums[:, sums[-1] >= np.quantile(sums[-1], loss)]
    return np.quantile(kept, loss / 10, 1) - 1e-3
