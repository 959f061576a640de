"""What the thesis's models share: an image's score is the mean over its parent vectors."""

from abc import abstractmethod
from typing import TYPE_CHECKING

import numpy as np

from texkit.base.errors import InputError
from texkit.base.types import Array
from texkit.features.pyramid import Pyramids, Transform, tree_order
from texkit.geometry.detections import Detections
from texkit.geometry.peaks import Peaks, peaks
from texkit.geometry.suppression import Suppression
from texkit.scanning.sliding import SlidingModel

if TYPE_CHECKING:
    from texkit.geometry.warp import Mipmap

BATCH = 1 << 13  # vectors expanded at once: few enough to stay in cache
STRIDE = 2  # between scanned windows, and between the vectors that stand for them
PIXELS_PER_WINDOW = 500  # of the photo, for each window that is scored exactly
SHORTLIST = (64, 16_000)  # and the fewest and the most of those


class PyramidModel(SlidingModel):
    transform: Transform

    @property
    def colour(self) -> bool:
        return self.transform.colour

    @abstractmethod
    def score_vectors(self, vectors: Array, method: str) -> Array:
        """What each parent vector says."""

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
        """Eq. 5.2."""
        return self.score_pixels(pyramids, tree_order(pyramids.size), method).mean(1)

    def score_pixels(self, pyramids: Pyramids, pixels: Array, method: str) -> Array:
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
        pixels = tree_order(pyramids.size, STRIDE)
        votes = self.cell_votes(pyramids, pixels, method)
        grid = round(votes.shape[1] ** 0.5)
        sums = np.zeros((*(pixels.max(0) // STRIDE + 2), grid * grid))
        sums[tuple(pixels.T // STRIDE + 1)] = votes
        sums = sums.cumsum(0).cumsum(1)
        columns, rows = ((s - w) // STRIDE + 1 for s, w in zip(pyramids.size, window, strict=True))
        xs, ys = (np.linspace(0, w // STRIDE, grid + 1).round().astype(int) for w in window)
        scores = np.zeros((rows, columns))
        for cell, (j, i) in enumerate(np.ndindex(grid, grid)):
            band = sums[ys[j + 1] :, :, cell][:rows] - sums[ys[j] :, :, cell][:rows]
            scores += band[:, xs[i + 1] :][:, :columns] - band[:, xs[i] :][:, :columns]
        return peaks(scores, -np.inf, STRIDE, window)

    def cell_votes(self, pyramids: Pyramids, pixels: Array, method: str) -> Array:
        """Each pixel's vote, for each cell of the window that it might fall in."""
        return self.score_pixels(pyramids, pixels, method).T

    def verify(self, photo: "Mipmap", proposed: Detections, method: str) -> Detections:
        """Score the best windows exactly, each equalised by itself."""
        count = min(photo.size[0] * photo.size[1] // PIXELS_PER_WINDOW, len(proposed) // 4)
        count = int(np.clip(count, *SHORTLIST))
        distinct = Suppression(iou=0.7)(proposed.best(4 * count))
        return super().verify(photo, distinct[:count], method)
