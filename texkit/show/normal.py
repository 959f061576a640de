"""Pictures of inspection. Heat has one colour scale, for every image and every model."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from PIL import Image, ImageFilter

from texkit.base.types import Array
from texkit.io.images import resize
from texkit.models.normal.model import NormalModel
from texkit.show.figures import BACKGROUND, OBJECT, figure, picture, tidy
from texkit.show.sheets import _caption, _grid

SCALE = Normalize(-1, 1)  # a usual place, through the threshold, to twice as odd
COLOURS = colormaps["inferno"]
OPACITY = 0.6  # from the threshold up; below it, the heat fades
OUTLINE = (0, 255, 255)
PANEL = 512  # pixels across an image on a sheet, at most


def overlay(pixels: Array, heat: Array, mask: Array | None = None) -> Array:
    """(h, w, 3): an image in grey under its (h, w) heat, with a line around its mask."""
    levels = np.asarray(SCALE.inverse(np.linspace(0, 1, 256)))
    palette = COLOURS(SCALE(levels), alpha=OPACITY * (levels + 1).clip(0, 1) ** 2, bytes=True)
    steps = ((heat - levels[0]) / (levels[1] - levels[0]) + 0.5).clip(0, 255).astype(np.uint8)
    colours = Image.fromarray(palette[steps])
    drawn = Image.fromarray(pixels).convert("L").convert("RGB")
    drawn.paste(colours, mask=colours)
    if mask is not None and mask.any():
        inside = Image.fromarray(mask * np.uint8(255))
        drawn.paste(OUTLINE, mask=inside.filter(ImageFilter.FIND_EDGES))
    return np.array(drawn)


def heat_sheet(images: Sequence[tuple[str, Array | None]], maps: Sequence[Array]) -> Figure:
    """Each named image under its heat; where there are no pixels, the heat alone."""
    drawing, axes = _grid([(name, heat) for (name, _), heat in zip(images, maps, strict=True)], 1.8)
    for panel, (name, pixels), heat in zip(axes, images, maps, strict=False):
        small = _shrunk(heat)
        if pixels is None:
            picture(panel, COLOURS(SCALE(small), bytes=True))
        else:
            picture(panel, overlay(resize(pixels, small.shape[::-1]), small))
        if small.max() > 0 and min(small.shape) > 1:
            panel.contour(small, [0], colors=[np.divide(OUTLINE, 255)], linewidths=0.6)
        _caption(panel, name, 28)
    bar = drawing.colorbar(ScalarMappable(SCALE, COLOURS), ax=axes, shrink=0.6, aspect=30, pad=0.01)
    bar.set_ticks([-1, 0, 1], labels=["usual", "threshold", "twice as odd"], size=8)
    return drawing


def _shrunk(heat: Array) -> Array:
    """By the highest of each block, so that a small defect stays in sight."""
    step = -(-max(heat.shape) // PANEL)
    for axis, length in enumerate(heat.shape):
        heat = np.maximum.reduceat(heat, np.arange(0, length, step), axis)
    return heat


def calibration(model: NormalModel) -> Figure:
    """The scores of the good images under fits that had not seen them, and the threshold."""
    verdict = model.verdict
    scores = 1 - verdict.held_out / verdict.limit(verdict.area)
    suspect = verdict.held_out > verdict.suspicious
    drawing = figure(6, 3.5)
    axes = drawing.subplots()
    groups, labels = [scores[~suspect], scores[suspect]], ["good", "left out as defective"]
    axes.hist(groups, 40, stacked=True, color=[BACKGROUND, OBJECT], label=labels)
    axes.axvline(0, color="black", linewidth=1, label=f"threshold for {verdict.miss_rate:g}")
    axes.set_title(f"{len(scores)} images of {model.framing}", size=10)
    axes.legend(frameon=False)
    tidy(axes, "score when held out", "images")
    return drawing
