"""Training a cascade for each class of a training set."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from texkit.base.progress import log
from texkit.metrics.calibration import Calibration, Prior, calibrate
from texkit.models.cascade.examples import Examples
from texkit.models.cascade.gathering import colour_helps, gather, gather_mistakes
from texkit.models.cascade.model import Cascade
from texkit.models.cascade.recipe import Recipe
from texkit.models.cascade.several import Cascades
from texkit.models.cascade.training import train
from texkit.models.cascade.validation import Trial
from texkit.models.labelled import TrainingSet
from texkit.scanning.model import Model


class Fit(NamedTuple):
    """Of one class."""

    first: Cascade  # without the held-out examples
    trial: Trial  # of that one, on them
    final: Cascade | None  # with them, unless the judge turned the first one down


def prior(examples: int) -> Prior:
    """The fewer examples a template has seen, the less a new object resembles them."""
    return Prior(hit=0.8 - 0.75 / examples, false=-0.1 - 0.3 / examples)


@dataclass
class CascadeLearner:
    data: TrainingSet
    recipe: Recipe
    colour: bool | None = None  # None leaves it to the data

    def fit(self, number: int, judge: Callable[[Cascade], bool] = lambda first: True) -> Fit:
        """The class with this number. `judge` says whether the first fit is worth finishing."""
        colour = colour_helps(self.data) if self.colour is None else self.colour
        examples = gather(self.data, number, colour, self.recipe.seed)
        mistakes = (
            gather_mistakes(self.data.mistakes, number, colour) if self.data.mistakes else None
        )
        fit = _fit(examples, self.recipe, judge, mistakes)
        if not (colour and fit.final):
            return fit
        # A template that leans on colour errs wildly on a grey photo, so it gets a grey twin.
        recipe = self.recipe.lighter(fit.final.history[0]["settings"])
        grey = _fit(examples.in_grey(), recipe, lambda first: True, mistakes and mistakes.in_grey())
        assert grey.final
        shift = self.calibrate(fit).thresholds[0] - self.calibrate(grey).thresholds[0]
        twin = replace(grey.final, score_shift=round(shift, 2))
        return fit._replace(final=replace(fit.final, grey=twin))

    def calibrate(self, fit: Fit) -> Calibration:
        assert fit.final
        examples = fit.final.history[0]["settings"]["objects"]
        return calibrate(
            fit.trial.outcomes, prior(examples), fit.trial.false_weight, fit.trial.photos
        )

    def combined(self, members: list[Cascade]) -> Model:
        """One model of the cascades of all the classes."""
        labels = self.data.labels
        if len(members) == 1:
            return replace(members[0], labels=labels)
        return Cascades(members=tuple(members), labels=labels)


def _fit(
    examples: Examples, recipe: Recipe, judge: Callable[[Cascade], bool], mistakes: Examples | None
) -> Fit:
    seen: dict[str, Any] = {}

    def note(first: Cascade, trial: Trial) -> bool:
        seen.update(first=first, trial=trial, finished=judge(first))
        return seen["finished"]

    final = train(examples, recipe, note, mistakes)
    return Fit(seen["first"], seen["trial"], final if seen["finished"] else None)


def describe(label: str, model: Cascade) -> None:
    """Say what was chosen."""
    settings = model.history[0]["settings"]
    count, turns = settings["objects"], settings["turns"]
    log.info(
        "%s%d object%s, %d variations of each, in a window of %dx%d, in %s%s",
        f"{label}: " if label else "", count, "s" * (count > 1), settings["copies"],
        *model.frame.patch, "colour" if model.colour else "grey",
        f"; they have no upright, so each is learned in {turns} turns" if turns > 1 else "",
    )  # fmt: skip
