"""Parent vectors normalised for rotation (§7.2): each turned so that its coarsest edge is upright.

Turning an image by one orientation moves every band to the next. The filters are odd, so the band
that wraps around changes its sign, and K orientations tell 2K directions apart.
"""

import numpy as np

from texkit.base.types import Array


def steered(vectors: Array, bands: Array) -> Array:
    """(n, components) vectors, turned. `bands` is `Transform.oriented`; its last set leads."""
    orientations = bands.shape[1]
    lead = vectors[:, bands[-1]]
    direction = np.hstack([lead, -lead]).argmax(1)
    out = vectors.copy()
    for first in range(1, 2 * orientations):
        rows = np.flatnonzero(direction == first)
        turns, order = np.divmod(first + np.arange(orientations), orientations)
        signs = np.float32(-1) ** turns
        out[rows[:, None, None], bands] = vectors[rows][:, bands[:, order]] * signs
    return out
