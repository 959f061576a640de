"""Discriminative analysis (§4.3), learned weights, and learning on (§7.2)."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from texkit import svm
from texkit.errors import InputError
from texkit.features.pyramid import Pyramids, tree_order
from texkit.parallel import imap
from texkit.progress import track
from texkit.texture.base import BATCH
from texkit.texture.clustering import Clusters
from texkit.texture.models import ClusterModel, TextureModel
from texkit.texture.near import Index
from texkit.types import Array

Examples = Callable[[], Iterable[Pyramids]]  # one class's training set, which can be read again

CALIBRATION = 1 << 18  # vectors of each class that set the scanning threshold


def prune(
    inside: ClusterModel,
    outside: ClusterModel,
    examples: tuple[Examples, Examples],
    theta: float = 0.8,
    keep: tuple[int, int] = (1447, 483),
) -> TextureModel:
    """Keep the best supported of the clusters that pass eq. 4.4."""
    clusters, thresholds, hits = [], [], []
    for side, model in enumerate((inside, outside)):
        counts, totals = histograms(Index(model.clusters.means, model.thresholds), examples)
        rates = counts / totals  # so that the larger class does not win by its size
        passed = np.flatnonzero(rates[:, side] > theta * rates.sum(1))
        if not len(passed):
            name = ("object", "background")[side]
            raise InputError(f"no {name} cluster passes --theta {theta}: the classes are too alike")
        kept = passed[np.argsort(-counts[passed, side], kind="stable")[: keep[side]]]
        clusters.append(model.clusters[kept])
        thresholds.append(np.tile(model.thresholds, (len(kept), 1)))
        hits.append(counts[kept])
    return TextureModel(
        inside.transform,
        inside.window,
        clusters[0] + clusters[1],
        np.concatenate(thresholds),
        np.repeat([True, False], [len(part) for part in clusters]),
        np.concatenate(hits),
        totals,
    )


def histograms(index: Index, examples: tuple[Examples, Examples]) -> tuple[Array, Array]:
    """How many vectors of each class are near each cluster (figure 4-3), and of how many."""
    counts, totals = np.zeros((len(index.means), 2), np.int64), np.zeros(2, np.int64)
    for side, batches in enumerate(examples):
        counted = imap(lambda vectors: (index.count(vectors), len(vectors)), _vectors(batches))
        for count, total in track(counted, "counting near vectors"):
            counts[:, side] += count
            totals[side] += total
    return counts, totals


def _vectors(examples: Examples) -> Iterator[Array]:
    for pyramids in examples():
        yield from pyramids.vector_runs(tree_order(pyramids.size))


def learn_weights(
    model: TextureModel,
    examples: tuple[Examples, Examples],
    grid: int = 1,
    cost: float = 1.0,
    seed: int = 0,
) -> TextureModel:
    """Fit a vote for each cluster and cell. Weights that the model has are moved, not replaced."""
    model = replace(model, grid=grid)
    parts = [
        list(imap(model.root_counts, (p for batch in batches() for p in batch.split(BATCH))))
        for batches in examples
    ]
    values = np.concatenate(parts[0] + parts[1])
    labels = np.arange(len(values)) < sum(map(len, parts[0]))
    sample = values[:: len(values) // 256 + 1].astype(np.float32)
    gain = 1 / max(float(np.sqrt(sample.var(0).sum())), 1)
    costs = cost * len(labels) / 2 / np.where(labels, labels.sum(), (~labels).sum())
    start = model.learned or svm.Linear.blank(np.zeros(0), 0, values.shape[1])
    learned = svm.fit(start, values[:, :0], values, labels, costs, gain, seed=seed)
    return replace(model, learned=learned)


def calibrate(model: TextureModel, examples: tuple[Examples, Examples]) -> TextureModel:
    """Set the thresholds for scanning, where backgrounds far outnumber objects.

    Each lies above the training backgrounds, and no lower than a quarter of the training objects.
    """
    cutoffs = {}
    for method in model.methods:
        scores = []
        for batches in examples:
            parts = (part for batch in batches() for part in batch.split(BATCH))
            pooled = imap(lambda p, m=method: model.pool(p, m), islice(parts, CALIBRATION // BATCH))  # type: ignore[misc]
            scores.append(np.concatenate(list(pooled)))
        cutoffs[method] = float(max(np.quantile(scores[0], 0.25), scores[1].max()))
    return replace(model, cutoffs=cutoffs)


def update(
    model: TextureModel, examples: tuple[Examples, Examples], cost: float = 1.0, seed: int = 0
) -> TextureModel:
    """Add examples without the old ones: to the counts, and to the means and variances.

    As in §4.2.1, a vector joins the first near cluster of its own class.
    """
    counts, totals = histograms(model.index, examples)
    clusters = model.clusters
    count = len(clusters)
    for batches, own in zip(examples, (model.in_class, ~model.in_class), strict=True):
        for vectors in _vectors(batches):
            owners = np.full(len(vectors), count)
            for rows, near in model.index.pairs(vectors):
                np.minimum.at(owners, rows[own[near]], near[own[near]])
            joined = Clusters.singletons(vectors[owners < count])
            clusters = (clusters + joined).combined(np.r_[np.arange(count), owners[owners < count]])
    model = replace(
        model, clusters=clusters, hits=model.hits + counts, totals=model.totals + totals
    )
    return learn_weights(model, examples, model.grid, cost, seed) if model.learned else model
