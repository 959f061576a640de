"""The names that callers are moving from."""

from collections.abc import Iterable

from texkit.geometry.boxes import Photo
from texkit.io.datasets import holds_boxes, read_dataset
from texkit.io.inputs import Input

__all__ = ["holds_boxes", "read_boxes"]


def read_boxes(inputs: Iterable[Input], skip_bad: bool = False) -> list[Photo]:
    return read_dataset(inputs, skip_bad).photos
