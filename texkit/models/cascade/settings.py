"""The numbers that steer a cascade's scan. They are stored, so new defaults leave it alone."""

from dataclasses import dataclass


@dataclass(frozen=True)
class StageThresholds:
    """Scores of the dense stage."""

    candidate: float  # under which a window is dropped
    certain: float  # over which it goes on to the fine stage, however many others do


@dataclass(frozen=True)
class SizePrior:
    """Of the logarithms of the widths of the training boxes."""

    mean: float
    spread: float


@dataclass(frozen=True)
class Tuning:
    """In the order of a scan. The margins of the two classes lie at scores of 1 and -1."""

    size_penalty: float = 0.12  # for each squared deviation of a box's width from the prior
    max_size_penalty: float = 0.5
    spare_windows: int = 48  # candidates that a photo may send on, besides the certain ones
    pixels_per_spare: float = 2000.0  # a small photo gets fewer, down to a quarter of them
    angle_thinning: float = 0.4  # the shortlist is divided by the number of angles to this power

    regression_floors: tuple[float, ...] = (-0.7, -0.4)  # the scores that earn each regression
    fewest_regressed: int = 8  # boxes for each shape, whatever their scores
    max_offset: float = 0.4  # of one regression
    duplicate_iou: float = 0.8  # above which only the better of two boxes is regressed again
    regressed_weight: float = 0.7  # of the score at the new place, against the one before

    voting_iou: float = 0.4  # above which a box votes on the place of a better one
    voting_decay: float = 2.0  # of the logarithm of its weight, with its shortfall in score

    views_floor: float = -0.3  # the score that earns a merged box its further views
    fewest_viewed: int = 3
    views: tuple[float, ...] = (-1.0, 1.04, -0.96, 1.0)  # zooms; a negative one mirrors, if allowed
    views_weight: float = 0.6  # of their mean, against the score before
    trees_weight: float = 0.6  # against the fine stage

    support: float = 0.25  # added for each e-fold of weight in the vote
    crowding_penalty: float = 1.0  # for a box that clear objects cover entirely
    clear_score: float = 0.3  # from which an object is clear
