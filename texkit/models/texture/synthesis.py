"""De Bonet's texture synthesis (§3.3).

A new Laplacian pyramid is filled in from coarse to fine. Each location is drawn from the source
locations whose parent structure is near() its own, and hands its children to the next level. So a
change at one level moves a whole unit of texture at the levels below.

The thesis keeps one draw. We make several and keep the one that best meets its neighbours, which
spares the result most of its seams.
"""

from collections.abc import Sequence

import numpy as np

from texkit.base.errors import UsageError
from texkit.base.jit import inline, kernel
from texkit.base.types import Array, Size
from texkit.features.colour import to_pixels, to_planes
from texkit.features.laplacian import Stack
from texkit.models.texture.near import Index, near

THRESHOLDS = (0.1, 0.2, 0.4, 0.7, 0.9)  # from the finest scale to the coarsest
DRAWS = 200
COMPARISONS = 1 << 22  # of locations with a sample of the sources, at one level
MOST_SCALES = 8


def synthesise(
    sources: Sequence[Array],
    size: Size,
    thresholds: Sequence[float] | None = None,
    scales: int | None = None,
    draws: int = DRAWS,
    seed: int = 0,
) -> Array:
    """A new image like the (h, w) or (h, w, 3) sources.

    There is one threshold for all scales, or one for each from fine to coarse.
    """
    limits = _limits(thresholds, scales, min(min(source.shape[:2]) for source in sources))
    colour = any(source.ndim == 3 for source in sources)
    stack = Stack([to_planes(source[None], colour)[0] for source in sources], len(limits))
    rng, unit = np.random.default_rng(seed), 1 << len(limits)
    # Each node holds the source location of its centre. The top starts as the first source, tiled.
    sides = zip(size[::-1], sources[0].shape[:2], strict=True)
    ys, xs = (np.arange(0, new, unit) % old + unit // 2 for new, old in sides)
    nodes = stack.origin + ys[:, None] * stack.pitch + xs
    out = np.zeros((3 if colour else 1, size[1], size[0]), np.float32)
    for scale in range(len(limits), 0, -1):
        if limits[scale - 1] > 0:
            _redraw(stack, nodes, scale, limits, draws, rng)
        band = stack.levels[scale - 1] if scale == len(limits) else stack.band(scale - 1)
        _paint(band, stack.pitch, nodes, 1 << scale, out)
        if scale > 1:
            children = (np.array([[-1], [1]]) * stack.pitch + [-1, 1]) << scale - 2
            nodes = nodes.repeat(2, 0).repeat(2, 1) + np.tile(children, nodes.shape)
    if limits.any():
        # Bands from different places lose the contrast that they had together. Give it back.
        greys = np.sort(stack.levels[0][0, stack.inside])
        places = np.linspace(0, len(greys) - 1, out[0].size).round().astype(int)
        out[0].flat[np.argsort(out[0], axis=None)] = greys[places]
    return to_pixels(out)


def _limits(thresholds: Sequence[float] | None, scales: int | None, side: int) -> Array:
    given = len(thresholds or ())
    scales = scales or (given if given > 1 else int(np.clip(np.log2(side) - 3, 1, 6)))
    if scales > MOST_SCALES or given not in (0, 1, scales):
        raise UsageError(
            f"give one threshold, or one for each scale, and at most {MOST_SCALES} scales"
        )
    if thresholds:
        return np.resize(thresholds, scales)
    places = np.linspace(1, 0, scales)[::-1]  # a single scale counts as the coarsest
    return np.interp(places, np.linspace(0, 1, len(THRESHOLDS)), THRESHOLDS)


def _redraw(
    stack: Stack, nodes: Array, scale: int, limits: Array, draws: int, rng: np.random.Generator
) -> None:
    """Give each of a level's (rows, columns) nodes a source location with near parents."""

    def structure(locations: Array) -> Array:
        scales = range(scale, len(limits) + 1)
        return np.hstack([stack.features(locations.ravel(), k) for k in scales])

    own, locations, block = structure(nodes), np.flatnonzero(stack.inside), 1 << scale
    thresholds = np.repeat(limits[scale - 1 :], own.shape[1] // len(limits[scale - 1 :]))
    count = min(max(COMPARISONS // nodes.size, 32), len(locations))
    pool = rng.choice(locations, count, replace=False)
    pairs = Index(structure(pool), thresholds).pairs(own)
    rows, matches = map(np.concatenate, zip(*pairs, strict=True))

    # The pool is sparse, and would miss the locations close by, which share a node's parents.
    offsets = rng.integers(-block // 2, block // 2 + 1, (nodes.size, 2))
    beside = nodes.ravel() + offsets @ (1, stack.pitch)
    siblings = np.flatnonzero(stack.inside[beside] & near(own, structure(beside), thresholds))
    all_near = np.bincount(rows, minlength=nodes.size) * len(locations) / len(pool)
    all_near[siblings] += 3
    rows, matches = np.r_[rows, siblings], np.r_[pool[matches], beside[siblings]]

    # A node may stay as it is if it would be among the draws from all the locations that are near.
    stays = rng.random(nodes.size) * (1 + all_near) < draws
    # It may also carry on from a neighbour, if that is near: this is how seams move and close.
    onward = _continuations(nodes, block, stack.pitch).clip(0, len(stack.inside) - 1)
    i, side = np.nonzero(stack.inside[onward] & (onward != nodes.reshape(-1, 1)) & (draws > 1))
    fits = near(own[i], structure(onward[i, side]), thresholds)
    extra = np.column_stack([np.where(stays, nodes.ravel(), -1), np.full(onward.shape, -1)])
    extra[i, side + 1] = np.where(fits, onward[i, side], -1)

    choices = matches[np.argsort(rows, kind="stable")]
    counts, luma = np.bincount(rows, minlength=nodes.size), stack.levels[max(scale - 4, 0)][0]
    _choose(
        luma, stack.pitch, block, nodes, extra, choices, np.cumsum(counts) - counts, counts,
        rng.random(nodes.size), draws, scale == len(limits),
    )  # fmt: skip


def _continuations(nodes: Array, block: int, pitch: int) -> Array:
    """For each node, the location that would carry on from each of its four neighbours."""
    padded, down = np.pad(nodes, 1), block * pitch
    across = padded[1:-1, :-2] + block, padded[1:-1, 2:] - block
    return np.dstack([*across, padded[:-2, 1:-1] + down, padded[2:, 1:-1] - down]).reshape(-1, 4)


@inline
def _mismatch(luma: Array, a: int, b: int, across: int, along: int, block: int) -> float:
    """How two locations differ over a strip of the border between two blocks."""
    error, step = 0.0, max(block // 12, 1)
    for u in range(-(block // 4), block // 4 + 1, max(block // 4, 1)):
        for v in range(-(block // 2), block // 2 + 1, step):
            at = u * across + v * along
            error += (luma[np.uint64(a + at)] - luma[np.uint64(b + at)]) ** 2
    return error


@kernel
def _choose(
    luma: Array, pitch: int, block: int, nodes: Array, extra: Array, choices: Array,
    starts: Array, counts: Array, offsets: Array, draws: int, fresh: bool,
) -> None:  # fmt: skip
    """Give each node in turn its best candidate. If `fresh`, later neighbours are yet to move."""
    (rows, columns), half = nodes.shape, block // 2
    for y in range(rows):
        for x in range(columns):
            i, least = y * columns + x, np.inf
            first = int(offsets[i] * counts[i])
            for k in range(-extra.shape[1], min(counts[i], draws)):
                at = extra[i, k] if k < 0 else choices[starts[i] + (first + k) % counts[i]]
                if at < 0:
                    continue
                error = 0.0
                for dy, dx in ((0, -1), (-1, 0), (0, 1), (1, 0)):
                    present = 0 <= y + dy < rows and 0 <= x + dx < columns
                    if error < least and present and not (fresh and dy + dx > 0):
                        out, along = dy * pitch + dx, pitch if dx else 1
                        other = nodes[y + dy, x + dx] - half * out
                        error += _mismatch(luma, at + half * out, other, out, along, block)
                if error < least:
                    nodes[y, x], least = at, error


@kernel
def _paint(band: Array, pitch: int, nodes: Array, block: int, out: Array) -> None:
    """Add one band. A node's block fades into the next over a width that suits the band."""
    (rows, columns), half, fade = nodes.shape, block // 2, block / 2
    for y in range(out.shape[1]):
        j = (y - half) // block
        v = min(max(((y - half) % block + 0.5 - half) / fade + 0.5, 0.0), 1.0)
        for x in range(out.shape[2]):
            i = (x - half) // block
            u = min(max(((x - half) % block + 0.5 - half) / fade + 0.5, 0.0), 1.0)
            for corner in range(4):
                weight = (v if corner > 1 else 1 - v) * (u if corner & 1 else 1 - u)
                if weight:
                    row = min(max(j + corner // 2, 0), rows - 1)
                    column = min(max(i + corner % 2, 0), columns - 1)
                    dy, dx = y - row * block - half, x - column * block - half
                    at = nodes[row, column] + dy * pitch + dx
                    for plane in range(len(out)):
                        out[plane, y, x] += weight * band[plane, at]
