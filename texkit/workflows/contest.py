"""Choosing between the cascade and the network, on the held-out photos."""

import numpy as np

from texkit.models.cascade.learner import CascadeLearner, Fit
from texkit.models.validation import Validation, validate
from texkit.scanning.model import Model

# A cascade that reaches these on the held-out photos leaves a network nothing to gain.
FLAWLESS_AP, FLAWLESS_STRICT_AP, FLAWLESS_FROM = 0.97, 0.6, 6
COMPARED_FROM = 20  # held-out objects; on fewer, a cascade's lead is more likely luck


class Contest:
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
        self.cascade_keeps_up = False

    def cascade_is_flawless(self) -> bool:
        """Then the network need not be trained at all."""
        return self.held.min() >= FLAWLESS_FROM and all(map(self._is_flawless, self.order))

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

    def network_leads(self, network: Validation) -> bool:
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
        self.cascade_keeps_up = True
        return False
