"""Underexposed images, brightened so that exposure does not decide what is found."""

import numpy as np

from texkit.base.types import Array

DARK = 100  # an image with nothing this bright is underexposed; others are left exactly as they are
MOST_GAIN = 32  # beyond which there is only noise to bring out
SAMPLES = 32  # a side, for a first look


def brightened(pixels: Array) -> Array:
    """(h, w) or (h, w, 3) bytes, multiplied up to the full range if all of them are dark."""
    sample = pixels[:: len(pixels) // SAMPLES + 1, :: pixels.shape[1] // SAMPLES + 1]
    if min(pixels.shape[:2]) < 2 or np.count_nonzero(sample >= DARK) > sample.size // 50:
        return pixels
    # The brightest block of 2×2, so that hot pixels do not count and small bright objects do.
    rows = np.minimum(pixels[:-1:2], pixels[1::2])
    brightest = int(np.minimum(rows[:, :-1:2], rows[:, 1::2]).max())
    if brightest >= DARK:
        return pixels
    gain = min(255 / max(brightest, 1), MOST_GAIN)
    return np.minimum(np.arange(256) * gain + 0.5, 255).astype(np.uint8)[pixels]
