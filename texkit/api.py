"""texkit from Python. An image is a path, a PIL image, or an array of grey, RGB or RGBA."""

import operator
import os
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from PIL import Image

from texkit.base.errors import InputError
from texkit.base.types import Array, Size
from texkit.geometry.boxes import Box, Boxes, labels_of
from texkit.io.datasets import read_dataset
from texkit.io.images import as_pixels
from texkit.io.inputs import Input, Reading
from texkit.io.regions import file_of
from texkit.io.sources import Source, find_images
from texkit.io.suffixes import is_image
from texkit.scanning.model import Model
from texkit.scanning.options import Options
from texkit.workflows import gathering
from texkit.workflows.scanning import Scanning
from texkit.workflows.scoring import Scoring

if TYPE_CHECKING:
    from texkit.workflows.inspection import Inspection

Path: TypeAlias = str | PathLike[str]
Picture: TypeAlias = Path | Array | Image.Image
Pictures: TypeAlias = Path | Iterable[Picture]  # a path may name a folder, a list or a data set
BoxLists: TypeAlias = Iterable[Sequence[Sequence[float] | Box] | Array]
Limit: TypeAlias = float | Mapping[str, float] | None  # for all classes, or by label


def read(path: Path) -> Array:
    """An image file as the tools see it: upright, and 8 bits deep."""
    return as_pixels(path)


def train(
    images: Pictures,
    boxes: BoxLists | None = None,
    *,
    backgrounds: Pictures = (),
    unlabelled: Pictures = (),
    label: str | Sequence[str] = "",
    method: str | None = None,
    weights: Path | None = None,
    part: str | None = None,
    window: Size | None = None,
    colour: bool | None = None,
    mirror: bool | None = None,
    turns: int | None = None,
    seed: int = 0,
    bgr: bool = False,
) -> Model:
    """Train a detector on a data set; on photos, given the boxes of each; or on crops."""
    from texkit.workflows import training

    if window is not None and np.shape(window) != (2,):
        raise InputError(f"window is a (width, height), such as (36, 36); got {window!r}")
    choices = training.Choices(
        labels=_labels(label),
        method=method,
        weights=weights,
        window=None if window is None else (int(window[0]), int(window[1])),
        colour=None if colour is None else bool(colour),
        mirror=None if mirror is None else bool(mirror),
        turns=None if turns is None else operator.index(turns),
        seed=operator.index(seed),
    )
    if boxes is not None:
        pictures = gathering.Pictures(boxed=_boxed(images, boxes, bgr))
    elif isinstance(images, str | PathLike):
        inputs = [Input(images, "crops or boxes", Reading(part))]
        pictures = gathering.find_pictures(inputs, skip_bad=False, summarise=True)
    else:
        pictures = gathering.Pictures(crops=_sources(images, bgr))
    if not pictures:
        raise InputError("there are no images to learn from")
    grounds, more = _sources(backgrounds, bgr), _sources(unlabelled, bgr)
    return training.train(pictures, choices, grounds, unlabelled=more)


def normal(
    good: Pictures,
    *,
    miss_rate: float | None = None,
    update: Model | None = None,
    learned: bool = True,
    weights: Path | None = None,
    seed: int = 0,
    bgr: bool = False,
) -> Model:
    """Learn what good samples look like. The options are tk-normal's."""
    from texkit.workflows.inspection import train_normal

    old = None if update is None else _model(update)
    return train_normal(
        _sources(good, bgr),
        miss_rate=miss_rate,
        update=old,
        seed=seed,
        weights=weights,
        learned=learned,
    )


def inspect(
    model: Model, image: Picture, *, threshold: float | None = None, bgr: bool = False
) -> "Inspection":
    """The score, verdict, heat map and mask of defects of one image, by a model from `normal`."""
    from texkit.workflows.inspection import inspect_image

    return inspect_image(_model(model), _sources([image], bgr)[0], threshold)


def load(path: Path) -> Model:
    """A model of any kind, from a folder or a zip."""
    from texkit.workflows.records import load_model

    return load_model(path)


def save(model: Model, path: Path) -> None:
    """Write a model as a zip if the name ends in .zip, and else as a folder."""
    from texkit.workflows.records import save_model

    save_model(_model(model), path)


def score(model: Model, images: Pictures, method: str | None = None, *, bgr: bool = False) -> Array:
    """(n,): a score for each whole image. Higher is more like the object."""
    batches = Scoring([_model(model)], method).sources(_sources(images, bgr, measuring=True))
    return np.concatenate([np.zeros(0), *(scores.max(1) for _, scores in batches)])


