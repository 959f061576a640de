from functools import partial
from typing import Annotated, Literal

from typer import Option

from . import options
from .command import Command
from .output import store_output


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
    part: options.Part = None,
    input_format: options.InputFormat = None,
    output: options.StoreOut = None,
    skip_bad: options.SkipBad = False,
) -> None:
    """Turn images into multi-scale, multi-orientation pyramids (thesis §3.2).

    \b
    Example:
      tk-pyramid faces/ --size 32x32 > faces.zarr.zip
    """
    from texkit.features.pyramid import Transform
    from texkit.io.inputs import Reading
    from texkit.io.sources import open_inputs
    from texkit.workflows.pyramids import make_pyramids

    window = options.parse_size(size)
    transform = Transform(scales, orientations, filters, contrast, colour, steer)
    inputs = open_inputs(images, reading=Reading(part, input_format))
    make_pyramids(inputs, transform, window, skip_bad, partial(store_output, output))
