"""From a heat map to the regions of its defects."""

from typing import NamedTuple

import numpy as np

from texkit.base.types import Array, Size
from texkit.models.normal.grids import Grid

# Filters respond around a defect as well as on it, so its outline is drawn at a share of its peak.
EDGE = 0.65
REACH = 6  # places of the coarsest view, within which a peak sets the outline


class Region(NamedTuple):
    left: int
    top: int
    mask: Array  # (h, w) bool: its pixels within its box
    heat: float  # at its peak


def regions(heat: Grid, size: Size, coarsest: float, lowest: float) -> list[Region]:
    """The regions whose heat passes `lowest`, hottest first; always one, if `lowest` allows.

    `coarsest` is the step of the coarsest view, in pixels.
    """
    top = float(heat.values.max())
    if top <= lowest:
        return []
    from scipy import ndimage  # slow to import, and most parts have no defect

    heights = heat.values + 1
    peaks = ndimage.maximum_filter(heights, 2 * round(REACH * coarsest / heat.step) + 1)
    floor = np.clip(lowest + 1, 1e-3, 1) if np.isfinite(lowest) else np.clip(top + 1, 1e-3, 1)
    peaks = np.maximum(peaks, floor)
    margins = heights - EDGE * peaks
    labels, _ = ndimage.label(margins > 0, np.ones((3, 3)))
    found = []
    for number, spans in enumerate(ndimage.find_objects(labels), 1):
        around = tuple(slice(max(span.start - 1, 0), span.stop + 1) for span in spans)
        own = labels[around] == number
        if (peak := float(heat.values[around][own].max())) > lowest:
            alone = np.where(own, margins[around], -abs(margins[around]))
            corner = around[1].start, around[0].start
            found.append(_outline(Grid(alone, heat.step), corner, heat.values.shape, size, peak))
    return sorted(found, key=lambda region: -region.heat)


def _outline(
    margins: Grid, corner: tuple[int, int], shape: tuple[int, ...], size: Size, peak: float
) -> Region:
    """The pixels where a part of the grid, which starts at the place `corner`, is positive."""
    origin, stop = np.array(corner) * margins.step, np.add(corner, margins.values.shape[::-1])
    low = np.minimum(origin.astype(int), np.subtract(size, 1))
    high = np.where(stop == shape[::-1], size, np.ceil((stop - 1) * margins.step).astype(int))
    width, height = (np.clip(high, low + 1, size) - low).tolist()
    values = margins.pixels((width, height), tuple(low - origin))
    inside = values >= min(values.max(), 0)
    rows, columns = np.flatnonzero(inside.any(1)), np.flatnonzero(inside.any(0))
    mask = inside[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    return Region(int(low[0] + columns[0]), int(low[1] + rows[0]), mask, peak)


def mask_of(found: list[Region], size: Size) -> Array:
    """(h, w) bool."""
    mask = np.zeros(size[::-1], bool)
    for left, top, own, _ in found:
        mask[top : top + own.shape[0], left : left + own.shape[1]] |= own
    return mask
