"""Models at work on named images. Each job can be pickled, to run on another machine."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from texkit.base.parallel import imap
from texkit.base.types import Array
from texkit.features.colour import to_planes
from texkit.geometry.boxes import Photo
from texkit.geometry.warp import Mipmap
from texkit.io.images import resize
from texkit.io.inputs import Input
from texkit.io.mapping import Mapper, map_stacks
from texkit.io.sources import Source, find_images, store_of
from texkit.scanning.model import Model
from texkit.scanning.options import Options
from texkit.scanning.scanner import scan

LARGE = 1 << 21  # pixels from which one photo is worth sharing between threads


@dataclass(frozen=True)
class Scoring:
    models: list[Model]
    method: str | None = None

    def inputs(
        self, inputs: list[Input], skip_bad: bool = False, mapper: Mapper = imap
    ) -> Iterator[tuple[list[str], Array]]:
        """(names, scores) in batches, with a column for each model. Inputs may be pyramids."""
        images: list[Input] = []
        for source in inputs:
            if source.is_store and store_of(source).kind == "pyramids":
                from texkit.io.batches import read_pyramids

                yield from self.sources(find_images(images), skip_bad, mapper) if images else ()
                yield from mapper(
                    partial(self._pyramids, source.name), read_pyramids(store_of(source))
                )
                images = []
            else:
                images.append(source)
        yield from self.sources(find_images(images), skip_bad, mapper) if images else ()

    def sources(
        self, sources: Iterable[Source], skip_bad: bool = False, mapper: Mapper = imap
    ) -> Iterator[tuple[list[str], Array]]:
        windows = {model.window for model in self.models}
        size = windows.pop() if len(windows) == 1 else None
        colour = any(model.colour for model in self.models)
        return map_stacks(self._stack, sources, colour, size, skip_bad, mapper)

    def _stack(self, stack: Array) -> Array:
        columns = []
        for model in self.models:
            sized = np.stack([resize(i, model.window) for i in stack]) if model.window else stack
            columns.append(model.score(to_planes(sized, model.colour), model.method(self.method)))
        return np.column_stack(columns)

    def _pyramids(self, store: str, batch: tuple) -> tuple[list[str], Array]:
        names, pyramids = batch
        scores = [m.score_pyramids(pyramids, m.method(self.method), store) for m in self.models]
        return names, np.column_stack(scores)


@dataclass(frozen=True)
class Scanning:
    models: list[Model]
    options: Options
    then: Model | None = None
    alone: bool = False  # no other photo keeps the threads busy

    @property
    def colour(self) -> bool:
        return any(model.colour for model in (*self.models, self.then) if model)

    def __call__(self, source: Source) -> Photo:
        photo = Mipmap(to_planes(source.read(self.colour)[None], self.colour)[0])
        threads = self.alone or photo.size[0] * photo.size[1] > LARGE
        boxes = [
            box for m in self.models for box in scan(m, photo, self.options, self.then, threads)
        ]
        return Photo(
            source.name, source.on_original(boxes), source.frame, source.original or photo.size
        )
