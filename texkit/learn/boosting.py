"""Boosted trees on features that are binned into a few levels."""

from dataclasses import dataclass

import numpy as np

from texkit.base.jit import kernel
from texkit.base.types import Array

BINS = 16
DEPTH = 4
SAMPLE = (48, 6000)  # features and examples that one tree looks at
RATE = 0.3
DAMPING = 30  # added to the count in each leaf, to keep a small one from voting strongly


@dataclass(frozen=True)
class Trees:
    """Node k has children 2k + 1 and 2k + 2. A bin above the split goes to the second."""

    tests: Array  # (trees, nodes): which feature
    splits: Array  # (trees, nodes)
    leaves: Array  # (trees, leaves): their votes

    def is_sound(self, features: int) -> bool:
        count = len(self.leaves)
        return (
            self.tests.shape == self.splits.shape == (count, 2**DEPTH - 1)
            and self.leaves.shape == (count, 2**DEPTH)
            and bool(np.isin(self.tests, np.arange(features)).all())
        )

    def __call__(self, bins: Array) -> Array:
        """(n,) scores of (n, features) bytes below BINS."""
        scores = np.zeros(len(bins), np.float32)
        _descend(bins, self.tests, self.splits, self.leaves, scores)
        return scores


def boost(bins: Array, labels: Array, count: int, rng: np.random.Generator) -> Trees:
    """Gentle AdaBoost (Friedman et al., 2000), each tree on a sample drawn by weight.

    `bins` are (n, features) bytes below BINS, and `labels` (n,) booleans.
    """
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
    return Trees(tests, splits, leaves / typical)


def _best_splits(counts: Array) -> tuple[Array, Array]:
    """From counts by (node, class, feature, bin): each node's feature and bin, by least squares."""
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
