"""The choices that tk-train makes from the data, unless the user makes them."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from texkit.base.errors import UsageError
from texkit.base.types import Array, Size
from texkit.features.energy import CELL
from texkit.models.cascade.examples import Examples
from texkit.models.cascade.settings import SizePrior
from texkit.models.cascade.window import Window

CELLS = 64  # in a window, whatever its shape
LONGEST = 6  # a window's sides stay within this ratio; longer objects are squeezed
CONTEXT = 0.75  # the share of the window that a boxed object fills
TRIM = 1.05  # a crop has no surroundings, so the window stays inside it
ASPECT_STEP = 0.35  # in logarithms, between the shapes that are searched
SMALLER = 0.8  # than the smallest examples, is where a scan starts
LEAN = 12  # degrees
TREES_FROM = 200  # objects; with fewer, trees learn them by heart


@dataclass(frozen=True)
class Recipe:
    """None leaves a choice to the data."""

    window: Size | None = None  # of the patch, in pixels
    mirror: bool = True
    copies: int | None = None  # variations of each object
    jitter: float = 1.0
    rounds: int | None = None  # of the bootstrap, before the one on the held-out photos
    trees: int | None = None
    seed: int = 0
    turns: int | None = None  # evenly spaced angles at which each object is learned

    def __post_init__(self) -> None:
        if self.window and not (min(self.window) >= 12 and math.prod(self.window) <= 96 * 96):
            raise UsageError("a window needs sides from 12 pixels, and an area up to 96x96")

    def lighter(self, settings: dict[str, Any]) -> "Recipe":
        """For a second model of the same objects, given what the first one's history says."""
        copies, rounds = max(settings["copies"] // 2, 1), min(settings["rounds"], 2)
        return replace(self, turns=settings["turns"], copies=copies, rounds=rounds)

    def resolved(self, examples: Examples) -> "Recipe":
        n, aspect = len(examples), np.clip(_aspect(examples), 1 / LONGEST, LONGEST)
        w, h = (CELL * (round((CELLS * ratio) ** 0.5) + 1) for ratio in (1 / aspect, aspect))
        variations = min(max(8000, 4 * n), 40_000)
        trees = int(min(12 * n**0.4, 400)) if n >= TREES_FROM else 0
        return replace(
            self,
            window=self.window or (w, h),
            copies=self.copies or max(math.ceil(variations / n), 1),
            rounds=self.rounds or (4 if n >= 1000 else 2),
            trees=trees if self.trees is None else self.trees,
        )


def _log_aspects(examples: Examples) -> Array:
    widths, heights = np.vstack([examples.crops.sizes, examples.boxes]).T
    return np.log(heights / widths)


def _aspect(examples: Examples) -> float:
    return float(np.exp(np.median(_log_aspects(examples))))


def choose_window(examples: Examples, patch: Size) -> Window:
    cells = max(round(patch[0] / CELL) - 1, 2), max(round(patch[1] / CELL) - 1, 2)
    width, height = Window(cells, (1, 1)).patch
    aspect = _aspect(examples)
    if abs(math.log(aspect * width / height)) > 0.3:  # squeezed
        aspect = height / width
    widths = width, height / aspect
    box = max(widths) * TRIM if len(examples.crops) else min(widths) * CONTEXT
    return Window(cells, (box, box * aspect))


def choose_aspects(examples: Examples) -> tuple[float, ...]:
    """Shapes of box that between them come near to most of the examples."""
    low, high = np.quantile(_log_aspects(examples), [0.1, 0.9])
    if (count := min(math.ceil((high - low) / ASPECT_STEP), 8)) < 2:
        return (_aspect(examples),)
    return tuple(np.exp(low + (np.arange(count) + 0.5) * (high - low) / count).tolist())


def choose_sizes(examples: Examples, window: Window) -> tuple[float, SizePrior | None]:
    """Where a scan starts; and, if there are only boxes, what sizes are usual.

    The size of a crop says little about photos, so there a scan starts at the window's own size.
    """
    widths = examples.boxes[:, 0]
    starts = [float(np.quantile(widths, 0.02))] if len(widths) else []
    if len(examples.crops):
        starts += [float(np.quantile(examples.crops.sizes[:, 0], 0.05)), window.box[0]]
        return max(SMALLER * min(starts), 8), None
    spread = np.hypot(np.log(widths).std(), 0.15 + 0.5 / len(widths))
    return max(SMALLER * starts[0], 4), SizePrior(float(np.log(widths).mean()), float(spread))


def stays_inside(examples: Examples) -> bool:
    """Whether the boxes were clipped to their photos, as labelling tools mostly do."""
    return not len(examples.crops) and all(
        (scene.objects.low >= -2).all() and (scene.objects.high - 2 <= scene.photo.size).all()
        for scene in examples.scenes
    )


def choose_rotation(examples: Examples) -> float:
    """How far a scan must turn, in degrees. Box regression makes up for a slight lean."""
    angles = np.concatenate(
        [np.zeros(len(examples.crops)), *(s.objects.angles for s in examples.scenes)]
    )
    reach = float(np.quantile(abs((angles + 180) % 360 - 180), 0.95))
    return round(reach) if reach > LEAN else 0
