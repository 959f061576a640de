"""The learned filter bank: the first blocks of ResNet-18, in whole numbers, under ONNX Runtime.

Responses are bytes and weights have seven bits, which is three times as fast as floating point.
With an eighth bit, the 16-bit sums of processors that lack VNNI would overflow.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from texkit.base.types import Array
from texkit.features.banks import FilterBank, Level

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


class ResNet(FilterBank):
    """One level for each stage: strides 4, 8, 16 and 32, with 64, 128, 256 and 512 channels.

    `arrays` is all that it consists of: `NAME.weights`, `NAME.gain` and `NAME.bias` for each
    convolution, under timm's names, and `STAGE.unit`, what a step of each channel's byte is worth.
    """

    def __init__(self, arrays: Mapping[str, Array]) -> None:
        self.arrays = dict(arrays)
        self.blocks = [block for block in BLOCKS if f"{block}.conv1.weights" in arrays]
        self.stages = sorted({_stage(block) for block in self.blocks})
        self.strides = [4 << index for index in range(len(self.stages))]

    @classmethod
    def quantise(cls, weights: Mapping[str, Array], blocks: int = 6) -> "ResNet":
        """From timm's state dict, keeping the first `blocks` residual blocks: two make a stage."""
        return cls(_quantise(weights, BLOCKS[:blocks]))

    def __reduce__(self) -> tuple[Any, ...]:
        return ResNet, (self.arrays,)

    def levels(self, image: Array) -> list[Level]:
        """Place (i, j) of a level is centred on the pixel (i, j) * stride."""
        return [
            Level(codes * self.arrays[f"{stage}.unit"], stride)
            for codes, stage, stride in zip(
                self.codes(image), self.stages, self.strides, strict=True
            )
        ]

    def codes(self, image: Array) -> list[Array]:
        """The levels as bytes, (ceil(h / stride), ceil(w / stride), channels) each."""
        return [level[0] for level in self._session.run(None, {"image": _fold_image(image)[None]})]

    @cached_property
    def _session(self) -> Any:
        from texkit.features.resnet_graph import session

        return session(self)

    def convolution(self, name: str) -> Convolution:
        return Convolution(*(self.arrays[f"{name}.{field}"] for field in Convolution._fields))


def _fold_image(image: Array) -> Array:
    """Each 2×2 block of pixels as one place of 12 channels, which fill the processor's vectors."""
    if image.ndim == 2:
        image = np.repeat(image[..., None], 3, 2)
    height, width, _ = image.shape
    if height % 2 or width % 2:
        image = np.pad(image, ((0, height % 2), (0, width % 2), (0, 0)), constant_values=GREY)
    pairs = np.ascontiguousarray(image).reshape(len(image) // 2, 2, -1).view("V6")
    return np.ascontiguousarray(pairs.transpose(0, 2, 1)).view(np.uint8)


def _stage(block: str) -> str:
    return block.partition(".")[0]


def _quantise(weights: Mapping[str, Array], blocks: Sequence[str]) -> dict[str, Array]:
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
    for stage in sorted({_stage(block) for block in blocks}):
        first = "bn1" if stage == "layer1" else f"{stage}.0.downsample.1"
        streams[stage] = unit(first, *(f"{b}.bn2" for b in blocks if _stage(b) == stage))
        arrays[f"{stage}.unit"] = streams[stage].astype(np.float32)

    before = streams["layer1"]
    add("conv1", "bn1", 1 / DEVIATION, before, offset=GREY - MEAN)
    for block in blocks:
        inner, after = unit(f"{block}.bn1"), streams[_stage(block)]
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
