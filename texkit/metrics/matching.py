"""Matching detections to true boxes: the one rule, for tk-roc and for calibration."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from texkit.base.types import Array
from texkit.geometry.detections import Detections
from texkit.geometry.overlap import Overlaps, overlaps
from texkit.metrics.curves import Curve

FALSE, EXCUSED = -1, -2  # in the place of the number of a true box
COCO_IOUS = np.linspace(0.5, 0.95, 10).round(2).tolist()
ANY_CLASS = -1  # of an ignored region


@dataclass(frozen=True)
class Matcher:
    """The detections and the truth of one photo, ready to be matched at any IoU.

    As in COCO, each detection in order of score claims the free true box of its class that it
    overlaps most. Failing that, it is excused if it lies within an ignored region.
    """

    found: Detections
    objects: Overlaps  # of detections with true boxes, in the order in which they are tried
    ignored: Overlaps

    @classmethod
    def of(
        cls, found: Detections, truth: Detections, ignored: Detections, by_class: bool = True
    ) -> "Matcher":
        def pairs_with(others: Detections) -> Overlaps:
            # A turned box may be found as such, or as the upright box around it.
            turned = others.angles.any()
            pairs = (
                overlaps(found.upright(), others.upright()) if turned else overlaps(found, others)
            )
            wanted = others.classes[pairs.second]
            alike = (wanted == found.classes[pairs.first]) | (wanted == ANY_CLASS) | (not by_class)
            order = np.lexsort((pairs.second, -pairs.iou, pairs.first, -found.scores[pairs.first]))
            return Overlaps(*(column[order[alike[order]]] for column in pairs))

        return cls(found, pairs_with(truth), pairs_with(ignored))

    def claims(self, iou: float) -> Array:
        """(n,): the number of the true box that each detection claims, or FALSE, or EXCUSED."""
        claims, taken = np.full(len(self.found), FALSE), set[int]()
        claims[self.ignored.first[self.ignored.of_first >= iou]] = EXCUSED
        close = self.objects.iou >= iou
        pairs = self.objects.first[close].tolist(), self.objects.second[close].tolist()
        for detection, true in zip(*pairs, strict=True):
            if claims[detection] < 0 and true not in taken:
                claims[detection] = true
                taken.add(true)
        return claims


@dataclass(frozen=True)
class Outcomes:
    """How the detections on some photos fared. The excused ones are left out."""

    scores: Array  # (n,)
    classes: Array  # (n,)
    hits: Array  # (n,): whether each is right
    objects: Array  # (photos, classes): how many there were to find

    @classmethod
    def of(cls, matcher: Matcher, truth: Detections, classes: int, iou: float = 0.5) -> "Outcomes":
        """Of one photo."""
        claims = matcher.claims(iou)
        counted = claims != EXCUSED
        found, objects = matcher.found[counted], np.bincount(truth.classes, minlength=classes)
        return cls(found.scores, found.classes, claims[counted] >= 0, objects[None])

    @classmethod
    def join(cls, parts: Iterable["Outcomes"], classes: int) -> "Outcomes":
        none = np.zeros(0, np.intp)
        parts = [cls(np.zeros(0), none, none > 0, np.zeros((0, classes), int)), *parts]
        return cls(
            np.concatenate([part.scores for part in parts]),
            np.concatenate([part.classes for part in parts]),
            np.concatenate([part.hits for part in parts]),
            np.concatenate([part.objects for part in parts]),
        )

    def curve(self, number: int) -> Curve:
        """Precision against recall, for one class."""
        own = self.classes == number
        return Curve.of(self.scores[own], self.hits[own], int(self.objects[:, number].sum()))

    def average_precisions(self) -> Array:
        """(classes,); NaN for a class with no objects."""
        counts = enumerate(self.objects.sum(0))
        return np.array([self.curve(k).average_precision() if n else np.nan for k, n in counts])
