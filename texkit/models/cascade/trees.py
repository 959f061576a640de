"""The last stage: boosted trees on ranklets, which no change of exposure can disturb."""

from dataclasses import dataclass

import numpy as np

from texkit.base.types import Array, Size
from texkit.features.contrast import equalise
from texkit.features.ranklets import lie_inside, ranklets
from texkit.learn.boosting import BINS, Trees

RANKLETS = 640
LEVELS = 32  # of grey, after equalising; fewer make the ranklets cheaper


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
class RankletTrees:
    specs: Array  # (ranklets, 5), as `features.ranklets` takes them
    boosted: Trees

    def fit_inside(self, patch: Size) -> bool:
        return self.boosted.is_sound(len(self.specs)) and lie_inside(self.specs, patch)

    def __call__(self, patches: Array) -> Array:
        """(n,) scores of (n, planes, h, w) patches."""
        return self.boosted(ranklet_bins(patches, self.specs))
