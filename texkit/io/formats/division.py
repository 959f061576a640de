"""Dividing a folder's data set into its parts."""

import os
import re
from dataclasses import dataclass
from pathlib import PurePath

from texkit.io.formats import yolo_config
from texkit.io.formats.finder import PHOTO_FOLDERS, closest, folded, stem_of
from texkit.io.formats.parts import WORDS, Parts, by_folder, grouped, is_divided, names_of
from texkit.io.formats.survey import Annotations, Survey, without_repeats
from texkit.io.inputs import Input
from texkit.io.suffixes import is_image


@dataclass
class Division:
    parts: Parts
    of_files: bool = False  # whether the members are annotation files, rather than photos


def divide(survey: Survey, annotations: Annotations) -> Division:
    """By the first of these that tells parts: a data.yaml, the files' names, lists, folders."""
    if annotations.config and (parts := yolo_config.found_parts(annotations.config)):
        return Division(parts)
    form, files = annotations.format, annotations.files
    per_photo = (form and form.per_photo) or all(map(survey.is_sidecar, files))
    if not per_photo and names_of(parts := grouped((survey.part_of(f), f) for f in files)):
        return Division(parts, of_files=True)
    if not survey.photos:
        return Division(by_folder(files, survey.folder), of_files=True)
    parts = _by_lists(survey) or by_folder(survey.photos, survey.photo_folder)
    if per_photo and not names_of(parts):  # the files may be divided, though the photos are not
        apart = by_folder([os.path.splitext(file)[0] for file in files], survey.folder)
        if is_divided(apart):
            parts = {part: _photos_named(survey, stems) for part, stems in apart.items()}
    return Division(parts)


def image_sets_root(path: str) -> str | None:
    """The data set's folder, if this is one of the lists in VOC's ImageSets."""
    folders = PurePath(os.path.abspath(path)).parts[:-1]
    for tail in ("ImageSets",), ("ImageSets", "Main"):
        if folders[-len(tail) :] == tail and path.endswith(".txt"):
            return os.path.normpath(os.path.join(os.path.dirname(path), *[os.pardir] * len(tail)))
    return None


def photos_listed(survey: Survey, path: str) -> list[str]:
    """VOC's lists for a single class have a flag after each entry."""
    lines = Input(path, "a list of photos").lines() if os.path.getsize(path) else []
    names = (re.sub(r"\s+(-1|0|1)$", "", line.strip()) for line in lines)
    return _photos_named(survey, list(filter(None, names)))


def _by_lists(survey: Survey) -> Parts:
    """By VOC's ImageSets, or by train.txt and val.txt at the top of the folder."""
    top = os.path.normpath(survey.folder)
    named = [path for path in survey.files if path.endswith(".txt") and stem_of(path) in WORDS]
    lists = [p for p in named if image_sets_root(p) or os.path.normpath(os.path.dirname(p)) == top]
    parts: Parts = {}
    for path in without_repeats(lists):
        if photos := photos_listed(survey, path):
            parts.setdefault(WORDS[stem_of(path)], []).extend(photos)
    return parts


def _photos_named(survey: Survey, names: list[str]) -> list[str]:
    """The photos that a list means, whose entries may lack their suffix and their folder."""
    photos = []
    for name in names:
        file = name.replace("\\", "/").rpartition("/")[2]
        paths = closest(
            name, survey.index.get(stem_of(file) if is_image(file) else folded(file), [])
        )
        # Masks and drawings are named after their photos, but lie in other folders.
        proper = [
            p for p in paths if os.path.basename(os.path.dirname(p)).casefold() in PHOTO_FOLDERS
        ]
        photos += proper or paths
    return photos
