"""Boxes drawn on their photo."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from texkit.base.types import Array
from texkit.geometry.boxes import Box
from texkit.geometry.detections import Detections, turn

COLOURS = ("#2ee56b", "#ffd21f", "#35c4ff", "#ff6ad5", "#ff8a3d", "#b69cff", "#ff5252", "#9ef0e0")
IGNORED = "#b0b0b0"


def mark(pixels: Array, boxes: list[Box], labels: list[str]) -> Array:
    """`labels` gives each class its colour, the same on every photo."""
    image = Image.fromarray(pixels).convert("RGB")
    pen, scale = ImageDraw.Draw(image), max(min(image.size) / 400, 0.75)
    font, width = ImageFont.load_default(round(13 * scale)), max(round(2 * scale), 1)
    boxes = sorted(boxes, key=lambda box: box.score or 0)
    marks = [(box, _colour(box, labels), _corners(box)) for box in boxes]
    for _, colour, corners in marks:
        outline = [*map(tuple, corners), *map(tuple, corners[:2])]
        pen.line(outline, "black", width + 2, joint="curve")
        pen.line(outline, colour, width, joint="curve")
    for box, colour, corners in marks:  # the captions lie above every outline
        score = [] if box.score is None else [f"{box.score:.2f}"]
        if text := " ".join(box.label.split() + score):
            *_, w, h = pen.textbbox((0, 0), text, font)
            x = max(min(corners[0, 0] - width / 2, image.width - w - 4), 0)
            y = max(min(corners[0, 1], image.height) - h - 3, 0)
            pen.rectangle((x, y, x + w + 4, y + h + 2), colour)
            pen.text((x + 2, y), text, "black", font)
    return np.array(image)


def _colour(box: Box, labels: list[str]) -> str:
    return IGNORED if box.ignore else COLOURS[[*labels, ""].index(box.label) % len(COLOURS)]


def _corners(box: Box) -> Array:
    """From the top left, clockwise."""
    offsets = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * (box.w / 2, box.h / 2)
    return turn(offsets, np.array(box.angle)) + Detections.from_boxes([box]).centres
