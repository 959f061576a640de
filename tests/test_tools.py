"""Across the tools: pipes equal files, models are interchangeable, and errors are one line."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
import zarr
from conftest import refused, tk
from PIL import Image

import texkit

pytestmark = pytest.mark.usefixtures("here")

TOOLS = "calibrate cluster crop info normal prune pyramid".split()
TOOLS += "rank roc scan score select show synth train".split()
KINDS = ["pyramids", "clusters", "texture-model", "rank-model", "detector"]
DETECTOR = "v1/detector.zarr.zip"


@pytest.mark.parametrize(
    "line",
    [
        "crop scenes --random 9",
        "pyramid faces-test",
        "cluster v1/pyramids.zarr.zip",
        "rank faces-test --size 10x10",
        "select v1/ranking.zarr.zip",
        "prune --update v1/texture-model.zarr.zip --pos more.zarr",
    ],
)
def test_a_store_is_the_same_piped_as_in_a_zip_or_a_folder_at_any_jobs(line):
    tk("pyramid faces-few --scales 2 -o more.zarr")
    piped = tk(line, "-j", 1).raw
    tk(line, "-j", 3, "-o", "a.zarr.zip")
    tk(line, "-o", "a.zarr")
    assert Path("a.zarr.zip").read_bytes() == piped
    with zipfile.ZipFile("a.zarr.zip") as archive:
        assert archive.namelist()[-1] == "zarr.json"
        assert all(
            archive.read(name) == Path("a.zarr", name).read_bytes() for name in archive.namelist()
        )


@pytest.mark.parametrize(
    "line",
    [
        f"score {DETECTOR} faces-test",
        f"scan {DETECTOR} arrows/test --all",
        f"info {DETECTOR}",
        "synth brick.png",
    ],
)
def test_other_output_is_the_same_piped_as_in_a_file(line):
    tk(line, "-o", "out", "-j", 3)
    assert Path("out").read_bytes() == tk(line, "-j", 1).raw


def test_plain_zarr_reads_folders_and_zips():
    tk("crop faces-few -o p.zarr")
    tk("crop faces-few -o p.zarr.zip")
    for store in "p.zarr", zarr.storage.ZipStore("p.zarr.zip"):
        group = zarr.open_group(store, mode="r")
        assert group["names"][:].tolist()[1] == str(Path("faces-few/01.png"))
        np.testing.assert_array_equal(group["pixels"][1], Image.open("faces-few/01.png"))


def test_images_patches_pyramids_and_lists_score_alike():
    line, patches = "score v1/texture-model.zarr.zip", tk("crop faces-few").raw
    expected = tk(line, "faces-few").out
    assert tk(line, stdin=patches).out == expected
    assert tk(line, stdin=tk("pyramid --scales 2", stdin=patches).raw).out == expected
    assert tk(line, stdin="\n".join(map(str, sorted(Path("faces-few").iterdir())))).out == expected


def test_data_prepared_another_way_is_refused_by_name():
    line = "score v1/texture-model.zarr.zip"
    assert "scales=3" in refused(line, stdin=tk("pyramid faces-few --scales 3").raw)
    assert "--size 25x25" in refused(line, stdin=tk("pyramid faces-few --scales 2 --size 9x9").raw)
    assert "not pyramids" in refused(f"score {DETECTOR} v1/pyramids.zarr.zip")


def test_mixed_sizes_are_fine_until_a_window_is_needed():
    tk("pyramid faces-few brick.png faces-few/00.png --scales 1 -o mixed.zarr")
    scores = tk("score mixed.zarr mixed.zarr").rows
    assert len(scores) == 6 and scores[0]["score"] == scores[5]["score"]
    assert "--size" in refused("scan mixed.zarr portrait.png")


@pytest.mark.parametrize("kind", KINDS)
def test_every_model_copes_with_tiny_odd_and_flat_images(kind, here):
    (here / "odd").mkdir()
    for w, h in (1, 1), (16, 193), (7, 5), (61, 47):
        Image.new("L", (w, h), 90).save(f"odd/{w}.png")
    assert np.isfinite(
        [float(row["score"]) for row in tk(f"score v1/{kind}.zarr.zip odd").rows]
    ).all()
    assert tk(f"scan v1/{kind}.zarr.zip odd --rotate 90").rows == []
    assert "nan" not in tk(f"scan v1/{kind}.zarr.zip odd --all").out
    if kind == "rank-model":
        assert tk(f"scan v1/{kind}.zarr.zip odd --all --method tests").rows == []


@pytest.mark.parametrize("kind", KINDS)
def test_any_model_can_follow_any_other_and_survives_saving(kind):
    assert tk(f"scan v1/texture-model.zarr.zip portrait.png --then v1/{kind}.zarr.zip --all").rows
    model, images = texkit.load(f"v1/{kind}.zarr.zip"), [texkit.read("faces-few/00.png")]
    texkit.save(model, "copy.zarr")
    assert texkit.score(texkit.load("copy.zarr"), images) == texkit.score(model, images)
    printed = tk("score copy.zarr faces-few/00.png").rows[0]["score"]
    assert texkit.score(model, images)[0] == pytest.approx(float(printed), rel=1e-6)


def test_several_models_in_one_pass_equal_one_pass_each():
    other = "v1/rank-model.zarr.zip"
    both = tk(f"scan -m sign={DETECTOR} -m {other} arrows/test/00.png --all").rows
    for label, model in ("sign", DETECTOR), ("rank-model", other):
        alone = tk(f"scan {model} arrows/test/00.png --all").rows
        assert alone and [row for row in both if row["label"] == label] == [
            {"confidence": ""} | row | {"label": label} for row in alone
        ]


def test_rank_puts_the_photos_with_the_object_first():
    rows = tk(f"scan {DETECTOR} scenes arrows/test --rank").rows
    assert len(rows) == 16 and all("arrows" in row["image"] for row in rows[:6])


@pytest.mark.parametrize("form", ["tsv", "jsonl", "coco"])
def test_exports_read_back_from_another_folder(form):
    expected = tk("roc --truth arrows/test.tsv", stdin=tk(f"scan {DETECTOR} arrows/test").raw).out
    tk(f"scan {DETECTOR} arrows/test --format {form} -o deep/er/found")
    assert tk("roc deep/er/found --truth arrows/test.tsv").out == expected


def test_yolo_export():
    tk(f"scan {DETECTOR} arrows/test/00.png --format yolo -o labels")
    row, words = (
        tk(f"scan {DETECTOR} arrows/test/00.png").rows[0],
        Path("labels/00.txt").read_text().split(),
    )
    assert float(words[1]) * 200 == pytest.approx(float(row["x"]) + float(row["w"]) / 2, abs=0.1)
    assert Path("labels/classes.txt").read_text() == "arrow\n"


def test_accept_and_the_note_on_too_few_examples():
    assert "99 held out" in tk("select v1/ranking.zarr.zip --miss-rate 0.01 -o m.zarr").err
    assert tk("select v1/ranking.zarr.zip -o m.zarr").err == ""
    faces, others = (
        np.mean([int(r["accept"]) for r in tk(f"score m.zarr {d}-test").rows])
        for d in ("faces", "others")
    )
    assert faces > 0.8 and others < 0.4


@pytest.mark.parametrize(
    "options", ["--significance", "--random", "--families grey", "-M 3 --alpha 0.2 --components 4"]
)
def test_the_variants_of_selection_score_and_scan(options):
    tk(f"select v1/ranking.zarr.zip {options} -o m.zarr")
    assert len(tk("score m.zarr faces-few --method tests --vary alpha").rows) == 4
    assert tk("scan m.zarr portrait.png --method tests --all --min-size 40").rows


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("cluster v1/patches.zarr.zip", 1, "expected a store of pyramids, but got one of patches"),
        ("cluster faces-few", 1, "a plain folder"),
        ("cluster brick.png", 1, "another kind of file"),
        ("cluster", 1, "empty"),
        ("cluster missing.zarr", 1, "missing.zarr: No such file"),
        ("cluster v1/pyramids.zarr.zip -T 1,1,1", 2, "one per scale (2)"),
        ("cluster v1/pyramids.zarr.zip -T x", 2, "-T takes numbers"),
        ("pyramid faces-few --orientations 3", 2, "1, 2, 4 and 6"),
        ("pyramid faces-few --size 0x3", 2, "WxH"),
        ("pyramid faces-few --wrong", 2, "--wrong"),
        ("pyramid faces-few missing.png", 1, "missing.png"),
        ("crop faces-few --random 5", 1, "--size"),
        ("prune v1/clusters.zarr.zip", 2, "--pos and --neg"),
        (
            "prune v1/clusters.zarr.zip v1/clusters.zarr.zip"
            " --pos v1/pyramids.zarr.zip --neg v1/pyramids.zarr.zip",
            1,
            "too alike",
        ),
        ("rank faces-few/00.png", 1, "too few"),
        ("rank faces-few --families hue", 2, "no family hue"),
        ("select v1/ranking.zarr.zip -M 9999", 1, "-M is 9999"),
        ("train arrows/test.tsv -q --label car", 1, "those present: arrow"),
        ("train arrows/test.tsv --window 4x4", 2, "12 pixels"),
        ("score v1/ranking.zarr.zip faces-few", 1, "expected a model"),
        (f"score {DETECTOR} faces-few --method parzen", 2, "it has cascade"),
        (f"scan {DETECTOR} scenes --min-size 50 --max-size 20", 2, "larger than"),
        ("scan", 2, "expected a model"),
        ("roc arrows/test.tsv arrows/test.tsv", 1, "score"),
        ("roc arrows/test.tsv --truth arrows/test.tsv", 1, "need a score column"),
        ("show v1/texture-model.zarr.zip faces-few --cluster 9999", 2, "counts from 0"),
        ("synth brick.png -T 1,1 --scales 3", 2, "one for each scale"),
        (f"scan {DETECTOR} scenes --threshold nan", 2, "NaN"),
        (f"score {DETECTOR} scenes --vary alpha --method cascade", 2, "--method tests"),
        (f"score {DETECTOR} scenes -T 0.5", 2, "stores of pyramids"),
        ("roc arrows/test.tsv arrows/test.tsv --fpr 5", 2, "fractions"),
        ("prune --update v1/texture-model.zarr.zip --pos x --theta 0.5", 2, "keeps the model's"),
        ("synth brick.png", 2, "cannot be saved as .zarr"),
        ("info scenes", 1, "expected a store"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(line, status, cause, here):
    before = set(here.iterdir())
    assert cause in refused(line, "-o", "out.zarr", status=status)
    assert set(here.iterdir()) == before


def test_a_terminal_gets_a_summary_and_is_not_waited_on():
    assert "-o NAME.zarr" in tk("pyramid faces-few", terminal=True).out
    assert "standard input" in refused("cluster", status=2, terminal=True)
    assert "picture" in refused("synth brick.png", status=2, terminal=True)


def test_no_tool_replaces_an_input_or_a_folder_that_is_not_a_store(here):
    (here / "mine").mkdir()
    Image.open("brick.png").save("mine/a.png")
    (here / "mine/b.tsv").write_text("image\tx\ty\tw\th\na.png\t1\t1\t9\t9\n")
    before = (here / "mine/a.png").read_bytes()
    for line in "crop mine/a.png -o mine", "show mine/b.tsv -o mine", "pyramid mine -o mine":
        assert "not be replaced" in refused(line)
    for line in "synth mine", "pyramid mine", f"scan {DETECTOR} mine", "show mine":
        assert "not be replaced" in refused(line, "-o", "mine/a.png")
    assert (here / "mine/a.png").read_bytes() == before


@pytest.mark.parametrize("name", TOOLS)
def test_help_shows_an_example(name):
    assert f"tk-{name} " in tk(f"{name} --help").out.partition("Example")[2]
    assert tk(f"{name} --version").out == f"texkit {texkit.__version__}\n"


def test_help_and_roc_load_neither_numba_nor_zarr(here):
    (here / "s.tsv").write_text("image\tx\ty\tw\th\tscore\narrows/test/00.png\t1\t1\t9\t9\t1\n")
    calls = [[name, "--help"] for name in TOOLS] + [
        ["roc", "s.tsv", "s.tsv"],
        ["roc", "s.tsv", "--truth", "arrows/test.tsv"],
    ]
    program = (
        "import importlib, json, sys\n"
        "for name, *rest in json.loads(sys.argv[1]):\n"
        "    assert importlib.import_module('texkit_tools.' + name).main(rest) == 0\n"
        "assert not {'numba', 'zarr'} & set(sys.modules)"
    )
    subprocess.run(
        [sys.executable, "-c", program, json.dumps(calls)], check=True, capture_output=True
    )


def test_the_shell_can_complete_options(monkeypatch):
    for name, value in {
        "_TK_SCAN_COMPLETE": "complete_bash",
        "COMP_WORDS": "tk-scan --min",
        "COMP_CWORD": "1",
    }.items():
        monkeypatch.setenv(name, value)
    assert subprocess.run(["tk-scan"], capture_output=True, text=True).stdout.split() == [
        "--min-size"
    ]
