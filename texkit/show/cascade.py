"""What a detector has learned."""

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from texkit.features.energy import ANGLES, BANDS, CELL
from texkit.models.cascade.model import Cascade
from texkit.show.figures import BACKGROUND, OBJECT, figure


def weights(model: Cascade) -> Figure:
    """The edges that count for the object and against it, and where the vote tables matter most."""
    (w, h), (width, height) = model.frame.cells, model.frame.patch
    drawing = figure(11, 3.4 * min(height / width, 1.5) + 0.6)
    panels = drawing.subplots(1, 3)
    template = model.fine.weights[: w * h * BANDS].reshape(h, w, BANDS)
    y, x, band = np.indices(template.shape).reshape(3, -1)
    centres = CELL * (np.column_stack([x, y]) + 1)
    along = 0.48 * CELL * np.column_stack([-np.sin(ANGLES[band]), np.cos(ANGLES[band])])
    strokes = np.stack([centres - along, centres + along], 1)
    relative = template.ravel() / (np.quantile(abs(template), 0.995) or 1)
    sides = (panels[0], 1, OBJECT, "edges for"), (panels[1], -1, BACKGROUND, "edges against")
    for axes, sign, colour, title in sides:
        alpha = (sign * relative).clip(0, 1) ** 1.5
        axes.add_collection(LineCollection(strokes.tolist(), colors=colour, alpha=alpha, lw=2))
        axes.set_title(title)
    votes = model.dense.votes[: w * h * model.frame.dense_codes[0]].reshape(h, w, -1)
    extent = CELL / 2, width - CELL / 2, height - CELL / 2, CELL / 2
    panels[2].imshow(votes.std(2), "Oranges", extent=extent)
    panels[2].set_title("spread of the dense stage's votes")
    for axes in panels:
        corner = (width - model.frame.box[0]) / 2, (height - model.frame.box[1]) / 2
        axes.add_patch(Rectangle(corner, *model.frame.box, fill=False, ls="--", color="grey"))
        axes.set(xlim=(-2, width + 2), ylim=(height + 2, -2), aspect=1, xticks=[], yticks=[])
    return drawing
