"""The shapes that labelling tools draw, as boxes."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from texkit.base.types import Size
from texkit.geometry.boxes import Box, Photo

Point = Sequence[float]

IGNORE = ("ignore", "difficult", "iscrowd", "crowd")
SKEW = 0.01  # of its diagonal, by which a rectangle's corners may be off


def is_yes(flag: Any) -> bool:
    word = str(flag).strip().lower()
    return word.rstrip("0") in ("1.", "1,") or word in ("1", "true", "yes", "y", "t", "x")


def text_of(value: Any) -> str:
    return "" if value is None else str(value).strip()


def annotated(box: Box, label: Any, fields: Mapping[str, Any]) -> Box:
    """The box with its label, and what else the fields of a JSON object say of it."""
    score, confidence = _optional(fields, "score"), _optional(fields, "confidence")
    ignore = any(is_yes(fields[key]) for key in IGNORE if fields.get(key))
    angle = float(fields.get("angle") or box.angle)
    error = text_of(fields.get("error"))
    accept = None if fields.get("accept") is None else is_yes(fields["accept"])
    return Box(
        *box[:4], score, text_of(label), angle, ignore, confidence, error=error, accept=accept
    )


def _optional(fields: Mapping[str, Any], key: str) -> float | None:
    if fields.get(key) in (None, ""):
        return None
    if math.isnan(value := float(fields[key])):
        raise ValueError(f"a {key} is NaN")
    return value


def between(left: Any, top: Any, right: Any, bottom: Any) -> Box:
    """From two opposite corners, whichever way it was dragged."""
    left, top, right, bottom = float(left), float(top), float(right), float(bottom)
    return Box(min(left, right), min(top, bottom), abs(right - left), abs(bottom - top))


def centred(x: Any, y: Any, w: Any, h: Any, angle: float = 0.0) -> Box:
    w, h = float(w), float(h)
    return Box(float(x) - w / 2, float(y) - h / 2, w, h, angle=angle)


def around(points: Iterable[Point]) -> Box:
    xs, ys = zip(*((float(x), float(y)) for x, y in points), strict=True)
    return between(min(xs), min(ys), max(xs), max(ys))


def pairs(numbers: Sequence[Any]) -> list[Point]:
    return list(zip(numbers[::2], numbers[1::2], strict=True))


def from_clockwise(degrees: Any) -> float:
    """Labelling tools turn clockwise, from 0 to 360; we turn anticlockwise, from −180 to 180."""
    return (180 - float(degrees or 0)) % 360 - 180


def corners(box: Box) -> list[Point]:
    """Clockwise from the one that is top left before the box is turned."""
    cos, sin = math.cos(math.radians(box.angle)), math.sin(math.radians(box.angle))
    x, y = box.x + box.w / 2, box.y + box.h / 2
    offsets = [(i * box.w / 2, j * box.h / 2) for i, j in ((-1, -1), (1, -1), (1, 1), (-1, 1))]
    return [(x + cos * dx + sin * dy, y + cos * dy - sin * dx) for dx, dy in offsets]


def is_rectangle(points: Sequence[Point]) -> bool:
    """Whether there are four, whose diagonals are equal and halve each other."""
    if len(points) != 4:
        return False
    a, b, c, d = (complex(*point) for point in points)
    return max(abs(a + c - b - d), abs(abs(a - c) - abs(b - d))) <= SKEW * abs(a - c)


def rectangle(points: Sequence[Point]) -> Box:
    """From four corners, of which the first two are its top."""
    a, b, c, d = (complex(*point) for point in points)
    centre, top = (a + b + c + d) / 4, b - a
    angle = round(from_clockwise(math.degrees(math.atan2(top.imag, top.real))), 4)
    return centred(centre.real, centre.imag, abs(top), abs(c - b), angle)


def enclosed(box: Box, size: Size) -> tuple[float, float, float, float]:
    """Left, top, right and bottom, for formats whose boxes are upright and inside the photo."""
    x, y, w, h = around(corners(box))[:4] if box.angle else box[:4]
    return max(x, 0), max(y, 0), min(x + w, size[0]), min(y + h, size[1])


def stretched(box: Box, sx: float, sy: float) -> Box:
    """The box on a photo whose sides have grown by these factors."""
    if not box.angle:
        return Box(box.x * sx, box.y * sy, box.w * sx, box.h * sy, *box[4:])
    return moved(box, rectangle([(x * sx, y * sy) for x, y in corners(box)]))


def moved(box: Box, place: Box) -> Box:
    return box._replace(x=place.x, y=place.y, w=place.w, h=place.h, angle=place.angle)


def are_fractions(photos: Iterable[Photo]) -> bool:
    """Whether all the boxes lie within about one pixel, and so cannot be meant in pixels."""
    boxes = [box for photo in photos for box in photo.boxes]
    within = all(max(box.x + box.w, box.y + box.h) < 1.5 for box in boxes)
    return within and any(value % 1 for box in boxes for value in box[:4])


def count_from_one(photos: Sequence[Photo]) -> None:
    """Correct boxes that were made `between` VOC's corners, which count from 1, ends included.

    Many tools count from 0 instead. They are known by their lowest corner, which is then 0.
    """
    if min((min(box.x, box.y) for photo in photos for box in photo.boxes), default=0) != 0:
        for photo in photos:
            photo.boxes = [Box(b.x - 1, b.y - 1, b.w + 1, b.h + 1, *b[4:]) for b in photo.boxes]
