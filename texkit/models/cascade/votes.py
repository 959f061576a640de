"""The dense stage: the Bernoulli vote of §5.2 with learned weights, at every window of a level.

A code's row of the table holds its vote in every cell of the window. So each pixel costs one
addition of a row, however many windows hold it (§6.3).
"""

import numpy as np

from texkit.base.jit import aligned, inline, kernel
from texkit.base.simd import full, load, shift_in, store
from texkit.base.types import Array, Size
from texkit.learn.svm import Linear

STRIDE = 2  # level pixels between windows: one cell
BLOCK = 8  # one pass over the level handles this many cells of the window, across and down
LANES = BLOCK * BLOCK


class VoteTable:
    """A dense stage in 16-bit integers."""

    def __init__(self, stage: Linear, cells: Size, sizes: list[int]) -> None:
        """`sizes` are the numbers of codes in each plane."""
        width, height = self.cells = cells
        parts = np.split(stage.votes, np.cumsum(sizes)[:-1] * width * height)
        parts = [part.reshape(height, width, -1) for part in parts]
        most = STRIDE**2 * sum(abs(part).max(2).sum() for part in parts)
        self.unit, self.bias = np.float32(max(most, 1e-9) / 30_000), np.float32(stage.bias)
        self.tables = [_blocks(np.rint(part / self.unit)) for part in parts]

    def shape(self, level: Size) -> Size:
        """How many windows fit across and down a level, whose outermost pixels have no code."""
        return (level[0] - 2) // STRIDE - self.cells[0] + 1, (level[1] - 2) // STRIDE - self.cells[
            1
        ] + 1

    def __call__(self, planes: list[Array]) -> Array:
        """The score of every window, given (h, w) planes of codes."""
        rows, columns = (n // STRIDE for n in planes[0].shape)
        top, left = (n * BLOCK for n in self.tables[0].shape[:2])
        sums = np.zeros((top + rows + BLOCK, left + columns), np.int16)
        for plane, table in zip(planes, self.tables, strict=True):
            _vote(plane, table, sums)
        valid = sums[top:, left:][: rows - self.cells[1] + 1, : columns - self.cells[0] + 1]
        return valid * self.unit + self.bias


def _blocks(votes: Array) -> Array:
    """(blocks down, blocks across, code, row, column); a block's columns run right to left."""
    height, width, size = votes.shape
    votes = np.pad(votes, ((0, -height % BLOCK), (0, -width % BLOCK), (0, 0)))
    blocks = votes.reshape(-1, BLOCK, votes.shape[1] // BLOCK, BLOCK, size)[:, :, :, ::-1]
    table = aligned((len(blocks), blocks.shape[2], size, BLOCK, BLOCK), np.int16)
    table[:] = blocks.transpose(0, 2, 4, 1, 3)
    return table


@inline
def _pair(table: Array, line: Array, x: int) -> Array:
    """The votes of the two pixels that a cell has on one line."""
    return load(table, line[2 * x] * LANES, LANES) + load(table, line[2 * x + 1] * LANES, LANES)


@kernel
def _vote(plane: Array, tables: Array, sums: Array) -> None:
    rows, columns = plane.shape[0] // STRIDE, plane.shape[1] // STRIDE
    down, across, pitch = tables.shape[0], tables.shape[1], sums.shape[1]
    for j in range(down):
        for i in range(across):
            table = tables[j, i]
            for x in range(columns):
                # Going down a column of cells, `open` holds the windows begun in the last 8 rows.
                open = full(0, np.int16, LANES)
                at = ((down - j - 1) * BLOCK + 1) * pitch + (across - i - 1) * BLOCK + 1 + x
                for y in range(rows + BLOCK - 1):
                    if y < rows:
                        open += _pair(table, plane[2 * y], x) + _pair(table, plane[2 * y + 1], x)
                    open, done = shift_in(open, BLOCK)
                    store(sums, at, load(sums, at, BLOCK) + done)
                    at += pitch
