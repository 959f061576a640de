"""Ranklets beside scipy, and the tools that learn from positives alone."""

import numpy as np
from PIL import Image
from skimage import data

import texkit
from experiments.bench.measure import (
    DATA,
    OUT,
    command,
    duration,
    header,
    race,
    read_all,
    row,
    timed,
)
from tests import oracles
from texkit.base.parallel import imap
from texkit.features.ranklet_pool import pool, pool_ranklets
from texkit.io.images import resize

FACES = DATA / "cbcl/train/face"


def main() -> None:
    header("Positives alone", "texkit", "Baseline", "Ratio")
    faces = np.array(read_all(FACES))
    ours, found = timed(lambda: list(imap(pool_ranklets, np.array_split(faces, 19))))
    theirs, expected = timed(
        lambda: oracles.ranklets_by_rankdata(faces, pool((19, 19))[:5184, 1:]), 1
    )
    assert abs(np.hstack(found) - expected).max() < 1e-6
    race(f"All 15,552 ranklets of {len(faces):,} patches", ours, "scipy.stats.rankdata", theirs)
    cost = command(f"tk-rank -q {FACES} | tk-select -q -o {OUT}/rank.zarr", 3)
    row(f"`tk-rank` into `tk-select`, {len(faces):,} faces", cost, "", "")
    model, photo = texkit.load(OUT / "rank.zarr"), resize(data.astronaut(), (640, 480))
    for method in "contrast", "tests":
        seconds, _ = timed(lambda m=method: texkit.scan(model, photo, method=m))
        row(f"Scanning 640×480, {method}", duration(seconds), "", "")
    Image.open(DATA / "faces/test/Argentina.jpg").resize((4000, 3000)).save(OUT / "camera.jpg")
    cost = command(f"tk-scan -q {OUT}/rank.zarr {OUT}/camera.jpg --method tests --all", 2)
    row("`tk-scan --method tests --all`, 4000×3000", cost, "", "")
    (OUT / "sixty.txt").write_text(
        "".join(f"{p.absolute()}\n" for p in sorted(FACES.iterdir())[:60])
    )
    cost = command(f"tk-rank -q {OUT}/sixty.txt --size 1x16000 -o {OUT}/thin.zarr", 2)
    row("`tk-rank --size 1x16000`, 60 crops", cost, "", "")
    row("`tk-select` on that", command(f"tk-select -q {OUT}/thin.zarr"), "", "")


if __name__ == "__main__":
    main()
