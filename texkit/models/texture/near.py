"""near() (eq. 3.2), and the two searches built on it: all near pairs, and the pass of §4.2.1.

For a fixed mean a, D(a, b) ≤ T holds on one interval of b. So for each component and each bin of
values we keep the set of clusters whose interval touches that bin, as bits. A vector ANDs its
sets, coarsest first, and the few survivors are checked exactly. Neighbouring vectors share their
coarse components, and with them the first part of the AND (§5.3).
"""

from collections.abc import Iterator
from threading import Semaphore

import numpy as np

from texkit.base import simd
from texkit.base.jit import aligned, inline, kernel, plain
from texkit.base.parallel import imap
from texkit.base.simd import absolute, bits, cast, load, load_some, lowest_bit, store, where
from texkit.base.types import Array
from texkit.features.pyramid import changed_components

WORDS = 16
BLOCK = 64 * WORDS  # clusters searched together; their sets stay in cache
BINS = 128
GROUP = 6  # components ANDed in one go, after the high-pass: one level of the thesis's pyramid
LANES = 32  # components handled at once
RUN = 1 << 15  # rows that a block takes before it hands them on
PAIRS = 1 << 18  # pairs handed back at once


def near(a: Array, b: Array, thresholds: Array) -> Array:
    """Whether each row of a is near the same row of b."""
    out = np.empty(len(a), bool)
    _near_rows(plain(a, np.float32), plain(b, np.float32), plain(thresholds[None], np.float32), out)
    return out


