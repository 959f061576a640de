"""The gradients of the losses. Each function names the loss that it differentiates."""

from collections.abc import Mapping

import numpy as np
from numpy.random import Generator

from texkit.base.logistic import sigmoid
from texkit.base.types import Array
from texkit.models.network import head
from texkit.models.network.filtering import STRIDE, Codes
from texkit.models.network.head import CLASSES, OBJECT, OUTWARDS, SIDES
from texkit.models.network.layers import Layers
from texkit.models.network.targets import WARM, Targets

SMOOTHING = 0.05  # of the classes' targets
PROPOSAL_GIOU_WEIGHT, BOX_GIOU_WEIGHT, QUALITY_WEIGHT = 2.0, 3.0, 0.1
ON_OBJECTS, ELSEWHERE = 30, 24  # boxes that the box head learns from, in a typical view
JITTER = 0.2  # of a box's size: the most that the deviation of its sides' errors can be
MISSED, PERFECT = 0.35, 0.9  # the IoUs at which the box head should say 0 and 1


def view_gradients(
    weights: Mapping[str, Array], codes: Codes, targets: Targets, objects: float, rng: Generator
) -> dict[str, Array]:
    """Of all the losses on one view. A typical view has so many `objects`."""
    net = Layers(weights, learning=True)
    features, places = head.proposal_head(net, codes)
    outputs = places.value.reshape(targets.heat.size, -1)
    places.receive((proposal_gradient(outputs, targets) / objects).reshape(places.value.shape))
    boxes = _practice_boxes(outputs, targets, objects, rng)
    regions = head.box_head(net, features, boxes)
    regions.receive(box_gradient(regions.value, boxes, targets))
    return net.gradients()


def proposal_gradient(outputs: Array, targets: Targets) -> Array:
    """Quality focal loss on the heat everywhere; GIoU and cross-entropy near the centres."""
    gradient = np.zeros_like(outputs)
    gradient[:, OBJECT] = targets.weights.ravel() * focal(outputs[:, OBJECT], targets.heat.ravel())
    places = np.flatnonzero(targets.heat > WARM)
    near, wanted = outputs[places], targets.at(places)
    boxes = head.proposed_boxes(places, targets.heat.shape[1], near)
    by_side = giou(boxes, wanted.boxes)[1] * OUTWARDS * head.reaches(near)
    gradient[places, SIDES] = (
        by_side * (PROPOSAL_GIOU_WEIGHT * wanted.shares * wanted.trust)[:, None]
    )
    by_class = cross_entropy(near[:, CLASSES], wanted.classes)
    gradient[places, CLASSES] = by_class * wanted.shares[:, None]
    return gradient


def box_gradient(outputs: Array, boxes: Array, targets: Targets) -> Array:
    """Binary cross-entropy on how well each refined box fits; for those that began on an object,
    GIoU and cross-entropy. A box answers for the object that owns its centre."""
    rows, columns = targets.heat.shape
    x, y = ((boxes[:, :2] + boxes[:, 2:]) // (2 * STRIDE)).astype(int).T
    wanted = targets.at(y.clip(0, rows - 1) * columns + x.clip(0, columns - 1))
    counted = wanted.weights > 0
    on_object = (counted & (giou(boxes, wanted.boxes)[0] > MISSED))[:, None] / ON_OBJECTS
    iou, by_corner = giou(head.refined_boxes(boxes, outputs), wanted.boxes)
    quality = np.interp(iou, (MISSED, PERFECT), (0, 1))

    gradient = np.empty_like(outputs)
    gradient[:, OBJECT] = QUALITY_WEIGHT * counted * (sigmoid(outputs[:, OBJECT]) - quality)
    by_side = by_corner * head.NUDGE * head.extents(boxes)
    gradient[:, SIDES] = BOX_GIOU_WEIGHT * by_side * on_object * wanted.trust[:, None]
    gradient[:, CLASSES] = cross_entropy(outputs[:, CLASSES], wanted.classes) * on_object
    return gradient


def focal(logits: Array, wanted: Array) -> Array:
    """Binary cross-entropy times the squared error (Li et al., 2020)."""
    chance = sigmoid(logits)
    error, entropy = chance - wanted, np.logaddexp(0, logits) - logits * wanted
    return error * (error * error + 2 * chance * (1 - chance) * entropy)


def cross_entropy(logits: Array, classes: Array) -> Array:
    """Of the softmax of (n, classes) logits, against smoothed labels."""
    gradient = head.softmax(logits) - SMOOTHING / logits.shape[1]
    gradient[np.arange(len(classes)), classes] -= 1 - SMOOTHING
    return gradient


def giou(boxes: Array, wanted: Array) -> tuple[Array, Array]:
    """The IoU of each pair, and the gradient of 1 - GIoU (Rezatofighi et al., 2019)."""

    def area(sides: Array) -> tuple[Array, Array]:
        """And how it grows with each side."""
        size = np.maximum(sides[:, :2] + sides[:, 2:], 0)
        return size[:, :1] * size[:, 1:], size[:, [1, 0, 1, 0]]

    ours, theirs = boxes * OUTWARDS, wanted * OUTWARDS
    own, d_own = area(ours)
    shared, d_shared = area(np.minimum(ours, theirs))
    hull, d_hull = area(np.maximum(ours, theirs))
    d_shared, d_hull = d_shared * ((ours < theirs) & (shared > 0)), d_hull * (ours >= theirs)
    union, d_union, hull = own + area(theirs)[0] - shared + 1e-3, d_own - d_shared, hull + 1e-3
    iou = shared / union
    gain = (d_shared - iou * d_union) / union + (d_union - union / hull * d_hull) / hull
    return iou[:, 0], -gain * OUTWARDS


def _practice_boxes(outputs: Array, targets: Targets, objects: float, rng: Generator) -> Array:
    """The proposal head's boxes on objects, and where it errs most. They are shaken, since it does
    better on the photos that it learns from than it will on others."""
    count = round(ON_OBJECTS * min(targets.count / objects, 1.5))
    cold = ((targets.heat < 0.2) & (targets.weights > 0)).ravel()
    alarms = sigmoid(outputs[:, OBJECT]) ** 2 * cold
    places = np.concatenate([_draw(targets.shares, count, rng), _draw(alarms, ELSEWHERE, rng)])
    boxes = head.at_least(head.proposed_boxes(places, targets.heat.shape[1], outputs[places]), 4)
    errors = rng.standard_normal(boxes.shape) * rng.uniform(0, JITTER, (len(boxes), 1))
    return head.at_least(boxes + errors * head.extents(boxes), 4)


def _draw(weights: Array, count: int, rng: Generator) -> Array:
    """Places in proportion to their weights, evenly spaced so that none is left out by chance."""
    totals = np.cumsum(weights.ravel() + 1e-9, dtype=float)
    return np.searchsorted(totals, (np.arange(count) + rng.random()) / max(count, 1) * totals[-1])
