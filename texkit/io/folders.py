"""Searching folders."""

import os
from collections.abc import Iterator


def walk(folder: str) -> Iterator[str]:
    """The visible files under a folder, in sorted order, outside stores."""
    with os.scandir(folder) as listing:
        entries = sorted((entry.name, entry.is_dir()) for entry in listing)
    for name, is_folder in entries:
        path = os.path.join(folder, name)
        if name.startswith(".") or name == "__MACOSX":
            continue
        if not is_folder:
            yield path
        elif not os.path.exists(os.path.join(path, "zarr.json")) and not _loops(path):
            yield from walk(path)


def _loops(path: str) -> bool:
    """Whether this is a link back to a folder that we came through."""
    if not os.path.islink(path):
        return False
    parent = os.path.abspath(path)
    while parent != (parent := os.path.dirname(parent)):
        if os.path.samefile(parent, path):
            return True
    return False
