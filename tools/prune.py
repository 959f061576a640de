from functools import partial
from typing import Annotated, Literal

from typer import Argument, Option

from texkit.base.errors import UsageError

from . import options
from .command import Command
from .output import store_output

THETA, KEEP = 0.8, [1447, 483]  # the thesis's


@Command
def main(
    clusters: Annotated[
        list[str] | None,
        Argument(
            metavar="CLUSTERS",
            help="The object's clusters, then the background's; none with --update.",
        ),
    ] = None,
    pos: Annotated[
        list[str] | None, Option(metavar="STORE", help="Pyramids of the object; may be repeated.")
    ] = None,
    neg: Annotated[
        list[str] | None, Option(metavar="STORE", help="Pyramids of backgrounds; may be repeated.")
    ] = None,
    theta: Annotated[
        float,
        Option(
            min=0,
            max=1,
            metavar="Θ",
            help="The share of near vectors that must be of a cluster's class.",
        ),
    ] = THETA,
    keep: Annotated[
        str, Option(metavar="N,M", help="Object and background clusters to keep, at most.")
    ] = ",".join(map(str, KEEP)),
    weights: Annotated[
        Literal["counted", "learned"],
        Option(help="Votes from the counts, or fitted by a linear SVM."),
    ] = "counted",
    grid: Annotated[
        int, Option(min=1, max=8, metavar="N", help="Learn a weight for each of N x N cells.")
    ] = 1,
    cost: Annotated[
        float,
        Option(min=1e-6, metavar="C", help="Of the SVM: higher fits the examples more closely."),
    ] = 1.0,
    update: Annotated[
        str | None, Option(metavar="MODEL", help="Add --pos, --neg or both to this model instead.")
    ] = None,
    output: options.StoreOut = None,
    seed: options.Seed = 0,
) -> None:
    """Keep the clusters that tell the object from the background (thesis §4.3).

    \b
    Examples:
      tk-prune fc.zarr bc.zarr --pos f.zarr --neg b.zarr -o face.zarr
      tk-prune --update face.zarr --neg mistakes.zarr -o face.zarr
    """
    from texkit.workflows import textures

    counts = options.parse_numbers(keep, "--keep", int)
    if update and (clusters or not (pos or neg)):
        raise UsageError("--update takes --pos, --neg or both, and no clusters")
    if update and (theta, counts, weights, grid) != (THETA, KEEP, "counted", 1):
        raise UsageError("--update keeps the model's --theta, --keep, --weights and --grid")
    if not update and not (len(clusters or []) == 2 and pos and neg):
        raise UsageError("expected two sets of clusters, --pos and --neg")
    how = textures.Pruning(theta, counts, weights, grid)
    data, out = textures.TrainingSet(pos or [], neg or []), partial(store_output, output)
    if update:
        textures.update_texture_model(update, data, cost, seed, out)
    else:
        textures.make_texture_model(clusters or [], data, how, cost, seed, out)
