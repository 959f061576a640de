"""From images or boxes to patches of one size."""

from collections.abc import Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from texkit.base.errors import InputError
from texkit.base.progress import log, track
from texkit.base.types import Array, Size
from texkit.geometry.boxes import Box, Photo, require_stills, with_label
from texkit.geometry.cropping import cut_box, random_windows
from texkit.io.datasets import holds_boxes, read_dataset
from texkit.io.images import BadImage, resize, write_image
from texkit.io.inputs import Input
from texkit.io.mapping import BATCH, map_images
from texkit.io.pictures import new_pictures
from texkit.io.regions import region_name
from texkit.io.sources import Source, find_images, histories
from texkit.workflows.history import Output, step

RANDOM_SIZE = (32, 32)

Example = tuple[Source, list[Box] | None]  # None stands for the whole image


@dataclass(frozen=True)
class Plan:
    jobs: list[Example]
    size: Size
    colour: bool
    skip_bad: bool

    def cut(self) -> Iterator[tuple[str, Array, Size]]:
        """Each patch's name, its pixels, and its size before it was resized."""
        batch = BATCH if self.jobs[0][1] is None else 1
        parts = map_images(self._cut, self.jobs, self.skip_bad, batch=batch)
        for part in track(parts, "cutting", len(self.jobs)):
            yield from part

    def _cut(self, job: Example) -> list[tuple[str, Array, Size]]:
        source, boxes = job
        pixels = source.read(self.colour)
        if boxes is None:
            patches, sizes = [resize(pixels, self.size)], [source.original or pixels.shape[1::-1]]
        else:
            patches = [cut_box(pixels, box, self.size) for box in boxes]
            sizes = [box.size for box in source.on_original(boxes)]
        if self.colour and pixels.ndim == 2:
            patches = [np.dstack([patch] * 3) for patch in patches]
        return list(zip(_names(job), patches, sizes, strict=True))


def _names(job: Example) -> list[str]:
    source, boxes = job
    if boxes is None:
        return [source.name]
    return [region_name(source.name, box) for box in source.on_original(boxes)]


def read_examples(
    inputs: list[Input], label: str | None, skip_bad: bool, any_label: bool = False
) -> list[Example]:
    """Each image with its boxes, or with None if it came without."""
    boxed = [source for source in inputs if holds_boxes(source)]
    photos = read_dataset(boxed, skip_bad).photos if boxed else []
    require_stills(photos)
    photos = photos if any_label and label is None else with_label(photos, label)
    whole = find_images(source for source in inputs if source not in boxed)
    return [*((Source(photo.name), photo.boxes) for photo in photos), *((s, None) for s in whole)]


def _peek(skip_bad: bool, job: Example) -> tuple[Size, bool] | None:
    with suppress(BadImage) if skip_bad else nullcontext():
        return job[0].peek()
    return None


def plan_patches(
    inputs: list[Input],
    size: Size | None = None,
    label: str | None = None,
    random: int | None = None,
    seed: int = 0,
    skip_bad: bool = False,
    most_pixels: int = 1 << 16,
) -> Plan:
    """Decide what to cut. Without a size, take the median, shrunk to `most_pixels` if need be."""
    examples = read_examples(inputs, label, skip_bad, any_label=bool(random))
    headers = list(map_images(partial(_peek, skip_bad), examples, batch=BATCH))
    peeked = [(job, *header) for job, header in zip(examples, headers, strict=True) if header]
    # Cutting names and counts these, together with those that have only a sound header.
    bad = [(job[0], None) for job, header in zip(examples, headers, strict=True) if not header]
    if bad and not peeked:
        raise InputError(f"none of the {len(bad)} images could be read")
    sizes = [shape for _, shape, _ in peeked]
    jobs: list[Example] = [
        (source, boxes and Photo(source.name, boxes).usable(shape))
        for (source, boxes), shape, _ in peeked
    ]
    if random:
        size = size or RANDOM_SIZE
        windows = random_windows(sizes, [boxes or [] for _, boxes in jobs], size, random, seed)
        if not (count := sum(map(len, windows))):
            raise InputError(
                "no image has room for a window of {}x{}; try a smaller --size".format(*size)
            )
        if count < random:
            log.warning("asked for %d windows, but found only %d distinct ones", random, count)
        jobs = [(source, boxes) for (source, _), boxes in zip(jobs, windows, strict=True)]
    jobs = [(source, boxes and [b for b in boxes if not b.ignore]) for source, boxes in jobs]
    shapes = [
        shape
        for (_, boxes), whole in zip(jobs, sizes, strict=True)
        for shape in ([whole] if boxes is None else [(box.w, box.h) for box in boxes])
    ]
    if not shapes:
        raise InputError(f"{inputs[0].name}: there are no boxes to cut")
    if size is None:
        median = np.median(shapes, axis=0)
        width, height = np.maximum(median * min((most_pixels / median.prod()) ** 0.5, 1), 1)
        size = round(width), round(height)
    colour = any(has_colour for *_, has_colour in peeked)
    return Plan([job for job in jobs if job[1] != []] + bad, size, colour, skip_bad)


def make_patches(
    inputs: list[Input],
    output: str | None,
    store: Output,
    *,
    size: Size | None,
    label: str | None,
    random: int | None,
    seed: int,
    skip_bad: bool,
) -> None:
    """Cut patches into the store; or, if the output has no store's name, into a folder of PNGs."""
    plan = plan_patches(inputs, size, label, random, seed, skip_bad)
    if output and output != "-" and not output.rstrip("/").endswith((".zarr", ".zip")):
        with new_pictures(output) as pictures:
            for name, pixels, _ in plan.cut():
                write_image(pictures.path_for(name), pixels)
        return

    from texkit.io.batches import write_patch

    settings = {"size": plan.size, "random": random, "label": label, "seed": seed}
    with store("patches", step("tk-crop", *histories(inputs), **settings)) as writer:
        for patch in plan.cut():
            write_patch(writer, *patch)
