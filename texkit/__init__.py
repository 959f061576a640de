"""Learn to find an object from a few examples, in seconds, on a CPU."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from texkit.base.errors import InputError

if TYPE_CHECKING:
    from texkit.api import (
        Box,
        Boxes,
        Model,
        calibrate,
        evaluate,
        inspect,
        load,
        normal,
        read,
        save,
        scan,
        score,
        train,
    )

__all__ = [
    "Box",
    "Boxes",
    "InputError",
    "Model",
    "calibrate",
    "evaluate",
    "inspect",
    "load",
    "normal",
    "read",
    "save",
    "scan",
    "score",
    "train",
]
__version__ = "0.2.0"


def __getattr__(name: str) -> Any:
    # The API is imported on first use, so that the tools start without numba.
    if name not in __all__:
        raise AttributeError(f"module 'texkit' has no attribute {name!r}")
    return getattr(import_module("texkit.api"), name)
