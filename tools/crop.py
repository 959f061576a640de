from typing import Annotated

from typer import Argument, Option

from . import options
from .command import Command
from .output import step, store_output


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
    skip_bad: options.SkipBad = False,
) -> None:
    """Make patches: whole images resized, boxes cut out, or random windows.

    \b
    Examples:
      tk-crop labels.tsv --label face --size 32x32 -o faces.zarr
      tk-crop scenes/ --random 1000 | tk-pyramid > backgrounds.zarr.zip
    """
    from texkit.io.batches import write_patch
    from texkit.io.images import write_image
    from texkit.io.pictures import picture_names
    from texkit.io.sources import histories, open_inputs
    from texkit.workflows.patches import plan_patches

    sources = open_inputs(inputs, "images or boxes")
    plan = plan_patches(sources, options.parse_size(size), label, random, seed, skip_bad)
    if output in (None, "-") or str(output).rstrip("/").endswith((".zarr", ".zip")):
        history = step(
            "tk-crop", *histories(sources), size=plan.size, random=random, label=label, seed=seed
        )
        with store_output(output, "patches", history) as writer:
            for patch in plan.cut():
                write_patch(writer, *patch)
    else:
        paths = dict(zip(plan.names, picture_names(plan.names, str(output)), strict=True))
        for name, pixels, _ in plan.cut():
            write_image(paths[name], pixels)
