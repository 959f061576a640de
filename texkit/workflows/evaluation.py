"""Measuring detections against true boxes, photo by photo and class by class."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from texkit.base.errors import InputError, UsageError
from texkit.base.progress import log
from texkit.geometry.boxes import Box, Photo, labels_of
from texkit.geometry.detections import Detections
from texkit.geometry.overlap import largest
from texkit.io.sources import size_if_present
from texkit.metrics.curves import Curve
from texkit.metrics.matching import COCO_IOUS, FALSE, Matcher, Outcomes

NOTHING = "(none)"  # in a confusion table, the label of background and of a miss
MISS = 0.9  # how sure the model is taken to be of a miss that has not even a weak box


class Pair(NamedTuple):
    """The boxes of one photo."""

    photo: Photo
    found: list[Box]
    objects: list[Box]
    ignored: list[Box]


class Verdict(NamedTuple):
    """On one accepted box, or one object that has none."""

    photo: Photo
    found: Box | None
    true: Box | None
    gravity: float  # if it is a mistake: how sure the model was of it, from 0 to 1

    @property
    def is_right(self) -> bool:
        return bool(self.found and self.true and self.found.label == self.true.label)


@dataclass(frozen=True)
class Evaluation:
    labels: list[str]  # those with objects to find, and then any that were only detected
    pairs: list[Pair]
    iou: float
    unlisted: int  # detections on photos that the truth does not list
    by_class: bool  # whether there are several classes, among these or in the truth

    @cached_property
    def _matchers(self) -> list[tuple[Matcher, Detections]]:
        boxes = ([Detections.from_boxes(own, self.labels) for own in p[1:]] for p in self.pairs)
        return [(Matcher.of(found, truth, ignored), truth) for found, truth, ignored in boxes]

    def outcomes(self, iou: float) -> Outcomes:
        count = len(self.labels)
        return Outcomes.join((Outcomes.of(*own, count, iou) for own in self._matchers), count)

    @cached_property
    def curves(self) -> dict[str, Curve]:
        """For each class that has objects."""
        outcomes = self.outcomes(self.iou)
        curves = {label: outcomes.curve(k) for k, label in enumerate(self.labels)}
        return {label: curve for label, curve in curves.items() if curve.positives}

    @cached_property
    def verdicts(self) -> list[Verdict]:
        """At the stored thresholds: boxes whose `accept` is 0 do not count."""
        return [verdict for pair in self.pairs for verdict in self._verdicts(pair)]

    def _verdicts(self, pair: Pair) -> Iterator[Verdict]:
        found, truth, ignored = (Detections.from_boxes(own, self.labels) for own in pair[1:])
        accepted = np.flatnonzero([box.accept is not False for box in pair.found])
        claims = Matcher.of(found[accepted], truth, ignored).claims(self.iou)
        # What is left over on both sides is matched again without regard to class.
        false, missed = claims == FALSE, np.setdiff1d(np.arange(len(truth)), claims)
        again = Matcher.of(found[accepted[false]], truth[missed], ignored[:0], by_class=False)
        confused = again.claims(self.iou)
        claims[false] = [FALSE if k < 0 else missed[k] for k in confused]
        sureness = np.array([_sureness(box) for box in pair.found])
        for row, claim in zip(accepted.tolist(), claims.tolist(), strict=True):
            if claim >= FALSE:
                true = pair.objects[claim] if claim >= 0 else None
                yield Verdict(pair.photo, pair.found[row], true, sureness[row])
        near = Matcher.of(found, truth, ignored[:0]).objects
        nearly = largest(near.second, sureness[near.first] * (near.iou >= self.iou), len(truth))
        for row in np.setdiff1d(missed, claims).tolist():
            yield Verdict(pair.photo, None, pair.objects[row], MISS * (1 - nearly[row]))

    def confusion(self) -> Counter[tuple[str, str]]:
        """How often each (true label, label found) occurs."""
        return Counter(
            (true.label if true else NOTHING, found.label if found else NOTHING)
            for _, found, true, _ in self.verdicts
        )

    def mistakes(self) -> list[Photo]:
        """A photo of one box for each, worst first."""
        wrong = [verdict for verdict in self.verdicts if not verdict.is_right]
        on_photo = Counter(id(verdict.photo) for verdict in wrong)
        wrong.sort(key=lambda verdict: (-verdict.gravity, -on_photo[id(verdict.photo)]))
        rows = []
        for photo, found, true, _ in wrong:
            error = (
                f"wrong label: {true.label}" if found and true else "false" if found else "missed"
            )
            rows += [
                replace(photo, boxes=[box._replace(error=error)]) for box in [found or true] if box
            ]
        return rows

    def figures(self, false_counts: Sequence[int] = (0, 10, 100)) -> dict[str, float]:
        """Means over the classes; and, if there are several, the figures of each."""
        strict = np.mean([self.outcomes(iou).average_precisions() for iou in COCO_IOUS], axis=0)
        confusion = self.confusion()
        by_class = {
            label: _figures(curve, strict[self.labels.index(label)], false_counts)
            | _at_threshold(label, confusion)
            for label, curve in self.curves.items()
        }
        names = list(next(iter(by_class.values())))
        figures = {name: float(np.mean([own[name] for own in by_class.values()])) for name in names}
        figures["objects"] = sum(curve.positives for curve in self.curves.values())
        figures["detections"] = len(self.outcomes(self.iou).scores)
        figures["unlisted"] = self.unlisted
        if self.by_class:
            for name in "ap", "ap@0.5:0.95", "precision@threshold", "recall@threshold":
                figures |= {f"{name}/{label}": own[name] for label, own in by_class.items()}
            figures |= {f"objects/{label}": c.positives for label, c in self.curves.items()}
        return figures


def _figures(curve: Curve, strict_ap: float, false_counts: Sequence[int]) -> dict[str, float]:
    return {
        "ap": curve.average_precision(),
        "ap@0.5:0.95": float(strict_ap),
        **{f"recall@fp={count}": curve.recall_at_count(count) for count in false_counts},
        "recall=precision": curve.break_even(),
        "recall": float(curve.recall[-1]),
    }


def _at_threshold(label: str, confusion: Counter[tuple[str, str]]) -> dict[str, float]:
    right = confusion[label, label]
    objects = sum(count for (true, _), count in confusion.items() if true == label)
    accepted = sum(count for (_, found), count in confusion.items() if found == label)
    return {
        "precision@threshold": right / max(accepted, 1),
        "recall@threshold": right / objects,
        "f1@threshold": 2 * right / (objects + accepted),
    }


def _sureness(box: Box) -> float:
    """Without a confidence, anything that rises with the score will do for sorting."""
    return 0.5 + np.arctan(box.score or 0) / np.pi if box.confidence is None else box.confidence


def evaluate(
    found: list[Photo], truth: list[Photo], labels: Sequence[str] = (), iou: float = 0.5
) -> Evaluation:
    """Of the classes named, or else of all. One class of detections is measured as that class."""
    if not 0 < iou <= 1:
        raise UsageError("an IoU lies between 0 and 1")
    truth = [replace(p, boxes=p.usable(p.size or size_if_present(p.name))) for p in truth]
    if all(box.ignore for photo in truth for box in photo.boxes):
        raise InputError("the truth has no boxes to find")
    if any(box.score is None for photo in found for box in photo.boxes):
        raise InputError("detections need a score column")
    classes, found = _classes(found, truth, list(dict.fromkeys(labels)))

    def of_classes(boxes: list[Box]) -> list[Box]:
        if len(classes) == 1:  # which a box without a label is taken to be of
            boxes = [box._replace(label=box.label or classes[0]) for box in boxes]
        boxes = [box if box.label in classes else box._replace(ignore=True) for box in boxes]
        return [box for box in boxes if box.label in classes or not box.label]

    pairs, unlisted = [], 0
    for photo, boxes, listed in _paired(found, truth):
        detected = [box for box in of_classes(boxes) if box.label in classes]
        true = of_classes(photo.boxes) if listed else []
        objects, ignored = [b for b in true if not b.ignore], [b for b in true if b.ignore]
        pairs.append(Pair(photo, detected, objects, ignored))
        unlisted += 0 if listed else len(detected)
    if unlisted:
        log.warning(
            "%d detections are on photos that the truth does not list; they count as false",
            unlisted,
        )
    return Evaluation(classes, pairs, iou, unlisted, len({*classes, *labels_of(truth)}) > 1)


def _classes(
    found: list[Photo], truth: list[Photo], wanted: list[str]
) -> tuple[list[str], list[Photo]]:
    """The classes to measure; and the detections, without a label that the truth does not use."""
    named = labels_of(found)
    known = labels_of([replace(p, boxes=[b for b in p.boxes if not b.ignore]) for p in truth])
    if unknown := [label for label in wanted if label not in (known or named or wanted)]:
        present = ", ".join(known or named)
        raise InputError(f"no box has the label {unknown[0]}; those present: {present}")
    if len(named) > 1 and not known and len(wanted) != 1:
        raise InputError(f"the truth has no labels; choose with --label: {', '.join(named)}")
    if len(named) > 1 and known and not set(named) & set(known):
        raise InputError(
            f"the detections are of {', '.join(named)}, but the truth of {', '.join(known)}"
        )
    if len(named) > 1:
        classes = wanted or known + [label for label in named if label not in known]
        if absent := [label for label in classes if label not in named]:
            log.warning("there are no detections of %s, which count with AP 0", ", ".join(absent))
        return classes, found
    if named and named[0] in known:
        if not wanted and len(known) > 1:
            log.warning("measuring %s alone, as no other class was detected", *named)
        return wanted or named, found
    classes = wanted or known or named or [""]
    if len(classes) > 1 and any(photo.boxes for photo in found):
        raise InputError(f"there are several labels; choose with --label: {', '.join(classes)}")
    if named and known:
        log.warning("the detections are labelled %s, but are taken for %s", *named, *classes)
    return classes, [replace(p, boxes=[b._replace(label="") for b in p.boxes]) for p in found]


def _paired(found: list[Photo], truth: list[Photo]) -> list[tuple[Photo, list[Box], bool]]:
    """Each photo of either side, its detections, and whether the truth lists it."""
    if [(p.name, p.frame) for p in found] == [(p.name, p.frame) for p in truth]:
        return [(true, own.usable(None), True) for own, true in zip(found, truth, strict=True)]
    # Where the images are not at hand, a path cannot be resolved: fall back on how it was written.
    absent = [(k, p) for k, p in enumerate(truth) if p.written and not os.path.exists(p.name)]
    places = {(os.path.realpath(p.written), p.frame): k for k, p in absent}
    places |= {(os.path.realpath(p.name), p.frame): k for k, p in enumerate(truth)}
    listed = [(photo, list[Box](), True) for photo in truth]
    others = []
    for photo in found:
        names = [photo.name] if os.path.exists(photo.name) else [photo.name, photo.written]
        keys = ((os.path.realpath(name), photo.frame) for name in names)
        place = next((places[key] for key in keys if key in places), None)
        if place is None:
            others.append((photo, photo.usable(None), False))
        else:
            listed[place][1].extend(photo.usable(None))
    if found and len(others) == len(found):
        raise InputError(f"no photo is in both: one has {found[0].name}, the truth {truth[0].name}")
    return listed + others
