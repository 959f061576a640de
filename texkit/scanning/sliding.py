"""Models that slide one window over every level of a photo (§6.3)."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from texkit.base.errors import InputError
from texkit.base.types import Array
from texkit.geometry.detections import Detections, turn
from texkit.geometry.peaks import Peaks
from texkit.geometry.suppression import Suppression
from texkit.geometry.warp import Mipmap
from texkit.scanning.levels import Spacing, Sweep, tiles
from texkit.scanning.model import Model
from texkit.scanning.options import Options
from texkit.scanning.tiling import search_tiles

BATCH = 1024  # windows that are cut out at once
CLIMB = (0.12, 0.06, 0.03)  # the steps of a local search, as shares of the box


@dataclass(kw_only=True)
class WindowModel(Model):
    """It judges boxes of one shape or a few, each resampled to its window."""

    brightens = True

    spacing: Spacing = Spacing()
    suppression: Suppression = Suppression(iou=0.3, containment=0.7)

    @classmethod
    def upgrade(cls, fields: dict[str, Any], version: int) -> None:
        if version < 2:
            fields["spacing"] = {"size_step": 1.2, "angle_step": 30.0, "overhang": 0.0}
            fields["suppression"] = {"iou": 0.3, "containment": 0.7}

    @property
    def sweep(self) -> Sweep:
        if self.window is None:
            raise InputError("the model has no window to scan with; build it with --size")
        width, height = self.window
        return Sweep(self.window, self.window, (height / width,), width, self.spacing)

    @abstractmethod
    def score_boxes(self, photo: Mipmap, boxes: Detections, method: str) -> Array:
        """(n,): the exact scores of boxes on a photo."""

    def rescore(self, photo: Mipmap, found: Detections, method: str) -> Detections:
        """Give each box the nearest of this model's shapes, and climb to the best score nearby."""
        aspects = np.array(self.sweep.aspects)
        misfit = abs(np.log((found.heights / found.widths)[:, None] / aspects))
        aspect = aspects[misfit.argmin(1)]
        widths = np.sqrt(found.areas / aspect)
        found = Detections.of(
            found.centres, np.column_stack([widths, widths * aspect]), found.angles
        )
        found = found.but(scores=self.score_boxes(photo, found, method))
        for step in CLIMB:
            found = self._best_neighbours(photo, found, step, method)
        return self.suppression(found)

    def _best_neighbours(
        self, photo: Mipmap, start: Detections, step: float, method: str
    ) -> Detections:
        best = start
        for dx, dy, grow in np.r_[np.eye(3), -np.eye(3)] * step:
            centres = start.centres + turn(start.sizes * (dx, dy), start.angles)
            trial = start.but(centres=centres, sizes=start.sizes * 4**grow)
            scores = self.score_boxes(photo, trial, method)
            better = (scores > best.scores)[:, None]
            best = best.but(
                centres=np.where(better, trial.centres, best.centres),
                sizes=np.where(better, trial.sizes, best.sizes),
                scores=np.maximum(scores, best.scores),
            )
        return best


@dataclass(kw_only=True)
class SlidingModel(WindowModel):
    """A cheap `search` proposes windows on each level, and `verify` scores the best exactly."""

    def brightens_whole_images(self) -> bool:
        return False  # the papers' models equalise a patch themselves

    @abstractmethod
    def search(self, level: Array, method: str, weak: bool) -> Peaks:
        """The promising windows on one (planes, h, w) level of a photo.

        `weak` asks for those that fall short of the threshold too.
        """

    def propose(self, photo: Mipmap, options: Options, threads: bool) -> Detections:
        """What `search` finds on all the levels, as boxes on the photo."""
        sweep, method = self.sweep, self.method(options.method)

        def search(level: Array) -> Detections:
            centres, scores = self.search(level, method, options.weak)
            return Detections.of(centres, sweep.box, scores=scores)

        levels = tiles(sweep, photo.size, options)
        return search_tiles(search, photo, levels, 3 if self.colour else 1, threads)

    def verify(self, photo: Mipmap, proposed: Detections, method: str) -> Detections:
        """The proposals that are worth it, with their final places and scores."""
        return proposed.but(scores=self.score_boxes(photo, proposed, method))

    def detect(self, photo: Mipmap, options: Options, threads: bool) -> Detections:
        proposed = self.propose(photo, options, threads)
        return self.suppression(self.verify(photo, proposed, self.method(options.method)))

    def score_boxes(self, photo: Mipmap, boxes: Detections, method: str) -> Array:
        """(n,): the exact scores of boxes on a photo. A flat one is no object, and gets -inf."""
        scores, planes = [np.zeros(0)], 3 if self.colour else 1
        for start in range(0, len(boxes), BATCH):
            patches = photo.cut(boxes[start : start + BATCH], self.sweep.window, planes)
            flat = np.ptp(patches[:, 0], axis=(1, 2)) < 2
            scores.append(np.where(flat, -np.inf, self.score(patches, method)))
        return np.concatenate(scores)
