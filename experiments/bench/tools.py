"""Every tool on a small input, a usual one and one ten times that, and the largest inputs promised.

"In Python" is the same call in a process that has made it before: the work without the start-up.
"""

import shlex
import sys
from importlib import import_module
from pathlib import Path

import imageio.v3 as iio
import numpy as np
from PIL import Image, ImageOps

from experiments.bench.measure import DATA, OUT, command, duration, header, row, timed

HERE = OUT / "tools"
HERE.mkdir(exist_ok=True)
TIMES = {"small": 0.02, "usual": 1, "large": 10}
LINES = {
    "crop": "{d}/faces.txt -o {d}/patches.zarr",
    "pyramid": "{d}/faces.txt -o {d}/f.zarr",
    "cluster": "{d}/f.zarr -o {d}/fc.zarr",
    "prune": "{usual}/fc.zarr {usual}/bc.zarr --pos {d}/f.zarr --neg {d}/b.zarr -o {d}/m.zarr",
    "rank": "{d}/faces.txt --size 19x19 -o {d}/ranking.zarr",
    "select": "{d}/ranking.zarr -o {d}/rank.zarr",
    "train": "{d}/crops.txt -b {data}/faces/backgrounds -o {d}/detector.zarr",
    "score": "{usual}/m.zarr {d}/faces.txt -o {d}/scores.tsv",
    "scan": "{usual}/detector.zarr {d}/photos.txt --all -o {d}/boxes.tsv",
    "roc": "{d}/boxes.tsv --truth {data}/faces/test.tsv -o {d}/roc.txt",
    "show": "{d}/boxes.tsv -o {d}/marked",
    "synth": "{data}/textures/synthesis/nuts.pgm --size {side} -o {d}/synth.png",
    "info": "{d}/fc.zarr -o {d}/info.txt",
}
OPTIONS = {
    "`tk-pyramid --colour`": "pyramid {d}/faces.txt --colour",
    "`tk-pyramid --filters gaussian`": "pyramid {d}/faces.txt --filters gaussian",
    "`tk-pyramid --contrast normalise`": "pyramid {d}/faces.txt --contrast normalise",
    "`tk-score --method parzen`": "score {d}/b.zarr {d}/faces.txt --method parzen",
    "`tk-prune --update`": "prune --update {d}/m.zarr --neg {d}/b.zarr",
    "`tk-scan --then`": "scan {d}/detector.zarr {d}/photos.txt --then {d}/m.zarr",
    "`tk-scan --rank`": "scan {d}/detector.zarr {d}/photos.txt --rank",
    "`tk-scan --rotate 180`": "scan {d}/detector.zarr {d}/photos.txt --rotate 180",
    "`tk-show`, a pyramid's bands": "show {d}/f.zarr",
    "`tk-show`, the evidence on 12 patches": "show {d}/m.zarr {d}/faces.txt",
}


def listed(path: Path, names: list[Path], count: float) -> None:
    lines = (f"{name.absolute()}\n" for name in np.resize(names, max(round(count), 1)))
    path.write_text("".join(lines))


def prepare(size: str) -> None:
    """Usual is 1,060 patches, 671 crops to train on, 13 photos, or a texture of 512×512."""
    folder, times = HERE / size, TIMES[size]
    folder.mkdir(exist_ok=True)
    count = round(1016 * times)
    command(f"tk-crop {DATA}/faces/backgrounds --random {count} | tk-pyramid -o {folder}/b.zarr")
    crops = sorted((DATA / "faces/crops").iterdir())
    # Mirror images make up the numbers, since repeats would cluster for free.
    faces = [folder / f"{k}.png" for k in range(round(1060 * times))]
    for k, path in enumerate(faces):
        image = Image.open(crops[k % len(crops)]).resize((32, 32))
        (ImageOps.mirror(image) if k >= len(crops) else image).save(path)
    listed(folder / "faces.txt", faces, len(faces))
    listed(folder / "crops.txt", crops, 671 * times)
    listed(folder / "photos.txt", sorted((DATA / "faces/test").iterdir()), 13 * times)


