"""The shortcuts into numba are taken on tested releases only, and change nothing but the time."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from texkit.base import jit

# Release 99 stands for one in which numba has dropped its private options.
PROGRAM = """
import json, sys, numba, numpy as np

if sys.argv[1] == "new":
    numba.__version__, njit = "99.0.0", numba.njit

    def public_njit(function, **options):
        assert set(options) <= {"nogil", "cache", "error_model", "forceinline"}, options
        return njit(function, **options)

    numba.njit = public_njit

from texkit.base import jit
from texkit.models.texture import near

found = near.near(np.array([[1, 5], [1, -5]]), np.array([[2, 4], [2, 4]]), np.array([0.5, 0.5]))
print(json.dumps({
    "found": found.tolist(),
    "cached": sum(near._near_rows.stats.cache_hits.values()),
    "hooked": "load_overload" in vars(getattr(near._near_rows, "_cache", jit)),
    "compiler": "numba.np.polynomial" in sys.modules,
}))
"""


def run_twice(release):
    cold = os.environ | {"NUMBA_CACHE_DIR": str(Path("cache").absolute())}
    command = [sys.executable, "-c", PROGRAM, release]
    first, second = (json.loads(subprocess.check_output(command, env=cold)) for _ in range(2))
    assert first["found"] == second["found"] == [True, False]
    assert (first["cached"], second["cached"]) == (0, 1)
    return first, second


@pytest.mark.skipif(not jit.SHORTCUTS, reason="this release of numba takes no shortcuts")
def test_a_cached_kernel_loads_without_the_compiler():
    first, second = run_twice("installed")
    assert second["hooked"] and first["compiler"] and not second["compiler"]


def test_an_untested_numba_gets_only_public_options_and_still_caches():
    _, second = run_twice("new")
    assert not second["hooked"]
