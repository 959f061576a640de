"""The figures of Franceschi et al.: salient supports, and a density with its rejection region."""

import numpy as np
from matplotlib.figure import Figure

from texkit.errors import UsageError
from texkit.features.measurements import FAMILIES, support
from texkit.rank.density import BINS, critical_values, tail_mass
from texkit.show.figures import BACKGROUND, OBJECT, figure, picture, tidy
from texkit.types import Array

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
    for column, rows in zip(
        above.subplots(BEST, len(families), squeeze=False).T, families, strict=True
    ):
        for place, axes in enumerate(column):
            axes.set_axis_off()
            if place < len(rows):
                picture(axes, mean, mean.min(), mean.max())
                mask = np.ma.masked_equal(support(specs[rows[place]], size), 0)
                axes.imshow(
                    mask, "RdBu_r", vmin=-1.3, vmax=1.3, alpha=0.75, interpolation="nearest"
                )
                heading = f"{FAMILIES[specs[rows[0], 0]]}\n" * (place == 0)
                axes.set_title(
                    f"{heading}#{rows[place]}, $t_α$ = {saliency[rows[place]]:.2f}", size=8
                )
    row = int(families[0][0]) if feature is None else feature
    axes, centres = below.subplots(), (np.arange(BINS) + 0.5) * 2 / BINS - 1
    rejected = tail_mass(densities[row : row + 1])[0] <= alpha
    axes.bar(
        centres[~rejected], densities[row, ~rejected], 2 / BINS, color=BACKGROUND, label="accepted"
    )
    axes.bar(
        centres[rejected],
        densities[row, rejected],
        2 / BINS,
        color=OBJECT,
        label=f"rejected at α = {alpha:g}",
    )
    for centre in centres[rejected]:
        axes.axvspan(centre - 1 / BINS, centre + 1 / BINS, color=OBJECT, alpha=0.08, lw=0)
    axes.axhline(saliency[row], color="black", ls="--", lw=1, label="$t_α$")
    tidy(axes, f"#{row}, {FAMILIES[specs[row, 0]]}", "density")
    axes.set_xlim(-1, 1)
    axes.legend(fontsize="small")
    return drawing
