from functools import partial
from typing import Annotated

from typer import Option

from . import options
from .command import Command
from .output import store_output


@Command
def main(
    ranking: options.StoreIn = None,
    tau: Annotated[
        float,
        Option(
            min=0.001,
            max=1,
            metavar="τ",
            help="Two measurements are independent if |ρ| is below this.",
        ),
    ] = 0.5,
    significance: Annotated[
        bool,
        Option(
            "--significance", help="Read τ as the significance level of Spearman's test instead."
        ),
    ] = False,
    families: options.Families = None,
    passes: Annotated[
        int | None,
        Option("-M", min=1, metavar="M", help="Tests that must pass. [default: by --miss-rate]"),
    ] = None,
    alpha: Annotated[
        float | None,
        Option(
            min=0,
            max=0.99,
            metavar="α",
            help="The significance of each test. [default: the ranking's]",
        ),
    ] = None,
    miss_rate: Annotated[
        float,
        Option(
            min=1e-6,
            max=0.99,
            metavar="RATE",
            help="The share of new objects that may be rejected, at most.",
        ),
    ] = 0.05,
    components: Annotated[
        int | None,
        Option(min=1, metavar="N", help="Principal components for Mahalanobis. [default: all]"),
    ] = None,
    spread: Annotated[
        float,
        Option(
            min=0, max=5, metavar="X", help="How far new objects may differ in framing and light."
        ),
    ] = 1.0,
    mirror: options.Mirror = True,
    random: Annotated[
        bool, Option("--random", help="As a control, take as many measurements at random.")
    ] = False,
    output: options.StoreOut = None,
    seed: options.Seed = 0,
) -> None:
    """Select independent measurements, and make a model of them (Franceschi et al., §3.2).

    \b
    Example:
      tk-rank faces/ | tk-select --miss-rate 0.05 -o face.zarr
    """
    from texkit.workflows.positives import SelectionChoices, make_rank_model

    choices = SelectionChoices(
        tau=tau,
        significance=significance,
        families=options.parse_families(families),
        passes=passes,
        alpha=alpha,
        miss_rate=miss_rate,
        components=components,
        spread=spread,
        mirror=mirror,
        random=random,
        seed=seed,
    )
    make_rank_model(ranking, choices, partial(store_output, output))