def scan(
    model: Model | Sequence[Model],
    image: Picture | Pictures,
    *,
    min_size: float | None = None,
    max_size: float | None = None,
    rotate: float = 0,
    threshold: Limit = None,
    confidence: Limit = None,
    label: str | Sequence[str] = "",
    weak: bool = False,
    method: str | None = None,
    then: Model | None = None,
    bgr: bool = False,
) -> Any:
    """The `Boxes` of one image, best first; or of several images, a list of those.

    The options are tk-scan's; `weak` is its --all.
    """
    options = Options(min_size, max_size, rotate, weak=weak, method=method).with_limits(
        _by_label(threshold), _by_label(confidence)
    )
    single = _is_single(image, scanning=True)
    job = Scanning(_models(model), options, then and _model(then), _labels(label), alone=single)
    if single:
        return Boxes.of(job(_sources([image], bgr)[0]), job.labels)  # type: ignore[list-item]
    photos = job.over(_sources(image, bgr, measuring=True))  # type: ignore[arg-type]
    return [Boxes.of(photo, job.labels) for photo in photos]


def evaluate(
    model: Model | Sequence[Model],
    images: Pictures,
    boxes: BoxLists | None = None,
    *,
    label: str | Sequence[str] = "",
    iou: float = 0.5,
    part: str | None = None,
    bgr: bool = False,
) -> dict[str, float]:
    """The figures that tk-roc prints, on a data set or on photos with the boxes of each."""
    from texkit.workflows import evaluation

    job = Scanning(_models(model), Options(weak=True))
    found, truth = job.beside_truth(_labelled(images, boxes, part, bgr))
    present = labels_of(truth)
    labels = _labels(label) or [name for name in job.labels if name in present]
    return evaluation.evaluate(found, truth, labels, iou).figures()


def calibrate(
    model: Model,
    images: Pictures,
    boxes: BoxLists | None = None,
    *,
    precision: float | None = None,
    recall: float | None = None,
    label: str = "",
    iou: float = 0.5,
    part: str | None = None,
    bgr: bool = False,
) -> Model:
    """The model with thresholds for a precision, a recall or else the best F1 on these photos."""
    from texkit.workflows.calibrating import recalibrated

    return recalibrated(
        _model(model), _labelled(images, boxes, part, bgr), precision, recall, iou, label or None
    )


def _model(model: Model) -> Model:
    if not isinstance(model, Model):
        raise InputError(f"expected a model, from train or load; got {type(model).__name__}")
    return model


def _models(models: Any) -> list[Model]:
    return [
        _model(m) for m in (models if isinstance(models, list | tuple) and models else [models])
    ]


def _labels(label: Any) -> list[str]:
    names = label if isinstance(label, Iterable) and not isinstance(label, str) else [label]
    return [str(name) for name in names if name is not None and name != ""]


def _by_label(limit: Limit) -> dict[str | None, float]:
    if isinstance(limit, Mapping):
        return {label: float(value) for label, value in limit.items()}
    return {} if limit is None else {None: float(limit)}


def _is_single(image: Any, scanning: bool = False) -> bool:
    if isinstance(image, str | PathLike):
        return is_image(file_of(os.fspath(image))) and not os.path.isdir(image)
    if isinstance(image, np.ndarray):
        if image.ndim == 3 and len(image) == 3 and image.shape[2] > 4 and scanning:
            raise InputError(
                "expected (h, w, 3), but got (3, h, w); three grey images go in a list"
            )
        return image.ndim < 3 or (image.ndim == 3 and image.shape[2] <= 4)
    return isinstance(image, Image.Image) or not isinstance(image, Iterable)


def _sources(images: Pictures, bgr: bool, measuring: bool = False) -> list[Source]:
    """Files are read when they are needed, so that many of them take no memory."""
    if isinstance(images, str | PathLike):
        return list(find_images([Input(images, "images", Reading(held_out=measuring))]))
    if _is_single(images):
        raise InputError("expected several images, but got one; pass [image]")
    return [
        Source(os.fspath(image))
        if isinstance(image, str | PathLike)
        else Source(f"image {number}", as_pixels(image, bgr))
        for number, image in enumerate(images)
    ]


def _boxed(images: Pictures, boxes: BoxLists, bgr: bool) -> list[tuple[Source, list[Box]]]:
    sources, lists = _sources(images, bgr), [[_box(box) for box in own] for own in boxes]
    if len(lists) != len(sources):
        raise InputError(f"there are {len(sources)} images, but {len(lists)} lists of boxes")
    return list(zip(sources, lists, strict=True))


def _labelled(
    images: Pictures, boxes: BoxLists | None, part: str | None, bgr: bool
) -> list[tuple[Source, list[Box]]]:
    if boxes is not None:
        return _boxed(images, boxes, bgr)
    if not isinstance(images, str | PathLike):
        raise InputError("expected the path of a data set, or images and the boxes of each")
    return gathering.boxed_photos(
        read_dataset([Input(images, "boxes", Reading(part, held_out=True))])
    )


def _box(box: Sequence[float] | Box) -> Box:
    numbers = np.asarray(box[:4] if isinstance(box, Box) else box)
    if numbers.shape != (4,) or numbers.dtype.kind not in "iuf" or not np.isfinite(numbers).all():
        raise InputError(
            "a box is four finite numbers, x y w h, or a texkit.Box; backgrounds go by keyword"
        )
    x, y, w, h = map(float, numbers)
    return box._replace(label=str(box.label)) if isinstance(box, Box) else Box(x, y, w, h)
