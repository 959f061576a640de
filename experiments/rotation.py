"""Turn each photo by a random angle, and compare `--rotate 180` with the upright scan.

python -m experiments.rotation MODEL TRUTH PLOT
"""

import sys
import time

import numpy as np
from PIL import Image

import texkit
from texkit.geometry.boxes import Box, Photo
from texkit.geometry.detections import Detections, turn
from texkit.geometry.overlap import overlaps
from texkit.io.datasets import read_dataset
from texkit.io.inputs import Input
from texkit.io.sources import Source
from texkit.scanning.options import Options
from texkit.show.curves import plot_precision
from texkit.show.figures import save
from texkit.workflows.evaluation import evaluate
from texkit.workflows.scanning import Scanning


def turned(photo: Photo, angle: float) -> tuple[Source, Photo]:
    """On a grey canvas that holds all of it. Each box turns with the photo."""
    before = Image.fromarray(texkit.read(photo.name))
    after = before.rotate(angle, Image.Resampling.BICUBIC, expand=True, fillcolor="grey")
    offsets = Detections.from_boxes(photo.boxes).centres - np.divide(before.size, 2)
    centres = turn(offsets, np.array(angle)) + np.divide(after.size, 2)
    boxes = [
        Box(x - b.w / 2, y - b.h / 2, b.w, b.h, angle=angle)
        for (x, y), b in zip(centres, photo.boxes, strict=True)
    ]
    return Source(photo.name, np.array(after)), Photo(photo.name, boxes, size=after.size)


def main(path: str, table: str, plot: str) -> None:
    model, photos = texkit.load(path), read_dataset([Input(table, "boxes")]).photos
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
        found = list(job.over(sources))
        seconds = time.perf_counter() - start
        (curves[name],) = evaluate(found, list(truth), iou=0.3).curves.values()
        print(f"{name:32}AP {curves[name].average_precision():.3f}{seconds:7.1f} s")
    errors = []
    for photo, own in zip(found, truth, strict=True):
        boxes, faces = Detections.from_boxes(photo.boxes), Detections.from_boxes(own.boxes)
        pairs = overlaps(faces, boxes)
        for face in np.unique(pairs.first[pairs.iou > 0.3]):
            best = pairs.second[np.argmax(pairs.iou * (pairs.first == face))]
            errors.append(abs((boxes.angles[best] - faces.angles[face] + 180) % 360 - 180))
    print(f"median difference between a face's angle and its photo's: {np.median(errors):.1f}°")
    save(plot_precision(curves, "Rotation"), plot)


if __name__ == "__main__":
    main(*sys.argv[1:])
