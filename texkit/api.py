"""texkit from Python. An image is an (h, w) grey or (h, w, 3) RGB array of bytes."""

from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path

import numpy as np

from texkit.base.errors import InputError
from texkit.base.types import Array, Size
from texkit.geometry.boxes import Box
from texkit.io import images as files
from texkit.io.sources import Source
from texkit.scanning.model import Model
from texkit.scanning.options import Options
from texkit.workflows.jobs import Scanning, Scoring


def read(path: str | PathLike[str]) -> Array:
    """An image file as the tools see it: upright, and 8 bits deep."""
    return files.read_image(str(Path(path)))


def train(
    images: Iterable[Array],
    boxes: Iterable[Sequence[Sequence[float] | Box] | Array] | None = None,
    *,
    backgrounds: Iterable[Array] = (),
    label: str = "",
    window: Size | None = None,
    colour: bool | None = None,
    mirror: bool = True,
    turns: int | None = None,
    seed: int = 0,
) -> Model:
    """Train a detector on crops; or on photos, given the (x, y, w, h) boxes of each."""
    from texkit.models.cascade import training
    from texkit.models.cascade.recipe import Recipe
    from texkit.workflows.examples import load_examples

    if window is not None and np.shape(window) != (2,):
        raise InputError(f"window is a (width, height), such as (36, 36); got {window!r}")
    sources = _sources(images)
    lists = [None] * len(sources) if boxes is None else [[_box(b) for b in own] for own in boxes]
    if len(lists) != len(sources):
        raise InputError(f"there are {len(sources)} images, but {len(lists)} lists of boxes")
    items = list(zip(sources, lists, strict=True))
    examples = load_examples(items, _sources(backgrounds), colour, seed=seed)
    model = training.train(examples, Recipe(window, mirror, seed=seed, turns=turns))
    model.labels = (label,)
    return model


def load(path: str | PathLike[str]) -> Model:
    """A model of any kind, from a folder or a zip."""
    from texkit.io.store import Store
    from texkit.workflows.records import read_model

    return read_model(Store(Path(path)))


def save(model: Model, path: str | PathLike[str]) -> None:
    """Write a model as a zip if the name ends in .zip, and else as a folder."""
    from texkit.io.writer import Writer, open_sink
    from texkit.workflows.records import write_record

    with open_sink(Path(path)) as sink:
        writer = Writer(sink, model.kind, model.history)
        write_record(writer, model)
        writer.finish()


def score(model: Model, images: Iterable[Array], method: str | None = None) -> Array:
    """A score for each whole image. Higher is more like the object."""
    batches = Scoring([_model(model)], method).sources(_sources(images))
    return np.concatenate([np.zeros(0), *(scores[:, 0] for _, scores in batches)])


def scan(
    model: Model,
    image: Array,
    *,
    min_size: float | None = None,
    max_size: float | None = None,
    rotate: float = 0,
    threshold: float | None = None,
    weak: bool = False,
    method: str | None = None,
    then: Model | None = None,
) -> list[Box]:
    """The objects in an image, best first. The options are tk-scan's; `weak` is its --all."""
    options = Options(min_size, max_size, rotate, threshold, weak, method)
    return Scanning([_model(model)], options, then and _model(then), alone=True)(
        _sources([image])[0]
    ).boxes


def _model(model: Model) -> Model:
    if not isinstance(model, Model):
        raise InputError(f"expected a model, from train or load; got {type(model).__name__}")
    return model


def _sources(images: Iterable[Array]) -> list[Source]:
    if isinstance(images, np.ndarray) and images.shape[2:] == (3,):
        raise InputError("expected several images, but got one in colour; pass [image]")
    sources = []
    for number, image in enumerate(map(np.asarray, images)):
        is_picture = image.ndim >= 2 and image.shape[2:] in ((), (3,)) and image.size
        if image.dtype != np.uint8 or not is_picture:
            raise InputError(
                f"image {number}: expected uint8 of shape (h, w) or (h, w, 3), "
                f"but got {image.dtype} of shape {image.shape}"
            )
        sources.append(Source(f"image {number}", image))
    return sources


def _box(box: Sequence[float] | Box) -> Box:
    numbers = np.asarray(box[:4] if isinstance(box, Box) else box)
    if numbers.shape != (4,) or not np.isfinite(numbers).all():
        raise InputError("a box is four finite numbers, x y w h, and backgrounds go by keyword")
    x, y, w, h = map(float, numbers)
    return box if isinstance(box, Box) else Box(x, y, w, h)
