"""Lloyd's k-means, for the few small jobs that want a fixed number of clusters."""

import numpy as np

from texkit.base.types import Array

ROUNDS = 10


def nearest(values: Array, centres: Array) -> Array:
    """For (..., d) values, the number of the nearest of (k, d) centres."""
    return (values @ centres.T - (centres**2).sum(1) / 2).argmax(-1)


def kmeans(values: Array, k: int) -> tuple[Array, Array]:
    """At most (k, d) centres of (n, d) values, and the (n,) number of each value's centre."""
    centres = values[np.linspace(0, len(values) - 1, k).astype(int)]
    for _ in range(ROUNDS):
        used, owners = np.unique(nearest(values, centres), return_inverse=True)
        members = (owners == np.arange(len(used))[:, None]).astype(np.float32)
        centres = members @ values / members.sum(1, keepdims=True)
    return centres, owners
