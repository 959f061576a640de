"""The cascade: the hierarchical search of §7.2, for one class.

Vote tables score every window. A linear stage on finer features scores the few that pass, and box
regression fits the best to their objects. Boxes that agree are merged by voting, and the fine stage
and the trees score several views of each.
"""

from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from texkit.base.types import Array, Size
from texkit.features.colour import is_grey
from texkit.features.palette import is_palette
from texkit.geometry.detections import Detections
from texkit.geometry.overlap import overlaps
from texkit.geometry.peaks import Peaks, peaks
from texkit.geometry.suppression import Suppression, vote
from texkit.geometry.warp import Mipmap, cut_each
from texkit.learn.svm import Linear
from texkit.models.cascade.regression import OFFSETS, displaced, predict_offsets
from texkit.models.cascade.settings import SizePrior, StageThresholds, Tuning
from texkit.models.cascade.trees import RankletTrees
from texkit.models.cascade.upgrade import from_version_1
from texkit.models.cascade.votes import STRIDE, VoteTable
from texkit.models.cascade.window import Window
from texkit.scanning.levels import Spacing, Sweep
from texkit.scanning.options import Options
from texkit.scanning.sliding import SlidingModel

BATCH = 256  # patches that are cut and scored together


@dataclass(kw_only=True)
class Cascade(SlidingModel):
    kind = "detector"
    methods = ("cascade",)

    frame: Window
    aspects: tuple[float, ...]  # of the boxes to look for, as height over width
    min_size: float  # the box width that a scan starts from
    size_prior: SizePrior | None  # None if it learned from crops, whose sizes mean nothing
    clip: bool  # whether boxes end at the edge of the photo, as the training boxes did
    mirror: bool  # whether a mirror image is the object too
    dense: Linear
    stage_thresholds: StageThresholds
    fine: Linear
    regression: Array  # (OFFSETS, values + 1)
    trees: RankletTrees | None = None
    grey: "Cascade | None" = None  # beside a cascade in colour, one for photos that have none
    score_shift: float = 0.0  # which brings the scores of such a one into line with the other's
    brightens_crops: bool = True  # as those that it learned from were
    tuning: Tuning = Tuning()
    spacing: Spacing = Spacing(size_step=1.17, overhang=0.3)

    @classmethod
    def upgrade(cls, fields: dict[str, Any], version: int) -> None:
        super().upgrade(fields, version)
        if version < 2:
            from_version_1(fields)

    def is_sound(self) -> bool:
        if not (self.frame.is_sound() and min(self.min_size, *self.aspects) > 0):
            return False
        return (
            self.dense.is_shaped_like(self.frame.blank(dense=True))
            and self.fine.is_shaped_like(self.frame.blank())
            and self.regression.shape == (OFFSETS, len(self.fine.weights) + 1)
            and (self.size_prior is None or self.size_prior.spread > 0)
            and (self.frame.palette is None or is_palette(self.frame.palette))
            and (self.grey is None or (not self.grey.colour and self.grey.is_sound()))
            and (self.trees is None or self.trees.fit_inside(self.frame.patch))
        )

    @property
    def window(self) -> Size:
        return round(self.frame.box[0]), round(self.frame.box[1])

    @property
    def colour(self) -> bool:
        return self.frame.planes == 3

    def brightens_whole_images(self) -> bool:
        return self.brightens_crops

    @cached_property
    def sweep(self) -> Sweep:
        """Levels have half the resolution of patches."""
        (w, h), (width, height) = self.frame.box, self.frame.patch
        box, window = (w / 2, h / 2), (width // 2, height // 2)
        return Sweep(box, window, self.aspects, self.min_size, self.spacing)

    @cached_property
    def table(self) -> VoteTable:
        return VoteTable(self.dense, self.frame.cells, self.frame.dense_codes)

    def rescaled(self, factor: float) -> "Cascade":
        """The same detector, for photos that are this many times as large."""
        scaled = copy(self)  # which keeps the vote table
        scaled.sweep = replace(self.sweep, min_size=self.min_size * factor)
        if prior := self.size_prior:
            scaled.size_prior = replace(prior, mean=prior.mean + np.log(factor))
        return scaled

    def detect(self, photo: Mipmap, options: Options, threads: bool) -> Detections:
        if self.grey and is_grey(photo.pixels):
            return self.grey.detect(photo, options, threads)
        return self._shifted(super().detect(photo, options, threads))

    def rescore(self, photo: Mipmap, found: Detections, method: str) -> Detections:
        if self.grey and is_grey(photo.pixels):
            return self.grey.rescore(photo, found, method)
        return self._shifted(super().rescore(photo, found, method))

    def _shifted(self, found: Detections) -> Detections:
        return found.but(scores=found.scores + self.score_shift)

    def search(self, level: Array, method: str, weak: bool) -> Peaks:
        """The dense stage."""
        scores = self.table([plane[0] for plane in self.frame.level_codes(level[None])])
        return peaks(scores, self.stage_thresholds.candidate, STRIDE, self.sweep.window)

    def verify(self, photo: Mipmap, proposed: Detections, method: str) -> Detections:
        """All the stages after the dense one."""
        shortlist = self.shortlist(self._penalised(proposed))
        # An object shows at one angle only, so more angles need not send on as many more windows.
        angles = max(len(np.unique(proposed.angles)), 1)
        shortlist = shortlist[: int(len(shortlist) / angles**self.tuning.angle_thinning)]
        refined = self._penalised(self.refine(photo, shortlist))
        merged, support = self._vote(refined.clipped(photo.size) if self.clip else refined)
        rescored = self._rescore_views(photo, merged, method)
        supported = rescored.but(scores=rescored.scores + self.tuning.support * np.log(support))
        return supported.but(scores=supported.scores - self._crowding_penalty(supported))

    def shortlist(self, proposed: Detections) -> Detections:
        """The windows that pass the dense stage for certain, and a few spare ones, best first."""
        certain = _above(proposed.scores, self.stage_thresholds.certain)
        return proposed.best(certain + self.tuning.spare_windows)

    def refine(self, photo: Mipmap, boxes: Detections) -> Detections:
        """The fine stage: score, regress the boxes that score well, and score them again."""
        regressed = self._score_and_regress(photo, boxes)
        for step, floor in enumerate(self.tuning.regression_floors):
            boxes = regressed[self._promising(regressed.scores, floor)]
            if step:  # by now, many have arrived at the same place
                boxes = boxes[Suppression(self.tuning.duplicate_iou).groups(boxes).kept]
            regressed = self._score_and_regress(photo, boxes)
            scores = _blend(boxes.scores, regressed.scores, self.tuning.regressed_weight)
            boxes, regressed = boxes.but(scores=scores), regressed.but(scores=scores)
        return boxes

    def _promising(self, scores: Array, floor: float) -> Array:
        fewest = self.tuning.fewest_regressed * len(self.aspects)
        return _best(scores, max(_above(scores, floor), fewest))

    def _score_and_regress(self, photo: Mipmap, boxes: Detections) -> Detections:
        """Each box's fine score where it is, and its corrected place if it scores well enough."""
        scores, offsets = np.empty(len(boxes)), np.zeros((len(boxes), OFFSETS), np.float32)
        for rows in _batches(len(boxes)):
            features = self.frame.features(self.cut(photo, boxes[rows]))
            scores[rows] = self.fine(*features)
            good = self._promising(scores[rows], self.tuning.regression_floors[0])
            predicted = predict_offsets(self.regression, features.values[good])
            offsets[rows][good] = predicted.clip(-self.tuning.max_offset, self.tuning.max_offset)
        return displaced(boxes, offsets).but(scores=scores)

    def _vote(self, boxes: Detections) -> tuple[Detections, Array]:
        """Average the boxes that agree on an object. Also gives the weight behind each result."""
        groups = self.suppression.groups(boxes)
        shortfall = boxes.scores[groups.leaders] - boxes.scores
        weights = np.exp(-self.tuning.voting_decay * shortfall)
        weights *= groups.iou > self.tuning.voting_iou
        return vote(boxes, groups, weights), np.bincount(groups.leaders, weights)[groups.kept]

    def _rescore_views(self, photo: Mipmap, boxes: Detections, method: str) -> Detections:
        """Each view of an object has its own noise, so the few good boxes get several."""
        good = _above(boxes.scores, self.tuning.views_floor)
        rows = _best(boxes.scores, max(good, self.tuning.fewest_viewed))
        chosen, zooms = boxes[rows], self.tuning.views
        views = Detections.join(
            chosen.but(sizes=chosen.sizes * (zoom if self.mirror else abs(zoom), abs(zoom)))
            for zoom in zooms
        )
        mean = self.score_boxes(photo, views, method).reshape(len(zooms), -1).mean(0)
        viewed, scores = self._penalised(chosen.but(scores=mean)), boxes.scores.copy()
        scores[rows] = _blend(chosen.scores, viewed.scores, self.tuning.views_weight)
        return boxes.but(scores=scores)

    def _penalised(self, boxes: Detections) -> Detections:
        """Less a penalty for an unusual size, mild enough that a clear object overcomes it."""
        if self.size_prior is None:
            return boxes
        z = (np.log(boxes.widths) - self.size_prior.mean) / self.size_prior.spread
        penalty = np.minimum(self.tuning.size_penalty * z * z, self.tuning.max_size_penalty)
        return boxes.but(scores=boxes.scores - penalty)

    def _crowding_penalty(self, boxes: Detections) -> Array:
        """(n,): for the share of each box that lies under clear objects with better scores."""
        clear = boxes[boxes.scores > self.tuning.clear_score]
        pairs = overlaps(boxes, clear)
        under = boxes.scores[pairs.first] < clear.scores[pairs.second]
        covered = np.bincount(pairs.first, pairs.of_first * under, len(boxes))
        return self.tuning.crowding_penalty * np.minimum(covered, 1)

    def cut(self, photo: Mipmap, boxes: Detections) -> Array:
        """(n, planes, h, w): the patch of each object."""
        return photo.cut(self.frame.framed(boxes), self.frame.patch, self.frame.planes)

    def _score_patches(self, batches: Iterable[Array]) -> Array:
        parts = [np.zeros(0)]
        for patches in batches:
            parts.append(self.fine(*self.frame.features(patches)))
            if self.trees:
                parts[-1] = _blend(parts[-1], self.trees(patches), self.tuning.trees_weight)
        return np.concatenate(parts)

    def _patches(self, images: Array) -> Array:
        n, _, height, width = images.shape
        boxes = self.frame.framed(Detections.whole((width, height), n))
        return cut_each(images, np.arange(n), boxes, self.frame.patch)

    def score(self, images: Array, method: str) -> Array:
        patches = self._patches(images)
        scores = self._score_patches(patches[rows] for rows in _batches(len(patches)))
        if self.grey and (grey := np.array([is_grey(image) for image in images])).any():
            scores[grey] = self.grey.score(images[grey, :1], method)
        return scores + self.score_shift

    def score_boxes(self, photo: Mipmap, boxes: Detections, method: str) -> Array:
        return self._score_patches(self.cut(photo, boxes[rows]) for rows in _batches(len(boxes)))

    def evidence(self, image: Array, method: str) -> Array:
        """The fine stage's votes, each where it was cast."""
        features = self.frame.features(self._patches(image[None]))
        votes = self.frame.votes_by_pixel(self.fine, features)

        def on_patch(pixels: int, box: float, patch: int) -> Array:
            places = (np.arange(pixels) + 0.5) / pixels * box + (patch - box) / 2
            return places.clip(0, patch - 1).astype(int)

        xs, ys = map(on_patch, image.shape[:0:-1], self.frame.box, self.frame.patch)
        return votes[np.ix_(ys, xs)]


def _blend(old: Array, new: Array, weight: float) -> Array:
    return old + weight * (new - old)


def _above(scores: Array, floor: float) -> int:
    return int(np.count_nonzero(scores > floor))


def _best(scores: Array, count: int) -> Array:
    return np.argsort(-scores, kind="stable")[:count]


def _batches(count: int) -> list[slice]:
    return [slice(start, start + BATCH) for start in range(0, count, BATCH)]
