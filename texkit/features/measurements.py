"""The measurements of Franceschi et al. (§5.1): grey values, tomographies and ranklets.

A measurement is a row (family, x, y, w, h). For a tomography, x is the direction and y the line.
Every measurement lies in [-1, 1].
"""

from functools import cache

import numpy as np

from texkit.base.parallel import imap
from texkit.base.types import Array, Size
from texkit.features import ranklet_pool
from texkit.features.contrast import equalise
from texkit.features.families import GREY, TOMOGRAPHY
from texkit.features.ranklets import lie_inside, ranklets

BATCH = 512  # images at most, and
BATCH_PIXELS = 1 << 20  # their pixels, that are measured together


@cache
def lines(size: Size) -> Array:
    """(4, h, w): the number of each pixel's column, row, falling and rising diagonal."""
    y, x = np.mgrid[: size[1], : size[0]]
    return np.stack([x, y, x - y + size[1] - 1, x + y])


def pool(size: Size) -> Array:
    """(measurements, 5): every one of a window; 15,552 + 361 + 112 at 19×19."""
    greys = [(GREY, x, y, 1, 1) for y, x in np.ndindex(size[::-1])]
    sums = [
        (TOMOGRAPHY, d, k, 0, 0)
        for d, line in enumerate(lines(size))
        for k in range(line.max() + 1)
    ]
    return np.vstack([ranklet_pool.pool(size), greys, sums]).astype(np.int32)


def support(spec: Array, size: Size) -> Array:
    """An (h, w) mask: 1 where a measurement looks; for a ranklet, 1 on T and -1 on C."""
    family, x, y, w, h = spec
    if family == TOMOGRAPHY:
        return (lines(size)[x] == y).astype(float)
    mask = np.zeros(size[::-1])
    right = np.where(np.arange(w) < w // 2, -1, 1)
    top = np.where(np.arange(h) < h // 2, 1, -1)[:, None]
    mask[y : y + h, x : x + w] = (right, top, -right * top, 1)[family]
    return mask


def measure_pool(images: Array) -> Array:
    """All of `pool` for (n, h, w) bytes, as (measurements, n)."""
    return np.vstack([ranklet_pool.pool_ranklets(images), _intensities(images).T])


def measure(images: Array, specs: Array) -> Array:
    """The (d, 5) measurements of (n, h, w) bytes, as (n, d)."""
    ranked = specs[:, 0] < GREY
    out = np.empty((len(images), len(specs)), np.float32)
    out[:, ranked] = ranklets(images, specs[ranked])
    if not ranked.all():
        _, height, width = images.shape
        family, x, y = specs[~ranked, :3].T
        starts = width * height + np.cumsum([0, width, height, width + height - 1])
        columns = np.where(family == GREY, y * width + x, starts[np.minimum(x, 3)] + y)
        out[:, ~ranked] = _intensities(images)[:, columns]
    return out


def measure_in_parallel(images: Array, specs: Array) -> Array:
    """`measure`, for many images: in batches that bound the memory, on all threads."""
    batches = np.array_split(images, max(len(images) // BATCH, images.size // BATCH_PIXELS) + 1)
    return np.vstack(list(imap(lambda batch: measure(batch, specs), batches)))


def belong_to(specs: Array, size: Size) -> bool:
    """Whether all of (d, 5) rows are measurements of a window of this size."""
    others = pool(size)[len(ranklet_pool.pool(size)) :]
    ranked = (specs[:, 0] >= 0) & (specs[:, 0] < GREY)
    known = set(map(tuple, specs[~ranked].tolist())) <= set(map(tuple, others.tolist()))
    return known and lie_inside(specs[ranked], size)


def _intensities(images: Array) -> Array:
    """The equalised grey values, then their means along every line."""
    n, height, width = images.shape
    grey = equalise(images).reshape(n, height * width) / np.float32(127.5) - 1
    parts = [grey]
    for line in lines((width, height)).reshape(4, -1):
        lengths, order = np.bincount(line), np.argsort(line, kind="stable")
        sums = np.add.reduceat(grey[:, order], np.cumsum(lengths) - lengths, 1, float)
        parts.append((sums / lengths).astype(np.float32))
    return np.hstack(parts)
