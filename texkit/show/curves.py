"""ROC curves, and precision against recall."""

from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from texkit.metrics.curves import Curve
from texkit.show.figures import figure, literal, tidy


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


def plot_precision(curves: dict[str, Curve], title: str = "") -> Figure:
    drawing = figure(6, 4.5)
    axes = drawing.subplots()
    for curve in curves.values():
        axes.plot(curve.recall, curve.precision)
    axes.set_xlim(0, 1.005)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    tidy(axes, "recall", "precision")
    notes = {name: f"AP {c.average_precision():.3f}" for name, c in curves.items()}
    _finish(axes, title, notes, "lower left")
    return drawing


def _finish(axes: Any, title: str, notes: dict[str, str], corner: str) -> None:
    axes.set(ylim=(0, 1.01), title=literal(title))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    labels = [f"{literal(name)}: {note}" if name else note for name, note in notes.items()]
    axes.legend(axes.lines, labels, loc=corner, fontsize="small")
