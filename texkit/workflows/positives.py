"""A model from positives alone (Franceschi et al.): ranking measurements, and selecting some."""

from dataclasses import dataclass, replace

import numpy as np

from texkit.base.errors import InputError, UsageError
from texkit.base.types import Size
from texkit.features.colour import to_planes
from texkit.features.ranklet_pool import POOL
from texkit.io.inputs import Input
from texkit.io.sources import histories
from texkit.io.store import Store
from texkit.io.tables import new_table, table_format
from texkit.models.rank import saliency, selection, thresholds
from texkit.models.rank.saliency import Ranking
from texkit.workflows.history import Output, step
from texkit.workflows.patches import plan_patches
from texkit.workflows.records import read_record, write_record

# Ranking compares every pixel of a window with every other.
USUAL_PIXELS = 64 * 64
MOST_PIXELS = 128 * 128


@dataclass(frozen=True)
class RankingChoices:
    size: Size | None  # of the window; by default, that of the median example
    keep: dict[str, int]  # how many of each family
    alpha: float
    holdout: int | None
    label: str | None
    seed: int
    skip_bad: bool

    def __post_init__(self) -> None:
        if self.size and self.size[0] * self.size[1] > MOST_PIXELS:
            raise UsageError(f"--size may have up to {MOST_PIXELS} pixels; small windows work best")


@dataclass(frozen=True)
class SelectionChoices:
    """As tk-select's options."""

    tau: float
    significance: bool
    families: list[str]
    passes: int | None
    alpha: float | None
    miss_rate: float
    components: int | None
    spread: float
    mirror: bool
    random: bool
    seed: int


def make_ranking(inputs: list[Input], choices: RankingChoices, output: Output) -> None:
    """Write the ranking as a store, for `make_rank_model`."""
    with output("ranking", []) as writer:
        ranking = _rank(inputs, choices)
        writer.history = step(
            "tk-rank",
            *histories(inputs),
            size=ranking.window,
            label=choices.label,
            keep=choices.keep,
            alpha=choices.alpha,
            holdout=len(ranking.held_out),
            seed=choices.seed,
        )
        write_record(writer, ranking)


def tabulate_ranking(inputs: list[Input], choices: RankingChoices, output: str | None) -> None:
    """Write the ranking as a table, to a file or to standard output."""
    table_format(output)  # a name that no table can have fails before the work
    ranking = _rank(inputs, choices)
    with new_table(output, saliency.COLUMNS) as table:
        table.write(ranking.rows())


def _rank(inputs: list[Input], choices: RankingChoices) -> Ranking:
    plan = plan_patches(
        inputs, choices.size, choices.label, skip_bad=choices.skip_bad, most_pixels=USUAL_PIXELS
    )
    patches = to_planes(np.stack([pixels for _, pixels, _ in plan.cut()]), False)[:, 0]
    return saliency.rank(patches, choices.keep, choices.alpha, choices.holdout, choices.seed)


def make_rank_model(path: str | None, choices: SelectionChoices, output: Output) -> None:
    """Select independent measurements from a stored ranking, fit them, and set the thresholds."""
    store = Store(path, "ranking")
    ranking = read_record(store).of_families(choices.families)
    if not len(ranking.specs):
        raise InputError(f"{store.name}: has no measurements of: {', '.join(choices.families)}")
    if (most := np.bincount(ranking.specs[:, 0]).max()) > POOL:  # all pairs are correlated
        raise InputError(
            f"{store.name}: has {most} measurements of one family; tk-rank --keep at most {POOL}"
        )
    if choices.alpha is not None:
        ranking = replace(ranking, alpha=choices.alpha)
    resolved = vars(replace(choices, alpha=ranking.alpha))
    settings = {"M" if name == "passes" else name: value for name, value in resolved.items()}
    spread, mirror, seed = choices.spread, choices.mirror, choices.seed
    with output("rank-model", step("tk-select", store.history, **settings)) as writer:
        rows = selection.independent(ranking, choices.tau, choices.significance, seed)
        chosen = selection.draw(ranking, rows, seed) if choices.random else ranking[rows]
        model = selection.fit(chosen, choices.components, spread, mirror, seed)
        model = thresholds.calibrate(
            model, ranking.held_out, choices.miss_rate, choices.passes, spread, mirror, seed
        )
        write_record(writer, model)
