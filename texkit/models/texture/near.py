"""near() (eq. 3.2), and an index of clusters that finds all near pairs.

For a fixed mean a, D(a, b) ≤ T holds on one interval of b. So for each component and each bin of
values we keep the set of clusters whose interval touches that bin, as bits. A vector ANDs its
sets, coarsest first, and the few survivors are checked exactly. Neighbouring vectors share their
coarse components, and with them the first part of the AND (§5.3).

`merging.py` compiles this file's public helpers into its kernels. After editing them, run
`make clean-kernels`.
"""

from collections.abc import Iterator

import numpy as np

from texkit.base import simd
from texkit.base.jit import aligned, inline, kernel, plain
from texkit.base.simd import absolute, bits, cast, load, load_some, lowest_bit, store, where
from texkit.base.types import Array
from texkit.features.pyramid import changed_components

WORDS = 16
BLOCK = 64 * WORDS  # clusters searched together; their sets stay in cache
BINS = 128
GROUP = 6  # components ANDed in one go, after the high-pass: one level of the thesis's pyramid
LANES = 32  # components handled at once
PAIRS = 1 << 18  # pairs handed back at once


def near(a: Array, b: Array, thresholds: Array) -> Array:
    """Whether each row of a is near the same row of b: |a - b| / (|a| + |b| + 1) ≤ T throughout.

    `a` and `b` are (n, components), `thresholds` is (components,), and the result is (n,).
    """
    out = np.empty(len(a), bool)
    _near_rows(plain(a, np.float32), plain(b, np.float32), plain(thresholds[None], np.float32), out)
    return out


