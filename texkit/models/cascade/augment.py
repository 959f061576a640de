"""Variations that make a few examples stand for many."""

import numpy as np

from texkit.base.types import Array

# Standard deviations of the position, as a share of the size; of the log size and log aspect; and
# of the angle. The first two match the grid that a scan searches on.
JITTER = (0.025, 0.04, 0.03, np.radians(5.0))
CUT_OFF = 0.04  # the share of patches that the edge of the frame cuts
COLOURLESS = 0.05  # and that lose their colour
HIDDEN = 0.15  # and that something partly hides


def jitter(count: int, spread: float, rng: np.random.Generator) -> Array:
    """(count, OFFSETS) random errors in a box, as `displaced` takes them."""
    draws = rng.normal(0, spread, (5, count)).clip(-2.2 * spread, 2.2 * spread)
    dx, dy, size, shape, angle = draws * np.array([JITTER[0], *JITTER])[:, None]
    return np.column_stack([dx, dy, size + shape / 2, size - shape / 2, angle])


def parts(count: int, rng: np.random.Generator) -> Array:
    """Offsets onto small parts of an object, which are not to be taken for it."""
    size = rng.uniform(-1.2, -0.6, count)
    return np.column_stack([rng.uniform(-0.25, 0.25, (count, 2)), size, size, np.zeros(count)])


def degrade(patches: Array, rng: np.random.Generator) -> Array:
    """Vary the focus, exposure, grain and colour. Hide or cut off parts of some patches.

    Both classes go through this, or the model would learn it.
    """
    n, planes, height, width = patches.shape

    def draw(spread: float, share: float = 1.0) -> Array:
        values = spread * rng.standard_normal((n,)) * (rng.random(n) < share)
        return values.astype(np.float32)[:, None, None]

    out, luma = patches.copy(), patches[:, 0].astype(np.float32)
    padded = np.pad(luma, ((0, 0), (1, 1), (1, 1)), "edge")
    around = padded[:, :-2, 1:-1] + padded[:, 2:, 1:-1] + padded[:, 1:-1, :-2] + padded[:, 1:-1, 2:]
    luma += draw(0.6, 0.7).clip(-1.5, 0.8) * (around / 4 - luma)
    mean = luma.mean((1, 2), keepdims=True)
    luma = (luma - mean) * np.exp(draw(0.25)) + mean + draw(12)
    grain = rng.standard_normal((64, height, width), np.float32)
    luma += draw(4, 0.5) * grain[rng.integers(0, 64, n)]
    out[:, 0] = luma.clip(0, 255) + 0.5
    saturation = np.exp(draw(0.1)) * (rng.random((n, 1, 1), np.float32) > COLOURLESS)
    for plane in range(1, planes):
        chroma = (patches[:, plane] - np.float32(128)) * saturation + draw(2.0)
        out[:, plane] = (chroma + 128.5).clip(0, 255)
    for k in np.flatnonzero(rng.random(n) < HIDDEN):
        h = rng.uniform(0.2, 1)
        h, w = int(h * height), int(min(0.15 / h, 1) * width)
        y, x = rng.integers(height - h + 1), rng.integers(width - w + 1)
        out[k, :, y : y + h, x : x + w] = out[rng.integers(n), :, ::-1][:, :h, :w]
    for k in np.flatnonzero(rng.random(n) < CUT_OFF):
        view = np.rot90(out[k], int(rng.integers(4)), (1, 2))
        edge = int(rng.uniform(0.05, 0.3) * view.shape[1])
        view[:, :edge] = view[:, edge : edge + 1]
    return out
