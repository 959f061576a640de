"""From what the user names to one data set: its format, its part, and its boxes on its photos."""

import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path
from threading import RLock

from texkit.base.errors import InputError
from texkit.base.progress import log
from texkit.io.formats import registry, sizes
from texkit.io.formats.dataset import Dataset, merged
from texkit.io.formats.finder import Finder
from texkit.io.formats.folder import Folder, subset
from texkit.io.formats.format import Context, Format, Sample
from texkit.io.formats.parts import part_in_name
from texkit.io.inputs import Input
from texkit.io.regions import file_of
from texkit.io.suffixes import is_image
from texkit.io.tables import is_json_table

__all__ = ["Dataset", "holds_boxes", "listed_photos", "read_dataset", "scanned_dataset"]

_examining = RLock()  # a scan lists a pipe in one thread, while another asks for its classes


@dataclass
class _Known:
    """What has been learned of an input. It is kept on `Input.opened`."""

    folder: Folder | None = None  # that it is, or describes
    format: Format | None = None  # of a file
    sample: Sample = field(default_factory=lambda: Sample("", ""))
    content: bytes | None = None  # of a pipe, which cannot be read again
    listed: Dataset | None = None  # its photos, without their boxes
    announced: bool = False  # whether the user has been told its part

    @property
    def is_marked_up(self) -> bool:
        """Whether it is XML or JSON, and so no list of images, unless it is a table of them."""
        sample = self.sample
        if sample.is_json:
            return not is_json_table(sample.text)
        return bool(sample.root) and not is_image(sample.first)


def holds_boxes(source: Input) -> bool:
    """Whether this is annotations, rather than images or a list of them.

    What only looks like them counts too, so that it is refused by name and not taken for crops.
    """
    if not _could_hold_boxes(source):
        return False
    known = _examine(source)
    if known.folder:
        return not source.is_folder or bool(source.reading.format or known.folder.survey.sets)
    return bool(known.format) or known.is_marked_up or registry.looks_like_boxes(known.sample)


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
    datasets, known = [], [photo.name for photo in truth.photos] if truth else []
    for form, group in groupby(inputs, lambda source: _examine(source).format):
        sources = list(group)
        # The files of single photos are one data set, however many the user names.
        for together in [sources] if form and form.per_photo else [[s] for s in sources]:
            context = Context(skip_bad, truth=truth, finder=Finder(known))
            datasets.append(dataset := _read(together, context))
            sizes.fit(dataset.photos, together[0].name)
            for what, count in context.passed_over.items():
                log.warning("%s: passed over %s: %d", together[0].name, what, count)
            if not summarise:
                _announce(together[0], dataset)
    dataset = merged(datasets)
    if summarise and datasets:
        log.info("read %s", dataset.summary())
    return dataset


def listed_photos(source: Input) -> list[str] | None:
    """The photos that a data set stands for. None leaves a folder whole, and a list a list."""
    if not holds_boxes(source):
        return None
    known = _examine(source)
    if known.folder and source.is_folder:
        dataset = known.folder.part_to_scan()
    else:  # a table of boxes that we cannot read may still list its photos
        dataset = _listed(source) if known.folder or known.format or known.is_marked_up else None
    if dataset is None:
        return None
    _announce(source, dataset)
    return list(dict.fromkeys(photo.name for photo in dataset.photos))


def scanned_dataset(inputs: Iterable[Input], required: bool = False) -> Dataset:
    """The ids and classes of the data sets among the inputs of a scan, for its results to follow.

    Unless they are `required`, annotations that cannot be read have none.
    """
    datasets = []
    for source in filter(holds_boxes, inputs):
        folder = _examine(source).folder
        if folder and source.is_folder and all(s.are_detections for s in folder.survey.sets):
            continue
        try:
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
    with _examining:
        if isinstance(source.opened, _Known):
            return source.opened
        if source.is_store:
            raise InputError(f"{source.name}: expected {source.expected}, but got a store")
        asked = registry.named(source.reading.format) if source.reading.format else None
        source.opened = known = _Known(Folder.of(source))
        if not known.folder:
            form, known.sample = registry.sniff(source.name, source.head, lambda: _content(source))
            known.format = asked or form
        return known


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
    if known.folder:
        return known.folder.read(context)
    # Of a text that no format knows, the reader of tables says best what it lacks.
    if not known.format and known.is_marked_up:
        raise registry.unknown(source.name)
    form = known.format or registry.named("table")
    dataset = replace(form.read(list(map(_reopened, sources)), context), format=form.name)
    wanted = source.reading.part
    if wanted and any(dataset.subsets.values()):
        return subset(dataset, source.reading, source.name)
    is_other = wanted not in (None, "all", part_in_name(source.name))
    if is_other and not form.is_detections(known.sample):
        log.warning("%s: is a file, so it is taken whole, whatever --part says", source.name)
    return dataset


def _listed(source: Input) -> Dataset:
    with _examining:
        known = _examine(source)
        known.listed = known.listed or _read([source], Context(names_only=True))
        return known.listed


def _announce(source: Input, dataset: Dataset) -> None:
    known = _examine(source)
    if dataset.part and not known.announced:
        known.announced = True
        taken = "all parts" if dataset.part == "all" else f"the {dataset.part} part"
        others = f"of {', '.join(dataset.parts)}" if dataset.parts[1:] else "the only one there"
        log.info("%s: took %s (%s)", source.name, taken, others)
