"""From what the user names to one data set: its format, its part, and its boxes on its photos."""

import io
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path

from texkit.base.errors import InputError
from texkit.base.progress import log
from texkit.geometry.boxes import Photo
from texkit.io import guard
from texkit.io.formats import registry, sizes, voc, yolo, yolo_config
from texkit.io.formats.classes import is_yaml
from texkit.io.formats.dataset import Dataset, merged
from texkit.io.formats.finder import Finder, index_of, stem_of
from texkit.io.formats.format import Context, Format, Sample
from texkit.io.formats.parts import UNNAMED, choose, grouped, is_divided, names_of, part_in_name
from texkit.io.formats.survey import Annotations, Division, Survey, is_image_set, listed_names
from texkit.io.images import is_image
from texkit.io.inputs import Input, Reading, tidy
from texkit.io.regions import file_of

__all__ = ["Dataset", "holds_boxes", "listed_photos", "read_dataset", "scanned_dataset"]


@dataclass
class _Known:
    """What has been learned of an input. It is kept on `Input.opened`."""

    survey: Survey | None = None  # of a folder, or of the one that a data.yaml or a list describes
    format: Format | None = None  # of a file
    sample: Sample = field(default_factory=lambda: Sample("", ""))
    content: bytes | None = None  # of a pipe, which cannot be read again
    listed: Dataset | None = None  # its photos, without their boxes
    announced: bool = False  # whether the user has been told its part


def holds_boxes(source: Input) -> bool:
    """Whether this is annotations, rather than images or a list of them.

    What only looks like them counts too, so that it is refused by name and not taken for crops.
    """
    if not _could_hold_boxes(source):
        return False
    known = _examine(source)
    if source.is_folder:
        assert known.survey
        return bool(source.reading.format or known.survey.sets)
    sample = known.sample
    marked_up = sample.is_json or (sample.root and not is_image(sample.first))
    return bool(known.survey or known.format or marked_up or registry.looks_like_boxes(sample))


def read_dataset(
    inputs: Iterable[Input],
    skip_bad: bool = False,
    summarise: bool = False,
    truth: Dataset | None = None,
) -> Dataset:
    """The photos of all the inputs, each once, in order of first mention.

    A line tells which part was taken; with `summarise`, what it holds as well. Boxes that are
    fractions need their photo: with `skip_bad`, an unreadable one comes without them. `truth` is
    the data set that the inputs were found on, for results that give only its ids or numbers.
    """
    datasets = []
    for form, group in groupby(inputs, lambda source: _examine(source).format):
        sources = list(group)
        # The files of single photos are one data set, however many the user names.
        for together in [sources] if form and form.per_photo else [[s] for s in sources]:
            known = [photo.name for photo in truth.photos] if truth else []
            context = Context(skip_bad, truth=truth, finder=Finder(known))
            datasets.append(dataset := _read(together, context))
            sizes.fit(dataset.photos, together[0].name)
            for what, count in context.passed_over.items():
                log.warning("%s: passed over %s: %d", together[0].name, what, count)
            if not summarise:
                _announce(together[0], dataset.part, dataset.parts)
    dataset = merged(datasets)
    if summarise and datasets:
        log.info("read %s", dataset.summary())
    return dataset


def listed_photos(source: Input) -> list[str] | None:
    """The photos that a data set stands for. None leaves a folder whole, and a list a list."""
    if source.is_folder:
        return _part_of_folder(source) if _could_hold_boxes(source) else None
    if not holds_boxes(source):
        return None
    known = _examine(source)
    if not (known.format or known.survey or known.sample.is_json or known.sample.root):
        return None  # a table of boxes that we cannot read may still list its photos
    dataset = _listed(source)
    _announce(source, dataset.part, dataset.parts)
    return list(dict.fromkeys(photo.name for photo in dataset.photos))


def scanned_dataset(inputs: Iterable[Input], required: bool = False) -> Dataset:
    """The ids and classes of the data sets among the inputs of a scan, for its results to follow.

    Unless they are `required`, a folder whose annotations cannot be read has none.
    """
    datasets = []
    for source in filter(holds_boxes, inputs):
        survey = _examine(source).survey
        try:
            if not survey or not all(found.are_detections for found in survey.sets):
                datasets.append(_listed(source))
        except InputError as error:
            if required:
                raise
            log.warning("the classes are numbered afresh, because %s", error)
    return merged(datasets)


