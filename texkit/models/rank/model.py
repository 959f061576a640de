"""Testing for the presence of the object (§4), and two ways that weigh the tests together."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from texkit.base.types import Array, Size
from texkit.features.families import GREY
from texkit.features.measurements import measure, support
from texkit.features.ranklet_pool import pool_grid
from texkit.features.ranklets import lie_inside, scan_votes
from texkit.geometry.peaks import Peaks, peaks
from texkit.models.rank.density import BINS, binned, tail_mass
from texkit.models.rank.gaussians import Gaussians
from texkit.scanning.sliding import SlidingModel

BATCH = 1024


@dataclass(frozen=True)
class Gate:
    """The cheap test that a scan applies first: a running sum of votes over some ranklets."""

    order: Array  # which of the model's measurements
    votes: Array  # (ranklets, bins)
    bounds: Array  # (2, ranklets): the lowest sums worth going on with, and the same for weak boxes


@dataclass
class RankModel(SlidingModel):
    kind = "rank-model"
    methods = ("contrast", "mahalanobis", "tests", "tests-alpha")
    reports_accept = True

    window: Size
    specs: Array
    densities: Array
    alpha: float
    passes: int  # M
    principal: Gaussians
    foreground: Gaussians
    background: Gaussians
    gate: Gate
    cutoffs: dict[str, float]
    mean: Array  # the mean patch, to draw on

    @cached_property
    def p_values(self) -> Array:
        return tail_mass(self.densities)

    def is_sound(self) -> bool:
        ranked, steps = self.specs[:, 0] < GREY, len(self.gate.order)
        return (
            lie_inside(self.specs[ranked], self.window)
            and self.densities.shape == (len(self.specs), BINS)
            and bool(ranked[self.gate.order].all())
            and (self.gate.votes.shape, self.gate.bounds.shape) == ((steps, BINS), (2, steps))
        )

    def threshold(self, method: str) -> float:
        return self.cutoffs[method]

    def score(self, images: Array, method: str) -> Array:
        parts = np.array_split(images[:, 0], len(images) // BATCH + 1)
        return np.concatenate([self.score_values(measure(p, self.specs), method) for p in parts])

    def score_values(self, values: Array, method: str) -> Array:
        if method == "contrast":  # a likelihood ratio against the made-up background
            other, own = (g.surprise(values).min(1) for g in (self.background, self.foreground))
            scores = other - own
        elif method == "mahalanobis":
            scores = -np.sqrt(self.principal.squared_distances(values)[:, 0])
        elif method == "tests":  # its ROC varies M
            scores = (self._tested(values) > self.alpha).sum(1)
        else:  # the α from which fewer than M tests pass: its ROC varies α
            scores = np.sort(self._tested(values), 1)[:, -self.passes]
        return scores.astype(float)

    def _tested(self, values: Array) -> Array:
        return self.p_values[np.arange(len(self.specs)), binned(values)]

    def evidence(self, image: Array, method: str) -> Array:
        row = measure(image[:1], self.specs)[0]
        if method == "contrast":
            terms = self.background.shares(row) - self.foreground.shares(row)
            terms += self.score_values(row[None], method) / len(row)
        elif method == "mahalanobis":
            terms = 1 / len(row) - self.principal.shares(row)
        else:
            terms = (self._tested(row) > self.alpha) - self.passes / len(row)
        masks = np.abs([support(spec, self.window) for spec in self.specs])
        return np.tensordot(terms / masks.sum((1, 2)), masks, 1)

    def search(self, level: Array, method: str, weak: bool) -> Peaks:
        stride = max(pool_grid(self.window), 2)
        order, votes, bounds = self.gate.order, self.gate.votes, self.gate.bounds[int(weak)]
        if method == "tests":  # leave at failure N - M + 1
            order = np.r_[order, np.setdiff1d(np.flatnonzero(self.specs[:, 0] < GREY), order)]
            votes = (self.p_values[order] > self.alpha) - 1.0
            bounds = np.full(len(order), (self.passes - len(self.specs)) * (1 + weak) - weak)
        if len(order):
            scores = scan_votes(level[0], self.window, stride, self.specs[order], votes, bounds)
        else:  # grey values and tomographies depend on each window's own equalisation
            rows = sliding_window_view(level[0], self.window[::-1])[::stride, ::stride]
            scores = np.array([self.score(row[:, None], method) for row in rows])
        return peaks(scores, -np.inf, stride, self.window)
