"""Spearman's statistic for all pairs, and large cliques of independent measurements (§3.2)."""

from statistics import NormalDist

import numpy as np

from texkit.base.jit import inline, kernel, plain
from texkit.base.simd import bits, cast, load, lowest_bit, store
from texkit.base.types import Array

LANES = 32
STEPS = 20_000  # of the local search
TABU = 7  # steps for which a node stays out after it has been dropped


def spearman(values: Array) -> Array:
    """(d, d): ρ between all rows of (d, n) values.

    Without ties it is 1 - 6𝒟 / (n³ - n); ties share their mean rank. A row that never varies
    correlates with nothing.
    """
    values = plain(values, np.float32)
    ranks = np.empty_like(values)
    _unit_ranks(values, np.argsort(values, 1), ranks)
    return ranks @ ranks.T


def significance_bound(tau: float, n: int) -> float:
    """The |ρ| from which independence is rejected at level τ, by the Normal approximation."""
    return NormalDist().inv_cdf(1 - tau / 2) / (n - 1) ** 0.5


def clique(edges: Array, seed: int = 0) -> Array:
    """The nodes of a large maximal clique, given the edges as symmetric (n, n) booleans.

    The largest is NP-hard to find. A tabu search adds a node if it can, else swaps one for another,
    and when stuck forces one in. Among equals it prefers nodes with many edges, and at times any.
    """
    n = len(edges)
    order = np.argsort(-edges.sum(1), kind="stable")
    conflicts = np.zeros((n, n + -n % LANES), np.uint8)
    conflicts[:, :n] = ~edges.take(order, 0).take(order, 1)
    np.fill_diagonal(conflicts, 0)
    missing, banned = np.zeros((2, conflicts.shape[1]), np.int32)
    banned[n:] = 2 * STEPS + n
    inside, best = np.zeros((2, n), bool)
    draws = np.random.default_rng(seed).random(STEPS + n)
    _search(conflicts, draws, missing, banned, inside, best, np.empty(conflicts.shape[1], np.int32))
    for node in np.flatnonzero(~conflicts[best, :n].any(0)):  # bans may have left room
        best[node] = not conflicts[node, :n][best].any()
    return np.sort(order[best])


@kernel
def _unit_ranks(values: Array, orders: Array, ranks: Array) -> None:
    n = values.shape[1]
    for i in range(len(values)):
        row, order, out = values[i], orders[i], ranks[i]
        first, squares = 0, 0.0
        while first < n:
            end = first + 1
            while end < n and row[order[end]] == row[order[first]]:
                end += 1
            rank = (first + end - n) / 2
            for k in range(first, end):
                out[order[k]] = rank
            first, squares = end, squares + rank * rank * (end - first)
        for k in range(n):
            out[k] *= np.float32(max(squares, 1e-9) ** -0.5)


@inline
def _toggle(conflicts: Array, node: int, missing: Array, inside: Array) -> int:
    """Add a node or drop it. `missing` counts the members that each node has no edge to."""
    sign = -1 if inside[node] else 1
    inside[node] = sign > 0
    for k in range(0, len(missing), LANES):
        row = cast(load(conflicts, node * len(missing) + k, LANES), np.int32)
        store(missing, k, load(missing, k, LANES) + row * sign)
    return sign


@inline
def _free(missing: Array, banned: Array, allowed: int, step: int, found: Array) -> int:
    """List in `found` the nodes that may join now, if `allowed` members make way."""
    count = 0
    for k in range(0, len(missing), LANES):
        hits = bits((load(missing, k, LANES) <= allowed) & (load(banned, k, LANES) <= step))
        while hits:
            found[count] = k + lowest_bit(hits)
            count, hits = count + 1, hits & (hits - 1)
    return count


@kernel
def _search(
    conflicts: Array, draws: Array, missing: Array, banned: Array,
    inside: Array, best: Array, found: Array,
) -> None:  # fmt: skip
    size = record = 0
    for step in range(len(draws)):
        for allowed in (0, 1, 2, len(inside)):  # members that the newcomer may displace
            count = _free(missing, banned, allowed, step, found)
            if count:
                break
        if not count:
            continue
        node = found[int(count * draws[step] ** 4)]
        if missing[node]:
            for member in range(len(inside)):
                if inside[member] & (conflicts[node, member] > 0):
                    size += _toggle(conflicts, member, missing, inside)
                    banned[member] = step + TABU + step % 5
        size += _toggle(conflicts, node, missing, inside)
        banned[node] = 2 * len(draws)
        if size > record:
            record = size
            for k in range(len(inside)):
                best[k] = inside[k]
