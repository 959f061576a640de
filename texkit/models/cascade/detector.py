"""The cascade that tk-train builds: the hierarchical search of §7.2.

Vote tables look at every window. A linear stage on finer features looks at the few that pass, and
regression moves the best onto their objects, where it looks again. The boxes that agree are
merged, and it and the trees have the last look.
"""

from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from texkit.base.types import Array, Size
from texkit.features.palette import is_palette
from texkit.geometry.maxima import covered, group, peaks
from texkit.geometry.warp import Mipmap, cut_each
from texkit.learn.svm import Linear
from texkit.models.cascade.regression import displaced, predict_moves
from texkit.models.cascade.trees import Trees
from texkit.models.cascade.votes import STRIDE, VoteTable
from texkit.models.cascade.window import Window
from texkit.scanning.model import Model, Sweep

BATCH = 256
SPARE = 48  # windows below the dense stage's bar that a photo may still send on
FEW = 8  # and the same for the later stages, for each shape of box
LAST_LOOK = -0.3  # the score that earns a merged box its last looks
VIEWS = (-1.0, 1.04, -0.96, 1.0)  # their zooms; the negative ones are mirrored, if that is allowed
FLOORS = (-0.7, -0.4)  # the fine scores that earn a box its first move, and its second
TREES_SAY = 0.6  # their share of the final score
HANDICAP = 0.5  # at most, for an unusual size; the margins of the two classes lie 2 apart
AGREE = 0.4  # the overlap from which two boxes are averaged
UPRIGHT = 20  # degrees; a box that is turned further is not clipped to the photo
CROWDING = 1.0  # of score, for a box that better ones cover entirely
SUPPORT = 0.25  # of score, for each e-fold of boxes that agree


