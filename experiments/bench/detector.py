"""The cascade beside dlib and OpenCV, on the same data.

python -m experiments.bench.detector [--alone] [JOB]...

OpenCV's YuNet is timed too if $YUNET names its ONNX file.
"""

import os
import pickle
import sys
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import skimage.data

import texkit
from experiments.bench import peers
from experiments.bench.measure import DATA, OUT, command, header, race, read_all, row, timed
from texkit.geometry.boxes import Box, Photo, with_label
from texkit.io.datasets import read_dataset
from texkit.io.inputs import Input
from texkit.io.sources import Source
from texkit.metrics.curves import Curve
from texkit.scanning.options import Options
from texkit.workflows.evaluation import evaluate
from texkit.workflows.scanning import Scanning

DLIB_COSTS = (5, 50)


class Job(NamedTuple):
    examples: str
    backgrounds: str | None
    test: str
    label: str | None = None
    iou: float = 0.5
    dlib_window: int = 80 * 80


JOBS = {
    "faces": Job("faces/crops", "faces/backgrounds", "faces/test.tsv", iou=0.3),
    "faces-24": Job(
        "faces/crops-24.txt", "faces/backgrounds", "faces/test.tsv", iou=0.3, dlib_window=64 * 64
    ),
    "cars": Job("cars/crops", "cars/backgrounds", "cars/test.tsv", dlib_window=100 * 40),
    "cars-24": Job("cars/crops-24.txt", "cars/backgrounds", "cars/test.tsv", dlib_window=100 * 40),
    "wbc": Job("bccd/train-40.tsv", None, "bccd/test.tsv", "WBC"),
    "platelets": Job("bccd/train-40.tsv", None, "bccd/test.tsv", "Platelets", dlib_window=48 * 48),
    "raccoon": Job("raccoon/train.tsv", None, "raccoon/test.tsv", dlib_window=64 * 64),
}


def photos_of(table: str | Path, label: str | None) -> list[Photo]:
    photos = with_label(read_dataset([Input(table, "boxes")]).photos, label)
    return sorted(photos, key=lambda photo: photo.name)


def curve_of(found: list[Photo], truth: list[Photo], iou: float) -> Curve:
    (curve,) = evaluate(found, truth, iou=iou).curves.values()
    return curve


def accuracy(found: list[Photo], job: Job) -> tuple[float, list[str]]:
    """AP, and the table's cells. Settings were chosen by looking at every third photo of the sets
    that have no training photos, so the other two thirds are reported too."""
    truth = photos_of(DATA / job.test, job.label)
    curve = curve_of(found, truth, job.iou)
    unseen = [photo for k, photo in enumerate(truth) if k % 3]
    names = {Path(photo.name).name for photo in unseen}
    rest = curve_of([p for p in found if Path(p.name).name in names], unseen, job.iou)
    others = f"{rest.average_precision():.3f}" if job.backgrounds else ""
    ap = curve.average_precision()
    recalls = curve.recall_at_count(10), curve.break_even()
    return ap, [f"{ap:.3f}", others, *(f"{recall:.1%}" for recall in recalls)]


def decoded(job: Job) -> list[Source]:
    return [Source(p.name, texkit.read(p.name)) for p in photos_of(DATA / job.test, job.label)]


def as_photos(truth: list[Photo], boxes: list[list[tuple]]) -> list[Photo]:
    pairs = zip(truth, boxes, strict=True)
    return [Photo(photo.name, [Box(*box) for box in own]) for photo, own in pairs]


def run_texkit(name: str, job: Job) -> None:
    model, found = OUT / f"{name}.zarr", OUT / f"{name}.tsv"
    extra = f"-b {DATA / job.backgrounds}" if job.backgrounds else ""
    extra += f"--label {job.label}" if job.label else ""
    training = command(f"tk-train -q {DATA / job.examples} {extra} --method cascade -o {model}")
    whole = command(f"tk-scan -q {model} {DATA / job.test} --all -o {found}", 2)
    scanning, sources = Scanning([texkit.load(model)], Options(weak=True)), decoded(job)
    seconds = timed(lambda: list(scanning.over(sources)))[0]
    cells = accuracy(photos_of(found, None), job)[1]
    row(name, "texkit", *cells, training, f"{seconds:.2f} s; a command, {whole}")


