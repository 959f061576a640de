"""Gradient descent on the head, over a stream of views."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from texkit.base.types import Array
from texkit.models.network.filtering import Codes
from texkit.models.network.head import OBJECT, layer_shapes
from texkit.models.network.losses import view_gradients
from texkit.models.network.optimiser import Optimiser
from texkit.models.network.targets import Targets

FIRST_VIEWS = 12  # from which the channels' means and deviations are taken
REMEMBERED = 160  # views. Each step learns from a new one and from one of these
AHEAD = 4  # views that are being made
DROPOUT = 0.35  # of the filters' channels
WARM_UP, STEADY = 20, 0.3  # steps of rising pace; the share of all steps before it falls


class View(NamedTuple):
    codes: Codes
    targets: Targets


@dataclass(frozen=True)
class Standardiser:
    """Each channel of the filters is centred and scaled, within the weights that project it."""

    means: dict[str, Array]
    gains: dict[str, Array]

    @classmethod
    def of(cls, views: Sequence[View]) -> "Standardiser":
        means, gains = {}, {}
        for name, *maps in zip(Codes._fields, *(view.codes for view in views), strict=True):
            samples = np.stack(maps)[:, ::2, ::2].astype(np.float32)
            deviations = samples.std((0, 1, 2))
            means[name] = samples.mean((0, 1, 2))
            gains[name] = 1 / (deviations + 0.3 * deviations.mean() + 0.1)
        return cls(means, gains)

    def with_dropout(self, rng: Generator) -> "Standardiser":
        gains = {
            name: gain * (rng.random(len(gain)) >= DROPOUT) / (1 - DROPOUT)
            for name, gain in self.gains.items()
        }
        return Standardiser(self.means, gains)

    def fold(self, weights: Mapping[str, Array]) -> dict[str, Array]:
        """From weights for standardised channels to those for plain bytes."""
        folded = dict(weights)
        for name, gain in self.gains.items():
            matrix = weights[name][:-1] * gain[:, None]
            bias = weights[name][-1] - np.einsum("i,io->o", self.means[name], matrix)
            folded[name] = np.vstack([matrix, bias])
        return folded

    def unfold(self, gradients: dict[str, Array]) -> dict[str, Array]:
        """The chain rule through `fold`, in place."""
        for name, gain in self.gains.items():
            gradient = gradients[name]
            gradient[:-1] -= self.means[name][:, None] * gradient[-1]
            gradient[:-1] *= gain[:, None]
        return gradients


class Learner:
    """Each task draws from a generator of its own, so no result depends on the threads."""

    def __init__(self, classes: int, steps: int, pool: Executor, rng: Generator) -> None:
        self.steps, self.pool, self.rng = steps, pool, rng
        self.optimiser = Optimiser(initial_weights(classes, rng))
        self.views: deque[View] = deque(maxlen=REMEMBERED)

    @property
    def weights(self) -> dict[str, Array]:
        """The head so far."""
        folded = self.standardiser.fold(self.optimiser.average)
        return {name: matrix.copy() for name, matrix in folded.items()}

    def learn(self, draw: Callable[[Generator], View], steps: int) -> Iterator[None]:
        """Yields after each step."""
        if not self.views:
            self.views += self.pool.map(draw, self.rng.spawn(FIRST_VIEWS))
            self.standardiser = Standardiser.of(self.views)
        coming = deque(self.pool.submit(draw, rng) for rng in self.rng.spawn(min(AHEAD, steps)))
        for step in range(steps):
            batch = self.views[self.rng.integers(len(self.views))], coming.popleft().result()
            self.views.append(batch[1])
            parts = self.pool.map(self._gradients, batch, self.rng.spawn(2))
            if step + AHEAD < steps:  # queued last, it fills the time of the update
                coming.append(self.pool.submit(draw, *self.rng.spawn(1)))
            first, second = parts
            self.optimiser.step({name: first[name] + second[name] for name in first}, self._pace())
            yield

    def _gradients(self, view: View, rng: Generator) -> dict[str, Array]:
        standardiser = self.standardiser.with_dropout(rng)
        weights = standardiser.fold(self.optimiser.weights)
        objects = 1 + sum(seen.targets.count for seen in self.views) / len(self.views)
        return standardiser.unfold(view_gradients(weights, *view, objects, rng))

    def _pace(self) -> float:
        done = self.optimiser.steps
        return min((done + 1) / WARM_UP, 1, (1 - done / self.steps) / (1 - STEADY) + 0.02)


def initial_weights(classes: int, rng: Generator) -> dict[str, Array]:
    weights = {}
    for name, (inputs, outputs) in layer_shapes(classes).items():
        deviation = (0.05 if name.endswith(".out") else 0.7) / inputs**0.5
        weights[name] = rng.normal(0, deviation, (inputs + 1, outputs)).astype(np.float32)
        weights[name][-1] = 0
    weights["place.out"][-1, OBJECT] = -3  # most places are background
    return weights
