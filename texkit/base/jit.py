"""How the hot loops are compiled.

Kernels release the GIL and never allocate: their callers pass in every buffer, which spares
reference counting and most of the compile time. numba's cache notices changes only in a kernel's
own file, so a kernel calls no kernel of another file.

numba's public interface is all that we need. Two shortcuts go beyond it, to compile and to start
sooner. They are taken only on the releases in `TESTED`, so any other release is merely slower.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np
from numba.core import event

from texkit.base.progress import log
from texkit.base.types import Array

# A shortcut that fails may do so inside LLVM, where nothing can catch it. So add a release here
# only once the tests pass with it.
TESTED = [f"0.{minor}" for minor in range(62, 69)]
SHORTCUTS = ".".join(numba.__version__.split(".")[:2]) in TESTED


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that Python calls, and keep the result on disk."""
    try:
        compiled = numba.njit(function, nogil=True, cache=True, **_options())
    except RuntimeError:  # no folder can be written to: compile on every run
        return numba.njit(function, nogil=True, **_options())
    if SHORTCUTS:
        _load_without_the_compiler(compiled)
    return compiled


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a helper into the kernels that call it."""
    return numba.njit(function, forceinline=True, **_options(no_cpython_wrapper=True))


def _options(**shortcuts: bool) -> dict[str, Any]:
    """The first shortcut: generate no reference counting, and no wrappers that nobody calls."""
    private = {"_nrt": False, "no_cfunc_wrapper": True, **shortcuts} if SHORTCUTS else {}
    return {"error_model": "numpy", **private}


def _load_without_the_compiler(compiled: Any) -> None:
    """The second shortcut. Before it loads anything, numba's cache readies the whole compiler,
    which takes half a second. Finished kernels without reference counting need none of it."""
    disk = compiled._cache

    def load_overload(signature: Any, context: Any) -> Any:
        with disk._guard_against_spurious_io_errors():
            return disk._load_overload(signature, context)

    disk.load_overload = load_overload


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
