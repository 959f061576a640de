"""Testing for the presence of the object (§4), and two ways that weigh the tests together."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from texkit.base.types import Array, Size
from texkit.features.families import GREY
from texkit.features.measurements import belong_to, measure, measure_in_parallel, support
from texkit.features.ranklet_pool import pool_grid
from texkit.features.ranklets import scan_votes
from texkit.geometry.peaks import Peaks, peaks
from texkit.models.rank.density import binned, tail_mass
from texkit.models.rank.gaussians import Gaussians
from texkit.models.rank.prefilter import Prefilter
from texkit.scanning.sliding import SlidingModel


@dataclass
class RankModel(SlidingModel):
    """d selected measurements, and what they are like on the object."""

    kind = "rank-model"
    methods = ("contrast", "mahalanobis", "tests", "tests-alpha")
    reports_accept = True

    window: Size
    specs: Array  # (d, 5): family, x, y, w and h
    densities: Array  # (d, bins)
    alpha: float  # the significance of each test
    passes: int  # M, the tests that must pass
    principal: Gaussians  # of the objects, for the Mahalanobis distance
    foreground: Gaussians  # of the objects and their variations
    background: Gaussians  # of made-up backgrounds
    prefilter: Prefilter
    stride: int  # between scanned windows
    mean: Array  # (h, w): the mean patch, to draw on
    cutoffs: dict[str, float] = field(default_factory=dict)  # each method's threshold for crops
    scan_cutoffs: dict[str, float] = field(default_factory=dict)  # and for boxes

    @classmethod
    def upgrade(cls, fields: dict[str, Any], version: int) -> None:
        super().upgrade(fields, version)
        if version < 2:
            fields["prefilter"] = fields.pop("gate")
            fields["prefilter"]["thresholds"] = fields["prefilter"].pop("bounds")
            fields["stride"] = max(pool_grid(tuple(fields["window"]), 8000), 2)
            fields["scan_cutoffs"] = fields["cutoffs"]

    def is_sound(self) -> bool:
        (count, bins), stages = self.densities.shape, len(self.prefilter.order)
        mixtures = self.principal, self.foreground, self.background
        return (
            self.mean.shape == self.window[::-1]
            and belong_to(self.specs, self.window)
            and count == len(self.specs) >= self.passes >= 1
            and 2 <= bins <= 128
            and 1 <= self.stride <= max(*self.window, 2)
            and all(mixture.is_sound(count) for mixture in mixtures)
            and bool((self.specs[self.prefilter.order, 0] < GREY).all())
            and self.prefilter.votes.shape == (stages, bins)
            and self.prefilter.thresholds.shape == (2, stages)
            and set(self.methods) <= set(self.cutoffs) & set(self.scan_cutoffs)
        )

    @cached_property
    def p_values(self) -> Array:
        """(d, bins): of each test, for a value in each bin."""
        return tail_mass(self.densities)

    def threshold(self, method: str) -> float:
        return self.cutoffs[method]

    def box_thresholds(self, method: str) -> Array | None:
        """A scan tries every framing, and on so many backgrounds, that it allows for none."""
        if self.calibration_of(method):
            return super().box_thresholds(method)
        return np.array([self.scan_cutoffs[method]])

    def score(self, images: Array, method: str) -> Array:
        return self.score_values(measure_in_parallel(images[:, 0], self.specs), method)

    def score_values(self, values: Array, method: str) -> Array:
        """(n,): the scores of the (n, d) values of the measurements."""
        if method == "contrast":  # a likelihood ratio against the made-up background
            scores = self.background.surprise(values).min(1)
            scores -= self.foreground.surprise(values).min(1)
        elif method == "mahalanobis":
            scores = -np.sqrt(self.principal.squared_distances(values)[:, 0])
        elif method == "tests":  # its ROC varies M
            scores = (self._p_values_of(values) > self.alpha).sum(1)
        else:  # the α from which fewer than M tests pass: its ROC varies α
            scores = np.sort(self._p_values_of(values), 1)[:, -self.passes]
        return scores.astype(float)

    def _p_values_of(self, values: Array) -> Array:
        count, bins = self.densities.shape
        return self.p_values[np.arange(count), binned(values, bins)]

    def evidence(self, image: Array, method: str) -> Array:
        """Each measurement's share of the score, spread evenly over its support."""
        row = measure(image[:1], self.specs)[0]
        if method == "contrast":
            terms = self.background.shares(row) - self.foreground.shares(row)
            terms += self.score_values(row[None], method) / len(row)
        elif method == "mahalanobis":
            terms = 1 / len(row) - self.principal.shares(row)
        else:
            terms = (self._p_values_of(row) > self.alpha) - self.passes / len(row)
        masks = np.abs([support(spec, self.window) for spec in self.specs])
        return np.tensordot(terms / masks.sum((1, 2)), masks, 1)

    def search(self, level: Array, method: str, weak: bool) -> Peaks:
        if len(self.prefilter.order):
            scores = self._scan_ranklets(level[0], method, weak)
        else:  # grey values and tomographies depend on each window's own equalisation
            windows = sliding_window_view(level[0], self.window[::-1])
            rows = windows[:: self.stride, :: self.stride, None]
            scores = np.array([self.score(row, method) for row in rows])
        return peaks(scores, -np.inf, self.stride, self.window)

    def _scan_ranklets(self, pixels: Array, method: str, weak: bool) -> Array:
        """For each window that the prefilter lets through, its sum of votes; for `tests`, minus
        the number of ranklets that fail. Weak boxes of `tests` may fail more often, but pass the
        same prefilter: a looser one takes twice the time, and finds next to nothing more."""
        order, votes = self.prefilter.order, self.prefilter.votes
        bounds, restart = self.prefilter.thresholds[int(weak and method != "tests")], 0
        if method == "tests":
            ranklets = np.flatnonzero(self.specs[:, 0] < GREY)
            failures = len(self.specs) - self.scan_cutoffs[method]  # N - M are allowed
            failures = 2 * failures + 1 if weak else failures
            order, restart = np.r_[order, ranklets], len(order)
            votes = np.vstack([votes, (self.p_values[ranklets] > self.alpha) - 1.0])
            bounds = np.r_[bounds, np.full(len(ranklets), -failures)]
        specs = self.specs[order]
        return scan_votes(pixels, self.window, self.stride, specs, votes, bounds, restart)
