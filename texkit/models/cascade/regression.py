"""Fitting a box to its object: a ridge regression from a patch's features to its pose's error."""

import numpy as np

from texkit.base.types import Array
from texkit.geometry.boxes import turn

RIDGE = 30.0  # of the mean variance, for one object; it falls with the root of their number


def displaced(poses: Array, moves: Array) -> Array:
    """Shift by shares of the size, scale by logarithms, and turn by radians."""
    out = poses.copy()
    out[:, :2] += turn(moves[:, :2] * poses[:, 2:4], poses[:, 4])
    out[:, 2:4] *= np.exp(moves[:, 2:4])
    out[:, 4] += np.degrees(moves[:, 4])
    return out


def fit_moves(values: Array, errors: Array, objects: int) -> Array:
    """(5, values + 1) weights that predict the move which undoes each error."""
    mean = values.mean(0, np.float32)
    centred = values - mean
    gram = centred.T @ centred
    gram[np.diag_indices_from(gram)] += np.trace(gram) / len(gram) * RIDGE / objects**0.5 + 1
    weights = np.linalg.solve(gram, centred.T @ -errors.astype(np.float32))
    return np.column_stack([weights.T, -mean @ weights]).astype(np.float32, order="C")


def predict_moves(weights: Array, values: Array) -> Array:
    # Not `@`: on so small a product, BLAS's threads would only fight the scanner's.
    moves = np.einsum("ij,kj->ik", values.astype(np.float32), weights[:, :-1]) + weights[:, -1]
    return moves.clip(-0.4, 0.4)
