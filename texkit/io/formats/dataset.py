"""What reading any annotation format gives."""

from collections import Counter
from dataclasses import dataclass, field

from texkit.geometry.boxes import Photo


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


def _counted(count: int, one: str, many: str) -> str:
    return f"{count:,} {one if count == 1 else many}"
