"""What every model offers to tk-score, tk-scan and tk-show."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from texkit.base.errors import InputError, UsageError
from texkit.base.types import Array, Size

if TYPE_CHECKING:
    from texkit.features.pyramid import Pyramids
    from texkit.geometry.warp import Mipmap

BATCH = 1024  # windows that are cut out at once


@dataclass(frozen=True)
class Sweep:
    """How a model wants a photo laid out for its dense search."""

    box: tuple[float, float]  # the object's size on a level, in pixels
    window: Size  # the pixels that `search` needs around an object's centre
    aspects: tuple[float, ...]  # of the boxes to look for, as height over width
    min_size: float  # the box width to start from, unless the user says otherwise
    step: float = 1.2  # between sizes
    turn: float = 30.0  # between angles, in degrees
    overhang: float = 0.0  # the share of a window that may lie outside the frame


class Model(ABC):
    """Images come as (n, planes, h, w) bytes: luma, and chroma too if the model has `colour`."""

    kind: ClassVar[str]
    window: Size | None  # the size that images are scored at; None takes any
    history: Sequence[dict[str, Any]] = ()
    label: str = ""  # of the object, if the model knows it
    reports_accept: ClassVar[bool] = False  # whether its threshold is meant for crops

    @property
    def colour(self) -> bool:
        return False

    @property
    @abstractmethod
    def methods(self) -> tuple[str, ...]:
        """The ways in which it can score, best first."""

    def method(self, name: str | None) -> str:
        if name is not None and name not in self.methods:
            raise UsageError(f"this model has no method {name}; it has {', '.join(self.methods)}")
        return name or self.methods[0]

    def is_sound(self) -> bool:
        """Whether its arrays fit each other. Kernels check no index, and stores can be edited."""
        return True

    def with_width(self, width: float) -> "Model":
        """The same model with another Parzen window."""
        raise UsageError("-T is for stores of pyramids; other models carry their own thresholds")

    def threshold(self, method: str) -> float | None:
        """The score from which something counts as the object, if the model knows."""
        return None

    @abstractmethod
    def score(self, images: Array, method: str) -> Array:
        """A score for each image. Higher is more like the object."""

    def score_pyramids(self, pyramids: "Pyramids", method: str, name: str) -> Array:
        raise InputError(f"{name}: a {self.kind} scores images or patches, not pyramids")

    @abstractmethod
    def evidence(self, image: Array, method: str) -> Array:
        """For one image, what each pixel adds to its score; positive speaks for the object."""

    @property
    def sweep(self) -> Sweep:
        if self.window is None:
            raise InputError("the model has no window to scan with; build it with --size")
        width, height = self.window
        return Sweep(self.window, self.window, (height / width,), width)

    @abstractmethod
    def search(self, level: Array, method: str, weak: bool) -> Array:
        """(centre x, centre y, score) of the promising windows on one level of a photo.

        `weak` asks for those that fall short of the threshold too.
        """

    def verify(
        self, photo: "Mipmap", poses: Array, scores: Array, method: str
    ) -> tuple[Array, Array]:
        """The final poses and scores, given the candidates from all levels."""
        return poses, self.score_poses(photo, poses, method)

    def score_poses(self, photo: "Mipmap", poses: Array, method: str) -> Array:
        """Score boxes on a photo, exactly. A flat one is no object, and gets -inf."""
        scores, planes = [np.zeros(0)], 3 if self.colour else 1
        for start in range(0, len(poses), BATCH):
            patches = photo.cut(poses[start : start + BATCH], self.sweep.window, planes)
            flat = np.ptp(patches[:, 0], axis=(1, 2)) < 2
            scores.append(np.where(flat, -np.inf, self.score(patches, method)))
        return np.concatenate(scores)
