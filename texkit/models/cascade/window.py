"""The detector's window: its shape, and the features of a patch cut to it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from texkit.base.types import Array, Size
from texkit.features.codes import CODES, SIGNS, codes
from texkit.features.energy import BANDS, CELL, oriented_energy
from texkit.features.palette import COLOURS, colour_codes
from texkit.geometry.warp import halve
from texkit.learn.svm import Linear


class Features(NamedTuple):
    """A row for each patch. The dense stage sees the first columns of `codes`."""

    codes: Array
    values: Array


@dataclass(frozen=True)
class Window:
    """A grid of cells with half a cell of border. A cell is 4 pixels of a patch, 2 of a level."""

    cells: Size
    box: tuple[float, float]  # the object, in patch pixels; with context around it, it is smaller
    palette: Array | None = None  # if colour is used

    @property
    def patch(self) -> Size:
        return CELL * (self.cells[0] + 1), CELL * (self.cells[1] + 1)

    @property
    def planes(self) -> int:
        return 1 if self.palette is None else 3

    @property
    def dense_codes(self) -> list[int]:
        """How many codes each plane of `level_codes` has."""
        return [CODES] if self.palette is None else [CODES, COLOURS]

    def framed(self, poses: Array) -> Array:
        """The poses of the patches that go with objects."""
        return poses * (1, 1, self.patch[0] / self.box[0], self.patch[1] / self.box[1], 1)

    def level_codes(self, levels: Array) -> list[Array]:
        """The planes of codes of (n, planes, h, w) levels, for their inner pixels."""
        planes = [codes(levels[:, 0])[:, :-2, :-2]]
        if self.palette is not None:
            planes.append(colour_codes(levels, self.palette)[:, 1:-1, 1:-1])
        return planes

    def features(self, patches: Array) -> Features:
        """Codes at a half and a quarter of the patch's scale; energy and chroma per cell."""
        half = halve(patches)
        quarter, level = halve(half), self.level_codes(half)
        planes = [*level, level[0] & SIGNS - 1, codes(quarter[:, 0])[:, :-2, :-2] & SIGNS - 1]
        values = [oriented_energy(patches[:, 0]), quarter[:, 1:]]
        rows = ([part.reshape(len(patches), -1) for part in parts] for parts in (planes, values))
        return Features(*map(np.hstack, rows))

    def _tables(self) -> list[tuple[Size, int, int]]:
        """For each plane of codes: its size, the pixels across that share a table, its codes."""
        w, h = self.cells
        dense = [((2 * w, 2 * h), 2, size) for size in self.dense_codes]
        return [*dense, ((2 * w, 2 * h), 1, SIGNS), ((w - 1, h - 1), 1, SIGNS)]

    def blank(self, dense: bool = False) -> Linear:
        """An untrained stage over all the features, or over those of the dense stage."""
        starts, total = [], 0
        for (w, h), shared, size in self._tables()[: -2 if dense else None]:
            y, x = np.mgrid[:h, :w] // shared
            starts.append(total + (y * (w // shared) + x).ravel() * size)
            total += w * h // shared**2 * size
        w, h = self.cells
        values = w * h * BANDS + (self.planes - 1) * (w + 1) * (h + 1)
        return Linear.blank(np.concatenate(starts), total, 0 if dense else values)

    def votes_by_pixel(self, stage: Linear, features: Features) -> Array:
        """One patch's score, spread over the pixels that earned it."""
        (w, h), out = self.cells, np.zeros(self.patch[::-1])
        votes, sizes = stage.votes[stage.starts + features.codes[0]], [t[0] for t in self._tables()]
        planes = np.split(votes, np.cumsum(np.prod(sizes, 1))[:-1])
        maps = [plane.reshape(size[::-1]) for plane, size in zip(planes, sizes, strict=True)]
        energy = features.values[0, : w * h * BANDS].reshape(h, w, BANDS)
        weights = stage.weights[: energy.size].reshape(h, w, BANDS)
        for part in *maps, ((energy - energy.mean()) * weights).sum(2):
            zoom = 2 if len(part) == 2 * h else CELL
            spread = np.kron(part, np.ones((zoom, zoom))) / zoom**2
            out += np.pad(spread, (len(out) - len(spread)) // 2)
        return out + (stage(*features)[0] - out.sum()) / out.size
