"""The share of textures named rightly in tables from tk-score, beside multi-scale LBP.

python -m experiments.textures TRAIN TEST TABLE...
"""

import sys
from pathlib import Path

import numpy as np
from skimage.feature import local_binary_pattern

from texkit.base.types import Array
from texkit.io.images import read_image
from texkit.io.inputs import Input
from texkit.io.tables import read_table


def lbp(path: Path) -> Array:
    """Histograms of uniform patterns at three radii."""
    image = read_image(str(path), colour=False)
    patterns = (
        (local_binary_pattern(image, 8 * r, r, "uniform").astype(int), 8 * r + 2) for r in (1, 2, 3)
    )
    return np.concatenate([np.bincount(p.ravel(), minlength=bins) / p.size for p, bins in patterns])


def main(train: str, test: str, *tables: str) -> None:
    known, asked = (sorted(Path(folder).glob("*/*.png")) for folder in (train, test))
    a, b = np.array([lbp(p) for p in asked])[:, None], np.array([lbp(p) for p in known])
    nearest = ((a - b) ** 2 / (a + b + 1e-12)).sum(2).argmin(1)
    right = {
        "LBP, nearest by χ²": [
            known[k].parent.name == p.parent.name for k, p in zip(nearest, asked, strict=True)
        ]
    }
    for table in tables:
        rows = read_table(Input(table, "scores"), ["image", "label"])
        right[Path(table).stem] = [
            Path(row.text("image")).parent.name == row.text("label") for row in rows
        ]
    for name, outcomes in right.items():
        print(f"{name:22}{np.mean(outcomes):7.1%} of {len(outcomes)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
