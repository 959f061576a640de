"""What a folder holds: its photos, and its sets of annotations."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from texkit.base.errors import InputError
from texkit.io.folders import walk
from texkit.io.formats import registry, yolo, yolo_config
from texkit.io.formats.classes import is_config, is_list
from texkit.io.formats.finder import LABEL_FOLDERS, PHOTO_FOLDERS, Index, index_of, stem_of, twins
from texkit.io.formats.format import Format
from texkit.io.formats.parts import UNNAMED, WORDS, part_in_name, part_of_folder
from texkit.io.formats.sidecars import Ledger
from texkit.io.inputs import HEAD
from texkit.io.suffixes import is_image

SUFFIXES = (".xml", ".json", ".jsonl", ".csv", ".tsv", ".txt", ".dat", ".lst", ".info")
# What COCO keeps beside its `instances_…` files.
COCO_EXTRAS = ("captions_", "person_keypoints_", "image_info_", "panoptic_", "stuff_", "labels_")
PART_WORD = re.compile("|".join(sorted(WORDS, key=len, reverse=True)), re.IGNORECASE)


@dataclass
class Annotations:
    """Files that together label a data set once."""

    format: Format | None  # None if they look like boxes, but are of no format that we read
    files: list[str]
    are_detections: bool = False
    config: str | None = None  # the data.yaml that says where the parts are
    names_parts: bool = False  # whether its one file may say which part each photo is in

    @property
    def name(self) -> str:
        first, *rest = [self.config] if self.config else self.files
        return " + ".join([first, *rest]) if len(rest) < 3 else f"{first} and {len(rest)} more"


class Sniffed(NamedTuple):
    path: str
    format: Format | None
    is_detections: bool = False
    names_parts: bool = False
    is_suspect: bool = False  # of no format, but it looks like boxes


class Survey:
    """Files are only sniffed here, so none counts as an input until it is read."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.ledger_of = cache(Ledger)

    @cached_property
    def files(self) -> list[str]:
        return list(walk(self.folder))

    @cached_property
    def photo_folder(self) -> str:
        """The folder itself; for a folder of labels, the one with their photos."""
        if any(map(is_image, self.files)):
            return self.folder
        return next(iter(twins(self.folder, LABEL_FOLDERS, PHOTO_FOLDERS)), self.folder)

    @cached_property
    def photos(self) -> list[str]:
        files = self.files if self.photo_folder == self.folder else walk(self.photo_folder)
        return list(filter(is_image, files))

    @cached_property
    def index(self) -> Index:
        return index_of(self.photos)

    def is_sidecar(self, file: str) -> bool:
        """Whether a file is named after a photo."""
        return stem_of(file) in self.index

    def part_of(self, file: str) -> str:
        return part_in_name(file) or part_of_folder(os.path.dirname(file[len(self.folder) :]))

    @cached_property
    def sets(self) -> list[Annotations]:
        sets = self._sets_among(self.files)
        if all(found.are_detections for found in sets):  # its labels may lie beside it
            for twin in twins(self.folder, PHOTO_FOLDERS, LABEL_FOLDERS):
                sets += self._sets_among(list(filter(self.is_sidecar, walk(twin))))
        return sets

    def candidates(self, form: str | None) -> list[Annotations]:
        """The sets that could be meant. Detections give way to true boxes."""
        sets = [found for found in self.sets if not form or found.format is registry.named(form)]
        return [found for found in sets if not found.are_detections] or sets

    def only(self, form: str | None) -> Annotations:
        sets = self.candidates(form)
        if not sets:
            kind = form or "annotation"
            raise InputError(f"{self.folder}: expected boxes, but found no {kind} files")
        if len(sets) > 1:
            names = (f"{s.name} ({s.format.name if s.format else 'unknown'})" for s in sets[:8])
            raise InputError(
                f"{self.folder}: holds {len(sets)} sets of boxes; name the one that is meant, "
                f"or its --input-format: {'; '.join(names)}"
            )
        return sets[0]

    def _sniff(self, path: str) -> Sniffed:
        try:
            with open(path, "rb") as stream:
                form, sample = registry.sniff(path, stream.read(HEAD), Path(path).read_bytes)
        except OSError:  # such as a link to nothing, which may have been boxes
            return Sniffed(path, None, is_suspect=self.is_sidecar(path))
        ledger = self.ledger_of(os.path.dirname(path))
        if not sample.text and ledger.is_ours(path):  # only YOLO writes nothing for no boxes
            return Sniffed(path, yolo.FORMAT, is_detections=True)
        if form is None or (sample.is_json and not sample.keys):
            is_suspect = registry.looks_like_boxes(sample, self.is_sidecar(path))
            return Sniffed(path, None, is_suspect=is_suspect and not is_list(path))
        is_ours = ledger.is_ours(path)
        return Sniffed(path, form, is_ours or form.is_detections(sample), form.names_parts(sample))

    def _sets_among(self, paths: list[str]) -> list[Annotations]:
        by_format: dict[Format | None, list[Sniffed]] = defaultdict(list)
        for path in paths:
            # Opening a named pipe would wait for ever.
            if path.lower().endswith(SUFFIXES) and (os.path.isfile(path) or os.path.islink(path)):
                file = self._sniff(path)
                by_format[file.format].append(file)
        others = by_format.pop(None, [])
        sets = []
        for form, files in by_format.items():
            assert form
            per_photo = form.per_photo or all(self.is_sidecar(file.path) for file in files)
            sets += self._sidecar_sets(files) if per_photo else self._whole_sets(files)
        if suspects := [file.path for file in self._unadopted(others, sets) if file.is_suspect]:
            sets.append(Annotations(None, suspects))
        return _described(sets, paths)

    def _sidecar_sets(self, files: list[Sniffed]) -> list[Annotations]:
        """Labels, and detections. A folder that has been corrected in part holds labels."""
        labelled = {os.path.dirname(file.path) for file in files if not file.is_detections}
        sets = []
        for are_labels in True, False:
            paths = [f.path for f in files if (os.path.dirname(f.path) in labelled) == are_labels]
            copies = self._copies(paths) if paths else []
            sets += [Annotations(files[0].format, copy, not are_labels) for copy in copies]
        return sets

    def _copies(self, paths: list[str]) -> list[list[str]]:
        """If some photo has more files than one, each folder of them is a set of its own."""
        counts = ((files, self.index.get(stem, files)) for stem, files in index_of(paths).items())
        if all(len(files) <= len(photos) for files, photos in counts):
            return [paths]
        folders = defaultdict(list)
        for path in paths:
            folders[os.path.dirname(path)].append(path)
        return list(folders.values())

    def _whole_sets(self, files: list[Sniffed]) -> list[Annotations]:
        """Each file is a set, unless they are the different parts of one."""
        form = files[0].format
        # Beside a test.tsv of true boxes, a train.tsv is meant as labels, though it has scores.
        patterns = {PART_WORD.sub("", file.path) for file in files if not file.is_detections}
        labels = {f.path: f for f in files if PART_WORD.sub("", f.path) in patterns}
        found = [Annotations(form, [file.path], True) for file in files if file.path not in labels]
        paths = without_repeats(list(labels))
        parts = set(map(self.part_of, paths))
        if len(parts) == len(paths) > 1 and UNNAMED not in parts:
            return [Annotations(form, paths), *found]
        return [Annotations(form, [p], names_parts=labels[p].names_parts) for p in paths] + found

    def _unadopted(self, others: list[Sniffed], sets: list[Annotations]) -> Iterable[Sniffed]:
        """A photo's file that lies among a set's, but is empty or broken, joins that set."""

        def place(path: str) -> tuple[str, str]:
            return os.path.dirname(path), os.path.splitext(path)[1]

        per_photo = [found for found in sets if found.format and found.format.per_photo]
        homes = {place(path): found for found in per_photo for path in found.files}
        left = []
        for file in others:
            path, home = file.path, homes.get(place(file.path))
            if home and (self.is_sidecar(path) or self.ledger_of(place(path)[0]).photo_of(path)):
                home.files.append(path)
            else:
                left.append(file)
        for found in per_photo:
            found.files.sort()
        return left


def _described(sets: list[Annotations], paths: list[str]) -> list[Annotations]:
    """A data.yaml that has parts stands for the YOLO labels of its folder."""
    labels = [found for found in sets if found.format is yolo.FORMAT and not found.are_detections]
    configs = [path for path in paths if labels and is_config(path) and yolo_config.has_parts(path)]
    if not configs:
        return sets
    files = [file for found in labels for file in found.files]
    described = [Annotations(yolo.FORMAT, files, config=path) for path in configs]
    return described + [found for found in sets if found not in labels]


def without_repeats(files: list[str]) -> list[str]:
    """Leave out what repeats the others: `trainval` beside `train`, and COCO's other tasks."""
    names = {file: os.path.basename(file).lower() for file in files}
    if any(name.startswith("instances_") for name in names.values()):
        files = [file for file in files if not names[file].startswith(COCO_EXTRAS)]
    proper = [file for file in files if "trainval" not in names[file]]
    return proper if "train" in map(part_in_name, proper) else files
