"""A detector's thresholds, and the chance that a box is right, from photos that it has not seen."""

from dataclasses import dataclass

import numpy as np

from texkit.base.types import Array
from texkit.geometry.detections import Detections


@dataclass(frozen=True)
class Calibration:
    """Platt's logistic curve from score to confidence, and a threshold, for each class."""

    thresholds: tuple[float, ...]
    midpoints: tuple[float, ...]  # the scores at which half of the boxes are right
    slope: float  # in log-odds to a unit of score

    def confidence(self, found: Detections) -> Array:
        """(n,): the chance that each box is right, to three places."""
        odds = self.slope * (found.scores - np.array(self.midpoints)[found.classes])
        return (0.5 + 0.5 * np.tanh(odds / 2)).round(3)
