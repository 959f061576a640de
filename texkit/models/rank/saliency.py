"""Ranking measurements by saliency (§3.1)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, ClassVar

import numpy as np

from texkit.base.errors import InputError
from texkit.base.parallel import imap
from texkit.base.progress import track
from texkit.base.records import Record
from texkit.base.types import Array, Size
from texkit.features.families import FAMILIES, KEEP
from texkit.features.measurements import belong_to, measure_pool, pool
from texkit.models.rank.density import critical_values, densities, histograms

COLUMNS = ("family", "rank", "x", "y", "w", "h", "saliency")
BATCH = 128
FEWEST = 3  # examples that a fit needs
USUAL_HOLDOUT = 19  # the fewest that can calibrate a miss rate of 5%


@dataclass
class Ranking(Record):
    """Salient measurements, most salient first within each family, and the patches behind them."""

    kind = "ranking"
    history: ClassVar[Sequence[dict[str, Any]]] = ()

    window: Size
    alpha: float
    specs: Array  # (d, 5): family, x, y, w and h
    densities: Array  # (d, bins)
    saliency: Array  # (d,)
    patches: Array  # (n, h, w)
    held_out: Array  # (m, h, w): those that no fit may see, so that they can set its threshold

    def is_sound(self) -> bool:
        return (
            self.patches.shape[1:] == self.held_out.shape[1:] == self.window[::-1]
            and min(len(self.patches), len(self.held_out)) > 0
            and belong_to(self.specs, self.window)
            and len(self.specs) == len(self.densities) == len(self.saliency)
        )

    @property
    def mean(self) -> Array:
        return self.patches.mean(0, np.float32)

    def __getitem__(self, rows: Array) -> "Ranking":
        return replace(
            self,
            specs=self.specs[rows],
            densities=self.densities[rows],
            saliency=self.saliency[rows],
        )

    def of_families(self, names: Sequence[str]) -> "Ranking":
        return self[np.isin(self.specs[:, 0], [FAMILIES.index(name) for name in names])]

    def rows(self) -> Iterator[tuple]:
        """The ranking as a table of `COLUMNS`."""
        for family, members in groupby(enumerate(self.specs.tolist()), lambda item: item[1][0]):
            for place, (row, spec) in enumerate(members, 1):
                yield FAMILIES[family], place, *spec[1:], float(self.saliency[row])


def rank(
    patches: Array,
    keep: dict[str, int] = KEEP,
    alpha: float = 0.05,
    holdout: int | None = None,
    seed: int = 0,
) -> Ranking:
    """Rank the measurements of (n, h, w) patches, and keep so many of each family in `keep`.

    `holdout` patches are set aside first, for the threshold.
    """
    n, height, width = patches.shape
    if holdout is None:  # a fifth; more of a small set, up to half of it
        holdout = min(max(n // 5, min(USUAL_HOLDOUT, n // 2, n - FEWEST), 1), 2000)
    if n - holdout < FEWEST:
        raise InputError(
            f"too few images ({n}): the fit needs {FEWEST}, and the threshold {holdout} more"
        )
    order = np.random.default_rng(seed).permutation(n)
    held_out, patches = patches[np.sort(order[:holdout])], patches[np.sort(order[holdout:])]
    batches = [patches[k : k + BATCH] for k in range(0, len(patches), BATCH)]
    measured = imap(lambda batch: histograms(measure_pool(batch)), batches)
    counts: Any = sum(track(measured, "measuring", len(batches)))
    specs, density = pool((width, height)), densities(counts)
    saliency = critical_values(density, alpha)
    order = np.argsort(-saliency, kind="stable")
    kept = np.concatenate(
        [order[specs[order, 0] == FAMILIES.index(f)][:k] for f, k in keep.items()]
    )
    if not len(kept):
        raise InputError(f"a window of {width}x{height} is too small or too thin for ranklets")
    return Ranking(
        window=(width, height),
        alpha=alpha,
        specs=specs[kept],
        densities=density[kept],
        saliency=saliency[kept],
        patches=patches,
        held_out=held_out,
    )
