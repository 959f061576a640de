"""What the thesis's models share: an image's score is the mean over its parent vectors."""

from abc import abstractmethod
from dataclasses import KW_ONLY, astuple, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from texkit.base.errors import InputError
from texkit.base.types import Array, Size
from texkit.features.pyramid import Pyramids, Transform, tree_order
from texkit.geometry.detections import Detections
from texkit.geometry.peaks import Peaks, peaks
from texkit.geometry.suppression import Suppression
from texkit.scanning.sliding import SlidingModel

if TYPE_CHECKING:
    from texkit.geometry.warp import Mipmap

BATCH = 1 << 13  # vectors expanded at once: few enough to stay in cache


@dataclass(frozen=True)
class Shortlist:
    """Which of the windows that a search proposes are scored exactly."""

    pixels_each: int = 500  # of the photo, for each of them
    fewest: int = 64
    most: int = 16_000
    surplus: int = 4  # so many times as many of the best are considered,
    iou: float = 0.7  # and those that overlap a better one by more than this are dropped

    def __call__(self, proposed: Detections, pixels: int) -> Detections:
        count = min(pixels // self.pixels_each, len(proposed) // self.surplus)
        count = int(np.clip(count, self.fewest, self.most))
        return Suppression(self.iou)(proposed.best(self.surplus * count))[:count]


@dataclass
class PyramidModel(SlidingModel):
    transform: Transform
    _: KW_ONLY
    stride: int = 2  # between scanned windows, and between the vectors that stand for them
    shortlist: Shortlist = Shortlist()

    @classmethod
    def upgrade(cls, fields: dict[str, Any], version: int) -> None:
        super().upgrade(fields, version)
        if version < 2:
            fields["transform"] = Transform.completed(fields["transform"])
            fields["stride"] = 2
            fields["shortlist"] = {
                "pixels_each": 500, "fewest": 64, "most": 16_000, "surplus": 4, "iou": 0.7,
            }  # fmt: skip

    def is_sound(self) -> bool:
        return min(self.stride, *astuple(self.shortlist), *(self.window or ())) > 0

    @property
    def colour(self) -> bool:
        return self.transform.colour

    @abstractmethod
    def score_vectors(self, vectors: Array, method: str) -> Array:
        """(n,): what each of (n, components) parent vectors says."""

    def score(self, images: Array, method: str) -> Array:
        step = max(BATCH // (images.shape[2] * images.shape[3]), 1)
        parts = (self.transform(images[k : k + step]) for k in range(0, len(images), step))
        return np.concatenate([np.zeros(0), *(self.pool(part, method) for part in parts)])

    def score_pyramids(self, pyramids: Pyramids, method: str, name: str) -> Array:
        self.transform.require(pyramids.transform, name)
        if self.window and pyramids.size != self.window:
            sizes = ("{}x{}".format(*size) for size in (pyramids.size, self.window))
            raise InputError(
                "{}: made with size {}, but the model needs --size {}".format(name, *sizes)
            )
        return np.concatenate([self.pool(part, method) for part in pyramids.split(BATCH)])

    def pool(self, pyramids: Pyramids, method: str) -> Array:
        """Eq. 5.2: (images,), the mean score of each one's parent vectors."""
        return self.score_pixels(pyramids, tree_order(pyramids.size), method).mean(1)

    def score_pixels(self, pyramids: Pyramids, pixels: Array, method: str) -> Array:
        """(images, pixels): the scores of the parent vectors at (pixels, 2) y and x."""
        parts = pyramids.vector_runs(pixels)
        return np.hstack([self.score_vectors(v, method).reshape(len(pyramids), -1) for v in parts])

    def evidence(self, image: Array, method: str) -> Array:
        pyramids = self.transform(image[None])
        pixels, out = tree_order(pyramids.size), np.empty(image.shape[1:])
        out[tuple(pixels.T)] = self.score_pixels(pyramids, pixels, method)[0]
        return out - self.neutral(out, method)

    def neutral(self, scores: Array, method: str) -> float:
        """The score of a vector that speaks for neither side."""
        return float(scores.mean())

    def search(self, level: Array, method: str, weak: bool) -> Peaks:
        """§6.3: one pyramid and one vote per vector serve every window that holds it."""
        window = self.sweep.window
        pyramids = self.transform.shared()(level[None], window)
        pixels = tree_order(pyramids.size, self.stride)
        votes = self.cell_votes(pyramids, pixels, method)
        scores = _window_sums(votes, pixels, pyramids.size, window, self.stride)
        return peaks(scores, -np.inf, self.stride, window)

    def cell_votes(self, pyramids: Pyramids, pixels: Array, method: str) -> Array:
        """(pixels, cells): on one image, each pixel's vote for each cell that it might fall in."""
        return self.score_pixels(pyramids, pixels, method).T

    def verify(self, photo: "Mipmap", proposed: Detections, method: str) -> Detections:
        """Score the best windows exactly, each equalised by itself."""
        best = self.shortlist(proposed, photo.size[0] * photo.size[1])
        return super().verify(photo, best, method)


def _window_sums(votes: Array, pixels: Array, size: Size, window: Size, stride: int) -> Array:
    """(rows, columns): for every `stride`th window, the votes for the cells that they fall in."""
    grid = round(votes.shape[1] ** 0.5)
    integral = np.zeros((*(pixels.max(0) // stride + 2), grid * grid))
    integral[tuple(pixels.T // stride + 1)] = votes
    integral = integral.cumsum(0).cumsum(1)
    columns, rows = ((side - w) // stride + 1 for side, w in zip(size, window, strict=True))
    xs, ys = (np.linspace(0, w // stride, grid + 1).round().astype(int) for w in window)
    sums = np.zeros((rows, columns))
    for cell, (j, i) in enumerate(np.ndindex(grid, grid)):
        top, bottom, left, right = ys[j], ys[j + 1], xs[i], xs[i + 1]
        band = integral[bottom : bottom + rows, :, cell] - integral[top : top + rows, :, cell]
        sums += band[:, right : right + columns] - band[:, left : left + columns]
    return sums
