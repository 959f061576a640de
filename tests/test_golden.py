"""Every tool against its golden files, which `pytest --update-golden` rewrites.

Inputs that a fit would make sensitive to rounding come from `format-1`, which never changes.
"""

import re

import numpy as np
import pytest
from conftest import tk
from PIL import Image

pytestmark = pytest.mark.usefixtures("here")


def dump(result):
    return tk("info --dump", stdin=result.raw).out


def summary(result):
    return tk("info", stdin=result.raw).out


def thumbnail(path, side=10):
    with Image.open(path) as image:
        rows = np.asarray(image.convert("L").resize((side, side), Image.Resampling.BOX))
        return f"{image.mode} {image.size}\n" + "\n".join(" ".join(map(str, row)) for row in rows)


def test_crop(golden):
    golden("crop-whole", dump(tk("crop faces-few --size 6x5")), absolute=1)
    golden("crop-boxes", dump(tk("crop arrows/test.tsv --size 2x2")), absolute=1)
    golden("crop-random", dump(tk("crop brick.png --random 4 --size 4x3")), absolute=1)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("steerable", "faces-few/00.png"),
        ("gaussian", "faces-few/00.png --filters gaussian --orientations 2 --contrast normalise"),
        ("colour", "scenes/0.png --colour --orientations 1 --contrast none"),
    ],
)
def test_pyramid(golden, name, options):
    golden(f"pyramid-{name}", dump(tk(f"pyramid --size 8x6 --scales 2 {options}")), absolute=0.01)


def test_cluster(golden):
    golden("cluster", dump(tk("cluster v1/pyramids.zarr.zip -T 0.9,0.95")), absolute=0.01)


def test_cluster_steered(golden):
    pyramids = tk("pyramid faces-few/00.png --size 4x4 --scales 1 --steer")
    golden("cluster-steered", dump(tk("cluster", stdin=pyramids.raw)), absolute=0.01)


@pytest.mark.parametrize("weights", ["counted", "learned --grid 2"])
def test_prune(golden, weights):
    for name in "faces", "others":
        tk(f"pyramid {name}-few --size 8x8 --scales 1 -o {name}.zarr")
        tk(f"cluster {name}.zarr -o {name}-c.zarr")
    line = (
        "prune faces-c.zarr others-c.zarr --pos faces.zarr --neg others.zarr --keep 4,3 --weights"
    )
    golden(f"prune-{weights.split()[0]}", dump(tk(f"{line} {weights}")), absolute=0.01)


def test_prune_update(golden):
    tk("pyramid faces-few --scales 2 -o more.zarr")
    tk("prune --update v1/texture-model.zarr.zip --pos more.zarr -o new.zarr")
    golden("prune-update", tk("info new.zarr").out + tk("score new.zarr faces-few").out)


def test_rank(golden):
    golden("rank", tk("rank faces-train --size 12x12 --keep 3 --table").out)


def test_select(golden):
    model = tk("select v1/ranking.zarr.zip --tau 0.6")
    golden("select", summary(model), absolute=0.1)
    golden("select-scores", tk("score - faces-few --method mahalanobis", stdin=model.raw).out, 0.01)


def test_train(golden):
    # The fit amplifies rounding, so this pins the choices and shapes, and test_detect the accuracy.
    lines = summary(tk("train arrows/test.tsv --copies 20 --trees 4 --window 20x20")).splitlines()
    steady = [
        line.partition("held_out")[0]
        for line in lines
        if not any(w in line for w in ("bias", "stage_thresholds", "calibration", "score_shift"))
    ]
    golden("train", "\n".join(steady))


MODELS = {
    "bernoulli": "texture-model",
    "mixture": "texture-model",
    "parzen": "pyramids",
    "contrast": "rank-model",
    "mahalanobis": "rank-model",
    "tests": "rank-model",
    "cascade": "detector",
}


