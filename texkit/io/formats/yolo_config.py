"""Ultralytics' data.yaml and Darknet's obj.data: where the photos of each part are."""

import os
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from texkit.base.errors import InputError
from texkit.io.folders import walk
from texkit.io.formats.classes import read_config
from texkit.io.formats.finder import PHOTO_FOLDERS, Finder, twins
from texkit.io.formats.parts import WORDS, Parts, part_of_folder
from texkit.io.inputs import Input, tidy
from texkit.io.suffixes import is_image
from texkit.io.tables import list_names

KEYS = ("train", "validation", "valid", "val", "test")


def has_parts(config: str) -> bool:
    text = Path(config).read_text("utf-8-sig", "ignore")
    return bool(re.search(rf"""(?m)^["']?({"|".join(KEYS)})["']?\s*[:=]""", text))


def declared_parts(config: str) -> dict[str, list[str]]:
    """The folders and lists of each part, as they are written."""
    settings = read_config(config)
    places = {WORDS[key]: settings[key] for key in KEYS if settings.get(key)}
    return {part: list(map(str, p if isinstance(p, list) else [p])) for part, p in places.items()}


def found_parts(config: str) -> Parts:
    """The photos of each part that is there."""
    root, finder = str(read_config(config).get("path", "")), Finder()
    parts: Parts = {}
    for part, places in declared_parts(config).items():
        found = [_place(config, root, place) for place in places]
        if None in found and any(found):
            raise InputError(f"{config}: {places[found.index(None)]} of the {part} part is missing")
        if photos := [photo for place in found if place for photo in _photos(place, finder)]:
            parts[part] = photos
    return parts


def _place(config: str, root: str, written: str) -> str | None:
    """Where a folder or a list is now. Its path is usually that of another machine."""
    folder = os.path.dirname(config)
    root, written = root.replace("\\", "/"), written.replace("\\", "/")
    # Roboflow writes `../train/images` for what lies beside the file.
    spellings = [os.path.join(folder, root, w) for w in (written, written.removeprefix("../"))]
    found = {os.path.realpath(path): tidy(path) for path in spellings if os.path.exists(path)}
    if len(found) > 1:
        raise InputError(f"{config}: {written} could be {' or '.join(found.values())}")
    if found:
        return found.popitem()[1]
    names = [name for name in f"{root}/{written}".split("/") if name not in ("", ".", "..")]
    part = part_of_folder("/".join(names[-2:]))
    for tail in ("/".join(names[start:]) for start in range(len(names))):
        path = tidy(os.path.join(folder, tail))
        # Without the folder that names the part, `images` could hold all the parts.
        if os.path.isfile(path) or (os.path.isdir(path) and part in ("", part_of_folder(tail))):
            return path
    return next(filter(os.path.exists, [tidy(os.path.join(root, written))]), None)


def _photos(place: str, finder: Finder) -> Iterable[str]:
    if os.path.isdir(place):
        return map(tidy, filter(is_image, walk(place)))
    if not os.path.getsize(place):
        return []
    source = Input(place, "a list of photos")
    return [finder.find(source, name) for name in list_names(source) if is_image(name)]


def label_files(photos: Iterable[str]) -> dict[str, list[str]]:
    """The files that exist, with their photos: where `images` is `labels`, or else beside them."""
    homes = cache(lambda folder: [*twins(folder, PHOTO_FOLDERS, ("labels",)), folder])
    owners: dict[str, list[str]] = {}
    for photo in photos:
        folder, name = os.path.split(os.path.splitext(photo)[0] + ".txt")
        files = (os.path.join(home, name) for home in homes(folder))
        if file := next(filter(os.path.isfile, files), None):
            owners.setdefault(file, []).append(photo)
    return owners
