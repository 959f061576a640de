"""Muon (Jordan et al., 2024) for the hidden layers, and Adam for the biases and last layers.

Muon steps equally far in every direction that a layer's gradient has, so a short run goes further.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from texkit.base.types import Array
from texkit.models.network.head import WIDTH
from texkit.models.network.products import product, products

MUON_RATE, ADAM_RATE, DECAY = 0.012, 0.004, 0.03
MOMENTUM, MEMORY = 0.9, 0.99  # of the gradients, and of their squares
AVERAGED = 0.06  # the share of the steps so far that the average of the weights spans
NEWTON_SCHULZ, ITERATIONS = (3.4445, -4.775, 2.0315), 5


class Optimiser:
    def __init__(self, weights: dict[str, Array]) -> None:
        self.weights, self.steps = weights, 0
        self.average = {name: matrix.copy() for name, matrix in weights.items()}
        self._velocity = {name: np.zeros_like(matrix) for name, matrix in weights.items()}
        self._hidden = [name for name in weights if not name.endswith(".out")]
        self._adam_rows = {name: slice(-1 if name in self._hidden else 0, None) for name in weights}
        self._squares = {
            name: np.zeros_like(weights[name][rows]) for name, rows in self._adam_rows.items()
        }

    def step(self, gradients: Mapping[str, Array], pace: float) -> None:
        """`pace` scales the rates."""
        self.steps += 1
        for name, rows in self._adam_rows.items():
            velocity, squares = self._velocity[name], self._squares[name]
            velocity *= MOMENTUM
            velocity += gradients[name]
            squares += (1 - MEMORY) * (gradients[name][rows] ** 2 - squares)
            deviation = np.sqrt(squares / (1 - MEMORY**self.steps)) + 1e-8
            self.weights[name][rows] -= (
                pace * ADAM_RATE * (1 - MOMENTUM) * velocity[rows] / deviation
            )
        ahead = [MOMENTUM * self._velocity[n][:-1] + gradients[n][:-1] for n in self._hidden]
        for name, change in zip(self._hidden, orthogonalised(ahead, pace * MUON_RATE), strict=True):
            matrix = self.weights[name][:-1]
            matrix *= 1 - pace * MUON_RATE * DECAY
            matrix -= change
        for name, average in self.average.items():
            average += (self.weights[name] - average) / (1 + AVERAGED * self.steps)


def orthogonalised(matrices: Sequence[Array], length: float) -> list[Array]:
    """Each matrix, taken as rows of WIDTH, with all its singular values brought near `length`.

    The Newton–Schulz iteration runs on the small Gram matrices, and on all of them at once.
    """
    tall = [matrix.reshape(-1, WIDTH) for matrix in matrices]
    grams = np.stack([product(matrix.T, matrix) for matrix in tall])
    norms = np.trace(grams, axis1=1, axis2=2)[:, None, None] + np.float32(1e-20)
    identity, (a, b, c) = np.eye(WIDTH, dtype=np.float32), NEWTON_SCHULZ
    grams, factors = grams / norms, identity * (length / np.sqrt(norms))
    for _ in range(ITERATIONS):
        polynomial = a * identity + b * grams + c * products(grams, grams)
        factors = products(polynomial, factors)
        grams = products(polynomial, products(grams, polynomial))
    parts = zip(tall, factors, matrices, strict=True)
    return [product(rows, factor).reshape(matrix.shape) for rows, factor, matrix in parts]
