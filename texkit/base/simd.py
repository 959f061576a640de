"""Short vectors for numba kernels.

LLVM's vectoriser gives up on most of our loops, so the kernels say what they mean: `load` makes a
vector, and the usual operators work on it lane by lane, with scalars broadcast. This is generic
LLVM IR, which is lowered to whatever the processor has. Indices are flat and unchecked.

After editing this file, run `make clean-kernels`: numba's cache does not watch it.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_I32 = ir.IntType(32)
_TRUE, _FALSE = ir.IntType(1)(1), ir.IntType(1)(0)


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def _primitive(define: Callable[..., Any]) -> Any:
    return intrinsic(prefer_literal=True)(define)


def _llvm(builder: Any, name: str, result: Any, overloads: list[Any], *args: Any) -> Any:
    """Call an LLVM intrinsic, whose name ends in the types that it is overloaded on."""
    name = f"llvm.{name}" + "".join(f".v{t.count}{t.element.intrinsic_name}" for t in overloads)
    kind = ir.FunctionType(result, [a.type for a in args])
    function = builder.module.globals.get(name) or ir.Function(builder.module, kind, name)
    return builder.call(function, args)


def _broadcast(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    if isinstance(kind, Vector):
        return value
    blank = ir.Constant(context.get_value_type(vector), None)
    first = builder.insert_element(blank, context.cast(builder, value, kind, vector.dtype), _I32(0))
    return builder.shuffle_vector(first, blank, ir.VectorType(_I32, vector.lanes)(None))


def _address(context: Any, builder: Any, signature: Any, args: Any, target: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    index = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [index]), target.as_pointer())


def _first_lanes(context: Any, builder: Any, count: Any, kind: Any, lanes: int) -> Any:
    limit = _broadcast(context, builder, count, kind, Vector(types.int32, lanes))
    return builder.icmp_signed("<", limit.type(list(range(lanes))), limit)


@_primitive
def load(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    """`array.flat[index : index + lanes]`; `lanes` is a constant."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = context.get_value_type(signature.return_type)
        return builder.load(_address(context, builder, signature, args, vector), align=1)

    return Vector(array.dtype, lanes.literal_value)(array, index, lanes), emit


@_primitive
def load_some(typing: Any, array: Any, index: Any, lanes: Any, count: Any) -> Any:
    """As `load`, but lanes from `count` on are zero and their memory is not touched."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = context.get_value_type(signature.return_type)
        address = _address(context, builder, signature, args, vector)
        mask = _first_lanes(context, builder, args[3], count, vector.count)
        return _llvm(builder, "masked.load", vector, [vector], address, _I32(1), mask, vector(None))

    return Vector(array.dtype, lanes.literal_value)(array, index, lanes, count), emit


@_primitive
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    """`array.flat[index : index + lanes] = vector`, bit for bit."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args, args[2].type), align=1)

    return types.none(array, index, vector), emit


@_primitive
def gather_pairs(typing: Any, array: Any, indices: Any, first: Any, lanes: Any) -> Any:
    """Two vectors: `array[i]` and `array[i + 1]` for i in `indices[first : first + lanes]`."""
    count = lanes.literal_value

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data, places = (
            context.make_array(signature.args[k])(context, builder, args[k]).data for k in (0, 1)
        )
        wide = ir.IntType(2 * array.dtype.bitwidth)
        pairs = ir.VectorType(wide, count)(None)
        for lane in range(count):
            index = builder.load(builder.gep(places, [builder.add(args[2], args[2].type(lane))]))
            address = builder.bitcast(builder.gep(data, [index]), wide.as_pointer())
            pairs = builder.insert_element(pairs, builder.load(address, align=1), _I32(lane))
        low = builder.and_(pairs, pairs.type([(1 << array.dtype.bitwidth) - 1] * count))
        parts = [low, builder.lshr(pairs, pairs.type([array.dtype.bitwidth] * count))]
        vector = context.get_value_type(signature.return_type.dtype)
        return context.make_tuple(
            builder, signature.return_type, [builder.trunc(p, vector) for p in parts]
        )

    return types.UniTuple(Vector(types.uint16, count), 2)(array, indices, types.int64, lanes), emit


@_primitive
def full(typing: Any, value: Any, dtype: Any, lanes: Any) -> Any:
    """A vector with `value` in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _broadcast(context, builder, args[0], value, signature.return_type)

    return Vector(dtype.dtype, lanes.literal_value)(value, dtype, lanes), emit


@_primitive
def cast(typing: Any, vector: Any, dtype: Any) -> Any:
    """`vector.astype(dtype)`."""
    old, new = vector.dtype, dtype.dtype

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        signed = getattr(old, "signed", False)
        if isinstance(old, types.Float):
            convert = builder.fptosi if new.signed else builder.fptoui
        elif isinstance(new, types.Float):
            convert = builder.sitofp if signed else builder.uitofp
        elif new.bitwidth < getattr(old, "bitwidth", 1):
            convert = builder.trunc
        else:
            convert = builder.sext if signed else builder.zext
        return convert(args[0], context.get_value_type(signature.return_type))

    return Vector(new, vector.lanes)(vector, dtype), emit


@_primitive
def reinterpret(typing: Any, vector: Any, dtype: Any) -> Any:
    """`vector.view(dtype)`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(signature.return_type))

    lanes = vector.lanes * vector.dtype.bitwidth // dtype.dtype.bitwidth
    return Vector(dtype.dtype, lanes)(vector, dtype), emit


