"""The mixture of Gaussians of eqs. 4.2 and 4.3, in logarithms."""

import numpy as np

from texkit.base import simd
from texkit.base.jit import aligned, inline, kernel, plain
from texkit.base.simd import cast, load, store
from texkit.base.types import Array
from texkit.features.pyramid import changed_components
from texkit.models.texture.clustering import Clusters

VARIANCE_FLOOR = 4.0  # small clusters have no variance of their own
LANES = 32  # clusters evaluated together
RUN = 256  # vectors evaluated together
NEGLIGIBLE = 20.0  # a term this many halvings below the largest is under a millionth of it


class Mixture:
    def __init__(self, clusters: Clusters, variance_floor: float = VARIANCE_FLOOR) -> None:
        count, components = clusters.means.shape
        variances = np.maximum(clusters.variances, variance_floor, dtype=np.float64)
        weights = clusters.populations / clusters.populations.sum()
        # Each term is 2 ** (peak - sum((scale * v - shift) ** 2)).
        peaks = np.log2(weights) - 0.5 * np.log2(2 * np.pi * variances).sum(1)
        scales = np.sqrt(0.5 / np.log(2) / variances)
        padding = -count % LANES
        terms = np.pad(np.dstack([scales, scales * clusters.means]), ((0, padding), (0, 0), (0, 0)))
        self.terms = aligned((len(terms) // LANES, components, 2, LANES), np.float32)
        self.terms[:] = terms.reshape(-1, LANES, components, 2).transpose(0, 2, 3, 1)
        self.peaks = np.pad(peaks, (0, padding), constant_values=-1e30).astype(np.float32)

    def log_density(self, vectors: Array) -> Array:
        """(n,): log P_C(v) for (n, components) vectors."""
        vectors = plain(vectors, np.float32)
        stack = aligned((vectors.shape[1] + 1, LANES), np.float32)
        largest = np.full(len(vectors), -1e29, np.float32)
        sums = np.zeros(len(vectors), np.float32)
        _mixture(vectors, changed_components(vectors), self.terms, self.peaks, stack, largest, sums)
        return largest * np.log(2) + np.log(sums)


@inline
def _exp2(x: Array) -> Array:
    """2 ** x for x ≤ 0, to a few parts in a million."""
    x = simd.maximum(x, -100.0)
    whole = cast(x - 0.5, np.int32)
    f = x - cast(whole, np.float32)
    series = 1 + f * (0.693147 + f * (0.240227 + f * (0.0555041 + f * (0.0096181 + f * 0.0013334))))
    return simd.reinterpret(simd.reinterpret(series, np.int32) + (whole << 23), np.float32)


@kernel
def _mixture(
    vectors: Array, changes: Array, terms: Array, peaks: Array,
    stack: Array, largest: Array, sums: Array,
) -> None:  # fmt: skip
    d = vectors.shape[1]
    for start in range(0, len(vectors), RUN):
        for block in range(len(terms)):
            own = terms[block]
            store(stack, d * LANES, load(peaks, block * LANES, LANES))
            for i in range(start, min(start + RUN, len(vectors))):
                # Row c of the stack sums the components from c up, which siblings share (§5.3).
                top = np.int64(changes[i]) if i > start else d
                logs, vector = load(stack, top * LANES, LANES), vectors[i]
                shared = changes[np.uint64(min(i + 1, len(changes) - 1))]
                for c in range(top - 1, -1, -1):
                    z = load(own, 2 * c * LANES, LANES) * vector[np.uint64(c)]
                    z -= load(own, (2 * c + 1) * LANES, LANES)
                    logs -= z * z
                    if c >= shared:
                        store(stack, c * LANES, logs)
                best = simd.largest(logs)
                if best > largest[i] - NEGLIGIBLE:
                    if best > largest[i]:
                        sums[i] *= np.exp2(largest[i] - best)
                        largest[i] = best
                    sums[i] += simd.total(_exp2(logs - largest[i]))
