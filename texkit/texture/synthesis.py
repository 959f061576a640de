"""De Bonet's texture synthesis (§3.3).

A new Laplacian pyramid is filled in from coarse to fine. Each location is drawn from the source
locations whose parent structure is near() its own, and hands its children to the next level. So a
change at one level moves a whole unit of texture at the levels below.

The thesis keeps one draw. We make several and keep the one that best meets its neighbours, which
spares the result most of its seams.
"""

from collections.abc import Sequence

import numpy as np

from texkit.errors import UsageError
from texkit.features.colour import to_pixels, to_planes
from texkit.features.laplacian import Stack
from texkit.jit import inline, kernel
from texkit.texture.near import Index, near
from texkit.types import Array, Size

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
    ys, xs = (
        np.arange(0, n, unit) % m + unit // 2
        for n, m in zip(size[::-1], sources[0].shape, strict=False)
    )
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
    return np.interp(
        np.linspace(1, 0, scales)[::-1], np.linspace(0, 1, len(THRESHOLDS)), THRESHOLDS
    )


def _redraw(
    stack: Stack, nodes: Array, scale: int, limits: Array, draws: int, rng: np.random.Generator
) -> None:
    def structure(locations: Array) -> Array:
        return np.hstack(
            [stack.features(locations.ravel(), k) for k in range(scale, len(limits) + 1)]
        )

    own, locations, block = structure(nodes), np.flatnonzero(stack.inside), 1 << scale
    thresholds = np.repeat(limits[scale - 1 :], own.shape[1] // len(limits[scale - 1 :]))
    pool = rng.choice(
        locations, min(max(COMPARISONS // nodes.size, 32), len(locations)), replace=False
    )
    rows, matches = map(
        np.concatenate, zip(*Index(structure(pool), thresholds).pairs(own), strict=True)
    )
    # The pool is sparse, and would miss the locations close by, which share a node's parents.
    beside = nodes.ravel() + rng.integers(-block // 2, block // 2 + 1, (nodes.size, 2)) @ (
        1,
        stack.pitch,
    )
    siblings = np.flatnonzero(stack.inside[beside] & near(own, structure(beside), thresholds))
    all_near = np.bincount(rows, minlength=nodes.size) * len(locations) / len(pool)
    all_near[siblings] += 3
    rows, matches = np.r_[rows, siblings], np.r_[pool[matches], beside[siblings]]
    counts = np.bincount(rows, minlength=nodes.size)
    # A node may stay as it is if it would be among the draws from all the locations that are near.
    stays = rng.random(nodes.size) * (1 + all_near) < draws
    # It may also carry on from a neighbour, if that is near: this is how seams move and close.
    padded = np.pad(nodes, 1)
    steps = (
        padded[1:-1, :-2] + block,
        padded[1:-1, 2:] - block,
        padded[:-2, 1:-1] + block * stack.pitch,
        padded[2:, 1:-1] - block * stack.pitch,
    )
    onward = np.stack(steps, 2).reshape(-1, 4).clip(0, len(stack.inside) - 1)
    i, side = np.nonzero(stack.inside[onward] & (onward != nodes.reshape(-1, 1)) & (draws > 1))
    extra = np.column_stack([np.where(stays, nodes.ravel(), -1), np.full(onward.shape, -1)])
    extra[i, side + 1] = np.where(
        near(own[i], structure(onward[i, side]), thresholds), onward[i, side], -1
    )
    choices, ends = matches[np.argsort(rows, kind="stable")], np.cumsum(counts)
    fresh, luma = scale == len(limits), stack.levels[max(scale - 4, 0)][0]
    _choose(
        luma,
        stack.pitch,
        block,
        nodes,
        extra,
        choices,
        ends - counts,
        counts,
        rng.random(nodes.size),
        draws,
        fresh,
    )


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
                    if (
                        error < least
                        and 0 <= y + dy < rows
                        and 0 <= x + dx < columns
                        and not (fresh and dy + dx > 0)
                    ):
                        out = dy * pitch + dx
                        other = nodes[y + dy, x + dx] - half * out
                        error += _mismatch(
                            luma, at + half * out, other, out, pitch if dx else 1, block
                        )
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
                    row, column = (
                        min(max(j + corner // 2, 0), rows - 1),
                        min(max(i + corner % 2, 0), columns - 1),
                    )
                    at = (
                        nodes[row, column]
                        + (y - row * block - half) * pitch
                        + x
                        - column * block
                        - half
                    )
                    for plane in range(len(out)):
                        out[plane, y, x] += weight * band[plane, at]