@dataclass
class Detector(Model):
    kind = "detector"
    methods = ("cascade",)

    frame: Window
    aspects: tuple[float, ...]
    min_size: float
    sizes: tuple[float, float] | None  # the mean and spread of the log widths of the boxes it saw
    clip: bool  # whether boxes end at the edge of the photo, as those did
    mirror: bool
    dense: Linear
    bars: tuple[float, float]  # dense scores: to be considered at all, and to go on for certain
    fine: Linear
    moves: Array
    trees: Trees | None = None
    cutoff: float = 0.0
    label: str = ""

    @property
    def window(self) -> Size:  # type: ignore[override]
        return round(self.frame.box[0]), round(self.frame.box[1])

    @property
    def colour(self) -> bool:
        return self.frame.planes == 3

    @cached_property
    def sweep(self) -> Sweep:
        (w, h), (width, height) = self.frame.box, self.frame.patch
        level = (w / 2, h / 2), (width // 2, height // 2)
        return Sweep(*level, self.aspects, self.min_size, step=1.17, overhang=0.3)

    @cached_property
    def table(self) -> VoteTable:
        return VoteTable(self.dense, self.frame.cells, self.frame.dense_codes)

    def rescaled(self, factor: float) -> "Detector":
        """The same detector, for photos that are this many times as large."""
        scaled = copy(self)
        scaled.sweep = replace(self.sweep, min_size=self.min_size * factor)
        scaled.sizes = self.sizes and (self.sizes[0] + np.log(factor), self.sizes[1])
        return scaled

    def is_sound(self) -> bool:
        stages = (self.dense, self.frame.blank(dense=True)), (self.fine, self.frame.blank())
        return (
            all(stage.is_shaped_like(blank) for stage, blank in stages)
            and self.moves.shape == (5, len(self.fine.weights) + 1)
            and (self.frame.palette is None or is_palette(self.frame.palette))
            and (self.trees is None or self.trees.fit_inside(self.frame.patch))
        )

    def threshold(self, method: str) -> float:
        return self.cutoff

    def search(self, level: Array, method: str, weak: bool) -> Array:
        scores = self.table([plane[0] for plane in self.frame.level_codes(level[None])])
        return peaks(scores, self.bars[0], STRIDE, self.sweep.window)

    def shortlist(self, scores: Array) -> Array:
        return _best(scores, (scores > self.bars[1]).sum() + SPARE)

    def refine(self, photo: Mipmap, poses: Array) -> tuple[Array, Array]:
        """The fine stage: score, move what scores well, and score again."""
        scores, moved = self._look(photo, poses)
        for step, floor in enumerate(FLOORS):
            kept = self._promising(scores, floor)
            if step:  # by now, many have arrived at the same place
                kept = kept[np.unique(group(moved[kept], scores[kept], 0.8, 1.0)[0])]
            poses, scores = moved[kept], scores[kept]
            again, moved = self._look(photo, poses)
            scores += 0.7 * (again - scores)
        return poses, scores

    def _promising(self, scores: Array, floor: float) -> Array:
        return _best(scores, max((scores > floor).sum(), FEW * len(self.aspects)))

    def _look(self, photo: Mipmap, poses: Array) -> tuple[Array, Array]:
        """The fine scores; and the poses, corrected where they score enough to matter."""
        scores, moved = np.empty(len(poses)), poses.copy()
        for rows in _batches(len(poses)):
            features = self.frame.features(self.cut(photo, poses[rows]))
            scores[rows] = self.fine(*features)
            good = self._promising(scores[rows], FLOORS[0])
            moves = predict_moves(self.moves, features.values[good])
            moved[rows][good] = displaced(poses[rows][good], moves)
        return scores, moved

    def verify(
        self, photo: Mipmap, poses: Array, scores: Array, method: str
    ) -> tuple[Array, Array]:
        chosen = self.shortlist(scores + self.prior(poses))
        # An object shows at one angle only, so more angles need not send on as many more windows.
        chosen = chosen[: int(len(chosen) / max(len(np.unique(poses[:, 4])), 1) ** 0.4)]
        poses, scores = self.refine(photo, poses[chosen])
        scores += self.prior(poses)
        poses, scores, support = _consensus(self._clipped(poses, photo.size), scores)
        # Each look has its own noise, so the few boxes that are left get several.
        last = _best(scores, max((scores > LAST_LOOK).sum(), 3))
        views = [(1, 1, z if self.mirror else abs(z), abs(z), 1) for z in VIEWS]
        looks = np.concatenate([poses[last] * view for view in views])
        again = self.score_poses(photo, looks, method)
        again = again.reshape(len(views), -1).mean(0) + self.prior(poses[last])
        scores[last] += 0.6 * (again - scores[last])
        scores += SUPPORT * np.log(support)
        return poses, scores - CROWDING * covered(poses, scores)

    def _clipped(self, poses: Array, size: Size) -> Array:
        if not self.clip:
            return poses
        low = (poses[:, :2] - poses[:, 2:4] / 2).clip(0, np.array(size) - 1)
        high = (poses[:, :2] + poses[:, 2:4] / 2).clip(low + 1, size)
        clipped = np.column_stack([(low + high) / 2, high - low, poses[:, 4]])
        return np.where(abs(poses[:, 4:]) > UPRIGHT, poses, clipped)

    def prior(self, poses: Array) -> Array | float:
        """A handicap for boxes of unusual size: mild enough that a clear object overcomes it."""
        if self.sizes is None:
            return 0.0
        z = (np.log(poses[:, 2]) - self.sizes[0]) / self.sizes[1]
        return -np.minimum(0.12 * z * z, HANDICAP)

    def cut(self, photo: Mipmap, poses: Array) -> Array:
        return photo.cut(self.frame.framed(poses), self.frame.patch, self.frame.planes)

    def _with_trees(self, patches: Array, scores: Array) -> Array:
        return scores + TREES_SAY * (self.trees(patches) - scores) if self.trees else scores

    def _score_batches(self, batches: Iterable[Array]) -> Array:
        scores = (self._with_trees(p, self.fine(*self.frame.features(p))) for p in batches)
        return np.concatenate([np.zeros(0), *scores])

    def _patches(self, images: Array) -> Array:
        n, _, height, width = images.shape
        poses = self.frame.framed(np.tile([width / 2, height / 2, width, height, 0], (n, 1)))
        return cut_each(images, np.arange(n), poses, self.frame.patch)

    def score(self, images: Array, method: str) -> Array:
        patches = self._patches(images)
        return self._score_batches(patches[rows] for rows in _batches(len(patches)))

    def score_poses(self, photo: Mipmap, poses: Array, method: str) -> Array:
        return self._score_batches(self.cut(photo, poses[rows]) for rows in _batches(len(poses)))

    def evidence(self, image: Array, method: str) -> Array:
        """The fine stage's votes, each where it was cast."""
        features = self.frame.features(self._patches(image[None]))
        votes = self.frame.votes_by_pixel(self.fine, features)
        (height, width), (w, h) = image.shape[1:], self.frame.box
        ys, xs = (
            ((np.arange(n) + 0.5) / n * box + (side - box) / 2).clip(0, side - 1).astype(int)
            for n, box, side in ((height, h, len(votes)), (width, w, votes.shape[1]))
        )
        return votes[np.ix_(ys, xs)]


def _best(scores: Array, count: int) -> Array:
    return np.argsort(-scores, kind="stable")[:count]


def _batches(count: int) -> list[slice]:
    return [slice(start, start + BATCH) for start in range(0, count, BATCH)]


def _consensus(poses: Array, scores: Array) -> tuple[Array, Array, Array]:
    """Average the boxes that agree on an object, by their scores. Also gives their support."""
    leaders, overlap = group(poses, scores)
    weights = np.exp((scores - scores[leaders]) * 2) * (overlap > AGREE)
    kept, leaders = np.unique(leaders, return_inverse=True)
    support = np.bincount(leaders, weights)
    offsets = poses - poses[kept][leaders]
    offsets[:, 4] = (offsets[:, 4] + 180) % 360 - 180
    offsets[abs(offsets[:, 4]) > 45, 4] = 0
    shifts = np.column_stack([np.bincount(leaders, weights * d) / support for d in offsets.T])
    return poses[kept] + shifts, scores[kept], support
