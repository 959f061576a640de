from typing import Annotated, Literal

from typer import Option

from . import options
from .command import Command
from .output import step, store_output


@Command
def main(
    images: options.Images = None,
    size: options.Resize = None,
    scales: Annotated[
        int, Option(min=1, max=12, metavar="N", help="Levels of oriented bands.")
    ] = 4,
    orientations: Annotated[
        int, Option(min=1, max=16, metavar="N", help="Bands to a level; steerable: 1, 2, 4 or 6.")
    ] = 6,
    filters: Annotated[
        Literal["steerable", "gaussian"],
        Option(help="Simoncelli's, or 3x3 derivatives of a Gaussian pyramid."),
    ] = "steerable",
    contrast: Annotated[
        Literal["equalise", "normalise", "none"],
        Option(help="Equalise the pixels, or normalise the coefficients by local contrast."),
    ] = "equalise",
    colour: Annotated[bool, Option("--colour", "--color", help="Add bands of chroma.")] = False,
    steer: Annotated[
        bool, Option("--steer", help="Normalise the parent vectors for rotation.")
    ] = False,
    output: options.StoreOut = None,
    skip_bad: options.SkipBad = False,
) -> None:
    """Turn images into multi-scale, multi-orientation pyramids (thesis §3.2).

    \b
    Example:
      tk-pyramid faces/ --size 32x32 > faces.zarr.zip
    """
    from dataclasses import asdict

    from texkit.base.progress import track
    from texkit.features.colour import to_planes
    from texkit.features.pyramid import Transform
    from texkit.io.batches import write_pyramids
    from texkit.io.mapping import map_stacks
    from texkit.io.sources import find_images, histories, open_inputs

    window, inputs = options.parse_size(size), open_inputs(images)
    transform = Transform(scales, orientations, filters, contrast, colour, steer)
    history = step("tk-pyramid", *histories(inputs), size=window, **asdict(transform))
    batches = map_stacks(
        lambda stack: transform(to_planes(stack, colour)),
        find_images(inputs),
        colour,
        window,
        skip_bad,
    )
    with store_output(output, "pyramids", history) as writer:
        for names, pyramids in track(batches, "filtering"):
            write_pyramids(writer, names, pyramids)
