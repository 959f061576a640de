"""ROC curves for scores, and precision against recall for boxes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from texkit.base.types import Array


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
