"""What a folder holds: its photos, its sets of annotations, and the parts that divide them."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path, PurePath

from texkit.base.errors import InputError
from texkit.io.folders import walk
from texkit.io.formats import registry, yolo, yolo_config
from texkit.io.formats.classes import LISTS, is_config, is_yaml
from texkit.io.formats.finder import (
    LABEL_FOLDERS,
    PHOTO_FOLDERS,
    closest,
    index_of,
    stem_of,
    twins,
)
from texkit.io.formats.format import Format
from texkit.io.formats.parts import (
    UNNAMED,
    WORDS,
    Parts,
    by_folder,
    grouped,
    is_divided,
    names_of,
    part_in_name,
    part_of_folder,
)
from texkit.io.formats.sidecars import Ledger
from texkit.io.images import is_image
from texkit.io.inputs import HEAD, Input

SUFFIXES = (".xml", ".json", ".jsonl", ".csv", ".tsv", ".txt", ".dat", ".lst", ".info")
# What COCO keeps beside its `instances_…` files.
COCO_EXTRAS = ("captions_", "person_keypoints_", "image_info_", "panoptic_", "stuff_", "labels_")


@dataclass
class Annotations:
    """Files that together label a data set once."""

    format: Format | None  # None if they look like boxes, but are of no format that we read
    files: list[str]
    are_detections: bool = False
    config: str | None = None  # the data.yaml that says where the parts are
    names_parts: bool = False  # whether its one file may say which part each photo is in

    def __str__(self) -> str:
        more = f" and {len(self.files) - 1} more" if len(self.files) > 1 else ""
        files = self.config or (
            " + ".join(self.files) if len(self.files) <= 3 else self.files[0] + more
        )
        return f"{files} ({self.format.name if self.format else 'of no known format'})"


@dataclass
class Division:
    parts: Parts
    of_files: bool = False  # whether the members are annotation files, rather than photos


def is_image_set(path: str) -> bool:
    """Whether this is one of VOC's lists."""
    *_, above, folder, name = "", "", *PurePath(os.path.abspath(path)).parts
    in_place = folder == "ImageSets" or (above, folder) == ("ImageSets", "Main")
    return in_place and name.endswith(".txt")


def listed_names(path: str) -> list[str]:
    """The entries of a list. VOC's lists for one class have a flag after each."""
    lines = Input(path, "a list of photos").lines() if os.path.getsize(path) else []
    return [re.sub(r"\s+(-1|0|1)$", "", line.strip()) for line in lines if line.strip()]


