"""One pass of §4.2.1: each cluster in turn takes the later rows that are near its moving mean.

The means move but the rows do not, so it is the rows that are indexed, a run of them at a time.
A k-d tree sorts a run into cells. Each cell keeps, for every component and bin, the set of its rows
that lie below that bin, as bits. What is near a mean is a box: the tree gives the few cells that
it reaches, their sets give the few rows that may lie inside, and those are checked exactly.

All earlier clusters take what they can from a run before its other rows found new ones. So the
result is that of the thesis's double loop, whatever the length of a run.
"""

from collections.abc import Iterator
from threading import Semaphore
from typing import NamedTuple

import numpy as np

from texkit.base import simd
from texkit.base.jit import aligned, inline, kernel, plain
from texkit.base.parallel import imap
from texkit.base.simd import bits, load, lowest_bit, store
from texkit.base.types import Array
from texkit.models.texture import near
from texkit.models.texture.near import LANES, blank_span, find_span, is_near

FIRST_RUN, RUN = 1 << 12, 1 << 18  # the fewest and the most rows that are indexed together
WORDS = 16
CELL = 64 * WORDS  # rows in a cell, at most
SHIFT = 2  # four of near's bins make one of ours, which keeps the sets small
BINS = near.BINS >> SHIFT
BATCH = 1 << 17  # clusters that are screened together
SAMPLE = 128  # rows by which a cut of the tree is chosen
DEPTH = 40  # of the tree, beyond which it merely halves


class Run(NamedTuple):
    """Consecutive rows, indexed."""

    first: int  # the number of its first row, among all
    vectors: Array  # (rows, components)
    weights: Array  # (rows,)
    thresholds: Array  # (1, components)
    founders: Array  # (rows,): the row that founded each one's cluster, counted over all runs
    indexed: int  # how many rows were free when the tree was made
    tree: Array  # (nodes, 4): component, cut, lower and upper child. ~k stands for cell k
    rows: Array  # (cells, CELL): the row in each slot
    slots: Array  # (rows,): the flat slot of each row
    below: Array  # (cells, components, BINS + 1, WORDS)
    free: Array  # (cells, WORDS): the slots whose rows no cluster has taken


class Search(NamedTuple):
    """Working space for one cluster's turn."""

    span: Array  # (2, components): the first bin that is near its mean, and one past the last
    box: Array  # likewise, but over all the means that it has had in this turn
    nodes: Array  # a stack of (node still to be visited, how many clusters reach it)
    inside: Array  # (WORDS,): of one cell, the slots within the box
    queue: Array  # a bit for each row that is yet to be checked
    busy: Array  # a bit for each word of the queue that is not zero


class Founded(NamedTuple):
    """The clusters that one run founded, in order."""

    means: Array  # (clusters, components)
    sums: Array  # (clusters, components + 1): of the weighted rows, and last of their weights
    founders: Array  # (clusters,)


def first_near(
    vectors: Array, weights: Array, thresholds: Array, founders: Array
) -> Iterator[None]:
    """Merge (n, components) rows with (n,) weights. Yields once for each run.

    Writes into the (n,) `founders` the first row of each row's cluster. The clusters pass through
    the runs in order, so the runs form a pipeline across the threads.
    """
    vectors, thresholds = plain(vectors, np.float32), plain(thresholds[None], np.float32)
    runs = list(_runs(len(vectors)))
    founded: list[Founded] = []
    handed_on = [Semaphore(0) for _ in runs]  # for each run, the sets of clusters it is done with

    def merge(number: int) -> None:
        rows = runs[number]
        try:
            run = _indexed(rows.start, vectors[rows], weights[rows], thresholds, founders[rows])
            search = _blank_search(*run.vectors.shape)
            for earlier in range(number):
                handed_on[number - 1].acquire()
                _offer(run, search, founded[earlier])
                handed_on[number].release()
                run = _thinned(run)
            founded.append(_found(run, search))
        finally:
            handed_on[number].release(len(runs))  # after an error, too, or the next would hang

    return imap(merge, range(len(runs)))


def _runs(count: int) -> Iterator[slice]:
    """Short runs come first. A young cluster's mean moves far, and each move is a new search."""
    start = 0
    while start < count:
        stop = start + min(max(start, FIRST_RUN), RUN)
        yield slice(start, stop)
        start = stop


