"""How the hot loops are compiled.

Kernels release the GIL and never allocate: their callers pass in every buffer, which spares
reference counting and most of the compile time. numba's cache notices changes only in a kernel's
own file, so a kernel calls no kernel of another file.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import Any

import numba
import numpy as np
from numba.core import event
from numba.core.caching import FunctionCache

from texkit.base.progress import log
from texkit.base.types import Array

_compile: Any = partial(numba.njit, _nrt=False, error_model="numpy", no_cfunc_wrapper=True)


class _QuickCache(FunctionCache):
    """Before it loads anything, numba's cache readies the whole compiler, which takes half a
    second. Finished kernels that do not allocate need none of it."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that Python calls, and keep the result on disk."""
    compiled = _compile(nogil=True)(function)
    with suppress(RuntimeError):  # no folder can be written to: compile on every run
        compiled._cache = _QuickCache(function)
    return compiled


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a helper into the kernels that call it."""
    return _compile(forceinline=True, no_cpython_wrapper=True)(function)


def plain(array: Any, dtype: Any) -> Array:
    """The array as kernels take it. Any other layout would compile them a second time."""
    array = np.asarray(array, dtype, order="C")
    return array if array.flags.writeable else array.copy()


def aligned(shape: tuple[int, ...], dtype: Any) -> Array:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(dtype).reshape(shape)


@cache
def _announce() -> None:
    log.info("compiling for this machine; later runs start at once")


class _Announcer(event.Listener):
    def on_start(self, event: Any) -> None:
        _announce()

    def on_end(self, event: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
