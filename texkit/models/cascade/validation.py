"""Judging a cascade on the scenes and crops that its fit has not seen."""

from dataclasses import dataclass, replace

import numpy as np

from texkit.base.parallel import imap
from texkit.base.types import Array
from texkit.geometry.detections import Detections
from texkit.geometry.warp import Mipmap
from texkit.metrics.matching import Matcher, Outcomes
from texkit.models.cascade.examples import Examples
from texkit.models.cascade.model import Cascade
from texkit.models.cascade.scenes import Scene
from texkit.scanning.options import Options

CAUTION = 1.5  # with crops, one object a photo is assumed, and a false box costs this many misses


@dataclass(frozen=True)
class Trial:
    outcomes: Outcomes
    real: Outcomes  # the same, without the made-up scenes
    photos: float  # of the user's, that the scenes amount to
    false_weight: float  # of a false box, against a miss

    @property
    def best_f1(self) -> float:
        curve = self.outcomes.curve(0)
        errors = curve.positives + curve.true + self.false_weight * curve.false
        return float(np.max(2 * curve.true / np.maximum(errors, 1)))


def try_on(model: Cascade, held: Examples) -> Trial:
    """Scan the held-out examples as tk-scan would."""
    scanned = list(imap(lambda scene: _scan(model, scene, Options(weak=True)), held.scenes))
    crops = [_scan_crops(model, held.crops.planes)] if len(held.crops) else []
    real = [own for own, scene in zip(scanned, held.scenes, strict=True) if scene.photos]
    photos, false_weight = sum(scene.photos for scene in held.scenes), 1.0
    if not len(held.boxes):
        false_weight = CAUTION * (len(held.crops) + 1) / max(photos, len(held.scenes), 1)
    outcomes, real_outcomes = Outcomes.join(scanned + crops, 1), Outcomes.join(real + crops, 1)
    return Trial(outcomes, real_outcomes, photos, false_weight)


def _scan(model: Cascade, scene: Scene, options: Options) -> Outcomes:
    found = model.rescaled(1 / scene.scale).detect(scene.photo, options, threads=False)
    return Outcomes.of(Matcher.of(found, scene.objects, scene.ignored), scene.objects, 1)


def _scan_crops(model: Cascade, crops: Array) -> Outcomes:
    """Scan a column of the crops, each with a blank border, as they have no surroundings."""
    n, planes, h, w = crops.shape
    padded = np.pad(crops, ((0, 0), (0, 0), (h // 4, h // 4 + 1), (w // 4, w // 4)), "edge")
    pitch = padded.shape[2]
    objects = Detections.whole((w, h), n).shifted([(w // 4, k * pitch + h // 4) for k in range(n)])
    sheet = Scene(Mipmap(padded.swapaxes(0, 1).reshape(planes, n * pitch, -1)), objects)
    outcomes = _scan(model, sheet, Options(0.8 * w, 1.3 * w, weak=True))
    # The seams are no real background, so only the hits count.
    hits = outcomes.hits
    return replace(
        outcomes, scores=outcomes.scores[hits], classes=outcomes.classes[hits], hits=hits[hits]
    )
