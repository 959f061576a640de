"""Matrix products on the calling thread alone.

NumPy's would start threads of their own, whatever --jobs says, and their sums depend on how many.
"""

from functools import cache
from typing import Any

from texkit.base.types import Array


def product(a: Array, b: Array) -> Array:
    """`a @ b` for float32 matrices. Either may be a transposed view, which is not copied."""
    turn_a, turn_b = not a.flags.c_contiguous, not b.flags.c_contiguous
    operands = {"a": a.T if turn_a else a, "b": b.T if turn_b else b}
    return _session(turn_a, turn_b).run(None, operands)[0]


@cache
def _session(turn_a: bool, turn_b: bool) -> Any:
    from texkit.features.onnx_file import Graph

    graph = Graph()
    result = graph.node("Gemm", "a", "b", transA=int(turn_a), transB=int(turn_b))
    return graph.session({"a": "float32", "b": "float32"}, {result: "float32"})
