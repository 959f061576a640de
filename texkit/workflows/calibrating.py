"""Setting a model's thresholds and confidences on the user's labelled photos."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from texkit.base.errors import InputError, UsageError
from texkit.base.progress import log
from texkit.geometry.boxes import Box, Photo
from texkit.io.sources import Source
from texkit.metrics.calibration import Calibration, Prior, calibrate
from texkit.metrics.curves import Curve
from texkit.metrics.forecast import Forecast
from texkit.metrics.matching import Outcomes
from texkit.scanning.model import Model
from texkit.scanning.options import Options
from texkit.workflows.evaluation import evaluate
from texkit.workflows.scanning import Scanning


def recalibrated(
    model: Model,
    labelled: Sequence[tuple[Source, list[Box]]],
    precision: float | None = None,
    recall: float | None = None,
    iou: float = 0.5,
    label: str | None = None,
    skip_bad: bool = False,
) -> Model:
    """Give each class the threshold that reaches the precision or the recall, or the best F1.

    `label` names the class that a model of one class finds.
    """
    if label and len(model.labels) > 1:
        raise UsageError("--label is for a model of one class")
    model = replace(model, labels=(label,)) if label else model
    if precision is not None and recall is not None:
        raise UsageError("ask for a precision or for a recall; a threshold sets only one")
    if not all(wanted is None or 0 < wanted <= 1 for wanted in (precision, recall)):
        raise UsageError("a precision or a recall is a fraction, such as 0.9 for 90%")
    found, truth = Scanning([model], Options(weak=True)).beside_truth(labelled, skip_bad)
    outcomes = _outcomes(model, found, truth, iou)
    calibration = _fitted(outcomes, model.calibration is not None)
    thresholds, midpoints = list(calibration.thresholds), list(calibration.midpoints)
    for number, label in enumerate(name or "object" for name in model.labels):
        curve = outcomes.curve(number)
        if not curve.positives and (old := model.calibration):
            log.warning("%s: the photos have none, so its threshold stays", label)
            thresholds[number], midpoints[number] = old.thresholds[number], old.midpoints[number]
            continue
        if precision or recall:
            thresholds[number] = _reaching(curve, label, precision, recall)
        log.info(
            "%s: %s", label, Forecast.of(outcomes, number, thresholds[number], curve.positives)
        )
    step = {
        "tool": "tk-calibrate",
        "settings": {"precision": precision, "recall": recall, "iou": iou},
    }
    calibration = Calibration(tuple(thresholds), tuple(midpoints), calibration.slope)
    return replace(model, calibration=calibration, history=[*model.history, step])


def _outcomes(model: Model, found: list[Photo], truth: list[Photo], iou: float) -> Outcomes:
    """With the classes in the model's order."""
    present = {box.label for photo in truth for box in photo.boxes if not box.ignore}
    if len(model.labels) > 1 and not present & set(model.labels):
        raise InputError(f"no true box has one of the model's labels: {', '.join(model.labels)}")
    evaluation = evaluate(found, truth, [label for label in model.labels if label in present], iou)
    outcomes = evaluation.outcomes(iou)
    if len(model.labels) == len(evaluation.labels) == 1:
        return outcomes
    numbers = np.array([model.labels.index(label) for label in evaluation.labels])
    objects = np.zeros((len(outcomes.objects), len(model.labels)), int)
    objects[:, numbers] = outcomes.objects
    return replace(outcomes, classes=numbers[outcomes.classes], objects=objects)


def _fitted(outcomes: Outcomes, is_detector: bool) -> Calibration:
    """The papers' models score on scales of their own, so theirs go to a detector's and back."""
    hits, false = outcomes.scores[outcomes.hits], outcomes.scores[~outcomes.hits]
    if not len(hits):
        raise InputError("the model finds none of the objects on these photos")
    zero, unit = 0.0, 1.0
    if not is_detector:
        unit = max(float(outcomes.scores.std()), 1e-9)
        zero = float(np.median(hits) + np.median(false if len(false) else hits - unit)) / 2
    fit = calibrate(replace(outcomes, scores=(outcomes.scores - zero) / unit), Prior())
    return Calibration(
        tuple(zero + unit * threshold for threshold in fit.thresholds),
        tuple(zero + unit * midpoint for midpoint in fit.midpoints),
        fit.slope / unit,
    )


def _reaching(curve: Curve, label: str, precision: float | None, recall: float | None) -> float:
    """Of the thresholds that reach the one figure, that which is best at the other."""
    name, own, other = ("precision", curve.precision, curve.recall)
    if recall:
        name, own, other = "recall", curve.recall, curve.precision
    reached = np.flatnonzero(own[1:] >= (recall or precision or 0)) + 1
    if not len(reached):
        most = own[1:].max(initial=0)
        raise InputError(f"{label}: no threshold reaches that {name}; the most is {most:.3f}")
    point = reached[other[reached].argmax()]
    return float(curve.thresholds[point : point + 2].mean())  # halfway to the next score
