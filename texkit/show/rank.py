"""The figures of Franceschi et al.: salient supports, and a density with its rejection region."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from texkit.base.errors import UsageError
from texkit.base.types import Array
from texkit.features.families import FAMILIES
from texkit.features.measurements import support
from texkit.models.rank.density import BINS, critical_values, tail_mass
from texkit.show.figures import BACKGROUND, OBJECT, figure, picture, tidy

BEST = 3  # of each family


def salient(
    specs: Array, densities: Array, alpha: float, mean: Array, feature: int | None
) -> Figure:
    """Figure 2 above, drawn on the mean patch; figure 1 below, for one row of the store."""
    if feature is not None and feature >= len(specs):
        raise UsageError(f"--feature counts from 0, and there are {len(specs)}")
    saliency, size = critical_values(densities, alpha), (mean.shape[1], mean.shape[0])
    order = np.argsort(-saliency, kind="stable")
    families = [order[specs[order, 0] == family][:BEST] for family in np.unique(specs[:, 0])]
    tall = 1.5 * BEST * min(size[1] / size[0], 1) + 0.8
    drawing = figure(max(1.6 * len(families), 6), tall + 3)
    above, below = drawing.subfigures(2, 1, squeeze=False, height_ratios=[tall, 3])[:, 0]
    columns = above.subplots(BEST, len(families), squeeze=False).T
    for column, rows in zip(columns, families, strict=True):
        for axes in column:
            axes.set_axis_off()
        for axes, row in zip(column, rows, strict=False):
            picture(axes, mean, mean.min(), mean.max())
            mask = np.ma.masked_equal(support(specs[row], size), 0)
            axes.imshow(mask, "RdBu_r", vmin=-1.3, vmax=1.3, alpha=0.75, interpolation="nearest")
            if mask.count() == 1:  # one pixel is easily missed
                axes.plot(*specs[row, 1:3], "o", ms=14, mfc="none", mec=OBJECT)
            heading = f"{FAMILIES[specs[row, 0]]}\n" if row == rows[0] else ""
            axes.set_title(f"{heading}#{row}, $t_α$ = {saliency[row]:.2f}", size=8)
    row = int(families[0][0]) if feature is None else feature
    name = f"#{row}, {FAMILIES[specs[row, 0]]}"
    _density(below.subplots(), densities[row], alpha, saliency[row], name)
    return drawing


def _density(axes: Any, density: Array, alpha: float, critical: float, name: str) -> None:
    centres, width = (np.arange(BINS) + 0.5) * 2 / BINS - 1, 2 / BINS
    rejected, label = tail_mass(density[None])[0] <= alpha, f"rejected at α = {alpha:g}"
    axes.bar(centres[~rejected], density[~rejected], width, color=BACKGROUND, label="accepted")
    axes.bar(centres[rejected], density[rejected], width, color=OBJECT, label=label)
    for centre in centres[rejected]:
        axes.axvspan(centre - width / 2, centre + width / 2, color=OBJECT, alpha=0.08, lw=0)
    axes.axhline(critical, color="black", ls="--", lw=1, label="$t_α$")
    tidy(axes, name, "density")
    axes.set_xlim(-1, 1)
    axes.legend(fontsize="small", ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1))
