"""What tk-scan writes: boxes, counts, or the photos to label next."""

import heapq
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any

from texkit.base.errors import UsageError
from texkit.geometry.boxes import Photo
from texkit.io import export
from texkit.io.inputs import Input
from texkit.io.mapping import Mapper
from texkit.io.sources import find_frames
from texkit.io.tables import new_table
from texkit.workflows.scanning import Scanning, counts, doubt, ranked


@dataclass(frozen=True)
class Run:
    job: Scanning
    inputs: list[Input]
    skip_bad: bool
    mapper: Mapper

    def _photos(self) -> tuple[Iterator[Photo], bool]:
        """The scanned photos as they come, and whether some are frames."""
        found = find_frames(self.inputs, self.job.colour)
        job, sources = self.job, found.sources
        # On a pipe, the first photo must not wait for the name of the second.
        live = not all(source.folder is not None or source.is_folder for source in self.inputs)
        if not live:
            first = list(islice(sources, 2))
            job, sources = replace(job, alone=len(first) < 2), chain(first, sources)
        return job.over(sources, self.skip_bad, self.mapper, live), found.numbered

    def write_boxes(self, output: str | None, form: str | None, empty: bool, rank: bool) -> None:
        """`empty` gives a row to photos without boxes, and `rank` sorts them by their best."""
        form = export.box_format(form, output)
        photos: Iterable[Photo]
        photos, frames = self._photos()
        columns = self.job.columns(frames)
        if rank:
            photos, columns = ranked(photos), [name for name in columns if name != "accept"]
        elif export.is_table(form) and not empty:
            photos = (photo for photo in photos if photo.boxes)
        export.write_boxes(photos, form, output, columns, self.job.labels, scanned=self.inputs)

    def write_maps(self, output: str | None, form: Any) -> None:
        """Of a model of good samples: a "mask" for each image, or a store of "heat"."""
        from texkit.workflows.inspection import write_maps

        options, sources = self.job.options, find_frames(self.inputs, colour=True).sources
        if options.wants_confidence:
            raise UsageError(f"--format {form} takes a --threshold of heat, not a --confidence")
        threshold = next(iter(options.class_thresholds.values()), options.threshold)
        write_maps(self.job.models, sources, form, output, threshold, self.skip_bad, self.mapper)

    def write_counts(self, output: str | None, form: str | None) -> None:
        photos, frames = self._photos()
        with new_table(output, ["image", "label", "count"] + ["frame"] * frames, form) as table:
            for photo in photos:
                own = counts(photo, self.job.labels).items()
                table.write([photo.name, label, n] + [photo.frame] * frames for label, n in own)

    def write_doubts(self, output: str | None, form: str | None, most: int) -> None:
        if "confidence" not in self.job.columns(frames=False):
            raise UsageError("--to-label needs confidences, which tk-calibrate gives this model")
        photos, frames = self._photos()
        with new_table(output, ["image", "score"] + ["frame"] * frames, form) as table:
            chosen = heapq.nlargest(most, photos, key=doubt)
            table.write([p.name, round(doubt(p), 3)] + [p.frame] * frames for p in chosen)
