"""What one view has learned of the good images, and the cues to a defect that it gives."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from texkit.base.parallel import imap
from texkit.base.types import Array
from texkit.features.banks import FilterBank
from texkit.learn.kmeans import nearest
from texkit.models.normal.clusters import Clusters, Located, Places, squares
from texkit.models.normal.grids import Grid, smoothed
from texkit.models.normal.head import Head
from texkit.models.normal.views import STRIDE, Canvas, Piece, View

EXEMPLARS_AT_ONCE = 16


@dataclass
class Expert:
    view: View
    clusters: Clusters
    head: Head | None
    blur: float  # of its cues, in places
    weights: Array  # (cues,)
    exemplars: Array  # (m, d + 2): places that --update added, whitened, with their positions

    def cues(self, canvas: Canvas, bank: FilterBank, threads: bool = False) -> list[Grid]:
        """The distance from the clusters, then the head's odds. Each is 0 at a usual place."""

        def of_piece(piece: Piece) -> Array:
            return self._judge(canvas.places(piece, bank))[0]

        cues = np.empty((len(self.weights), *canvas.shape), np.float32)
        judged = (imap if threads else map)(of_piece, canvas.pieces)
        for piece, values in zip(canvas.pieces, judged, strict=True):
            cues[:, *piece.region] = values.reshape(len(cues), *piece.shape)
        return [Grid(smoothed(cue, self.blur), STRIDE / canvas.scale) for cue in cues]

    def oddness(self, cues: list[Grid]) -> Grid:
        """The cues as one."""
        return Grid(self._sum(np.stack([cue.values for cue in cues])), cues[0].step)

    def corrected(self, canvas: Canvas, bank: FilterBank, limit: float) -> "Expert":
        """With exemplars from a good image, until no place of it is odder than `limit`."""
        expert = self
        for piece in canvas.pieces:
            places = canvas.places(piece, bank)
            cues, located = expert._judge(places)
            added = _exemplars(self._sum(cues), self._keys(places, located), located, limit)
            expert = replace(expert, exemplars=np.vstack([expert.exemplars, *added]))
        return expert

    def is_sound(self) -> bool:
        components, d = self.clusters.axes.shape
        head = self.head
        return (
            self.clusters.is_sound()
            and (head is None or (head.is_sound() and len(head.weights) == components))
            and self.weights.shape == (1 if head is None else 2,)
            and self.exemplars.shape[1:] == (d + 2,)
            and bool(self.weights.min() > 0 and 0 < self.blur < 16 and 0 < self.view.scale < 16)
        )

    def _judge(self, places: Places) -> tuple[Array, Located]:
        """(cues, n), and where the places lie."""
        located = self.clusters.locate(places)
        distances = self.clusters.distances(located) - 1
        cues = np.stack([distances, self.head(places.vectors)] if self.head else [distances])
        if len(self.exemplars):
            excuses = _excuses(self._keys(places, located), located, self.exemplars)
            cues = np.minimum(cues, cues * excuses)
        return cues, located

    def _sum(self, cues: Array) -> Array:
        return np.tensordot(self.weights, cues, 1)

    def _keys(self, places: Places, located: Located) -> Array:
        # A whitened vector is about as long as the root of its components.
        reach = self.clusters.position * located.whitened.shape[1] ** 0.5
        return np.hstack([located.whitened, places.positions * reach])


def _excuses(keys: Array, located: Located, exemplars: Array) -> Array:
    """(n,) factors for the cues: under 1 where an exemplar is nearer than the cluster's centre."""
    gaps = squares(keys - exemplars[nearest(keys, exemplars)])
    return np.minimum(gaps / (squares(located.residuals) + 1e-9), 1)


def _exemplars(oddness: Array, keys: Array, located: Located, limit: float) -> Iterator[Array]:
    """The keys of the oddest places, a few at a time, until they excuse all the others."""
    left = oddness.copy()
    while left.max() > limit:
        worst = np.argsort(-left, kind="stable")[:EXEMPLARS_AT_ONCE]
        worst = worst[left[worst] > limit]
        yield keys[worst]
        left = np.minimum(left, oddness * _excuses(keys, located, keys[worst]))
        left[worst] = 0
