"""What reading any annotation format gives."""

import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from texkit.geometry.boxes import Photo, labels_of


@dataclass
class Dataset:
    """Photos with their boxes, and how their data set numbers them."""

    photos: list[Photo]
    classes: list[str] = field(default_factory=list)  # in its own order, with those it never uses
    format: str = ""
    part: str | None = None  # the one that was taken, or "all"; None if it has no parts
    parts: list[str] = field(default_factory=list)
    image_ids: dict[str, int | str] = field(default_factory=dict)  # by `Photo.name`
    category_ids: dict[str, int] = field(default_factory=dict)  # by class
    subsets: dict[str, str] = field(default_factory=dict)  # each photo's part, if its file says

    def summary(self) -> str:
        """One line, such as `yolo, train part: 40 photos, 61 boxes (cat 50, dog 11)`."""
        boxes = [box for photo in self.photos for box in photo.boxes]
        counts = Counter(box.label for box in boxes if not box.ignore)
        details = [f"{name} {counts[name]:,}" for name in self.classes if counts[name]]
        part = {None: "", "all": ", all parts"}.get(self.part, f", {self.part} part")
        photos = _counted(len(self.photos), "photo", "photos")
        line = f"{self.format}{part}: {photos}, {_counted(counts.total(), 'box', 'boxes')}"
        if details:
            line += f" ({', '.join(details)})"
        if ignored := len(boxes) - counts.total():
            line += f", {ignored:,} ignored"
        return line


def merged(datasets: Iterable[Dataset]) -> Dataset:
    """Each photo once, in order of first mention. Classes that no list names come last, sorted."""
    pieces = list(datasets)
    whole = Dataset([])
    photos: dict[tuple[str, int | None], Photo] = {}
    here = os.getcwd()
    for piece in pieces:
        for photo in piece.photos:
            path = os.path.normpath(os.path.join(here, photo.name))
            if (first := photos.setdefault((path, photo.frame), photo)) is not photo:
                first.boxes += photo.boxes
        if piece.classes != whole.classes:
            known = set(whole.classes)
            whole.classes += [name for name in piece.classes if name not in known]
        whole.image_ids |= piece.image_ids
        whole.category_ids |= piece.category_ids
        whole.subsets |= piece.subsets
    whole.photos = list(photos.values())
    whole.classes += sorted(set(labels_of(whole.photos)) - set(whole.classes))
    whole.format = " + ".join(dict.fromkeys(piece.format for piece in pieces))
    whole.part = " + ".join(dict.fromkeys(piece.part for piece in pieces if piece.part)) or None
    whole.parts = list(dict.fromkeys(part for piece in pieces for part in piece.parts))
    return whole


def _counted(count: int, one: str, many: str) -> str:
    return f"{count:,} {one if count == 1 else many}"
