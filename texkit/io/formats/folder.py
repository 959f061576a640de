"""Reading a data set that is a folder, or that a data.yaml or a list of VOC's describes."""

import os
from dataclasses import replace

from texkit.base.errors import InputError
from texkit.geometry.boxes import Photo
from texkit.io import guard
from texkit.io.formats import registry, voc, yolo, yolo_config
from texkit.io.formats.classes import is_settings
from texkit.io.formats.dataset import Dataset
from texkit.io.formats.division import Division, divide, image_sets_root, photos_listed
from texkit.io.formats.finder import index_of, stem_of
from texkit.io.formats.format import Context
from texkit.io.formats.parts import UNNAMED, choose, grouped, is_divided, names_of
from texkit.io.formats.survey import Annotations, Survey
from texkit.io.inputs import Input, Reading, tidy


class Folder:
    def __init__(self, source: Input, path: str) -> None:
        self.name, self.reading, self.survey = source.name, source.reading, Survey(path)
        self.is_named = source.is_folder  # rather than described by a file

    @classmethod
    def of(cls, source: Input) -> "Folder | None":
        if source.is_folder:
            return cls(source, source.name)
        if source.folder is None:
            return None
        path = (
            source.folder or os.curdir if is_settings(source.name) else image_sets_root(source.name)
        )
        return cls(source, path) if path else None

    def read(self, context: Context) -> Dataset:
        annotations = self._annotations()
        return self._read(annotations, self._division(annotations), context)

    def part_to_scan(self) -> Dataset | None:
        """The photos of the part, if there are parts. Boxes are read only where they tell them."""
        sets = [s for s in self.survey.candidates(self.reading.format) if not s.are_detections]
        choices = {}
        for annotations in sets:
            for file in annotations.files:
                guard.reads(file)  # the results must not replace true boxes
            if annotations.format and (choice := self._part_by(annotations)):
                choices[frozenset(os.path.abspath(photo.name) for photo in choice.photos)] = choice
        if len(choices) > 1:
            self.survey.only(self.reading.format)  # raises, naming them
        if sets and not choices:
            choose({UNNAMED: []}, self.reading, self.name)  # raises, if a part was asked for
        return next(iter(choices.values()), None)

    def _part_by(self, annotations: Annotations) -> Dataset | None:
        division = self._division(annotations)
        parts = names_of(division.parts)
        matters = is_divided(division.parts) or (parts and self.reading.part)
        if matters and not division.of_files:
            part, names = choose(division.parts, self.reading, self.name)
            return Dataset(list(map(Photo, names)), part=part, parts=parts)
        if matters or (annotations.names_parts and not parts):
            dataset = self._read(annotations, division, Context(names_only=True))
            if dataset.part and (self.reading.part or len(dataset.parts) > 1):
                return dataset
        return None

    def _annotations(self) -> Annotations:
        form = self.reading.format
        if self.is_named:
            return self.survey.only(form)
        if is_settings(self.name):
            return Annotations(yolo.FORMAT, [], config=self.name)
        has_voc = self.survey.candidates(voc.FORMAT.name)
        return self.survey.only(form or (voc.FORMAT.name if has_voc else None))

    def _division(self, annotations: Annotations) -> Division:
        if not self.is_named and not annotations.config:
            return Division({UNNAMED: photos_listed(self.survey, self.name)})
        division = divide(self.survey, annotations)
        if annotations.config and not names_of(division.parts) and self.reading.part != "all":
            places = list(yolo_config.declared_parts(annotations.config).values())
            if any(place != places[0] for place in places):
                raise InputError(
                    f"{annotations.config}: none of its parts is there, such as {places[0][0]}; "
                    "--part all takes every photo beside it"
                )
        return division

    def _read(self, annotations: Annotations, division: Division, context: Context) -> Dataset:
        if not (form := annotations.format):
            error = registry.unknown(annotations.name)
            raise InputError(f"{error}; --input-format {registry.NO_BOXES} takes the photos alone")
        parts = names_of(division.parts)
        # A file may divide what its folder does not, and then the choice waits until it is read.
        waits = annotations.names_parts and not parts
        part, members = choose(division.parts, Reading() if waits else self.reading, self.name)
        if division.of_files:
            files = members
        else:
            context.photos, context.config = list(map(tidy, members)), annotations.config
            files = self._files_for(annotations, context)
        if not context.owners:
            context.finder.known |= index_of(map(tidy, self.survey.photos))
        dataset = form.read([Input(file, "boxes") for file in files], context)
        dataset = replace(dataset, format=form.name, part=part, parts=parts)
        if twice := context.finder.described_twice:
            raise InputError(
                "{} and {} both describe {}; name the set that is meant".format(*twice)
            )
        if not division.of_files:
            self._keep_part(dataset, context, is_all=not parts and self.is_named)
        if annotations.are_detections:
            context.passed_over.clear()
        return subset(dataset, self.reading, self.name) if waits else dataset

    def _files_for(self, annotations: Annotations, context: Context) -> list[str]:
        """The files that may describe the photos: all but those that are named after others."""
        files = annotations.files
        if annotations.config:
            if owners := yolo_config.label_files(context.photos):
                context.owners = owners
                return list(owners)
            files = [file for found in self.survey.candidates("yolo") for file in found.files]
        elif not (annotations.format and annotations.format.per_photo):
            return files
        wanted = set(map(stem_of, context.photos))
        files = [
            file for file in files if stem_of(file) in wanted or not self.survey.is_sidecar(file)
        ]
        if not files and annotations.format is not yolo.FORMAT:
            raise InputError(f"{self.name}: the photos of that part have no annotations")
        return files

    def _keep_part(self, dataset: Dataset, context: Context, is_all: bool) -> None:
        """Drop the photos of other parts, and count those that lack a file or annotations."""
        kept = _among(dataset.photos, context.photos)
        if unlabelled := len(context.photos) - len({photo.name for photo in kept}):
            context.passed_over["photos that have no annotations"] += unlabelled
        if not is_all:
            if missing := sum(not os.path.exists(photo.name) for photo in dataset.photos):
                context.passed_over["annotated photos that are missing"] += missing
            dataset.photos = kept


def _among(photos: list[Photo], names: list[str]) -> list[Photo]:
    wanted = set(map(os.path.abspath, names))
    return [photo for photo in photos if os.path.abspath(photo.name) in wanted]


def subset(dataset: Dataset, reading: Reading, name: str) -> Dataset:
    """The part of a data set whose file says which part each photo is in."""
    parts = grouped((dataset.subsets.get(p.name, UNNAMED), p.name) for p in dataset.photos)
    part, members = choose(parts, reading, name)
    return replace(
        dataset, photos=_among(dataset.photos, members), part=part, parts=names_of(parts)
    )
