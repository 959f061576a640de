"""Scanning many named images with one model or several."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from texkit.base.errors import UsageError
from texkit.base.parallel import imap
from texkit.base.progress import track
from texkit.base.types import Size
from texkit.features.colour import to_mipmap
from texkit.features.exposure import brightened
from texkit.geometry.boxes import Box, Photo
from texkit.geometry.warp import Mipmap
from texkit.io.images import BadImage
from texkit.io.mapping import Mapper, map_batches, map_images
from texkit.io.sources import Source
from texkit.scanning.model import Model
from texkit.scanning.options import Options
from texkit.scanning.scanner import labelling, scan

LARGE = 1 << 21  # pixels from which one photo is worth sharing between threads
PLAUSIBLE = 0.1  # the confidence under which a box is mere clutter
BATCH_PIXELS = 1 << 19


class _Read(NamedTuple):
    source: Source
    size: Size
    photos: dict[bool, Mipmap]  # brightened or not, as the models want it

    @property
    def pixels(self) -> int:
        return self.size[0] * self.size[1]


@dataclass(frozen=True)
class Scanning:
    """A function from a source to its photo with boxes. It can be pickled, to run elsewhere."""

    models: Sequence[Model]
    options: Options
    then: Model | None = None
    only: Sequence[str] = ()  # the labels to report; by default, all
    alone: bool = False  # no other photo keeps the threads busy

    def __post_init__(self) -> None:
        named = [*self.only, *self.options.class_thresholds, *self.options.class_confidences]
        if unknown := [label for label in named if label not in self._all_labels]:
            listed = ", ".join(filter(None, self._all_labels)) or "none"
            raise UsageError(f"no model has the label {unknown[0]}; those present: {listed}")

    @property
    def colour(self) -> bool:
        return any(model.colour for model in (*self.models, self.then) if model)

    @property
    def _all_labels(self) -> list[str]:
        labels = (label for model in self.models for label in labelling(model, self.then).labels)
        return list(dict.fromkeys(labels))

    @property
    def labels(self) -> list[str]:
        return [label for label in self._all_labels if not self.only or label in self.only]

    def columns(self, frames: bool) -> list[str]:
        """Of a table of the results."""
        judges = [self.then] if self.then else self.models
        present = {
            "label": any(self.labels),
            "angle": self.options.rotate > 0 or any(m.usual_rotation() for m in self.models),
            "frame": frames,
            "accept": self.options.weak,
            "confidence": any(m.calibration_of(m.method(self.options.method)) for m in judges),
        }
        return ["image", "x", "y", "w", "h", "score", *filter(present.get, present)]

    def __call__(self, source: Source) -> Photo:
        return self._scan([self._read(source)])[0]

    def over(
        self,
        sources: Iterable[Source],
        skip_bad: bool = False,
        mapper: Mapper = imap,
        live: bool = False,
    ) -> Iterator[Photo]:
        """In order. Small photos are scanned in batches, unless they are `live`: slow in coming."""
        if live:
            return track(map_images(self, sources, skip_bad, mapper), "scanning")
        return track(map_batches(self._batch, sources, skip_bad, mapper), "scanning")

    def _batch(self, sources: list[Source]) -> list[Photo | BadImage]:
        results, waiting = list[Photo | BadImage](), list[_Read]()
        for source in sources:
            try:
                waiting.append(self._read(source))
            except BadImage as error:
                results += [*self._scan(waiting), error]
                waiting.clear()
            if sum(read.pixels for read in waiting) > BATCH_PIXELS:  # small files, but large photos
                results += self._scan(waiting)
                waiting.clear()
        return [*results, *self._scan(waiting)]

    def _read(self, source: Source) -> _Read:
        pixels = source.read(self.colour)
        photos = {
            brighten: to_mipmap(brightened(pixels) if brighten else pixels, self.colour)
            for brighten in {model.brightens for model in self.models}
        }
        return _Read(source, (pixels.shape[1], pixels.shape[0]), photos)

    def _scan(self, batch: list[_Read]) -> list[Photo]:
        if len(batch) > 1 and batch[-1].pixels > BATCH_PIXELS:  # it is not worth copying
            return self._scan(batch[:-1]) + self._scan(batch[-1:])
        threads = self.alone or any(read.pixels > LARGE for read in batch)
        by_model = [
            scan(
                model,
                [read.photos[model.brightens] for read in batch],
                self.options,
                self.then,
                threads,
            )
            for model in self.models
        ]
        photos = []
        for (source, size, _), *found in zip(batch, *by_model, strict=True):
            boxes = [b for own in found for b in own if not self.only or b.label in self.only]
            photos.append(
                Photo(source.name, source.on_original(boxes), source.frame, source.original or size)
            )
        return photos

    def beside_truth(
        self, labelled: Sequence[tuple[Source, list[Box]]], skip_bad: bool = False
    ) -> tuple[list[Photo], list[Photo]]:
        """What it finds on labelled photos, and the same photos with their true boxes."""

        def both(item: tuple[Source, list[Box]]) -> tuple[Photo, Photo]:
            found = self(item[0])
            return found, replace(found, boxes=item[1])

        pairs = list(track(map_images(both, labelled, skip_bad), "scanning", len(labelled)))
        return [found for found, _ in pairs], [truth for _, truth in pairs]


def ranked(photos: Iterable[Photo]) -> list[Photo]:
    """Retrieval (§6.3): each photo with its best box alone, the best photo first."""

    def score(box: Box) -> float:
        return box.score or 0

    def place(photo: Photo) -> float:
        return -score(photo.boxes[0]) if photo.boxes else np.inf

    best = [replace(p, boxes=[max(p.boxes, key=score)] if p.boxes else []) for p in photos]
    return sorted(best, key=place)


def counts(photo: Photo, labels: Sequence[str]) -> dict[str, int]:
    """For each label, zeros included."""
    counted = Counter(box.label for box in photo.boxes)
    return {label: counted[label] for label in labels}


def doubt(photo: Photo) -> float:
    """The entropy of the boxes' confidences, in bits: how much labelling the photo would tell."""
    chances = np.array([box.confidence or 0 for box in photo.boxes])
    chances = chances[(chances > PLAUSIBLE) & (chances < 1)]
    return float(-(chances * np.log2(chances) + (1 - chances) * np.log2(1 - chances)).sum())
