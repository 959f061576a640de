"""The detector's window: its shape, and the features of a patch cut to it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from texkit.base.types import Array, Size
from texkit.features.codes import CODES, SIGNS, codes
from texkit.features.energy import BANDS, CELL, oriented_energy
from texkit.features.palette import COLOURS, colour_codes
from texkit.geometry.detections import Detections
from texkit.geometry.warp import halve
from texkit.learn.svm import Linear


class Features(NamedTuple):
    """A row for each patch. The dense stage sees the first columns of `codes`."""

    codes: Array  # (n, pixels): each picks a vote from its table
    values: Array  # (n, d) bytes: each is multiplied by its weight


class Tables(NamedTuple):
    """The vote tables of one plane of codes."""

    size: Size  # of the plane
    shared: int  # the pixels across and down that share a table
    codes: int  # in each table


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

    def is_sound(self) -> bool:
        return min(self.cells) >= 2 and max(self.cells) <= 1024 and min(self.box) >= 1

    def framed(self, objects: Detections) -> Detections:
        """The boxes of the patches that go with objects."""
        return objects.but(sizes=objects.sizes * np.divide(self.patch, self.box))

    def level_codes(self, levels: Array) -> list[Array]:
        """The planes of codes of (n, planes, h, w) levels, for their inner pixels."""
        planes = [codes(levels[:, 0])[:, :-2, :-2]]
        if self.palette is not None:
            planes.append(colour_codes(levels, self.palette)[:, 1:-1, 1:-1])
        return planes

    def features(self, patches: Array) -> Features:
        """Of (n, planes, h, w) patches. The codes come in the order of `_tables`."""
        half = halve(patches)
        quarter = halve(half)
        dense = self.level_codes(half)
        signs = dense[0] & (SIGNS - 1)
        coarse_signs = codes(quarter[:, 0])[:, :-2, :-2] & (SIGNS - 1)
        energy, chroma = oriented_energy(patches[:, 0]), quarter[:, 1:]
        return Features(_side_by_side(*dense, signs, coarse_signs), _side_by_side(energy, chroma))

    def _tables(self, dense: bool = False) -> list[Tables]:
        w, h = self.cells
        by_cell = [Tables((2 * w, 2 * h), 2, count) for count in self.dense_codes]
        by_pixel = [Tables((2 * w, 2 * h), 1, SIGNS), Tables((w - 1, h - 1), 1, SIGNS)]
        return by_cell if dense else by_cell + by_pixel

    def blank(self, dense: bool = False) -> Linear:
        """An untrained stage over all the features, or over those of the dense stage."""
        starts, total = [], 0
        for (w, h), shared, count in self._tables(dense):
            y, x = np.mgrid[:h, :w] // shared
            starts.append(total + (y * (w // shared) + x).ravel() * count)
            total += w * h // shared**2 * count
        w, h = self.cells
        values = w * h * BANDS + (self.planes - 1) * (w + 1) * (h + 1)
        return Linear.blank(np.concatenate(starts), total, 0 if dense else values)

    def votes_by_pixel(self, stage: Linear, features: Features) -> Array:
        """One patch's score, spread over the pixels that earned it."""
        (w, h), out = self.cells, np.zeros(self.patch[::-1])
        votes = stage.votes[stage.starts + features.codes[0]]
        sizes = [tables.size for tables in self._tables()]
        planes = np.split(votes, np.cumsum(np.prod(sizes, 1))[:-1])
        maps = [plane.reshape(size[::-1]) for plane, size in zip(planes, sizes, strict=True)]
        energy = features.values[0, : w * h * BANDS].reshape(h, w, BANDS)
        weights = stage.weights[: energy.size].reshape(h, w, BANDS)
        for part in *maps, ((energy - energy.mean()) * weights).sum(2):
            zoom = 2 if len(part) == 2 * h else CELL
            spread = np.kron(part, np.ones((zoom, zoom))) / zoom**2
            out += np.pad(spread, (len(out) - len(spread)) // 2)
        return out + (stage(*features)[0] - out.sum()) / out.size


def _side_by_side(*parts: Array) -> Array:
    return np.concatenate([part.reshape(len(part), -1) for part in parts], 1)
