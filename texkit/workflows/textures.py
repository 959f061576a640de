"""The thesis's model, from stores of pyramids: clustering, pruning and updating."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from itertools import chain

from texkit.base.errors import InputError, UsageError
from texkit.features.pyramid import Transform
from texkit.io.batches import chain_pyramids, read_transform, read_vectors, uniform_size
from texkit.io.store import Store
from texkit.models.texture import pruning
from texkit.models.texture.clustering import cluster
from texkit.models.texture.models import ClusterModel
from texkit.workflows.history import Output, step
from texkit.workflows.records import read_record, write_record


@dataclass(frozen=True)
class Pruning:
    """Which clusters are kept, and how they vote."""

    theta: float  # the Θ of eq. 4.4
    keep: list[int]  # the most of the object's clusters and of the background's, or of either
    weights: str  # "counted" or "learned"
    grid: int  # learned weights are for each of grid × grid cells

    def __post_init__(self) -> None:
        if len(self.keep) > 2 or 0 in self.keep:
            given = ",".join(map(str, self.keep))
            raise UsageError(f"--keep takes one or two counts above 0; got {given}")
        if self.grid > 1 and self.weights != "learned":
            raise UsageError("--grid needs --weights learned")


class TrainingSet:
    """Stores of the pyramids of objects, and of backgrounds."""

    def __init__(self, objects: Sequence[str], backgrounds: Sequence[str]) -> None:
        self.objects = [Store(path, "pyramids") for path in objects]
        self.backgrounds = [Store(path, "pyramids") for path in backgrounds]
        self.stores = self.objects + self.backgrounds
        self.window = uniform_size(*self.objects)

    @property
    def examples(self) -> tuple[pruning.Examples, pruning.Examples]:
        return partial(chain_pyramids, self.objects), partial(chain_pyramids, self.backgrounds)

    def require(self, transform: Transform) -> None:
        for store in self.stores:
            transform.require(read_transform(store), store.name)


def make_clusters(pyramids: str | None, thresholds: list[float], output: Output) -> None:
    """Cluster the parent vectors of a store of pyramids (§4.2.1)."""
    store = Store(pyramids, "pyramids")
    transform = read_transform(store)
    limits = transform.per_component(thresholds)
    with output("clusters", step("tk-cluster", store.history, T=thresholds)) as writer:
        clusters = cluster(read_vectors(store), limits)
        write_record(writer, ClusterModel(transform, uniform_size(store), limits, clusters))


def make_texture_model(
    clusters: Sequence[str], data: TrainingSet, how: Pruning, cost: float, seed: int, output: Output
) -> None:
    """Prune two stores of clusters, the object's and the background's, into a model (§4.3)."""
    stores = [Store(path, "clusters") for path in clusters]
    inside, outside = map(read_record, stores)
    inside.transform.require(outside.transform, stores[1].name)
    data.require(inside.transform)
    if how.grid > 1 and not data.window:
        raise UsageError("--grid needs objects of one size; make their pyramids with --size")
    past = (store.history for store in chain(stores, data.stores))
    history = step("tk-prune", *past, **asdict(how), cost=cost, seed=seed)
    with output("texture-model", history) as writer:
        keep = how.keep[0], how.keep[-1]
        model = pruning.prune(inside, outside, data.examples, how.theta, keep)
        model.window = data.window
        if how.weights == "learned":
            model = pruning.learn_weights(model, data.examples, how.grid, cost, seed)
        write_record(writer, pruning.calibrate(model, data.examples))


def update_texture_model(
    path: str, data: TrainingSet, cost: float, seed: int, output: Output
) -> None:
    """Add examples to a stored model (§7.2)."""
    model = read_record(Store(path, "texture-model"))
    data.require(model.transform)
    if data.objects and model.window not in (None, data.window):
        width, height = model.window
        raise InputError(f"{data.objects[0].name}: the model needs --size {width}x{height}")
    past = (store.history for store in data.stores)
    history = step("tk-prune", model.history, *past, update=True, cost=cost, seed=seed)
    with output("texture-model", history) as writer:
        write_record(writer, pruning.update(model, data.examples, cost, seed))
