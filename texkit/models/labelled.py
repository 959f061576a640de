"""What detectors learn from: photos with boxes, read only when they are needed."""

from collections.abc import Callable
from dataclasses import dataclass, field

from texkit.base.types import Array, Size
from texkit.geometry.detections import Detections


@dataclass(frozen=True)
class LabelledPhoto:
    """All of it is background, but for its objects and the regions to ignore."""

    read: Callable[[], Array]  # its (h, w) or (h, w, 3) bytes, brightened if it is underexposed
    size: Size
    objects: Detections = field(default_factory=Detections.none)
    ignored: Detections = field(default_factory=Detections.none)  # neither object nor background
    has_colour: bool = False
    held_out: bool = False  # from the first fit, so that it can judge it

    @property
    def is_empty(self) -> bool:
        return not len(self.objects) and not len(self.ignored)
