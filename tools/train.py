from typing import Annotated, Literal

from typer import Argument, Option

from . import options
from .command import Command
from .output import store_output


@Command
def main(
    examples: Annotated[
        list[str] | None,
        Argument(
            metavar="BOXES|CROPS",
            help="A data set in any format, or crops of one object; by default, standard input.",
        ),
    ] = None,
    background: Annotated[
        list[str] | None,
        Option(
            "--background",
            "-b",
            metavar="IMAGES",
            help="Photos without the object; may be repeated.",
        ),
    ] = None,
    negatives: Annotated[
        list[str] | None,
        Option(
            metavar="BOXES|CROPS", help="Known false positives, as tk-scan prints them or as crops."
        ),
    ] = None,
    unlabelled: Annotated[
        list[str] | None,
        Option(metavar="IMAGES", help="Photos to label by itself and learn from; may be repeated."),
    ] = None,
    label: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="A class to learn, or a name for crops; may be repeated. [default: every class]",
        ),
    ] = None,
    method: Annotated[
        Literal["cascade", "network"] | None,
        Option(help="[default: the network, unless the cascade is as accurate]"),
    ] = None,
    weights: Annotated[
        str | None,
        Option(metavar="FILE", help="The network's pretrained filters. [default: downloaded]"),
    ] = None,
    mirror: Annotated[
        bool | None,
        Option(
            help="Whether mirror images are the object too; not for signs or text. "
            "[default: the network finds out; the cascade takes them]",
            show_default=False,
        ),
    ] = None,
    turns: Annotated[
        int | None,
        Option(
            min=1,
            max=36,
            metavar="N",
            help="Learn each object at N angles. [default: 2 or 4 if it has no upright; else 1]",
        ),
    ] = None,
    window: Annotated[
        str | None,
        Option(
            "--window",
            "--size",
            metavar="WxH",
            help="Cascade: the patch, in pixels. [default: about 36x36, in the object's shape]",
        ),
    ] = None,
    colour: Annotated[
        bool | None,
        Option(
            "--colour/--no-colour",
            "--color/--no-color",
            help="Cascade. [default: if most photos of the object have it]",
            show_default=False,
        ),
    ] = None,
    copies: Annotated[
        int | None,
        Option(
            min=1,
            metavar="N",
            help="Cascade: variations of each object. [default: more for fewer objects]",
        ),
    ] = None,
    jitter: Annotated[
        float | None,
        Option(
            min=0.1,
            max=4,
            metavar="X",
            help="Cascade: how far they shift, zoom and turn. [default: 1]",
        ),
    ] = None,
    rounds: Annotated[
        int | None,
        Option(
            min=1,
            max=20,
            metavar="N",
            help="Cascade: of learning from false positives. [default: 2; 4 from 1,000 objects]",
        ),
    ] = None,
    trees: Annotated[
        int | None,
        Option(min=0, metavar="N", help="Cascade: in the last stage. [default: 0 to 400]"),
    ] = None,
    part: options.Part = None,
    input_format: options.InputFormat = None,
    output: options.StoreOut = None,
    seed: options.Seed = 0,
    skip_bad: options.SkipBad = False,
) -> None:
    """Train a detector of every class in photos with boxes, or of one from crops.

    \b
    Examples:
      tk-train dataset/ -o parts.zarr
      tk-train few.tsv --unlabelled photos/ -o cells.zarr
      tk-train crops/ --background scenes/ -o face.zarr
    """
    from texkit.io.inputs import Reading
    from texkit.io.sources import find_images, histories, open_inputs
    from texkit.workflows.gathering import find_pictures
    from texkit.workflows.records import write_record
    from texkit.workflows.training import Choices, train

    choices = Choices(
        labels=label or [],
        method=method,
        weights=weights,
        mirror=mirror,
        turns=turns,
        seed=seed,
        skip_bad=skip_bad,
        window=options.parse_size(window),
        colour=colour,
        copies=copies,
        jitter=jitter,
        rounds=rounds,
        trees=trees,
    )
    inputs = open_inputs(examples, "crops or boxes", Reading(part, input_format))
    grounds, wrong, more = (
        open_inputs(names) if names else [] for names in (background, negatives, unlabelled)
    )
    history = [entry for past in histories(inputs + grounds + wrong) for entry in past]
    with store_output(output, "detector", history) as writer:
        model = train(
            find_pictures(inputs, skip_bad, summarise=True),
            choices,
            backgrounds=list(find_images(grounds)),
            mistakes=find_pictures(wrong, skip_bad),
            unlabelled=list(find_images(more)),
        )
        writer.kind, writer.history = model.kind, history + model.history
        write_record(writer, model)
