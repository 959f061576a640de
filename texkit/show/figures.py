"""The look that all figures share, and saving them."""

from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from texkit.base.errors import UsageError
from texkit.io.atomic import SIGNATURE, new_picture

OBJECT, BACKGROUND = "#c2362b", "#2a6fb0"
# How each format gets our signature, and loses its date.
FORMATS: dict[str, dict[str, Any]] = {
    "png": {"metadata": {"Software": SIGNATURE}},
    "svg": {"metadata": {"Creator": SIGNATURE, "Date": None}},
    "pdf": {"metadata": {"Creator": SIGNATURE, "CreationDate": None}},
    "jpg": {"pil_kwargs": {"comment": SIGNATURE}},
    "jpeg": {"pil_kwargs": {"comment": SIGNATURE}},
}


def figure(width: float, height: float) -> Figure:
    """A figure of this many inches, which needs no display."""
    return Figure((width, height), dpi=150, layout="constrained")


def literal(text: str) -> str:
    """Users' text, kept from being read as mathematics."""
    return text.replace("$", r"\$")


def tidy(axes: Any, x: str, y: str) -> None:
    axes.set(xlabel=x, ylabel=y)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    axes.set_axisbelow(True)


def save(drawing: Figure, path: str | None) -> None:
    """Write in the format that the name implies, with no date in it; to standard output, as PNG."""
    form = Path(path or "").suffix[1:].lower() or "png"
    if form not in FORMATS:
        raise UsageError(f"{path}: a figure is saved as one of {', '.join(FORMATS)}")
    with matplotlib.rc_context({"svg.hashsalt": "texkit"}), new_picture(path) as stream:
        drawing.savefig(stream, format=form, **FORMATS[form])


def picture(axes: Any, pixels: Any, low: float = 0, high: float = 255) -> None:
    smoothing = "nearest" if len(pixels) < 200 else "auto"
    axes.imshow(pixels, "gray", vmin=low, vmax=high, interpolation=smoothing)
    axes.set_axis_off()
