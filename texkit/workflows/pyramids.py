"""From images to a store of pyramids (thesis §3.2)."""

from dataclasses import asdict

from texkit.base.progress import track
from texkit.base.types import Array, Size
from texkit.features.colour import to_planes
from texkit.features.pyramid import Pyramids, Transform
from texkit.io.batches import write_pyramids
from texkit.io.inputs import Input
from texkit.io.mapping import map_stacks
from texkit.io.sources import find_images, histories
from texkit.workflows.history import Output, step


def make_pyramids(
    inputs: list[Input], transform: Transform, size: Size | None, skip_bad: bool, output: Output
) -> None:
    """Write the pyramid of each image, which is first resized if there is a `size`."""

    def filtered(stack: Array) -> Pyramids:
        return transform(to_planes(stack, transform.colour))

    history = step("tk-pyramid", *histories(inputs), size=size, **asdict(transform))
    batches = map_stacks(filtered, find_images(inputs), transform.colour, size, skip_bad)
    with output("pyramids", history) as writer:
        for names, pyramids in track(batches, "filtering"):
            write_pyramids(writer, names, pyramids)
