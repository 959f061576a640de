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
from texkit.models.normal.experts import Cue, Expert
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
CLUSTERS = 128  # twice as many for parts at any angle, which vary more
FOLDS = 3
RUNS = 4  # of neighbours in a fold. Neighbours are often alike, so they are held out together
# The weights hold once all cues reach alike on good images. The pyramid raises more false alarms.
LEARNED_CUES = Cue(False, 1.1, 0.56), Cue(False, 3.0, 0.1), Cue(True, 1.1, 0.34)
STEERABLE_CUES = Cue(False, 0.7, 0.4), Cue(False, 3.0, 0.07), Cue(True, 0.7, 0.23)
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
            clusters = CLUSTERS * (1 + (framing.turned and views[k].learned))
            return _expert(views[k], [samples[number][k] for number in numbers], clusters, seed)

        jobs = list(product(subsets, range(len(views))))
        experts = list(track(imap(fit_view, jobs), "clustering", len(jobs)))
        return [experts[k : k + len(views)] for k in range(0, len(jobs), len(views))]

    folds = np.arange(count) * min(FOLDS * RUNS, count) // count % FOLDS
    trials = fit([np.flatnonzero(folds != fold) for fold in np.unique(folds)])

    def hold_out(number: int) -> tuple[float, list[Grid]]:
        photo = photos[number]()
        seen = zip(trials[folds[number]], canvases(photo), banks, strict=True)
        signs = [expert.signs(canvas, bank) for expert, canvas, bank in seen]
        return framing.area(photo.size), signs

    areas, signs = zip(*track(imap(hold_out, range(count)), "calibrating", count), strict=True)
    cues = [_balanced(e.cues, [image[k] for image in signs]) for k, e in enumerate(trials[0])]

    def balanced(experts: list[Expert]) -> tuple[Expert, ...]:
        return tuple(replace(e, cues=own) for e, own in zip(experts, cues, strict=True))

    judges = balanced(trials[0])
    grids = (combined(list(map(Expert.oddness, judges, image)), AGREEMENT) for image in signs)
    held_out = [grid.values.max() for grid in grids]
    verdict = Verdict.fit(np.array(held_out), miss_rate, max(areas))
    (final,) = fit([np.setdiff1d(np.arange(count), verdict.suspects)])
    filters = learned.arrays if learned else {}
    return NormalModel(framing=framing, experts=balanced(final), verdict=verdict, filters=filters)


def _expert(view: View, samples: list[Sample], most: int, seed: int) -> Expert:
    rng = np.random.default_rng(seed)
    good = Places(*map(np.concatenate, zip(*(each.good for each in samples), strict=True)))
    images = np.repeat(np.arange(len(samples)), [len(each.good.vectors) for each in samples])
    clusters = Clusters.fit(good, images, most, rng)
    flawed = np.concatenate([each.flawed for each in samples])
    head = Head.fit(good.vectors, flawed, rng)
    exemplars = np.zeros((0, clusters.centres.shape[1] + 2), np.float32)
    cues = LEARNED_CUES if view.learned else STEERABLE_CUES
    return Expert(view, clusters, head, cues, exemplars)


def _balanced(cues: tuple[Cue, ...], signs: list[Grid]) -> tuple[Cue, ...]:
    """The cues, each weighted down by how far it reaches on the held-out images."""
    highest = [image.values.max((1, 2)) for image in signs]
    reaches = np.quantile(highest, REACHED, 0, method="lower").clip(LEAST_REACH).tolist()
    return tuple(
        replace(c, weight=c.weight / reach) for c, reach in zip(cues, reaches, strict=True)
    )
