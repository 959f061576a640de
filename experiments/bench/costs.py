"""Crowded photos, many large ones, and deep ones: time and memory must follow the job.

python -m experiments.bench.costs [crowded] [many] [growth] [roc] [deep] [thin]
"""

import sys
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

import texkit
from experiments.bench.measure import OUT, command, header, row, timed
from tests import samples

HERE = OUT / "costs"
HERE.mkdir(exist_ok=True)
MODEL = "tests/format-1/detector.zarr.zip"


def signs(size: tuple[int, int], count: int, side: int, seed: int) -> tuple[Image.Image, list]:
    """A photo with so many signs, each in a cell of its own."""
    rng = np.random.default_rng(seed)
    image = samples.photos()[seed % 3].resize(size)
    columns = int(np.ceil((count * size[0] / size[1]) ** 0.5))
    cell = np.array([size[0] // columns, size[1] // -(-count // columns)])
    boxes = []
    for y, x in (divmod(k, columns) for k in range(count)):
        boxes.append((*(cell * (x, y) + rng.integers(cell - side + 1)).tolist(), side, side))
        samples.paste_arrow(image, boxes[-1], rng)
    return image, boxes


def table(name: str, photos: dict[str, list], scored: bool = False) -> Path:
    lines = ["\t".join(["image", *"xywh"] + ["score"] * scored)]
    for image, boxes in photos.items():
        lines += ["\t".join(map(str, [image, *box] + [k] * scored)) for k, box in enumerate(boxes)]
    (HERE / name).write_text("\n".join(lines))
    return HERE / name


def train(what: str, truth: Path) -> None:
    for method in "cascade", "network":
        row(f"{what}, {method}", command(f"tk-train {truth} --method {method} -o {HERE}/m.zarr"))


def crowded() -> None:
    photos = {}
    for k in range(2):
        image, photos[f"crowd{k}.png"] = signs((1400, 1400), 1000, 36, k)
        image.save(HERE / f"crowd{k}.png")
    train("Training on two 1400×1400 photos with 1,000 boxes each", table("crowd.tsv", photos))


def many() -> None:
    """Twenty different photos, each under 35 names."""
    photos = {}
    for k in range(20):
        image, boxes = signs((4000, 3000), 12, 48, k)
        image.save(HERE / f"{k}.jpg")
        for copy in range(35):
            (link := HERE / f"{k}-{copy}.jpg").unlink(missing_ok=True)
            link.hardlink_to(HERE / f"{k}.jpg")
            photos[link.name] = boxes
    train("Training on 700 photos of 12 Mpx with 12 boxes each", table("many.tsv", photos))


def growth() -> None:
    model, photo = texkit.load(MODEL), np.array(signs((2400, 2400), 2500, 40, 0)[0])
    small, found = timed(lambda: texkit.scan(model, photo))
    photo = np.tile(photo, (2, 5, 1))
    large, more = timed(lambda: texkit.scan(model, photo), 2)
    what = f"Scanning {len(found):,} objects, then {len(more):,} on ten times the area"
    row(what, f"{small:.2f} s, {large:.2f} s: {large / small:.1f}×")


def roc() -> None:
    image, boxes = signs((3000, 3000), 4000, 40, 0)
    image.save(HERE / "roc.jpg")
    truth = table("roc.tsv", {"roc.jpg": boxes}, scored=True)
    row("`tk-roc` with 4,000 boxes on one photo", command(f"tk-roc {truth} --truth {truth}"))


def deep() -> None:
    pixels = np.tile(signs((1024, 1024), 4, 48, 0)[0], (8, 8, 1))
    Image.fromarray(pixels).convert("RGBA").save(HERE / "RGBA.png", compress_level=1)
    tifffile.imwrite(HERE / "float.tif", pixels[..., 1] / np.float32(255))
    tifffile.imwrite(HERE / "16-bit-RGB.tif", pixels * np.uint16(257))
    for name in "RGBA.png", "float.tif", "16-bit-RGB.tif":
        row(f"Scanning 64 Mpx, {name}", command(f"tk-scan {MODEL} {HERE / name}"))
        (HERE / name).unlink()


def thin() -> None:
    for k, face in enumerate(samples.faces()[0][:60]):
        (HERE / "faces").mkdir(exist_ok=True)
        Image.fromarray(face).save(HERE / f"faces/{k}.png")
    cost = command(f"tk-rank {HERE}/faces --size 1x16000 || test $? = 2")
    row("`tk-rank --size 1x16000` on 60 crops", cost)


if __name__ == "__main__":
    header("Input", "Cost")
    for part in crowded, many, growth, roc, deep, thin:
        if part.__name__ in sys.argv or not sys.argv[1:]:
            part()
