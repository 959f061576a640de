"""The one rule that turns deep pixels (wide integers, signed values, floats) into bytes.

A byte is (value - black) / step. Black is 0 and the step is that of the camera's depth, unless an
offset would cost the picture its detail. Steps are powers of 2, so that frames with different
contents get the same scale, and noise is never stretched to fit.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from texkit.base.types import Array

BLOCK = 3  # pixels a side: a defect of the sensor is smaller, and an object is not
BLOCKS = 128**2  # that are measured, at most
STRAYS = 0.001  # the share of the pixels, at either end, that may be hot or dead
SATURATED = (1, 1023, 4095, 16383)  # a sensor's white, and so no code for missing data
OVERSHOOT = 1.25  # floats up to this are meant to run from 0 to 1
UNDERSHOOT = 0.1  # of the brightest value: how far noise may reach below a black of 0


@dataclass(frozen=True)
class Levels:
    """Where the values of a picture lie, without its stray pixels and its missing data."""

    low: float
    median: float
    high: float
    unit: float  # one grey level, if the values were 8 bits deep: 1, or 1/255
    spacing: float  # of the values that occur, in units; 0 if they are not whole numbers of units
    blank: bool  # nothing but noise

    def joined(self, later: "Levels") -> "Levels":
        """The levels of two frames of one camera."""
        if self.blank != later.blank:
            return later if self.blank else self
        return Levels(
            low=min(self.low, later.low),
            median=self.median,
            high=max(self.high, later.high),
            unit=max(self.unit, later.unit),
            spacing=min(self.spacing, later.spacing),
            blank=self.blank,
        )

    def scale(self) -> tuple[float, float]:
        """The value that becomes black, and the values to a grey level."""
        step, span = self._step_of_depth(), self.high - self.low
        signed = self.low < -UNDERSHOOT * self.high
        flattened = span < 64 * step  # as by an offset: the next finer depth would hold it
        if not self.blank and (signed or flattened):
            step = max(self.unit * _step_for(span / self.unit), self._finest_step())
        if not signed and (self.high < 256 * step or self.blank or not flattened):
            return 0, step
        # Mid-grey goes to the median, which a passing object hardly moves, if all the rest fits.
        return min(max(self.median - 128 * step, self.high - 255 * step), self.low), step

    def _step_of_depth(self) -> float:
        """That of floats from 0 to 1; or of 8, 10, 12, ... bits, whichever is the first to fit."""
        if self.unit < 1:
            return self.unit
        extra_bits = max(int(max(self.high, -self.low)).bit_length() - 8, 0)
        return max(2.0 ** (extra_bits + extra_bits % 2), self._finest_step())

    def _finest_step(self) -> float:
        """Values that are all multiples of 16 come from a wide range, however dim this frame is."""
        return self.unit * 2.0 ** math.floor(math.log2(self.spacing)) if self.spacing else 0


def measure(values: Array) -> Levels:
    """The levels of an (h, w) or (h, w, channels) picture."""
    blocks = _sample(values)
    sample = np.sort(blocks[np.isfinite(blocks)])
    if not len(sample):
        return Levels(0, 0, 0, unit=1, spacing=1, blank=True)
    sample = _without_missing(sample)
    blocks = blocks[((blocks >= sample[0]) & (blocks <= sample[-1])).all(1)]
    usual = _without_strays(sample)
    # A small object is as rare as strays are, but it fills a block.
    low = float(blocks.max(1).min(initial=usual[0]))
    high = float(blocks.min(1).max(initial=usual[1]))
    has_object = (low, high) != usual
    blank = low == high or (not has_object and _is_noise(blocks.clip(low, high)))

    is_float = values.dtype.kind == "f"
    unit = 1 / 255 if is_float and max(high, -low) <= OVERSHOOT else 1
    spacing = _spacing(np.unique(sample[(sample >= low) & (sample <= high)]) / unit)
    median = float(sample[len(sample) // 2])
    return Levels(low, median, high, unit, spacing if is_float else max(spacing, 1), blank)


def to_bytes(values: Array, levels: Levels) -> Array:
    """Values beyond the scale become black or white, and NaN black."""
    black, step = levels.scale()
    rounding = min(step, levels.unit) / 2
    exact = np.result_type(values.dtype, np.float32)
    with np.errstate(over="ignore", invalid="ignore"):
        grey = np.subtract(values, black - rounding, dtype=exact)
        grey /= step
    return np.fmin(np.fmax(grey, 0, out=grey), 255, out=grey).astype(np.uint8)


def _sample(values: Array) -> Array:
    """Blocks from all over the picture, a row of values for each block and channel."""
    height, width = values.shape[:2]
    shape = min(BLOCK, height), min(BLOCK, width)
    stride = max(math.ceil(math.sqrt(height * width / BLOCKS)), BLOCK)
    blocks = sliding_window_view(values, shape, axis=(0, 1))[::stride, ::stride]
    with np.errstate(invalid="ignore"):
        return blocks.reshape(-1, shape[0] * shape[1]).astype(np.float64)


def _without_missing(sample: Array) -> Array:
    """Drop the code for missing data from sorted values: one value, far from all the others."""
    inner = sample[(sample > sample[0]) & (sample < sample[-1])]
    low, high = _without_strays(inner) if len(inner) else (0, 0)
    if low == high:  # a drawing in two or three tones
        return sample
    if low - sample[0] > high - low:
        sample = sample[sample > sample[0]]
    if sample[-1] - high > (high - low) / 2 and sample[-1] not in SATURATED:
        sample = sample[sample < sample[-1]]
    return sample


def _without_strays(sample: Array) -> tuple[float, float]:
    """The lowest and the highest of sorted values, hot and dead pixels aside."""
    strays = math.ceil(STRAYS * len(sample)) if len(sample) > BLOCK**2 else 0
    return float(sample[strays]), float(sample[-1 - strays])


def _is_noise(blocks: Array) -> bool:
    """Whether neighbours are unrelated. The mean of a block then has a third of their spread."""
    return bool(blocks.size and blocks.mean(1).std() < blocks.std() / 2)


def _spacing(distinct: Array) -> float:
    """The greatest common divisor of the gaps between values, or 0 if they are not whole."""
    whole = np.rint(distinct)
    if whole[-1] - whole[0] > 2**53 or abs(distinct - whole).max() > 1e-4:
        return 0
    few = len(distinct) < 8  # their gaps say nothing of the camera
    return 1 if few else max(float(np.gcd.reduce(np.diff(whole).astype(np.int64))), 1)


def _step_for(span: float) -> float:
    """The least power of 2 at which 256 grey levels hold so wide a span of values."""
    return 2.0 ** (math.floor(math.log2(span / 256)) + 1)
