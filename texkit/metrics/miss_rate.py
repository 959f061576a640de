"""A threshold from positives alone, which rejects no more than a given share of new ones."""

import numpy as np

from texkit.base.types import Array


def examples_needed(miss_rate: float) -> int:
    """The fewest held-out scores that can vouch for a miss rate."""
    return int(np.ceil(1 / miss_rate - 1 - 1e-9))


def threshold_for(scores: Array, miss_rate: float) -> float:
    """The kth lowest of the (m,) scores of examples that no fit has seen; at least, the lowest.

    A new example is as likely to fall in any gap between them, so it scores under the threshold
    with probability k / (m + 1) at most, however few they are.
    """
    k = int(miss_rate * (len(scores) + 1) + 1e-9)
    return float(np.sort(scores)[max(k, 1) - 1])
