"""What a user may ask of a scan."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from texkit.base.errors import UsageError


@dataclass(frozen=True)
class Options:
    min_size: float | None = None  # box widths, in pixels
    max_size: float | None = None
    rotate: float = 0.0  # search this many degrees either way
    threshold: float | None = None  # the lowest score to report, in place of the model's
    weak: bool = False  # report boxes below the model's threshold too
    method: str | None = None
    confidence: float | None = None  # the lowest to report, in place of a threshold
    class_thresholds: Mapping[str, float] = field(default_factory=dict)  # by label
    class_confidences: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        sizes = (size for size in (self.min_size, self.max_size) if size is not None)
        if not (self.rotate >= 0 and all(size >= 1 for size in sizes)):
            raise UsageError("sizes count from 1 pixel, and the angle to rotate by from 0")
        if any(map(math.isnan, [self.threshold or 0, *self.class_thresholds.values()])):
            raise UsageError("the threshold is NaN")
        if not all(0 <= c <= 1 for c in [self.confidence or 0, *self.class_confidences.values()]):
            raise UsageError("a confidence lies between 0 and 1")
        if self.min_size and self.max_size and self.min_size > self.max_size:
            raise UsageError("--min-size is larger than --max-size")

    def with_limits(
        self, thresholds: Mapping[str | None, float], confidences: Mapping[str | None, float]
    ) -> "Options":
        """Given by label; the key None stands for every other class."""
        return replace(
            self,
            threshold=thresholds.get(None),
            confidence=confidences.get(None),
            class_thresholds={k: v for k, v in thresholds.items() if k is not None},
            class_confidences={k: v for k, v in confidences.items() if k is not None},
        )

    @property
    def wants_confidence(self) -> bool:
        return self.confidence is not None or bool(self.class_confidences)

    @property
    def sets_threshold(self) -> bool:
        return self.threshold is not None or bool(self.class_thresholds) or self.wants_confidence
