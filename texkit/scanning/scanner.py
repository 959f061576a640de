"""The one scanner: from any model's detections to the boxes that a user gets."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from texkit.base.errors import UsageError
from texkit.base.types import Array
from texkit.geometry.boxes import Box
from texkit.geometry.detections import Detections
from texkit.geometry.overlap import largest, overlaps
from texkit.geometry.warp import Mipmap
from texkit.scanning.model import Model
from texkit.scanning.options import Options


def scan(
    model: Model,
    photos: Sequence[Mipmap],
    options: Options,
    then: Model | None = None,
    threads: bool = True,
) -> list[list[Box]]:
    """The objects on each photo, best first. `then` rescores the model's candidates (§7.2)."""
    method = (then or model).method(options.method)
    weak = options.weak or options.sets_threshold or then is not None
    search = replace(options, weak=weak, method=model.methods[0] if then else method)
    found = zip(photos, model.detect_all(photos, search, threads), strict=True)
    return [_report(model, photo, own, options, then, method) for photo, own in found]


def _report(
    model: Model,
    photo: Mipmap,
    candidates: Detections,
    options: Options,
    then: Model | None,
    method: str,
) -> list[Box]:
    judge, found = then or model, candidates
    if then and len(found):
        found = then.rescore(photo, candidates, method)
    named = found.classes if labelling(model, then) is judge else _classes_under(found, candidates)
    labels = np.array(labelling(model, then).labels, object)[named]
    accepted = _accepted(judge, method, found)
    kept = _wanted(judge, method, options, found, labels, accepted | options.weak)
    calibration = judge.calibration_of(method)
    confidences = calibration.confidence(found)[kept] if calibration else None
    boxes = _boxes(
        found[kept], labels[kept], confidences, bool(options.rotate or model.usual_rotation())
    )
    if options.weak:
        return [b._replace(accept=a) for b, a in zip(boxes, accepted[kept].tolist(), strict=True)]
    return boxes


def labelling(model: Model, then: Model | None) -> Model:
    """Whose labels the boxes get: a second model's only if it has classes to choose between."""
    return then if then and len(then.labels) > 1 else model


def _classes_under(found: Detections, candidates: Detections) -> Array:
    """(len(found),): the class of the candidate that each box overlaps most."""
    pairs, classes = overlaps(found, candidates), np.zeros(len(found), np.intp)
    best = pairs.iou == largest(pairs.first, pairs.iou, len(found))[pairs.first]
    classes[pairs.first[best]] = candidates.classes[pairs.second[best]]
    return classes


def _accepted(judge: Model, method: str, found: Detections) -> Array:
    """(n,): whether each box reaches the model's own threshold; without one, the best box does."""
    thresholds = judge.box_thresholds(method)
    if thresholds is None:
        return np.arange(len(found)) == 0
    return found.scores >= thresholds[found.classes]


def _wanted(
    judge: Model, method: str, options: Options, found: Detections, labels: Array, passes: Array
) -> Array:
    """`passes`, but by the user's limits for the labels that have any."""
    calibration = judge.calibration_of(method)
    if options.wants_confidence and not calibration:
        raise UsageError("this model gives no confidence until tk-calibrate has measured it")
    if not options.sets_threshold:
        return passes
    for label in set(labels):
        threshold = options.class_thresholds.get(label, options.threshold)
        confidence = options.class_confidences.get(label, options.confidence)
        if threshold is not None or confidence is not None:
            rows = labels == label
            passes[rows] = found.scores[rows] >= (-np.inf if threshold is None else threshold)
            if calibration and confidence is not None:
                passes[rows] &= calibration.confidence(found[rows]) >= confidence
    return passes


def _boxes(found: Detections, labels: Array, confidences: Array | None, turned: bool) -> list[Box]:
    """Rounded as they are printed, so that Python and the commands agree."""
    places = np.hstack([found.low, found.sizes]).round(1) + 0.0  # adding 0 turns -0 into 0
    angles = ((found.angles + 180) % 360 - 180).round(1) * turned + 0.0
    scores = (float(f"{score:.7g}") for score in found.scores.tolist())
    chances = [None] * len(found) if confidences is None else confidences.tolist()
    rows = zip(places.tolist(), scores, labels, angles.tolist(), chances, strict=True)
    return [
        Box(x, y, w, h, score, label, angle, confidence=chance)
        for (x, y, w, h), score, label, angle, chance in rows
    ]
