"""Searching a photo tile by tile, and bringing what is found back onto it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np

from texkit.base.parallel import imap
from texkit.base.types import Array, Size
from texkit.geometry.detections import Detections, turn
from texkit.geometry.warp import Mipmap


@dataclass(frozen=True)
class Tile:
    """A piece of one level of a photo."""

    centre: tuple[float, float]  # on the photo
    size: Size  # in pixels of the level
    scale: tuple[float, float]  # photo pixels to a level pixel, across and down
    angle: float = 0.0
    quarters: tuple[int, ...] = (0,)  # the further quarter turns at which it is searched

    def cut(self, photo: Mipmap, planes: int) -> Array:
        """Its (planes, h, w) pixels."""
        extent = self.size[0] * self.scale[0], self.size[1] * self.scale[1]
        return photo.cut(Detections.of(self.centre, extent, self.angle), self.size, planes)[0]


class _Searched(NamedTuple):
    tile: Tile
    quarter: int
    found: Detections  # in pixels of the turned tile


def search_tiles(
    search: Callable[[Array], Detections],
    photo: Mipmap,
    tiles: Iterable[Tile],
    planes: int,
    threads: bool,
) -> Detections:
    """Run `search` on the (planes, h, w) pixels of each tile.

    It gives upright boxes in those pixels. The result has those whose centres are on the photo.
    """

    def search_turns(tile: Tile) -> list[_Searched]:
        # A quarter turn only permutes a level's pixels, so four angles share one resampling.
        level = tile.cut(photo, planes)
        return [_Searched(tile, q, search(_turned(level, q))) for q in tile.quarters]

    searched = list(chain.from_iterable((imap if threads else map)(search_turns, tiles)))
    found = _on_photo([part for part in searched if len(part.found)])
    return found[((found.centres >= 0) & (found.centres <= photo.size)).all(1)]


def _turned(level: Array, quarter: int) -> Array:
    return np.ascontiguousarray(np.rot90(level, -quarter, (1, 2))) if quarter else level


def _on_photo(searched: list[_Searched]) -> Detections:
    """Tiles are many and small, so their boxes are moved all at once."""
    found = Detections.join(part.found for part in searched)
    if not searched:
        return found
    counts = [len(part.found) for part in searched]

    def for_each_box(values: list) -> Array:
        return np.array(values, float).repeat(counts, 0)

    origins = for_each_box([tile.centre for tile, _, _ in searched])
    scales = for_each_box([tile.scale for tile, _, _ in searched])
    angles = for_each_box([tile.angle + 90 * quarter for tile, quarter, _ in searched])
    extents = for_each_box([tile.size[:: -1 if q % 2 else 1] for tile, q, _ in searched])
    offsets = (found.centres - extents / 2) * scales
    centres = origins + turn(offsets, angles)
    return found.but(centres=centres, sizes=found.sizes * scales, angles=angles)
