"""What the numbers on a line of a YOLO label file mean.

After the class comes a box or an outline, perhaps followed by keypoints, a score or a track's
number. Nothing on the line says which, so the reading is the one that fits every line.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from texkit.base.errors import InputError
from texkit.base.types import Size
from texkit.geometry.boxes import Box
from texkit.io.formats import shapes

Numbers = Sequence[float]

SLACK = 0.02  # of the photo, by which a keypoint may lie outside its box


class Line(NamedTuple):
    file: str
    number: int
    kind: int
    values: Numbers
    size: Size  # of its photo

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.file}, line {self.number}: {cause}")


def _is_box(values: Numbers) -> bool:
    return len(values) >= 4 and max(map(abs, values[:4])) <= 2


def _is_outline(values: Numbers) -> bool:
    """An odd number at the end is a score."""
    return all(-0.5 <= value <= 1.5 for value in values)


def _is_tracked(values: Numbers) -> bool:
    return len(values) == 6 and values[5] >= 1 and values[5] % 1 == 0


def _has_flagged_points(values: Numbers) -> bool:
    """Keypoints as x, y and a visibility of 0, 1 or 2."""
    flags = values[6::3]
    return len(values) % 3 != 0 and len(values) >= 7 and all(flag in (0, 1, 2) for flag in flags)


def _has_bare_points(values: Numbers) -> bool:
    """Keypoints as x and y: inside a box that is inside the photo, or at 0 0 if unseen."""
    x, y, w, h = values[:4]
    points = [(px, py) for px, py in zip(values[4::2], values[5::2], strict=False) if px or py]
    inside = all(abs(px - x) <= w / 2 + SLACK and abs(py - y) <= h / 2 + SLACK for px, py in points)
    return inside and max(abs(x - 0.5) + w / 2, abs(y - 0.5) + h / 2) <= 0.5 + SLACK


def _points(line: Line) -> list[shapes.Point]:
    xs, ys = line.values[::2], line.values[1::2]
    return [(x * line.size[0], y * line.size[1]) for x, y in zip(xs, ys, strict=False)]


def _as_box(line: Line, extras: int = 0) -> Box:
    """`extras` numbers stand between the box and its score, if it has one."""
    values, (width, height) = line.values, line.size
    if not _is_box(values):
        raise line.error("expected a class, then cx cy w h as fractions")
    x, y, w, h = values[:4]
    score = values[4 + extras] if len(values) > 4 + extras else None
    return Box((x - w / 2) * width, (y - h / 2) * height, w * width, h * height, score)


def _as_outline(line: Line) -> Box:
    points = _points(line)
    box = shapes.around(points)
    if shapes.is_rectangle(points):  # an oriented box, whose corners may start anywhere
        turns = (shapes.rectangle(points[k:] + points[:k]) for k in range(4))
        turned = min(turns, key=lambda turn: abs(turn.angle))
        box = turned if abs(turned.angle) > 0.1 else box
    return box._replace(score=line.values[-1] if len(line.values) % 2 else None)


def reading_of(
    lines: Iterable[Line], keypoints: int | None, described: bool
) -> Callable[[Line], Box]:
    """How to make a box of each of a data set's lines.

    `keypoints` is how many numbers they take, if the data.yaml says. A set that is `described`
    by one has no keypoints without saying so.
    """
    longer = [line for line in lines if len(line.values) > 5]
    if keypoints:
        if odd := next((li for li in longer if len(li.values) - keypoints not in (4, 5)), None):
            raise odd.error(f"expected a class, a box and the {keypoints} numbers of kpt_shape")
        return lambda line: _as_box(line, keypoints if len(line.values) > 5 else 0)
    if not longer:
        return _as_box

    def always(test: Callable[[Numbers], bool]) -> bool:
        return all(test(line.values) for line in longer)

    outlines, count = always(_is_outline), len(longer[0].values)
    oriented = all(shapes.is_rectangle(_points(line)) for line in longer)
    settled = outlines and (described or oriented)
    extras = None
    if not settled and always(lambda values: len(values) == count and _is_box(values)):
        if always(_is_tracked):
            extras = 0
        elif always(_has_flagged_points):
            extras = (count - 4) // 3 * 3
        elif always(_has_bare_points):
            extras = (count - 4) // 2 * 2
    if outlines and extras is not None:
        raise longer[0].error(
            "could be an outline, or a box and more; give the set a data.yaml, "
            "with a kpt_shape if these are keypoints"
        )
    if outlines:
        return lambda line: _as_outline(line) if len(line.values) > 5 else _as_box(line)
    if extras is None:
        odd = next(line for line in longer if not _is_outline(line.values))
        raise odd.error("expected a class, then a box or an outline as fractions")
    return lambda line: _as_box(line, extras if len(line.values) > 5 else 0)
