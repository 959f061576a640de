"""Searching a photo tile by tile, and bringing what is found back onto it."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from texkit.base.parallel import share
from texkit.base.types import Array, Size
from texkit.geometry.detections import Detections, turn
from texkit.geometry.warp import Mipmap


class Tile(NamedTuple):
    """A piece of one level of a photo."""

    centre: tuple[float, float]  # on the photo
    size: Size  # in pixels of the level
    scale: tuple[float, float]  # photo pixels to a level pixel, across and down
    angle: float = 0.0
    quarters: tuple[int, ...] = (0,)  # the further quarter turns at which it is searched
    image: int = 0  # which of a batch of photos it is on

    @staticmethod
    def boxes(tiles: Sequence["Tile"]) -> Detections:
        """What they cover of their photos."""
        centres, sizes, scales, angles, _, images = zip(*tiles, strict=True)
        boxes = Detections.of(centres, np.multiply(sizes, scales), angles)
        return boxes.but(images=np.array(images))

    def cut(self, photo: Mipmap, planes: int) -> Array:
        """Its (planes, h, w) pixels."""
        return photo.cut(Tile.boxes([self]), self.size, planes)[0]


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

    def search_turns(tile: Tile) -> list[Detections]:
        level = tile.cut(photo, planes)
        return [search(np.ascontiguousarray(turned(level, q))) for q in tile.quarters]

    if not (tiles := list(tiles)):
        return Detections.none()
    found = list(
        chain.from_iterable(share(search_turns, tiles) if threads else map(search_turns, tiles))
    )
    owners = np.arange(len(found)).repeat([len(own) for own in found])
    views = [(tile, quarter) for tile in tiles for quarter in tile.quarters]
    return on_photo(Detections.join(found), views, owners, photo)


def turned(level: Array, quarter: int) -> Array:
    """A quarter turn only permutes a level's pixels, so four angles share one resampling."""
    return np.rot90(level, -quarter, (1, 2)) if quarter else level


def on_photo(
    found: Detections, views: list[tuple[Tile, int]], owners: Array, photo: Mipmap
) -> Detections:
    """Boxes in the pixels of turned tiles, as those of them whose centres are on their photos.

    `views` are tiles with their quarter turns, and `owners` says which each box is in.
    """

    def for_each_box(values: list) -> Array:
        return np.array(values)[owners]

    origins = for_each_box([tile.centre for tile, _ in views])
    scales = for_each_box([tile.scale for tile, _ in views])
    angles = for_each_box([tile.angle + 90.0 * quarter for tile, quarter in views])
    extents = for_each_box([tile.size[:: -1 if quarter % 2 else 1] for tile, quarter in views])
    images = for_each_box([tile.image for tile, _ in views])
    centres = origins + turn((found.centres - extents / 2) * scales, angles)
    inside = (centres >= 0) & (centres <= photo.sizes[images])
    found = found.but(centres=centres, sizes=found.sizes * scales, angles=angles, images=images)
    return found[inside[:, 0] & inside[:, 1]]
