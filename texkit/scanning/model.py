"""What every model offers to tk-score, tk-scan and tk-show."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from texkit.base.errors import InputError, UsageError
from texkit.base.records import Record
from texkit.base.types import Array, Size
from texkit.geometry.detections import Detections
from texkit.metrics.calibration import Calibration
from texkit.scanning.options import Options

if TYPE_CHECKING:
    from texkit.features.pyramid import Pyramids
    from texkit.geometry.warp import Mipmap


@dataclass(kw_only=True)
class Model(Record, ABC):
    """Images come as (n, planes, h, w) bytes: luma, and chroma too if the model has `colour`."""

    reports_accept: ClassVar[bool] = False  # whether its threshold is meant for whole images
    brightens: ClassVar[bool] = False  # whether underexposed images are brightened for it

    labels: tuple[str, ...] = ("",)  # of its classes; empty if it does not know the name
    calibration: Calibration | None = None  # of its first method, on labelled photos
    history: list[dict[str, Any]] = field(default_factory=list, repr=False)

    if TYPE_CHECKING:  # each kind has these as a field, a constant or a property

        @property
        def window(self) -> Size | None:
            """The size that whole images are scored at; None takes any."""

        @property
        def methods(self) -> tuple[str, ...]:
            """The ways in which it can score, best first."""

    @property
    def colour(self) -> bool:
        return False

    def brightens_whole_images(self) -> bool:
        """In tk-score; `brightens` is for tk-scan."""
        return self.brightens

    def usual_rotation(self) -> float:
        """The degrees either way that it searches unasked, as its training boxes were turned."""
        return 0.0

    def method(self, name: str | None) -> str:
        if name is not None and name not in self.methods:
            raise UsageError(f"this model has no method {name}; it has {', '.join(self.methods)}")
        return name or self.methods[0]

    def with_width(self, width: float) -> "Model":
        """The same model with another Parzen window."""
        raise UsageError("-T is for stores of pyramids; other models carry their own thresholds")

    def threshold(self, method: str) -> float | None:
        """The score from which something counts as the object, if its own fit says."""
        return None

    def calibration_of(self, method: str) -> Calibration | None:
        return self.calibration if method == self.methods[0] else None

    def box_thresholds(self, method: str) -> Array | None:
        """(classes,): the score from which a scan reports a box, if the model knows."""
        if calibration := self.calibration_of(method):
            return np.array(calibration.thresholds)
        threshold = self.threshold(method)
        return None if threshold is None else np.full(len(self.labels), threshold)

    @abstractmethod
    def score(self, images: Array, method: str) -> Array:
        """(n,): a score for each image. Higher is more like the object."""

    def score_classes(self, images: Array, method: str) -> Array:
        """(n, classes). A model of several classes overrides this, and `score` takes the best."""
        return self.score(images, method)[:, None]

    def score_pyramids(self, pyramids: "Pyramids", method: str, name: str) -> Array:
        raise InputError(f"{name}: a {self.kind} scores images or patches, not pyramids")

    @abstractmethod
    def evidence(self, image: Array, method: str) -> Array:
        """(h, w): what each pixel of one image adds to its score, for the object or against it."""

    @abstractmethod
    def detect(self, photo: "Mipmap", options: Options, threads: bool) -> Detections:
        """One box for each object, best first. The scanner then applies the thresholds.

        `options.method` is set, and `options.weak` asks for boxes far under the thresholds too.
        `threads` says whether the other threads are free to help; no result may depend on it.
        """

    def detect_all(
        self, photos: Sequence["Mipmap"], options: Options, threads: bool
    ) -> list[Detections]:
        """The same for each of several small photos, for a model that can share work among them."""
        return [self.detect(photo, options, threads) for photo in photos]

    @abstractmethod
    def rescore(self, photo: "Mipmap", found: Detections, method: str) -> Detections:
        """Another model's boxes as this one frames, scores and classes them, best first."""
