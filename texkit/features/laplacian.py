"""Gaussian and Laplacian pyramids without the subsampling, so that every pixel is a location."""

from collections.abc import Sequence

import numpy as np

from texkit.base.types import Array


class Stack:
    """The pyramids of (planes, h, w) images laid one under another, each with a mirrored margin.

    A location is a flat index; a step down is `pitch`.
    """

    def __init__(self, images: Sequence[Array], scales: int) -> None:
        margin = 4 << scales
        self.pitch = max(image.shape[2] for image in images) + 2 * margin
        sheets, inside = [], []
        for image in images:
            padding = (margin, margin), (margin, self.pitch - margin - image.shape[2])
            sheets.append(np.pad(image, ((0, 0), *padding), "symmetric"))
            inside.append(np.pad(np.ones(image.shape[1:], bool), padding))
        self.inside = np.concatenate(inside).ravel()
        self.origin = margin * self.pitch + margin  # of the first image
        self.levels = [np.concatenate(sheets, 1).reshape(len(images[0]), -1).astype(np.float32)]
        for scale in range(scales):
            level = self.levels[-1]
            for step in 1 << scale, self.pitch << scale:
                sides = level[:, : -2 * step] + level[:, 2 * step :]
                level = level.copy()
                level[:, step:-step] = sides / 4 + level[:, step:-step] / 2
            self.levels.append(level)

    def band(self, scale: int) -> Array:
        """(planes, locations): one level of the Laplacian pyramid."""
        return self.levels[scale] - self.levels[scale + 1]

    def features(self, locations: Array, scale: int) -> Array:
        """(n, 2 + planes): the Laplacian, the slopes across and down, and any chroma."""
        level, step = self.levels[scale], 1 << scale
        centre = level[:, locations]
        left, right, up, down = (
            level[0, locations + d] for d in (-step, step, -step * self.pitch, step * self.pitch)
        )
        laplacian = centre[0] - (left + right + up + down) / 4
        return np.column_stack(
            [laplacian, (right - left) / 2, (down - up) / 2, *(centre[1:] - 128)]
        )