class Index:
    """Cluster means, ready to be searched."""

    def __init__(self, means: Array, thresholds: Array) -> None:
        """The thresholds are one row for all clusters, or a row for each."""
        self.means = plain(means, np.float32)
        self.thresholds = plain(np.atleast_2d(thresholds), np.float32)
        count, components = means.shape
        self.sets = aligned((-(-count // BLOCK), _indexed(components), BINS, WORDS), np.uint64)
        _build(self.means, self.thresholds, _spans(1, components)[0], self.sets)

    def pairs(self, vectors: Array) -> Iterator[tuple[Array, Array]]:
        """Yield, in batches, the numbers of every (vector, cluster) that are near."""
        vectors = plain(vectors, np.float32)
        bins, changes = _binned(vectors)
        stack = _stack(vectors.shape[1])
        resume = np.zeros(2, np.int64)
        while resume[0] < len(self.sets):
            out = np.empty((2, PAIRS + BLOCK), np.int32)
            count = _pairs(
                vectors, bins, changes, self.means, self.thresholds, self.sets, stack, resume, out
            )
            yield out[0, :count], out[1, :count]

    def count(self, vectors: Array) -> Array:
        """How many of the vectors are near each cluster: a histogram of §4.3."""
        counts = np.zeros(len(self.means), np.int64)
        for _, clusters in self.pairs(vectors):
            np.add.at(counts, clusters, 1)
        return counts


def first_near(means: Array, weights: Array, thresholds: Array, owners: Array) -> Iterator[int]:
    """One pass of §4.2.1: each row joins the first cluster whose current mean is near.

    This equals the thesis's double loop, in which cluster i takes all it can before cluster i + 1
    begins. Writes each row's cluster into `owners`, and yields once per block of clusters.
    The rows pass through the blocks in order, so the blocks form a pipeline across the threads.
    """
    means, thresholds = plain(means, np.float32), plain(thresholds[None], np.float32)
    components = means.shape[1]
    bins, changes = _binned(means)
    waiting = np.arange(len(means), dtype=np.uint32)
    runs = [slice(k, min(k + RUN, len(means))) for k in range(0, len(means), RUN)]

    def run_block(job: tuple[int, Semaphore, Semaphore]) -> int:
        first, ready, done = job
        sets = aligned((_indexed(components), BINS, WORDS), np.uint64)
        centres, sums = np.empty((BLOCK, components), np.float32), np.zeros((BLOCK, components + 1))
        spans, stack, founded = _spans(BLOCK + 1, components), _stack(components), 0
        try:
            for k in range(len(runs)):
                ready.acquire()
                if (run := runs[k]).stop > run.start:
                    left, founded = _absorb(
                        means, weights, thresholds, bins[run], waiting[run], changes[run],
                        sets, spans, stack, centres, sums, founded, first, owners,
                    )  # fmt: skip
                    runs[k] = slice(run.start, run.start + left)
                done.release()
        finally:
            done.release(len(runs))  # after an error, the next block must not wait for ever
        return founded

    def blocks() -> Iterator[tuple[int, Semaphore, Semaphore]]:
        first, ready = 0, Semaphore(len(runs))
        while any(run.stop > run.start for run in runs):
            done = Semaphore(0)
            yield first, ready, done
            first, ready = first + BLOCK, done

    return imap(run_block, blocks())


def _padded(components: int) -> int:
    return -(-components // LANES) * LANES


def _spans(count: int, components: int) -> Array:
    return np.zeros((count, 2, _padded(components)), np.uint8)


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


def _binned(vectors: Array) -> tuple[Array, Array]:
    """Each row's bins, and the group from which on it equals the row before."""
    bins = np.empty((len(vectors), _padded(vectors.shape[1])), np.uint8)
    _bin_all(vectors, bins)
    groups = (changed_components(vectors) + GROUP - 2) // GROUP
    return bins, np.clip(groups, 1, _groups(vectors.shape[1]))


@inline
def _near(a: Array, i: int, b: Array, j: int, thresholds: Array) -> bool:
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
def _span(means: Array, m: int, thresholds: Array, span: Array) -> None:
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
        out[i] = _near(a, i, b, i, thresholds)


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
        _span(means, m, thresholds, span)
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
                    count += _near(vectors, i, means, m, thresholds)
    resume[0] = len(sets)
    return count


@inline
def _flip(sets: Array, c: int, a: int, b: int, m: int) -> None:
    for bin in range(min(a, b), max(a, b)):
        sets[c, bin, m // 64] ^= np.uint64(1 << m % 64)


@kernel
def _absorb(
    means: Array, weights: Array, thresholds: Array, bins: Array, waiting: Array, changes: Array,
    sets: Array, spans: Array, stack: Array, centres: Array, sums: Array,
    founded: int, first: int, owners: Array,
) -> tuple[int, int]:  # fmt: skip
    """Offer the waiting rows to one block of clusters. Those left over move to the front."""
    d, width = means.shape[1], bins.shape[1]
    left = carried = 0
    dead = -1
    for i in range(len(waiting)):
        row, top, m = waiting[i], int(changes[i]) if i else len(stack) - 1, -1
        if top > dead:
            dead = _narrow(sets, bins, i, top, stack)
            words = bits(load(stack, 0, WORDS) != 0) if dead < 0 else 0
            while words and m < 0:
                w = lowest_bit(words)
                words &= words - 1
                word = np.int64(stack[0, w])
                while word and m < 0:
                    if _near(means, row, centres, 64 * w + lowest_bit(word), thresholds):
                        m = 64 * w + lowest_bit(word)
                    word &= word - 1
        carried = max(carried, top)
        if m < 0 and founded == BLOCK:
            waiting[left], changes[left] = row, carried
            for k in range(0, width, LANES):
                store(bins, left * width + k, load(bins, i * width + k, LANES))
            left, carried = left + 1, 0
            continue
        if m < 0:
            m, founded = founded, founded + 1
        owners[row] = first + m
        sums[m, d] += weights[row]
        for c in range(d):
            sums[m, c] += weights[row] * np.float64(means[row, c])
            centres[m, c] = sums[m, c] / sums[m, d]
        # The mean has moved: move its intervals, and count it as live in the shared ANDs.
        old, new = spans[m], spans[BLOCK]
        _span(centres, m, thresholds, new)
        for k in range(0, 2 * width, LANES):
            moved = bits(load(old, k, LANES) != load(new, k, LANES))
            while moved:
                end, c = divmod(k + lowest_bit(moved), width)
                moved &= moved - 1
                if c < len(sets):
                    _flip(sets, c, old[end, c], new[end, c], m)
                old[end, c] = new[end, c]
        for g in range(len(stack) - 1):
            if g <= dead:
                store(stack, g * WORDS, simd.full(0, np.uint64, WORDS))
            stack[g, m // 64] |= np.uint64(1 << m % 64)
        dead = -1
    return left, founded
