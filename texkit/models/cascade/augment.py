"""Variations that make a few examples stand for many."""

from functools import cache

import numpy as np

from texkit.base.jit import kernel, plain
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
        """A value for each patch, which is 0 for all but a share of them."""
        return np.array(spread * rng.standard_normal(n) * (rng.random(n) < share), np.float32)

    out = patches.copy()
    blur, contrast = draw(0.6, 0.7).clip(-1.5, 0.8), np.exp(draw(0.25))
    brightness, graininess = draw(12), draw(4, 0.5)
    starts = rng.integers(len(_grain()) - height * width, size=n)
    _relight(
        plain(patches, np.uint8), blur, contrast, brightness, graininess, _grain(), starts, out
    )
    saturation: Array = np.exp(draw(0.1)) * (rng.random(n) > COLOURLESS)
    for plane in range(1, planes):
        chroma = (patches[:, plane] - np.float32(128)) * saturation.astype("f")[:, None, None]
        out[:, plane] = (chroma + (draw(2.0) + 128.5)[:, None, None]).clip(0, 255)
    for k in np.flatnonzero(rng.random(n) < HIDDEN):
        tall, down, across, other = rng.random(4).tolist()
        tall = 0.2 + 0.8 * tall
        h, w = int(tall * height), int(min(0.15 / tall, 1) * width)
        y, x = int(down * (height - h + 1)), int(across * (width - w + 1))
        out[k, :, y : y + h, x : x + w] = out[int(other * n), :, ::-1][:, :h, :w]
    for k in np.flatnonzero(rng.random(n) < CUT_OFF):
        view = np.rot90(out[k], int(rng.integers(4)), (1, 2))
        edge = int(rng.uniform(0.05, 0.3) * view.shape[1])
        view[:, :edge] = view[:, edge : edge + 1]
    return out


@cache
def _grain() -> Array:
    """Noise, of which each patch takes a stretch."""
    return np.random.default_rng(0).standard_normal(1 << 16, np.float32)


@kernel
def _relight(
    patches: Array, blur: Array, contrast: Array, brightness: Array, graininess: Array,
    grain: Array, starts: Array, out: Array,
) -> None:  # fmt: skip
    """The luma of each patch: blurred or sharpened, stretched about its mean, and with grain."""
    _, _, height, width = patches.shape
    for n in range(len(patches)):
        luma, noise, whole = patches[n, 0], grain[starts[n] :], 0
        for value in luma.flat:
            whole += value
        offset = np.float32(whole / luma.size * (1 - contrast[n]) + brightness[n] + 0.5)
        own, around = np.float32(contrast[n] * (1 - blur[n])), np.float32(contrast[n] * blur[n] / 4)
        for y in range(height):
            above, row, below = luma[max(y - 1, 0)], luma[y], luma[min(y + 1, height - 1)]
            for x in range(width):
                left, right = row[np.uint64(max(x - 1, 0))], row[np.uint64(min(x + 1, width - 1))]
                sums = np.float32(above[x] + below[x] + left + right)
                value = np.float32(row[x]) * own + sums * around + offset
                value += noise[np.uint64(y * width + x)] * graininess[n]
                out[n, 0, y, x] = np.int32(min(max(value, np.float32(0)), np.float32(255)))