def _could_hold_boxes(source: Input) -> bool:
    if source.reading.format == registry.NO_BOXES:
        return False
    if source.is_folder:
        return not source.is_store
    return not (is_image(file_of(source.name)) or source.is_video or source.is_store)


def _examine(source: Input) -> _Known:
    if isinstance(source.opened, _Known):
        return source.opened
    if source.is_store:
        raise InputError(f"{source.name}: expected {source.expected}, but got a store")
    source.opened = known = _Known()
    asked = registry.named(source.reading.format) if source.reading.format else None
    if source.is_folder:
        known.survey = Survey(source.name)
    elif source.folder is not None and _is_config(source.name):
        known.survey = Survey(source.folder or os.curdir)
    elif source.folder is not None and is_image_set(source.name):
        steps = [os.pardir] * (1 if os.path.abspath(source.folder).endswith("ImageSets") else 2)
        known.survey = Survey(tidy(os.path.join(source.folder, *steps)))
    else:
        form, known.sample = registry.sniff(source.name, source.head, lambda: _content(source))
        known.format = asked or form
    return known


def _is_config(name: str) -> bool:
    return is_yaml(name) or name.lower().endswith(".data")


def _content(source: Input) -> bytes:
    if source.folder is not None:
        return Path(source.name).read_bytes()
    if source.opened.content is None:
        source.opened.content = source.stream.read()
    return source.opened.content


def _reopened(source: Input) -> Input:
    """An input is closed once it has been read."""
    again = Input(source.path, source.expected, source.reading)
    if source.folder is None:
        again.stream = io.BufferedReader(io.BytesIO(_content(source)))
    return again


def _read(sources: Sequence[Input], context: Context) -> Dataset:
    source, known = sources[0], _examine(sources[0])
    if known.survey:
        return _read_folder(source, known.survey, context)
    # Of a text that no format knows, the reader of tables says best what it lacks.
    if not known.format and (known.sample.is_json or known.sample.root):
        raise _unknown(source.name)
    form = known.format or registry.named("table")
    dataset = replace(form.read(list(map(_reopened, sources)), context), format=form.name)
    wanted = source.reading.part
    if wanted and any(dataset.subsets.values()):
        return _subset(dataset, source.reading, source.name)
    is_other = wanted not in (None, "all", part_in_name(source.name))
    if is_other and not form.is_detections(known.sample):
        log.warning("%s: is a file, so it is taken whole, whatever --part says", source.name)
    return dataset


def _unknown(files: str) -> InputError:
    return InputError(
        f"{files}: cannot be read as boxes in any format that texkit knows "
        f"({', '.join(sorted(registry.FORMATS))})"
    )


def _annotations(source: Input, survey: Survey) -> Annotations:
    if source.is_folder:
        return survey.only(source.reading.format)
    if _is_config(source.name):
        sets = survey.candidates(yolo.FORMAT.name)
        files = [file for found in sets for file in found.files]
        return Annotations(yolo.FORMAT, list(dict.fromkeys(files)), config=source.name)
    has_voc = survey.candidates(voc.FORMAT.name)
    return survey.only(source.reading.format or (voc.FORMAT.name if has_voc else None))


def _division(source: Input, survey: Survey, annotations: Annotations) -> Division:
    if not source.is_folder and is_image_set(source.name):
        return Division({UNNAMED: survey.photos_named(listed_names(source.name))})
    division = survey.divide(annotations)
    if annotations.config and not names_of(division.parts) and source.reading.part != "all":
        places = yolo_config.declared_parts(annotations.config)
        if len({tuple(written) for written in places.values()}) > 1:
            raise InputError(
                f"{annotations.config}: none of its parts is there, such as "
                f"{next(iter(places.values()))[0]}; --part all takes every photo beside it"
            )
    return division


