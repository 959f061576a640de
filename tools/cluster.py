from functools import partial
from typing import Annotated

from typer import Option

from . import options
from .command import Command
from .output import store_output


@Command
def main(
    pyramids: options.StoreIn = None,
    thresholds: Annotated[
        str,
        Option(
            "-T",
            "--thresholds",
            metavar="T[,T...]",
            help="Of near(): one, one per scale from fine to coarse, or one per component.",
        ),
    ] = "0.7",
    output: options.StoreOut = None,
) -> None:
    """Cluster the parent vectors of pyramids (thesis §4.2.1).

    \b
    Example:
      tk-pyramid faces/ | tk-cluster -T 0.7 -o clusters.zarr
    """
    from texkit.workflows.textures import make_clusters

    make_clusters(pyramids, options.parse_numbers(thresholds, "-T"), partial(store_output, output))
