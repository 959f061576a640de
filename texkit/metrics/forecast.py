"""What to expect of a class on new photos, with ranges that reflect how few were held out."""

from dataclasses import dataclass

from texkit.metrics.matching import Outcomes

Z = 1.645  # for a range of 90%
ALIKE = 0.1  # the correlation that is assumed between the outcomes on one photo
FEW = 10  # examples, under which a class is unlikely to be learned well
UNLEARNED = 0.2  # an AP


@dataclass(frozen=True)
class Forecast:
    """Of one class, at its threshold."""

    examples: int  # in all, held out or not
    threshold: float
    objects: int  # held out
    found: int
    false: int
    photos: float  # that the false boxes were on
    ap: float | None  # unknown for crops, as nothing says how much background goes with each

    @classmethod
    def of(cls, outcomes: Outcomes, number: int, threshold: float, examples: int) -> "Forecast":
        objects = int(outcomes.objects[:, number].sum())
        accepted = outcomes.hits[(outcomes.classes == number) & (outcomes.scores >= threshold)]
        found, false = int(accepted.sum()), int((~accepted).sum())
        ap = round(outcomes.curve(number).average_precision(), 3) if objects else None
        return cls(examples, threshold, objects, found, false, len(outcomes.objects), ap)

    def __str__(self) -> str:
        parts, accepted = [], self.found + self.false
        if self.ap is not None:
            low, high = self._range(self.ap, self.objects)
            parts.append(f"AP {self.ap:.2f} ({low:.2f} to {high:.2f})")
            parts += [f"precision {self._share(self.found, accepted)}"] if accepted else []
        if self.objects:
            parts.append(f"recall {self._share(self.found, self.objects)}")
        if self.ap is None and self.photos:
            parts.append(f"{self.false / self.photos:.2g} false boxes a photo")
        figures = ", ".join(parts) + (
            "" if self.objects else ", " * bool(parts) + "none to judge by"
        )
        return f"threshold {self.threshold:.2f}; {figures}"

    @property
    def warning(self) -> str | None:
        if self.examples < FEW:
            return f"has too few examples ({self.examples}) to rely on; label {FEW} or more"
        poor = self.ap < UNLEARNED if self.ap is not None else self.found < UNLEARNED * self.objects
        return "was not learned; check its boxes, or label more" if poor else None

    def _share(self, part: int, whole: int) -> str:
        low, high = self._range(part / whole, whole)
        return f"{part / whole:.0%} ({part} of {whole}; {low:.0%} to {high:.0%})"

    def _range(self, share: float, count: int) -> tuple[float, float]:
        """Wilson's interval. Boxes that share a photo count for less than as many photos would."""
        together = max(count / max(self.photos, 1), 1) if self.ap is not None else 1
        n = count / (1 + ALIKE * (together - 1))
        centre = share + Z**2 / (2 * n)
        reach = Z * (share * (1 - share) / n + Z**2 / (4 * n**2)) ** 0.5
        return max((centre - reach) / (1 + Z**2 / n), 0), (centre + reach) / (1 + Z**2 / n)
