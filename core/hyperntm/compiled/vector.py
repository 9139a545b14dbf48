"""An explicit 64-byte vector for numba: 16 lanes of 32 bits, or 8 of 64.

Arithmetic, comparison and bitwise operators work lane by lane, and broadcast a scalar operand. LLVM
lowers them for any CPU. Each is one correctly rounded IEEE operation, and nothing is reordered or
fused implicitly, so results do not depend on the CPU.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import config
from numba.core import cgutils, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from hyperntm.compiled.arrays import VECTOR_BYTES

type Vector = Any
type Mask = Any  # a vector of booleans

_I32 = ir.IntType(32)


class _Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")

    def with_kind(self, kind: str) -> _Vector:
        """The `float` or `int` vector that has as many lanes."""
        return _Vector(getattr(types, f"{kind}{8 * VECTOR_BYTES // self.lanes}"), self.lanes)

    @property
    def mask(self) -> _Vector:
        return _Vector(types.boolean, self.lanes)


@register_model(_Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def _get_row_type(array: Any) -> _Vector:
    """The vector that fills the last axis of an array."""
    return _Vector(array.dtype, 8 * VECTOR_BYTES // array.dtype.bitwidth)


def _find_vector(*operands: Any) -> Any:
    return next((operand for operand in operands if isinstance(operand, _Vector)), None)


def _broadcast_value(
    context: Any, builder: Any, value: Any, source_type: Any, vector: _Vector
) -> Any:
    if isinstance(source_type, _Vector):
        return value
    empty = ir.Constant(context.get_value_type(vector), None)
    scalar = context.cast(builder, value, source_type, vector.dtype)
    first = builder.insert_element(empty, scalar, _I32(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(_I32, vector.lanes)(None))


def _apply_lanewise(emit: Callable[..., Any], vector: _Vector | None = None) -> Callable[..., Any]:
    """Code generation that calls `emit(builder, *operands)` with every operand a vector."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        shape = vector or _find_vector(*signature.args)
        operands = zip(values, signature.args, strict=True)
        return emit(
            builder, *(_broadcast_value(context, builder, *pair, shape) for pair in operands)
        )

    return generate


def _is_integer(value: Any) -> bool:
    return isinstance(value.type.element, ir.IntType)


def _emit_intrinsic(name: str) -> Callable[..., Any]:
    def emit(builder: Any, *operands: Any) -> Any:
        vector = operands[0].type
        full_name = f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}"
        declared = ir.FunctionType(vector, [vector] * len(operands))
        function = cgutils.get_or_insert_function(builder.module, declared, full_name)
        return builder.call(function, operands)

    return emit


def _register_binary(function: Any, emit: Callable[..., Any], compares: bool = False) -> None:
    def typer(a: Any, b: Any) -> Any:
        vector = _find_vector(a, b)
        return vector.mask if vector and compares else vector

    type_callable(function)(lambda _: typer)
    for operands in (_Vector, _Vector), (_Vector, types.Number), (types.Number, _Vector):
        lower_builtin(function, *operands)(_apply_lanewise(emit))


def _register_unary(function: Any, emit: Callable[..., Any]) -> None:
    type_callable(function)(lambda _: lambda a: _find_vector(a))
    lower_builtin(function, _Vector)(_apply_lanewise(emit))


def _emit_arithmetic(name: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, name if _is_integer(a) else f"f{name}")(a, b)


def _emit_comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: (
        builder.icmp_signed(symbol, a, b) if _is_integer(a) else builder.fcmp_ordered(symbol, a, b)
    )


for _name in "add", "sub", "mul":
    _register_binary(getattr(operator, _name), _emit_arithmetic(_name))
    _register_binary(getattr(operator, f"i{_name}"), _emit_arithmetic(_name))
for _name, _symbol in {"lt": "<", "le": "<=", "eq": "==", "ge": ">=", "gt": ">"}.items():
    _register_binary(getattr(operator, _name), _emit_comparison(_symbol), compares=True)
_register_binary(operator.truediv, ir.IRBuilder.fdiv)
_register_binary(operator.lshift, ir.IRBuilder.shl)  # undefined from the width of a lane on
_register_binary(operator.and_, ir.IRBuilder.and_)
_register_binary(operator.or_, ir.IRBuilder.or_)
_register_unary(operator.invert, ir.IRBuilder.not_)
_register_unary(operator.neg, ir.IRBuilder.fneg)
_register_unary(abs, _emit_intrinsic("fabs"))


def _emit_address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """The address of the vector `array[index]`; in a flat array, of the one from `index` on."""
    # Vector loops are short, and unrolling them only slows them and their compilation.
    builder.function.attributes.add("optsize")
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, values[0])
    vector = _get_row_type(array_type)
    if isinstance(index_type, types.BaseTuple):
        indices = list(zip(cgutils.unpack_tuple(builder, values[1]), index_type, strict=True))
    else:
        indices = [(values[1], index_type)]
    sizes, unit = cgutils.unpack_tuple(builder, array.shape)[:-1], vector.lanes
    if not sizes:
        sizes, unit = [builder.sub(array.nitems, cgutils.intp_t(vector.lanes - 1))], 1
    offset = cgutils.intp_t(0)
    for (value, value_type), size in zip(indices, sizes, strict=True):
        index = context.cast(builder, value, value_type, types.intp)
        if config.BOUNDSCHECK:
            cgutils.do_boundscheck(context, builder, index, size)
        offset = builder.add(builder.mul(offset, size), index)
    start = builder.gep(array.data, [builder.mul(offset, cgutils.intp_t(unit))])
    return builder.bitcast(start, context.get_value_type(vector).as_pointer())


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """`array[index]`"""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_emit_address(context, builder, signature, values), align=4)

    return _get_row_type(array)(array, index), generate


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """`array[index] = value`"""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        vector = _broadcast_value(context, builder, values[2], value, _get_row_type(array))
        builder.store(vector, _emit_address(context, builder, signature, values), align=4)

    return types.none(array, index, value), generate


