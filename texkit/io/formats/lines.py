"""What the formats share that have no header, and a line for each photo or box."""

import re
from collections.abc import Iterator

from texkit.base.errors import InputError
from texkit.io.inputs import Input
from texkit.io.suffixes import IMAGES

PATH = rf"(?P<path>.+?\.(?i:{'|'.join(IMAGES)}))"
NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"


def trimmed(line: str) -> str:
    """Without the separators that a spreadsheet pads it with."""
    return line.strip().rstrip(",; ")


def matches(source: Input, pattern: re.Pattern[str], expected: str) -> Iterator[re.Match[str]]:
    """Each line that is not blank, as the pattern matches it."""
    for number, line in enumerate(map(trimmed, source.lines()), 1):
        if match := pattern.fullmatch(line):
            yield match
        elif line:
            raise InputError(f"{source.name}, line {number}: expected {expected}")
