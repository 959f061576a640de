from typing import Annotated

from typer import Option

from . import options
from .command import Command
from .output import step, store_output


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
    from texkit.io.batches import read_transform, read_vectors, uniform_size
    from texkit.io.store import Store
    from texkit.models.texture.clustering import cluster
    from texkit.models.texture.models import ClusterModel
    from texkit.workflows.records import write_record

    values = options.parse_numbers(thresholds, "-T")
    store = Store(pyramids, "pyramids")
    transform = read_transform(store)
    limits = transform.per_component(values)
    with store_output(output, "clusters", step("tk-cluster", store.history, T=values)) as writer:
        clusters = cluster(read_vectors(store), limits)
        write_record(writer, ClusterModel(transform, uniform_size(store), limits, clusters))
