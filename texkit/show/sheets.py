"""Grids of images: a contact sheet, the evidence behind scores, and a cluster's responses."""

import math
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from texkit.base.types import Array
from texkit.io.regions import file_of
from texkit.show.figures import figure, literal, picture

Named = Sequence[tuple[str, Array]]


def _grid(images: Named, side: float, panels: int = 1) -> tuple[Figure, list[Any]]:
    """Room for so many panels of each image, side by side."""
    aspect = float(np.clip(np.median([p.shape[0] / p.shape[1] for _, p in images]), 0.2, 3))
    columns = min(math.ceil((1.6 * len(images) * aspect / panels) ** 0.5), len(images))
    rows, width = math.ceil(len(images) / columns), side / aspect**0.5
    drawing = figure(
        max(columns * panels * width + 0.4 * panels, 4), rows * (width * aspect + 0.2) + 0.4
    )
    axes = drawing.subplots(rows, columns * panels, squeeze=False).ravel()
    for panel in axes:
        panel.set_axis_off()
    return drawing, list(axes)


def _caption(axes: Any, name: str, length: int) -> None:
    name = os.path.basename(file_of(name))
    short = name if len(name) <= length else "…" + name[1 - length :]
    axes.set_title(literal(short), size=6, pad=2)


def contact_sheet(images: Named) -> Figure:
    drawing, axes = _grid(images, 0.9)
    for panel, (name, pixels) in zip(axes, images, strict=False):
        picture(panel, pixels)
        _caption(panel, name, 16)
    return drawing


def stacked(figures: dict[str, Figure]) -> Figure:
    """Several figures as one, each under its title."""
    rendered = []
    for title, each in figures.items():
        each.suptitle(literal(title), weight="bold")
        canvas = FigureCanvasAgg(each)
        canvas.draw()
        rendered.append(np.array(canvas.buffer_rgba()))
    whole = np.vstack(rendered)
    drawing = Figure((whole.shape[1] / each.dpi, whole.shape[0] / each.dpi), dpi=each.dpi)
    drawing.figimage(whole)
    return drawing


def evidence_sheet(images: Named, maps: Sequence[Array], scores: Sequence[float]) -> Figure:
    """Each image beside a heat map of what speaks for the object and what against, on one scale."""
    drawing, axes = _grid(images, 1.2 if len(images) > 2 else 3, panels=2)
    maps = [_smoothed(heat) for heat in maps]
    limit = np.quantile(np.concatenate([abs(m).ravel() for m in maps]), 0.98) or 1
    for k, ((name, pixels), heat, score) in enumerate(zip(images, maps, scores, strict=True)):
        for panel in axes[2 * k : 2 * k + 2]:
            picture(panel, pixels if panel is axes[2 * k] or pixels.ndim == 2 else pixels.mean(2))
        shown = panel.imshow(
            heat, "RdBu_r", vmin=-limit, vmax=limit, alpha=0.8, interpolation="bilinear"
        )
        _caption(axes[2 * k], name, 22)
        panel.set_title(f"score {score:.3g}", size=7, pad=2)
    bar = drawing.colorbar(
        shown, ax=axes, shrink=0.6, aspect=30, ticks=[-limit, 0, limit], pad=0.01
    )
    bar.ax.set_yticklabels(["against", "", "for"], size=8)
    return drawing


def _smoothed(heat: Array) -> Array:
    """Single votes are noise to the eye; what matters is where they add up."""
    from scipy.ndimage import gaussian_filter

    width = max(min(heat.shape) / 28, 0.5)
    return gaussian_filter(heat.astype(float), width, radius=int(3 * width))


def response_sheet(images: Named, pixels: Sequence[Array], title: str) -> Figure:
    """Figures 6-4 and 6-5: a box on each pixel whose parent vector is near one cluster."""
    drawing, axes = _grid(images, 0.9)
    for panel, (_, image), places in zip(axes, images, pixels, strict=False):
        picture(panel, image)
        side = max(3, max(image.shape) / 40)
        for y, x in places[:200]:
            corner = x - side / 2, y - side / 2
            panel.add_patch(Rectangle(corner, side, side, fill=False, color="#ffe600", lw=0.8))
    drawing.suptitle(title, size=10)
    return drawing
