"""Training a detector: which method, its thresholds, and what to expect of it."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from os import PathLike
from typing import Any

import numpy as np

from texkit.base.errors import UsageError
from texkit.base.progress import log
from texkit.base.types import Size
from texkit.io.sources import Source
from texkit.io.weights import NoWeights
from texkit.metrics.calibration import calibrate
from texkit.metrics.forecast import Forecast
from texkit.metrics.matching import Outcomes
from texkit.models.cascade import learner as cascades
from texkit.models.cascade.learner import CascadeLearner, Fit
from texkit.models.cascade.recipe import Recipe
from texkit.models.labelled import TrainingSet
from texkit.models.validation import Validation, validate
from texkit.scanning.model import Model
from texkit.workflows.gathering import Pictures, choose_labels, gather, gather_mistakes

METHODS = ("cascade", "network")
CASCADE_OPTIONS = ("window", "colour", "copies", "jitter", "rounds", "trees")
# A cascade that reaches these on the held-out photos leaves a network nothing to gain.
FLAWLESS_AP, FLAWLESS_STRICT_AP, FLAWLESS_FROM = 0.97, 0.6, 6
COMPARED_FROM = 20  # held-out objects; on fewer, a cascade's lead is more likely luck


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
        data = replace(data, mistakes=gather_mistakes(mistakes, choices.skip_bad))
    model = learn(data, choices)
    _report(model)
    return model


def learn(data: TrainingSet, choices: Choices) -> Model:
    learner = CascadeLearner(data, choices.recipe(), choices.colour)
    if choices.method == "cascade" or len(data.crops) or choices.cascade_options:
        return _cascade(learner, {})
    try:
        network = _network_trainer(data, choices)
    except NoWeights as error:
        if choices.method == "network":
            raise
        log.warning("training the cascade, since there are %s", error)
        return _cascade(learner, {})
    if choices.method == "network":
        return network(lambda validation: True)
    return _Contest(learner).winner(network)


NetworkTrainer = Callable[[Callable[[Validation], bool]], Model]


def _network_trainer(data: TrainingSet, choices: Choices) -> NetworkTrainer:
    """A function that trains the network. Its argument says whether the first fit is worth more."""
    raise NoWeights("no network yet")


class _Contest:
    """The cascade scans much faster, so it is chosen wherever it is as accurate as the network.

    Its classes are tried one at a time, the commonest first, and only while it keeps up.
    """

    def __init__(self, learner: CascadeLearner) -> None:
        self.learner, self.data = learner, learner.data
        held = [np.zeros(0, int), *(photo.objects.classes for photo in self.data.held_out)]
        self.held = np.bincount(np.concatenate(held), minlength=len(self.data.labels))
        self.order = np.argsort(-self.held, kind="stable").tolist()
        self.fits: dict[int, Fit] = {}
        self.validations: dict[int, Validation] = {}
        self.cascade_leads = False

    def winner(self, network: NetworkTrainer) -> Model:
        if self.held.min() >= FLAWLESS_FROM and all(map(self._is_flawless, self.order)):
            log.info("chose the cascade: it scans faster, and makes next to no mistakes here")
            return _cascade(self.learner, self.fits)
        model = network(self._network_leads)
        if self.cascade_leads:
            log.info("chose the cascade: it scans faster, and is as accurate as the network here")
            return _cascade(self.learner, self.fits)
        log.info("chose the network, as the held-out photos do not show the cascade to be as good")
        return model

    def _try(self, number: int) -> Validation:
        def judge(first: Model) -> bool:
            photos = [photo.of_class(number) for photo in self.data.held_out]
            self.validations[number] = validate(first, photos)
            return self._is_flawless(number)

        if number not in self.validations:
            self.fits[number] = self.learner.fit(number, judge)
        return self.validations[number]

    def _is_flawless(self, number: int) -> bool:
        own = self._try(number)
        return bool(own.ap[0] >= FLAWLESS_AP and own.strict_ap[0] >= FLAWLESS_STRICT_AP)

    def _network_leads(self, network: Validation) -> bool:
        if self.held.sum() < COMPARED_FROM or not self.held.all():
            return True
        leads = np.zeros(2)
        for number in self.order:
            cascade = self._try(number)
            leads += (
                cascade.ap[0] - network.ap[number],
                cascade.strict_ap[0] - network.strict_ap[number],
            )
            if leads.min() < 0:
                return True
        self.cascade_leads = True
        return False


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