def _offer(run: Run, search: Search, clusters: Founded) -> None:
    """Give clusters their turns. Most are near no row, which is far cheaper to tell in bulk."""
    hopeful = np.zeros(len(clusters.means), bool)
    size = min(len(hopeful), BATCH)
    boxes = aligned((size, *search.box.shape), np.uint8)
    lists = np.empty((len(search.nodes), size), np.int32)
    for start in range(0, len(hopeful), BATCH):
        part = slice(start, start + BATCH)
        _screen(
            run, search, clusters.means[part], clusters.founders[part], boxes, lists, hopeful[part]
        )
    _take_turns(run, search, clusters, hopeful)


def _found(run: Run, search: Search) -> Founded:
    """The clusters that the free rows of a run make among themselves."""
    rows = _free_rows(run)
    means, weights = run.vectors[rows], run.weights[rows, None].astype(float)
    clusters = Founded(
        means, np.hstack([weights * means, weights]), run.first + rows.astype(np.int64)
    )
    _offer(run, search, clusters)
    kept = run.founders[rows] == clusters.founders
    return Founded(*(array[kept] for array in clusters))


def _blank_search(rows: int, components: int) -> Search:
    words = -(-rows // 64)
    return Search(
        span=blank_span(components),
        box=blank_span(components),
        nodes=np.empty((DEPTH + rows.bit_length() + 2, 2), np.int32),
        inside=np.empty(WORDS, np.uint64),
        queue=np.zeros(words, np.int64),
        busy=np.zeros(-(-words // 64), np.int64),
    )


def _free_rows(run: Run) -> Array:
    return np.sort(run.rows[np.unpackbits(run.free.view(np.uint8), 1, bitorder="little") > 0])


def _thinned(run: Run) -> Run:
    """Once most rows are taken, an index of the others is smaller, and so quicker."""
    if np.bitwise_count(run.free).sum() >= run.indexed // 2 or len(run.rows) <= 2:
        return run
    return _indexed(
        run.first, run.vectors, run.weights, run.thresholds, run.founders, _free_rows(run)
    )


def _indexed(
    first: int, vectors: Array, weights: Array, thresholds: Array, founders: Array,
    free_rows: Array | None = None,
) -> Run:  # fmt: skip
    count, components = vectors.shape
    tree = _Tree(vectors, thresholds)
    tree.grow(np.arange(count, dtype=np.int32) if free_rows is None else free_rows)
    sizes = np.array([len(members) for members in tree.cells])
    rows, slots = np.zeros((len(sizes), CELL), np.int32), np.empty(count, np.int32)
    for number, members in enumerate(tree.cells):
        rows[number, : len(members)] = members
        slots[members] = number * CELL + np.arange(len(members))
    below = aligned((len(sizes), components, BINS + 1, WORDS), np.uint64)
    free = aligned((len(sizes), WORDS), np.uint64)
    _fill(tree.bins, rows, sizes, below, free)
    nodes = np.array(tree.nodes, np.int32)
    return Run(
        first, vectors, weights, thresholds, founders,
        indexed=int(sizes.sum()), tree=nodes, rows=rows, slots=slots, below=below, free=free,
    )  # fmt: skip


class _Tree:
    """A k-d tree in the making. Its last node is its root."""

    def __init__(self, vectors: Array, thresholds: Array) -> None:
        self.vectors, self.thresholds = vectors, thresholds
        self.bins = near.binned(vectors) >> SHIFT
        self.nodes: list[tuple[int, int, int, int]] = []
        self.cells: list[Array] = []  # the rows of each

    def grow(self, rows: Array, depth: int = 0) -> int:
        """Add a subtree for these rows, and return its node."""
        if len(rows) <= CELL and depth:
            self.cells.append(rows)
            return ~(len(self.cells) - 1)
        components = self.vectors.shape[1]
        span, counts = blank_span(components), np.zeros((components, 3, BINS + 1), np.int32)
        component, cut = _best_cut(self.vectors, self.bins, self.thresholds, rows, span, counts)
        if cut and depth < DEPTH:
            below = self.bins[rows, component] < cut
            halves = [rows[below], rows[~below]]
        else:  # a cut of 0 sends a search both ways
            cut, halves = 0, np.array_split(rows, 2)
        lower, upper = (self.grow(half, depth + 1) for half in halves)
        self.nodes.append((component, cut, lower, upper))
        return len(self.nodes) - 1


@inline
def _span(means: Array, m: int, thresholds: Array, span: Array) -> None:
    """`find_span` in our coarser bins."""
    find_span(means, m, thresholds, span)
    width = span.shape[1]
    for k in range(0, width, LANES):
        store(span, k, load(span, k, LANES) >> SHIFT)
        store(span, width + k, ((load(span, width + k, LANES) - 1) >> SHIFT) + 1)


@kernel
def _best_cut(
    vectors: Array, bins: Array, thresholds: Array, rows: Array, span: Array, counts: Array
) -> tuple[int, int]:
    """The component and bin that part the most pairs of a box and a row; bin 0 if none does.

    `counts` takes, for each component, histograms of the rows, the boxes' starts and their ends.
    """
    size = 0
    for k in range(0, len(rows), len(rows) // SAMPLE + 1):
        _span(vectors, rows[k], thresholds, span)
        size += 1
        for c in range(len(counts)):
            counts[c, 0, bins[rows[k], c]] += 1
            counts[c, 1, span[0, c]] += 1
            counts[c, 2, span[1, c]] += 1
    most = component = best = 0
    for c in range(len(counts)):
        lower = begun = ended = 0
        for cut in range(1, BINS):
            lower += counts[c, 0, cut - 1]
            begun += counts[c, 1, cut - 1]
            ended += counts[c, 2, cut]
            parted = (size - begun) * lower + ended * (size - lower)
            if parted > most:
                most, component, best = parted, c, cut
    return component, best


@kernel
def _fill(bins: Array, rows: Array, sizes: Array, below: Array, free: Array) -> None:
    for cell in range(len(rows)):
        sets = below[cell]
        for slot in range(sizes[cell]):
            word, bit, own = slot >> 6, np.uint64(1 << (slot & 63)), bins[rows[cell, slot]]
            free[cell, word] |= bit
            for c in range(len(sets)):
                sets[c, own[c] + 1, word] |= bit
        for c in range(len(sets)):
            running = simd.full(0, np.uint64, WORDS)
            for at in range(c * (BINS + 1) * WORDS, (c + 1) * (BINS + 1) * WORDS, WORDS):
                running |= load(sets, at, WORDS)
                store(sets, at, running)


@inline
def _look_inside(run: Run, search: Search, cell: int, box: Array) -> None:
    """Note a cell's free rows that lie within a box."""
    sets, inside = run.below[cell], load(run.free, cell * WORDS, WORDS)
    for c in range(len(sets)):
        at = c * (BINS + 1)
        first, end = at + box[0, np.uint64(c)], at + box[1, np.uint64(c)]
        inside &= load(sets, end * WORDS, WORDS) ^ load(sets, first * WORDS, WORDS)
        if c & 15 == 15 and simd.union(inside) == 0:
            break
    store(search.inside, 0, inside)


@inline
def _reaches(box: Array, component: int, cut: int) -> tuple[bool, bool]:
    """Whether a box reaches the lower child of a node, and the upper."""
    return (box[0, component] < cut) | (cut == 0), box[1, component] > cut


@inline
def _rows_left(search: Search) -> bool:
    return simd.union(load(search.inside, 0, WORDS)) != 0


@inline
def _next_row(run: Run, search: Search, cell: int) -> int:
    """Take a row out of `search.inside`."""
    w = lowest_bit(bits(load(search.inside, 0, WORDS) != 0))
    word = np.int64(search.inside[w])
    search.inside[w] = word & (word - 1)
    return run.rows[cell, 64 * w + lowest_bit(word)]


@kernel
def _screen(
    run: Run, search: Search, means: Array, founders: Array,
    boxes: Array, lists: Array, hopeful: Array,
) -> None:  # fmt: skip
    """Mark the means that a free row other than their own is near.

    They go down the tree together, so that each cell is fetched once. Row k of `lists` holds the
    means that reach entry k of the stack.
    """
    for m in range(len(means)):
        _span(means, m, run.thresholds, boxes[m])
        lists[0, m] = m
    stack, top = search.nodes, 0
    stack[0, 0], stack[0, 1] = len(run.tree) - 1, len(means)
    while top >= 0:
        node, reaching = stack[top, 0], lists[top, : stack[top, 1]]
        if node >= 0:
            component, cut = run.tree[node, 0], run.tree[node, 1]
            lower = upper = 0
            for m in reaching:
                lists[top + 1, np.uint64(lower)] = lists[top, np.uint64(upper)] = m
                down, up = _reaches(boxes[np.uint64(m)], component, cut)
                unsure = not hopeful[np.uint64(m)]
                lower, upper = lower + (down & unsure), upper + (up & unsure)
            stack[top, 0], stack[top, 1] = run.tree[node, 3], upper
            top += 1
            stack[top, 0], stack[top, 1] = run.tree[node, 2], lower
            continue
        for m in reaching:
            _look_inside(run, search, ~node, boxes[m])
            while _rows_left(search) and not hopeful[m]:
                row = _next_row(run, search, ~node)
                if run.first + row != founders[m]:
                    hopeful[m] = is_near(run.vectors, row, means, m, run.thresholds)
        top -= 1


@inline
def _enqueue(run: Run, search: Search, after: int) -> None:
    """Queue the free rows in the box that come after a given one."""
    stack, pending = search.nodes, 1
    stack[0, 0] = len(run.tree) - 1
    while pending:
        pending -= 1
        node = stack[pending, 0]
        if node >= 0:
            down, up = _reaches(search.box, run.tree[node, 0], run.tree[node, 1])
            stack[pending, 0] = run.tree[node, 3]
            pending += up
            stack[pending, 0] = run.tree[node, 2]
            pending += down
            continue
        _look_inside(run, search, ~node, search.box)
        while _rows_left(search):
            row = _next_row(run, search, ~node)
            later = np.int64(row > after)
            search.queue[row >> 6] |= later << (row & 63)
            search.busy[row >> 12] |= later << (row >> 6 & 63)


@inline
def _dequeue(search: Search, after: int) -> int:
    """Take the first row out of the queue; -1 if it is empty."""
    for k in range(max(after, 0) >> 12, len(search.busy)):
        if search.busy[k]:
            w = 64 * k + lowest_bit(search.busy[k])
            word = search.queue[w]
            search.queue[w] = word & (word - 1)
            if not search.queue[w]:
                search.busy[k] &= search.busy[k] - 1
            return 64 * w + lowest_bit(word)
    return -1


@inline
def _claim(run: Run, row: int, founder: int) -> bool:
    """Give a row to a cluster, if it is still free."""
    cell, slot = divmod(run.slots[row], CELL)
    bit = np.uint64(1 << (slot & 63))
    if not run.free[cell, slot >> 6] & bit:
        return False
    run.free[cell, slot >> 6] ^= bit
    run.founders[row] = founder
    return True


@inline
def _widen(box: Array, span: Array) -> bool:
    """Make the box hold the span. Returns whether it had to grow."""
    width, grown = box.shape[1], 0
    for k in range(0, width, LANES):
        first, end = load(box, k, LANES), load(box, width + k, LANES)
        low, high = load(span, k, LANES), load(span, width + k, LANES)
        grown |= bits((low < first) | (high > end))
        store(box, k, simd.minimum(first, low))
        store(box, width + k, simd.maximum(end, high))
    return grown != 0


@kernel
def _take_turns(run: Run, search: Search, clusters: Founded, hopeful: Array) -> None:
    """Let each cluster take all that it can from the run.

    One that is a row of this very run gets no turn if another has taken it by then.
    """
    means, sums, components = clusters.means, clusters.sums, run.vectors.shape[1]
    for m in range(len(means)):
        founder, row = clusters.founders[m], -1
        if founder >= run.first and not _claim(run, founder - run.first, founder):
            continue
        if not hopeful[m]:
            continue
        _span(means, m, run.thresholds, search.box)
        stale = True
        while True:
            if stale:
                _enqueue(run, search, row)
            row, stale = _dequeue(search, row), False
            if row < 0:
                break
            if is_near(run.vectors, row, means, m, run.thresholds):
                _claim(run, row, founder)
                sums[m, components] += run.weights[row]
                for c in range(components):
                    sums[m, c] += run.weights[row] * np.float64(run.vectors[row, c])
                    means[m, c] = sums[m, c] / sums[m, components]
                _span(means, m, run.thresholds, search.span)
                stale = _widen(search.box, search.span)
