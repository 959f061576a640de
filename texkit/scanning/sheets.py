"""Searching many small levels in one pass, laid side by side on a sheet.

Most levels of a photo are tiny, and Python's cost for each would exceed that of searching it.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from texkit.base.parallel import share
from texkit.base.types import Array, Size
from texkit.geometry.detections import Detections
from texkit.geometry.peaks import peaks
from texkit.geometry.warp import Mipmap
from texkit.scanning.tiling import Tile, on_photo, turned

SIDE = 400  # of a sheet, which then stays in the processor's cache; larger tiles are searched alone


class Windows(NamedTuple):
    """How a dense stage scores a level."""

    score: Callable[[Array], Array]  # of (planes, h, w) pixels: a map of every `stride`th window
    shape: Callable[[Size], Size]  # of the map, for a level of a given size
    stride: int
    size: Size
    box: tuple[float, float]  # of the object in it
    floor: float  # the score that a peak must pass


def search_sheets(
    windows: Windows, photos: Mipmap, tiles: Iterable[Tile], planes: int, threads: bool
) -> Detections:
    """The peaks on all the tiles, as boxes, in the order of the tiles.

    A window's score must depend on its own pixels only. Then the packing changes nothing.
    """

    def search(group: list[Tile]) -> Detections:
        cut = photos.cut_ragged(Tile.boxes(group), [tile.size for tile in group], planes)
        views = [
            (tile, q, turned(p, q))
            for tile, p in zip(group, cut, strict=True)
            for q in tile.quarters
        ]
        found, owners = _search(windows, [level for _, _, level in views])
        return on_photo(found, [(tile, quarter) for tile, quarter, _ in views], owners, photos)

    groups = list(_groups(tiles))
    return Detections.join(share(search, groups) if threads else map(search, groups))


def _groups(tiles: Iterable[Tile]) -> Iterator[list[Tile]]:
    group, area = list[Tile](), 0
    for tile in tiles:
        own = tile.size[0] * tile.size[1] * len(tile.quarters)
        if group and (area + own > SIDE**2 or own > SIDE**2 / 2):
            yield group
            group, area = [], 0
        group.append(tile)
        area += own * (1 if own <= SIDE**2 / 2 else 2)
    if group:
        yield group


def _search(windows: Windows, levels: list[Array]) -> tuple[Detections, Array]:
    """The peaks, in the pixels of their own levels; and the number of the level that each is on."""
    stride, sizes = windows.stride, [level.shape[:0:-1] for level in levels]
    if len(levels) == 1:
        centres, scores = peaks(
            windows.score(np.ascontiguousarray(levels[0])), windows.floor, stride, windows.size
        )
        return Detections.of(centres, windows.box, scores=scores), np.zeros(len(scores), int)
    corners, (width, height) = _pack(sizes, stride)
    sheet = np.zeros((len(levels[0]), height, width), np.uint8)
    for level, (x, y), (w, h) in zip(levels, corners, sizes, strict=True):
        sheet[:, y : y + h, x : x + w] = level
    scores = windows.score(sheet)
    owners = np.full(scores.shape, -1, np.int16)
    for number, ((x, y), size) in enumerate(zip(corners, sizes, strict=True)):
        columns, rows = windows.shape(size)
        owners[y // stride : y // stride + rows, x // stride : x // stride + columns] = number
    np.putmask(scores, owners < 0, -np.inf)  # the windows that straddle two levels
    centres, heights = peaks(scores, windows.floor, stride, windows.size)
    x, y = ((centres - np.divide(windows.size, 2)) // stride).astype(int).T
    order = np.argsort(owners[y, x], kind="stable")
    numbers = owners[y, x][order]
    centres = centres[order] - np.array(corners)[numbers]
    return Detections.of(centres, windows.box, scores=heights[order]), numbers


def _pack(sizes: list[Size], stride: int) -> tuple[list[Size], Size]:
    """The corners of rectangles on shelves, tallest first, and the size of it all."""
    sizes = [(w + -w % stride, h + -h % stride) for w, h in sizes]
    width = max(max(w for w, _ in sizes), int(sum(w * h for w, h in sizes) ** 0.5 * 1.2))
    corners, shelves, height = [(0, 0)] * len(sizes), list[list[int]](), 0
    for number in sorted(range(len(sizes)), key=lambda k: -sizes[k][1]):
        w, h = sizes[number]
        for shelf in shelves:  # each is the corner of its free space
            if shelf[0] + w <= width:
                break
        else:
            shelves.append(shelf := [0, height])
            height += h
        corners[number] = shelf[0], shelf[1]
        shelf[0] += w
    return corners, (max(x for x, _ in shelves), height)
