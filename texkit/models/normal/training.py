"""Fitting a model to good images, and calibrating it on fits that have not seen them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from texkit.base.blas import one_thread
from texkit.base.parallel import imap
from texkit.base.progress import track
from texkit.base.types import Array
from texkit.features.banks import FilterBank
from texkit.features.steerable import SteerableBank
from texkit.geometry.warp import Mipmap
from texkit.models.normal.clusters import Clusters, Places
from texkit.models.normal.experts import Expert
from texkit.models.normal.framing import Framing
from texkit.models.normal.grids import Grid
from texkit.models.normal.head import Head
from texkit.models.normal.model import AGREEMENT, NormalModel, combined
from texkit.models.normal.sampling import Sample, sample
from texkit.models.normal.verdict import Verdict
from texkit.models.normal.views import Canvas, View, choose_views

if TYPE_CHECKING:
    from texkit.features.resnet import ResNet

FEWEST = 3  # images: one to hold out, and within the rest one to measure the clusters on
FOLDS = 4
RUNS = 3  # of neighbours in a fold. Neighbours are often alike, so they are held out together
BLUR = {True: 1.1, False: 0.7}  # in places, by whether the filters are learned
# The say of each cue, once all reach alike on good images. The pyramid raises more false alarms.
SAY = {True: (0.65, 0.35), False: (0.7,)}
REACHED = 0.8  # a cue's reach is this quantile of its highest values on the good images
LEAST_REACH = 0.05


@one_thread()
def train(
    photos: Sequence[Callable[[], Mipmap]],
    framing: Framing,
    learned: "ResNet | None",
    miss_rate: float,
    seed: int,
) -> NormalModel:
    """`photos` fetch the good images; each is called twice. Suspects are left out of the fit."""
    views, count = choose_views(framing, learned is not None), len(photos)
    banks: list[FilterBank] = [learned if learned and v.learned else SteerableBank() for v in views]

    def canvases(photo: Mipmap) -> list[Canvas]:
        gain = framing.gain(photo)
        return [Canvas(photo, framing, view, gain) for view in views]

    def sample_image(number: int) -> list[Sample]:
        rng = np.random.default_rng([seed, number])
        seen = zip(canvases(photos[number]()), banks, strict=True)
        return [sample(canvas, bank, number, count, rng) for canvas, bank in seen]

    samples = list(track(imap(sample_image, range(count)), "filtering", count))

    def fit(subsets: list[Array]) -> list[list[Expert]]:
        """For each list of image numbers, an expert in each view."""

        def fit_view(job: tuple[Array, int]) -> Expert:
            numbers, k = job
            return _expert(views[k], [samples[number][k] for number in numbers], seed)

        jobs = list(product(subsets, range(len(views))))
        experts = list(track(imap(fit_view, jobs), "clustering", len(jobs)))
        return [experts[k : k + len(views)] for k in range(0, len(jobs), len(views))]

    folds = np.arange(count) * min(FOLDS * RUNS, count) // count % FOLDS
    trials = fit([np.flatnonzero(folds != fold) for fold in np.unique(folds)])

    def hold_out(number: int) -> tuple[float, list[list[Grid]]]:
        photo = photos[number]()
        seen = zip(trials[folds[number]], canvases(photo), banks, strict=True)
        return framing.area(photo.size), [
            expert.cues(canvas, bank) for expert, canvas, bank in seen
        ]

    areas, cues = zip(*track(imap(hold_out, range(count)), "calibrating", count), strict=True)
    weights = [_weights(view, [image[k] for image in cues]) for k, view in enumerate(views)]

    def weighted(experts: list[Expert]) -> tuple[Expert, ...]:
        return tuple(replace(e, weights=own) for e, own in zip(experts, weights, strict=True))

    judges = weighted(trials[0])
    held_out = [
        combined(list(map(Expert.oddness, judges, image)), AGREEMENT).values.max() for image in cues
    ]
    verdict = Verdict.fit(np.array(held_out), miss_rate, max(areas))
    (final,) = fit([np.setdiff1d(np.arange(count), verdict.suspects)])
    filters = learned.arrays if learned else {}
    return NormalModel(framing=framing, experts=weighted(final), verdict=verdict, filters=filters)


def _expert(view: View, samples: list[Sample], seed: int) -> Expert:
    rng = np.random.default_rng(seed)
    good = Places(*map(np.concatenate, zip(*(each.good for each in samples), strict=True)))
    images = np.repeat(np.arange(len(samples)), [len(each.good.vectors) for each in samples])
    clusters = Clusters.fit(good, images, rng)
    flawed = np.concatenate([each.flawed for each in samples])
    head = Head.fit(good.vectors, flawed, rng) if view.learned else None
    weights = np.float32(SAY[view.learned])
    exemplars = np.zeros((0, clusters.centres.shape[1] + 2), np.float32)
    return Expert(view, clusters, head, BLUR[view.learned], weights, exemplars)


def _weights(view: View, cues: list[list[Grid]]) -> Array:
    """(cues,), given those of each held-out image."""
    highest = [[cue.values.max() for cue in image] for image in cues]
    reach = np.quantile(highest, REACHED, 0, method="lower")
    return (SAY[view.learned] / np.maximum(reach, LEAST_REACH)).astype(np.float32)
