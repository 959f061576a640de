from typing import Annotated

from typer import Option

from texkit.base.errors import UsageError

from . import options
from .command import Command


@Command
def main(
    sources: options.Images = None,
    size: Annotated[
        str | None,
        Option(metavar="WxH", help="Of the new image. [default: twice the first source's]"),
    ] = None,
    thresholds: Annotated[
        str | None,
        Option(
            "-T",
            "--thresholds",
            metavar="T[,T...]",
            help="Of near(): one, or one per scale from fine to coarse. [default: 0.1 to 0.9]",
        ),
    ] = None,
    scales: Annotated[
        int | None,
        Option(
            min=1,
            metavar="N",
            help="The largest units that move are 2^N pixels. [default: an eighth of the source]",
        ),
    ] = None,
    draws: Annotated[
        int,
        Option(min=1, metavar="N", help="Keep the best fitting of N draws; the thesis makes 1."),
    ] = 200,
    output: Annotated[
        str | None,
        Option(
            "-o",
            "--output",
            metavar="PATH",
            help="An image file; by default, PNG on standard output.",
        ),
    ] = None,
    seed: options.Seed = 0,
    skip_bad: options.SkipBad = False,
) -> None:
    """Make a new image of a texture, by De Bonet's method (thesis §3.3).

    \b
    Example:
      tk-synth bark.png --size 512x512 -o more-bark.png
    """
    import sys

    from texkit.io.images import write_image
    from texkit.io.mapping import map_images
    from texkit.io.pictures import spare
    from texkit.io.sources import Source, find_images, open_inputs
    from texkit.models.texture.synthesis import synthesise

    wanted, limits = (
        options.parse_size(size),
        thresholds and options.parse_numbers(thresholds, "-T"),
    )
    if output in (None, "-") and sys.stdout.isatty():
        raise UsageError("the result is a picture: add -o NAME.png, or send it to a file or a pipe")
    found = list(find_images(open_inputs(sources)))
    spare([output or "-"], (source.name for source in found))
    images = list(map_images(Source.read, found, skip_bad))
    wanted = wanted or (2 * images[0].shape[1], 2 * images[0].shape[0])
    write_image(output, synthesise(images, wanted, limits or None, scales, draws, seed))
