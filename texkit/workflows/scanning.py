"""Scanning many named images with one model or several."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from texkit.base.errors import UsageError
from texkit.base.parallel import imap
from texkit.base.progress import track
from texkit.features.colour import to_planes
from texkit.features.exposure import brightened
from texkit.geometry.boxes import Box, Photo
from texkit.geometry.warp import Mipmap
from texkit.io.mapping import Mapper, map_images
from texkit.io.sources import Source
from texkit.scanning.model import Model
from texkit.scanning.options import Options
from texkit.scanning.scanner import labelling, scan

LARGE = 1 << 21  # pixels from which one photo is worth sharing between threads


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
            "angle": self.options.rotate > 0,
            "frame": frames,
            "accept": self.options.weak,
            "confidence": any(m.calibration_of(m.method(self.options.method)) for m in judges),
        }
        return ["image", "x", "y", "w", "h", "score", *filter(present.get, present)]

    def __call__(self, source: Source) -> Photo:
        pixels = source.read(self.colour)
        size = pixels.shape[1], pixels.shape[0]
        # Models that want the same pixels share them; the decoded ones go before the search starts.
        views = {m.brightens: brightened(pixels) if m.brightens else pixels for m in self.models}
        photos = {key: Mipmap(to_planes(view[None], self.colour)[0]) for key, view in views.items()}
        del pixels, views
        threads, boxes = self.alone or size[0] * size[1] > LARGE, list[Box]()
        for model in self.models:
            boxes += scan(model, photos[model.brightens], self.options, self.then, threads)
        if self.only:
            boxes = [box for box in boxes if box.label in self.only]
        return Photo(source.name, source.on_original(boxes), source.frame, source.original or size)

    def over(
        self, sources: Iterable[Source], skip_bad: bool = False, mapper: Mapper = imap
    ) -> Iterator[Photo]:
        """Each photo as soon as it is done, in order."""
        return track(map_images(self, sources, skip_bad, mapper), "scanning")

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
    chances = np.array([box.confidence or 0 for box in photo.boxes]).clip(1e-6, 1 - 1e-6)
    return float(-(chances * np.log2(chances) + (1 - chances) * np.log2(1 - chances)).sum())
