"""A 256-bit plane for numba: one Boolean in each of 256 lanes, with `&`, `|`, `^` and `~`.

An array of planes is int64 with shape (planes, PLANE_WORDS). Lane `i` is bit `i % 64` of word
`i // 64`. A plane is one AVX2 register; LLVM lowers it for any other CPU, with equal results.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import config
from numba.core import cgutils, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from hyperntm.compiled.arrays import DOUBLE, Ints2

type Plane = Any

PLANE_WORDS = 4
LANE_COUNT = 64 * PLANE_WORDS

_LLVM_PLANE = ir.VectorType(ir.IntType(64), PLANE_WORDS)


def allocate_planes(plane_count: int) -> Ints2:
    """Return zeroed planes of shape (plane_count, PLANE_WORDS), aligned to a cache line."""
    words = DOUBLE.allocate_integers(-(-plane_count * PLANE_WORDS // DOUBLE.lanes))
    return words.reshape(-1, PLANE_WORDS)[:plane_count]


class _PlaneType(types.Type):
    def __init__(self) -> None:
        super().__init__("Plane")


_PLANE = _PlaneType()


@register_model(_PlaneType)
class _PlaneModel(models.PrimitiveModel):
    def __init__(self, manager: Any, plane: _PlaneType) -> None:
        super().__init__(manager, plane, _LLVM_PLANE)


def _register_operator(function: Any, emit: Any, operand_count: int) -> None:
    def type_unary(a: Any) -> Any:
        return _PLANE if a == _PLANE else None

    def type_binary(a: Any, b: Any) -> Any:
        return _PLANE if a == b == _PLANE else None

    type_callable(function)(lambda _: type_unary if operand_count == 1 else type_binary)
    lower_builtin(function, *[_PlaneType] * operand_count)(
        lambda _, builder, __, values: emit(builder, *values)
    )


for _function, _in_place, _emit in (
    (operator.and_, operator.iand, ir.IRBuilder.and_),
    (operator.or_, operator.ior, ir.IRBuilder.or_),
    (operator.xor, operator.ixor, ir.IRBuilder.xor),
):
    _register_operator(_function, _emit, 2)
    _register_operator(_in_place, _emit, 2)
_register_operator(operator.invert, ir.IRBuilder.not_, 1)


def _get_pointer(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    # Loops over planes are short, and unrolling them only slows them and their compilation.
    builder.function.attributes.add("optsize")
    planes = context.make_array(signature.args[0])(context, builder, values[0])
    if config.BOUNDSCHECK:
        cgutils.do_boundscheck(context, builder, values[1], builder.extract_value(planes.shape, 0))
    return builder.gep(builder.bitcast(planes.data, _LLVM_PLANE.as_pointer()), [values[1]])


@intrinsic
def load_plane(_: Any, planes: Any, index: Any) -> Any:
    """`planes[index]`"""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = _get_pointer(context, builder, signature, values)
        return builder.load(pointer, align=8, typ=_LLVM_PLANE)

    return _PLANE(planes, types.intp), generate


@intrinsic
def store_plane(_: Any, planes: Any, index: Any, plane: Any) -> Any:
    """`planes[index] = plane`"""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _get_pointer(context, builder, signature, values), align=8)

    return types.none(planes, types.intp, _PLANE), generate


@intrinsic
def broadcast_word(_: Any, word: Any) -> Any:
    """The plane with `word` in every word: 0 clears all lanes, and -1 sets them."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        index_type, zero = ir.IntType(32), _LLVM_PLANE(None)
        first = builder.insert_element(zero, values[0], index_type(0))
        return builder.shuffle_vector(first, zero, ir.VectorType(index_type, PLANE_WORDS)(None))

    return _PLANE(types.int64), generate


@intrinsic
def has_any_lane(_: Any, plane: Any) -> Any:
    """Whether any lane is set."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        integer = ir.IntType(LANE_COUNT)
        return builder.icmp_unsigned("!=", builder.bitcast(values[0], integer), integer(0))

    return types.boolean(_PLANE), generate


@intrinsic
def count_bits(_: Any, word: Any) -> Any:
    """The number of ones in an int64."""
    return types.int64(types.int64), lambda _, builder, __, values: builder.ctpop(values[0])