def measure(name: str, size: str) -> str:
    side = round(512 * TIMES[size] ** 0.5)
    line = "-q " + LINES[name].format(d=HERE / size, usual=HERE / "usual", data=DATA, side=side)
    if (name, size) == ("cluster", "large"):  # it takes minutes, so start-up does not show
        return str(command(f"tk-{name} {line}"))
    main = import_module(f"texkit_tools.{name}").main
    seconds = timed(lambda: main(shlex.split(line)), 1 if size == "large" else 2)[0]
    return f"{command(f'tk-{name} {line}')}; {duration(seconds)}"


def tools(names: list[str]) -> None:
    for size in TIMES:
        prepare(size)
    command(f"tk-cluster -T 0.8 {HERE}/usual/b.zarr -o {HERE}/usual/bc.zarr")
    header("Tool", *(f"{size.capitalize()}: command; in Python" for size in TIMES))
    for name in names:
        cells = {size: measure(name, size) for size in ("usual", "small", "large")}
        row(f"`tk-{name}`", *(cells[size] for size in TIMES))


def options() -> None:
    header("Option, on the usual input", "Command")
    for name, line in OPTIONS.items():
        row(name, command(f"tk-{line.format(d=HERE / 'usual')} -q", 2))


def collections() -> None:
    header("Input", "Cost")
    model, photos = HERE / "usual/detector.zarr", sorted((DATA / "faces/backgrounds").iterdir())
    first = Image.open(DATA / "faces/test/Argentina.jpg").convert("RGB")
    first.resize((640, 480)).save(HERE / "one.jpg")
    first.resize((4000, 3000)).save(HERE / "camera.jpg")
    imports = command("python -c 'import gc, numba, zarr, typer, PIL.Image; gc.freeze()'", 7)
    warm = command(f"tk-scan {model} {HERE}/one.jpg", 7)
    row("Importing numba, zarr, typer and Pillow", imports)
    row("`tk-scan`, one 640×480 photo", warm)
    training = f"tk-train -q {HERE}/small/crops.txt -b {DATA}/faces/backgrounds"
    for line in f"tk-scan -q {model} {HERE}/one.jpg", training:
        cold = command(f"rm -rf {HERE}/cache; NUMBA_CACHE_DIR={HERE}/cache {line}")
        row(f"`{line.split()[0]}`, compiling", cold)
    row("`tk-pyramid`, one 4000×3000 photo", command(f"tk-pyramid {HERE}/camera.jpg"))
    for count in 100, 10_000:
        listed(HERE / "many.txt", photos[:100], count)
        for tool in "scan", "score":
            row(f"`tk-{tool}`, {count:,} photos", command(f"tk-{tool} {model} {HERE}/many.txt"))
    Image.fromarray(np.tile(first.resize((1024, 1024)), (8, 8, 1))).save(HERE / "large.jpg")
    row("`tk-scan`, 8192×8192", command(f"tk-scan {model} {HERE}/large.jpg"))
    scene = np.array(first.resize((1240, 780)))
    frames = np.array([scene[k // 2 :, k:][:480, :640] for k in range(600)])
    iio.imwrite(HERE / "clip.mp4", frames, plugin="pyav", codec="libx264")
    cost = command(f"tk-scan {model} {HERE}/clip.mp4", 2)
    rate = f"{600 / cost.seconds:.0f} frames a second"
    row("`tk-scan`, 600 frames of 640×480 H.264", f"{cost}; {rate}")


if __name__ == "__main__":
    if names := [name for name in sys.argv[1:] or LINES if name in LINES]:
        tools(names)
    for part in options, collections:
        if part.__name__ in sys.argv or not sys.argv[1:]:
            part()
