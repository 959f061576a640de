"""What one view has learned of the good images, and the cues to a defect that it gives."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from texkit.base.parallel import imap
from texkit.base.types import Array
from texkit.features.banks import FilterBank
from texkit.learn.kmeans import nearest
from texkit.models.normal.clusters import Clusters, Places, squares
from texkit.models.normal.grids import Grid, smoothed
from texkit.models.normal.head import Head
from texkit.models.normal.views import Canvas, Piece, View

FIRST = 8  # exemplars that are added at once; each further round adds twice as many
BLOCK = 1 << 22  # pairs of a place and an exemplar that are compared at once


@dataclass(frozen=True)
class Cue:
    """One sign of a defect. It is 0 at a usual place."""

    by_head: bool  # the head's odds, rather than the distance from the clusters
    blur: float  # in places: the size of the defects that it suits
    weight: float


class _Judged(NamedTuple):
    """n places."""

    values: Array  # (n, 2): the distance from the clusters, and the head's odds
    keys: Array  # (n, d + 2): the whitened vector, and the position
    owners: Array  # (n,): their clusters


@dataclass
class Expert:
    view: View
    clusters: Clusters
    head: Head
    cues: tuple[Cue, ...]
    exemplars: Array  # (m, d + 2): the keys of the good places that were added later

    def signs(self, canvas: Canvas, bank: FilterBank, threads: bool = False) -> Grid:
        """(cues, rows, columns) values: the value of each cue at each place, not yet weighted."""

        def of_piece(piece: Piece) -> Array:
            return self._excused(self._judge(canvas.places(piece, bank)), self.exemplars)

        values = canvas.join((imap if threads else map)(of_piece, canvas.pieces))
        return Grid(self._blurred(values, canvas), canvas.step)

    def oddness(self, signs: Grid) -> Grid:
        weights = np.array([cue.weight for cue in self.cues], np.float32)
        return Grid(np.einsum("c,cyx->yx", weights, signs.values), signs.step)

    def corrected(self, canvas: Canvas, bank: FilterBank, limit: float) -> "Expert":
        """With exemplars from a good image: its oddest places, until none is over `limit`."""
        pieces = [self._judge(canvas.places(piece, bank)) for piece in canvas.pieces]
        grids = [canvas.join(field) for field in zip(*pieces, strict=True)]
        judged = _Judged(*(grid.reshape(-1, *grid.shape[2:]) for grid in grids))
        values, exemplars, count = self._excused(judged, self.exemplars), [self.exemplars], FIRST
        while True:
            signs = self._blurred(values.reshape(*canvas.shape, 2), canvas)
            oddness = self.oddness(Grid(signs, canvas.step)).values.ravel()
            if oddness.max() <= limit:
                return replace(self, exemplars=np.vstack(exemplars))
            blame = np.where(values.max(1) > 0, oddness, -np.inf)
            worst = np.argsort(-blame, kind="stable")[:count]
            exemplars.append(judged.keys[worst])
            values = np.minimum(values, self._excused(judged, exemplars[-1]))
            values[worst] = np.minimum(values[worst], 0)
            count *= 2

    def is_sound(self) -> bool:
        components, d = self.clusters.axes.shape
        return (
            self.clusters.is_sound()
            and self.head.is_sound()
            and len(self.head.weights) == components
            and self.exemplars.shape[1:] == (d + 2,)
            and 0 < self.view.scale < 16
            and len(self.cues) > 0
            and all(0 < cue.blur < 16 and cue.weight > 0 for cue in self.cues)
        )

    def _judge(self, places: Places) -> _Judged:
        located = self.clusters.locate(places)
        distances = self.clusters.distances(located.residuals, located.owners) - 1
        odds = self.head(places.vectors)
        # A whitened vector is about as long as the root of its number of components.
        reach = self.clusters.position * located.whitened.shape[1] ** 0.5
        keys = np.hstack([located.whitened, places.positions * reach])
        return _Judged(np.column_stack([distances, odds]), keys, located.owners)

    def _excused(self, judged: _Judged, exemplars: Array) -> Array:
        """The values, lowered as far as a place is nearer to an exemplar than to its cluster."""
        if not len(exemplars):
            return judged.values
        blocks = np.array_split(judged.keys, len(judged.keys) * len(exemplars) // BLOCK + 1)
        offsets = judged.keys - exemplars[np.hstack([nearest(keys, exemplars) for keys in blocks])]
        apart = squares(offsets[:, -2:]) / self.clusters.variances[judged.owners]
        # An exemplar has the usual noise in it, where a centre has none: hence the 1.
        gaps = self.clusters.distances(offsets[:, :-2], judged.owners) ** 2 + apart - 1
        factors = (gaps / ((judged.values[:, 0] + 1) ** 2 + 1e-9)).clip(0, 1)
        return np.minimum(judged.values, judged.values * factors[:, None])

    def _blurred(self, values: Array, canvas: Canvas) -> Array:
        values = values * canvas.cover[..., None]
        return np.stack([smoothed(values[..., int(cue.by_head)], cue.blur) for cue in self.cues])
