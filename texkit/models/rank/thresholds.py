"""A rank model's thresholds, from positives alone.

Objects that no fit has seen give a threshold with a guaranteed miss rate, but only for objects from
the same source. New ones are framed and lit another way, so the threshold for crops is lowered to
let as many of their variations pass. Lowering it keeps the guarantee. It stops where made-up
backgrounds begin to pass, since a model that accepts everything is of no use.
"""

from dataclasses import replace

import numpy as np

from texkit.base.errors import InputError
from texkit.base.progress import log
from texkit.base.types import Array
from texkit.features.measurements import measure_in_parallel
from texkit.metrics.miss_rate import examples_needed, threshold_for
from texkit.models import surrogates
from texkit.models.rank.model import RankModel

NOVELTY = 1.5  # times the spread that the model is fitted to: how far another source may lie
FALSE_RATE = 0.01  # of the made-up backgrounds, which the lowering may let through
METHODS = ("contrast", "mahalanobis", "tests")


def calibrate(
    model: RankModel,
    held_out: Array,
    miss_rate: float,
    passes: int | None = None,
    spread: float = 1.0,
    mirror: bool = True,
    seed: int = 0,
) -> RankModel:
    """Set each threshold on the (m, h, w) patches of objects that no fit has seen.

    `passes` is M, if the user chose it. With a `spread` of 0, nothing is lowered.
    """
    if passes and passes > len(model.specs):
        raise InputError(f"-M is {passes}, but only {len(model.specs)} tests were selected")
    if len(held_out) < examples_needed(miss_rate):
        log.warning(
            "too few examples for a miss rate of %g: it takes %d held out (tk-rank --holdout), "
            "and with %d the rate may reach %.3g",
            miss_rate, examples_needed(miss_rate), len(held_out), 1 / (len(held_out) + 1),
        )  # fmt: skip

    def thresholds(patches: Array, share_below: float) -> dict[str, float]:
        values = measure_in_parallel(patches, model.specs)
        return {m: threshold_for(model.score_values(values, m), share_below) for m in METHODS}

    strict = lenient = thresholds(held_out, miss_rate)
    if spread:
        rng, count = np.random.default_rng([seed, 1]), surrogates.enough(held_out) // 2
        varied = surrogates.variations(held_out, count, NOVELTY * spread, mirror, rng)
        wanted = thresholds(varied, miss_rate)
        lowest = thresholds(surrogates.backgrounds(held_out, count, rng), 1 - FALSE_RATE)
        lenient = {m: min(strict[m], max(wanted[m], lowest[m])) for m in METHODS}

    def completed(cutoffs: dict[str, float]) -> dict[str, float]:
        tests = float(passes or max(cutoffs["tests"], 1))
        return cutoffs | {"tests": tests, "tests-alpha": float(np.nextafter(model.alpha, 1))}

    cutoffs = completed(lenient)
    return replace(
        model, passes=int(cutoffs["tests"]), cutoffs=cutoffs, scan_cutoffs=completed(strict)
    )
