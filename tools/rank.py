from typing import Annotated

from typer import Option

from texkit.base.errors import UsageError
from texkit.features.families import KEEP

from . import options
from .command import Command
from .output import before_text, step, store_output

MOST_PIXELS = 64 * 64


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
    import numpy as np

    from texkit.features.colour import to_planes
    from texkit.io.atomic import new_text
    from texkit.io.sources import histories, open_inputs
    from texkit.io.tables import TableWriter
    from texkit.models.rank import saliency
    from texkit.workflows.patches import plan_patches
    from texkit.workflows.records import write_record

    names, window = options.parse_families(families), options.parse_size(size)
    counts = options.parse_numbers(keep, "--keep", int) if keep else [KEEP[n] for n in names]
    if len(counts) not in (1, len(names)) or 0 in counts:
        raise UsageError(f"--keep takes one count above 0, or one for each of: {', '.join(names)}")
    if window and window[0] * window[1] > 4 * MOST_PIXELS:
        raise UsageError(f"--size may have up to {4 * MOST_PIXELS} pixels; small windows work best")
    kept = dict(zip(names, counts * len(names), strict=False))
    inputs = open_inputs(images)
    plan = plan_patches(inputs, window, label, skip_bad=skip_bad, most_pixels=MOST_PIXELS)
    patches = to_planes(np.stack([pixels for _, pixels, _ in plan.cut()]), False)[:, 0]
    ranking = saliency.rank(patches, kept, alpha, holdout, seed)
    if table:
        before_text(output, images)
        with new_text(output) as stream:
            TableWriter(stream, saliency.COLUMNS).write(ranking.rows())
        return
    history = step(
        "tk-rank", *histories(inputs), size=plan.size, label=label, keep=kept, alpha=alpha,
        holdout=len(ranking.held_out), seed=seed,
    )  # fmt: skip
    with store_output(output, "ranking", history) as writer:
        write_record(writer, ranking)
