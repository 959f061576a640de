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

FIRST_EXEMPLARS = 8  # added at once; each further round adds twice as many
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
    gaps: Array  # (n,): the squared distance from the centre of the cluster

    def excuses(self, exemplars: Array) -> Array:
        """(n, 1) factors for the values: under 1 where an exemplar is nearer than the centre."""
        blocks = np.array_split(self.keys, len(self.keys) * len(exemplars) // BLOCK + 1)
        gaps = np.hstack([squares(keys - exemplars[nearest(keys, exemplars)]) for keys in blocks])
        return np.minimum(gaps / (self.gaps + 1e-9), 1)[:, None]


@dataclass
class Expert:
    view: View
    clusters: Clusters
    head: Head | None
    cues: tuple[Cue, ...]
    exemplars: Array  # (m, d + 2): the keys of the good places that were added later

    def signs(self, canvas: Canvas, bank: FilterBank, threads: bool = False) -> Grid:
        """(cues, rows, columns) values: the value of each cue at each place, not yet weighted."""

        def of_piece(piece: Piece) -> Array:
            return self._judge(canvas.places(piece, bank)).values

        values = canvas.join((imap if threads else map)(of_piece, canvas.pieces))
        return Grid(self._blurred(values), canvas.step)

    def oddness(self, signs: Grid) -> Grid:
        weights = np.array([cue.weight for cue in self.cues], np.float32)
        return Grid(np.einsum("c,cyx->yx", weights, signs.values), signs.step)

    def corrected(self, canvas: Canvas, bank: FilterBank, limit: float) -> "Expert":
        """With exemplars from a good image: its oddest places, until none is over `limit`."""
        pieces = [self._judge(canvas.places(piece, bank)) for piece in canvas.pieces]
        grids = [canvas.join(field) for field in zip(*pieces, strict=True)]
        judged = _Judged(*(grid.reshape(-1, *grid.shape[2:]) for grid in grids))
        values, exemplars, count = judged.values.copy(), [self.exemplars], FIRST_EXEMPLARS
        while True:
            signs = self._blurred(values.reshape(*canvas.shape, 2))
            oddness = self.oddness(Grid(signs, canvas.step)).values.ravel()
            if oddness.max() <= limit:
                return replace(self, exemplars=np.vstack(exemplars))
            blame = np.where(values.max(1) > 0, oddness, -np.inf)
            worst = np.argsort(-blame, kind="stable")[:count]
            exemplars.append(judged.keys[worst])
            values = np.minimum(values, judged.values * judged.excuses(exemplars[-1]))
            values[worst] = np.minimum(values[worst], 0)
            count *= 2

    def is_sound(self) -> bool:
        components, d = self.clusters.axes.shape
        head = self.head
        return (
            self.clusters.is_sound()
            and (head is None or (head.is_sound() and len(head.weights) == components))
            and self.exemplars.shape[1:] == (d + 2,)
            and 0 < self.view.scale < 16
            and len(self.cues) > 0
            and all(0 < cue.blur < 16 and cue.weight > 0 for cue in self.cues)
        )

    def _judge(self, places: Places) -> _Judged:
        located = self.clusters.locate(places)
        distances = self.clusters.distances(located) - 1
        odds = self.head(places.vectors) if self.head else np.zeros_like(distances)
        # A whitened vector is about as long as the root of its number of components.
        reach = self.clusters.position * located.whitened.shape[1] ** 0.5
        keys = np.hstack([located.whitened, places.positions * reach])
        judged = _Judged(np.column_stack([distances, odds]), keys, squares(located.residuals))
        if len(self.exemplars):
            np.minimum(judged.values, judged.values * judged.excuses(self.exemplars), judged.values)
        return judged

    def _blurred(self, values: Array) -> Array:
        return np.stack([smoothed(values[..., int(cue.by_head)], cue.blur) for cue in self.cues])
