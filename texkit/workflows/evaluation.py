import os

import numpy as np

from texkit.base.errors import InputError
from texkit.geometry.boxes import Photo
from texkit.geometry.detections import Detections
from texkit.metrics.curves import Curve
from texkit.metrics.matching import EXCUSED, Matcher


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
        outcomes.append(
            Matcher.of(
                Detections.from_boxes(boxes),
                Detections.from_boxes(wanted),
                Detections.from_boxes(ignored),
            ).claims(iou)
        )
        scores += [box.score for box in boxes]
    outcome = np.concatenate(outcomes)
    objects = sum(not box.ignore for photo in truth for box in photo.boxes)
    curve = Curve.of(
        np.array(scores, float)[outcome != EXCUSED], outcome[outcome != EXCUSED] >= 0, objects
    )
    return curve, sum(len(boxes) for twin, boxes in pairs.values() if not twin.name)
