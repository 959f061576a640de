"""Models and other records in stores: writing them, and reading any version into today's."""

import math
import os
from copy import deepcopy
from dataclasses import MISSING, fields, is_dataclass
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import numpy as np

from texkit.base.errors import InputError, UsageError
from texkit.base.types import Array
from texkit.io.store import Store
from texkit.io.writer import Writer, open_sink
from texkit.scanning.model import Model

# Classes are named rather than imported, so that a tool loads only the method that it uses.
CLASSES = {
    "clusters": "texkit.models.texture.models:ClusterModel",
    "texture-model": "texkit.models.texture.models:TextureModel",
    "parzen-model": "texkit.models.texture.parzen:Parzen",
    "ranking": "texkit.models.rank.saliency:Ranking",
    "rank-model": "texkit.models.rank.model:RankModel",
    "detector": "texkit.models.cascade.model:Cascade",
    "detectors": "texkit.models.cascade.several:Cascades",
    "network": "texkit.models.network.model:Network",
    "normal-model": "texkit.models.normal.model:NormalModel",
}


def load_model(path: str | PathLike[str]) -> Model:
    return read_model(Store(os.fspath(path)))


def load_named(entry: str) -> Model:
    """One of several models, from `PATH` or `LABEL=PATH`. The file's name stands in for none."""
    label, _, path = (
        entry.partition("=") if "=" in entry and not os.path.exists(entry) else ("", "", entry)
    )
    model = load_model(path)
    if len(model.labels) > 1 and label:
        raise UsageError(f"{path}: has labels of its own: {', '.join(model.labels)}")
    if len(model.labels) == 1:
        stem = Path(path).name.removesuffix(".zip").removesuffix(".zarr")
        model.labels = (label or model.labels[0] or stem,)
    return model


def save_model(model: Model, path: str | PathLike[str]) -> None:
    with open_sink(Path(path)) as sink:
        writer = Writer(sink, model.kind, model.history)
        write_record(writer, model)
        writer.finish()


def write_record(writer: Writer, record: Any) -> None:
    writer.settings = _settings(record, "", writer)


def read_record(store: Store) -> Any:
    cls = resolve_name(CLASSES[store.kind])
    try:
        stored = _nested(store)
        cls.upgrade(stored, store.version)
        record = _rebuild(cls, stored, store.kind)
        if not record.is_sound() or (isinstance(record, Model) and not _is_whole(record)):
            raise ValueError("its settings and arrays do not fit each other")
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{store.name}: the store is damaged ({error})") from None
    record.history = store.history
    return record


def read_model(store: Store) -> Model:
    if store.kind == "pyramids":
        from texkit.io.batches import chain_pyramids, count_pixels, uniform_size
        from texkit.models.texture.parzen import Parzen

        return Parzen.fit(chain_pyramids([store]), count_pixels(store), uniform_size(store))
    if store.kind not in CLASSES or not isinstance(model := read_record(store), Model):
        raise InputError(f"{store.name}: expected a model, but got a store of {store.kind}")
    return model


def _is_whole(model: Model) -> bool:
    counts = {len(model.labels)}
    if calibration := model.calibration:
        counts |= {len(calibration.thresholds), len(calibration.midpoints)}
    return len(counts) == 1 and 0 not in counts and min(model.window or (1,)) > 0


def _is_finite(array: Array) -> bool:
    return array.dtype.kind != "f" or bool(np.isfinite(array).all())


def _is_branch(value: Any) -> bool:
    return isinstance(value, np.ndarray) or is_dataclass(value)


def _settings(value: Any, path: str, writer: Writer) -> Any:
    """A value as JSON takes it. The arrays within it go to the writer, named by their paths."""
    if is_dataclass(value):
        value = {f.name: getattr(value, f.name) for f in fields(value) if f.name != "history"}
    elif isinstance(value, tuple | list) and any(map(_is_branch, value)):
        value = {str(number): item for number, item in enumerate(value)}
    if not isinstance(value, dict):
        return value
    settings = {}
    for name, item in value.items():
        if isinstance(item, np.ndarray):
            if not _is_finite(item):  # it could never be opened
                raise InputError(f"the fit failed: {path}{name} holds values that are not finite")
            writer.append(path + name, item)
        else:
            settings[name] = _settings(item, f"{path}{name}/", writer)
    return settings


def _nested(store: Store) -> dict[str, Any]:
    """A copy of the settings, with each array in its place among them."""
    stored = deepcopy(store.settings)
    for path in store.arrays:
        *parents, name = path.split("/")
        branch, array = stored, store.read(path)
        if not _is_finite(array):
            raise ValueError(f"{path} holds values that are not finite")
        for parent in parents:
            branch = branch.setdefault(parent, {})
        branch[name] = array
    return stored


def _rebuild(hint: Any, value: Any, name: str) -> Any:
    """A stored value as the type that its field declares."""
    origin, arguments = get_origin(hint) or hint, get_args(hint)
    if origin in (Union, UnionType):  # `X | None`
        if value is None and NoneType in arguments:
            return None
        return _rebuild(arguments[0], value, name)
    if value is None and hint is not Any:
        raise ValueError(f"{name} is null")
    if is_dataclass(hint):
        return _dataclass(hint, value)
    if origin in (tuple, list):
        items = [value[str(k)] for k in range(len(value))] if isinstance(value, dict) else value
        open_ended = origin is list or arguments[-1] is Ellipsis
        hints = arguments[:1] * len(items) if open_ended else arguments
        if len(hints) != len(items):
            raise ValueError(f"{name} has {len(items)} values")
        return origin(_rebuild(h, item, name) for h, item in zip(hints, items, strict=True))
    if origin is dict:
        return {key: _rebuild(arguments[1], item, key) for key, item in value.items()}
    allowed = {float: (int, float), int: int, bool: bool, str: str, np.ndarray: np.ndarray}
    wrong = not isinstance(value, allowed.get(origin, object))  # type: ignore[arg-type]
    if wrong or (isinstance(value, float) and math.isnan(value)):
        raise ValueError(f"{name} is {value!r:.40}")
    return value


def _dataclass(cls: Any, stored: dict[str, Any]) -> Any:
    hints, values = get_type_hints(cls), {}
    for field in fields(cls):
        if field.name in stored:
            values[field.name] = _rebuild(hints[field.name], stored[field.name], field.name)
        elif field.default is MISSING and field.default_factory is MISSING:
            raise ValueError(f"it lacks {field.name}")
    return cls(**values)