def _read_folder(source: Input, survey: Survey, context: Context) -> Dataset:
    annotations = _annotations(source, survey)
    if not (form := annotations.format):
        error = _unknown(str(annotations).removesuffix(" (of no known format)"))
        raise InputError(f"{error}; --input-format {registry.NO_BOXES} takes the photos alone")
    division = _division(source, survey, annotations)
    parts = names_of(division.parts)
    # A file may divide what its folder does not, so the choice waits until it is read.
    reading = source.reading if parts or form.per_photo else replace(source.reading, part=None)
    part, members = choose(division.parts, reading, source.name)
    files = members if division.of_files else annotations.files
    photos = [] if division.of_files else list(map(tidy, members))
    is_selection = not division.of_files and set(members) != set(survey.photos)
    if annotations.config:
        files = yolo_config.label_files(photos) or _files_of(photos, files, survey)
    elif is_selection and form.per_photo:
        files = _files_of(photos, files, survey)
    context.photos, context.config = photos, annotations.config
    context.finder.known |= index_of(map(tidy, survey.photos))
    if not files and form is not yolo.FORMAT:
        raise InputError(f"{source.name}: its {part or 'listed'} photos have no annotations")
    dataset = form.read([Input(file, "boxes") for file in files], context)
    dataset = replace(dataset, format=form.name, part=part, parts=parts)
    if is_selection:
        dataset.photos = _among(dataset, photos)
    if not annotations.are_detections and (left := len(photos) - len(_among(dataset, photos))):
        context.passed_over["photos that have no annotations"] += left
    return dataset if parts or form.per_photo else _subset(dataset, source.reading, source.name)


def _files_of(photos: list[str], files: list[str], survey: Survey) -> list[str]:
    """The files that may belong to some of a folder's photos: all but those named after others."""
    wanted = set(map(stem_of, photos))
    return [f for f in files if stem_of(f) in wanted or stem_of(f) not in survey.index]


def _among(dataset: Dataset, names: list[str]) -> list[Photo]:
    wanted = set(map(os.path.abspath, names))
    return [photo for photo in dataset.photos if os.path.abspath(photo.name) in wanted]


def _subset(dataset: Dataset, reading: Reading, name: str) -> Dataset:
    """The part of a data set whose file says which part each photo is in."""
    names = [photo.name for photo in dataset.photos]
    parts = grouped((dataset.subsets.get(name, UNNAMED), name) for name in names)
    part, members = choose(parts, reading, name)
    return replace(dataset, photos=_among(dataset, members), part=part, parts=names_of(parts))


def _listed(source: Input) -> Dataset:
    known = _examine(source)
    known.listed = known.listed or _read([source], Context(names_only=True))
    return known.listed


def _part_of_folder(source: Input) -> list[str] | None:
    """The photos of the part, if a folder has parts. Its boxes are read only to learn them."""
    survey, reading = _examine(source).survey, source.reading
    assert survey
    sets = [found for found in survey.candidates(reading.format) if not found.are_detections]
    choices = {}
    for annotations in sets:
        for file in annotations.files:
            guard.reads(file)  # the results must not replace true boxes
        if annotations.format and (choice := _part_by(source, survey, annotations)):
            choices[frozenset(map(os.path.abspath, choice[0]))] = choice
    if len(choices) > 1:
        survey.only(reading.format)  # raises, naming them
    if not choices:
        if sets:
            choose({UNNAMED: []}, reading, source.name)  # raises, if a part was asked for
        return None
    photos, part, parts = choices.popitem()[1]
    _announce(source, part, parts)
    return photos


def _part_by(
    source: Input, survey: Survey, annotations: Annotations
) -> tuple[list[str], str | None, list[str]] | None:
    """The photos to take, their part and all the parts, if one set of annotations has parts."""
    form, reading = annotations.format, source.reading
    assert form
    division = _division(source, survey, annotations)
    parts = names_of(division.parts)

    def read(files: list[str]) -> Dataset:
        context = Context(names_only=True, finder=Finder(map(tidy, survey.photos)))
        return form.read([Input(file, "boxes") for file in files], context)

    if is_divided(division.parts) or (parts and reading.part):
        part, members = choose(division.parts, reading, source.name)
        if division.of_files:
            members = list(dict.fromkeys(photo.name for photo in read(members).photos))
        return members, part, parts
    if parts or not annotations.names_parts:
        return None
    dataset = _subset(read(annotations.files), reading, source.name)
    if dataset.part is None or not (reading.part or len(dataset.parts) > 1):
        return None
    return [photo.name for photo in dataset.photos], dataset.part, dataset.parts


def _announce(source: Input, part: str | None, parts: list[str]) -> None:
    known = _examine(source)
    if part and not known.announced:
        known.announced = True
        taken = "all parts" if part == "all" else f"the {part} part"
        others = f"of {', '.join(parts)}" if len(parts) > 1 else "the only one there"
        log.info("%s: took %s (%s)", source.name, taken, others)
