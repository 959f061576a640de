"""Inspection: learning from good images, learning on, and the maps of new ones."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Literal

import numpy as np

from texkit.base.errors import InputError, UsageError
from texkit.base.parallel import imap
from texkit.base.progress import log, track
from texkit.base.types import Array
from texkit.features.colour import to_mipmap
from texkit.geometry.warp import Mipmap
from texkit.io.images import write_image
from texkit.io.mapping import Mapper, map_images
from texkit.io.pictures import is_one_picture, new_pictures
from texkit.io.sources import Source
from texkit.io.store import Store
from texkit.io.writer import Writer, open_sink
from texkit.metrics.miss_rate import examples_needed
from texkit.models.normal.framing import Framing, Glance
from texkit.models.normal.model import NormalModel
from texkit.models.normal.regions import mask_of
from texkit.models.normal.verdict import Verdict
from texkit.scanning.model import Model

if TYPE_CHECKING:
    from texkit.features.resnet import ResNet

MISS_RATE = 0.05
FITTED = 200  # images at most; the others only calibrate the threshold
KEPT_BYTES = 1 << 28  # of decoded images, which a fit would otherwise read three times
NAMED = 20  # suspects, at most, that get a line of their own


def train_normal(
    sources: Iterable[Source],
    *,
    miss_rate: float | None = None,
    update: Model | None = None,
    seed: int = 0,
    weights: str | PathLike[str] | None = None,
    learned: bool = True,
    skip_bad: bool = False,
) -> NormalModel:
    """A model of these good images; or the model `update`, with them added.

    `learned` says whether to use the pretrained filters, which `weights` may name.
    """
    if (update or not learned) and weights:
        raise UsageError("--weights has no use with --update or --no-learned")
    if miss_rate is not None and not 0 < miss_rate < 1:
        raise UsageError("the miss rate lies between 0 and 1")
    if update is None:
        miss_rate = MISS_RATE if miss_rate is None else float(miss_rate)
        bank = partial(_learned_bank, weights) if learned else lambda: None
        model = _fit(sources, miss_rate, int(seed), bank, skip_bad)
    else:
        model = _update(of_good_samples([update], "--update"), sources, miss_rate, skip_bad)
    settings = {"update": True} if update else {"learned": bool(model.filters), "seed": int(seed)}
    step = {"tool": "tk-normal", "settings": {"miss_rate": model.verdict.miss_rate, **settings}}
    model.history = [*model.history, step]
    return model


def of_good_samples(models: Sequence[Model], wanted_by: str) -> NormalModel:
    if len(models) != 1 or not isinstance(models[0], NormalModel):
        raise UsageError(f"{wanted_by} needs one model, from tk-normal")
    return models[0]


def _fit(
    sources: Iterable[Source],
    miss_rate: float,
    seed: int,
    learned_bank: Callable[[], "ResNet | None"],
    skip_bad: bool,
) -> NormalModel:
    from texkit.models.normal.training import FEWEST, train

    chosen, others = _choose(sources, np.random.default_rng(seed))

    def glance(source: Source) -> tuple[Source, Glance]:
        pixels = source.read()
        keep = pixels.size * len(chosen) <= KEPT_BYTES
        return replace(source, pixels=pixels) if keep else source, Glance.of(_mipmap(pixels))

    # A copy on both sides of the hold-out would make new images look easier than they are.
    distinct: dict[bytes, tuple[Source, Glance]] = {}
    for source, seen in track(map_images(glance, chosen, skip_bad), "reading", len(chosen)):
        distinct.setdefault(seen.thumbnail.tobytes(), (source, seen))
    if len(distinct) < FEWEST:
        raise InputError(
            f"expected {FEWEST} different good images or more, but got {len(distinct)}; "
            "tk-crop can cut several from a large one"
        )
    fitted, glances = zip(*distinct.values(), strict=True)
    framing = Framing.fit(glances)
    log.info("%d good images of %s", len(fitted) + len(others), framing)
    photos = [partial(_photo, source, framing.colour) for source in fitted]
    model = train(photos, framing, learned_bank(), miss_rate, seed)

    def hold_out(source: Source) -> tuple[str, float]:
        return _name(source), model.oddness(_photo(source, framing.colour)).values.max()

    rest = list(track(map_images(hold_out, others, skip_bad), "calibrating", len(others)))
    names = [*map(_name, fitted), *(name for name, _ in rest)]
    held_out = np.append(model.verdict.held_out, [oddness for _, oddness in rest])
    model.verdict = Verdict.fit(held_out, miss_rate, model.verdict.area)
    model.suspects = tuple(names[number] for number in model.verdict.suspects)
    _report(model)
    return model


def _choose(sources: Iterable[Source], rng: np.random.Generator) -> tuple[list[Source], ...]:
    """An even sample to fit, in order; and the others, but for frames, which would fill memory."""
    chosen: list[tuple[int, Source]] = []
    others = []
    for number, source in enumerate(sources):
        if number < FITTED:
            chosen.append((number, source))
            continue
        if (slot := rng.integers(number + 1)) < FITTED:
            chosen[slot], source = (number, source), chosen[slot][1]
        if source.frame is None:
            others.append(source)
    return [source for _, source in sorted(chosen)], others


def _learned_bank(path: str | PathLike[str] | None) -> "ResNet | None":
    from texkit.io.weights import NoWeights, learned_bank

    try:
        return learned_bank(path)
    except NoWeights as error:
        log.warning("using the steerable pyramid alone, which is weaker on parts; %s", error)
        return None


def _report(model: NormalModel) -> None:
    verdict = model.verdict
    for name in model.suspects[:NAMED]:
        log.warning(
            "%s: looks defective, and was left out; if it is good, add it by --update", name
        )
    if len(model.suspects) > NAMED:
        log.warning("%d more look defective; tk-info lists them", len(model.suspects) - NAMED)
    if len(verdict.held_out) < (needed := examples_needed(verdict.miss_rate)):
        log.warning(
            "the threshold is an estimate: a miss rate of %g takes %d images to measure",
            verdict.miss_rate,
            needed,
        )
    rejected = int((verdict.held_out > verdict.limit(verdict.area)).sum())
    log.info("the threshold rejects %d of %d when held out", rejected, len(verdict.held_out))


def _update(
    old: NormalModel, sources: Iterable[Source], miss_rate: float | None, skip_bad: bool
) -> NormalModel:
    model = replace(old, verdict=replace(old.verdict, miss_rate=miss_rate or old.verdict.miss_rate))
    photos = map_images(lambda source: (source, _photo(source, old.colour)), sources, skip_bad)
    added = set()
    for source, photo in track(photos, "adding"):
        model = model.corrected(photo)
        added.add(_name(source))
    model.suspects = tuple(name for name in old.suspects if name not in added)
    log.info("added %d good image%s", len(added), "s" * (len(added) != 1))
    return model


def _name(source: Source) -> str:
    return source.name if source.frame is None else f"{source.name}#frame={source.frame}"


def _mipmap(pixels: Array) -> Mipmap:
    return to_mipmap(pixels, pixels.ndim == 3)


def _photo(source: Source, colour: bool) -> Mipmap:
    return to_mipmap(source.read(colour), colour)


@dataclass(frozen=True)
class Inspection:
    """Of one image."""

    score: float  # minus its highest heat: higher is more normal
    accept: bool
    heat: Array  # (h, w) float32: -1 at a place like the good ones, and 0 at the threshold
    mask: Array  # (h, w) bool: the pixels of its defects


def inspect_image(model: Model, source: Source, threshold: float | None = None) -> Inspection:
    """`threshold` is the heat that a defect must pass, in place of the model's."""
    normal = of_good_samples([model], "inspecting")
    photo, lowest = (
        _photo(source, normal.colour),
        normal.most_heat if threshold is None else threshold,
    )
    heat = normal.heat(photo, threads=True)
    mask = mask_of(normal.regions(heat, photo.size, lowest), photo.size)
    highest = float(heat.values.max())
    return Inspection(0.0 - highest, highest <= lowest, heat.pixels(photo.size), mask)


