"""tk-train on small detection jobs, beside the cascade, YOLO11n and a wholly fine-tuned network.

The parts are `default` (tk-train with no options), `cascade`, `yolo` (its time to scan), `tuned`
and `filters` (ours against timm's). Ours are timed as whole commands; the time to scan is what each
further photo adds, decoding included. The peers run under the Python that $PEER_PYTHON names, and
their times leave out their start-up. Results are kept, so the tables show earlier runs' parts too.
"""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from shlex import quote
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import texkit
from experiments.bench.measure import DATA, OUT, command, header, row
from texkit.features.resnet import ResNet
from texkit.io.datasets import read_dataset
from texkit.io.images import read_image
from texkit.io.inputs import Input
from texkit.io.weights import learned_bank, read_weights
from texkit.models.network.filtering import BLOCKS
from texkit.models.network.learner import initial_weights
from texkit.models.network.model import Network
from texkit.models.network.mosaics import Mosaics
from texkit.models.network.scales import ZOOM, Scales
from texkit.models.network.shelf import Shelf
from texkit.models.network.symmetry import find_symmetry
from texkit.models.network.training import learned_suppression
from texkit.workflows.evaluation import Evaluation, evaluate
from texkit.workflows.gathering import choose_labels, find_pictures, gather

Figures = dict[str, Any]
KEPT = OUT / "objects"
PARTS = "default", "cascade", "yolo", "tuned", "filters"


def ours(folder: Path, suffix: str, options: str) -> Figures:
    model, found = (KEPT / f"{folder.name}{suffix}{end}" for end in (".zarr", ".tsv"))
    train, test = (quote(str(folder / f"{part}.tsv")) for part in ("train", "test"))
    training = command(f"tk-train -q {train} {options} -o {model}")
    command(f"tk-scan -q {model} {test} --all -o {found}")
    measured = evaluate(_photos(found), _photos(folder / "test.tsv"), (), 0.5)
    figures, names = measured.figures(), [photo.name for photo in _photos(folder / "test.tsv")]
    one = command(f"tk-scan -q {model} {quote(names[0])}")
    whole = command(f"tk-scan -q {model} {test}")
    best = [(2 * c.true / (c.true + c.false + c.positives)).max() for c in measured.curves.values()]
    return {
        "method": texkit.load(model).methods[0],
        "ap": figures["ap"],
        "strict": figures["ap@0.5:0.95"],
        "f1": figures["f1@threshold"],
        "best f1": float(np.mean(best)),
        **confidence_figures(measured),
        "seconds": training.seconds,
        "megabytes": training.megabytes,
        "scan": 1e3 * (whole.seconds - one.seconds) / (len(names) - 1),
        "one photo": one.seconds,
    }


def confidence_figures(measured: Evaluation) -> Figures:
    """How far the share of boxes that are right lies from their confidence, in tenths from 0.1."""
    pairs = [p._replace(found=[b._replace(accept=True) for b in p.found]) for p in measured.pairs]
    verdicts = replace(measured, pairs=pairs).verdicts
    stated, right = np.array([(v.found.confidence, v.is_right) for v in verdicts if v.found]).T
    excess = np.bincount(np.minimum(stated * 10, 9).astype(int), stated - right)
    return {
        "confidence error": float(abs(excess[1:]).sum() / (stated >= 0.1).sum()),
        "right at 0.8": float(right[(stated >= 0.7) & (stated < 0.9)].mean()),
    }


def yolo(folder: Path) -> Figures:
    names = [photo.name for photo in _photos(folder / "test.tsv")]
    return {"scan": 1e3 * float(_peer("objects_yolo.py", KEPT / "yolo11n.onnx", *names))}


def tuned_to_match(folder: Path, lengths: list[int]) -> Figures:
    """The first of these runs whose AP comes within 0.01 of ours; or else the last."""
    kept = KEPT / f"{folder.name}-default.json"
    wanted = json.loads(kept.read_text())["ap"] - 0.01 if kept.exists() else np.inf
    for steps in lengths:
        figures = tuned(folder, steps)
        print(folder.name, steps, "steps", figures, file=sys.stderr)
        if figures["ap"] >= wanted:
            break
    return figures | {"matched": "yes" if figures["ap"] >= wanted else "no"}


def tuned(folder: Path, steps: int) -> Figures:
    """Our head, views and losses, but PyTorch trains the filters too. Making views is not timed."""
    pictures = find_pictures([Input(folder / "train.tsv", "boxes")], skip_bad=False)
    data, rng = gather(pictures, choose_labels(pictures, ())), np.random.default_rng(0)
    scales, coloured = Scales.of(data.photos), any(photo.has_colour for photo in data.photos)
    evenly = np.ones(len(data.photos))
    scenes = Shelf(scales.learned[0] * ZOOM, coloured).fill(data.photos, evenly, rng)
    symmetry = find_symmetry(scenes, learned_bank(blocks=BLOCKS), None, None, rng)
    mosaics = Mosaics(scenes, evenly, scales.learned, symmetry)
    with TemporaryDirectory(dir=OUT) as work:
        np.savez(f"{work}/head.npz", allow_pickle=False, **initial_weights(len(data.labels), rng))
        for number in range(2 * steps):
            image, targets = mosaics.draw(rng)
            np.savez(f"{work}/view-{number}.npz", image=image, **asdict(targets))
        seconds = float(_peer("objects_tuned.py", work, steps))
        filters, head = (dict(np.load(f"{work}/{name}.npz")) for name in ("filters", "head"))
    bank = ResNet.quantise(filters, BLOCKS)
    first, second, third, fourth = (bank.arrays[f"{stage}.unit"] for stage in bank.stages)
    units = {"fine": np.concatenate([first] * 4 + [second]), "middle": third, "coarse": fourth}
    for name, unit in units.items():  # our head reads the filters' bytes
        head[name][:-1] *= unit[:, None]
    model = Network(
        labels=data.labels,
        filters=bank.arrays,
        head=head,
        scales=scales,
        coloured=coloured,
        turns=1,
        suppression=learned_suppression(data.photos),
    )
    figures = texkit.evaluate(model, folder / "test.tsv")
    return {"ap": figures["ap"], "strict": figures["ap@0.5:0.95"], "seconds": seconds}


