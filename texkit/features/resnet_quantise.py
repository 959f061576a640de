"""ResNet-18's weights as whole numbers.

Responses are bytes and weights have seven bits, which is three times as fast as floating point.
With an eighth bit, the 16-bit sums of processors that lack VNNI would overflow.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from texkit.base.types import Array

BLOCKS = tuple(f"layer{stage}.{block}" for stage in (1, 2, 3, 4) for block in (0, 1))
MEAN = 255 * np.array([0.485, 0.456, 0.406])  # of ImageNet's pixels
DEVIATION = 255 * np.array([0.229, 0.224, 0.225])
GREY = 114  # the byte that an image is padded with
LARGEST_WEIGHT = 63
HEADROOM = 6.0  # standard deviations between a channel's mean and the largest byte
SIGNED_STEP = 2.0  # a response that may be negative spreads its bytes over twice the range


class Convolution(NamedTuple):
    """Its output, in bytes, is `gain * (weights * input + bias)`, rounded."""

    weights: Array  # (outputs, inputs, rows, columns) int8
    gain: Array  # (outputs,) float32
    bias: Array  # (outputs,) int32

    @classmethod
    def named(cls, name: str, arrays: Mapping[str, Array]) -> "Convolution":
        return cls(*(arrays[f"{name}.{field}"] for field in cls._fields))


def stage_of(block: str) -> str:
    return block.partition(".")[0]


def array_shapes(blocks: int) -> dict[str, tuple[tuple[int, ...], str]]:
    """The shape and type of each array of a bank with so many blocks."""
    shapes: dict[str, tuple[tuple[int, ...], str]] = {}
    kernels, before = {"conv1": (64, 3, 7, 7)}, 64
    for index, block in enumerate(BLOCKS[:blocks]):
        channels = 64 << index // 2
        kernels[f"{block}.conv1"] = channels, before, 3, 3
        kernels[f"{block}.conv2"] = channels, channels, 3, 3
        if channels > before:
            kernels[f"{block}.downsample.0"] = channels, before, 1, 1
        shapes[f"{stage_of(block)}.unit"], before = ((channels,), "float32"), channels
    for name, shape in kernels.items():
        shapes[f"{name}.weights"] = shape, "int8"
        shapes[f"{name}.gain"], shapes[f"{name}.bias"] = (
            (shape[:1], "float32"),
            (shape[:1], "int32"),
        )
    return shapes


def quantise(weights: Mapping[str, Array], blocks: Sequence[str]) -> dict[str, Array]:
    """Fold each batch norm into its convolution, and give each channel a unit of its own.

    A batch norm states the mean and the deviation of what leaves it, so no images are needed.
    """
    arrays: dict[str, Array] = {}

    def unit(*norms: str) -> Array:
        """Of a channel that carries the sum of these batch norms' outputs."""
        mean = sum(weights[f"{norm}.bias"].clip(0) for norm in norms)
        deviation = np.sqrt(sum(weights[f"{norm}.weight"] ** 2 for norm in norms))
        return np.maximum(mean + HEADROOM * deviation, 1e-3) / 255

    def add(name: str, norm: str, unit_in: Array, unit_out: Array, offset: Any = 0.0) -> None:
        """`offset` is the input, in its own units, that a byte of zero stands for."""
        factor = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
        kernel = weights[f"{name}.weight"] * (factor[:, None] * unit_in)[..., None, None]
        bias = weights[f"{norm}.bias"] - factor * weights[f"{norm}.running_mean"]
        bias = bias + (kernel.sum((2, 3)) * offset).sum(1)
        # The floor keeps the bias of a dead channel within 32 bits.
        step = np.maximum(abs(kernel).max((1, 2, 3)) / LARGEST_WEIGHT, abs(bias) / 2**30 + 1e-20)
        arrays[f"{name}.weights"] = _round_kernels(kernel / step[:, None, None, None])
        arrays[f"{name}.gain"] = (step / unit_out).astype(np.float32)
        arrays[f"{name}.bias"] = np.rint(bias / step).astype(np.int32)

    # A stage's blocks all add to one stream, so they share its units.
    streams = {}
    for stage in sorted({stage_of(block) for block in blocks}):
        first = "bn1" if stage == "layer1" else f"{stage}.0.downsample.1"
        streams[stage] = unit(first, *(f"{b}.bn2" for b in blocks if stage_of(b) == stage))
        arrays[f"{stage}.unit"] = streams[stage].astype(np.float32)

    before = streams["layer1"]
    add("conv1", "bn1", 1 / DEVIATION, before, offset=GREY - MEAN)
    for block in blocks:
        inner, after = unit(f"{block}.bn1"), streams[stage_of(block)]
        add(f"{block}.conv1", f"{block}.bn1", before, inner)
        add(f"{block}.conv2", f"{block}.bn2", inner, after * SIGNED_STEP)
        if f"{block}.downsample.0.weight" in weights:
            add(f"{block}.downsample.0", f"{block}.downsample.1", before, after * SIGNED_STEP)
        before = after
    return arrays


def _round_kernels(kernels: Array) -> Array:
    """Round (outputs, inputs, rows, columns) weights so that each kernel, and each filter, keeps
    its sum. Errors then cancel on smooth input, which halves them (SQuant; Guo et al., 2022)."""
    flat = kernels.reshape(*kernels.shape[:2], -1).astype(np.float32)
    sums = flat.sum(2)
    sums = _round_to(sums, np.rint(sums.sum(1)))
    return (
        _round_to(flat, sums)
        .clip(-LARGEST_WEIGHT, LARGEST_WEIGHT)
        .astype(np.int8)
        .reshape(kernels.shape)
    )


def _round_to(values: Array, totals: Array) -> Array:
    """Round along the last axis, raising the largest remainders until the totals are reached."""
    rounded = np.floor(values)
    raised = np.arange(values.shape[-1]) < (totals - rounded.sum(-1))[..., None]
    increments = np.empty(values.shape, bool)
    np.put_along_axis(increments, np.argsort(rounded - values, kind="stable"), raised, -1)
    return rounded + increments