class Survey:
    """Files are only sniffed here, so none counts as an input until it is read."""

    def __init__(self, folder: str) -> None:
        self.folder = self.photo_folder = folder
        self.files = list(walk(folder))
        self.photos = list(filter(is_image, self.files))
        if not self.photos:  # a folder of labels
            for twin in twins(folder, LABEL_FOLDERS, PHOTO_FOLDERS)[:1]:
                self.photo_folder, self.photos = twin, list(filter(is_image, walk(twin)))
        self.index = index_of(self.photos)
        self.self_divided: set[str] = set()  # the files that may name their photos' parts

    @cached_property
    def sets(self) -> list[Annotations]:
        sets = self._sets_among(self.files)
        if all(found.are_detections for found in sets):  # a folder of photos, with labels beside it
            apart = (
                f for twin in twins(self.folder, PHOTO_FOLDERS, LABEL_FOLDERS) for f in walk(twin)
            )
            sets += self._sets_among([file for file in apart if stem_of(file) in self.index])
        return sets

    def candidates(self, form: str | None) -> list[Annotations]:
        """The sets that could be meant. Detections give way to true boxes."""
        sets = self.sets
        if form:
            sets = [found for found in sets if found.format is registry.named(form)]
        return [found for found in sets if not found.are_detections] or sets

    def only(self, form: str | None) -> Annotations:
        sets = self.candidates(form)
        if not sets:
            raise InputError(
                f"{self.folder}: expected boxes, but found no {form or 'annotation'} files"
            )
        if len(sets) > 1:
            raise InputError(
                f"{self.folder}: holds {len(sets)} sets of boxes; name the one that is meant, "
                f"or its --input-format: {'; '.join(map(str, sets[:8]))}"
            )
        return sets[0]

    def _sets_among(self, files: list[str]) -> list[Annotations]:
        by_format: dict[Format | None, dict[str, bool]] = defaultdict(dict)
        configs, others, ledger_of = [], [], cache(Ledger)
        for path in files:
            name = os.path.basename(path).lower()
            if not name.endswith((*SUFFIXES, ".yaml", ".yml", ".data")) or not os.path.isfile(path):
                continue
            try:
                with open(path, "rb") as stream:
                    form, sample = registry.sniff(path, stream.read(HEAD), Path(path).read_bytes)
            except PermissionError:  # then it cannot be told from boxes
                by_format[None][path] = False
                continue
            is_sidecar = stem_of(path) in self.index
            if is_yaml(name) or name.endswith(".data"):
                configs += [path] * is_config(path, Path(path).read_text("utf-8-sig", "ignore"))
            elif form:
                is_ours = form.per_photo and ledger_of(os.path.dirname(path)).is_ours(path)
                by_format[form][path] = is_ours or form.is_detections(sample)
                self.self_divided.update([path] * form.names_parts(sample))
            elif registry.looks_like_boxes(sample, is_sidecar) and not LISTS.fullmatch(name):
                by_format[None][path] = False
            else:
                others.append((path, is_sidecar, ledger_of(os.path.dirname(path))))
        sets = [found for form, kinds in by_format.items() for found in self._sets_of(form, kinds)]
        self._adopt(sets, others)
        return self._configured(sets, configs)

    def _sets_of(self, form: Format | None, are_detections: dict[str, bool]) -> list[Annotations]:
        files = list(are_detections)
        if form is None or form.per_photo or all(stem_of(file) in self.index for file in files):
            # A folder that has been corrected in part holds labels, not detections.
            labelled = {os.path.dirname(file) for file in files if not are_detections[file]}
            truth = [file for file in files if os.path.dirname(file) in labelled]
            found = [file for file in files if os.path.dirname(file) not in labelled]
            sets = [Annotations(form, truth), Annotations(form, found, are_detections=True)]
            return [part for whole in sets if whole.files for part in self._copies(whole)]
        sets = [Annotations(form, [file], True) for file in files if are_detections[file]]
        files = _without_extras([file for file in files if not are_detections[file]])
        parts = list(map(self._part_of_file, files))
        if len(files) > 1 and UNNAMED not in parts and len(set(parts)) == len(parts):
            return [Annotations(form, files), *sets]
        return [Annotations(form, [f], names_parts=f in self.self_divided) for f in files] + sets

    def _copies(self, whole: Annotations) -> list[Annotations]:
        """If some photo has more files than one, each folder of them is a set of its own."""
        owners = index_of(whole.files)
        if all(len(files) <= len(self.index.get(stem, files)) for stem, files in owners.items()):
            return [whole]
        folders = defaultdict(list)
        for file in whole.files:
            folders[os.path.dirname(file)].append(file)
        return [Annotations(whole.format, f, whole.are_detections) for f in folders.values()]

    def _adopt(self, sets: list[Annotations], others: list[tuple[str, bool, Ledger]]) -> None:
        """A photo's file that lies among a set's, but is empty or broken, is one of them."""
        homes = {
            (os.path.dirname(file), os.path.splitext(file)[1]): found
            for found in sets
            if found.format and found.format.per_photo
            for file in found.files
        }
        for path, is_sidecar, ledger in others:
            found = homes.get((os.path.dirname(path), os.path.splitext(path)[1]))
            if found and (is_sidecar or ledger.photo_of(path)):
                found.files.append(path)
        for found in sets:
            found.files.sort()

    def _configured(self, sets: list[Annotations], configs: list[str]) -> list[Annotations]:
        """A data.yaml that has parts stands for the YOLO files of its folder."""
        labels = [s for s in sets if s.format is yolo.FORMAT and not s.are_detections]
        configs = [path for path in configs if labels and _declares_parts(path)]
        if not configs:
            return sets
        files = [file for found in labels for file in found.files]
        described = [Annotations(yolo.FORMAT, files, config=path) for path in configs]
        return described + [found for found in sets if not any(found is s for s in labels)]

    def _part_of_file(self, file: str) -> str:
        return part_in_name(file) or part_of_folder(os.path.dirname(file[len(self.folder) :]))

    def divide(self, annotations: Annotations) -> Division:
        """By the first of these that tells parts: data.yaml, files, lists, and folders."""
        if annotations.config and (parts := yolo_config.found_parts(annotations.config)):
            return Division(parts)
        files = annotations.files
        own_files = files and all(stem_of(file) in self.index for file in files)
        per_photo = own_files or (annotations.format and annotations.format.per_photo)
        named = Division(grouped((self._part_of_file(file), file) for file in files), of_files=True)
        if not per_photo and names_of(named.parts):
            return named
        if parts := self._by_lists():
            return Division(parts)
        parts = by_folder(self.photos, self.photo_folder)
        if per_photo and not is_divided(parts):  # the files may be divided, and the photos not
            apart = by_folder([os.path.splitext(file)[0] for file in files], self.folder)
            if is_divided(apart):
                parts = {part: self.photos_named(stems) for part, stems in apart.items()}
        return Division(parts) if self.photos else Division({UNNAMED: files}, of_files=True)

    def _by_lists(self) -> Parts:
        """By VOC's ImageSets, or by train.txt and val.txt at the top of the folder."""
        top = os.path.normpath(self.folder)
        lists = [
            path
            for path in self.files
            if stem_of(path) in WORDS
            and path.endswith(".txt")
            and (is_image_set(path) or os.path.normpath(os.path.dirname(path)) == top)
        ]
        parts: Parts = {}
        for path in _without_extras(lists):
            if photos := self.photos_named(listed_names(path)):
                parts.setdefault(WORDS[stem_of(path)], []).extend(photos)
        return parts

    def photos_named(self, names: list[str]) -> list[str]:
        """The photos that a list means, whose entries may lack their suffix and their folder."""
        photos = []
        for name in names:
            file = name.replace("\\", "/").rpartition("/")[2]
            stem = stem_of(file) if is_image(file) else file.casefold()
            photos += closest(name, self.index.get(stem, []))
        return photos


def _declares_parts(config: str) -> bool:
    text = Path(config).read_text("utf-8-sig", "ignore")
    return bool(re.search(rf"(?m)^({'|'.join(WORDS)})\s*[:=]", text))


def _without_extras(files: list[str]) -> list[str]:
    """Leave out what repeats the others: `trainval` beside `train`, and COCO's other tasks."""
    names = {file: os.path.basename(file).lower() for file in files}
    if any(name.startswith("instances_") for name in names.values()):
        files = [file for file in files if not names[file].startswith(COCO_EXTRAS)]
    proper = [file for file in files if "trainval" not in names[file]]
    return proper if "train" in map(part_in_name, proper) else files