def write_maps(
    models: Sequence[Model],
    sources: Iterable[Source],
    form: Literal["mask", "heat", "picture"],
    output: str | None,
    threshold: float | None = None,
    skip_bad: bool = False,
    mapper: Mapper = imap,
) -> None:
    """A store of heat maps; or a folder with a mask, or a picture of the heat, for each image."""
    model = of_good_samples(models, f"--format {form}")
    if form != "heat" and is_one_picture(output):
        raise UsageError(f"there is a {form} for each image, so -o must name a folder")
    job = partial(_map, model, form, model.most_heat if threshold is None else threshold)
    maps = track(map_images(job, sources, skip_bad, mapper), "inspecting")
    if form == "heat":
        _write_heat(maps, model, output)
        return
    with new_pictures(str(output)) as pictures:
        jobs = ((pictures.path_for(source.name, source.frame), pixels) for source, pixels in maps)
        for _ in imap(lambda job: write_image(*job), jobs):
            pass


def _map(model: NormalModel, form: str, lowest: float, source: Source) -> tuple[Source, Array]:
    pixels = source.read(model.colour or form == "picture")
    photo = _photo(replace(source, pixels=pixels), model.colour)
    heat, named = model.heat(photo), replace(source, pixels=pixels[:0])
    if form == "heat":
        return named, heat.pixels(photo.size).astype(np.float16)
    mask = mask_of(model.regions(heat, photo.size, lowest), photo.size)
    if form == "mask":
        return named, mask * np.uint8(255)
    from texkit.show.normal import overlay

    return named, overlay(pixels, heat.pixels(photo.size), mask)


def _write_heat(maps: Iterable[tuple[Source, Array]], model: Model, output: str | None) -> None:
    if output in (None, "-") and sys.stdout.isatty():
        raise UsageError("heat maps are a store: add -o NAME.zarr, or send them to a pipe")
    step = {"tool": "tk-scan", "settings": {"format": "heat"}}
    with open_sink(output) as sink:
        writer = Writer(sink, "heat-maps", [*model.history, step])
        for source, heat in maps:
            writer.append("names", np.array([_name(source)], "T"))
            writer.append("sizes", np.array([heat.shape[::-1]]))
            writer.append("heat", heat.ravel())
        writer.finish()


def read_heat_maps(store: Store) -> Iterator[tuple[str, Array]]:
    """The name of each image, and its (h, w) heat."""
    take, names, sizes = store.stream("heat"), store.read("names"), store.read("sizes")
    for name, (width, height) in zip(names.tolist(), sizes.tolist(), strict=True):
        yield name, take(width * height).reshape(height, width).astype(np.float32)
