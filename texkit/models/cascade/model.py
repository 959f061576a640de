"""The cascade: the hierarchical search of §7.2, for one class.

Vote tables score every window. A linear stage on finer features scores the few that pass, and box
regression fits the best to their objects. Boxes that agree are merged by voting, and the fine stage
and the trees score several views of each.
"""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np

from texkit.base.parallel import share
from texkit.base.types import Array, Size
from texkit.features.colour import is_grey
from texkit.features.palette import is_palette
from texkit.geometry.detections import Detections
from texkit.geometry.overlap import overlaps
from texkit.geometry.suppression import Suppression, vote
from texkit.geometry.warp import Mipmap, cut_each
from texkit.learn.svm import Linear
from texkit.models.cascade.regression import OFFSETS, displaced, predict_offsets
from texkit.models.cascade.settings import SizePrior, StageThresholds, Tuning
from texkit.models.cascade.trees import RankletTrees
from texkit.models.cascade.upgrade import from_version_1
from texkit.models.cascade.votes import STRIDE, VoteTable
from texkit.models.cascade.window import Window
from texkit.scanning.levels import Spacing, Sweep, tiles
from texkit.scanning.options import Options
from texkit.scanning.sheets import Windows, search_sheets
from texkit.scanning.sliding import WindowModel

BATCH = 256  # patches that are cut and scored together
SHARED = 64  # patches, from which another thread is worth waking


