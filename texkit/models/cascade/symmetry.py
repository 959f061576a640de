"""Whether an object has an upright. If it has none, its turned copies are further examples."""

import numpy as np

from texkit.base.types import Array
from texkit.features.energy import oriented_energy
from texkit.geometry.warp import halve
from texkit.models.cascade import augment
from texkit.models.cascade.examples import Examples
from texkit.models.cascade.window import Window

OBJECTS = range(4, 200)  # fewer cannot tell, and more have no need
COPIES = 8
WEIGHTS = (1, 3)  # of edges and of shading; on a thing that bends, only shading shows the upright
NOISE = 3  # grey levels
ALIKE = 0.3  # the change in the template, as a share of its distance from the background's
SQUARE = 0.3  # the |log aspect| up to which a quarter turn leaves a box's shape usual


def count_turns(examples: Examples, window: Window, others: Array, rng: np.random.Generator) -> int:
    """In how many of its turns the object looks the same: 4, 2 or only 1.

    The number of examples is in `OBJECTS`, and `others` are patches of background.
    """
    n = len(examples)
    offsets, background = augment.jitter(COPIES * n, 1, rng), _describe(others)
    spreads = [np.sqrt(part.var(0).sum()) + 1e-6 for part in background]

    def templates(angle: float) -> Array:
        parts = _describe(examples.cut(window, offsets, np.full(len(offsets), angle)))
        scaled = zip(WEIGHTS, parts, background, spreads, strict=True)
        rows = np.hstack([w * (part - usual.mean(0)) / spread for w, part, usual, spread in scaled])
        return rows.reshape(COPIES, n, -1).mean(0)

    upright = templates(0)
    limit = (ALIKE - 0.6 / n) * _squared_mean(upright)  # few examples must agree more closely
    if _squared_mean(upright - templates(180)) >= limit:
        return 1
    square = abs(np.log(window.box[0] / window.box[1])) < SQUARE
    return 4 if square and _squared_mean(upright - templates(90)) < limit else 2


def _describe(patches: Array) -> tuple[Array, Array]:
    """The edges and the shading of each patch, averaged with those of its mirror image."""
    luma = patches[:, 0]
    edges = oriented_energy(luma) / 2 + oriented_energy(luma[..., ::-1]) / 2
    coarse = halve(halve(luma))
    shading = (coarse / 2 + coarse[..., ::-1] / 2).reshape(len(luma), -1)
    shading -= shading.mean(1, keepdims=True)
    contrast = coarse.std((1, 2))[:, None] + NOISE
    return edges, shading / contrast


def _squared_mean(rows: Array) -> float:
    """The squared length of the mean row, without the bias that a small sample gives it."""
    products = (rows.sum(0) ** 2).sum() - (rows**2).sum()  # of all pairs of different rows
    return max(float(products), 0) / (len(rows) * (len(rows) - 1))
