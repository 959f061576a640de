import json
import os
import shutil
import zipfile
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from conftest import refused, tk
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from texkit import InputError
from texkit.io import store
from texkit.io.writer import Writer, open_sink


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    arrays(st.sampled_from(["u1", "i8", "f4", "?"]), array_shapes(min_side=0, max_side=9)),
    st.lists(st.text(), min_size=1, max_size=9),
    st.integers(1, 5),
    st.sampled_from(["a.zarr", "a.zarr.zip"]),
)
def test_whatever_is_written_in_pieces_reads_back_in_others(
    monkeypatch, array, names, pieces, path
):
    monkeypatch.setattr("texkit.io.writer.CHUNK_BYTES", 64)
    with open_sink(path) as sink:
        writer = Writer(sink, "patches", [])
        for part in np.array_split(array, pieces):
            writer.append("group/values", part)
        writer.append("names", np.array(names, "T"))
        writer.settings = {"text": names[0]}
        writer.finish()
    opened = store.Store(path)
    take = opened.stream("group/values")
    np.testing.assert_array_equal(
        np.concatenate([take(len(p)) for p in np.array_split(array, 3)]), array, strict=True
    )
    assert (opened.read("names").tolist(), opened.settings) == (names, {"text": names[0]})


@pytest.fixture
def folder(here):
    with zipfile.ZipFile("v1/pyramids.zarr.zip") as archive:
        archive.extractall("p.zarr")
    return Path("p.zarr")


def edit(path, change):
    metadata = json.loads(path.read_text())
    change(metadata)
    path.write_text(json.dumps(metadata))


def test_a_newer_format_is_refused(folder):
    edit(folder / "zarr.json", lambda m: m["attributes"].update(texkit_format=2))
    assert "has format 2" in refused("info p.zarr")


@pytest.mark.parametrize("chunks", [None, [10**13]])
def test_an_absurd_shape_is_refused_before_allocating(folder, chunks):
    edit(folder / "level0/zarr.json", lambda m: m.update(shape=[10**13]))
    if chunks:
        edit(
            folder / "level0/zarr.json",
            lambda m: m["chunk_grid"]["configuration"].update(chunk_shape=chunks),
        )
    assert "declares shape" in refused("cluster p.zarr")


def test_absurd_image_sizes_are_refused_before_allocating(folder):
    chunk = folder / "sizes/c/0/0"
    chunk.write_bytes((np.frombuffer(chunk.read_bytes(), np.int64) * 10**5).tobytes())
    assert "sizes" in refused("cluster p.zarr")


def test_a_missing_chunk_is_not_read_as_zeros(folder):
    shutil.rmtree(folder / "level1/c")
    assert "holds less" in refused("cluster p.zarr")


def test_a_store_cut_anywhere_or_altered_is_refused(here):
    whole = Path("v1/pyramids.zarr.zip").read_bytes()
    for length in [*range(5, len(whole), len(whole) // 9), len(whole) - 1]:
        assert "cut off" in refused("cluster", stdin=whole[:length])
    assert "damaged" in refused("cluster", stdin=whole[:500] + bytes(8) + whole[508:])


def test_a_rerun_replaces_a_store_whole_with_a_fresh_time(folder):
    os.utime(folder, (0, 0))
    tk("crop faces-few -o p.zarr")
    assert not (folder / "level0").exists() and folder.stat().st_mtime > 0
    assert not list(Path().glob(".p.zarr*"))


def test_a_swap_killed_between_its_renames_is_undone(folder):
    folder.rename(".p.zarr.old")
    assert "pyramids" in tk("info p.zarr").out


def test_a_wrong_byte_anywhere_in_a_zip_is_one_line_or_harmless():
    with open_sink("a.zarr.zip") as sink:
        writer = Writer(sink, "patches", [])
        writer.append("values", np.arange(4))
        writer.finish()
    whole, refusals = Path("a.zarr.zip").read_bytes(), 0
    directory = whole.index(b"PK\x01\x02")
    for place, flip in product([*range(4, 60), *range(directory, len(whole))], [1, 8, 255]):
        Path("b.zip").write_bytes(whole[:place] + bytes([whole[place] ^ flip]) + whole[place + 1 :])
        try:
            assert store.Store("b.zip").read("values").tolist() == [0, 1, 2, 3]
        except InputError:
            refusals += 1
    assert refusals > 100
