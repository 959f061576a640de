"""Scoring whole images, patches or pyramids with one model or several."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, groupby
from typing import Any

import numpy as np

from texkit.base.parallel import imap
from texkit.base.progress import track
from texkit.base.types import Array
from texkit.features.colour import to_planes
from texkit.features.exposure import brightened
from texkit.io.images import resize
from texkit.io.inputs import Input
from texkit.io.mapping import Mapper, map_stacks
from texkit.io.sources import Source, find_frames, store_of
from texkit.io.tables import new_table
from texkit.scanning.model import Model

Place = tuple[str, int | None]  # a name, and a frame
Batch = tuple[list[Place], Array]


@dataclass(frozen=True)
class Scoring:
    """Scores come as (images, classes) arrays, with the classes of all the models side by side."""

    models: Sequence[Model]
    method: str | None = None

    def write(
        self,
        inputs: list[Input],
        output: str | None,
        labelled: bool,
        skip_bad: bool,
        mapper: Mapper,
    ) -> None:
        """A table of each image's best score; `labelled` names its class even if there is one."""
        labels = [label for model in self.models for label in model.labels]
        thresholds = [m.threshold(m.method(self.method)) for m in self.models for _ in m.labels]
        batches, frames = self._batches(inputs, skip_bad, mapper)
        present = {
            "label": labelled or len(labels) > 1,
            "accept": all(model.reports_accept for model in self.models),
            "frame": frames,
        }
        columns = ["image", "score", *filter(present.get, present)]

        def row(place: Place, scores: Array) -> list[Any]:
            best = int(scores.argmax())
            cells = {"image": place[0], "frame": place[1], "label": labels[best]}
            accept = int(scores[best] >= (thresholds[best] or 0))
            return [(cells | {"score": float(scores[best]), "accept": accept})[c] for c in columns]

        with new_table(output, columns) as table:
            for places, scores in track(batches, "scoring"):
                table.write(map(row, places, scores))

    def _batches(
        self, inputs: list[Input], skip_bad: bool, mapper: Mapper
    ) -> tuple[Iterator[Batch], bool]:
        """The scores as they come, and whether some are of frames."""
        parts, frames = list[Iterator[Batch]](), False
        for are_pyramids, run in groupby(inputs, _holds_pyramids):
            if are_pyramids:
                from texkit.io.batches import read_pyramids

                for source in run:
                    pyramids = read_pyramids(store_of(source))
                    parts.append(mapper(partial(self._pyramids, source.name), pyramids))
            else:
                found = find_frames(list(run), self.colour)
                parts.append(self.sources(found.sources, skip_bad, mapper))
                frames |= found.numbered
        return chain.from_iterable(parts), frames

    @property
    def colour(self) -> bool:
        return any(model.colour for model in self.models)

    def sources(
        self, sources: Iterable[Source], skip_bad: bool = False, mapper: Mapper = imap
    ) -> Iterator[Batch]:
        windows = {model.window for model in self.models}
        size = windows.pop() if len(windows) == 1 else None
        return map_stacks(self._stack, sources, self.colour, size, skip_bad, mapper, Source.place)

    def _stack(self, stack: Array) -> Array:
        columns = []
        for model in self.models:
            planes = to_planes(as_seen_by(model, stack), model.colour)
            columns.append(model.score_classes(planes, model.method(self.method)))
        return np.hstack(columns)

    def _pyramids(self, store: str, batch: tuple) -> Batch:
        names, pyramids = batch
        scores = [m.score_pyramids(pyramids, m.method(self.method), store) for m in self.models]
        return [(name, None) for name in names], np.column_stack(scores)


def as_seen_by(model: Model, images: Array) -> Array:
    """(n, h, w) or (n, h, w, 3) bytes, at the size and the exposure that the model takes."""
    if model.window:
        images = np.stack([resize(image, model.window) for image in images])
    return np.stack(list(map(brightened, images))) if model.brightens_whole_images() else images


def _holds_pyramids(source: Input) -> bool:
    return source.is_store and store_of(source).kind == "pyramids"