@_primitive
def shift_in(typing: Any, vector: Any, lanes: Any) -> Any:
    """Move the lanes up by a constant, filling with zeros. Also returns those that fell out."""
    count, whole = lanes.literal_value, vector.lanes

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        picks = [whole] * count + list(range(whole - count)), list(range(whole - count, whole))
        masks = (ir.VectorType(_I32, len(pick))(pick) for pick in picks)
        parts = [builder.shuffle_vector(args[0], args[0].type(None), mask) for mask in masks]
        return context.make_tuple(builder, signature.return_type, parts)

    return types.Tuple([vector, Vector(vector.dtype, count)])(vector, lanes), emit


@_primitive
def where(typing: Any, mask: Any, yes: Any, no: Any) -> Any:
    """`np.where`; at least one of the choices is a vector."""
    result = yes if isinstance(yes, Vector) else no

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        a, b = (_broadcast(context, builder, args[i], signature.args[i], result) for i in (1, 2))
        return builder.select(args[0], a, b)

    return result(mask, yes, no), emit


@_primitive
def bits(typing: Any, mask: Any) -> Any:
    """The result of a comparison as an integer, with lane k in bit k."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(mask.lanes)), ir.IntType(64))

    return types.int64(mask), emit


@_primitive
def lowest_bit(typing: Any, word: Any) -> Any:
    """The position of the lowest set bit of a 64-bit integer."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], _TRUE)

    return types.int64(word), emit


@_primitive
def highest_bit(typing: Any, word: Any) -> Any:
    """The position of the highest set bit of a 64-bit integer."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.sub(args[0].type(63), builder.ctlz(args[0], _TRUE))

    return types.int64(word), emit


def _reduction(integer: str, real: Callable[[Any, Any], Any]) -> Any:
    """Combine the lanes. Floats fold in halves: a fixed order, the same on every processor."""

    def define(typing: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            value = args[0]
            if not isinstance(vector.dtype, types.Float):
                name = "vector.reduce." + integer.format(sign="s" if vector.dtype.signed else "u")
                return _llvm(builder, name, value.type.element, [value.type], value)
            while half := value.type.count // 2:
                parts = (ir.VectorType(_I32, half)(list(range(k, k + half))) for k in (0, half))
                value = real(builder, [builder.shuffle_vector(value, value, p) for p in parts])
            return builder.extract_element(value, _I32(0))

        return vector.dtype(vector), emit

    return _primitive(define)


total = _reduction("add", lambda builder, parts: builder.fadd(*parts))
largest = _reduction("{sign}max", lambda b, parts: b.select(b.fcmp_ordered(">", *parts), *parts))
union = _reduction("or", lambda builder, parts: None)


def _define(function: Any, emit: Callable[..., Any], compares: bool = False) -> None:
    """Teach numba a function of two vectors, or of a vector and a scalar."""

    def typer(a: Any, b: Any) -> Any:
        vectors = {kind for kind in (a, b) if isinstance(kind, Vector)}
        if len(vectors) != 1:
            return None
        vector = vectors.pop()
        return Vector(types.boolean, vector.lanes) if compares else vector

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = next(kind for kind in signature.args if isinstance(kind, Vector))
        pairs = zip(args, signature.args, strict=True)
        return emit(
            builder, vector.dtype, *(_broadcast(context, builder, *p, vector) for p in pairs)
        )

    type_callable(function)(lambda context: typer)
    for kinds in (Vector, Vector), (Vector, types.Number), (types.Number, Vector):
        lower_builtin(function, *kinds)(lower)


def _arithmetic(integer: str, real: str = "") -> Callable[..., Any]:
    def emit(builder: Any, dtype: Any, a: Any, b: Any) -> Any:
        if isinstance(dtype, types.Float):
            return getattr(builder, real)(a, b, flags=["contract"])
        return getattr(builder, "lshr" if integer == "ashr" and not dtype.signed else integer)(a, b)

    return emit


def _comparison(sign: str, choose: bool = False) -> Callable[..., Any]:
    def emit(builder: Any, dtype: Any, a: Any, b: Any) -> Any:
        if isinstance(dtype, types.Float):
            mask = (builder.fcmp_unordered if sign == "!=" else builder.fcmp_ordered)(sign, a, b)
        else:
            mask = (builder.icmp_signed if dtype.signed else builder.icmp_unsigned)(sign, a, b)
        return builder.select(mask, a, b) if choose else mask

    return emit


def minimum(a: Any, b: Any) -> Any:
    """`np.minimum`, in kernels."""


def maximum(a: Any, b: Any) -> Any:
    """`np.maximum`, in kernels."""


def _vector_function(name: str) -> Any:
    def define(typing: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            value = args[0]
            if isinstance(vector.dtype, types.Float):
                return _llvm(builder, name, value.type, [value.type], value)
            if not vector.dtype.signed:
                return value
            return _llvm(builder, "abs", value.type, [value.type], value, _FALSE)

        return vector(vector), emit

    return _primitive(define)


absolute = _vector_function("fabs")
sqrt = _vector_function("sqrt")

for _name, _instructions in {
    "add": ("add", "fadd"),
    "sub": ("sub", "fsub"),
    "mul": ("mul", "fmul"),
    "truediv": ("", "fdiv"),
    "and_": ("and_",),
    "or_": ("or_",),
    "xor": ("xor",),
    "lshift": ("shl",),
    "rshift": ("ashr",),
}.items():
    _define(getattr(operator, _name), _arithmetic(*_instructions))
    _define(getattr(operator, "i" + _name.rstrip("_")), _arithmetic(*_instructions))
for _name, _sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "ne": "!="}.items():
    _define(getattr(operator, _name), _comparison(_sign), compares=True)
_define(minimum, _comparison("<", choose=True))
_define(maximum, _comparison(">", choose=True))
