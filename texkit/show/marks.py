"""Boxes drawn on their photo."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from texkit.base.types import Array, Size
from texkit.geometry.boxes import Box
from texkit.geometry.detections import Detections, turn
from texkit.show.captions import Rectangle, Room

COLOURS = ("#2ee56b", "#ffd21f", "#35c4ff", "#ff6ad5", "#ff8a3d", "#b69cff", "#ff5252", "#9ef0e0")
ERRORS = {"missed": "#ffd21f", "false": "#ff5252", "wrong label": "#b69cff"}
IGNORED = "#b0b0b0"
SMALLEST_TYPE = 10  # pixels


class Mark(NamedTuple):
    corners: Array  # (4, 2), from the top left, clockwise
    colour: str
    meaning: str  # of the colour
    words: str
    number: str

    @property
    def bounds(self) -> Rectangle:
        (left, top), (right, bottom) = self.corners.min(0).tolist(), self.corners.max(0).tolist()
        return left, top, right, bottom


class Caption(NamedTuple):
    text: str
    colour: str
    place: Rectangle


def mark(pixels: Array, boxes: list[Box], labels: Sequence[str]) -> Array:
    """The photo in RGB, with its boxes. `labels` gives each class its colour, on every photo."""
    image = Image.fromarray(pixels).convert("RGB")
    if not boxes:
        return np.array(image)
    pen, scale = ImageDraw.Draw(image), _scale(image.size, boxes)
    width = max(round(2 * scale), 1)
    for each in reversed(_marks(boxes, labels)):
        outline = [*map(tuple, each.corners), *map(tuple, each.corners[:2])]
        pen.line(outline, "black", width + 2, joint="curve")
        pen.line(outline, each.colour, width, joint="curve")
    font = _font(scale)
    for text, colour, (left, top, right, bottom) in captions(image.size, boxes, labels):
        pen.rectangle((left, top, right - 1, bottom - 1), colour)
        pen.text((left + 2, top), text, "black", font)
    return np.array(image)


def captions(size: Size, boxes: list[Box], labels: Sequence[str]) -> list[Caption]:
    """The best boxes choose first. One that finds no room keeps only its number, or nothing.

    If any box loses its words, a key in the corner says what the colours mean.
    """
    marks, font = _marks(boxes, labels), _font(_scale(size, boxes))
    height = sum(font.getmetrics())

    def extent(text: str) -> Size:
        return round(font.getlength(text)) + 4, height

    def lay_out(key: list[Caption]) -> tuple[list[Caption], bool]:
        room, placed, complete = Room(size, [each.bounds for each in marks], height), [*key], True
        for entry in key:
            room.take(entry.place)
        for each in marks:
            for text in filter(None, (f"{each.words} {each.number}".strip(), each.number)):
                if place := room.place(each.bounds, extent(text)):
                    placed.append(Caption(text, each.colour, place))
                    break
                complete &= not each.words
        return placed, complete

    placed, complete = lay_out([])
    if complete:
        return placed
    meanings = sorted({(each.meaning, each.colour) for each in marks if each.meaning})
    key = [
        Caption(text, colour, (0, row * height, extent(text)[0], (row + 1) * height))
        for row, (text, colour) in enumerate(meanings[: max(size[1] // height // 2, 1)])
    ]
    return lay_out(key)[0]


def _marks(boxes: list[Box], labels: Sequence[str]) -> list[Mark]:
    """Best first."""
    boxes = sorted(boxes, key=lambda box: (box.ignore, -(box.score or 0)))
    signs = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
    marks = []
    for box, centre in zip(boxes, Detections.from_boxes(boxes).centres, strict=True):
        corners = turn(signs * (box.w / 2, box.h / 2), np.array(box.angle)) + centre
        label, (error, _, detail) = " ".join(box.label.split()), box.error.partition(":")
        if box.ignore:
            colour, meaning, words = IGNORED, "ignored", label
        elif error:
            words = f"{label}, {' '.join(box.error.split())}" if detail else f"{error} {label}"
            colour, meaning = ERRORS.get(error, IGNORED), error
        else:
            index = labels.index(box.label) if box.label in labels else len(labels)
            colour, meaning, words = COLOURS[index % len(COLOURS)], label, label
        marks.append(Mark(corners, colour, meaning, words.strip(" ,"), _number(box)))
    return marks


def _number(box: Box) -> str:
    if box.confidence is not None:
        return f"{box.confidence:.0%}"
    return "" if box.score is None else f"{box.score:.2f}"


def _scale(size: Size, boxes: list[Box]) -> float:
    """Of lines and type: to suit the photo, but finer where the objects are small and many."""
    scale = min(size) / 400
    if len(boxes) > 10:
        scale = min(scale, float(np.median([max(box.w, box.h) for box in boxes])) / 50)
    return max(scale, 0.75)


def _font(scale: float) -> ImageFont.FreeTypeFont:
    """matplotlib's, which has accents, Greek and Cyrillic; found without importing matplotlib."""
    package = find_spec("matplotlib")
    assert package and package.origin
    path = Path(package.origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf"
    return ImageFont.truetype(path, max(round(12 * scale), SMALLEST_TYPE))
