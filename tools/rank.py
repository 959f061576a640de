from functools import partial
from typing import Annotated

from typer import Option

from texkit.base.errors import UsageError
from texkit.features.families import KEEP

from . import options
from .command import Command
from .output import before_text, store_output


@Command
def main(
    images: options.Images = None,
    size: Annotated[
        str | None,
        Option(metavar="WxH", help="The window. [default: the median, up to 4,096 pixels]"),
    ] = None,
    families: options.Families = None,
    keep: Annotated[
        str | None,
        Option(
            metavar="N[,N...]",
            help="To keep of every family, or of each. [default: 300,112,4000,4000,1000]",
        ),
    ] = None,
    alpha: Annotated[
        float, Option(min=0, max=0.99, metavar="α", help="The significance of each test.")
    ] = 0.05,
    holdout: Annotated[
        int | None,
        Option(
            min=1,
            metavar="N",
            help="Examples set aside for the threshold. [default: a fifth, and 19 or more]",
        ),
    ] = None,
    table: Annotated[
        bool, Option("--table", help="Write the ranking as a table, not as a store.")
    ] = False,
    label: options.Label = None,
    part: options.Part = None,
    input_format: options.InputFormat = None,
    output: options.StoreOut = None,
    seed: options.Seed = 0,
    skip_bad: options.SkipBad = False,
) -> None:
    """Rank the measurements of pictures of an object by saliency (Franceschi et al., §3.1).

    \b
    Examples:
      tk-rank faces/ | tk-select -o face.zarr
      tk-rank faces/ --families horizontal --keep 10 --table
    """
    from texkit.io.inputs import Reading
    from texkit.io.sources import open_inputs
    from texkit.workflows.positives import RankingChoices, make_ranking, tabulate_ranking

    choices = RankingChoices(
        size=options.parse_size(size),
        keep=_parse_keep(keep, options.parse_families(families)),
        alpha=alpha,
        holdout=holdout,
        label=label,
        seed=seed,
        skip_bad=skip_bad,
    )
    inputs = open_inputs(images, reading=Reading(part, input_format))
    if table:
        before_text(output)
        tabulate_ranking(inputs, choices, output)
    else:
        make_ranking(inputs, choices, partial(store_output, output))


def _parse_keep(text: str | None, names: list[str]) -> dict[str, int]:
    counts = options.parse_numbers(text, "--keep", int) if text else [KEEP[n] for n in names]
    if len(counts) not in (1, len(names)) or 0 in counts:
        raise UsageError(f"--keep takes one count above 0, or one for each of: {', '.join(names)}")
    return dict(zip(names, counts * len(names), strict=False))