class Index:
    """Cluster means, ready to be searched."""

    def __init__(self, means: Array, thresholds: Array) -> None:
        """`means` is (clusters, components). `thresholds` is alike, or one row for them all."""
        self.means = plain(means, np.float32)
        self.thresholds = plain(np.atleast_2d(thresholds), np.float32)
        count, components = means.shape
        self.sets = aligned((-(-count // BLOCK), _indexed(components), BINS, WORDS), np.uint64)
        _build(self.means, self.thresholds, blank_span(components), self.sets)

    def pairs(self, vectors: Array) -> Iterator[tuple[Array, Array]]:
        """Every near pair among (n, components) vectors and the clusters.

        Yields batches of two equally long arrays: the pairs' vectors and their clusters, by number.
        """
        vectors = plain(vectors, np.float32)
        bins, changes = _bins_and_changes(vectors)
        stack = _stack(vectors.shape[1])
        resume = np.zeros(2, np.int64)
        while resume[0] < len(self.sets):
            out = np.empty((2, PAIRS + BLOCK), np.int32)
            count = _pairs(
                vectors, bins, changes, self.means, self.thresholds, self.sets, stack, resume, out
            )
            yield out[0, :count], out[1, :count]

    def count(self, vectors: Array) -> Array:
        """How many of (n, components) vectors are near each cluster: a histogram of §4.3."""
        counts = np.zeros(len(self.means), np.int64)
        for _, clusters in self.pairs(vectors):
            np.add.at(counts, clusters, 1)
        return counts


def _padded(components: int) -> int:
    return -(-components // LANES) * LANES


def blank_span(components: int) -> Array:
    """Room for the result of `find_span`: (2, components rounded up to whole vectors)."""
    return np.zeros((2, _padded(components)), np.uint8)


def binned(vectors: Array) -> Array:
    """The bin of each of (n, components) floats, in rows that are padded to whole vectors."""
    bins = np.empty((len(vectors), _padded(vectors.shape[1])), np.uint8)
    _bin_all(vectors, bins)
    return bins


def _groups(components: int) -> int:
    return max((components - 1) // GROUP, 1)


def _indexed(components: int) -> int:
    """How many components get sets. The exact check alone sees to the last few."""
    return 1 + GROUP * _groups(components)


def _stack(components: int) -> Array:
    """Row g holds the AND over the groups from g up; the last row, over none."""
    stack = aligned((_groups(components) + 1, WORDS), np.uint64)
    stack[-1] = ~np.uint64(0)
    return stack


def _bins_and_changes(vectors: Array) -> tuple[Array, Array]:
    """Each row's bins, and the group from which on it equals the row before."""
    groups = (changed_components(vectors) + GROUP - 2) // GROUP
    return binned(vectors), np.clip(groups, 1, _groups(vectors.shape[1]))


@inline
def is_near(a: Array, i: int, b: Array, j: int, thresholds: Array) -> bool:
    """Eq. 3.2 between row i of a and cluster j of b."""
    d, far = thresholds.shape[1], 0
    own = min(j, len(thresholds) - 1) * d
    for k in range(0, d, LANES):
        u, v = load_some(a, i * d + k, LANES, d - k), load_some(b, j * d + k, LANES, d - k)
        distance = absolute(u - v) / (absolute(u) + absolute(v) + 1)
        far |= bits(distance > load_some(thresholds, own + k, LANES, d - k))
    return far == 0


@inline
def _bin(values: Array) -> Array:
    """Eight bins to each octave of 1 + |value|, read from the bits of the float."""
    octaves = (simd.reinterpret(absolute(values) + 1, np.int32) >> 20) - (127 << 3)
    step = simd.minimum(octaves, BINS // 2 - 1)
    return cast(where(values < 0, BINS // 2 - 1 - step, BINS // 2 + step), np.uint8)


@inline
def _upper(a: Array, t: Array) -> Array:
    """The largest b with D(a, b) ≤ t, and a little more against rounding."""
    reach = a + t * (absolute(a) + 1)
    bound = where(reach >= 0, reach / simd.maximum(1 - t, 1e-9), reach / (1 + t))
    return where(t > 0.999, 1e30, bound + (absolute(bound) + absolute(a) + 1) * 1e-3)


@inline
def find_span(means: Array, m: int, thresholds: Array, span: Array) -> None:
    """For each component, the first bin that can match row m, and the bin after the last."""
    d = thresholds.shape[1]
    own = min(m, len(thresholds) - 1) * d
    for k in range(0, d, LANES):
        a = load_some(means, m * d + k, LANES, d - k)
        t = load_some(thresholds, own + k, LANES, d - k)
        store(span, k, _bin(0 - _upper(0 - a, t)))
        store(span, span.shape[1] + k, _bin(_upper(a, t)) + 1)


@inline
def _narrow(sets: Array, bins: Array, i: int, top: int, stack: Array) -> int:
    """AND row i's sets for the groups below `top`. Returns the one that emptied it, or -1."""
    live, row = load(stack, top * WORDS, WORDS), bins[np.uint64(i)]
    while top:
        top -= 1
        for k in range(GROUP):
            c = 1 + GROUP * top + k
            live &= load(sets, (c * BINS + row[np.uint64(c)]) * WORDS, WORDS)
        if simd.union(live) == 0:
            return top
        store(stack, top * WORDS, live)
    store(stack, 0, live & load(sets, row[0] * WORDS, WORDS))
    return -1


@kernel
def _near_rows(a: Array, b: Array, thresholds: Array, out: Array) -> None:
    for i in range(len(out)):
        out[i] = is_near(a, i, b, i, thresholds)


@kernel
def _bin_all(vectors: Array, bins: Array) -> None:
    d = vectors.shape[1]
    for i in range(len(vectors)):
        for k in range(0, d, LANES):
            store(bins, i * bins.shape[1] + k, _bin(load_some(vectors, i * d + k, LANES, d - k)))


@kernel
def _build(means: Array, thresholds: Array, span: Array, sets: Array) -> None:
    # Mark where each interval starts and ends; a running XOR along the bins fills them in.
    for m in range(len(means)):
        find_span(means, m, thresholds, span)
        block, word, bit = sets[m // BLOCK], m % BLOCK // 64, np.uint64(1 << m % 64)
        for c in range(len(block)):
            block[c, span[0, c], word] ^= bit
            if span[1, c] < BINS:
                block[c, span[1, c], word] ^= bit
    for row in range(sets.size // WORDS):
        if row % BINS:
            at = row * WORDS
            store(sets, at, load(sets, at, WORDS) ^ load(sets, at - WORDS, WORDS))


@kernel
def _pairs(
    vectors: Array, bins: Array, changes: Array, means: Array, thresholds: Array,
    sets: Array, stack: Array, resume: Array, out: Array,
) -> int:  # fmt: skip
    count = 0
    for block in range(resume[0], len(sets)):
        start = resume[1] if block == resume[0] else 0
        own, dead = sets[block], -1
        for i in range(start, len(vectors)):
            top = changes[np.uint64(i)] if i > start else len(stack) - 1
            if top <= dead:
                continue
            if count >= PAIRS:
                resume[0], resume[1] = block, i
                return count
            dead = _narrow(own, bins, i, top, stack)
            if dead >= 0:
                continue
            words = bits(load(stack, 0, WORDS) != 0)
            while words:
                w = lowest_bit(words)
                words &= words - 1
                word = np.int64(stack[0, w])
                while word:
                    m = block * BLOCK + 64 * w + lowest_bit(word)
                    word &= word - 1
                    out[0, count], out[1, count] = i, m
                    count += is_near(vectors, i, means, m, thresholds)
    resume[0] = len(sets)
    return count
