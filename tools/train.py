from typing import Annotated

from typer import Argument, Option

from . import options
from .command import Command
from .output import store_output


@Command
def main(
    examples: Annotated[
        list[str] | None,
        Argument(
            metavar="CROPS|BOXES",
            help="Crops of the object, or boxes in any format; by default, standard input.",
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
    label: Annotated[
        str | None,
        Option(metavar="NAME", help="The class to learn, and the name that tk-scan gives it."),
    ] = None,
    window: Annotated[
        str | None,
        Option(
            "--window",
            "--size",
            metavar="WxH",
            help="Of the patch, in pixels. [default: about 36x36, in the object's shape]",
        ),
    ] = None,
    colour: Annotated[
        bool | None,
        Option(
            "--colour/--no-colour",
            "--color/--no-color",
            help="[default: if objects and backgrounds both have it]",
            show_default=False,
        ),
    ] = None,
    mirror: options.Mirror = True,
    turns: Annotated[
        int | None,
        Option(
            min=1,
            max=36,
            metavar="N",
            help="Learn each object at N angles. [default: 2 or 4 if it has no upright; else 1]",
        ),
    ] = None,
    copies: Annotated[
        int | None,
        Option(
            min=1, metavar="N", help="Variations of each object. [default: more for fewer objects]"
        ),
    ] = None,
    jitter: Annotated[
        float,
        Option(min=0.1, max=4, metavar="X", help="How far the variations shift, zoom and turn."),
    ] = 1.0,
    rounds: Annotated[
        int | None,
        Option(
            min=1,
            max=20,
            metavar="N",
            help="Of learning from false positives. [default: 2; 4 from 1,000 objects]",
        ),
    ] = None,
    trees: Annotated[
        int | None,
        Option(
            min=0, metavar="N", help="In the last stage. [default: none for few objects, up to 400]"
        ),
    ] = None,
    output: options.StoreOut = None,
    seed: options.Seed = 0,
    skip_bad: options.SkipBad = False,
) -> None:
    """Train a detector from crops and backgrounds, or from photos with boxes.

    \b
    Examples:
      tk-train crops/ --background scenes/ -o face.zarr
      tk-train labels.tsv --label WBC -o wbc.zarr
    """
    from texkit.io.sources import find_images, histories, open_inputs
    from texkit.models.cascade.recipe import Recipe
    from texkit.models.cascade.training import train
    from texkit.workflows.examples import load_examples, load_mistakes
    from texkit.workflows.patches import read_examples
    from texkit.workflows.records import write_record

    choices = Recipe(options.parse_size(window), mirror, copies, jitter, rounds, trees, seed, turns)
    inputs = open_inputs(examples, "crops or boxes")
    grounds, wrong = (open_inputs(names) if names else [] for names in (background, negatives))
    history = [entry for past in histories(inputs + grounds + wrong) for entry in past]
    with store_output(output, "detector", history) as writer:
        items = read_examples(inputs, label, skip_bad)
        known = read_examples(wrong, None, skip_bad, any_label=True)
        loaded = load_examples(items, list(find_images(grounds)), colour, skip_bad, seed)
        model = train(loaded, choices, load_mistakes(known, loaded.colour, skip_bad))
        labels = (box.label for _, boxes in items for box in boxes or [] if not box.ignore)
        model.labels = (label or next(labels, ""),)
        writer.history += model.history
        write_record(writer, model)
