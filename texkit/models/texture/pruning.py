"""Discriminative analysis (§4.3), learned weights, and learning on (§7.2)."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from texkit.base.errors import InputError
from texkit.base.parallel import imap
from texkit.base.progress import track
from texkit.base.types import Array
from texkit.features.pyramid import Pyramids, scatter, tree_order
from texkit.learn import svm
from texkit.models.texture.base import BATCH
from texkit.models.texture.clustering import Clusters
from texkit.models.texture.models import ClusterModel, Memory, TextureModel
from texkit.models.texture.near import Index

Examples = Callable[[], Iterable[Pyramids]]  # one class's training set, which can be read again

SAMPLE = 1 << 19  # vectors that stand for a class
MEMORY_BYTES = 1 << 20  # of counts, for each class
VECTORS = 4096  # remembered


def prune(
    inside: ClusterModel,
    outside: ClusterModel,
    examples: tuple[Examples, Examples],
    theta: float = 0.8,
    keep: tuple[int, int] = (1447, 483),
) -> TextureModel:
    """Keep the best supported of the clusters that pass eq. 4.4.

    `examples` and `keep` are the object's and then the background's.
    """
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
    both = clusters[0] + clusters[1]
    return TextureModel(
        transform=inside.transform,
        window=inside.window,
        clusters=both,
        centres=both.means,
        thresholds=np.concatenate(thresholds),
        in_class=np.repeat([True, False], [len(part) for part in clusters]),
        hits=np.concatenate(hits),
        totals=totals,
    )


def histograms(index: Index, examples: tuple[Examples, Examples]) -> tuple[Array, Array]:
    """(clusters, 2): the vectors of each class near each cluster (figure 4-3); (2,): all."""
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
    """Fit a vote for each cluster and each of grid × grid cells, by an SVM of this cost."""
    model = replace(model, grid=grid)
    objects, backgrounds = (_root_counts(model, _parts(batches)) for batches in examples)
    blank = svm.Linear.blank(np.zeros(0), 0, objects.shape[1])
    return replace(model, learned=_fit(blank, objects, backgrounds, cost, seed))


def _parts(examples: Examples) -> Iterator[Pyramids]:
    return (part for batch in examples() for part in batch.split(BATCH))


def _root_counts(model: TextureModel, parts: Iterable[Pyramids]) -> Array:
    none = np.empty((0, model.grid**2 * len(model.clusters)), np.uint8)
    return np.concatenate([none, *imap(model.root_counts, parts)])


def _fit(start: svm.Linear, objects: Array, others: Array, cost: float, seed: int) -> svm.Linear:
    """Move the weights as little as will fit both classes, which count equally."""
    values = np.concatenate([objects, others])
    labels = np.arange(len(values)) < len(objects)
    sample = values[:: len(values) // 256 + 1].astype(np.float32)
    gain = 1 / max(float(np.sqrt(sample.var(0).sum())), 1)
    costs = cost * len(labels) / 2 / np.where(labels, len(objects), len(others))
    return svm.fit(start, values[:, :0], values, labels, costs, gain, seed=seed)


def calibrate(model: TextureModel, examples: tuple[Examples, Examples]) -> TextureModel:
    """Set the thresholds for scanning, where backgrounds far outnumber objects; and the memory.

    Each lies above the training backgrounds, and no lower than a quarter of the training objects.
    """

    def sample(side: int) -> Iterator[Pyramids]:
        return islice(_parts(examples[side]), 0, None, int(model.totals[side]) // SAMPLE + 1)

    cutoffs = {}
    for method in model.methods:
        objects, backgrounds = (
            np.concatenate(list(imap(partial(model.pool, method=method), parts)))
            for parts in (sample(0), _parts(examples[1]))
        )
        cutoffs[method] = float(max(np.quantile(objects, 0.25), backgrounds.max()))
    objects, backgrounds = (_thinned(_root_counts(model, sample(side))) for side in (0, 1))
    rng = np.random.default_rng(0)
    share = VECTORS / min(model.totals[0], SAMPLE)
    parts = (part.parent_vectors(scatter(part.size, share, rng)) for part in sample(0))
    vectors = np.concatenate(list(parts))
    return replace(model, cutoffs=cutoffs, memory=Memory(objects, backgrounds, vectors))


def _thinned(rows: Array) -> Array:
    count = min(len(rows), int(np.clip(MEMORY_BYTES // rows.shape[1], 32, 256)))
    return rows[np.linspace(0, len(rows) - 1, count).round().astype(int)]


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
    new = replace(model, clusters=clusters, hits=model.hits + counts, totals=model.totals + totals)
    if (memory := model.memory) is None:
        return new
    objects, backgrounds = (
        np.concatenate([old, _root_counts(new, _parts(batches))])
        for old, batches in zip((memory.objects, memory.backgrounds), examples, strict=True)
    )
    if new.learned:
        new.learned = _fit(new.learned, objects, backgrounds, cost, seed)
    new.cutoffs = _moved_cutoffs(model, new, memory)
    new.memory = Memory(_thinned(objects), _thinned(backgrounds), memory.vectors)
    return new


def _moved_cutoffs(old: TextureModel, new: TextureModel, memory: Memory) -> dict[str, float]:
    """The thresholds follow the scores of the remembered objects, so that as many still pass."""
    votes, mixture = old.cutoffs["bernoulli"], old.cutoffs["mixture"]
    before, after = (np.sort(model.score_counts(memory.objects)) for model in (old, new))
    drift = np.diff([m.score_vectors(memory.vectors, "mixture").mean() for m in (old, new)])[0]
    shift = np.interp(votes, before, after - before)
    return {"bernoulli": float(votes + shift), "mixture": float(mixture + drift)}
