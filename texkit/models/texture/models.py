"""The thesis's models: one class's clusters, and the pruned clusters of two (chapter 5)."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from texkit.base.logistic import sigmoid
from texkit.base.types import Array, Size
from texkit.features.pyramid import Pyramids, tree_order
from texkit.learn.svm import Linear
from texkit.models.texture.base import PyramidModel
from texkit.models.texture.clustering import Clusters
from texkit.models.texture.mixture import VARIANCE_FLOOR, Mixture
from texkit.models.texture.near import Index


@dataclass
class ClusterModel(PyramidModel):
    """All the clusters of one class. As a model, it gives the mean log density of eq. 4.2."""

    kind = "clusters"
    methods = ("mixture",)

    window: Size | None
    thresholds: Array  # (components,): the T of near()
    clusters: Clusters
    largest: int = 4096  # clusters in the mixture; the rest are mostly single vectors
    variance_floor: float = VARIANCE_FLOOR

    @classmethod
    def upgrade(cls, fields: dict[str, Any], version: int) -> None:
        super().upgrade(fields, version)
        if version < 2:
            fields.update(largest=4096, variance_floor=4.0)

    def is_sound(self) -> bool:
        return (
            super().is_sound()
            and self.clusters.is_sound(self.transform.components)
            and self.thresholds.shape == (self.transform.components,)
            and min(self.largest, self.variance_floor) > 0
        )

    @cached_property
    def mixture(self) -> Mixture:
        largest = np.argsort(-self.clusters.populations, kind="stable")[: self.largest]
        return Mixture(self.clusters[largest], self.variance_floor)

    def score_vectors(self, vectors: Array, method: str) -> Array:
        return self.mixture.log_density(vectors)


@dataclass(frozen=True)
class Memory:
    """A little of the training set, which holds an update to the old task."""

    objects: Array  # (n, cells × clusters): the `root_counts` of some examples
    backgrounds: Array  # (m, cells × clusters)
    vectors: Array  # (k, components): some of the objects' parent vectors


@dataclass
class TextureModel(PyramidModel):
    """The clusters of the object and of the background that pruning kept."""

    kind = "texture-model"
    methods = ("bernoulli", "mixture")

    window: Size | None
    clusters: Clusters
    centres: Array  # of near(). An update moves the means, but the old counts tie these down
    thresholds: Array  # (clusters, components)
    in_class: Array  # (clusters,): whether each cluster is of the object or of the background
    hits: Array  # (clusters, 2): the object's and the background's vectors near each
    totals: Array  # (2,): how many vectors were counted
    learned: Linear | None = None  # on the roots of the counts in each cell
    grid: int = 1  # cells across the window, and down
    cutoffs: dict[str, float] = field(default_factory=dict)
    memory: Memory | None = None
    variance_floor: float = VARIANCE_FLOOR

    @classmethod
    def upgrade(cls, fields: dict[str, Any], version: int) -> None:
        super().upgrade(fields, version)
        if version < 2:
            fields["variance_floor"] = 4.0

    @cached_property
    def index(self) -> Index:
        return Index(self.centres, self.thresholds)

    @cached_property
    def mixtures(self) -> list[Mixture]:
        sides = self.in_class, ~self.in_class
        return [Mixture(self.clusters[side], self.variance_floor) for side in sides]

    @cached_property
    def log_odds(self) -> Array:
        """(clusters,): from eqs. 5.3 and 5.4, smoothed, and corrected for unequal classes."""
        rates = self.hits / self.totals + 1 / self.totals.mean()
        return np.log(rates[:, 0] / rates[:, 1])

    def is_sound(self) -> bool:
        shape = len(self.in_class), self.transform.components
        blank = Linear.blank(np.zeros(0), 0, self.grid**2 * len(self.in_class))
        return (
            super().is_sound()
            and self.clusters.is_sound(self.transform.components)
            and self.clusters.means.shape == self.centres.shape == self.thresholds.shape == shape
            and (self.hits.shape, self.totals.shape) == ((len(self.in_class), 2), (2,))
            and min(self.grid, self.variance_floor, *self.totals) > 0
            and (self.learned or blank).is_shaped_like(blank)
        )

    def threshold(self, method: str) -> float | None:
        return self.cutoffs.get(method)

    def neutral(self, scores: Array, method: str) -> float:
        return 0.5 if method == "mixture" else 0.0

    def score_vectors(self, vectors: Array, method: str) -> Array:
        if method == "mixture":  # eq. 5.1, with equal priors
            inside, outside = (mixture.log_density(vectors) for mixture in self.mixtures)
            return sigmoid(inside - outside)
        votes = np.zeros(len(vectors))  # eq. 5.5
        for rows, clusters in self.index.pairs(vectors):
            votes += np.bincount(rows, self.log_odds[clusters], len(vectors))
        return votes

    def pool(self, pyramids: Pyramids, method: str) -> Array:
        if self.learned is None or method == "mixture":
            return super().pool(pyramids, method)
        return self.score_counts(self.root_counts(pyramids))

    def _matches(self, pyramids: Pyramids, pixels: Array) -> tuple[Array, Array, Array]:
        """(image, number of the pixel, cluster) of every near pair."""
        found, first = [], 0
        for vectors in pyramids.vector_runs(pixels):
            count = len(vectors) // len(pyramids)
            for rows, clusters in self.index.pairs(vectors):
                found.append((rows // count, first + rows % count, clusters))
            first += count
        images, places, clusters = map(np.concatenate, zip(*found, strict=True))
        return images, places, clusters

    def _cells(self, pixels: Array, size: Size) -> Array:
        return pixels[:, 0] * self.grid // size[1] * self.grid + pixels[:, 1] * self.grid // size[0]

    def root_counts(self, pyramids: Pyramids) -> Array:
        """(images, cells × clusters) bytes: the root of the share of a cell's vectors that are near
        a cluster.
        """
        pixels, cells = tree_order(pyramids.size), self.grid**2
        images, places, clusters = self._matches(pyramids, pixels)
        slots = (images * cells + self._cells(pixels, pyramids.size)[places]) * len(self.clusters)
        slots, counts = np.unique(slots + clusters, return_counts=True)
        out = np.zeros((len(pyramids), cells * len(self.clusters)), np.uint8)
        out.flat[slots] = np.rint(255 * np.sqrt(np.minimum(counts * cells / pyramids.area, 1)))
        return out

    def score_counts(self, counts: Array) -> Array:
        """(images,): the Bernoulli scores, given the `root_counts`."""
        if self.learned:
            return self.learned(np.zeros((len(counts), 0)), counts)
        return (counts / 255) ** 2 @ self.log_odds

    def cell_votes(self, pyramids: Pyramids, pixels: Array, method: str) -> Array:
        if self.learned is None or method == "mixture":
            return super().cell_votes(pyramids, pixels, method)
        # Roots do not add up across windows, so the search goes by the plain counts.
        _, places, clusters = self._matches(pyramids, pixels)
        cells = self.learned.weights.reshape(self.grid**2, -1)
        return np.column_stack([np.bincount(places, w[clusters], len(pixels)) for w in cells])

    def evidence(self, image: Array, method: str) -> Array:
        if self.learned is None or method == "mixture":
            return super().evidence(image, method)
        pyramids = self.transform(image[None])
        pixels, out = tree_order(pyramids.size), np.zeros(image.shape[1:])
        _, places, clusters = self._matches(pyramids, pixels)
        slots = self._cells(pixels, pyramids.size)[places] * len(self.clusters) + clusters
        terms = self.root_counts(pyramids)[0] * self.learned.weights
        np.add.at(out, tuple(pixels[places].T), terms[slots] / np.bincount(slots)[slots])
        return out

    def responses(self, image: Array, cluster: int) -> Array:
        """(pixels, 2): y and x of where a (planes, h, w) image is near a cluster (figure 6-4)."""
        pyramids = self.transform(image[None])
        pixels = tree_order(pyramids.size)
        _, places, clusters = self._matches(pyramids, pixels)
        return pixels[places[clusters == cluster]]
