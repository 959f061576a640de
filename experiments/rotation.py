"""Turn each photo by a random angle, and compare `--rotate 180` with the upright scan.

python -m experiments.rotation MODEL TRUTH PLOT
"""

import sys
import time

import numpy as np
from PIL import Image
from texkit.scanning.layout import Options

import texkit
from texkit.base.parallel import imap
from texkit.geometry.boxes import Box, Photo, overlaps, to_poses, turn
from texkit.io.formats.annotations import read_boxes
from texkit.io.inputs import Input
from texkit.io.sources import Source
from texkit.metrics.curves import precision_recall
from texkit.show.curves import plot_precision
from texkit.show.figures import save
from texkit.workflows.jobs import Scanning


def turned(photo: Photo, angle: float) -> tuple[Source, Photo]:
    """On a grey canvas that holds all of it. Each box turns with the photo."""
    before = Image.fromarray(texkit.read(photo.name))
    after = before.rotate(angle, Image.Resampling.BICUBIC, expand=True, fillcolor="grey")
    poses = to_poses(photo.boxes)
    centres = turn(poses[:, :2] - np.divide(before.size, 2), np.array(angle)) + np.divide(
        after.size, 2
    )
    boxes = [
        Box(x - b.w / 2, y - b.h / 2, b.w, b.h, angle=angle)
        for (x, y), b in zip(centres, photo.boxes, strict=True)
    ]
    return Source(photo.name, np.array(after)), Photo(photo.name, boxes)


def main(path: str, table: str, plot: str) -> None:
    model, photos = texkit.load(path), read_boxes([Input(table, "boxes")])
    angles = np.random.default_rng(0).uniform(-180, 180, len(photos))
    upright = [turned(photo, 0) for photo in photos]
    askew = [turned(photo, angle) for photo, angle in zip(photos, angles, strict=True)]
    runs = {
        "upright photos": (upright, 0),
        "upright photos, --rotate 180": (upright, 180),
        "turned photos": (askew, 0),
        "turned photos, --rotate 180": (askew, 180),
    }
    curves = {}
    for name, (pairs, rotate) in runs.items():
        job, (sources, truth) = (
            Scanning([model], Options(rotate=rotate, weak=True)),
            zip(*pairs, strict=True),
        )
        job(sources[0])
        start = time.perf_counter()
        found = list(imap(job, sources))
        seconds = time.perf_counter() - start
        curves[name] = precision_recall(found, list(truth), 0.3)[0]
        print(f"{name:32}AP {curves[name].average_precision():.3f}{seconds:7.1f} s")
    errors = [
        abs((photo.boxes[row.argmax()].angle - box.angle + 180) % 360 - 180)
        for photo, own in zip(found, truth, strict=True)
        for box, row in zip(
            own.boxes, overlaps(to_poses(own.boxes), to_poses(photo.boxes)), strict=True
        )
        if row.max(initial=0) > 0.3
    ]
    print(f"median difference between a face's angle and its photo's: {np.median(errors):.1f}°")
    save(plot_precision(curves, "Rotation"), plot)


if __name__ == "__main__":
    main(*sys.argv[1:])
