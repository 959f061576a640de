"""Clusters of good parent vectors (§4.2.1), and how far a new vector lies from them.

A cluster is a centre, and the few directions along which its members vary, as an edge does when
it shifts or turns. Distance along those is discounted. What remains is measured against what good
images that the cluster was not estimated from leave there.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from texkit.base.jit import kernel, plain
from texkit.base.simd import full, load, total
from texkit.base.types import Array
from texkit.learn.kmeans import nearest

COMPONENTS = 208  # principal components that are kept
SEARCHED = 48  # of those, how many choose the cluster
MEMBERS = 100  # vectors for each cluster, on average, at least
DIRECTIONS = 16  # of a cluster, at most: one vector register
POSITION = 1.5  # the width of an aligned image, in standard deviations of the vectors
SHRINKAGE = 0.1  # of the whitening, towards the mean variance
OWN_VARIANCE = 0.5  # the power of a cluster's own variance, against the common one
PRIOR = 4  # how many members the common variance counts for
ROUNDS = 4  # of k-means
SEED_ROUNDS = 8
TINY = 1e-6


class Places(NamedTuple):
    vectors: Array  # (n, components)
    positions: Array  # (n, 2), as shares of the image; zeros where position does not matter


class Located(NamedTuple):
    """Places, in relation to their clusters."""

    owners: Array  # (n,)
    whitened: Array  # (n, d)
    residuals: Array  # (n, d): the same, less the owner's centre


@dataclass
class Clusters:
    """k clusters of vectors of c components, in d principal ones."""

    mean: Array  # (d,): of the projected vectors
    axes: Array  # (c, d), the strongest first; the vectors have a total variance of 1 on them
    keys: Array  # (k, searched + 2): the centres on the first axes, and their positions
    whitening: Array  # (d, d)
    centres: Array  # (k, d), whitened
    directions: Array  # (k, d, DIRECTIONS), orthogonal, each as long as it is discounted
    variances: Array  # (k,): the squared distance that is usual in each
    position: float = POSITION

    def locate(self, places: Places) -> Located:
        projected = places.vectors @ self.axes - self.mean
        searched = projected[:, : self.keys.shape[1] - 2]
        owners = nearest(np.hstack([searched, places.positions * self.position]), self.keys)
        whitened = projected @ self.whitening
        return Located(owners, whitened, whitened - self.centres[owners])

    def distances(self, residuals: Array, owners: Array) -> Array:
        """(n,): about 1 for a place like the good ones."""
        return np.sqrt(_unexplained(residuals, owners, self.directions) / self.variances[owners])

    def is_sound(self) -> bool:
        k, d = self.centres.shape
        shapes = self.mean.shape, self.axes.shape[1:], self.whitening.shape, self.directions.shape
        return (
            shapes == ((d,), (d,), (d, d), (k, d, DIRECTIONS))
            and self.variances.shape == self.keys.shape[:1] == (k,)
            and 2 < self.keys.shape[1] <= d + 2
            and bool(self.variances.min() > 0)
        )

    @classmethod
    def fit(cls, places: Places, images: Array, most: int, rng: np.random.Generator) -> "Clusters":
        """Up to `most` clusters. `images` (n,) numbers each place's image, of two or more."""
        some = _some(places.vectors)
        variances, axes = _principal(some - some.mean(0))
        axes = (axes[:, :COMPONENTS] / np.sqrt(variances[:SEARCHED].sum() + TINY)).astype("f")
        projected = places.vectors @ axes
        mean = projected.mean(0)
        projected -= mean

        searched = np.hstack([projected[:, :SEARCHED], places.positions * POSITION])
        keys, owners = _partition(searched, most, rng)
        centres = _means(projected, owners)
        projected -= centres[owners]
        variances, turn = _principal(_some(projected))
        whitening = (turn / np.sqrt(variances + SHRINKAGE * variances.mean() + TINY)).astype("f")

        held_out = np.isin(images, np.unique(images)[::4])
        directions, usual = _shapes(projected @ whitening, owners, held_out, rng)
        return cls(mean, axes, keys, whitening, centres @ whitening, directions, usual)


