"""Finding the backgrounds that a detector gets wrong (§6.1.3)."""

import math
from dataclasses import dataclass

import numpy as np

from texkit.base.parallel import imap
from texkit.base.types import Array
from texkit.geometry.maxima import group
from texkit.geometry.warp import Mipmap
from texkit.models.cascade.detector import Detector
from texkit.models.cascade.scenes import Scene
from texkit.models.cascade.window import Window
from texkit.scanning.layout import Options, tiles
from texkit.scanning.scanner import candidates

PASS_ONE_IN = (250, 2600)  # pixels of a level, for each window above the dense stage's two bars
BAR_PIXELS = 1_000_000  # of levels, that the bars are set on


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
        poses = np.column_stack([centres, widths, widths * aspect, np.zeros(n)])
        framed = window.framed(poses[scene.is_background(poses)])
        parts.append(scene.photo.cut(framed, window.patch, window.planes))
    return np.concatenate(parts)


@dataclass(frozen=True)
class View:
    """A scene as it is to be searched. Turning or mirroring makes an empty one new."""

    scene: Scene
    variant: int
    options: Options
    pixels: int  # of all its levels

    def search(self, model: Detector) -> tuple[Mipmap, Array, Array]:
        photo = self.scene.photo
        if self.variant:
            planes = np.rot90(photo.pixels, self.variant % 4, (1, 2))
            photo = Mipmap(planes[:, :, ::-1] if self.variant > 3 else planes)
        poses, scores = candidates(model, photo, self.options, "cascade", True, threads=False)
        wrong = self.scene.is_background(poses)
        return photo, poses[wrong], scores[wrong]


def views(
    model: Detector, scenes: list[Scene], pixels: float, rng: np.random.Generator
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
            options = Options(smallest * model.sweep.step ** rng.random())
            area = sum(math.prod(t.size) for t in tiles(model.sweep, scene.photo.size, options))
            variant = int(variants[k] + 3 * turn) % 8 if scene.is_empty else 0
            chosen.append(View(scene, variant, options, area))
            pixels -= area
    return chosen


def dense_bars(
    model: Detector, scenes: list[Scene], rng: np.random.Generator
) -> tuple[float, float]:
    """Bars that pass a fixed share of the background, and so fix the time that a scan takes.

    They never rise into the margin of the objects.
    """
    chosen = views(model, scenes, BAR_PIXELS, rng)
    found = imap(lambda view: view.search(model)[2], chosen)
    scores = np.sort(np.concatenate([[model.bars[0]], *found]))[::-1]
    pixels = sum(view.pixels for view in chosen)
    low, high = (min(float(scores[min(pixels // n, len(scores) - 1)]), -0.2) for n in PASS_ONE_IN)
    return low, high


def mine(
    model: Detector, chosen: list[View], count: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Up to `count` patches that pass the dense stage, and as many that fool the fine one most."""
    total = sum(view.pixels for view in chosen) + 1

    def search(job: tuple[View, np.random.Generator]) -> tuple[Array, Array, Array]:
        view, rng = job
        share = 2 * count * view.pixels // total + 2 * count // len(chosen) + 1
        photo, poses, scores = view.search(model)
        passed = poses[model.shortlist(scores)[: 3 * share]]
        poses, scores = model.refine(photo, passed)
        distinct = np.unique(group(poses, scores, 0.6, 1.0)[0])
        distinct = distinct[view.scene.is_background(poses[distinct])]
        hard = distinct[np.argsort(-scores[distinct], kind="stable")[:share]]
        easy = rng.permutation(passed)[: share // 3 + 1]
        return model.cut(photo, easy), model.cut(photo, poses[hard]), scores[hard]

    found = imap(search, list(zip(chosen, rng.spawn(len(chosen)), strict=True)))
    easy, hard, scores = map(np.concatenate, zip(*found, strict=True))
    hardest = np.argsort(-scores, kind="stable")[:count]
    return easy[rng.permutation(len(easy))[:count]], hard[hardest]
