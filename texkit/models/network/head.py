"""The part that is learned: a proposal head at every place, and a box head for the best boxes.

Either gives rows of outputs: a logit that an object is there, four numbers for the sides of
its box, and a logit for each class. Boxes are (n, 4) corners: left, top, right and bottom.
"""

import numpy as np

from texkit.base.types import Array
from texkit.models.network.filtering import STRIDE, Codes
from texkit.models.network.layers import Layers, Signal

WIDTH = 64  # channels
GRID = 8  # cells across the region of a box
MARGIN = 1 / 6  # of a box's size, by which its region is larger on each side

OBJECT, SIDES, CLASSES = 0, slice(1, 5), slice(5, None)  # within a row of outputs
OUTWARDS = np.array([-1, -1, 1, 1], np.float32)  # the way in which each side grows a box
TYPICAL_REACH, BEHIND = 24.0, 4.0  # pixels from a place to a side; how far past it one may lie
NUDGE = 0.1  # of a box's size, for each unit of the box head's outputs


def layer_shapes(classes: int) -> dict[str, tuple[int, int]]:
    """The inputs and outputs of each layer. Those named `out` end a head."""
    window, outputs = 9 * WIDTH, CLASSES.start + classes
    return {
        "coarse": (512, WIDTH),
        "coarse.near": (window, WIDTH),
        "coarse.spread": (WIDTH, 4 * WIDTH),
        "middle": (256, WIDTH),
        "middle.near": (window, WIDTH),
        "middle.far": (window, WIDTH),
        "middle.spread": (WIDTH, 4 * WIDTH),
        "fine": (384, WIDTH),
        "place.mix": (WIDTH, WIDTH),
        "place.out": (WIDTH, outputs),
        "region.first": (window, WIDTH),
        "region.second": (window, WIDTH),
        "region.mix": ((GRID - 4) ** 2 * WIDTH, 2 * WIDTH),
        "region.out": (2 * WIDTH, outputs),
        "pooled.out": (WIDTH, outputs),
    }


def proposal_head(net: Layers, codes: Codes) -> tuple[Signal, Signal]:
    """Maps at stride 8: the features that the box head reads, and each place's outputs."""

    def context(name: str, x: Signal, dilation: int = 1) -> Signal:
        return net.add(x, net.convolve(name, net.activate(x), dilation))

    def descend(name: str, x: Signal, finer: Signal) -> Signal:
        return net.add(finer, net.spread(net.mix(name, net.activate(x))))

    x = context("coarse.near", net.project("coarse", codes.coarse[None]))
    x = descend("coarse.spread", x, net.project("middle", codes.middle[None]))
    x = context("middle.far", context("middle.near", x), dilation=2)
    features = net.activate(descend("middle.spread", x, net.project("fine", codes.fine[None])))
    return features, net.mix("place.out", net.activate(net.mix("place.mix", features)))


def box_head(net: Layers, features: Signal, boxes: Array) -> Signal:
    """A row of outputs for each box, from its features resampled to one size."""
    x = net.regions(features, (boxes + MARGIN * OUTWARDS * extents(boxes)) / STRIDE, GRID)
    x = net.activate(net.convolve("region.first", x, pad=False))
    x = net.activate(net.convolve("region.second", x, pad=False))
    layout = net.activate(net.mix("region.mix", net.flatten(x)))
    return net.add(net.mix("region.out", layout), net.mix("pooled.out", net.mean(x)))


def reaches(outputs: Array) -> Array:
    """(n, 4): the proposal head's distances to the sides, from just behind each place."""
    return TYPICAL_REACH * np.exp(outputs[:, SIDES].clip(-4, 4))


def proposed_boxes(places: Array, columns: int, outputs: Array) -> Array:
    """The proposal head's boxes, at places that are numbered row by row. None is under a pixel."""
    y, x = np.divmod(places, columns)
    centres = (np.column_stack([x, y, x, y]) + 0.5) * STRIDE
    return at_least(centres + OUTWARDS * (reaches(outputs) - BEHIND), 1)


def refined_boxes(boxes: Array, outputs: Array) -> Array:
    """The box head's boxes."""
    return boxes + NUDGE * outputs[:, SIDES] * extents(boxes)


def extents(boxes: Array) -> Array:
    """(n, 4): width, height, width and height."""
    return boxes[:, [2, 3, 2, 3]] - boxes[:, [0, 1, 0, 1]]


def at_least(boxes: Array, side: float) -> Array:
    """The boxes, grown about their centres where they are narrower than this."""
    return boxes + OUTWARDS * np.maximum(side - extents(boxes), 0) / 2


def softmax(logits: Array) -> Array:
    powers = np.exp(logits - logits.max(1, keepdims=True))
    return powers / powers.sum(1, keepdims=True)
