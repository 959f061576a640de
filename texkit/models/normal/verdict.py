"""How odd an image may be, given how odd good images were to fits that had not seen them."""

import math
from dataclasses import dataclass

import numpy as np

from texkit.base.types import Array
from texkit.metrics.miss_rate import threshold_for

# An image's oddness is a maximum over its places, so its tail is close to exponential (Gumbel).
DEVIATION = 0.767  # the median absolute deviation of a Gumbel distribution, in its scale
USUAL_TAIL = 0.5  # of the median. A few images can agree by chance, so this has a say too...
PRIOR = 10  # ...as of so many images
FALSE_SUSPICION = 0.02  # the chance that such a tail gives a suspect among good images
MOST_SUSPECTS = 0.2  # their share of the images
LEAST_LIMIT = 0.1


@dataclass
class Verdict:
    held_out: Array  # (n,): the oddness of each training image, suspects too
    miss_rate: float
    area: float  # of the largest of them
    tail: float  # the scale of the exponential tail
    suspicious: float  # the oddness beyond which a training image is taken for defective

    @classmethod
    def fit(cls, held_out: Array, miss_rate: float, area: float) -> "Verdict":
        median = float(np.median(held_out))
        own = float(np.median(abs(held_out - median))) / DEVIATION
        tail = own + max(USUAL_TAIL * median - own, 0) * PRIOR / (PRIOR + len(held_out))
        suspicious = median + tail * math.log(len(held_out) / FALSE_SUSPICION)
        most = np.sort(held_out)[-1 - int(MOST_SUSPECTS * len(held_out))]
        return cls(held_out, miss_rate, area, tail, max(suspicious, float(most)))

    @property
    def suspects(self) -> Array:
        """Their numbers, the oddest first."""
        order = np.argsort(-self.held_out, kind="stable")
        return order[self.held_out[order] > self.suspicious]

    def limit(self, area: float) -> float:
        """The oddness up to which an image of this area is accepted."""
        # Suspects count as misses, so the promise holds if they are good. But they never set it.
        limit = -threshold_for(-self.held_out, self.miss_rate)
        limit = min(limit, self.held_out[self.held_out <= self.suspicious].max())
        # Beyond what the images can vouch for, the tail is followed: to a miss rate that is too
        # small for their number, and to an area with more room for odd places than they had.
        rarer = max(1 / (self.miss_rate * (len(self.held_out) + 1)), 1)
        larger = max(area / self.area, 1)
        return max(float(limit) + self.tail * math.log(rarer * larger), LEAST_LIMIT)

    def is_sound(self) -> bool:
        trusted = self.held_out.ndim == 1 and (self.held_out <= self.suspicious).any()
        return bool(trusted and 0 < self.miss_rate < 1 and self.area > 0 and self.tail >= 0)
