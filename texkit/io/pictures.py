"""Where the pictures made from a set of images go."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from texkit.base.errors import InputError
from texkit.io.regions import file_of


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
        file = file_of(name)
        stem = unique = Path(file).stem + re.sub(r"#xywh=|,|&angle=", "_", name[len(file) :])
        count = 1
        while unique.casefold() in taken:
            unique = f"{stem}-{(count := count + 1)}"
        taken.add(unique.casefold())
        paths.append(os.path.join(folder, f"{unique}.png"))
    # Among the inputs, any image may be one of the user's, even if no box names it.
    homes = {os.path.realpath(home) for home in set(map(os.path.dirname, names))}
    if os.path.realpath(folder) in homes and (clash := next(filter(os.path.exists, paths), None)):
        raise InputError(f"{clash}: lies among the inputs, so it will not be replaced")
    spare(paths, map(file_of, names))
    return paths
