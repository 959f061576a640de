from typing import Annotated

from typer import Argument, Option

from . import options
from .command import Command
from .output import store_output


@Command
def main(
    model: Annotated[str, Argument(metavar="MODEL", help="Of any kind.")],
    boxes: Annotated[
        list[str] | None,
        Argument(metavar="BOXES", help="Labelled photos that it has not learned from."),
    ] = None,
    precision: Annotated[
        float | None, Option(metavar="SHARE", help="Of the boxes, that must be right.")
    ] = None,
    recall: Annotated[
        float | None, Option(metavar="SHARE", help="Of the objects, that must be found.")
    ] = None,
    label: Annotated[
        str | None, Option(metavar="NAME", help="The class that a model of one class finds.")
    ] = None,
    iou: options.Iou = 0.5,
    part: options.Part = None,
    input_format: options.InputFormat = None,
    output: options.StoreOut = None,
    skip_bad: options.SkipBad = False,
) -> None:
    """Set a model's thresholds for a precision, a recall or the best F1, and refit its confidence.

    \b
    Example:
      tk-calibrate parts.zarr dataset/ --precision 0.95 -o strict.zarr
    """
    from texkit.io import guard
    from texkit.io.datasets import read_dataset
    from texkit.io.inputs import Reading
    from texkit.io.sources import open_inputs
    from texkit.workflows.calibrating import recalibrated
    from texkit.workflows.gathering import boxed_photos
    from texkit.workflows.records import load_model, write_record

    guard.updates(model)
    old = load_model(model)
    with store_output(output, old.kind, []) as writer:
        inputs = open_inputs(boxes, "boxes", Reading(part, input_format, held_out=True))
        labelled = boxed_photos(read_dataset(inputs, skip_bad))
        new = recalibrated(old, labelled, precision, recall, iou, label, skip_bad)
        writer.history = new.history
        write_record(writer, new)
