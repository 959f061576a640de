"""Learning from photos without boxes: a detector labels what it is sure of."""

from dataclasses import replace

import numpy as np

from texkit.base.parallel import imap
from texkit.base.progress import log, track
from texkit.metrics.matching import ANY_CLASS
from texkit.models.labelled import LabelledPhoto
from texkit.models.validation import detect_weakly
from texkit.scanning.model import Model

SURE = 0.6  # the confidence from which a box becomes an object
DOUBTFUL = -0.85  # the score from which any other box is ignored, rather than learned as background


def self_labelled(teacher: Model, photos: list[LabelledPhoto]) -> list[LabelledPhoto]:
    """Those of the photos on which it is sure of something. The others may only have foxed it."""
    calibration = teacher.calibration
    assert calibration

    def label(photo: LabelledPhoto) -> LabelledPhoto:
        found = detect_weakly(teacher, photo)
        sure = calibration.confidence(found) >= SURE
        doubtful = found[~sure & (found.scores > DOUBTFUL)]
        ignored = doubtful.but(classes=np.full(len(doubtful), ANY_CLASS))
        return replace(photo, objects=found[sure], ignored=ignored)

    labelled = [p for p in track(imap(label, photos), "labelling", len(photos)) if len(p.objects)]
    log.info(
        "labelled %d objects on %d of the %d other photos, and ignored %d doubtful places",
        sum(len(photo.objects) for photo in labelled), len(labelled), len(photos),
        sum(len(photo.ignored) for photo in labelled),
    )  # fmt: skip
    return labelled
