"""Writing a file for each photo into a folder that may hold the user's own labels."""

import json
import os
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from texkit.base.errors import InputError
from texkit.base.progress import log
from texkit.geometry.boxes import Photo
from texkit.io.atomic import new_text
from texkit.io.inputs import rebaser, tidy
from texkit.io.regions import file_of

LEDGER = ".texkit-labels"


class Entry(NamedTuple):
    checksum: int
    photo: str = ""  # as seen from the folder
    frame: int | None = None
    size: list[int] | None = None  # of a frame, which no header gives


class Ledger:
    """What texkit wrote in a folder. A file that differs from its entry is the user's."""

    def __init__(self, folder: str) -> None:
        self.folder, self.path = folder, os.path.join(folder, LEDGER)
        try:
            saved = json.loads(Path(self.path).read_bytes())
            self.entries = {name: Entry(*entry) for name, entry in saved.items()}
        except (OSError, ValueError, TypeError, AttributeError):  # then nothing counts as ours
            self.entries = {}

    def is_ours(self, path: str) -> bool:
        entry = self.entries.get(os.path.basename(path))
        return entry is not None and entry.checksum == zlib.crc32(Path(path).read_bytes())

    def photo_of(self, path: str) -> Photo | None:
        """The photo that a file was written for, if it is still there."""
        if entry := self.entries.get(os.path.basename(path)):
            name = tidy(os.path.join(self.folder, entry.photo))
            if os.path.isfile(file_of(name)):
                size = (entry.size[0], entry.size[1]) if entry.size else None
                return Photo(name, frame=entry.frame, size=size)
        return None

    def save(self, files: dict[str, tuple[str, Photo | None]]) -> None:
        """Write texts in this folder, each under its path and for its photo."""
        rebase = rebaser(self.path)
        for path, (text, photo) in files.items():
            with new_text(path) as stream:
                stream.write(text)
            entry = Entry(zlib.crc32(text.encode()), rebase(photo.name) if photo else "")
            if photo and photo.size and photo.frame is not None:
                entry = entry._replace(frame=photo.frame, size=list(photo.size))
            self.entries[os.path.basename(path)] = entry
        with new_text(self.path) as stream:
            json.dump(self.entries, stream)


def write_sidecars(
    photos: Iterable[Photo],
    folder: str,
    suffix: str,
    render: Callable[[Photo, str], str],
    is_detections: Callable[[bytes], bool] = lambda content: False,
) -> None:
    """`render` makes the text for a photo and a path. Nothing is written if anything is refused."""
    ledgers: dict[str, Ledger] = {}
    files: dict[str, dict[str, tuple[str, Photo | None]]] = {}
    empty = []
    for path, photo in _paths(list(photos), folder, suffix).items():
        home, text = os.path.dirname(path), render(photo, path)
        if home not in ledgers:
            ledgers[home] = Ledger(home)
        if os.path.isfile(path) and not ledgers[home].is_ours(path):
            content = Path(path).read_bytes()
            if not content.strip():  # the user's word that the photo has no objects
                empty += [path] * bool(photo.boxes)
                continue
            if content != text.encode() and not is_detections(content):
                raise InputError(f"{path}: holds true boxes, so it will not be replaced")
        files.setdefault(home, {})[path] = text, photo
    for home, texts in files.items():
        ledgers[home].save(texts)
    if empty:
        log.warning(
            "kept %d empty label files, such as %s, though boxes were found", len(empty), empty[0]
        )


def _paths(photos: list[Photo], folder: str, suffix: str) -> dict[str, Photo]:
    """Named after the photos. Where names collide, the photos' folders are repeated."""
    stems = [Path(p.name).stem + ("" if p.frame is None else f"_{p.frame}") for p in photos]
    if len({stem.casefold() for stem in stems}) < len(stems):
        homes = [os.path.dirname(os.path.abspath(photo.name)) for photo in photos]
        top = os.path.commonpath(homes)
        stems = [
            os.path.join(os.path.relpath(h, top), s) for h, s in zip(homes, stems, strict=True)
        ]
    paths: dict[str, Photo] = {}
    for stem, photo in zip(stems, photos, strict=True):
        path = os.path.join(folder, os.path.normpath(stem + suffix))
        other = paths.setdefault(path, photo)
        if os.path.abspath(other.name) != os.path.abspath(photo.name):
            raise InputError(f"{other.name} and {photo.name} would share the one file {path}")
    return paths


def require_whole(photo: Photo, form: str) -> None:
    if photo.frame is not None or file_of(photo.name) != photo.name:
        raise InputError(f"{photo.name}: {form} describes whole photos, not frames or patches")
