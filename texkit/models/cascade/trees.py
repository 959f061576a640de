"""The last stage: boosted trees on ranklets, which no change of exposure can disturb."""

from dataclasses import dataclass

import numpy as np

from texkit.base.jit import kernel
from texkit.base.types import Array, Size
from texkit.features.contrast import equalise
from texkit.features.ranklets import lie_inside, ranklets

RANKLETS = 640
LEVELS = 32  # of grey, after equalising; fewer make the ranklets cheaper
BINS = 16
DEPTH = 4
SAMPLE = (48, 6000)  # ranklets and examples that one tree looks at
RATE = 0.3
DAMPING = 30  # imagined examples in each leaf, which keep a small one from voting strongly


def random_ranklets(patch: Size, rng: np.random.Generator) -> Array:
    """Supports on a grid of two pixels, mostly small ones."""
    sides = np.minimum(4 * rng.geometric(0.45, (RANKLETS, 2)), patch)
    corners = 2 * rng.integers(0, (np.array(patch) - sides) // 2 + 1)
    orientations = rng.choice(3, RANKLETS, p=[0.4, 0.4, 0.2])
    return np.column_stack([orientations, corners, sides]).astype(np.int32)


def ranklet_bins(patches: Array, specs: Array) -> Array:
    """(n, ranklets) bytes for (n, planes, h, w) patches."""
    levels = (equalise(patches[:, 0]) * np.float32(LEVELS / 256)).astype(np.uint8)
    return ((ranklets(levels, specs, LEVELS) + 1) * np.float32(BINS / 2 - 1e-3)).astype(np.uint8)


@dataclass(frozen=True)
class Trees:
    """Node k has children 2k + 1 and 2k + 2. A ranklet's bin above the split goes to the second."""

    specs: Array
    tests: Array  # (trees, nodes): which ranklet
    splits: Array
    leaves: Array

    def fit_inside(self, patch: Size) -> bool:
        count = len(self.leaves)
        return (
            self.tests.shape == self.splits.shape == (count, 2**DEPTH - 1)
            and self.leaves.shape == (count, 2**DEPTH)
            and bool(np.isin(self.tests, np.arange(len(self.specs))).all())
            and lie_inside(self.specs, patch)
        )

    def __call__(self, patches: Array) -> Array:
        scores = np.zeros(len(patches), np.float32)
        _descend(ranklet_bins(patches, self.specs), self.tests, self.splits, self.leaves, scores)
        return scores


def boost(specs: Array, bins: Array, labels: Array, count: int, rng: np.random.Generator) -> Trees:
    """Gentle AdaBoost (Friedman et al., 2000), each tree on a sample drawn by weight."""
    tests, splits = np.zeros((2, count, 2**DEPTH - 1), np.uint16)
    leaves, scores = np.zeros((count, 2**DEPTH), np.float32), np.zeros(len(bins), np.float32)
    signs = np.where(labels, 1, -1).astype(np.float32)
    prior = (1 / np.where(labels, labels.sum(), (~labels).sum())).astype(np.float32)
    for t in range(count):
        # The logistic loss caps the weights, so that a mislabelled example cannot take over.
        mass = np.cumsum(prior / (1 + np.exp(np.minimum(2 * signs * scores, 60))), dtype=float)
        rows = np.searchsorted(mass, (np.arange(SAMPLE[1]) + rng.random()) * (mass[-1] / SAMPLE[1]))
        rows, times = np.unique(np.minimum(rows, len(mass) - 1), return_counts=True)
        columns = np.sort(rng.choice(bins.shape[1], SAMPLE[0], replace=False))
        sample, sides = bins[rows].take(columns, 1), labels[rows].astype(np.intp)
        nodes = np.zeros(len(rows), np.intp)
        for level in range(DEPTH):
            counts = np.zeros((2**level, 2, len(columns), BINS), np.float32)
            _count(sample, nodes, sides, times, counts)
            best, split = _best_splits(counts)
            span = slice(2**level - 1, 2 ** (level + 1) - 1)
            tests[t, span], splits[t, span] = columns[best], split
            nodes = 2 * nodes + (sample[np.arange(len(rows)), best[nodes]] > split[nodes])
        sums, weights = (np.bincount(nodes, w, 2**DEPTH) for w in (signs[rows] * times, times))
        leaves[t] = RATE * sums / (weights + DAMPING)
        _descend(bins, tests[t : t + 1], splits[t : t + 1], leaves[t : t + 1], scores)
    # Scores come out on the scale of the SVM's, whose margins are at ±1.
    typical = np.float32(max(float(np.median(scores[labels])), 1e-3))
    return Trees(specs, tests, splits, leaves / typical)


def _best_splits(counts: Array) -> tuple[Array, Array]:
    """From counts by (node, class, ranklet, bin): each node's ranklet and bin, by least squares."""
    below = counts.cumsum(3)
    sides = below, below[..., -1:] - below
    left, right = ((c[:, 1] - c[:, 0]) ** 2 / (c.sum(1) + DAMPING) for c in sides)
    return np.divmod((left + right).reshape(len(counts), -1).argmax(1), BINS)


@kernel
def _count(sample: Array, nodes: Array, sides: Array, times: Array, counts: Array) -> None:
    for i in range(len(sample)):
        row, own = sample[i], counts[nodes[i], sides[i]]
        for k in range(len(row)):
            own[k, row[k]] += times[i]


@kernel
def _descend(bins: Array, tests: Array, splits: Array, leaves: Array, scores: Array) -> None:
    for i in range(len(bins)):
        row = bins[i]
        for t in range(len(tests)):
            node = np.uint32(0)
            for _ in range(DEPTH):
                node = np.uint32(2 * node + 1 + (row[tests[t, node]] > splits[t, node]))
            scores[i] += leaves[t, np.uint32(node + 1 - 2**DEPTH)]
