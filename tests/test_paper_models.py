"""Stored models of the two papers: their scans, and the constants that they carry."""

import zipfile
from dataclasses import replace

import numpy as np
import pytest
import samples
import zarr
from conftest import refused, tk
from PIL import Image

import texkit
from texkit.features.colour import to_planes
from texkit.features.pyramid import Transform
from texkit.models.texture.base import Shortlist

pytestmark = pytest.mark.usefixtures("here")

SCANS = [
    ("texture-model", "bernoulli"),
    ("texture-model", "mixture"),
    ("clusters", "mixture"),
    ("parzen-model", "parzen"),
    ("rank-model", "contrast"),
    ("rank-model", "mahalanobis"),
    ("rank-model", "tests"),
]


def crowd():
    """Twelve faces of three sizes, which nearly touch."""
    photo, y = samples.photos()[0].convert("L").crop((100, 100, 270, 220)), 3
    for row, side in enumerate((25, 30, 36)):
        for column in range(4):
            face = Image.fromarray(samples.faces()[0][70 + 4 * row + column])
            photo.paste(face.resize((side, side)), (5 + column * (side + 3), y))
        y += side + 4
    return photo


@pytest.mark.parametrize(("kind", "method"), SCANS)
def test_a_scan_of_a_crowd(golden, kind, method):
    crowd().save("crowd.png")
    rows = tk(f"scan v1/{kind}.zarr.zip crowd.png --all --method {method}").rows
    boxes = "".join("\t".join(row[column] for column in "xywh") + "\n" for row in rows)
    golden(f"crowd-{kind}-{method}-boxes", boxes, relative=0, absolute=0.11)
    scores = "".join(row["score"] + "\n" for row in rows)
    golden(f"crowd-{kind}-{method}-scores", scores, relative=1e-4, absolute=1e-3)


@pytest.mark.parametrize(
    ("kind", "method", "change"),
    [
        ("texture-model", "mixture", {"variance_floor": 50.0}),
        ("texture-model", "bernoulli", {"stride": 3}),
        ("texture-model", "bernoulli", {"shortlist": Shortlist(fewest=3, most=3)}),
        ("texture-model", "bernoulli", {"transform": Transform(2, noise=40.0)}),
        ("clusters", "mixture", {"variance_floor": 50.0}),
        ("clusters", "mixture", {"largest": 2}),
        ("parzen-model", "parzen", {"queries": 50}),
        ("parzen-model", "parzen", {"floor": 0.01}),
        ("rank-model", "contrast", {"stride": 3}),
    ],
)
def test_a_store_keeps_the_constants_that_decide_its_results(kind, method, change):
    def boxes(model):
        return texkit.scan(model, np.array(crowd()), method=method, weak=True)

    usual = texkit.load(f"v1/{kind}.zarr.zip")
    changed = replace(usual, **change)
    texkit.save(changed, "m.zarr")
    assert boxes(texkit.load("m.zarr")) == boxes(changed) != boxes(usual)


@pytest.mark.parametrize("change", [{"neighbourhood": 8}, {"noise": 40.0}, {"chroma_gain": 1.0}])
def test_a_transform_goes_by_its_own_constants(change):
    planes = to_planes(np.array(samples.photos()[0])[None, :40, :40], True)
    usual = Transform(1, contrast="normalise", colour=True)
    vectors = [t(planes).parent_vectors() for t in (usual, replace(usual, **change))]
    assert abs(vectors[0] - vectors[1]).max() > 1


@pytest.mark.parametrize(
    ("kind", "setting"),
    [
        ("texture-model", "stride"),
        ("texture-model", "grid"),
        ("texture-model", "variance_floor"),
        ("texture-model", "shortlist.pixels_each"),
        ("texture-model", "transform.neighbourhood"),
        ("clusters", "largest"),
        ("parzen-model", "floor"),
        ("parzen-model", "queries"),
        ("rank-model", "stride"),
        ("rank-model", "passes"),
    ],
)
def test_a_setting_edited_to_zero_is_refused(kind, setting):
    texkit.save(texkit.load(f"v1/{kind}.zarr.zip"), "m.zarr")
    group = zarr.open_group("m.zarr")
    branch = settings = group.attrs["settings"]
    *parents, name = setting.split(".")
    for parent in parents:
        branch = branch[parent]
    branch[name] = 0
    group.attrs["settings"] = settings
    assert "damaged" in refused("scan m.zarr portrait.png")


def test_a_ranking_with_a_support_outside_its_window_is_refused():
    zipfile.ZipFile("v1/ranking.zarr.zip").extractall("r.zarr")
    zarr.open_array("r.zarr", path="specs")[0, 1] = 900
    assert "damaged" in refused("select r.zarr")


@pytest.mark.parametrize("tool", ["pyramid --scales 1", "rank --keep 2"])
def test_a_part_of_a_data_set_can_be_named(here, tool):
    for part, numbers in ("train", range(5)), ("val", range(5, 12)):
        for folder in "images", "labels":
            (here / "set" / folder / part).mkdir(parents=True)
        for k in numbers:
            Image.fromarray(samples.faces()[0][k]).save(f"set/images/{part}/{k}.png")
            (here / f"set/labels/{part}/{k}.txt").write_text("0 0.5 0.5 0.8 0.8\n")
    (here / "set/data.yaml").write_text("train: images/train\nval: images/val\nnames: [face]\n")
    for options, count in ("", 5), ("--part val", 7), ("--part all --input-format yolo", 12):
        tk(f"{tool} set {options} -o out.zarr")
        arrays = dict(zarr.open_group("out.zarr").arrays())
        assert (
            sum(arrays[a].shape[0] for a in {"names", "patches", "held_out"} & set(arrays)) == count
        )
