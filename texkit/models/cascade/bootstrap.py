"""Finding the backgrounds that a detector gets wrong (§6.1.3)."""

import math
from dataclasses import dataclass

import numpy as np

from texkit.base.parallel import imap
from texkit.base.types import Array
from texkit.geometry.detections import Detections
from texkit.geometry.suppression import Suppression
from texkit.geometry.warp import Mipmap
from texkit.models.cascade.model import Cascade
from texkit.models.cascade.scenes import Scene
from texkit.models.cascade.settings import StageThresholds
from texkit.models.cascade.window import Window
from texkit.scanning.levels import tiles
from texkit.scanning.options import Options

PASS_ONE_IN = (250, 2600)  # pixels of a level, for each candidate and each certain window
THRESHOLD_PIXELS = 1_000_000  # of levels, that the stage thresholds are set on


def random_patches(
    scenes: list[Scene], window: Window, aspect: float, count: int, rng: np.random.Generator
) -> Array:
    """Background windows of any place and size, and some with nothing in them at all."""
    flat = np.full((count // 50 + 1, window.planes, *window.patch[::-1]), 128, np.uint8)
    flat[:, 0] = rng.integers(0, 256, (len(flat), 1, 1))
    parts, shares = [flat], np.sqrt([scene.pixels for scene in scenes])
    for scene, n in zip(scenes, rng.multinomial(count, shares / shares.sum()), strict=True):
        width, height = scene.photo.size
        low, high = np.sort(np.log([0.7 * window.box[0], min(width, height / aspect)]))
        widths = np.exp(rng.uniform(low, high, n))
        centres = rng.random((n, 2)) * (width, height)
        boxes = Detections.of(centres, np.column_stack([widths, widths * aspect]))
        framed = window.framed(boxes[scene.is_background(boxes)])
        parts.append(scene.photo.cut(framed, window.patch, window.planes))
    return np.concatenate(parts)


@dataclass(frozen=True)
class View:
    """A scene as it is to be searched. Turning or mirroring makes an empty one new."""

    scene: Scene
    variant: int
    options: Options
    pixels: int  # of all its levels

    def search(self, model: Cascade) -> tuple[Mipmap, Detections]:
        """The photo as it was searched, and the background that passes the dense stage."""
        photo = self.scene.photo
        if self.variant:
            planes = np.rot90(photo.pixels, self.variant % 4, (1, 2))
            photo = Mipmap(planes[:, :, ::-1] if self.variant > 3 else planes)
        proposed = model.propose(photo, self.options, threads=False)
        return photo, proposed[self.scene.is_background(proposed)]


def views(
    model: Cascade, scenes: list[Scene], pixels: float, rng: np.random.Generator
) -> list[View]:
    """Scenes in random order, until their levels hold this many pixels or all has been seen."""
    chosen: list[View] = []
    variants = rng.integers(8, size=len(scenes))
    for turn in range(4):
        for k in rng.permutation(len(scenes)):
            scene = scenes[k]
            if pixels < 0 or (turn and not scene.is_empty):
                continue
            # On an empty photo, small windows are the most plentiful, whatever the objects' size.
            box, scanned = model.frame.box[0], model.min_size / scene.scale
            smallest = max(min(0.75 * box, scanned) if scene.is_empty else scanned, 0.5 * box)
            options = Options(smallest * model.spacing.size_step ** rng.random())
            area = sum(math.prod(t.size) for t in tiles(model.sweep, scene.photo.size, options))
            variant = int(variants[k] + 3 * turn) % 8 if scene.is_empty else 0
            chosen.append(View(scene, variant, options, area))
            pixels -= area
    return chosen


def stage_thresholds(
    model: Cascade, scenes: list[Scene], rng: np.random.Generator
) -> StageThresholds:
    """Thresholds that pass a fixed share of the background, and so fix the time of a scan.

    They never rise into the margin of the objects.
    """
    chosen = views(model, scenes, THRESHOLD_PIXELS, rng)
    found = imap(lambda view: view.search(model)[1].scores, chosen)
    scores = np.sort(np.concatenate([[model.stage_thresholds.candidate], *found]))[::-1]
    pixels = sum(view.pixels for view in chosen)
    places = (min(pixels // n, len(scores) - 1) for n in PASS_ONE_IN)
    return StageThresholds(*(min(float(scores[place]), -0.2) for place in places))


def mine(
    model: Cascade, chosen: list[View], count: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Up to `count` patches that pass the dense stage, and as many that fool the fine one most."""
    total = sum(view.pixels for view in chosen) + 1

    def search(job: tuple[View, np.random.Generator]) -> tuple[Array, Array, Array]:
        view, rng = job
        share = 2 * count * view.pixels // total + 2 * count // len(chosen) + 1
        photo, proposed = view.search(model)
        passed = model.shortlist(photo, proposed)[: 3 * share]
        distinct = Suppression(iou=0.6)(model.refine(photo, passed))
        hard = distinct[view.scene.is_background(distinct)][:share]
        easy = passed[rng.permutation(len(passed))[: share // 3 + 1]]
        return model.cut(photo, easy), model.cut(photo, hard), hard.scores

    found = imap(search, list(zip(chosen, rng.spawn(len(chosen)), strict=True)))
    easy, hard, scores = map(np.concatenate, zip(*found, strict=True))
    hardest = np.argsort(-scores, kind="stable")[:count]
    return easy[rng.permutation(len(easy))[:count]], hard[hardest]
