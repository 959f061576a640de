"""What every filter bank offers: an image in, levels of responses out."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from texkit.base.types import Array


class Level(NamedTuple):
    """The responses of a bank at one resolution."""

    responses: Array  # (rows, columns, channels) float32
    stride: int  # pixels of the image from one place to the next


class FilterBank(ABC):
    """Fixed filters. A bank can be pickled, and used from several threads at once."""

    @abstractmethod
    def levels(self, image: Array) -> list[Level]:
        """Filter an image of (h, w) grey or (h, w, 3) RGB bytes. The finest level comes first."""
