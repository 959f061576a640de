"""Dataclasses in stores: array fields become arrays, and the other fields settings."""

from dataclasses import fields, is_dataclass
from importlib import import_module
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np

from texkit.base.errors import InputError
from texkit.io.store import Store
from texkit.io.writer import Writer
from texkit.scanning.model import Model

# Classes are named rather than imported, so that a tool loads only the method that it uses.
CLASSES = {
    "clusters": "texkit.models.texture.models.ClusterModel",
    "texture-model": "texkit.models.texture.models.TextureModel",
    "parzen-model": "texkit.models.texture.parzen.Parzen",
    "ranking": "texkit.models.rank.saliency.Ranking",
    "rank-model": "texkit.models.rank.model.RankModel",
    "detector": "texkit.models.cascade.detector.Detector",
}


def write_record(writer: Writer, record: Any) -> None:
    writer.settings = _flatten(record, "", writer)


def read_record(store: Store) -> Any:
    module, name = CLASSES[store.kind].rsplit(".", 1)
    try:
        record = _rebuild(getattr(import_module(module), name), "", store.settings, store)
        if isinstance(record, Model) and not record.is_sound():
            raise ValueError("its arrays do not fit each other")
    except (LookupError, TypeError, ValueError) as error:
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


def _flatten(record: Any, prefix: str, writer: Writer) -> dict[str, Any]:
    settings = {}
    for field in fields(record):
        value = getattr(record, field.name)
        if isinstance(value, np.ndarray):
            writer.append(prefix + field.name, value)
        elif is_dataclass(value):
            settings[field.name] = _flatten(value, f"{prefix}{field.name}/", writer)
        else:
            settings[field.name] = value
    return settings


def _rebuild(cls: Any, prefix: str, settings: dict[str, Any], store: Store) -> Any:
    hints, values = get_type_hints(cls), dict[str, Any]()
    for name in (field.name for field in fields(cls)):
        if prefix + name in store.arrays:
            values[name] = store.read(prefix + name)
            continue
        hint, value = hints[name], settings[name]
        hint = get_args(hint)[0] if get_origin(hint) is UnionType else hint  # of `X | None`
        if value is not None and is_dataclass(hint):
            value = _rebuild(hint, f"{prefix}{name}/", value, store)
        values[name] = tuple(value) if isinstance(value, list) else value
    return cls(**values)
