"""The thesis's kernels beside their baselines."""

import numpy as np
import pyrtools
from PIL import Image, ImageOps
from skimage import data
from sklearn.mixture import GaussianMixture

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
from texkit.features.pyramid import Transform, tree_order
from texkit.io.images import resize
from texkit.models.texture.clustering import cluster
from texkit.models.texture.mixture import VARIANCE_FLOOR
from texkit.models.texture.near import Index
from texkit.models.texture.synthesis import synthesise

PATCHES = DATA / "patches"
SHARE = 20
PIPELINE = """
tk-pyramid {0} -o {2}/f.zarr; tk-pyramid {1} -o {2}/b.zarr
tk-cluster -T 0.7 {2}/f.zarr -o {2}/fc.zarr; tk-cluster -T 0.8 {2}/b.zarr -o {2}/bc.zarr
tk-prune {2}/fc.zarr {2}/bc.zarr --pos {2}/f.zarr --neg {2}/b.zarr -o {2}/thesis.zarr
"""


def pyramid() -> None:
    image = resize(data.camera(), (1024, 1024))
    ours, _ = timed(lambda: Transform(contrast="none")(image[None, None]), 5)
    theirs, _ = timed(lambda: pyrtools.pyramids.SteerablePyramidSpace(image, 4, 5))
    race("Pyramid of 1024×1024", ours, "pyrtools", theirs)


def clustering() -> None:
    sets = [
        Transform()(np.array(read_all(PATCHES / name)[:50])[:, None]).parent_vectors()
        for name in ("train-faces", "train-background")
    ]
    jobs = list(zip(sets, (Transform().per_component([t]) for t in (0.7, 0.8)), strict=True))

    def ours() -> list:
        indices = [Index(cluster(vectors, t).means, t) for vectors, t in jobs]
        return [index.count(vectors) for index in indices for vectors in sets]

    a, found = timed(ours)
    b, means = timed(
        lambda: [(oracles.cluster_vectorised(vectors, t)[0], t) for vectors, t in jobs], 1
    )
    # Counting takes the same time for every cluster, so NumPy is timed on a share of them.
    c, expected = timed(
        lambda: [oracles.count_near(m[::SHARE], v, t) for m, t in means for v in sets], 1
    )
    same = all(np.array_equal(x[::SHARE], y) for x, y in zip(found, expected, strict=True))
    race(
        f"Clustering and counting, 100 patches ({'equal' if same else 'UNEQUAL'} counts)",
        a,
        "NumPy",
        b + SHARE * c,
    )


def growth(usual: int = 1060) -> None:
    """tk-cluster on as many faces as the thesis had, and on ten times as many."""
    folder, crops = OUT / "heads", sorted((DATA / "faces/crops").iterdir())
    folder.mkdir(exist_ok=True)
    names = [(folder / f"{k}.png").absolute() for k in range(10 * usual)]
    for k, name in enumerate(names):
        # Mirror images make up the numbers, since repeats would cluster for free.
        image = Image.open(crops[k % len(crops)]).resize((32, 32))
        (ImageOps.mirror(image) if k >= len(crops) else image).save(name)
    costs = []
    for count, repeats in (usual, 2), (10 * usual, 1):
        (OUT / "heads.txt").write_text("".join(f"{name}\n" for name in names[:count]))
        command(f"tk-pyramid -q {OUT}/heads.txt -o {OUT}/heads.zarr")
        costs.append(command(f"tk-cluster -q {OUT}/heads.zarr -o {OUT}/hc.zarr", repeats))
    small, large = costs
    ratio = f"{large.seconds / small.seconds:.1f}× the time"
    row(f"`tk-cluster`, {10 * usual:,} faces", large, f"{usual:,} faces: {small}", ratio)


def scoring() -> None:
    model = texkit.load(OUT / "thesis.zarr")
    pyramids = model.transform(
        np.array(
            read_all(PATCHES / "test-faces")[:320] + read_all(PATCHES / "test-background")[:320]
        )[:, None]
    )
    vectors = next(pyramids.vector_runs(tree_order((32, 32))))
    parts = np.split(vectors, 40)
    mixture, bernoulli = (
        timed(lambda m=method: list(imap(lambda part: model.score_vectors(part, m), parts)), 5)[0]
        / 640
        for method in ("mixture", "bernoulli")
    )
    peer, clusters = GaussianMixture(len(model.clusters), covariance_type="diag"), model.clusters
    peer.weights_, peer.means_ = (
        clusters.populations / clusters.populations.sum(),
        clusters.means.astype(float),
    )
    peer.precisions_cholesky_ = np.maximum(clusters.variances.astype(float), VARIANCE_FLOOR) ** -0.5
    theirs = (
        timed(lambda: [peer.score_samples(part) for part in np.split(parts[0].astype(float), 16)])[
            0
        ]
        / 16
    )
    race(f"Mixture of {len(clusters):,} clusters, a patch", mixture, "scikit-learn", theirs)
    race("Bernoulli votes, a patch", bernoulli, "our mixture", mixture)
    photo = resize(data.astronaut(), (256, 256))
    row(
        "Scanning 256×256, Bernoulli",
        duration(timed(lambda: texkit.scan(model, photo), 5)[0]),
        "",
        "",
    )


def main() -> None:
    header("Thesis", "texkit", "Baseline", "Ratio")
    pyramid()
    clustering()
    command(
        PIPELINE.format(PATCHES / "pose-test-profile", PATCHES / "pose-test-frontal", OUT)
    )  # compiles
    row(
        "2,076 patches, from files to model",
        command(PIPELINE.format(PATCHES / "train-faces", PATCHES / "train-background", OUT)),
        "",
        "",
    )
    growth()
    scoring()
    sources = read_all(DATA / "textures/synthesis")
    slowest = max(timed(lambda s=s: synthesise([s], (512, 512)), 2)[0] for s in sources)
    row(f"Synthesis of 512×512, the slowest of {len(sources)} textures", duration(slowest), "", "")


if __name__ == "__main__":
    main()
