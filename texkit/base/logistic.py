"""From log-odds to chances."""

import numpy as np

from texkit.base.types import Array


def sigmoid(logits: Array) -> Array:
    """1 / (1 + exp(-logits)), in a form that cannot overflow."""
    return 0.5 + 0.5 * np.tanh(0.5 * logits)
