"""A patch is named by its photo and its box, as in `photo.jpg#xywh=10,20,32,32`."""

import re

from texkit.geometry.boxes import Box

_NUMBER = r"(-?[\d.]+(?:e[-+]\d+)?)"
_NAME = re.compile(rf"(.*)#xywh={','.join([_NUMBER] * 4)}(?:&angle={_NUMBER})?", re.DOTALL)


def region_name(image: str, box: Box) -> str:
    angle = f"&angle={box.angle:g}" if box.angle else ""
    return f"{image}#xywh={box.x:g},{box.y:g},{box.w:g},{box.h:g}{angle}"


def split_region(name: str) -> tuple[str, Box | None]:
    """The image that a name refers to, and the box on it, if there is one."""
    if not (match := _NAME.fullmatch(name)):
        return name, None
    x, y, w, h, angle = (float(number or 0) for number in match.groups()[1:])
    return match[1], Box(x, y, w, h, angle=angle)


def file_of(name: str) -> str:
    return name.partition("#xywh=")[0] if split_region(name)[1] else name
