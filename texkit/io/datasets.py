"""From what the user names to one data set."""

from collections.abc import Iterable

from texkit.base.progress import log
from texkit.geometry.boxes import labels_of
from texkit.io.formats.annotations import holds_boxes, read_boxes
from texkit.io.formats.dataset import Dataset
from texkit.io.inputs import Input

__all__ = ["Dataset", "holds_boxes", "listed_photos", "read_dataset"]


def read_dataset(
    inputs: Iterable[Input], skip_bad: bool = False, summarise: bool = False
) -> Dataset:
    photos = read_boxes(inputs, skip_bad)
    dataset = Dataset(photos, labels_of(photos), "boxes")
    if summarise and photos:
        log.info("read %s", dataset.summary())
    return dataset


def listed_photos(source: Input) -> list[str] | None:
    if source.is_folder or not holds_boxes(source):
        return None
    return list(dict.fromkeys(photo.name for photo in read_boxes([source], skip_bad=True)))
