"""Histogram densities, and the test of eq. 1 against the omnibus alternative."""

import numpy as np

from texkit.base.types import Array

BINS = 32  # equal for all measurements, or their densities would not compare


def binned(values: Array, bins: int = BINS) -> Array:
    """The bin of each value in [-1, 1], in an array of the same shape."""
    return np.minimum(((values + np.float32(1)) * (bins // 2)).astype(np.uint8), bins - 1)


def histograms(values: Array) -> Array:
    """(d, bins): the counts of the (d, n) values of d measurements."""
    slots = binned(values) + np.arange(0, len(values) * BINS, BINS)[:, None]
    return np.bincount(slots.ravel(), minlength=len(values) * BINS).reshape(-1, BINS)


def densities(counts: Array) -> Array:
    """(d, bins): p(x) on [-1, 1], for each row of (d, bins) counts.

    With few examples a histogram is full of holes, and each would reject the next real object. So
    it is smoothed, at half of Silverman's bandwidth: next to nothing for thousands of examples.
    """
    bins, n = np.arange(BINS), counts[:1].sum()
    mass = counts / n
    spread = np.sqrt(np.maximum(mass @ bins**2 - (mass @ bins) ** 2, 0))
    widths = np.maximum(np.round(0.53 * np.maximum(spread, 1) * n**-0.2, 1), 0.1)
    for width in np.unique(widths):
        kernel = np.exp(-0.5 * ((bins - bins[:, None]) / width) ** 2)
        mass[widths == width] = mass[widths == width] @ (kernel / kernel.sum(1, keepdims=True))
    return (mass * (BINS / 2)).astype(np.float32)


def tail_mass(density: Array) -> Array:
    """Eq. 1 for each of (d, bins) densities: the probability of one no higher. A p-value."""
    lower = density[:, None, :] <= density[:, :, None]
    return (lower * density[:, None, :]).sum(2) * np.float32(2 / density.shape[1])


def critical_values(density: Array, alpha: float) -> Array:
    """(d,): t_α of (d, bins) densities, below which the object is rejected; §3.1's saliency."""
    ordered, bins = np.sort(density, 1), density.shape[1]
    rejected = (np.cumsum(ordered, 1, float) * (2 / bins) <= alpha).sum(1)
    return ordered[np.arange(len(ordered)), np.minimum(rejected, bins - 1)]
