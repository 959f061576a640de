"""Real processes that are killed, cut off, starved of disk or memory, or raced."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import samples
import tifffile
from conftest import tk
from PIL import Image

resource = pytest.importorskip("resource", reason="these tests use POSIX signals and limits")
pytestmark = pytest.mark.usefixtures("here")
linux_only = pytest.mark.skipif(
    sys.platform != "linux", reason="needs Linux's accounting and devices"
)


def shell(line, **options):
    return subprocess.run(
        ["bash", "-o", "pipefail", "-c", line], capture_output=True, text=True, **options
    )


def errors(result):
    return [line for line in result.stderr.splitlines() if "compiling" not in line]


def writing(output):
    """A tool that has written some of its store, and waits for more names."""
    process = subprocess.Popen(
        ["tk-pyramid", "-q", "-j", "1", "-o", output], stdin=subprocess.PIPE, stderr=subprocess.PIPE
    )
    process.stdin.write(b"brick.png\n" * 100)
    process.stdin.flush()
    for _ in range(1200):
        if any(
            p.is_file() and p.stat().st_size
            for d in Path().glob(f".{output}.*")
            for p in [d, *d.rglob("*")]
        ):
            return process
        time.sleep(0.05)
    process.kill()
    raise AssertionError("nothing was written")


@pytest.mark.parametrize("output", ["a.zarr", "a.zarr.zip"])
def test_a_killed_writer_leaves_the_old_store_and_the_next_run_tidies_up(output):
    tk("crop faces-few -o", output)
    old, stamp = tk("info --dump", output).out, os.stat(output).st_mtime_ns
    with writing(output) as process:
        process.kill()
    assert (tk("info --dump", output).out, os.stat(output).st_mtime_ns) == (old, stamp)
    (leftover,) = Path().glob(f".{output}.*")
    assert shell(f"tk-info {leftover}").returncode == 1
    tk("pyramid faces-few -o", output)
    assert not leftover.exists()


def test_ctrl_c_is_quiet_and_leaves_nothing():
    with writing("a.zarr") as process:
        process.send_signal(signal.SIGINT)
        assert (process.wait(), process.stderr.read()) == (130, b"")
    assert not list(Path().glob("*a.zarr*"))


def test_of_two_writers_of_one_store_the_later_wins_whole():
    with writing("a.zarr") as process:
        tk("crop faces-few -o a.zarr")
        process.stdin.close()
        assert process.wait() == 1
    assert "patches" in tk("info a.zarr").out


@pytest.mark.parametrize("line", ["tk-info --dump v1/detector.zarr.zip", "tk-pyramid scenes"])
def test_a_closed_pipe_is_quiet(line):
    assert errors(shell(f"{line} | head -c 10 > /dev/null")) == []


def test_a_failure_upstream_stops_the_pipe_and_make():
    Path("broken.png").touch()
    Path("Makefile").write_text(
        "c.zarr:\n\ttk-pyramid scenes scenes scenes scenes broken.png | tk-cluster -o $@\n"
    )
    result = shell("make")
    assert result.returncode and "broken.png" in result.stderr and "cut off" in result.stderr
    assert not Path("c.zarr").exists()


@pytest.mark.parametrize(
    ("line", "output"),
    [
        ("pyramid scenes", "a.zarr"),
        ("pyramid scenes", "a.zarr.zip"),
        ("info --dump v1/detector.zarr.zip", "a.txt"),
    ],
)
def test_a_disk_that_fills_keeps_the_old_result(line, output):
    tk(line, "-o", output)
    stamp = os.stat(output).st_mtime_ns
    result = shell(
        f"tk-{line} -o {output}",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000)),
    )
    assert (result.returncode, errors(result)) == (
        1,
        [f"tk-{line.split()[0]}: {output}: File too large"],
    )
    assert os.stat(output).st_mtime_ns == stamp and not list(Path().glob(f".{output}*"))


@linux_only
@pytest.mark.parametrize("line", ["tk-crop faces-few", "tk-info v1/detector.zarr.zip"])
def test_a_full_standard_output_is_one_line(line):
    result = shell(f"{line} > /dev/full")
    assert result.returncode == 1 and len(errors(result)) == 1 and "No space left" in result.stderr


@pytest.mark.parametrize("line", ["tk-crop faces-few", "tk-info v1/detector.zarr.zip"])
def test_a_closed_standard_output_matters_only_if_the_result_goes_there(line):
    result = shell(f"{line} >&-")
    assert result.returncode == 1 and errors(result) == [
        f"{line.split()[0]}: standard output: is closed"
    ]
    assert shell(f"{line} -o result.zip <&- >&- 2>&-").returncode == 0
    assert Path("result.zip").stat().st_size


def test_a_list_on_redirected_standard_input_is_an_input():
    Path("list.txt").write_text("brick.png\n")
    result = shell("tk-score v1/detector.zarr.zip -o list.txt < list.txt")
    assert result.returncode == 1 and "list.txt: is an input" in result.stderr
    assert Path("list.txt").read_text() == "brick.png\n"


def test_two_tools_share_a_cold_compile_cache():
    cold = os.environ | {"NUMBA_CACHE_DIR": str(Path("cache").absolute())}
    first = shell("tk-pyramid faces-few > a & tk-pyramid faces-few > b && wait $!", env=cold)
    again = shell("tk-pyramid faces-few > c", env=cold)
    assert first.returncode == 0 and "compiling" in first.stderr and again.stderr == ""
    assert Path("a").read_bytes() == Path("b").read_bytes() == Path("c").read_bytes()


def peak_megabytes(line):
    """Run a tool with its heap capped at 2 GB, and give its peak of resident memory."""
    program = (
        "import resource, subprocess, sys\n"
        "resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))\n"
        "subprocess.run(sys.argv[1:], check=True)\n"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024)"
    )
    few_threads = os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    return int(
        subprocess.check_output(
            [sys.executable, "-c", program, *line.split(), "-j", "2"], env=few_threads
        )
    )


def save_rgba(photo):
    photo.convert("RGBA").save("large.png", compress_level=1)
    return "large.png"


def save_float(photo):
    tifffile.imwrite("large.tif", np.asarray(photo.convert("L")) / np.float32(255))
    return "large.tif"


def save_deep_colour(photo):
    tifffile.imwrite("large.tif", np.asarray(photo) * np.uint16(16))
    return "large.tif"


def save_jpeg(photo):
    photo.save("large.jpg")
    return "large.jpg"


@linux_only
@pytest.mark.parametrize("save", [save_jpeg, save_rgba, save_float, save_deep_colour])
def test_a_64_megapixel_photo_scans_in_under_a_gigabyte(save):
    photo = samples.photos()[0].resize((1024, 1024)).resize((8192, 8192), Image.Resampling.NEAREST)
    samples.paste_arrow(photo, (5100, 7000, 56, 56), np.random.default_rng(0))
    name = save(photo)
    assert peak_megabytes(f"tk-scan v1/detector.zarr.zip {name} -o found.tsv") < 1000
    os.remove(name)
    rows = [line.split("\t") for line in Path("found.tsv").read_text().splitlines()[1:]]
    assert any(abs(float(row[1]) - 5100) < 9 and abs(float(row[2]) - 7000) < 9 for row in rows)


@linux_only
@pytest.mark.parametrize("tool", ["score", "scan"])
def test_memory_does_not_grow_with_the_number_of_images(tool):
    tk(f"{tool} v1/detector.zarr.zip brick.png")  # compiling takes memory of its own
    peaks = []
    for count in 100, 3000:
        Path("list.txt").write_text("brick.png\n" * count)
        peaks.append(peak_megabytes(f"tk-{tool} v1/detector.zarr.zip list.txt -o out.tsv"))
    assert peaks[1] < peaks[0] + 15
