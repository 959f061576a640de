"""De Bonet and Viola's Parzen estimator (§2.3.1, §3.2.2), with near() as its window."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from texkit.features.pyramid import Pyramids, Transform, tree_order
from texkit.texture.base import PyramidModel
from texkit.texture.near import Index
from texkit.types import Array, Size

SAMPLES = 1 << 15  # time grows with the vectors kept, and with those asked about
QUERIES = 1 << 12
WIDTH = 0.65  # the T of near()


@dataclass
class Parzen(PyramidModel):
    kind = "parzen-model"
    methods = ("parzen",)

    transform: Transform
    window: Size | None
    vectors: Array
    width: float = WIDTH

    @classmethod
    def fit(cls, batches: Iterable[Pyramids], area: int, window: Size | None) -> "Parzen":
        """Keep the parent vectors of `area` pixels, or an even sample of them."""
        parts = []
        for pyramids in batches:
            pixels = _sample(pyramids.size, SAMPLES / area)
            parts.append(pyramids.parent_vectors(pixels))
        return cls(pyramids.transform, window, np.concatenate(parts))

    @cached_property
    def index(self) -> Index:
        return Index(self.vectors, self.transform.per_component([self.width]))

    def score_vectors(self, vectors: Array, method: str) -> Array:
        """The logarithm of eq. 2.4, less the window's volume, which no model can change."""
        counts = np.zeros(len(vectors))
        for rows, _ in self.index.pairs(vectors):
            counts += np.bincount(rows, minlength=len(vectors))
        return np.log(counts / len(self.vectors) + 0.5 / SAMPLES)

    def pool(self, pyramids: Pyramids, method: str) -> Array:
        pixels = _sample(pyramids.size, QUERIES / pyramids.area)
        return self.score_pixels(pyramids, pixels, method).mean(1)


def _sample(size: Size, share: float) -> Array:
    """A fixed scatter of pixels. A regular grid would beat against a regular texture."""
    pixels = tree_order(size)
    count = max(round(min(share, 1) * len(pixels)), 1)
    return pixels[np.sort(np.random.default_rng(0).choice(len(pixels), count, replace=False))]
