"""Write the demo's images, all of which come with scikit-image, into the folder given."""

import sys
from itertools import product
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from skimage import data

from texkit.io.images import write_image

SCENES = ("brick", "clock", "coffee", "coins", "grass", "gravel", "moon", "page", "rocket", "text")


def write_wall(folder: Path) -> None:
    """Good tiles from the top of a texture, and two from its bottom: one of them is cracked."""
    wall = data.brick()
    for number, (y, x) in enumerate(product(range(0, 384, 96), range(0, 480, 96))):
        write_image(folder / "good-wall" / f"{number:02}.png", wall[y : y + 96, x : x + 96])
    write_image(folder / "test-wall" / "clean.png", wall[384:, :256])
    cracked = Image.fromarray(wall[384:, 256:])
    ImageDraw.Draw(cracked).line((120, 50, 138, 56, 147, 68, 170, 75), fill=30, width=2)
    write_image(folder / "test-wall" / "cracked.png", np.array(cracked))


def main(folder: Path) -> None:
    patches = np.rint(data.lfw_subset() * 255).astype(np.uint8)
    parts = {
        "train-faces": patches[:70],
        "test-faces": patches[70:100],
        "test-others": patches[100:],
    }
    for part, images in parts.items():
        for number, pixels in enumerate(images):
            write_image(folder / part / f"{number:03}.png", pixels)
    for name in SCENES:
        write_image(folder / "scenes" / f"{name}.png", getattr(data, name)())
    for number, pixels in enumerate(
        (
            *data.stereo_motorcycle()[:2],
            data.chelsea(),
            data.hubble_deep_field(),
            data.immunohistochemistry(),
            data.logo()[..., :3],
        )
    ):
        write_image(folder / "scenes" / f"{number}.png", pixels)
    write_wall(folder)
    write_image(folder / "astronaut.png", data.astronaut())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
