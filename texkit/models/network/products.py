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
    return _session("Gemm", 2, transA=int(turn_a), transB=int(turn_b)).run(None, operands)[0]


def products(a: Array, b: Array) -> Array:
    """`a @ b` for stacks of float32 matrices."""
    return _session("MatMul", 3).run(None, {"a": a, "b": b})[0]


@cache
def _session(operator: str, axes: int, **attributes: Any) -> Any:
    from texkit.features.onnx_file import Graph

    graph = Graph()
    result = graph.node(operator, "a", "b", **attributes)
    return graph.session({"a": "float32", "b": "float32"}, {result: "float32"}, axes)
