from typing import Annotated

from typer import Option

from . import options
from .command import Command
from .output import store_output


@Command
def main(
    good: options.Images = None,
    miss_rate: Annotated[
        float | None,
        Option(
            min=1e-6,
            max=0.99,
            metavar="RATE",
            help="The share of good parts that may be rejected. [default: 0.05]",
        ),
    ] = None,
    update: Annotated[
        str | None,
        Option(metavar="MODEL", help="Add the images to this model, to correct its false alarms."),
    ] = None,
    weights: Annotated[
        str | None,
        Option(metavar="FILE", help="The pretrained filters. [default: downloaded]"),
    ] = None,
    learned: Annotated[
        bool, Option(help="Use the pretrained filters beside the steerable pyramid.")
    ] = True,
    part: options.Part = None,
    input_format: options.InputFormat = None,
    output: options.StoreOut = None,
    seed: options.Seed = 0,
    skip_bad: options.SkipBad = False,
) -> None:
    """Learn what good samples look like, so that tk-score and tk-scan find defects.

    \b
    Examples:
      tk-normal good/ -o tile.zarr
      tk-normal --update tile.zarr false-alarm.png -o tile.zarr
    """
    from texkit.io.inputs import Reading
    from texkit.io.sources import find_frames, histories, open_inputs
    from texkit.io.store import Store
    from texkit.workflows.inspection import train_normal
    from texkit.workflows.records import read_model, write_record

    old = read_model(Store(update, "normal-model")) if update else None
    inputs = open_inputs(good, "good images", Reading(part, input_format))
    history = [entry for past in histories(inputs) for entry in past]
    with store_output(output, "normal-model", history) as writer:
        model = train_normal(
            find_frames(inputs, colour=True).sources,
            miss_rate=miss_rate,
            update=old,
            seed=seed,
            weights=weights,
            learned=learned,
            skip_bad=skip_bad,
        )
        writer.history += model.history
        write_record(writer, model)
