"""A quantised ResNet as an ONNX graph, ready to run."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import onnxruntime

from texkit.base.types import Array
from texkit.features.onnx_file import Graph
from texkit.features.resnet_quantise import GREY, SIGNED_STEP, Convolution, stage_of


class Tensor(NamedTuple):
    """Bytes that stand for `step * (byte - zero)`. A `zero` of 0 clips as a ReLU does."""

    name: str
    step: float = 1.0
    zero: int = 0


class QuantisedGraph(Graph):
    def convolve(
        self, source: Tensor, filters: Convolution, stride: int = 1, signed: bool = False
    ) -> Tensor:
        side = filters.weights.shape[-1]
        zero = 128 if signed else 0
        name = self.node(
            "QLinearConv",
            *_operand(source),
            *(filters.weights, filters.gain, np.zeros(len(filters.gain), np.int8)),
            *(np.float32(1), np.uint8(zero), filters.bias),
            strides=[stride] * 2,
            pads=[side // 2] * 2 + [(side - 1) // 2] * 2,
        )
        return Tensor(name, SIGNED_STEP if signed else 1.0, zero)

    def add(self, a: Tensor, b: Tensor) -> Tensor:
        operands = *_operand(a), *_operand(b), np.float32(1), np.uint8(0)
        return Tensor(self.node("QLinearAdd", *operands, domain="com.microsoft"))


def session(arrays: Mapping[str, Array], blocks: Sequence[str]) -> onnxruntime.InferenceSession:
    """It takes `image`, (n, h / 2, w / 2, 12) bytes, and gives the bytes of each level."""
    graph, levels = QuantisedGraph(), {}
    filters = partial(Convolution.named, arrays=arrays)
    image = Tensor(graph.node("Transpose", "image", perm=[0, 3, 1, 2]), zero=GREY)
    stem = filters("conv1")
    stream = graph.convolve(image, stem._replace(weights=_fold_kernel(stem.weights)))
    stream = Tensor(
        graph.node("MaxPool", stream.name, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    )
    for block in blocks:
        shrinks = f"{block}.downsample.0.weights" in arrays
        inner = graph.convolve(stream, filters(f"{block}.conv1"), 2 if shrinks else 1)
        branch = graph.convolve(inner, filters(f"{block}.conv2"), signed=True)
        if shrinks:
            stream = graph.convolve(stream, filters(f"{block}.downsample.0"), 2, True)
        stream = levels[stage_of(block)] = graph.add(stream, branch)
    outputs = [graph.node("Transpose", level.name, perm=[0, 2, 3, 1]) for level in levels.values()]
    return graph.session({"image": "uint8"}, dict.fromkeys(outputs, "uint8"), axes=4)


def _operand(tensor: Tensor) -> tuple[Any, ...]:
    return tensor.name, np.float32(tensor.step), np.uint8(tensor.zero)


def _fold_kernel(weights: Array) -> Array:
    """The 7×7 filters at stride 2, as 4×4 filters on an image folded into 2×2 blocks."""
    padded = np.pad(weights, ((0, 0), (0, 0), (1, 0), (1, 0)))
    return padded.reshape(-1, 3, 4, 2, 4, 2).transpose(0, 3, 5, 1, 2, 4).reshape(-1, 12, 4, 4)
