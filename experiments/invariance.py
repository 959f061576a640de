"""Does normalising parent vectors make the thesis's model indifferent to rotation, or to scale?

Each vector is shifted so that its strongest orientation, or its strongest scale, comes first. The
rival is the plain model, tried at every angle or size as the scanner does.

python -m experiments.invariance PATCHES OUT
"""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

from experiments.bench.measure import read_all
from experiments.report import report
from texkit.base.types import Array
from texkit.features.pyramid import Pyramids, Transform
from texkit.features.steering import steered
from texkit.geometry.detections import Detections
from texkit.geometry.warp import cut_each
from texkit.metrics.curves import roc
from texkit.models.texture.clustering import cluster
from texkit.models.texture.models import ClusterModel
from texkit.models.texture.pruning import prune

TRANSFORM = Transform(scales=3)
SIDE = 22  # the square that stays inside a patch of 32 pixels at any angle

Function = Callable[[Array], Array]


def bands(vectors: Array) -> Array:
    """(vectors, scales, orientations), without the residuals."""
    return vectors[:, 1:-1].reshape(len(vectors), TRANSFORM.scales, -1)


def by_rotation(vectors: Array) -> Array:
    """What `tk-pyramid --steer` does."""
    return steered(vectors, TRANSFORM.oriented)


def two_scales(vectors: Array, coarser: Array | bool = False) -> Array:
    """One pair of neighbouring scales, with the rest blank."""
    out = np.zeros_like(vectors)
    out[:, 1:13] = np.where(coarser, vectors[:, 7:19], vectors[:, 1:13])
    return out


def by_scale(vectors: Array) -> Array:
    energy = (bands(vectors) ** 2).sum(2)
    return two_scales(vectors, energy[:, 2:] > energy[:, :1])


def views(patches: Array, angles: Array | float, zooms: Array | float) -> Array:
    boxes = Detections.of([(16, 16)] * len(patches), SIDE * np.reshape(zooms, (-1, 1)), angles)
    return cut_each(patches, np.arange(len(patches)), boxes, (SIDE, SIDE))


def scorer(training: list[Array], normalise: Function, threshold: float) -> Function:
    class Normalised(Pyramids):
        def vector_runs(self, pixels: Array, run: int = 1 << 16):
            return map(normalise, super().vector_runs(pixels, run))

    def pyramids(images: Array) -> Pyramids:
        return Normalised(TRANSFORM, TRANSFORM(images).levels)

    sets = [pyramids(views(patches, 0, 1)) for patches in training]
    limits = TRANSFORM.per_component([threshold])
    inside, outside = (
        ClusterModel(TRANSFORM, None, limits, cluster(p.parent_vectors(), limits)) for p in sets
    )
    model = prune(inside, outside, (lambda: sets[0].split(1 << 16), lambda: sets[1].split(1 << 16)))
    return lambda images: model.pool(pyramids(images), "bernoulli")


def main(folder: str, out: str) -> None:
    parts = "train-faces", "train-background", "test-faces", "test-background"
    *training, faces, others = (np.array(read_all(Path(folder, name)))[:, None] for name in parts)
    rng, test = np.random.default_rng(0), np.concatenate([faces, others])
    angles, zooms = rng.uniform(0, 360, len(test)), 2 ** rng.uniform(-0.5, 0.5, len(test))
    # The plain and the normalised vectors; T, which is tighter for fewer components; the change;
    # and the angles and zooms that a search tries.
    trials = {
        "rotation": (np.asarray, by_rotation, 0.7, angles, 1, [(a, 1) for a in range(0, 360, 30)]),
        "scale": (two_scales, by_scale, 0.5, 0, zooms, [(0, z) for z in (0.8, 1, 1.25)]),
    }
    for name, (*forms, threshold, angle, zoom, searched) in trials.items():
        plain, normalised = (scorer(training, form, threshold) for form in forms)
        scores = {
            "unchanged, plain": plain(views(test, 0, 1)),
            "unchanged, normalised": normalised(views(test, 0, 1)),
            "changed, plain": plain(views(test, angle, zoom)),
            "changed, normalised": normalised(views(test, angle, zoom)),
            "changed, searched": np.max(
                [plain(views(test, angle + a, zoom * z)) for a, z in searched], 0
            ),
        }
        curves = {key: roc(s[: len(faces)], s[len(faces) :]) for key, s in scores.items()}
        report(curves, Path(out, f"{name}.png"), f"Normalising parent vectors for {name}", {})


if __name__ == "__main__":
    main(*sys.argv[1:])
