"""The learned filter bank: the first blocks of ResNet-18, in whole numbers, under ONNX Runtime."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from texkit.base.types import Array
from texkit.features.banks import FilterBank, Level
from texkit.features.resnet_quantise import BLOCKS, GREY, quantise, stage_of


class ResNet(FilterBank):
    """One level for each stage: strides 4, 8, 16 and 32, with 64, 128, 256 and 512 channels.

    `arrays` is all that it consists of: `NAME.weights`, `NAME.gain` and `NAME.bias` for each
    convolution, under timm's names, and `STAGE.unit`, what a step of each channel's byte is worth.
    """

    def __init__(self, arrays: Mapping[str, Array]) -> None:
        self.arrays = dict(arrays)
        self.blocks = [block for block in BLOCKS if f"{block}.conv1.weights" in arrays]
        self.stages = sorted({stage_of(block) for block in self.blocks})
        self.strides = [4 << index for index in range(len(self.stages))]

    @classmethod
    def quantise(cls, weights: Mapping[str, Array], blocks: int = 6) -> "ResNet":
        """From timm's state dict, keeping the first `blocks` residual blocks: two make a stage."""
        return cls(quantise(weights, BLOCKS[:blocks]))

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

        return session(self.arrays, self.blocks)


def _fold_image(image: Array) -> Array:
    """Each 2×2 block of pixels as one place of 12 channels, which fill the processor's vectors."""
    if image.ndim == 2:
        image = np.repeat(image[..., None], 3, 2)
    height, width, _ = image.shape
    if height % 2 or width % 2:
        image = np.pad(image, ((0, height % 2), (0, width % 2), (0, 0)), constant_values=GREY)
    pairs = np.ascontiguousarray(image).reshape(len(image) // 2, 2, -1).view("V6")
    return np.ascontiguousarray(pairs.transpose(0, 2, 1)).view(np.uint8)
