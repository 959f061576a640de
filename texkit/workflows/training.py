"""Training a detector: which method, its thresholds, and what to expect of it."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from os import PathLike
from typing import Any

import numpy as np

from texkit.base.errors import UsageError
from texkit.base.progress import log
from texkit.base.types import Size
from texkit.features.resnet import ResNet
from texkit.io.sources import Source
from texkit.io.weights import NoWeights, learned_bank
from texkit.metrics.calibration import Prior, calibrate
from texkit.metrics.forecast import Forecast
from texkit.metrics.matching import Outcomes
from texkit.models.cascade import learner as cascades
from texkit.models.cascade.learner import CascadeLearner, Fit
from texkit.models.cascade.recipe import Recipe
from texkit.models.labelled import TrainingSet, as_background
from texkit.models.self_training import self_labelled
from texkit.models.validation import Validation, validate
from texkit.scanning.model import Model
from texkit.workflows.contest import Contest
from texkit.workflows.gathering import (
    Pictures,
    choose_labels,
    gather,
    gather_mistakes,
    others_than,
    read_photos,
)

METHODS = ("cascade", "network")
CASCADE_OPTIONS = ("window", "colour", "copies", "jitter", "rounds", "trees")
UNLABELLED = 400  # photos; of more, a sample is labelled
NETWORK_PRIOR = Prior(hit=0.8, false=-0.2)


@dataclass(frozen=True, kw_only=True)
class Choices:
    """The options of tk-train. None leaves a choice to the data."""

    labels: Sequence[str] = ()
    method: str | None = None
    weights: str | PathLike[str] | None = None
    mirror: bool | None = None
    turns: int | None = None
    seed: int = 0
    skip_bad: bool = False

    window: Size | None = None
    colour: bool | None = None
    copies: int | None = None
    jitter: float | None = None
    rounds: int | None = None
    trees: int | None = None

    def __post_init__(self) -> None:
        if self.method not in (None, *METHODS):
            raise UsageError(f"there is no method {self.method}; there are {', '.join(METHODS)}")
        if self.method == "network" and self.cascade_options:
            raise UsageError(f"--{self.cascade_options[0]} is an option of the cascade")
        if self.seed < 0 or (self.turns is not None and self.turns < 1):
            raise UsageError("the seed counts from 0, and turns from 1")
        self.recipe()

    @property
    def cascade_options(self) -> list[str]:
        return [name for name in CASCADE_OPTIONS if getattr(self, name) is not None]

    def recipe(self) -> Recipe:
        return Recipe(
            window=self.window,
            mirror=self.mirror is not False,
            copies=self.copies,
            jitter=self.jitter or 1.0,
            rounds=self.rounds,
            trees=self.trees,
            seed=self.seed,
            turns=self.turns,
        )


def train(
    pictures: Pictures,
    choices: Choices,
    backgrounds: Sequence[Source] = (),
    mistakes: Pictures | None = None,
    unlabelled: Sequence[Source] = (),
) -> Model:
    """A calibrated detector, whose history says what was chosen and how it fared."""
    if pictures.crops and choices.method == "network":
        raise UsageError("the network learns from photos with boxes, and these are crops")
    labels = choose_labels(pictures, choices.labels)
    data = gather(pictures, labels, backgrounds, choices.skip_bad, choices.seed)
    if mistakes:
        data = replace(data, mistakes=gather_mistakes(mistakes, labels, choices.skip_bad))
    if unlabelled:
        data = _with_unlabelled(data, pictures, unlabelled, choices)
    model = learn(data, choices)
    _report(model)
    return model


def learn(data: TrainingSet, choices: Choices) -> Model:
    """By the method that was asked for, or that suits the data."""
    learner = CascadeLearner(data, choices.recipe(), choices.colour)
    if choices.method == "cascade" or len(data.crops) or choices.cascade_options:
        return _cascade(learner, {})
    from texkit.models.network.filtering import BLOCKS

    try:
        bank = learned_bank(choices.weights, BLOCKS)
    except NoWeights as error:
        if choices.method == "network":
            raise
        log.warning("training the cascade, since there are %s", error)
        return _cascade(learner, {})
    if choices.method == "network":
        return _network(data, choices, bank, lambda validation: True)
    contest = Contest(learner)
    if contest.cascade_is_flawless():
        log.info("chose the cascade: it scans faster, and makes next to no mistakes here")
        return _cascade(learner, contest.fits)
    network = _network(data, choices, bank, contest.network_leads)
    if contest.cascade_keeps_up:
        log.info("chose the cascade: it scans faster, and is as accurate as the network here")
        return _cascade(learner, contest.fits)
    log.info("chose the network, as the held-out photos do not show the cascade to be as accurate")
    return network


def _with_unlabelled(
    data: TrainingSet, labelled: Pictures, sources: Sequence[Source], choices: Choices
) -> TrainingSet:
    sources = others_than(labelled, sources)
    sample = np.sort(np.random.default_rng(choices.seed).permutation(len(sources))[:UNLABELLED])
    photos = read_photos([(sources[k], []) for k in sample], data.labels, choices.skip_bad)[0]
    log.info("training a first model, to label the other photos")
    more = self_labelled(learn(data, choices), data, photos)
    return replace(data, photos=data.photos + more, self_labelled=len(more))


def _network(
    data: TrainingSet,
    choices: Choices,
    bank: ResNet,
    is_worth_finishing: Callable[[Validation], bool],
) -> Model:
    from texkit.models.network.training import train

    validations = []

    def judge(first: Model) -> bool:
        validations.append(validate(first, data.held_out))
        return is_worth_finishing(validations[0])

    photos = data.photos + (as_background(data.mistakes) if data.mistakes else [])
    model = train(
        photos,
        data.labels,
        bank,
        judge,
        mirror=choices.mirror,
        turns=choices.turns,
        seed=choices.seed,
    )
    outcomes = validations[0].outcomes
    calibration = calibrate(outcomes, NETWORK_PRIOR)
    forecasts = _forecasts(outcomes, calibration.thresholds, data)
    return _finished(
        replace(model, calibration=calibration), model.history[0]["settings"], forecasts
    )


def _cascade(learner: CascadeLearner, done: dict[int, Fit]) -> Model:
    data, fits, members = learner.data, [], []
    for number, label in enumerate(data.labels):
        fit = done[number] if number in done and done[number].final else learner.fit(number)
        assert fit.final
        cascades.describe(label, fit.final)
        fits.append(fit)
        members.append(fit.final)
    model, settings = learner.combined(members), [m.history[0]["settings"] for m in members]
    facts = (
        settings[0]
        if len(members) == 1
        else {"classes": dict(zip(data.labels, settings, strict=True))}
    )
    if len(data.crops):  # there are no whole photos of the object, so its own trial must do
        (fit,), calibration = fits, learner.calibrate(fits[0])
        forecast = Forecast.of(fit.trial.real, 0, calibration.thresholds[0], int(data.counts[0]))
        forecasts = [replace(forecast, photos=round(fit.trial.photos, 2), ap=None)]
    else:
        outcomes = validate(learner.combined([fit.first for fit in fits]), data.held_out).outcomes
        calibration = calibrate(outcomes, cascades.prior(int(np.median(data.counts))))
        forecasts = _forecasts(outcomes, calibration.thresholds, data)
    return _finished(
        replace(model, calibration=calibration), {"method": "cascade"} | facts, forecasts
    )


def _forecasts(
    outcomes: Outcomes, thresholds: Sequence[float], data: TrainingSet
) -> list[Forecast]:
    classes = enumerate(zip(thresholds, data.counts.tolist(), strict=True))
    return [Forecast.of(outcomes, number, *own) for number, own in classes]


def _finished(model: Model, settings: dict[str, Any], forecasts: list[Forecast]) -> Model:
    held_out = {
        label or "object": asdict(f) for label, f in zip(model.labels, forecasts, strict=True)
    }
    return replace(
        model, history=[{"tool": "tk-train", "settings": settings | {"held_out": held_out}}]
    )


def _report(model: Model) -> None:
    forecasts = {k: Forecast(**v) for k, v in model.history[-1]["settings"]["held_out"].items()}
    if any(forecast.objects for forecast in forecasts.values()):
        log.info("on held-out data, with ranges of 90%:")
    for label, forecast in forecasts.items():
        log.info("%s: %s", label, forecast)
    for label, forecast in forecasts.items():
        if forecast.warning:
            log.warning("%s %s", label, forecast.warning)