@intrinsic
def splat(_: Any, array: Any, value: Any) -> Any:
    """A vector like those of `array`, with `value` in every lane."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return _broadcast_value(context, builder, values[1], value, _get_row_type(array))

    return _get_row_type(array)(array, value), generate


@intrinsic
def gather(_: Any, table: Any, offset: Any, indices: Any) -> Any:
    """`table[offset + indices]` of two one-dimensional arrays, for the first vector of `indices`.

    The items are widened to its lanes. Indices load faster from memory than out of a vector.
    """
    kind = "float" if isinstance(table.dtype, types.Float) else "int"
    vector = _get_row_type(indices).with_kind(kind)

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        array = context.make_array(table)(context, builder, values[0])
        start = context.cast(builder, values[1], offset, types.intp)
        index_array = context.make_array(indices)(context, builder, values[2])
        if config.BOUNDSCHECK:
            last_lane = cgutils.intp_t(vector.lanes - 1)
            cgutils.do_boundscheck(context, builder, last_lane, index_array.nitems)
        result = ir.Constant(context.get_value_type(vector), None)
        for lane in map(_I32, range(vector.lanes)):
            index = builder.load(builder.gep(index_array.data, [lane]))
            index = builder.add(builder.zext(index, cgutils.intp_t), start)
            if config.BOUNDSCHECK:
                cgutils.do_boundscheck(context, builder, index, array.nitems)
            item = builder.load(builder.gep(array.data, [index]))
            item = context.cast(builder, item, table.dtype, vector.dtype)
            result = builder.insert_element(result, item, lane)
        return result

    return vector(table, offset, indices), generate


@intrinsic
def where(_: Any, mask: Any, if_true: Any, if_false: Any) -> Any:
    kind = "float" if isinstance(if_true, types.Float) else "int"
    vector = _find_vector(if_true, if_false) or mask.with_kind(kind)
    return vector(mask, if_true, if_false), _apply_lanewise(ir.IRBuilder.select, vector)


def _emit_selection(symbol: str) -> Callable[..., Any]:
    # Not LLVM's minimum or maximum, whose NaN rules cost x86 several instructions.
    return _apply_lanewise(
        lambda builder, a, b: builder.select(_emit_comparison(symbol)(builder, a, b), a, b)
    )


@intrinsic
def minimum(_: Any, a: Any, b: Any) -> Any:
    return a(a, b), _emit_selection("<")


@intrinsic
def maximum(_: Any, a: Any, b: Any) -> Any:
    return a(a, b), _emit_selection(">")


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """`a * b + c`, rounded once."""
    return _find_vector(a, b, c)(a, b, c), _apply_lanewise(_emit_intrinsic("fma"))


@intrinsic
def polynomial(_: Any, x: Any, coefficients: Any) -> Any:
    """Horner's rule over a tuple of coefficients, the highest power's first."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        total, *rest = (
            _broadcast_value(context, builder, coefficient, coefficients.dtype, x)
            for coefficient in cgutils.unpack_tuple(builder, values[1])
        )
        for coefficient in rest:
            total = _emit_intrinsic("fma")(builder, total, values[0], coefficient)
        return total

    return x(x, coefficients), generate


@intrinsic
def as_exponent(_: Any, x: Any) -> Any:
    """The power of two whose biased exponent is in the lowest bits of `x`."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        integers = context.get_value_type(x.with_kind("int"))
        mantissa_bits = integers([23 if x.dtype == types.float32 else 52] * x.lanes)
        shifted = builder.shl(builder.bitcast(values[0], integers), mantissa_bits)
        return builder.bitcast(shifted, values[0].type)

    return x(x), generate


@intrinsic
def movemask(_: Any, mask: Any) -> Any:
    """An integer whose bit `i` is lane `i` of the mask: true if any lane is."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(values[0], ir.IntType(mask.lanes)), ir.IntType(64))

    return types.int64(mask), generate


@intrinsic
def reduce_or(_: Any, x: Any) -> Any:
    """The bitwise OR of an integer vector's lanes."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        vector = values[0].type
        name = f"llvm.vector.reduce.or.v{vector.count}{vector.element.intrinsic_name}"
        declared = ir.FunctionType(vector.element, [vector])
        result = builder.call(
            cgutils.get_or_insert_function(builder.module, declared, name), values
        )
        return context.cast(builder, result, x.dtype, types.int64)

    return types.int64(x), generate


@intrinsic
def count_trailing_zeros(_: Any, word: Any) -> Any:
    """The index of the lowest set bit of a nonzero integer."""
    return word(word), lambda _, builder, __, values: builder.cttz(values[0], cgutils.true_bit)


@intrinsic
def lane_count(_: Any, x: Any) -> Any:
    """The lanes of a vector, or of an array's vectors, as a constant that folds branches away."""
    count = (_find_vector(x) or _get_row_type(x)).lanes
    return types.int64(x), lambda context, *_: context.get_constant(types.int64, count)


@intrinsic
def is_float32(_: Any, x: Any) -> Any:
    """Whether a vector's lanes are float32, as a constant that folds branches away."""
    result = x.dtype == types.float32
    return types.boolean(x), lambda context, *_: context.get_constant(types.boolean, result)
