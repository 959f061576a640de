"""Streaming, and a Dask cluster on this machine."""

import os
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from itertools import count, islice

import numpy as np
import pytest
from conftest import refused, tk
from distributed import Client

from texkit.base import parallel
from texkit.io.mapping import map_stacks
from texkit.io.sources import Source

pytestmark = pytest.mark.usefixtures("here")
SCAN = "scan v1/detector.zarr.zip"


def test_a_map_is_ordered_and_reads_only_a_little_ahead(monkeypatch):
    monkeypatch.setattr(parallel, "jobs", 3)
    items = count()
    assert list(
        islice(parallel.imap(lambda k: time.sleep(0.003 * (k % 3)) or k, items), 20)
    ) == list(range(20))
    assert next(items) <= 20 + 4 * 3


@pytest.fixture
def cluster(here):
    """A scheduler and two workers, each a process of its own, on the loopback interface."""
    with ExitStack() as stack:

        def start(role, *options):
            command = [
                sys.executable,
                "-m",
                f"distributed.cli.dask_{role}",
                "--scheduler-file",
                here / "scheduler.json",
            ]
            common = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            process = subprocess.Popen(
                [*command, *common, *options], cwd=here.parent, stderr=subprocess.DEVNULL
            )
            stack.callback(process.wait)
            stack.callback(process.kill)
            return process

        start("scheduler", "--port", "0")
        workers = [start("worker", "--no-nanny", "--nthreads", "1") for _ in range(2)]
        with Client(scheduler_file=here / "scheduler.json", timeout=60) as client:
            client.wait_for_workers(2, timeout=60)
            address = client.scheduler.address
        yield address, workers


def test_a_cluster_gives_the_local_rows_though_a_worker_dies(cluster):
    address, workers = cluster
    line = "score v1/rank-model.zarr.zip faces-train others-test"
    assert tk(line, "--scheduler", address).out == tk(line).out
    names = [f"arrows/train/{k:02}.png\n" for k in range(16)] * 4
    command = [*f"tk-{SCAN} --all --scheduler".split(), address]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        process.stdin.writelines(names[:40])
        process.stdin.flush()
        early = process.stdout.readline()  # rows come before the input ends
        workers[0].kill()
        process.stdin.writelines(names[40:])
        process.stdin.close()
        assert early + process.stdout.read() == tk(f"{SCAN} --all", stdin="".join(names)).out
    assert process.returncode == 0
    assert "missing.png" in refused(f"{SCAN} missing.png --scheduler {address}")
    shutil.copy("brick.png", "only-a-worker-reads.png")
    os.link("only-a-worker-reads.png", "linked.tsv")
    line = f"{SCAN} -o linked.tsv --scheduler {address}"
    assert "is an input" in refused(line, stdin="only-a-worker-reads.png")


def test_a_photo_is_a_task_of_its_own_but_patches_share_one():
    """Otherwise one thread would filter a folder of photos, and hold all their pyramids."""
    tasks = []

    def mapper(function, items):
        tasks.extend(items)
        return map(function, tasks)

    images = [np.zeros((600, 600), np.uint8)] * 3 + [np.zeros((8, 8), np.uint8)] * 10
    results = list(map_stacks(len, [Source("a", i) for i in images], False, None, mapper=mapper))
    assert [len(task) for task in tasks] == [count for _, count in results] == [1, 1, 1, 10]