def dlib_examples(job: Job) -> tuple[list, list]:
    """dlib takes only whole photos, so crops are pasted onto pieces of background."""
    if not job.backgrounds:
        photos = photos_of(DATA / job.examples, job.label)
        boxes = [[box[:4] for box in photo.usable(None)] for photo in photos]
        return [texkit.read(photo.name) for photo in photos], boxes
    crops, backgrounds = read_all(DATA / job.examples), read_all(DATA / job.backgrounds)
    if backgrounds[0].size < 128**2:  # too small to slide a window over, until they are joined
        starts = range(0, len(backgrounds) - 24, 25)
        backgrounds = [
            np.block([backgrounds[k + j : k + j + 5] for j in range(0, 25, 5)]) for k in starts
        ]
    rng, zoom = np.random.default_rng(0), 1.1 * max((job.dlib_window / crops[0].size) ** 0.5, 1)
    images, boxes = [], []
    for crop in crops:
        crop = cv2.resize(crop, None, fx=zoom, fy=zoom)
        (h, w), ground = crop.shape, backgrounds[rng.integers(len(backgrounds))]
        ground = np.pad(ground, ((0, 2 * h), (0, 2 * w)), "symmetric")
        y, x = rng.integers(len(ground) - 2 * h), rng.integers(ground.shape[1] - 2 * w)
        images.append(ground[y : y + 2 * h, x : x + 2 * w].copy())
        images[-1][h // 2 : h // 2 + h, w // 2 : w // 2 + w] = crop
        boxes.append([(w // 2, h // 2, w, h)])
    return images + backgrounds, boxes + [[] for _ in backgrounds]


def run_dlib(name: str, job: Job) -> None:
    """Its C and its smallest size are chosen on the test photos, which can only flatter it."""
    truth = photos_of(DATA / job.test, job.label)
    smallest = np.quantile([box.w for photo in truth for box in photo.boxes], 0.02)
    images, trials = [texkit.read(photo.name) for photo in truth], []
    (OUT / "dlib.pickle").write_bytes(pickle.dumps(dlib_examples(job)))
    for cost in DLIB_COSTS:
        program = (
            "import pickle; from experiments.bench.peers import train_dlib;"
            f"examples = pickle.load(open('{OUT}/dlib.pickle', 'rb'));"
            f"train_dlib(*examples, {cost}, {job.dlib_window}).save('{OUT}/dlib.svm')"
        )
        training = command(f'python -c "{program}"')
        detector = peers.load_dlib(str(OUT / "dlib.svm"))
        zoom = 1.1 * detector.detection_window_width / smallest
        seconds, boxes = timed(
            lambda d=detector, z=zoom: [peers.run_dlib(d, image, z) for image in images],
            3 if name.startswith("cars") else 1,
        )
        trials.append((*accuracy(as_photos(truth, boxes), job), cost, training, seconds))
    _, cells, cost, training, seconds = max(trials)
    row(name, f"dlib, C = {cost}", *cells, training, f"{seconds:.2f} s")


def face_cascades() -> None:
    job, model = JOBS["faces"], texkit.load(OUT / "faces.zarr")
    truth = photos_of(DATA / job.test, None)
    sources = decoded(job)
    # scikit-image ships OpenCV's LBP cascade, with one tag misspelled.
    lbp = Path(skimage.data.lbp_frontal_face_cascade_filename()).read_text("utf-8")
    (OUT / "lbp.xml").write_text(lbp.replace("featuhreParams", "featureParams"))
    ours, times = Scanning([model], Options(weak=True)), {}
    for name, path in {"Haar alt2": peers.HAAR, "LBP": str(OUT / "lbp.xml")}.items():
        classifier = cv2.CascadeClassifier(path)
        seconds, boxes = timed(
            lambda c=classifier: [peers.cascade(c, s.pixels) for s in sources], 2
        )
        times[name] = timed(lambda: list(ours.over(sources)))[0], seconds
        cells = accuracy(as_photos(truth, boxes), job)[1]
        row("faces", f"OpenCV {name}", *cells, "pretrained", f"{seconds:.2f} s")
    header("Scanning the 130 test photos of faces", "texkit", "OpenCV", "Ratio")
    for name, (own, seconds) in times.items():
        race("In process", own, name, seconds)
    calls = timed(lambda: [texkit.scan(model, source.pixels) for source in sources])[0]
    race("`texkit.scan`, one call each", calls, "Haar alt2", times["Haar alt2"][1])
    if path := os.environ.get("YUNET"):
        images = [cv2.cvtColor(source.pixels, cv2.COLOR_GRAY2BGR) for source in sources]
        race("The same", calls, "YuNet", timed(lambda: peers.yunet(path, images))[0])
    own = command(f"tk-scan {OUT}/faces.zarr {DATA}/faces/test", 3)
    script = command(f"python {peers.__file__} {DATA}/faces/test", 2)
    row("As a whole command", own, f"Haar script: {script}", f"{script.seconds / own.seconds:.1f}×")


def main(names: list[str]) -> None:
    figures = "AP", "AP, other ⅔", "Recall at 10 false", "Recall = precision"
    header("Job", "Detector", *figures, "Training", "Scanning")
    command(f"tk-train -q {DATA}/bccd/train-40.tsv --label WBC --copies 9 --trees 9")  # compiles
    peers_too = "--alone" not in names
    names = [name for name in names if name in JOBS] or list(JOBS)
    for name in names:
        run_texkit(name, JOBS[name])
        if name != "faces" and peers_too:
            run_dlib(name, JOBS[name])
    if "faces" in names and peers_too:
        face_cascades()


if __name__ == "__main__":
    main(sys.argv[1:])
