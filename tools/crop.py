from functools import partial
from typing import Annotated

from typer import Argument, Option

from . import options
from .command import Command
from .output import store_output


@Command
def main(
    inputs: Annotated[
        list[str] | None,
        Argument(
            metavar="IMAGES|BOXES",
            help="Images, or boxes in any format; by default, standard input.",
        ),
    ] = None,
    size: Annotated[
        str | None,
        Option(metavar="WxH", help="Of the patches. [default: the median; 32x32 with --random]"),
    ] = None,
    random: Annotated[
        int | None,
        Option(min=1, metavar="N", help="Cut N random windows instead, clear of any boxes."),
    ] = None,
    label: options.Label = None,
    output: Annotated[
        str | None,
        Option(
            "-o",
            "--output",
            metavar="PATH",
            help="A .zarr or .zarr.zip store, or else a folder for PNG files.",
        ),
    ] = None,
    seed: options.Seed = 0,
    part: options.Part = None,
    input_format: options.InputFormat = None,
    skip_bad: options.SkipBad = False,
) -> None:
    """Make patches: whole images resized, boxes cut out, or random windows.

    \b
    Examples:
      tk-crop labels.tsv --label face --size 32x32 -o faces.zarr
      tk-crop scenes/ --random 1000 | tk-pyramid > backgrounds.zarr.zip
    """
    from texkit.io.inputs import Reading
    from texkit.io.sources import open_inputs
    from texkit.workflows.patches import make_patches

    make_patches(
        open_inputs(inputs, "images or boxes", Reading(part, input_format)),
        output,
        partial(store_output, output),
        size=options.parse_size(size),
        label=label,
        random=random,
        seed=seed,
        skip_bad=skip_bad,
    )
