"""Where the pictures made from a set of images go."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from texkit.errors import InputError


def spare(outputs: Iterable[str], inputs: Iterable[str]) -> None:
    """Refuse to write over an input."""
    sources = {os.path.realpath(name) for name in inputs}
    for output in outputs:
        if os.path.realpath(output) in sources:
            raise InputError(
                f"{output}: is an input, so it will not be replaced; choose another -o"
            )


def picture_names(names: list[str], folder: str) -> list[str]:
    """A PNG in the folder for each image, named after it; numbered where names collide."""
    taken: set[str] = set()
    paths = []
    for name in names:
        file, _, region = os.path.basename(name).partition("#xywh=")
        stem = unique = Path(file).stem + (re.sub(r"^|,", "_", region) if region else "")
        count = 1
        while unique.casefold() in taken:
            unique = f"{stem}-{(count := count + 1)}"
        taken.add(unique.casefold())
        paths.append(os.path.join(folder, f"{unique}.png"))
    spare(paths, (name.partition("#xywh=")[0] for name in names))
    return paths
