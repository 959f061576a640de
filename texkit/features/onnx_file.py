"""Building a graph for ONNX Runtime.

The `onnx` package could write it, but takes half a second to import.
The numbers are those of the fields in onnx.proto.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnxruntime

from texkit.base.types import Array

ELEMENT_TYPES = {"float32": 1, "uint8": 2, "int8": 3, "int32": 6}
OPERATOR_SETS = {"": 17, "com.microsoft": 1}
IR_VERSION = 8
INTEGER, INTEGERS = 2, 7  # types of attribute


class Graph:
    def __init__(self) -> None:
        self._nodes: list[bytes] = []
        self._constants: list[bytes] = []

    def node(self, operator: str, *inputs: Any, domain: str = "", **attributes: Any) -> str:
        """Add a node, and name its output. Its inputs are such names, or constant arrays."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = f"node{len(self._nodes)}"
        settings = [_attribute(name, value) for name, value in attributes.items()]
        self._nodes.append(_message({1: names, 2: output, 4: operator, 5: settings, 7: domain}))
        return output

    def session(
        self, inputs: Mapping[str, str], outputs: Mapping[str, str], axes: int
    ) -> onnxruntime.InferenceSession:
        """Ready to run. Inputs and outputs map names to element types, and have so many axes.

        Only if it knows their number does ONNX Runtime keep channels last, which is twice as fast.
        """
        taken, given = (
            [_declaration(*tensor, axes) for tensor in side.items()] for side in (inputs, outputs)
        )
        graph = _message({1: self._nodes, 2: "graph", 5: self._constants, 11: taken, 12: given})
        versions = [_message({1: domain, 2: version}) for domain, version in OPERATOR_SETS.items()]
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # callers run several images at once instead
        options.enable_mem_pattern = False  # it would keep a plan for every size of image
        options.log_severity_level = 3
        model = _message({1: IR_VERSION, 7: graph, 8: versions})
        return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])

    def _constant(self, array: Array) -> str:
        name, kind = f"constant{len(self._constants)}", ELEMENT_TYPES[array.dtype.name]
        data = np.asarray(array, array.dtype.newbyteorder("<")).tobytes()
        self._constants.append(_message({1: list(array.shape), 2: kind, 8: name, 9: data}))
        return name


def _attribute(name: str, value: int | list[int]) -> bytes:
    if isinstance(value, list):
        return _message({1: name, 8: value, 20: INTEGERS})
    return _message({1: name, 3: value, 20: INTEGER})


def _declaration(name: str, element_type: str, axes: int) -> bytes:
    shape = _message({1: [b""] * axes})
    kind = _message({1: _message({1: ELEMENT_TYPES[element_type], 2: shape})})
    return _message({1: name, 2: kind})


def _message(fields: dict[int, Any]) -> bytes:
    """A protocol buffer of natural numbers, text, bytes, and lists of these."""
    parts = []
    for number, values in fields.items():
        for value in values if isinstance(values, list) else [values]:
            if isinstance(value, int):
                parts += [_varint(number << 3), _varint(value)]
            else:
                data = value.encode() if isinstance(value, str) else value
                parts += [_varint(number << 3 | 2), _varint(len(data)), data]
    return b"".join(parts)


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)
