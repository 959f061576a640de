"""Learning from photos without boxes: a detector labels what it is sure of."""

from dataclasses import replace

import numpy as np
from PIL import Image

from texkit.base.parallel import imap
from texkit.base.progress import log, track
from texkit.base.types import Array
from texkit.geometry.detections import Detections
from texkit.geometry.suppression import Suppression, vote
from texkit.metrics.matching import ANY_CLASS
from texkit.models.labelled import LabelledPhoto, TrainingSet
from texkit.models.validation import detect_weakly
from texkit.scanning.model import Model

# Zooms; a negative one mirrors, if that is allowed. Together they label better than the model does
# alone, and that difference is what it can learn.
VIEWS = (1.0, -1.0, 0.8, -1.25)
SHARE = 0.55  # of the objects that the labelled photos lead one to expect, are taken
LOWEST = -0.3  # the score under which no box is
DOUBTFUL = -0.9  # the score from which any other box is ignored, rather than learned as background


def self_labelled(
    teacher: Model, data: TrainingSet, photos: list[LabelledPhoto]
) -> list[LabelledPhoto]:
    """Those of the photos on which a model of `data` is sure of something.

    On the others it may have missed everything, so they teach nothing.
    """
    mirror = teacher.history[-1]["settings"].get("mirror", False)
    consensus = imap(lambda photo: _consensus(teacher, photo, mirror), photos)
    found = list(track(consensus, "labelling", len(photos)))
    thresholds = _thresholds(Detections.join(found), _expected(data) * len(photos))
    labelled = []
    for photo, own in zip(photos, found, strict=True):
        sure = own.scores >= thresholds[own.classes]
        doubtful = own[~sure & (own.scores > DOUBTFUL)]
        ignored = doubtful.but(classes=np.full(len(doubtful), ANY_CLASS))
        labelled += [replace(photo, objects=own[sure], ignored=ignored)] * bool(sure.any())
    log.info(
        "labelled %d objects on %d of the %d other photos, and ignored %d doubtful places",
        sum(len(photo.objects) for photo in labelled), len(labelled), len(photos),
        sum(len(photo.ignored) for photo in labelled),
    )  # fmt: skip
    return labelled


def _consensus(teacher: Model, photo: LabelledPhoto, mirror: bool) -> Detections:
    """The mean box of each object over the views, with its mean score; a miss counts as -1."""
    image, views = Image.fromarray(photo.read()), []
    for zoom in VIEWS:
        width, height = (max(round(side * abs(zoom)), 1) for side in photo.size)
        flip = -1 if mirror and zoom < 0 else 1
        pixels = np.array(image.resize((width, height), Image.Resampling.BILINEAR))[:, ::flip]
        found = detect_weakly(teacher, LabelledPhoto(pixels.copy, (width, height)))
        found = found.scaled(np.divide(photo.size, (width, height)))
        views.append(found.but(centres=found.centres * (flip, 1) + (photo.size[0] * (flip < 0), 0)))
    found = Detections.join(views)
    groups = Suppression(iou=0.5).groups(found)
    support = (found.scores + 1).clip(1e-6) * (found.classes == found.classes[groups.leaders])
    scores = np.bincount(groups.leaders, support)[groups.kept] / len(VIEWS) - 1
    return vote(found, groups, support).but(scores=scores)


def _expected(data: TrainingSet) -> Array:
    """(classes,): objects to a photo. Crops do not say, so one is assumed."""
    photos = sum(len(photo.objects) > 0 for photo in data.photos) + len(data.crops)
    return data.counts / photos


def _thresholds(found: Detections, expected: Array) -> Array:
    """(classes,). A model of a few photos is too sure of itself, so it goes by count."""
    thresholds = []
    for number, count in enumerate(expected):
        scores = np.r_[np.sort(found.scores[found.classes == number])[::-1], LOWEST]
        thresholds.append(scores[np.clip(round(SHARE * count), 1, len(scores)) - 1])
    return np.maximum(thresholds, LOWEST)
