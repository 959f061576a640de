from typing import Annotated, Any, Literal

from typer import Argument, Option

from texkit.base.errors import InputError, UsageError

from . import options
from .command import Command
from .output import step, store_output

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
    from functools import partial

    from texkit.io.batches import chain_pyramids, read_transform, uniform_size
    from texkit.io.store import Store
    from texkit.models.texture import pruning
    from texkit.workflows.records import read_record, write_record

    counts = options.parse_numbers(keep, "--keep", int)
    if len(counts) > 2 or 0 in counts:
        raise UsageError(f"--keep takes one or two counts above 0; got {keep}")
    if update and (clusters or not (pos or neg)):
        raise UsageError("--update takes --pos, --neg or both, and no clusters")
    if update and (theta, counts, weights, grid) != (THETA, KEEP, "counted", 1):
        raise UsageError("--update keeps the model's --theta, --keep, --weights and --grid")
    if not update and not (len(clusters or []) == 2 and pos and neg):
        raise UsageError("expected two sets of clusters, --pos and --neg")
    if grid > 1 and weights != "learned":
        raise UsageError("--grid needs --weights learned")

    stores = (
        [Store(update, "texture-model")]
        if update
        else [Store(c, "clusters") for c in clusters or []]
    )
    sides = [[Store(path, "pyramids") for path in paths or []] for paths in (pos, neg)]
    models = [read_record(store) for store in stores]
    for store in *stores, *sides[0], *sides[1]:
        models[0].transform.require(read_transform(store), store.name)
    window = uniform_size(*sides[0])
    if update and pos and models[0].window not in (None, window):
        raise InputError("{}: the model needs --size {}x{}".format(pos[0], *models[0].window))
    if grid > 1 and not window:
        raise UsageError("--grid needs objects of one size; make their pyramids with --size")
    examples: Any = tuple(partial(chain_pyramids, side) for side in sides)
    settings: dict[str, Any] = {"theta": theta, "keep": counts, "weights": weights, "grid": grid}
    past = (store.history for store in (*stores, *sides[0], *sides[1]))
    history = step(
        "tk-prune", *past, **({"update": True} if update else settings), cost=cost, seed=seed
    )
    with store_output(output, "texture-model", history) as writer:
        if update:
            model = pruning.update(models[0], examples, cost, seed)
        else:
            model = pruning.prune(models[0], models[1], examples, theta, (counts[0], counts[-1]))
            model.window = window
            if weights == "learned":
                model = pruning.learn_weights(model, examples, grid, cost, seed)
            model = pruning.calibrate(model, examples)
        write_record(writer, model)
