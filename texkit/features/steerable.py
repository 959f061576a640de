"""The steerable pyramid (§3.2.1) as a filter bank: the energy of each band, cell by cell."""

import numpy as np

from texkit.base.types import Array
from texkit.features import filters
from texkit.features.banks import FilterBank, Level
from texkit.features.colour import to_planes

ORIENTATIONS = 6
CELLS = (8, 8, 8, 16)  # pixels of the image to a cell, at each scale of the pyramid
NOISE = 4.0  # added to an energy, so that the log of a flat place is not all rounding error
BYTES_PER_UNIT = 16  # brings mean brightness and colour to the spread of a log energy


class SteerableBank(FilterBank):
    """Two levels. At stride 8: the log energy of the high-pass band and of six orientations at
    three scales, then the mean of each colour plane. At stride 16: the six of the fourth scale.
    """

    def levels(self, image: Array) -> list[Level]:
        """Place (i, j) of a level is centred on the pixel (i, j) * stride."""
        planes = to_planes(image[None], image.ndim == 3)[0].astype(np.float32)
        taps = filters.steerable(ORIENTATIONS)

        energies = [_log_energy(filters.correlate(planes[:1], taps.high)[0], CELLS[0])]
        low = filters.correlate(planes[:1], taps.first_low)[0]
        for scale, cell in enumerate(CELLS):
            if scale:
                low = filters.correlate(low, taps.low, step=2)[0]
            energies.append(_log_energy(filters.correlate(low, taps.bands)[0], cell >> scale))

        means = _cells(_halves(planes, CELLS[0]).sum(2), CELLS[0] // 2) / BYTES_PER_UNIT
        fine, coarse = np.concatenate([*energies[:-1], means]), energies[-1]
        return [Level(fine.transpose(1, 2, 0), 8), Level(coarse.transpose(1, 2, 0), 16)]


def _log_energy(bands: Array, cell: int) -> Array:
    """Of (bands, h, w) coefficients: (bands, h / cell, w / cell)."""
    rows = _halves(bands, cell)
    return np.log(_cells(np.einsum("bykx,bykx->byx", rows, rows), cell // 2) + NOISE)


def _halves(planes: Array, cell: int) -> Array:
    """(planes, h, w) as (planes, halves of cells, their rows, w), filled up to whole cells.

    The responses are mirrored for that. Mirroring the image would make up new orientations.
    """
    below, beside = (-side % cell for side in planes.shape[1:])
    if below or beside:
        planes = np.pad(planes, ((0, 0), (0, below), (0, beside)), "symmetric")
    return planes.reshape(len(planes), -1, cell // 2, planes.shape[2])


def _cells(sums: Array, half: int) -> Array:
    """The mean in each cell, given (planes, rows, w) sums that are half a cell tall.

    Cells overlap, with weights 1 3 3 1 on their halves, so no defect falls between two.
    """
    halves = sum(sums[..., start::half] for start in range(half))
    padded = np.pad(halves, ((0, 0), (2, 0), (2, 0)), "symmetric")
    down = padded[:, :-3:2] + padded[:, 3::2] + 3 * (padded[:, 1:-2:2] + padded[:, 2:-1:2])
    across = down[..., :-3:2] + down[..., 3::2] + 3 * (down[..., 1:-2:2] + down[..., 2:-1:2])
    return across / (8 * half) ** 2
