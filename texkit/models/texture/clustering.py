"""The bottom-up clustering of §4.2.1."""

from dataclasses import dataclass

import numpy as np

from texkit.base.jit import kernel
from texkit.base.parallel import imap
from texkit.base.progress import track
from texkit.base.types import Array
from texkit.models.texture.merging import first_near

INSIGNIFICANT = 0.01  # the share of clusters that a pass must merge for another to follow
BATCH = 1 << 18  # clusters that are pooled together, in double precision


@dataclass(frozen=True)
class Clusters:
    means: Array  # (clusters, components)
    variances: Array  # (clusters, components)
    populations: Array  # (clusters,): how many vectors each stands for

    def __len__(self) -> int:
        return len(self.means)

    def is_sound(self, components: int) -> bool:
        shape = len(self.populations), components
        return self.means.shape == self.variances.shape == shape and self.populations.min() > 0

    def __getitem__(self, which: Array | slice) -> "Clusters":
        return Clusters(self.means[which], self.variances[which], self.populations[which])

    def __add__(self, other: "Clusters") -> "Clusters":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Clusters(*(np.concatenate(pair) for pair in pairs))

    @classmethod
    def singletons(cls, vectors: Array) -> "Clusters":
        return cls(vectors, np.zeros(vectors.shape, np.float32), np.ones(len(vectors), np.int64))

    def combined(self, owners: Array) -> "Clusters":
        """Pool the clusters that share a number in (clusters,) `owners`."""
        populations = np.bincount(owners, self.populations)
        means, variances = np.zeros((2, len(populations), self.means.shape[1]), np.float32)

        def pool(first: int) -> None:
            part = slice(first, first + BATCH)
            rows = np.flatnonzero((owners >= first) & (owners < first + BATCH))
            exact = np.zeros(means[part].shape)
            _pool(
                self.means, self.variances, self.populations, rows, owners[rows] - first,
                populations[part], exact, variances[part],
            )  # fmt: skip
            means[part] = exact

        list(imap(pool, range(0, len(populations), BATCH)))
        return Clusters(means, variances, populations.astype(np.int64))


def cluster(vectors: Array, thresholds: Array) -> Clusters:
    """Merge near clusters until the decrease is insignificant.

    Each of the (n, components) vectors starts as a cluster. `thresholds` is (components,).
    """
    clusters = Clusters.singletons(vectors)
    while True:
        before = len(clusters)
        founders = np.empty(before, np.int64)
        runs = first_near(clusters.means, clusters.populations, thresholds, founders)
        for _ in track(runs, f"merging {before:,} clusters"):
            pass
        numbers = np.cumsum(founders == np.arange(before)) - 1
        clusters = clusters.combined(numbers[founders])
        if before - len(clusters) < INSIGNIFICANT * before:
            return clusters


@kernel
def _pool(
    means: Array, variances: Array, counts: Array, rows: Array, owners: Array,
    totals: Array, pooled: Array, spread: Array,
) -> None:  # fmt: skip
    """Add each of the `rows` to its owner's mean, and then to its owner's variance."""
    for k in range(len(rows)):
        i, m = rows[k], owners[k]
        share = counts[i] / totals[m]
        for c in range(means.shape[1]):
            pooled[m, c] += share * means[i, c]
    for k in range(len(rows)):
        i, m = rows[k], owners[k]
        share = counts[i] / totals[m]
        for c in range(means.shape[1]):
            offset = means[i, c] - pooled[m, c]
            spread[m, c] += share * (variances[i, c] + offset * offset)
