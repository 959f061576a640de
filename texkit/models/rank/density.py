"""Histogram densities, and the test of eq. 1 against the omnibus alternative."""

import numpy as np

from texkit.base.types import Array

BINS = 32  # equal for all measurements, or their densities would not compare


def binned(values: Array) -> Array:
    """The bin of each value in [-1, 1]."""
    return np.minimum(((values + np.float32(1)) * (BINS // 2)).astype(np.uint8), BINS - 1)


def histograms(values: Array) -> Array:
    """Counts per bin, for each row of values."""
    slots = binned(values) + np.arange(0, len(values) * BINS, BINS)[:, None]
    return np.bincount(slots.ravel(), minlength=len(values) * BINS).reshape(-1, BINS)


def densities(counts: Array) -> Array:
    """p(x) for each row of counts.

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
    """Eq. 1 for each bin: the probability of a density no higher than its own. A p-value."""
    lower = density[:, None, :] <= density[:, :, None]
    return (lower * density[:, None, :]).sum(2) * np.float32(2 / BINS)


def critical_values(density: Array, alpha: float) -> Array:
    """t_α: the density below which the object is rejected, and so the saliency of §3.1."""
    ordered = np.sort(density, 1)
    rejected = (np.cumsum(ordered, 1, float) * (2 / BINS) <= alpha).sum(1)
    return ordered[np.arange(len(ordered)), np.minimum(rejected, BINS - 1)]
