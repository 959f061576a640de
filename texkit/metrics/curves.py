"""ROC curves for scores, and precision against recall for boxes."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from texkit.base.errors import InputError
from texkit.base.types import Array
from texkit.geometry.boxes import Photo, overlaps, to_poses


@dataclass(frozen=True)
class Curve:
    """True and false positives at each distinct threshold, from none accepted to all."""

    thresholds: Array
    true: Array
    false: Array
    positives: int

    @classmethod
    def of(cls, scores: Array, hits: Array, positives: int) -> "Curve":
        order = np.argsort(-scores, kind="stable")
        scores, hits = scores[order], hits[order]
        last = np.flatnonzero(np.r_[scores[1:] != scores[:-1], True])[: len(scores)]  # of each tie
        true = np.cumsum(hits)[last]
        return cls(
            np.r_[np.inf, scores[last]], np.r_[0, true], np.r_[0, last + 1 - true], positives
        )

    @property
    def recall(self) -> Array:
        return self.true / self.positives

    @property
    def fpr(self) -> Array:
        return self.false / self.false[-1]

    @property
    def precision(self) -> Array:
        return np.r_[1.0, self.true[1:] / (self.true + self.false)[1:]]

    def auc(self) -> float:
        return float(np.trapezoid(self.recall, self.fpr))

    def eer(self) -> float:
        """Where the straight-line ROC has as many misses as false positives."""
        return float(np.interp(1, self.fpr + self.recall, self.fpr))

    def recall_at(self, rate: float) -> float:
        return float(self.recall[self.fpr <= rate].max())

    def recall_at_count(self, false: float) -> float:
        return float(self.recall[self.false <= false].max())

    def average_precision(self) -> float:
        """All-point AP: the area under the envelope of precision."""
        envelope = np.maximum.accumulate(self.precision[::-1])[::-1]
        return float(np.diff(self.recall) @ envelope[1:])

    def break_even(self) -> float:
        """Recall where it equals precision: with as many detections as objects."""
        return float(np.interp(self.positives, self.true + self.false, self.recall))


def roc(positives: Sequence[float] | Array, negatives: Sequence[float] | Array) -> Curve:
    scores = np.r_[positives, negatives].astype(float)
    return Curve.of(scores, np.arange(len(scores)) < len(positives), len(positives))


def match(found: Array, truth: Array, ignored: Array, iou: float) -> Array:
    """For poses in order of falling score: 1 for a hit, 0 for a false one, -1 for neither.

    As in COCO, each takes the best true box that is still free, and failing that is excused if it
    lies on an ignored one.
    """
    outcome = np.where((overlaps(found, ignored, of_first=True) >= iou).any(1), -1, 0)
    table = overlaps(found, truth)
    for i in np.flatnonzero((table >= iou).any(1)):
        if table[i, best := table[i].argmax()] >= iou:
            outcome[i], table[:, best] = 1, 0
    return outcome


def precision_recall(found: list[Photo], truth: list[Photo], iou: float) -> tuple[Curve, int]:
    """The curve, and how many detections were on photos that the truth does not list."""
    known = {(os.path.realpath(p.name), p.frame): p for p in truth}
    # Where the images are not at hand, a path cannot be resolved: fall back on how it was written.
    absent = [p for p in truth if p.written and not os.path.exists(p.name)]
    known = {(os.path.realpath(p.written), p.frame): p for p in absent} | known
    pairs: dict[int, tuple[Photo, list]] = {}
    for photo in found:
        names = [photo.name] if os.path.exists(photo.name) else [photo.name, photo.written]
        keys = ((os.path.realpath(name), photo.frame) for name in names)
        twin = next((known[key] for key in keys if key in known), Photo(""))
        pairs.setdefault(id(twin), (twin, []))[1].extend(photo.usable(None))
    if found and not any(twin.name for twin, _ in pairs.values()):
        raise InputError(f"no photo is in both: one has {found[0].name}, the truth {truth[0].name}")
    scores, outcomes = [], [np.zeros(0, int)]
    for twin, boxes in pairs.values():
        boxes.sort(key=lambda box: -box.score)
        wanted, ignored = ([b for b in twin.boxes if b.ignore is flag] for flag in (False, True))
        outcomes.append(match(to_poses(boxes), to_poses(wanted), to_poses(ignored), iou))
        scores += [box.score for box in boxes]
    outcome = np.concatenate(outcomes)
    objects = sum(not box.ignore for photo in truth for box in photo.boxes)
    curve = Curve.of(np.array(scores, float)[outcome >= 0], outcome[outcome >= 0], objects)
    return curve, sum(len(boxes) for twin, boxes in pairs.values() if not twin.name)