@dataclass(kw_only=True)
class Cascade(WindowModel):
    kind = "detector"
    methods = ("cascade",)

    frame: Window
    aspects: tuple[float, ...]  # of the boxes to look for, as height over width
    min_size: float  # the box width that a scan starts from
    size_prior: SizePrior | None  # None if it learned from crops, whose sizes mean nothing
    clip: bool  # whether boxes end at the edge of the photo, as the training boxes did
    mirror: bool  # whether a mirror image is the object too
    rotate: float = 0.0  # degrees either way, by which the training boxes were turned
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

    def usual_rotation(self) -> float:
        return self.rotate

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
        return self.detect_all([photo], options, threads)[0]

    def detect_all(
        self, photos: Sequence[Mipmap], options: Options, threads: bool
    ) -> list[Detections]:
        """Small photos go through each stage together, which spreads Python's cost over them."""
        found: list[Detections] = []
        options = replace(options, rotate=max(options.rotate, self.rotate))
        for grey, run in groupby(photos, lambda p: bool(self.grey) and is_grey(p.pixels)):
            model, batch = self.grey if grey and self.grey else self, Mipmap.batch(list(run))
            proposed = model.propose(batch, options, threads)
            kept = model.suppression(model.verify(batch, proposed, threads))
            found += model._shifted(kept).by_image(len(batch.sizes))
        return found

    def rescore(self, photo: Mipmap, found: Detections, method: str) -> Detections:
        if self.grey and is_grey(photo.pixels):
            return self.grey.rescore(photo, found, method)
        return self._shifted(super().rescore(photo, found, method))

    def _shifted(self, found: Detections) -> Detections:
        return found.but(scores=found.scores + self.score_shift)

    def propose(self, photo: Mipmap, options: Options, threads: bool) -> Detections:
        """The dense stage."""
        sweep, sizes = self.sweep, enumerate(photo.sizes.tolist())
        levels = (tile for image, size in sizes for tile in tiles(sweep, size, options, image))
        floor = self.stage_thresholds.candidate
        windows = Windows(
            self._score_windows, self.table.shape, STRIDE, sweep.window, sweep.box, floor
        )
        return search_sheets(windows, photo, levels, self.frame.planes, threads)

    def _score_windows(self, level: Array) -> Array:
        return self.table([plane[0] for plane in self.frame.level_codes(level[None])])

    def verify(self, photo: Mipmap, proposed: Detections, threads: bool) -> Detections:
        """All the stages after the dense one."""
        refined = self._penalised(
            self.refine(photo, self.shortlist(photo, self._penalised(proposed)), threads)
        )
        if self.clip:
            refined = refined.clipped(photo.sizes[refined.images])
        merged, support = self._vote(refined)
        rescored = self._rescore_views(photo, merged, threads)
        supported = rescored.but(scores=rescored.scores + self.tuning.support * np.log(support))
        return supported.but(scores=supported.scores - self._crowding_penalty(supported))

    def shortlist(self, photo: Mipmap, proposed: Detections) -> Detections:
        """The windows that pass the dense stage for certain, and a few spare ones, best first."""
        photos, most = len(photo.sizes), self.tuning.spare_windows
        spare = (photo.sizes.prod(1) // max(self.tuning.pixels_per_spare, 1)).clip(most // 4, most)
        certain = np.bincount(
            proposed.images, proposed.scores > self.stage_thresholds.certain, photos
        )
        counts = np.minimum(certain + spare, np.bincount(proposed.images, minlength=photos))
        if proposed.angles.any():
            # An object shows at one angle only, so more angles need not send on as many more.
            images = np.unique(proposed.images * 360 + proposed.angles % 360) // 360
            counts = (
                counts
                / np.bincount(images.astype(int), minlength=photos).clip(1)
                ** self.tuning.angle_thinning
            )
        return proposed[_leading(proposed, counts.astype(int))]

    def refine(self, photo: Mipmap, boxes: Detections, threads: bool = False) -> Detections:
        """The fine stage: score, regress the boxes that score well, and score them again."""
        fewest = self.tuning.fewest_regressed * len(self.aspects)
        regressed = self._score_and_regress(photo, boxes, fewest, threads)
        for step, floor in enumerate(self.tuning.regression_floors):
            boxes = regressed[_promising(regressed, floor, fewest)]
            if step:  # by now, many have arrived at the same place
                boxes = boxes[Suppression(self.tuning.duplicate_iou).groups(boxes).kept]
            regressed = self._score_and_regress(photo, boxes, fewest, threads)
            scores = _blend(boxes.scores, regressed.scores, self.tuning.regressed_weight)
            boxes, regressed = boxes.but(scores=scores), regressed.but(scores=scores)
        return boxes

    def _score_and_regress(
        self, photo: Mipmap, boxes: Detections, fewest: int, threads: bool
    ) -> Detections:
        """Each box's fine score where it is, and its corrected place if it scores well enough."""
        scores, offsets = np.empty(len(boxes)), np.empty((len(boxes), OFFSETS), np.float32)

        def score(rows: slice) -> None:
            features = self.frame.features(self.cut(photo, boxes[rows]))
            scores[rows] = self.fine(*features)
            offsets[rows] = predict_offsets(self.regression, features.values)

        _in_batches(score, len(boxes), threads)
        scored, reach = boxes.but(scores=scores), np.zeros((len(boxes), 1), np.float32)
        reach[_promising(scored, self.tuning.regression_floors[0], fewest)] = self.tuning.max_offset
        return displaced(scored, np.minimum(np.maximum(offsets, -reach), reach))

    def _vote(self, boxes: Detections) -> tuple[Detections, Array]:
        """Average the boxes that agree on an object. Also gives the weight behind each result."""
        groups = self.suppression.groups(boxes)
        shortfall = boxes.scores[groups.leaders] - boxes.scores
        weights = np.exp(-self.tuning.voting_decay * shortfall)
        weights *= groups.iou > self.tuning.voting_iou
        return vote(boxes, groups, weights), np.bincount(groups.leaders, weights)[groups.kept]

    def _rescore_views(self, photo: Mipmap, boxes: Detections, threads: bool) -> Detections:
        """Each view of an object has its own noise, so the few good boxes get several."""
        rows = _promising(boxes, self.tuning.views_floor, self.tuning.fewest_viewed)
        chosen, zooms = boxes[rows], self.tuning.views
        views = Detections.join(
            chosen.but(sizes=chosen.sizes * (zoom if self.mirror else abs(zoom), abs(zoom)))
            for zoom in zooms
        )
        mean = self.score_boxes(photo, views, "cascade", threads).reshape(len(zooms), -1).mean(0)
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

    def _score_patches(self, cut: Callable[[slice], Array], count: int, threads: bool) -> Array:
        """(count,): by the fine stage and the trees. `cut` gives the patches of some rows."""
        scores = np.empty(count)

        def score(rows: slice) -> None:
            scores[rows] = self.fine(*self.frame.features(patches := cut(rows)))
            if self.trees:
                scores[rows] = _blend(scores[rows], self.trees(patches), self.tuning.trees_weight)

        _in_batches(score, count, threads)
        return scores

    def _patches(self, images: Array) -> Array:
        n, _, height, width = images.shape
        boxes = self.frame.framed(Detections.whole((width, height), n))
        return cut_each(images, np.arange(n), boxes, self.frame.patch)

    def score(self, images: Array, method: str) -> Array:
        patches = self._patches(images)
        scores = self._score_patches(patches.__getitem__, len(patches), threads=False)
        if self.grey and (grey := np.array([is_grey(image) for image in images])).any():
            scores[grey] = self.grey.score(images[grey, :1], method)
        return scores + self.score_shift

    def score_boxes(
        self, photo: Mipmap, boxes: Detections, method: str, threads: bool = False
    ) -> Array:
        return self._score_patches(lambda rows: self.cut(photo, boxes[rows]), len(boxes), threads)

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


def _promising(boxes: Detections, floor: float, fewest: int) -> Array:
    """The rows above a floor, or the best few of an image that has fewer."""
    return _leading(boxes, np.maximum(np.bincount(boxes.images, boxes.scores > floor), fewest))


def _leading(boxes: Detections, counts: Array) -> Array:
    """The rows of the best so many on each image: image by image, and best first."""
    if len(counts) == 1:
        return np.argsort(-boxes.scores, kind="stable")[: int(counts[0])]
    order = np.lexsort((-boxes.scores, boxes.images))
    images = boxes.images[order]
    return order[np.arange(len(order)) - np.searchsorted(images, images) < counts[images]]


def _in_batches(work: Callable[[slice], None], count: int, threads: bool) -> None:
    size = min(BATCH, (count + 1) // 2) if threads and count >= SHARED else BATCH
    batches = [slice(start, start + size) for start in range(0, count, size)]
    if threads:
        share(work, batches)
    else:
        for rows in batches:
            work(rows)
