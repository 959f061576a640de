"""Putting boxes on their photo, where their file measured them on another size."""

import math
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from PIL import ExifTags, Image

from texkit.base.errors import InputError
from texkit.base.progress import log
from texkit.base.types import Size
from texkit.geometry.boxes import Box, Photo
from texkit.io.formats.format import Context
from texkit.io.formats.shapes import centred, moved, stretched
from texkit.io.images import BadImage, peek
from texkit.io.regions import file_of

OVERHANG = 1.1  # of a photo's side, up to which a box is still on it


def declared(width: Any, height: Any) -> Size | None:
    """The size that a file gives its photo. Converters that do not know it write 0, or nothing."""
    with suppress(TypeError, ValueError, OverflowError):
        size = round(float(width)), round(float(height))
        return size if min(size) > 1 else None
    return None


def from_fractions(photos: Iterable[Photo], context: Context) -> None:
    """Turn boxes that are fractions of their photo into pixels."""
    for photo in photos:
        if photo.boxes:
            size = photo.size = photo.size or context.size_of(photo.name)
            photo.boxes = [stretched(box, *size) for box in photo.boxes] if size else []


def fit(photos: Iterable[Photo], name: str) -> None:
    """Move the boxes from the size that was declared in `Photo.size` to the true one."""
    unlike: dict[tuple[Size, Size], list[Photo]] = defaultdict(list)
    for photo in photos:
        if photo.size and photo.boxes and photo.frame is None and file_of(photo.name) == photo.name:
            with suppress(BadImage):  # whoever needs its pixels will report it
                if (size := peek(photo.name)[0]) != photo.size:
                    unlike[photo.size, size].append(photo)
    notes = []
    for (stated, size), group in unlike.items():
        fault = "{} is {}x{}, but is declared as {}x{}".format(group[0].name, *size, *stated)
        notes.append(f"{fault}, so {_refit(group, stated, size, f'{name}: {fault}')}")
    if notes:
        others = sum(map(len, unlike.values())) - 1
        log.warning("%s: %s%s", name, notes[0], f" (and {others} more photos)" if others else "")


def _refit(photos: list[Photo], stated: Size, size: Size, fault: str) -> str:
    """Returns what was done."""
    boxes = [box for photo in photos for box in photo.boxes]
    misdeclared = _hold(size, boxes) and not _hold(stated, boxes)
    aspect, stated_aspect = size[0] / size[1], stated[0] / stated[1]
    swapped = math.isclose(aspect * stated_aspect, 1, rel_tol=0.02) and abs(aspect - 1) > 0.02
    for photo in photos:
        photo.size = size
    if misdeclared and stated == size[::-1]:
        return "its boxes, which fit only the true size, are left as they are"
    if misdeclared:
        raise InputError(f"{fault}, which its boxes do not fit; correct the size")
    sx, sy = size[swapped] / stated[0], size[not swapped] / stated[1]
    for photo in photos:
        photo.boxes = [stretched(box, sx, sy) for box in photo.boxes]
        if swapped:
            with Image.open(photo.name) as image:
                orientation = image.getexif().get(ExifTags.Base.Orientation)
            if orientation not in (5, 6, 7, 8):
                raise InputError(f"{fault}, and no EXIF tag says which way it was turned")
            photo.boxes = [_upright(box, orientation, size) for box in photo.boxes]
    return "its boxes are turned upright" if swapped else "its boxes are scaled"


def _hold(size: Size, boxes: list[Box]) -> bool:
    width, height = OVERHANG * size[0], OVERHANG * size[1]
    return all(box.x + box.w <= width and box.y + box.h <= height for box in boxes)


def _upright(box: Box, orientation: int, size: Size) -> Box:
    """A box on the stored pixels, on the photo of this size that the EXIF orientation makes."""
    x, y = box.y + box.h / 2, box.x + box.w / 2
    x = size[0] - x if orientation in (6, 7) else x
    y = size[1] - y if orientation in (7, 8) else y
    mirrored = orientation in (5, 7)
    return moved(box, centred(x, y, box.h, box.w, 0 - box.angle if mirrored else box.angle))
