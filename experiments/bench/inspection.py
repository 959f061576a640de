"""tk-normal beside anomalib's PatchCore and PaDiM, on sets of good and defective images.

Ours are timed as whole commands, start-up and files included; the time to score is what each
further image adds. The peers run under the Python that $PEER_PYTHON names, and their times leave
out their start-up. `taskset -c 0` in front of it all gives the times on one core.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path
from shlex import quote
from typing import NamedTuple

import numpy as np
from PIL import Image
from sklearn.metrics import roc_auc_score

from experiments.bench.measure import DATA, OUT, command, duration, header, row
from texkit.base.types import Array
from texkit.io.store import Store
from texkit.workflows.inspection import read_heat_maps

PEERS = {"patchcore": "PatchCore", "padim": "PaDiM"}
SIDE = 256  # maps and masks are compared at the peers' size
REPEATS = 4  # of the test images, in timing what one more costs


class Result(NamedTuple):
    names: list[str]
    scores: Array  # higher is more normal
    maps: list[Array]  # higher is more surely a defect
    training: float  # seconds
    scoring: float  # seconds for an image
    accepted: Array | None = None


def ours(folder: Path) -> Result:
    model, table, heat = (OUT / f"{folder.name}{end}" for end in (".zarr", ".tsv", "-heat.zarr"))
    tests = quote(str(folder / "test"))
    training = command(f"tk-normal -q {quote(str(folder / 'train/good'))} -o {model}")
    more = command(f"tk-score -q {model} {' '.join([tests] * REPEATS)}")
    once = command(f"tk-score -q {model} {tests} -o {table}")
    command(f"tk-scan -q {model} {tests} --format heat -o {heat}")
    rows = np.genfromtxt(table, None, delimiter="\t", names=True, encoding="utf-8")
    names, maps = zip(*read_heat_maps(Store(heat)), strict=True)
    scoring = (more.seconds - once.seconds) / (REPEATS - 1) / len(rows)
    return Result(list(names), rows["score"], list(maps), training.seconds, scoring, rows["accept"])


def peer(name: str, folder: Path, reuse: bool) -> Result:
    result = OUT / f"{name}-{folder.name}.npz"
    if not (reuse and result.exists()):
        python = os.environ.get("PEER_PYTHON", sys.executable)
        script = Path(__file__).with_name("inspection_peer.py")
        run = subprocess.run([python, script, name, folder, result], capture_output=True, text=True)
        if run.returncode:
            sys.exit(f"{name} failed: {run.stderr.splitlines()[-1]}")
    with np.load(result) as found:
        times = float(found["training"]), float(found["scoring"])
        return Result(found["names"].tolist(), found["scores"], list(found["maps"]), *times)


def is_good(result: Result) -> Array:
    return np.array([Path(name).parent.name == "good" for name in result.names])


def pixel_auc(result: Result, folder: Path) -> float:
    """Over all pixels of all test images; NaN if the set has no masks."""
    if not any(folder.glob("masks/*")):
        return np.nan
    truth, heat = [], []
    for name, good, values in zip(result.names, is_good(result), result.maps, strict=True):
        path = folder / "masks" / f"{Path(name).stem}.png"
        mask = Image.new("L", (SIDE, SIDE)) if good else Image.open(path)
        truth.append(np.array(mask.resize((SIDE, SIDE), Image.Resampling.NEAREST)) > 127)
        heat.append(Image.fromarray(values).resize((SIDE, SIDE), Image.Resampling.BILINEAR))
    defective, values = np.ravel(truth), np.ravel(heat)
    kept = defective | (np.arange(len(values)) % 11 == 0)  # an AUC needs no more good pixels
    return roc_auc_score(defective[kept], values[kept])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", help="with commas between; by default, all")
    parser.add_argument("--peers", default=",".join(PEERS), help="with commas between, or none")
    parser.add_argument("--reuse", action="store_true", help="keep the peers' earlier results")
    arguments = parser.parse_args()
    root = DATA / "inspection"
    sets = arguments.sets.split(",") if arguments.sets else sorted(p.name for p in root.glob("*/"))
    peers = [] if arguments.peers == "none" else arguments.peers.split(",")

    header("Set", "Model", "Image AUC", "Pixel AUC", "Rejected: good; bad", "Training", "An image")
    aucs: dict[str, list[tuple[float, float]]] = {}
    for name in sets:
        results = {"tk-normal": (own := ours(root / name))}
        results |= {PEERS[each]: peer(each, root / name, arguments.reuse) for each in peers}
        for model, result in results.items():
            good = is_good(result)
            areas = roc_auc_score(good, result.scores), pixel_auc(result, root / name)
            aucs.setdefault(model, []).append(areas)
            training, scoring, rejected = duration(result.training), duration(result.scoring), ""
            if result.accepted is None:
                training += f" ({result.training / own.training:.0f}×)"
                scoring += f" ({result.scoring / own.scoring:.1f}×)"
            else:
                parts = result.accepted[good], result.accepted[~good]
                rejected = "; ".join(f"{(part == 0).sum()} of {len(part)}" for part in parts)
            row(f"`{name}`", model, *figures(areas), rejected, training, scoring)
    for model, areas in aucs.items():
        row("Mean", model, *figures(np.ma.masked_invalid(areas).mean(0).filled(np.nan)), "", "", "")


def figures(areas: Array | tuple[float, float]) -> list[str]:
    return ["" if np.isnan(area) else f"{area:.3f}" for area in areas]


if __name__ == "__main__":
    main()
