"""Where captions go, so that none covers another and none hides a small object."""

import math

import numpy as np

from texkit.base.types import Array, Size

CELLS = 5  # to the height of a caption, in the grid on which room is reckoned
HIDDEN = 0.5  # of an object: the most that a caption may cover, summed over the objects under it

Rectangle = tuple[float, float, float, float]  # left, top, right, bottom


class Room:
    """The room that is left on a photo. Placing a caption costs the same however many there are."""

    def __init__(self, size: Size, objects: list[Rectangle], line_height: float) -> None:
        self.size, self.cell = size, max(line_height / CELLS, 1)
        shape = math.ceil(size[1] / self.cell), math.ceil(size[0] / self.cell)
        self.taken = np.zeros(shape, bool)
        self.cost = np.zeros(shape, np.float32)  # the share of an object that each cell shows
        for rectangle in objects:
            under = self._cells(self.cost, rectangle)
            under += 1 / max(under.size, 1)

    def take(self, rectangle: Rectangle) -> None:
        self._cells(self.taken, rectangle)[:] = True

    def place(self, box: Rectangle, caption: Size) -> Rectangle | None:
        """Take the best place that touches the box: above it, if that hides nothing."""
        left, top, right, bottom = box
        width, height = caption
        rows = top - height, bottom, top, bottom - height
        corners = [(x, y) for y in rows for x in (left, right - width)]
        places = [
            self._inside(x, y, caption) for x, y in (*corners, (right, top), (left - width, top))
        ]
        costs = {
            place: round(float(self._cells(self.cost, place).sum()), 1)
            for place in places
            if not self._cells(self.taken, place).any()
        }
        best = min(costs, key=costs.__getitem__, default=None)
        if best is None or costs[best] > HIDDEN:
            return None
        self.take(best)
        return best

    def _inside(self, x: float, y: float, caption: Size) -> Rectangle:
        x = max(min(x, self.size[0] - caption[0]), 0)
        y = max(min(y, self.size[1] - caption[1]), 0)
        return x, y, x + caption[0], y + caption[1]

    def _cells(self, grid: Array, rectangle: Rectangle) -> Array:
        left, top, right, bottom = (max(edge / self.cell, 0) for edge in rectangle)
        return grid[int(top) : math.ceil(bottom), int(left) : math.ceil(right)]