def _some(vectors: Array) -> Array:
    """Enough of the rows for a covariance."""
    return vectors[:: len(vectors) // 8000 + 1]


def _principal(centred: Array) -> tuple[Array, Array]:
    """Variances, largest first, and their directions as columns."""
    variances, directions = np.linalg.eigh(centred.T @ centred / len(centred))
    return variances[::-1].clip(0), directions[:, ::-1]


def _means(vectors: Array, owners: Array) -> Array:
    shares = (1 / np.bincount(owners)[owners]).astype(np.float32)
    return csr_array((shares, (owners, np.arange(len(owners))))) @ vectors


def _partition(points: Array, most: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """k-means, seeded far apart so that rare appearances get clusters too: centres, and owners."""
    each_round = -(-min(most, len(points) // MEMBERS + 1) // SEED_ROUNDS)
    half = points[::2].copy()  # as good for placing the centres
    gaps, chances, seeds = np.full(len(half), np.inf), np.ones(len(half)), []
    for _ in range(SEED_ROUNDS):
        seeds.append(new := half[rng.choice(len(half), each_round, p=chances / chances.sum())])
        gaps = np.minimum(gaps, squares(half - new[nearest(half, new)]))
        chances = gaps + TINY
    centres = np.concatenate(seeds)
    for _ in range(ROUNDS):
        owners = np.unique(nearest(half, centres), return_inverse=True)[1]
        centres = _means(half, owners)
    used, owners = np.unique(nearest(points, centres), return_inverse=True)
    return centres[used], owners


def _shapes(
    residuals: Array, owners: Array, held_out: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Each cluster's directions, and the squared distance that is usual for a new member."""
    count, d = owners.max() + 1, residuals.shape[1]
    final, trial = np.zeros((2, count, d, DIRECTIONS), np.float32)
    members = np.split(np.argsort(owners, kind="stable"), np.bincount(owners).cumsum()[:-1])
    guess = rng.standard_normal((d, min(DIRECTIONS, d // 6)), np.float32)
    for k, rows in enumerate(members):
        known = residuals[rows[~held_out[rows]]]
        rank = min(guess.shape[1], len(known) // 4)
        if rank:
            trial[k, :, :rank] = _directions(known, known.T @ (known @ guess[:, :rank]))
            final[k, :, :rank] = _directions(residuals[rows], trial[k, :, :rank])
    gaps = _unexplained(residuals[held_out], owners[held_out], trial)
    sums, counts = (np.bincount(owners[held_out], w, count) for w in (gaps, None))
    own = (sums + PRIOR * gaps.mean()) / (counts + PRIOR) + TINY
    return final, (own**OWN_VARIANCE * np.median(own) ** (1 - OWN_VARIANCE)).astype(np.float32)


def _directions(residuals: Array, guess: Array) -> Array:
    """One step of subspace iteration from a (d, rank) guess at the principal directions.

    They are scaled so that taking their squares from a residual's leaves its Mahalanobis distance
    under probabilistic PCA, in units of the variance that they do not explain.
    """
    basis = np.linalg.qr(residuals.T @ (residuals @ guess))[0]
    variances, turn = _principal(residuals @ basis)
    noise = (squares(residuals).mean() - variances.sum()) / (len(basis) - len(variances))
    return basis @ turn * np.sqrt((1 - max(noise, 0) / (variances + TINY)).clip(0, 1))


def squares(vectors: Array) -> Array:
    return np.einsum("nd,nd->n", vectors, vectors)


def _unexplained(residuals: Array, owners: Array, directions: Array) -> Array:
    """(n,): the squared length of each residual, less that along its owner's directions."""
    along = np.empty(len(residuals), np.float32)
    _along(plain(residuals, "f"), plain(owners, np.intp), plain(directions, "f"), along)
    return (squares(residuals) - along).clip(0)


@kernel
def _along(residuals: Array, owners: Array, directions: Array, out: Array) -> None:
    for i in range(len(residuals)):
        own, lengths = directions[owners[i]], full(0, np.float32, DIRECTIONS)
        for j in range(residuals.shape[1]):
            lengths += load(own, j * DIRECTIONS, DIRECTIONS) * residuals[i, j]
        out[i] = total(lengths * lengths)
