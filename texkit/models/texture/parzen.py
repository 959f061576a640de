"""De Bonet and Viola's Parzen estimator (§2.3.1, §3.2.2), with near() as its window."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from texkit.base.types import Array, Size
from texkit.features.pyramid import Pyramids, scatter
from texkit.models.texture.base import PyramidModel
from texkit.models.texture.near import Index

SAMPLES = 1 << 15  # time grows with the vectors kept, and with those asked about


@dataclass
class Parzen(PyramidModel):
    kind = "parzen-model"
    methods = ("parzen",)

    window: Size | None
    vectors: Array  # (n, components): a sample of the class's parent vectors
    width: float = 0.65  # the T of near()
    queries: int = 1 << 12  # of an image's vectors, the most that are asked about
    floor: float = 0.5 / SAMPLES  # added to each share, so that none has a logarithm of -inf

    @classmethod
    def upgrade(cls, fields: dict[str, Any], version: int) -> None:
        super().upgrade(fields, version)
        if version < 2:
            fields.update(queries=4096, floor=2.0**-16)

    @classmethod
    def fit(cls, batches: Iterable[Pyramids], area: int, window: Size | None) -> "Parzen":
        """Keep the parent vectors of `area` pixels, or an even sample of them."""
        parts, rng = [], np.random.default_rng(0)
        for pyramids in batches:
            for one in pyramids.split(1):
                parts.append(one.parent_vectors(scatter(one.size, SAMPLES / area, rng)))
        return cls(pyramids.transform, window, np.concatenate(parts))

    def with_width(self, width: float) -> "Parzen":
        return replace(self, width=width)

    def is_sound(self) -> bool:
        return (
            super().is_sound()
            and self.vectors.shape[1:] == (self.transform.components,)
            and min(len(self.vectors), self.queries, self.floor) > 0
        )

    @cached_property
    def index(self) -> Index:
        return Index(self.vectors, self.transform.per_component([self.width]))

    def score_vectors(self, vectors: Array, method: str) -> Array:
        """The logarithm of eq. 2.4, less the window's volume, which no model can change."""
        counts = np.zeros(len(vectors))
        for rows, _ in self.index.pairs(vectors):
            counts += np.bincount(rows, minlength=len(vectors))
        return np.log(counts / len(self.vectors) + self.floor)

    def pool(self, pyramids: Pyramids, method: str) -> Array:
        pixels = scatter(pyramids.size, self.queries / pyramids.area, np.random.default_rng(0))
        return self.score_pixels(pyramids, pixels, method).mean(1)
