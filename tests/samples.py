"""Small data for the tests: scikit-image's faces and photos, and arrows drawn on those photos."""

from functools import cache

import numpy as np
from PIL import Image, ImageDraw
from skimage import data

ARROW = np.array([(4, 24), (34, 24), (34, 8), (60, 32), (34, 56), (34, 40), (4, 40)])


@cache
def faces():
    """100 faces and 100 non-faces, 25×25."""
    patches = np.rint(data.lfw_subset() * 255).astype(np.uint8)
    return patches[:100], patches[100:]


@cache
def photos():
    names = ["coffee", "chelsea", "rocket", "brick", "grass", "gravel", "coins", "moon"]
    return [Image.fromarray(getattr(data, name)()).convert("RGB") for name in names]


def background(rng, size=(200, 150)):
    photo = photos()[rng.integers(len(photos()))]
    x, y = (int(rng.integers(whole - part)) for whole, part in zip(photo.size, size, strict=True))
    return photo.crop((x, y, x + size[0], y + size[1]))


def paste_arrow(image, box, rng, angle=0.0, mirror=False):
    """A round sign with an arrow that points right."""
    x, y, w, h = box
    sign = Image.new("RGBA", (64, 64))
    pen = ImageDraw.Draw(sign)
    pen.ellipse((0, 0, 63, 63), (*rng.integers(0, 70, 2).tolist(), int(rng.integers(120, 220))))
    points = 32 + (ARROW - 32) * (-0.8 if mirror else 0.8, 0.8) + rng.normal(0, 0.7, ARROW.shape)
    pen.polygon(points.ravel().tolist(), (240, 240, 230))
    sign = sign.rotate(angle, Image.Resampling.BICUBIC).resize((w, h))
    image.paste(sign, (x, y), sign)


def scene(rng, count=2, **how):
    """A photo with arrows side by side, and their boxes."""
    image, boxes = background(rng), []
    for k in range(count):
        side = int(rng.integers(32, 64))
        boxes.append(
            (
                100 * k + int(rng.integers(4, 96 - side)),
                int(rng.integers(4, 146 - side)),
                side,
                side,
            )
        )
        paste_arrow(image, boxes[-1], rng, **how)
    return np.array(image), boxes


def write(folder):
    for name, patches in zip(("faces", "others"), faces(), strict=True):
        for part, rows in ("train", range(70)), ("test", range(70, 100)), ("few", range(4)):
            (folder / f"{name}-{part}").mkdir()
            for k in rows:
                Image.fromarray(patches[k]).save(folder / f"{name}-{part}/{k:02}.png")
    rng = np.random.default_rng(0)
    for name in "arrows/train", "arrows/test", "scenes":
        (folder / name).mkdir(parents=True)
    for part, count in ("train", 16), ("test", 6):
        rows = ["image\tx\ty\tw\th\tlabel"]
        for k in range(count):
            pixels, boxes = scene(rng)
            Image.fromarray(pixels).save(folder / f"arrows/{part}/{k:02}.png")
            rows += ["\t".join(map(str, [f"{part}/{k:02}.png", *box, "arrow"])) for box in boxes]
        (folder / f"arrows/{part}.tsv").write_text("\n".join(rows) + "\n")
    for k in range(10):
        background(rng, (256, 200)).save(folder / f"scenes/{k}.png")
    for name in "brick", "grass", "gravel":
        pixels = getattr(data, name)()
        Image.fromarray(pixels[:96, :96]).save(folder / f"{name}.png")
        Image.fromarray(pixels[300:396, 300:396]).save(folder / f"{name}-2.png")
    Image.fromarray(data.astronaut()[:256, 100:356]).convert("L").resize((128, 128)).save(
        folder / "portrait.png"
    )
