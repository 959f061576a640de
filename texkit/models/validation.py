"""Scanning labelled photos as tk-scan would, to see how a model fares."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from texkit.base.parallel import imap
from texkit.base.types import Array
from texkit.features.colour import to_mipmap
from texkit.geometry.detections import Detections
from texkit.metrics.matching import COCO_IOUS, Matcher, Outcomes
from texkit.models.labelled import LabelledPhoto
from texkit.scanning.model import Model
from texkit.scanning.options import Options


@dataclass(frozen=True)
class Validation:
    outcomes: Outcomes  # at an IoU of 0.5
    ap: Array  # (classes,); NaN for a class that the photos lack
    strict_ap: Array  # the same, over IoU 0.5 to 0.95


def detect_weakly(model: Model, photo: LabelledPhoto) -> Detections:
    pixels = to_mipmap(photo.read(), model.colour)
    return model.detect(pixels, Options(weak=True, method=model.methods[0]), threads=False)


def validate(model: Model, photos: Sequence[LabelledPhoto]) -> Validation:
    classes = len(model.labels)

    def judge(photo: LabelledPhoto) -> list[Outcomes]:
        matcher = Matcher.of(detect_weakly(model, photo), photo.objects, photo.ignored)
        return [Outcomes.of(matcher, photo.objects, classes, iou) for iou in COCO_IOUS]

    by_photo = list(imap(judge, list(photos)))
    by_iou = [Outcomes.join((own[k] for own in by_photo), classes) for k in range(len(COCO_IOUS))]
    aps = np.array([outcomes.average_precisions() for outcomes in by_iou])
    return Validation(by_iou[0], aps[0], aps.mean(0))
