"""Box regression: a ridge regression from a patch's features to the error in its box.

A row of offsets holds a shift across and down, as shares of the box's size; the logarithms of the
changes in its width and height; and a turn, in radians.
"""

import numpy as np

from texkit.base.jit import kernel, plain
from texkit.base.simd import cast, full, load_some, total
from texkit.base.types import Array
from texkit.geometry.detections import Detections, turn

LANES = 32
OFFSETS = 5
SHIFT, SCALE, TURN = slice(0, 2), slice(2, 4), 4
MIRRORED = (-1, 1, 1, 1, -1)  # what mirroring a patch does to its offsets
RIDGE = 30.0  # of the mean variance, for one object; it falls with the root of their number


def displaced(boxes: Detections, offsets: Array) -> Detections:
    """The boxes, changed by (n, OFFSETS) offsets."""
    return boxes.but(
        centres=boxes.centres + turn(offsets[:, SHIFT] * boxes.sizes, boxes.angles),
        sizes=boxes.sizes * np.exp(offsets[:, SCALE]),
        angles=boxes.angles + np.degrees(offsets[:, TURN]),
    )


def fit_regression(values: Array, errors: Array, objects: int) -> Array:
    """(OFFSETS, d + 1) weights that undo the (n, OFFSETS) errors, given (n, d) features."""
    mean = values.mean(0, np.float32)
    centred = values - mean
    gram = centred.T @ centred
    gram[np.diag_indices_from(gram)] += np.trace(gram) / len(gram) * RIDGE / objects**0.5 + 1
    weights = np.linalg.solve(gram, centred.T @ -errors.astype(np.float32))
    return np.column_stack([weights.T, -mean @ weights]).astype(np.float32, order="C")


def predict_offsets(weights: Array, values: Array) -> Array:
    """(n, OFFSETS), given (n, d) features."""
    # Not `@`: on so small a product, BLAS's threads would only fight the scanner's.
    out = np.empty((len(values), OFFSETS), np.float32)
    _predict(plain(weights, np.float32), plain(values, np.uint8), out)
    return out


@kernel
def _predict(weights: Array, values: Array, out: Array) -> None:
    d = values.shape[1]
    for i in range(len(values)):
        for j in range(OFFSETS):
            sums = full(0, np.float32, LANES)
            for k in range(0, d, LANES):
                features = cast(load_some(values[i], k, LANES, d - k), np.float32)
                sums += features * load_some(weights[j], k, LANES, d - k)
            out[i, j] = total(sums) + weights[j, d]
