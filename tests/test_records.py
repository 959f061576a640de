"""Stored models: fields that are added, versions, and stores that were edited."""

import json
import shutil
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import zarr
from conftest import attempt, refused, tk

import texkit
from texkit.models.cascade.model import Cascade
from texkit.workflows import records

pytestmark = pytest.mark.usefixtures("here")
DETECTOR = "v1/detector.zarr.zip"


@dataclass(kw_only=True)
class Later(Cascade):
    novelty: float = 0.25


def test_a_new_field_with_a_default_leaves_old_stores_readable(monkeypatch):
    texkit.save(texkit.load(DETECTOR), "today.zarr")
    monkeypatch.setitem(records.CLASSES, "detector", "test_records:Later")
    assert texkit.load(DETECTOR).novelty == texkit.load("today.zarr").novelty == 0.25


def test_each_kind_has_its_own_version_and_an_upgraded_store_scans_the_same():
    texkit.save(texkit.load(DETECTOR), "today.zarr")
    tk("crop faces-few -o patches.zarr")
    versions = [zarr.open_group(n).attrs["texkit_format"] for n in ("today.zarr", "patches.zarr")]
    assert versions == [2, 1]
    assert (
        tk("scan today.zarr arrows/test --all").out == tk(f"scan {DETECTOR} arrows/test --all").out
    )


@pytest.mark.parametrize(
    ("kind", "array"),
    [("detector", "fine/weights"), ("texture-model", "centres"), ("rank-model", "densities")],
)
def test_a_model_with_a_nan_is_refused(kind, array):
    zipfile.ZipFile(f"v1/{kind}.zarr.zip").extractall("m.zarr")
    zarr.open_array("m.zarr", path=array)[3] = np.nan
    assert f"{array} holds values that are not finite" in refused("scan m.zarr portrait.png")


def leaves(tree, path=()):
    items = tree.items() if isinstance(tree, dict) else enumerate(tree)
    for key, value in items:
        yield (*path, key)
        if isinstance(value, dict | list):
            yield from leaves(value, (*path, key))


@pytest.mark.parametrize("kind", ["detector", "texture-model", "rank-model", "parzen-model"])
@pytest.mark.parametrize("value", [0, None])
def test_a_setting_that_was_edited_is_harmless_or_gets_one_line(kind, value):
    texkit.save(texkit.load(f"v1/{kind}.zarr.zip"), "m.zarr")
    shutil.copy("faces-few/00.png", "a.png")
    root = Path("m.zarr/zarr.json")
    text, statuses = root.read_text(), set()
    for *parents, key in leaves(json.loads(text)["attributes"]["settings"]):
        edited = json.loads(text)
        branch = edited["attributes"]["settings"]
        for parent in parents:
            branch = branch[parent]
        branch[key] = value
        root.write_text(json.dumps(edited))
        result = attempt("scan m.zarr a.png --all --min-size 20 -j1")
        assert len(result.err.splitlines()) == bool(result.status), (parents, key)
        assert "nan" not in result.out, (parents, key)
        statuses.add(result.status)
    assert statuses <= {0, 1} and 1 in statuses
