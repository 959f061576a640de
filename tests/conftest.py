"""Fixtures: tools run in process, a folder of small data, and the stores made from it."""

import io
import math
import os
import re
import sys
from contextlib import chdir
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from unittest import mock

import pytest
import samples
from hypothesis import settings

settings.register_profile("quick", max_examples=30, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

GOLDEN = Path(__file__).parent / "golden"
NUMBER = re.compile(r"(-?\d+\.?\d*(?:e[-+]?\d+)?)")

# Tests that start tools as processes must find those of this environment.
os.environ["PATH"] = str(Path(sys.executable).parent) + os.pathsep + os.environ["PATH"]


def pytest_addoption(parser):
    parser.addoption("--update-golden", action="store_true", help="rewrite the golden files")


@dataclass
class Result:
    status: int
    raw: bytes
    err: str

    @property
    def out(self):
        return self.raw.decode()

    @property
    def rows(self):
        header, *lines = (line.split("\t") for line in self.out.splitlines())
        return [dict(zip(header, line, strict=True)) for line in lines]

    @property
    def figures(self):
        return {name: float(value) for name, value in map(str.split, self.out.splitlines())}


class Terminal(io.TextIOWrapper):
    def isatty(self):
        return True


def attempt(line, *more, stdin=b"", terminal=False):
    """Run `tk-` + line. Further arguments are passed as they are."""
    name, *arguments = line.split()
    kind = Terminal if terminal else io.TextIOWrapper
    stdin = stdin.encode() if isinstance(stdin, str) else stdin
    streams = {
        "stdin": kind(io.BufferedReader(io.BytesIO(stdin))),
        "stdout": kind(io.BytesIO(), "utf-8"),
        "stderr": io.StringIO(),
    }
    with mock.patch.multiple(sys, **streams):
        status = import_module(f"texkit_tools.{name}").main([*arguments, *map(str, more)])
    streams["stdout"].flush()
    notes = [line for line in streams["stderr"].getvalue().splitlines() if "compiling" not in line]
    return Result(status, streams["stdout"].buffer.getvalue(), "\n".join(notes))


def tk(line, *more, **streams):
    result = attempt(line, *more, **streams)
    assert result.status == 0, result.err
    return result


def refused(line, *more, status=1, **streams):
    """The one line with which a tool fails."""
    result = attempt(line, *more, **streams)
    assert result.status == status, result.err
    assert len(result.err.splitlines()) == 1, result.err
    return result.err


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    samples.write(folder)
    return folder


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def here(workspace, data):
    """A working folder with the sample data in it, and the stores of the first release as `v1`."""
    for path in data.iterdir():
        (workspace / path.name).symlink_to(path)
    (workspace / "v1").symlink_to(Path(__file__).parent / "format-1")
    return workspace


@pytest.fixture(scope="session")
def trained(data, tmp_path_factory):
    """A detector of arrows: a cascade with the defaults but for mirroring."""
    path = tmp_path_factory.mktemp("model") / "arrow.zarr"
    with chdir(data):
        tk("train arrows/train.tsv --method cascade --no-mirror -o", path)
    return path


@pytest.fixture
def golden(request):
    """Compare text with a golden file: words exactly, and numbers within another CPU's rounding."""

    def check(name, text, relative=1e-3, absolute=1e-3):
        path = GOLDEN / f"{name}.txt"
        if request.config.getoption("--update-golden"):
            path.write_text(text, "utf-8")
        expected = path.read_text("utf-8").splitlines()
        assert len(text.splitlines()) == len(expected)
        for line, wanted in zip(text.splitlines(), expected, strict=True):
            a, b = NUMBER.split(line), NUMBER.split(wanted)
            assert a[::2] == b[::2], (line, wanted)
            for x, y in zip(a[1::2], b[1::2], strict=True):
                assert math.isclose(float(x), float(y), rel_tol=relative, abs_tol=absolute), (
                    line,
                    wanted,
                )

    return check
