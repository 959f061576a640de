"""Writing an ONNX model. The `onnx` package would, but takes half a second to import.

The numbers are those of the fields in onnx.proto.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from texkit.base.types import Array

ELEMENT_TYPES = {"float32": 1, "uint8": 2, "int8": 3, "int32": 6}
OPERATOR_SETS = {"": 17, "com.microsoft": 1}
IR_VERSION = 8
LIST_OF_INTEGERS = 7  # an attribute's type


class Graph:
    def __init__(self) -> None:
        self._nodes: list[bytes] = []
        self._constants: list[bytes] = []

    def node(self, operator: str, *inputs: Any, domain: str = "", **attributes: list[int]) -> str:
        """Add a node, and name its output. Its inputs are such names, or constant arrays."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = f"node{len(self._nodes)}"
        settings = [_message({1: k, 8: v, 20: LIST_OF_INTEGERS}) for k, v in attributes.items()]
        self._nodes.append(_message({1: names, 2: output, 4: operator, 5: settings, 7: domain}))
        return output

    def model(self, inputs: Sequence[str], outputs: Sequence[str]) -> bytes:
        """The file's content. Inputs and outputs are bytes, with four axes of any length."""
        shape = _message({1: [b""] * 4})
        kind = _message({1: _message({1: ELEMENT_TYPES["uint8"], 2: shape})})
        taken, given = ([_message({1: n, 2: kind}) for n in names] for names in (inputs, outputs))
        graph = _message({1: self._nodes, 2: "graph", 5: self._constants, 11: taken, 12: given})
        versions = [_message({1: domain, 2: version}) for domain, version in OPERATOR_SETS.items()]
        return _message({1: IR_VERSION, 7: graph, 8: versions})

    def _constant(self, array: Array) -> str:
        name, kind = f"constant{len(self._constants)}", ELEMENT_TYPES[array.dtype.name]
        data = np.asarray(array, array.dtype.newbyteorder("<")).tobytes()
        self._constants.append(_message({1: list(array.shape), 2: kind, 8: name, 9: data}))
        return name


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
