"""A small network that tells made-up defects from good places.

Distance alone treats every way of being unusual alike. The head learns which of them look like
damage, and which like the grain and dirt that good images have too.
"""

from dataclasses import dataclass

import numpy as np

from texkit.base.logistic import sigmoid
from texkit.base.types import Array

HIDDEN = 64
STEPS = 250
FLAWED, GOOD = 64, 192  # places in a batch
RATE = 4e-3
MOMENTUM, MEMORY = 0.9, 0.99  # Adam's


@dataclass
class Head:
    """One hidden layer of rectifiers."""

    weights: Array  # (components, hidden)
    biases: Array  # (hidden,)
    outputs: Array  # (hidden,)
    usual: float  # its median on good places

    def __call__(self, vectors: Array) -> Array:
        """(n,): log odds of a defect, counted from those of a usual place."""
        return np.maximum(vectors @ self.weights + self.biases, 0) @ self.outputs - self.usual

    def is_sound(self) -> bool:
        return self.weights.shape[1:] == self.biases.shape == self.outputs.shape

    @classmethod
    def fit(cls, good: Array, flawed: Array, rng: np.random.Generator) -> "Head":
        """Logistic loss on (n, components) vectors of both kinds, by Adam."""
        sample = good[:: len(good) // 2000 + 1]
        mean, spread = sample.mean(0), sample.std(0)
        scale = 1 / (spread + 0.3 * spread.mean() + 1e-4)
        parameters = [
            rng.standard_normal((len(mean), HIDDEN), np.float32) * 0.5 / len(mean) ** 0.5,
            np.zeros(HIDDEN, np.float32),
            rng.standard_normal(HIDDEN, np.float32) / HIDDEN**0.5,
            np.zeros(1, np.float32),
        ]
        moments = [np.zeros((2, *parameter.shape), np.float32) for parameter in parameters]
        targets = np.repeat(np.array([1, 0], np.float32), [FLAWED, GOOD])
        for step in range(1, STEPS + 1):
            batch = np.vstack([rng.choice(flawed, FLAWED), rng.choice(good, GOOD)])
            batch -= mean
            batch *= scale
            unbiased = (1 - MEMORY**step) ** 0.5 / (1 - MOMENTUM**step)
            rate = RATE * (1 - step / STEPS) * unbiased
            slopes = gradients(parameters, batch, targets)
            for parameter, slope, (first, second) in zip(parameters, slopes, moments, strict=True):
                first += (1 - MOMENTUM) * (slope - first)
                second += (1 - MEMORY) * (slope * slope - second)
                parameter -= rate * first / (np.sqrt(second) + 1e-8)
        weights, biases, outputs, _ = parameters
        weights *= scale[:, None]
        head = cls(weights, biases - mean @ weights, outputs, 0.0)
        head.usual = float(np.median(head(sample)))
        return head


def gradients(parameters: list[Array], batch: Array, targets: Array) -> list[Array]:
    """Of the mean logistic loss, by the weights, biases, outputs and the output's own bias."""
    weights, biases, outputs, offset = parameters
    hidden = np.maximum(batch @ weights + biases, 0)
    chances = sigmoid(hidden @ outputs + offset)
    errors = (chances - targets) / len(batch)
    back = errors[:, None] * outputs * (hidden > 0)
    return [batch.T @ back, back.sum(0), hidden.T @ errors, errors.sum(keepdims=True)]
