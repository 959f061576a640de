from typing import Annotated

from typer import Argument, Option

from . import options
from .command import Command
from .output import before_picture


@Command
def main(
    inputs: Annotated[
        list[str] | None,
        Argument(
            metavar="INPUTS",
            help="Boxes, a store, images, or a model and images; by default, standard input.",
        ),
    ] = None,
    output: Annotated[
        str | None,
        Option(
            "-o",
            "--output",
            metavar="PATH",
            help="A folder; for one picture, a .png, .jpg, .svg or .pdf; for one video, a .mp4.",
        ),
    ] = None,
    label: options.Label = None,
    method: options.Method = None,
    cluster: Annotated[
        int | None,
        Option(
            min=0, metavar="K", help="Show where this cluster of the model responds in the images."
        ),
    ] = None,
    feature: Annotated[
        int | None, Option(min=0, metavar="K", help="The measurement whose density is drawn.")
    ] = None,
    count: Annotated[
        int | None, Option(min=1, max=400, metavar="N", help="How many images to show.")
    ] = None,
    part: options.Part = None,
    input_format: options.InputFormat = None,
    skip_bad: options.SkipBad = False,
) -> None:
    """Draw boxes on their photos or video, images as a contact sheet, or what is in a store.

    With a model and images, draw the evidence behind each score. The photos in a table of
    mistakes from tk-roc are numbered, worst first.

    \b
    Examples:
      tk-scan face.zarr photos/ | tk-show -o marked/
      tk-scan face.zarr clip.mp4 | tk-show -o marked.mp4
      tk-show face.zarr -o weights.png
      tk-show face.zarr test-faces/ -o evidence.png
    """
    from texkit.io.inputs import Reading
    from texkit.io.sources import open_inputs
    from texkit.workflows.showing import Wanted, show

    before_picture(output, "-o FOLDER or -o NAME.png")
    sources = open_inputs(inputs, "boxes, images or a store", Reading(part, input_format))
    show(sources, output, Wanted(label, method, cluster, feature, count, skip_bad))
