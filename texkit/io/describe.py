"""A store as text."""

import json
from collections.abc import Iterator
from typing import Any

from texkit.io.store import Store

ROW = 32  # values to a line, where an array has no short rows of its own


def describe(store: Store, dump: bool = False) -> Iterator[str]:
    yield f"kind\t{store.kind}"
    yield f"format\t{store.version}"
    for name, value in _flat(store.settings):
        yield f"{name}\t{value}"
    for name, array in store.arrays.items():
        kind = "text" if array.dtype.kind == "T" else array.dtype.name
        yield f"array\t{name}\t{'x'.join(map(str, array.shape))}\t{kind}"
    for entry in store.history:
        settings = " ".join(f"{name}={value}" for name, value in _flat(entry["settings"]))
        yield f"history\t{entry['tool']}\t{settings}"
    for name, array in store.arrays.items() if dump else ():
        yield f"values\t{name}"
        width = 1 if array.dtype.kind == "T" else array.shape[-1] if array.ndim > 1 else ROW
        for first in range(0, array.shape[0] * bool(array.size), array.chunks[0]):
            values = store.read(name, slice(first, first + array.chunks[0])).ravel().tolist()
            for start in range(0, len(values), width):
                yield "\t" + " ".join(map(_text, values[start : start + width]))


def _flat(settings: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in settings.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}.")
        else:
            yield prefix + name, _text(value)


def _text(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(map(_text, value))
    if isinstance(value, float):
        return f"{value:.6g}"
    return value if isinstance(value, str) and value.isprintable() else json.dumps(value)
