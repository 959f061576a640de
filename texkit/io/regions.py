"""Names for a part of a file: a patch is `photo.jpg#xywh=10,20,32,32`, a page `a.tif#frame=3`."""

import re

from texkit.geometry.boxes import Box

_NUMBER = r"(-?(?:\d+\.?\d*|\.\d+)(?:e[-+]\d+)?)"
_NAME = re.compile(rf"(.*)#xywh={','.join([_NUMBER] * 4)}(?:&angle={_NUMBER})?", re.DOTALL)
_PAGE = re.compile(r"(.*)#frame=(\d+)", re.DOTALL)


def region_name(image: str, box: Box) -> str:
    angle = f"&angle={box.angle:g}" if box.angle else ""
    return f"{image}#xywh={box.x:g},{box.y:g},{box.w:g},{box.h:g}{angle}"


def split_region(name: str) -> tuple[str, Box | None]:
    """The image that a name refers to, and the box on it, if there is one."""
    if not (match := _NAME.fullmatch(name)):
        return name, None
    x, y, w, h, angle = (float(number or 0) for number in match.groups()[1:])
    return match[1], Box(x, y, w, h, angle=angle)


def page_name(file: str, page: int) -> str:
    return f"{file}#frame={page}"


def split_page(name: str) -> tuple[str, int | None]:
    """The file that a name refers to, and the page of it, if it names one."""
    match = _PAGE.fullmatch(name)
    return (match[1], int(match[2])) if match else (name, None)


def file_of(name: str) -> str:
    if "#" not in name:
        return name
    return split_page(name.partition("#xywh=")[0] if split_region(name)[1] else name)[0]
