"""What a network has learned."""

import numpy as np
from matplotlib.figure import Figure

from texkit.base.types import Array
from texkit.models.network.head import CLASSES
from texkit.models.network.model import Network
from texkit.show.figures import figure, literal, picture

FILTERS_ACROSS = 8
MOST_NAMED = 40  # classes


def weights(model: Network) -> Figure:
    """The first filters, and the last weights, which tell the classes apart."""
    drawing = figure(10, 4)
    filters, classes = drawing.subplots(1, 2, width_ratios=(1, 1.6))
    picture(filters, _sheet(model.filters["conv1.weights"]))
    filters.set_title("the first of the frozen filters")

    if len(model.labels) > 1:
        table = model.head["pooled.out"][:-1, CLASSES].T
        table = table - table.mean(0)  # what all classes share decides nothing
        classes.set_title("weights for (red) and against each class")
    else:
        table = model.head["pooled.out"][:-1, :1].T
        classes.set_title("weights for (red) and against the object")
    limit = abs(table).max() or 1
    classes.imshow(table, "RdBu_r", vmin=-limit, vmax=limit, aspect="auto", interpolation="nearest")
    named = range(0, len(table), 1 + len(table) // MOST_NAMED)
    classes.set_yticks(named, [literal(model.labels[number]) for number in named])
    classes.set_xlabel("feature of a box")
    return drawing


def _sheet(kernels: Array) -> Array:
    """(n, 3, h, w) weights side by side, as RGB bytes with white lines between."""
    shown = (128 + 2 * kernels.astype(int)).transpose(0, 2, 3, 1)
    shown = np.pad(shown, ((0, 0), (0, 1), (0, 1), (0, 0)), constant_values=255)
    rows = shown.reshape(-1, FILTERS_ACROSS, *shown.shape[1:])
    return np.vstack([np.hstack(row) for row in rows]).astype(np.uint8)
