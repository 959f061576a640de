"""Training the cascade: vary the objects, fit, find the mistakes, and fit again."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from texkit.base.blas import one_thread
from texkit.base.parallel import imap
from texkit.base.progress import track
from texkit.base.types import Array
from texkit.features.palette import learn_palette
from texkit.learn import svm
from texkit.learn.boosting import boost
from texkit.models.cascade import augment, bootstrap, recipe, symmetry, trees
from texkit.models.cascade.examples import Examples
from texkit.models.cascade.model import Cascade
from texkit.models.cascade.recipe import Recipe
from texkit.models.cascade.regression import MIRRORED, fit_regression
from texkit.models.cascade.scenes import Scene
from texkit.models.cascade.settings import StageThresholds
from texkit.models.cascade.validation import Trial, try_on
from texkit.models.cascade.window import Features

COST = 8.0  # of the SVMs, summed over the examples; it grows once there are over 500 objects
GAIN = 0.015  # of a unit of oriented energy, against a code
PASSES = 10
WIDER = 2.2  # the regression learns from errors this much larger than the jitter
SEARCHED = 6000  # pixels of levels, for each negative that is wanted
MOST_NEGATIVES = {False: 13_000, True: 6000}  # a round, in grey and in colour: they fill memory
BATCH = 256
OPEN = StageThresholds(-2.5, -2.5)  # which pass every window that could matter


class Batch(NamedTuple):
    """Of patches."""

    features: Features
    ranklets: Array  # (n, ranklets) bins, if there are to be trees


@one_thread()
def train(
    examples: Examples,
    choices: Recipe,
    judge: Callable[[Cascade, Trial], bool],
    mistakes: Examples | None = None,
) -> Cascade:
    """A cascade without a threshold, whose history says what was chosen.

    `judge` gets the model that was fitted without the held-out examples, and how it fared on them.
    If it says so, training goes on to learn from those too. `mistakes` are known false positives.
    """
    trainer = _Trainer(examples, choices.resolved(examples), optional_trees=choices.trees is None)
    for _ in track(trainer.fit_first(mistakes), "training a cascade", trainer.rounds + 1):
        pass
    trial = trainer.try_on_held_out()
    if judge(trainer.model, trial):
        trainer.fit_all()
    facts = {"colour": examples.colour, "objects": len(examples)}
    history = [{"tool": "tk-train", "settings": asdict(trainer.choices) | facts}]
    return replace(trainer.model, history=history)


class _Trainer:
    def __init__(self, examples: Examples, choices: Recipe, optional_trees: bool) -> None:
        assert choices.window and choices.copies and choices.rounds
        self.rounds = choices.rounds
        self.examples, self.choices, self.copies = examples, choices, choices.copies
        self.rng = np.random.default_rng(choices.seed)
        self.fit, self.held = examples.part(held_out=False), examples.part(held_out=True)
        self.window = recipe.choose_window(examples, choices.window)
        self.aspects = recipe.choose_aspects(examples)
        self.count = int(6 * (self.copies * len(examples)) ** 0.75) + 200  # negatives a round
        self.count = min(self.count, MOST_NEGATIVES[examples.colour])
        self.optional_trees = optional_trees
        self.turns = choices.turns or self._count_turns()
        self.choices = replace(choices, turns=self.turns)
        if examples.colour:
            self._learn_colours()
        self.specs = trees.random_ranklets(self.window.patch, self.rng)
        self.positives: list[Batch] = []
        self.easy: list[Batch] = []  # negatives for the dense stage
        self.hard: list[Batch] = []  # and for the later ones

    def fit_first(self, mistakes: Examples | None) -> Iterator[None]:
        """Fit without the held-out examples. Yields after each round."""
        self.positives = self._describe(self._vary(self.fit, self.copies * len(self.fit))[0])
        count = self.count // 3
        pieces = self.fit.cut(self.window, augment.parts(count, self.rng))
        self.easy = self._describe(np.concatenate([self._random(self.count, self.rng), pieces]))
        self.hard = list(self.easy)
        if mistakes:
            count = max(min(40 * len(mistakes), self.count), len(mistakes))
            known = self._describe(self._vary(mistakes, count)[0])
            self.easy, self.hard = self.easy + known, self.hard + known
        min_size, size_prior = recipe.choose_sizes(self.examples, self.window)
        self.model = Cascade(
            frame=self.window,
            aspects=self.aspects,
            min_size=min_size,
            size_prior=size_prior,
            clip=recipe.stays_inside(self.examples),
            mirror=self.choices.mirror,
            rotate=recipe.choose_rotation(self.examples),
            dense=self.window.blank(dense=True),
            stage_thresholds=OPEN,
            fine=self.window.blank(),
            regression=np.empty(0),
        )
        self._refit(regress_on=self.fit, rough=True)
        if not self.choices.mirror:
            self._refuse_mirror_images()
        yield
        for number in range(self.rounds):
            self._mine(self.fit.scenes, first=number == 0)
            self._refit(with_trees=number == self.rounds - 1)
            yield

    def fit_all(self) -> None:
        """One more round, which learns from the held-out examples too."""
        self.positives += self._describe(self._vary(self.held, self.copies * len(self.held))[0])
        self._mine(self.examples.scenes)
        self._refit(with_trees=True, regress_on=self.examples)

    def try_on_held_out(self) -> Trial:
        """Unasked-for trees go if the held-out examples fare worse with them."""
        trial = try_on(self.model, self.held)
        if self.optional_trees and self.model.trees:
            simpler = replace(self.model, trees=None)
            if (without := try_on(simpler, self.held)).best_f1 > trial.best_f1 + 0.02:
                self.model, trial = simpler, without
                self.choices = replace(self.choices, trees=0)
        return trial

    def _count_turns(self) -> int:
        # Signs and text have an upright, however faint.
        if not self.choices.mirror or len(self.examples) not in symmetry.OBJECTS:
            return 1
        rng = np.random.default_rng(self.choices.seed)  # its own, so --turns changes nothing else
        return symmetry.count_turns(self.examples, self.window, self._random(500, rng), rng)

    def _learn_colours(self) -> None:
        self.window = replace(self.window, palette=np.zeros(0))
        patches = np.concatenate([self._vary(self.fit, 300)[0], self._random(300, self.rng)])
        pixels = np.moveaxis(patches[:, :, 2::6, 2::6], 1, -1).reshape(-1, 3)
        self.window = replace(self.window, palette=learn_palette(self.rng.permutation(pixels)))

    def _vary(self, examples: Examples, count: int, spread: float = 1.0) -> tuple[Array, Array]:
        """Patches of the objects, and the error in the box of each."""
        offsets = augment.jitter(count, spread * self.choices.jitter, self.rng)
        copy, which = np.divmod(np.arange(count), max(len(examples), 1))
        mirrored = ((copy + which) % 2 == 1) & self.choices.mirror
        patches = examples.cut(self.window, offsets, copy // 2 % self.turns * 360 / self.turns)
        patches[mirrored] = patches[mirrored, ..., ::-1]
        offsets[mirrored] *= MIRRORED
        return patches, offsets

    def _random(self, count: int, rng: np.random.Generator) -> Array:
        aspect = self.aspects[len(self.aspects) // 2]
        return bootstrap.random_patches(self.fit.scenes, self.window, aspect, count, rng)

    def _describe(self, patches: Array, ranked: bool = True) -> list[Batch]:
        def describe(job: tuple[int, np.random.Generator]) -> Batch:
            batch = augment.degrade(patches[job[0] : job[0] + BATCH], job[1])
            wanted = ranked and self.choices.trees
            bins = trees.ranklet_bins(batch, self.specs) if wanted else batch[:0]
            return Batch(self.window.features(batch), bins)

        starts = range(0, len(patches), BATCH)
        return list(imap(describe, list(zip(starts, self.rng.spawn(len(starts)), strict=True))))

    def _regression(self, examples: Examples, most: int) -> Callable[[], Array]:
        """A function that fits it, on so many variations at most."""
        patches, errors = self._vary(examples, min(self.copies * len(examples), most), WIDER)
        batches = self._describe(patches, ranked=False)
        values = np.concatenate([batch.features.values for batch in batches])
        return partial(fit_regression, values, errors, len(examples))

    def _refuse_mirror_images(self) -> None:
        """Make negatives of those mirror images that do not simply look like the object."""
        patches = self._vary(self.fit, self.count // 2)[0]
        own, mirrored = (
            self.model.fine(*self.window.features(p)) for p in (patches, patches[..., ::-1])
        )
        if np.median(mirrored) < np.median(own) - 0.4:
            self.hard += self._describe(np.ascontiguousarray(patches[..., ::-1]))

    def _mine(self, scenes: list[Scene], first: bool = False) -> None:
        # A young model errs everywhere, so it needs to be shown less.
        pixels = SEARCHED * self.count / (3 if first else 1)
        chosen = bootstrap.views(self.model, scenes, pixels, self.rng)
        easy, hard = map(self._describe, bootstrap.mine(self.model, chosen, self.count, self.rng))
        self.easy += easy
        self.hard += hard + easy * first

    def _refit(
        self, with_trees: bool = False, regress_on: Examples | None = None, rough: bool = False
    ) -> None:
        """The stages are fitted side by side. A rough regression serves until the last fit."""
        fits: dict[str, Callable[[], Any]] = {}
        if with_trees and self.choices.trees:
            fits["trees"] = partial(self._fit_trees, self.rng.spawn(1)[0])
        fits["fine"] = partial(self._fit_linear, self.window.blank(), self.hard)
        if regress_on is not None:
            fits["regression"] = self._regression(regress_on, 4000 if rough else 10_000)
        fits["dense"] = partial(self._fit_linear, self.window.blank(dense=True), self.easy)
        fitted = dict(zip(fits, imap(operator.call, list(fits.values())), strict=True))
        model = replace(self.model, stage_thresholds=OPEN, **fitted)
        thresholds = bootstrap.stage_thresholds(model, self.fit.scenes, self.rng)
        self.model = replace(model, stage_thresholds=thresholds)

    def _labels(self, negatives: list[Batch]) -> Array:
        """(n,): True for the positives, which come first."""
        counts = [sum(len(b.features.codes) for b in own) for own in (self.positives, negatives)]
        return np.repeat([True, False], counts)

    def _fit_trees(self, rng: np.random.Generator) -> trees.RankletTrees:
        bins = np.concatenate([batch.ranklets for batch in self.positives + self.hard])
        boosted = boost(bins, self._labels(self.hard), self.choices.trees or 0, rng)
        return trees.RankletTrees(self.specs, boosted)

    def _fit_linear(self, blank: svm.Linear, negatives: list[Batch]) -> svm.Linear:
        features, labels = [b.features for b in self.positives + negatives], self._labels(negatives)
        codes = np.concatenate([own.codes[:, : len(blank.starts)] for own in features])
        values = np.concatenate([own.values[:, : len(blank.weights)] for own in features])
        cost = COST * max(len(self.examples) / 500, 1) ** 0.3 / len(labels)
        costs = np.where(labels, 0.5 * (~labels).sum() / labels.sum(), 1) * cost
        return svm.fit(blank, codes, values, labels, costs, GAIN, PASSES, self.choices.seed)
