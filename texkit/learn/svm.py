"""The one weight learner: a linear SVM, by dual coordinate descent (Hsieh et al., 2008).

An example is a row of `codes`, each of which looks up one weight in its own table, and a row of
byte `values`, each of which multiplies one weight. The loss is the squared hinge.
"""

from dataclasses import dataclass

import numpy as np

from texkit.base.jit import inline, kernel, plain
from texkit.base.simd import cast, full, load, store, total
from texkit.base.types import Array

LANES = 32
OVERSHOOT = 1.8


@dataclass(frozen=True)
class Linear:
    starts: Array  # for each column of codes, where its table begins in `votes`
    votes: Array
    weights: Array  # for each column of values
    bias: float = 0.0

    @classmethod
    def blank(cls, starts: Array, votes: int, values: int) -> "Linear":
        """All zeros, for so many votes and weights."""
        return cls(
            starts.astype(np.uint32), np.zeros(votes, np.float32), np.zeros(values, np.float32)
        )

    def is_shaped_like(self, other: "Linear") -> bool:
        shapes = [(stage.votes.shape, stage.weights.shape) for stage in (self, other)]
        return shapes[0] == shapes[1] and np.array_equal(self.starts, other.starts)

    def __call__(self, codes: Array, values: Array) -> Array:
        """(n,): the scores of examples, given as (n, tables) codes and (n, weights) bytes."""
        out = np.empty(len(codes))
        codes, values = plain(codes, np.uint16), plain(values, np.uint8)
        _apply(codes, values, self.starts, self.votes, self.weights, out)
        return out + self.bias


def fit(
    start: Linear,
    codes: Array,
    values: Array,
    labels: Array,
    costs: Array,
    gain: float | Array = 1.0,
    passes: int = 30,
    seed: int = 0,
) -> Linear:
    """Minimise |w - start|² / 2 + Σ cost × hinge².

    `codes` is (n, tables) and `values` (n, weights); the boolean `labels` and the `costs` are (n,).
    A value counts as `gain` times its distance from its mean, where a code counts as 1.
    """
    codes, values = plain(codes, np.uint16), plain(values, np.uint8)
    gains = plain(np.broadcast_to(np.square(gain), values.shape[1:]), np.float32)
    means = values[:: max(len(values) // 2000, 1)].mean(0, dtype=np.float32)
    votes, weights = start.votes.copy(), start.weights.copy()
    signs, softness = np.where(labels, 1.0, -1.0), 0.5 / plain(costs, np.float64)
    alphas, norms = np.zeros((2, len(labels)))
    _norms(values, means, gains, norms)
    # The bias is one more feature, about as large as all the others together.
    lift = (float(norms.mean()) + codes.shape[1]) / 4
    # Columns may share a table, and then a flat patch picks one weight several times. Steps may
    # overshoot, which speeds the descent, but at twice their length it would diverge.
    squares = np.empty(len(labels))
    _code_norms(codes, start.starts, np.zeros(len(votes), np.int32), squares)
    norms += np.maximum(squares / OVERSHOOT, codes.shape[1])
    bias = np.array([start.bias + float(means @ weights), lift])
    rng, gradients = np.random.default_rng(seed), np.zeros(len(labels))
    for number in range(passes):
        # Examples well beyond the margin sit out most passes.
        whole = number % 4 == 0
        active = np.flatnonzero((alphas > 0) | (gradients < 0.3) | whole)
        change = _descend(
            codes, values, start.starts, means, gains, signs, softness, norms,
            rng.permutation(active), alphas, gradients, votes, weights, bias,
        )  # fmt: skip
        if whole and change < 0.01:
            break
    return Linear(start.starts, votes, weights, float(bias[0] - means @ weights))


@inline
def _dot(codes: Array, values: Array, starts: Array, votes: Array, weights: Array) -> float:
    a = b = np.float32(0)
    for k in range(len(codes) // 2):
        a += votes[starts[2 * k] + codes[2 * k]]
        b += votes[starts[2 * k + 1] + codes[2 * k + 1]]
    if len(codes) % 2:
        a += votes[starts[-1] + codes[-1]]
    whole, lanes = len(values) // LANES * LANES, full(0, np.float32, LANES)
    for k in range(0, whole, LANES):
        lanes += cast(load(values, k, LANES), np.float32) * load(weights, k, LANES)
    for k in range(whole, len(values)):
        b += values[k] * weights[k]
    return a + b + total(lanes)


@kernel
def _apply(
    codes: Array, values: Array, starts: Array, votes: Array, weights: Array, out: Array
) -> None:
    for i in range(len(out)):
        out[i] = _dot(codes[i], values[i], starts, votes, weights)


@kernel
def _norms(values: Array, means: Array, gains: Array, out: Array) -> None:
    whole = len(means) // LANES * LANES
    for i in range(len(out)):
        row, lanes = values[i], full(0, np.float32, LANES)
        for k in range(0, whole, LANES):
            offset = cast(load(row, k, LANES), np.float32) - load(means, k, LANES)
            lanes += offset * offset * load(gains, k, LANES)
        out[i] = total(lanes)
        for k in range(whole, len(means)):
            out[i] += (row[k] - means[k]) ** 2 * gains[k]


@kernel
def _code_norms(codes: Array, starts: Array, counts: Array, out: Array) -> None:
    for i in range(len(out)):
        row, squares = codes[i], 0
        for k in range(len(row)):
            squares += 2 * counts[starts[k] + row[k]] + 1
            counts[starts[k] + row[k]] += 1
        for k in range(len(row)):
            counts[starts[k] + row[k]] = 0
        out[i] = squares


@kernel
def _descend(
    codes: Array, values: Array, starts: Array, means: Array, gains: Array, signs: Array,
    softness: Array, norms: Array, order: Array, alphas: Array, gradients: Array,
    votes: Array, weights: Array, bias: Array,
) -> float:  # fmt: skip
    """One pass. Returns the largest violation of the optimality conditions."""
    worst, whole, centre = 0.0, len(means) // LANES * LANES, 0.0
    for k in range(len(means)):
        centre += means[k] * weights[k]
    for i in order:
        row, own = values[i], codes[i]
        margin = signs[i] * (_dot(own, row, starts, votes, weights) - centre + bias[0])
        gradients[i] = margin - 1 + softness[i] * alphas[i]
        change = max(-gradients[i] / (norms[i] + bias[1] + softness[i]), -alphas[i])
        if change == 0:
            continue
        worst = max(worst, abs(gradients[i]))
        alphas[i] += change
        step = np.float32(change * signs[i])
        bias[0] += step * bias[1]
        for k in range(len(own)):
            votes[starts[k] + own[k]] += step
        moved = full(0, np.float32, LANES)
        for k in range(0, whole, LANES):
            mean = load(means, k, LANES)
            shift = (cast(load(row, k, LANES), np.float32) - mean) * load(gains, k, LANES) * step
            store(weights, k, load(weights, k, LANES) + shift)
            moved += shift * mean
        centre += total(moved)
        for k in range(whole, len(means)):
            rest = (row[k] - means[k]) * gains[k] * step
            weights[k] += rest
            centre += rest * means[k]
    return worst
