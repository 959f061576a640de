"""ROC curves, and precision against recall."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from texkit.metrics.curves import Curve
from texkit.show.figures import figure, literal, tidy

Confusion = Mapping[tuple[str, str], int]  # counts, by true label and label found


def plot_roc(curves: dict[str, Curve], title: str = "") -> Figure:
    """False positives are on a logarithmic axis, because a detector lives at its left end."""
    drawing = figure(6, 4.5)
    axes = drawing.subplots()
    least = 0.5 / max(curve.false[-1] for curve in curves.values())
    for curve in curves.values():
        axes.plot(curve.fpr.clip(least), curve.recall)
    axes.set(xscale="log", xlim=(least, 1))
    axes.xaxis.set_major_formatter(lambda rate, _: f"{100 * rate:g}%")
    tidy(axes, "false positives", "objects found")
    notes = {name: f"AUC {c.auc():.3f}, EER {c.eer():.1%}" for name, c in curves.items()}
    _finish(axes, title, notes, "lower right")
    return drawing


def plot_precision(
    curves: dict[str, Curve], title: str = "", confusion: Confusion | None = None
) -> Figure:
    """A curve for each name; and beside them, if it is given, the confusion matrix."""
    drawing = figure(11 if confusion else 6, 4.5)
    axes, *beside = drawing.subplots(1, 2 if confusion else 1, squeeze=False)[0]
    if confusion:
        _matrix(beside[0], confusion, list(curves))
    for curve in curves.values():
        axes.plot(curve.recall, curve.precision)
    axes.set_xlim(0, 1.005)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    tidy(axes, "recall", "precision")
    notes = {name: f"AP {c.average_precision():.3f}" for name, c in curves.items()}
    _finish(axes, title, notes, "lower left")
    return drawing


def _matrix(axes: Any, confusion: Confusion, first: list[str]) -> None:
    """Each row is shaded by its shares, so that rare classes show as clearly as common ones."""
    labels = first + sorted({label for pair in confusion for label in pair} - set(first))[::-1]
    counts = np.array([[confusion.get((true, found), 0) for found in labels] for true in labels])
    shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
    axes.imshow(shares, "Blues", vmin=0, vmax=1)
    size, names = min(110 / len(labels), 9), [literal(label) for label in labels]
    for y, x in np.argwhere(counts):
        colour = "white" if shares[y, x] > 0.5 else "black"
        axes.text(x, y, counts[y, x], ha="center", va="center", color=colour, size=size)
    axes.set_xticks(range(len(labels)), names, rotation=45, ha="right", size=size)
    axes.set_yticks(range(len(labels)), names, size=size)
    axes.set(xlabel="found, at the thresholds", ylabel="true")


def _finish(axes: Any, title: str, notes: dict[str, str], corner: str) -> None:
    axes.set(ylim=(0, 1.01), title=literal(title))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    labels = [f"{literal(name)}: {note}" if name else note for name, note in notes.items()]
    axes.legend(axes.lines, labels, loc=corner, fontsize="small")
