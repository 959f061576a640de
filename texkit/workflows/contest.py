"""Choosing between the cascade and the network, on the held-out photos."""

from functools import cached_property

import numpy as np

from texkit.models.cascade.learner import CascadeLearner, Fit
from texkit.models.validation import Validation, validate
from texkit.scanning.model import Model

# A few photos measure AP only roughly, and the two mistakes are not alike: where the cascade does
# not suit the objects it is far behind, and where it does the network is hardly worse. So the
# cascade must be good in itself, as well as level.
GOOD_AP, COMPARED_FROM = 0.9, 20  # held-out objects
# One that reaches these leaves a network nothing to gain.
FLAWLESS_AP, FLAWLESS_STRICT_AP, FLAWLESS_FROM = 0.97, 0.6, 6  # held-out objects of each class


class Contest:
    """The cascade scans much faster, so it is chosen wherever it is as accurate as the network.

    Its classes are tried one at a time, the commonest first, and only while they are good.
    """

    def __init__(self, learner: CascadeLearner) -> None:
        self.learner, self.data = learner, learner.data
        held = [np.zeros(0, int), *(photo.objects.classes for photo in self.data.held_out)]
        self.held = np.bincount(np.concatenate(held), minlength=len(self.data.labels))
        self.fits: dict[int, Fit] = {}
        self.cascade_keeps_up = False

    def cascade_is_flawless(self) -> bool:
        """Then the network need not be trained at all."""
        return self.held.min() >= FLAWLESS_FROM and _is_flawless(self._cascade)

    def network_leads(self, network: Validation) -> bool:
        if self.held.sum() >= COMPARED_FROM and self.held.all() and (cascade := self._cascade):
            self.cascade_keeps_up = bool(
                cascade.ap.mean() >= network.ap.mean()
                and cascade.strict_ap.mean() >= network.strict_ap.mean()
            )
        return not self.cascade_keeps_up

    @cached_property
    def _cascade(self) -> Validation | None:
        """Of all its classes together, where an object gets one label; None if it is not good."""
        if not all(map(self._is_good, np.argsort(-self.held, kind="stable").tolist())):
            return None
        firsts = [self.fits[number].first for number in range(len(self.held))]
        together = validate(self.learner.combined(firsts), self.data.held_out)
        return together if together.ap.min() >= GOOD_AP else None

    def _is_good(self, number: int) -> bool:
        """Fit one class. Only a flawless one is finished at once, as it is likely to be used."""
        validations = []

        def judge(first: Model) -> bool:
            validations.append(validate(first, [p.of_class(number) for p in self.data.held_out]))
            return _is_flawless(validations[0])

        self.fits[number] = self.learner.fit(number, judge)
        return bool(validations[0].ap[0] >= GOOD_AP)


def _is_flawless(validation: Validation | None) -> bool:
    if validation is None:
        return False
    return validation.ap.min() >= FLAWLESS_AP and validation.strict_ap.min() >= FLAWLESS_STRICT_AP
