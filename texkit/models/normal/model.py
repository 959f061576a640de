"""The model of good samples: heat maps, and from them verdicts, boxes and masks.

Heat is -1 at a place like the good ones, and 0 at the threshold. An image's score is minus its
highest heat: it is as odd as its oddest place.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from texkit.base.blas import one_thread
from texkit.base.types import Array, Size
from texkit.features.banks import FilterBank
from texkit.features.steerable import SteerableBank
from texkit.geometry.detections import Detections
from texkit.geometry.warp import Mipmap
from texkit.models.normal.experts import Expert
from texkit.models.normal.framing import Framing
from texkit.models.normal.grids import Grid
from texkit.models.normal.regions import Region, regions
from texkit.models.normal.verdict import Verdict
from texkit.models.normal.views import STRIDE, Canvas, View
from texkit.scanning.model import Model
from texkit.scanning.options import Options

CORRECTED = 0.7  # of the threshold: how odd a good image may stay once it has been added
# In pixels of a view. What raised an alarm will not fall on the places in the same way again.
SHIFTS = (0, 0), (3, 5), (6, 2), (1, 9), (10, 7), (12, 12)
AGREEMENT = 0.3  # the weight of the views' mean, against that of the oddest view


@dataclass(kw_only=True)
class NormalModel(Model):
    kind: ClassVar[str] = "normal-model"
    window: ClassVar[None] = None
    methods: ClassVar[tuple[str, ...]] = ("normal",)
    reports_accept: ClassVar[bool] = True

    framing: Framing
    experts: tuple[Expert, ...]
    verdict: Verdict
    filters: dict[str, Array]  # the learned bank's; empty if it has none
    agreement: float = AGREEMENT
    suspects: tuple[str, ...] = ()  # training images that look defective, the oddest first
    labels: tuple[str, ...] = ("defect",)

    @property
    def colour(self) -> bool:
        return self.framing.colour

    @cached_property
    def _learned(self) -> FilterBank:
        from texkit.features.resnet import ResNet

        return ResNet(self.filters)

    def bank(self, view: View) -> FilterBank:
        return self._learned if view.learned else SteerableBank()

    def is_sound(self) -> bool:
        probe = np.zeros((16, 16, 3) if self.colour else (16, 16), np.uint8)
        return (
            len(self.experts) > 0
            and self.framing.extent >= 1
            and self.framing.brightness > 0
            and self.verdict.is_sound()
            and all(expert.is_sound() for expert in self.experts)
            and all(
                len(expert.clusters.axes) == expert.view.components(self.bank(expert.view), probe)
                for expert in self.experts
            )
        )

    @one_thread()
    def oddness(self, photo: Mipmap, threads: bool = False) -> Grid:
        """0 at a usual place, and up to about 1 at the oddest place of a good image."""
        gain, grids = self.framing.gain(photo), []
        for expert in self.experts:
            canvas = Canvas(photo, self.framing, expert.view, gain)
            grids.append(expert.oddness(expert.signs(canvas, self.bank(expert.view), threads)))
        return combined(grids, self.agreement)

    def heat(self, photo: Mipmap, threads: bool = False) -> Grid:
        oddness = self.oddness(photo, threads)
        limit = self.verdict.limit(self.framing.area(photo.size))
        return oddness._replace(values=oddness.values / np.float32(limit) - 1)

    def regions(self, heat: Grid, size: Size, lowest: float = 0.0) -> list[Region]:
        scale = min(expert.view.scale for expert in self.experts) * self.framing.zoom(size)
        return regions(heat, size, STRIDE / scale, lowest)

    @property
    def most_heat(self) -> float:
        """That a good image may have: 0, unless it was calibrated on known defects."""
        return self.calibration.thresholds[0] if self.calibration else 0.0

    def threshold(self, method: str) -> float:
        return 0.0 - self.most_heat

    def box_thresholds(self, method: str) -> Array:
        # An image at the threshold is accepted, so has no box.
        return np.array([math.nextafter(self.most_heat, math.inf)])

    def score(self, images: Array, method: str) -> Array:
        return np.array([0.0 - self.heat(Mipmap(image)).values.max() for image in images])

    def evidence(self, image: Array, method: str) -> Array:
        """(h, w): the heat of each pixel."""
        photo = Mipmap(image)
        return self.heat(photo).pixels(photo.size)

    def detect(self, photo: Mipmap, options: Options, threads: bool) -> Detections:
        lowest = -math.inf if options.weak else self.most_heat
        if options.threshold is not None and not options.class_thresholds:
            lowest = options.threshold
        found = self.regions(self.heat(photo, threads), photo.size, lowest)
        corners = np.array([(region.left, region.top) for region in found]).reshape(-1, 2)
        sizes = np.array([region.mask.shape[::-1] for region in found]).reshape(-1, 2)
        boxes = Detections.from_corners(corners, corners + sizes, scores=[r.heat for r in found])
        wide = boxes.widths >= (options.min_size or 0)
        return boxes[wide & (boxes.widths <= (options.max_size or math.inf))]

    def rescore(self, photo: Mipmap, found: Detections, method: str) -> Detections:
        """Each box gets the highest heat within it."""
        heat, upright = self.heat(photo), found.upright()
        last = np.subtract(heat.values.shape[::-1], 1)
        low, high = (
            np.rint(corners / heat.step).astype(int).clip(0, last)
            for corners in (upright.low, upright.high)
        )
        scores = [
            heat.values[top : bottom + 1, left : right + 1].max()
            for (left, top), (right, bottom) in zip(low, high, strict=True)
        ]
        return found.but(scores=np.array(scores, float), classes=0 * found.classes).best()

    @one_thread()
    def corrected(self, photo: Mipmap) -> "NormalModel":
        """The model that also accepts this good image, and what resembles it. No heat rises."""
        limit = CORRECTED * self.verdict.limit(self.framing.area(photo.size))
        gain = self.framing.gain(photo)

        def correct(old: Expert) -> Expert:
            new, scale = old, old.view.scale * self.framing.zoom(photo.size)
            for shift in SHIFTS:
                x, y = np.minimum(np.divide(shift, scale), np.divide(photo.size, 8)).astype(int)
                shifted = Mipmap(photo.pixels[:, y:, x:])
                canvas = Canvas(shifted, self.framing, old.view, gain)
                new = new.corrected(canvas, self.bank(old.view), limit)
                if len(new.exemplars) == len(old.exemplars):  # this view raised no alarm
                    break
            return new

        experts = map(correct, self.experts)
        model = replace(self, experts=tuple(experts))
        model._learned = self._learned  # starting the filters again would cost more than the rest
        return model


def combined(grids: Sequence[Grid], agreement: float) -> Grid:
    """The views' oddness on the finest of their grids. One view is enough to raise an alarm."""
    finest = min(grids, key=lambda grid: grid.step)
    values = np.stack([grid.like(finest) for grid in grids])
    return finest._replace(values=agreement * values.mean(0) + (1 - agreement) * values.max(0))
