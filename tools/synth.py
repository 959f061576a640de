from typing import Annotated

from typer import Option

from . import options
from .command import Command
from .output import before_picture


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
    part: options.Part = None,
    input_format: options.InputFormat = None,
    skip_bad: options.SkipBad = False,
) -> None:
    """Make a new image of a texture, by De Bonet's method (thesis §3.3).

    \b
    Example:
      tk-synth bark.png --size 512x512 -o more-bark.png
    """
    from texkit.io.inputs import Reading
    from texkit.io.sources import open_inputs
    from texkit.workflows.synthesis import make_texture

    before_picture(output, "-o NAME.png")
    make_texture(
        open_inputs(sources, reading=Reading(part, input_format)),
        output,
        size=options.parse_size(size),
        thresholds=options.parse_numbers(thresholds, "-T") if thresholds else None,
        scales=scales,
        draws=draws,
        seed=seed,
        skip_bad=skip_bad,
    )