def filters(folder: Path) -> Figures:
    """The correlation of each stage with timm's, in floating point, on a set's first photo."""
    image = np.atleast_3d(read_image(_photos(folder / "train.tsv")[0].name))
    image, file = np.broadcast_to(image, (*image.shape[:2], 3)), KEPT / "filters.npz"
    np.savez(file, image)
    _peer("objects_filters.py", file)
    levels = ResNet.quantise(read_weights(), BLOCKS).levels(image)
    pairs = zip(levels, np.load(file).values(), strict=True)
    return {str(a.stride): np.corrcoef(a.responses.ravel(), b.ravel())[0, 1] for a, b in pairs}


def _photos(path: Path) -> list:
    return read_dataset([Input(path, "boxes")], False).photos


def _peer(script: str, *arguments: object) -> str:
    """The last line that it prints."""
    python = os.environ.get("PEER_PYTHON", sys.executable)
    line = [python, Path(__file__).with_name(script), *map(str, arguments)]
    run = subprocess.run(line, capture_output=True, text=True)
    if run.returncode:
        sys.exit(f"{script} failed: {run.stderr.splitlines()[-1]}")
    return "".join(run.stdout.splitlines()[-1:])


# Each column's title, part, figure and format.
TABLES = [
    [
        ("Method", "default", "method", "s"),
        ("AP", "default", "ap", ".3f"),
        ("over 0.5–0.95", "default", "strict", ".3f"),
        ("Cascade's AP", "cascade", "ap", ".3f"),
        ("over 0.5–0.95", "cascade", "strict", ".3f"),
        ("Fine-tuned AP", "tuned", "ap", ".3f"),
        ("over 0.5–0.95", "tuned", "strict", ".3f"),
        ("F1", "default", "f1", ".3f"),
        ("at the best thresholds", "default", "best f1", ".3f"),
        ("Error of confidence", "default", "confidence error", ".3f"),
        ("Right at 0.7–0.9", "default", "right at 0.8", ".2f"),
    ],
    [
        ("Training, s", "default", "seconds", ".1f"),
        ("MB", "default", "megabytes", ".0f"),
        ("Cascade's, s", "cascade", "seconds", ".1f"),
        ("Fine-tuning, s", "tuned", "seconds", ".0f"),
        ("As accurate", "tuned", "matched", "s"),
        ("Scan, ms a photo", "default", "scan", ".1f"),
        ("Cascade's", "cascade", "scan", ".1f"),
        ("YOLO11n's", "yolo", "scan", ".1f"),
        ("tk-scan of one photo, s", "default", "one photo", ".2f"),
    ],
    [(f"Correlation with timm, stride {s}", "filters", str(s), ".4f") for s in (4, 8, 16, 32)],
]


def report(results: dict[str, dict[str, Figures]]) -> None:
    for table in TABLES:
        if not (columns := [c for c in table if any(c[1] in own for own in results.values())]):
            continue
        header("Set", *(title for title, *_ in columns))
        values = [[own.get(p, {}).get(f) for _, p, f, _ in columns] for own in results.values()]
        means = [
            np.nanmean(c) if set(map(type, c)) == {float} else None
            for c in zip(*values, strict=True)
        ]
        for name, own in zip([*results, "**Mean**"], [*values, means], strict=True):
            cells = zip(own, columns, strict=True)
            row(name, *("" if value is None else format(value, c[3]) for value, c in cells))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", help="with commas between; by default, all")
    parser.add_argument("--parts", default=",".join(PARTS), help="with commas between, or none")
    parser.add_argument("--tuning-steps", default="200,400,800,1600", help="to try in turn")
    arguments = parser.parse_args()
    runs: dict[str, Callable[[Path], Figures]] = {
        "default": partial(ours, suffix="", options=""),
        "cascade": partial(ours, suffix="-cascade", options="--method cascade"),
        "yolo": yolo,
        "tuned": partial(tuned_to_match, lengths=[*map(int, arguments.tuning_steps.split(","))]),
        "filters": filters,
    }
    KEPT.mkdir(exist_ok=True)
    root, results = DATA / "objects", {}
    parts = [] if arguments.parts == "none" else arguments.parts.split(",")
    for name in (
        arguments.sets.split(",") if arguments.sets else sorted(p.name for p in root.glob("*/"))
    ):
        kept = {part: KEPT / f"{name}-{part}.json" for part in PARTS}
        for part in parts:
            kept[part].write_text(json.dumps(runs[part](root / name)))
            print(name, part, kept[part].read_text(), file=sys.stderr)
        results[name] = {part: json.loads(p.read_text()) for part, p in kept.items() if p.exists()}
    report(results)


if __name__ == "__main__":
    main()
