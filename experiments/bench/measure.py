"""Timing, peak memory, and the tables that the benchmarks print."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from texkit.base.types import Array
from texkit.io.images import read_image
from texkit.io.inputs import Input
from texkit.io.sources import find_images

DATA = Path(os.environ.get("DATA", "build/data"))
OUT = Path("build/bench")
OUT.mkdir(parents=True, exist_ok=True)

# A process starts with its parent's peak on record, so a small one must do the launching.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
line = ["bash", "-o", "pipefail", "-ec", sys.argv[1]]
subprocess.run(line, check=True, stdout=subprocess.DEVNULL)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(time.perf_counter() - start, peak / (2**20 if sys.platform == "darwin" else 2**10))
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB"


def command(line: str, repeats: int = 1) -> Cost:
    """The best of some runs of a shell command, and the peak memory of its largest process."""
    runs = (
        subprocess.check_output([sys.executable, "-S", "-c", _LAUNCHER, line])
        for _ in range(repeats)
    )
    return min(Cost(*map(float, run.split())) for run in runs)


def timed(function: Callable[[], Any], repeats: int = 3) -> tuple[float, Any]:
    """The best time of some calls, and the result."""
    best = np.inf
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        best = min(best, time.perf_counter() - start)
    return best, result


def read_all(path: Path) -> list[Array]:
    return [read_image(source.name, False) for source in find_images([Input(path, "images")])]


def header(*columns: str) -> None:
    print()
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells: Any) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def race(what: str, ours: float, peer: str, theirs: float) -> None:
    row(what, duration(ours), f"{peer}: {duration(theirs)}", f"{theirs / ours:.1f}×")


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 0.1 else (1e3, "ms") if seconds >= 1e-4 else (1e6, "µs")
    return f"{seconds * scale:.3g} {unit}"