@pytest.mark.parametrize("method", MODELS)
def test_score(golden, method):
    scores = tk(f"score v1/{MODELS[method]}.zarr.zip faces-few others-few --method {method}")
    golden(f"score-{method}", scores.out, absolute=0.02)


def test_score_with_several_models(golden):
    for name in "brick", "grass", "gravel":
        tk(f"pyramid {name}.png --scales 1 -o {name}.zarr")
    result = tk(
        "score -m brick.zarr -m lawn=grass.zarr -m gravel.zarr -T 0.3"
        " brick-2.png grass-2.png gravel-2.png"
    )
    assert [row["label"] for row in result.rows] == ["brick", "lawn", "gravel"]
    golden("score-several", result.out, absolute=0.01)


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("texture", "v1/texture-model.zarr.zip portrait.png --rank --min-size 40"),
        ("rank", "v1/rank-model.zarr.zip portrait.png --rank --min-size 36"),
        ("detector", "v1/detector.zarr.zip arrows/test/00.png --rank"),
        ("rotate", "v1/detector.zarr.zip arrows/test/00.png --rank --rotate 45"),
        (
            "then",
            "v1/rank-model.zarr.zip portrait.png --rank --min-size 36"
            " --then v1/texture-model.zarr.zip",
        ),
        ("jsonl", "v1/detector.zarr.zip arrows/test/00.png --rank --format jsonl"),
        ("coco", "v1/detector.zarr.zip arrows/test/00.png --rank --format coco"),
    ],
)
def test_scan(golden, name, line):
    # Places are printed to a tenth of a pixel, and may round either way; scores may hardly move.
    result = tk(f"scan {line}")
    golden(f"scan-{name}", result.out, relative=0.003, absolute=0.11)
    scores = re.findall(r"-?\d\.\d{4,}", result.out)
    golden(f"scan-{name}-scores", " ".join(scores), absolute=0.004)


def test_roc(golden, here):
    (here / "p.tsv").write_text("image\tscore\na\t3\nb\t2\nc\t2\nd\t0.5\n")
    (here / "n.tsv").write_text("image\tscore\ne\t2\nf\t1\ng\t0\n")
    golden(
        "roc-scores",
        tk("roc p.tsv n.tsv --fpr 0.1,0.5 --curve c.tsv").out + (here / "c.tsv").read_text(),
    )
    found = "".join(
        f"arrows/{line}\t{k % 5}\n"
        for k, line in enumerate((here / "arrows/test.tsv").read_text().splitlines()[3:])
    )
    boxes = f"image\tx\ty\tw\th\tlabel\tscore\n{found}brick.png\t1\t1\t9\t9\tarrow\t2.5\n"
    golden("roc-boxes", tk("roc --truth arrows/test.tsv --json", stdin=boxes).out)


def test_synth(golden):
    tk("synth brick.png --size 60x40 --scales 3 -o new.png")
    golden("synth", thumbnail("new.png"), absolute=3)


@pytest.mark.parametrize(
    ("name", "line"),
    [
        *(
            (kind, f"v1/{kind}.zarr.zip")
            for kind in (
                "patches",
                "pyramids",
                "clusters",
                "parzen-model",
                "texture-model",
                "ranking",
                "rank-model",
                "detector",
            )
        ),
        *((f"evidence-{m}", f"v1/{MODELS[m]}.zarr.zip faces-few --method {m}") for m in MODELS),
        ("cluster", "v1/texture-model.zarr.zip faces-test --cluster 0 --count 6"),
    ],
)
def test_show(golden, name, line):
    tk(f"show {line} -o picture.png")
    golden(
        f"show-{name}", thumbnail("picture.png", 6), absolute=12
    )  # layouts shift between releases


def test_show_boxes(golden):
    tk("show arrows/test.tsv -o marked")
    golden("show-boxes", thumbnail("marked/00.png", 16), absolute=5)


def test_info(golden, here):
    stores = sorted(path.name for path in (here / "v1").glob("*.zip"))
    assert len(stores) == 8
    golden("info", "".join(tk(f"info v1/{store}").out for store in stores))
