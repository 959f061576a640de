"""The thesis's figures: a pyramid's bands, its clusters, and the pruning histograms."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from texkit.base.types import Array
from texkit.features.pyramid import Pyramids, Transform
from texkit.models.texture.models import ClusterModel, TextureModel
from texkit.models.texture.parzen import Parzen
from texkit.show.figures import BACKGROUND, OBJECT, figure, literal, picture, tidy


def bands(pyramids: Pyramids, name: str) -> Figure:
    """Figure 3-2, for the first image: a row for each scale, and a column for each orientation."""
    transform, (width, height) = pyramids.transform, pyramids.size
    count, planes = transform.orientations, 3 if transform.colour else 1
    rows = transform.scales * planes
    drawing = figure(
        1.25 * (count + 1) + 0.4, rows * (1.25 * np.clip(height / width, 0.2, 2) + 0.12) + 0.6
    )
    grid = drawing.subplots(rows, count + 1, squeeze=False)
    for axes in grid.ravel():
        axes.set_axis_off()
    for plane, scale in np.ndindex(planes, transform.scales):
        row = grid[plane * transform.scales + scale]
        level = np.split(pyramids.levels[scale][0], planes)[plane]
        limit = float(np.quantile(abs(level[-count:]), 0.995)) or 1
        for k, band in enumerate(level[-count:]):
            picture(row[k], band, -limit, limit)
            row[k].set_title(f"{180 * k / count:.0f}°" if scale == 0 else "", size=9)
        label = f"{('', 'Cb ', 'Cr ')[plane]}scale {scale}"
        style = {"size": 9, "rotation": 90, "ha": "right", "va": "center"}
        row[0].text(-0.06, 0.5, label, style, transform=row[0].transAxes)
        if scale == 0:
            picture(row[-1], level[0], -(limit := abs(level[0]).max() or 1), limit)
            row[-1].set_title("high-pass", size=9)
        elif scale == transform.scales - 1:
            picture(row[-1], pyramids.levels[-1][0, plane], *((-128, 128) if plane else (0, 255)))
            row[-1].set_title("low-pass", size=9)
    drawing.suptitle(literal(name), size=10)
    return drawing


def clusters(model: ClusterModel) -> Figure:
    """How the vectors spread over the clusters, and the means of the largest."""
    order = np.argsort(-model.clusters.populations, kind="stable")
    drawing = figure(10, 4)
    sizes, means = drawing.subplots(1, 2)
    sizes.loglog(np.arange(1, len(order) + 1), model.clusters.populations[order], color=OBJECT)
    tidy(sizes, "cluster, from the largest", "parent vectors")
    sizes.set_title(f"{len(order):,} clusters of {model.clusters.populations.sum():,} vectors")
    _coefficients(means, model.clusters.means[order[:60]], model.transform)
    means.set(xlabel="cluster, from the largest", title="mean coefficients")
    return drawing


def vectors(model: Parzen) -> Figure:
    """Some of the parent vectors that a Parzen model holds."""
    drawing, count = figure(8, 4), len(model.vectors)
    axes = drawing.subplots()
    _coefficients(axes, model.vectors[:: count // 120 + 1], model.transform)
    axes.set(xlabel="parent vector", title=f"a sample of {count:,} parent vectors")
    return drawing


def _coefficients(axes: Any, rows: Array, transform: Transform) -> None:
    """A column for each vector, without its low-pass."""
    counts = np.array(transform.bands[:-1])
    ends, oriented = counts.cumsum(), rows[:, : counts.sum()]
    limit = np.quantile(abs(oriented), 0.99) or 1
    shown = axes.imshow(oriented.T, "RdBu_r", vmin=-limit, vmax=limit, aspect="auto")
    axes.set_yticks(ends - counts / 2 - 0.5, [f"scale {k}" for k in range(len(ends))])
    axes.hlines(ends[:-1] - 0.5, -0.5, len(rows) - 0.5, "black", lw=0.6)
    axes.figure.colorbar(shown)


def histograms(model: TextureModel) -> Figure:
    """Figure 4-3, for the clusters that were kept."""
    drawing = figure(10, 6.5)
    grid, rates = drawing.subplots(3, 2, sharex="col"), 1e6 * model.hits / model.totals
    classes = {"object": model.in_class, "background": ~model.in_class}
    for side, (name, own) in enumerate(classes.items()):
        numbers, colours = np.flatnonzero(own), (OBJECT, BACKGROUND)
        edges = np.r_[numbers, numbers[-1] + 1] - 0.5
        grid[0, side].set_title(f"{len(numbers):,} {name} clusters")
        for row, vectors in enumerate(("object", "background")):
            grid[row, side].stairs(rates[own, row], edges, fill=True, color=colours[row])
            grid[row, side].set_ylim(0, 1.1 * np.quantile(rates[own].max(1), 0.995))
            tidy(grid[row, side], "", f"{vectors} vectors\nnear, per million")
        shares = rates[own, side] / rates[own].sum(1)
        grid[2, side].plot(numbers, shares, ".", ms=2, color=colours[side])
        tidy(grid[2, side], "cluster", "share of its own\nclass (eq. 4.4)")
    return drawing
