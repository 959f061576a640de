"""Which picture goes with which input. Each view is a (name, figure)."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

from matplotlib.figure import Figure

from texkit.base.errors import InputError, UsageError
from texkit.features.colour import to_planes
from texkit.io.batches import read_pyramids
from texkit.io.mapping import map_images
from texkit.io.sources import Source
from texkit.io.store import Store
from texkit.models.texture.models import TextureModel
from texkit.scanning.model import Model
from texkit.show import cascade, network, normal, rank, sheets, texture
from texkit.workflows.inspection import read_heat_maps
from texkit.workflows.records import read_record
from texkit.workflows.scoring import as_seen_by

THUMBNAIL = 1024  # pixels across, at most
DRAWINGS: dict[str, Callable[[Any], Figure]] = {
    "clusters": texture.clusters,
    "parzen-model": texture.vectors,
    "texture-model": texture.histograms,
    "detector": cascade.weights,
    "network": network.weights,
    "normal-model": normal.calibration,
}


def of_store(
    store: Store, count: int | None, feature: int | None, label: str | None
) -> Iterator[tuple[str, Figure]]:
    if store.kind == "pyramids":
        each = (
            (name, batch[k : k + 1])
            for names, batch in read_pyramids(store)
            for k, name in enumerate(names)
        )
        yield from ((name, texture.bands(one, name)) for name, one in islice(each, count or 1))
        return
    if store.kind == "heat-maps":
        names, maps = zip(*islice(read_heat_maps(store), count or 12), strict=True)
        yield "heat", normal.heat_sheet([(name, None) for name in names], maps)
        return
    record = read_record(store)
    if store.kind in ("ranking", "rank-model"):
        drawing = rank.salient(record.specs, record.densities, record.alpha, record.mean, feature)
    elif store.kind == "detectors":
        drawing = _of_classes(dict(zip(record.labels, record.members, strict=True)), label)
    else:
        drawing = DRAWINGS[store.kind](record)
    yield store.kind, drawing


def _of_classes(detectors: dict[str, Any], label: str | None) -> Figure:
    if label is None:
        return sheets.stacked({name: cascade.weights(each) for name, each in detectors.items()})
    if label not in detectors:
        raise UsageError(f"the model has no label {label}; those present: {', '.join(detectors)}")
    return cascade.weights(detectors[label])


def of_images(sources: Iterable[Source], count: int | None, skip_bad: bool) -> tuple[str, Figure]:
    return "sheet", sheets.contact_sheet(list(islice(_read(sources, None, skip_bad), count or 60)))


def of_evidence(
    model: Model, method: str, sources: Iterable[Source], count: int | None, skip_bad: bool
) -> tuple[str, Figure]:
    images = list(islice(_read(sources, model, skip_bad), count or 12))
    planes = [to_planes(as_seen_by(model, pixels[None]), model.colour) for _, pixels in images]
    maps = [model.evidence(p[0], method) for p in planes]
    if model.kind == "normal-model":
        return "heat", normal.heat_sheet(images, maps)
    scores = [model.score(p, method)[0] for p in planes]
    return "evidence", sheets.evidence_sheet(images, maps, scores)


def of_cluster(
    model: Model, cluster: int, sources: Iterable[Source], count: int | None, skip_bad: bool
) -> tuple[str, Figure]:
    if not isinstance(model, TextureModel):
        raise UsageError("--cluster needs a model from tk-prune")
    if cluster >= len(model.clusters):
        raise UsageError(f"--cluster counts from 0, and the model has {len(model.clusters)}")
    shown, places, seen, responding = list[tuple](), [], 0, 0
    for name, pixels in _read(sources, model, skip_bad):
        near = model.responses(to_planes(pixels[None], model.colour)[0], cluster)
        seen, responding = seen + 1, responding + bool(len(near))
        if len(near) and len(shown) < (count or 40):
            shown.append((name, pixels))
            places.append(near)
    if not shown:
        raise InputError(f"cluster {cluster} responds in none of the {seen} images")
    title = f"cluster {cluster} responds in {responding} of {seen} images"
    return f"cluster-{cluster}", sheets.response_sheet(shown, places, title)


def _read(sources: Iterable[Source], model: Model | None, skip_bad: bool) -> Iterator[tuple]:
    def read(source: Source) -> tuple:
        if model:
            return source.name, source.read(size=model.window)
        width, height = source.peek()[0]
        shrink = max(width, height, THUMBNAIL) / THUMBNAIL
        size = max(round(width / shrink), 1), max(round(height / shrink), 1)
        return source.name, source.read(size=size)

    return map_images(read, sources, skip_bad)
