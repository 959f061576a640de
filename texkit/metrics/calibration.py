"""A detector's thresholds, and the chance that a box is right, from photos that it has not seen."""

from dataclasses import dataclass

import numpy as np

from texkit.base.logistic import sigmoid
from texkit.base.types import Array
from texkit.geometry.detections import Detections
from texkit.metrics.matching import Outcomes

LEVELS = np.linspace(-1.5, 4, 551).round(2)  # the thresholds that are tried
MARGIN = 0.9
BORROWED = 10  # objects' worth of say that the other classes have in a class's threshold
RELEVANT = -0.8  # the score under which boxes are too plainly false to shape the confidence


@dataclass(frozen=True)
class Calibration:
    """Platt's logistic curve from score to confidence, and a threshold, for each class."""

    thresholds: tuple[float, ...]
    midpoints: tuple[float, ...]  # the scores at which half of the boxes are right
    slope: float  # in log-odds to a unit of score

    def confidence(self, found: Detections) -> Array:
        """(n,): the chance that each box is right, to three places."""
        odds = self.slope * (found.scores - np.array(self.midpoints)[found.classes])
        return sigmoid(odds).round(3)


@dataclass(frozen=True)
class Prior:
    """The scores to expect before any are seen."""

    hit: float = 0.8
    false: float = -0.1
    weight: float = 2.0  # of each, in held-out boxes


def calibrate(
    outcomes: Outcomes, prior: Prior, false_weight: float = 1.0, photos: float | None = None
) -> Calibration:
    """Thresholds for the best F1, and confidences.

    `false_weight` makes up for a sample that has more background to an object, or less, than photos
    do. `photos` is how many real ones the outcomes amount to, if that is not their number.
    """
    classes = range(outcomes.objects.shape[1])
    thresholds = np.array([_best_f1(outcomes, c, prior, false_weight) for c in classes])
    # A threshold above the objects' margin may be the work of one odd photo, which the last fit
    # goes on to learn from. So it takes several photos to move it all the way there.
    photos = len(outcomes.objects) if photos is None else photos
    thresholds = (thresholds - (thresholds - MARGIN).clip(0) / (1 + photos)).round(2)
    midpoints, slope = _platt(outcomes, thresholds, false_weight)
    return Calibration(tuple(thresholds.tolist()), tuple(midpoints.tolist()), slope)


def _best_f1(outcomes: Outcomes, number: int, prior: Prior, false_weight: float) -> float:
    """A few scores are a rough guide to the next ones, so each is spread by a kernel, the wider the
    fewer they are. The other classes fill in where this one has little to go by."""
    counts = outcomes.objects.sum(0)
    others = counts.sum() - counts[number]
    borrowed = min(BORROWED / max(others, 1), 0.5)
    weights = np.where(outcomes.classes == number, 1, borrowed)
    objects, photos = (
        counts[number] + borrowed * others + prior.weight,
        max(len(outcomes.objects), 1),
    )

    def above(chosen: Array, expected: float, width: float) -> Array:
        scores, weight = (
            np.r_[outcomes.scores[chosen], expected],
            np.r_[weights[chosen], prior.weight],
        )
        bins = np.searchsorted(LEVELS[:-1], scores - 0.005)
        histogram = np.bincount(bins, weight, len(LEVELS))
        return histogram @ sigmoid((LEVELS[:, None] - LEVELS) / (0.6 * width))

    true = above(outcomes.hits, prior.hit, 0.1 + 0.4 / objects**0.5)
    false = above(~outcomes.hits, prior.false, 0.08 + 0.35 / photos**0.5) * false_weight
    return float(LEVELS[np.argmax(2 * true / (objects + true + false))])


def _platt(outcomes: Outcomes, thresholds: Array, false_weight: float) -> tuple[Array, float]:
    """Logistic regression by Newton's method: one slope, and an intercept for each class.

    Gaussian priors hold the slope near its usual value, and half confidence near each threshold.
    """
    rows = outcomes.scores > RELEVANT
    hits, classes, count = outcomes.hits[rows], outcomes.classes[rows], len(thresholds)
    margins = outcomes.scores[rows] - thresholds[classes]
    weights = np.where(hits, 1, false_weight)
    usual = np.r_[4.0, np.zeros(count)]
    covariance = np.diag(np.r_[1.5**2, np.full(count, 0.5**2)])
    covariance[1:, 1:] += 0.7**2  # the intercepts mostly move together
    precision, fit = np.linalg.inv(covariance), usual.copy()
    for _ in range(40):
        chances = sigmoid(fit[0] * margins + fit[1:][classes])
        errors, spread = weights * (hits - chances), weights * chances * (1 - chances)
        gradient = np.r_[errors @ margins, np.bincount(classes, errors, count)]
        hessian = np.diag(np.r_[spread @ margins**2, np.bincount(classes, spread, count)])
        hessian[0, 1:] = hessian[1:, 0] = np.bincount(classes, spread * margins, count)
        step = np.linalg.solve(hessian + precision, gradient - precision @ (fit - usual))
        fit += step / max(abs(step).max(), 1)  # far from the optimum, a whole step overshoots
    slope = max(float(fit[0]), 0.5)
    return (thresholds - fit[1:] / slope).round(3), round(slope, 3)
