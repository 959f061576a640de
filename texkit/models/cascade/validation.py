"""Setting the threshold on examples that the fit has not seen, and what to expect of it."""

import math
from dataclasses import dataclass

import numpy as np

from texkit.base.parallel import imap
from texkit.base.types import Array
from texkit.geometry.detections import Detections
from texkit.geometry.warp import Mipmap
from texkit.metrics.matching import FALSE, Matcher
from texkit.models.cascade.examples import Examples
from texkit.models.cascade.model import Cascade
from texkit.models.cascade.scenes import Scene
from texkit.scanning.options import Options

HIT = 0.5  # intersection over union
CAUTION = 1.5  # with crops, one object a photo is assumed, and a false box costs this many misses


@dataclass(frozen=True)
class Forecast:
    threshold: float
    f1: float
    objects: int  # that it was judged on
    found: int
    photos: float
    false: int

    def __str__(self) -> str:
        recall = false = "unknown"
        if self.objects:
            recall = f"{self.found / self.objects:.0%} ({self.found} of {self.objects})"
        if self.photos:
            false = f"{self.false / self.photos:.2g} ({self.false} in {self.photos:.3g})"
        return (
            f"threshold {self.threshold:.2f}; on held-out data, recall {recall}, "
            f"false positives per photo {false}"
        )


def calibrate(model: Cascade, held: Examples) -> Forecast:
    """Scan the held-out examples as tk-scan would, and take the threshold with the best F1."""
    outcomes = list(imap(lambda scene: _outcome(model, scene), held.scenes))
    hits = np.concatenate([_crop_scores(model, held.crops), *(hit for hit, _ in outcomes)])
    false = np.concatenate([np.zeros(0), *(wrong for _, wrong in outcomes)])
    photos = sum(scene.photos for scene in held.scenes)
    # A few scores are a rough guide to the next ones, so each counts as a bell around itself.
    # The fewer they are, the wider it is. One imagined score of each kind stands in for none.
    levels = np.linspace(-0.5, 0.9, 141)  # within the margins, where the last fit will put the gap
    count = len(hits) + 1
    recall = _above(np.r_[hits, 0.8], levels, 0.1 + 0.4 / math.sqrt(count)) / count
    per_object = 1 / len(hits) if len(held.boxes) else CAUTION / max(photos, len(held.scenes), 1)
    wrong = _above(np.r_[false, -0.1], levels, 0.08 + 0.35 / math.sqrt(max(photos, 1))) * per_object
    f1 = 2 * recall / (1 + recall + wrong)
    threshold = round(float(levels[f1.argmax()]), 2)
    real = [wrong for (_, wrong), scene in zip(outcomes, held.scenes, strict=True) if scene.photos]
    return Forecast(
        threshold,
        round(float(f1.max()), 3),
        len(hits),
        int((hits >= threshold).sum()),
        photos,
        sum(int((w >= threshold).sum()) for w in real),
    )


def _above(scores: Array, levels: Array, width: float) -> Array:
    return (0.5 + 0.5 * np.tanh((scores[:, None] - levels) / (1.2 * width))).sum(0)


def _outcome(model: Cascade, scene: Scene, options: Options | None = None) -> tuple[Array, Array]:
    """The score of each object, and those of the false boxes."""
    model = model.rescaled(1 / scene.scale)
    found = model.detect(scene.photo, options or Options(weak=True), threads=False)
    claims = Matcher.of(found, scene.objects, scene.ignored).claims(HIT)
    hits = np.full(len(scene.objects), -np.inf)
    hits[claims[claims >= 0]] = found.scores[claims >= 0]
    return hits, found.scores[claims == FALSE]


def _crop_scores(model: Cascade, crops: Array) -> Array:
    """Scan a sheet of the crops, each with a blank border, as they have no surroundings."""
    n, planes, h, w = crops.shape
    if not n:
        return np.zeros(0)
    padded = np.pad(crops, ((0, 0), (0, 0), (h // 4, h // 4 + 1), (w // 4, w // 4)), "edge")
    pitch = padded.shape[2]
    objects = Detections.of(
        [(w // 4 + w / 2, k * pitch + h // 4 + h / 2) for k in range(n)], (w, h)
    )
    sheet = Scene(Mipmap(padded.swapaxes(0, 1).reshape(planes, n * pitch, -1)), objects)
    return _outcome(model, sheet, Options(0.8 * w, 1.3 * w, weak=True))[0]
