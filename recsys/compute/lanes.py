"""A Numba type for `WIDTH` floats that are computed together.

Numba's own vectoriser keeps running sums in memory. This type keeps them in registers, and LLVM
maps it to whatever vector unit the processor has.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from recsys.compute.slabs import CACHE_LINE, WIDTH

AHEAD = 56
"""A loop over cells should `prefetch` the row that it will need this many cells later."""
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)


class _Lanes(types.Type):
    pass


_lanes = _Lanes("lanes")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    rows = builder.extract_value(array.shape, 1)
    offset = builder.add(builder.mul(values[1], rows), values[2])
    return builder.gep(builder.bitcast(array.data, _VECTOR.as_pointer()), [offset])


@intrinsic
def load(typing: Any, array: Any, i: Any, j: Any) -> Any:
    """`array[i, j, :]`, unchecked."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4, typ=_VECTOR)

    return _lanes(array, types.intp, types.intp), generate


@intrinsic
def store(typing: Any, array: Any, i: Any, j: Any, value: Any) -> Any:
    """`array[i, j, :] = value`, unchecked."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[3], _address(context, builder, signature, values), align=4)

    return types.void(array, types.intp, types.intp, _lanes), generate


def _ask_for(builder: Any, address: Any, size: int) -> None:
    number, pointer = ir.IntType(32), ir.IntType(8).as_pointer()
    shape = ir.FunctionType(ir.VoidType(), [pointer, number, number, number])
    hint = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
    for offset in range(0, size, CACHE_LINE):
        line = builder.gep(builder.bitcast(address, pointer), [number(offset)])
        builder.call(hint, [line, *map(number, (0, 3, 1))])  # to read, to keep near, and as data


@intrinsic
def prefetch(typing: Any, array: Any, i: Any, j: Any) -> Any:
    """Ask for `array[i, j, :]` to be brought into the cache."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        _ask_for(builder, _address(context, builder, signature, values), 4 * WIDTH)

    return types.void(array, types.intp, types.intp), generate


@intrinsic
def prefetch_run(typing: Any, array: Any, first: Any) -> Any:
    """Ask for `WIDTH` entries of an array, counted flat. They may lie out of bounds."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        data = context.make_array(array)(context, builder, values[0]).data
        _ask_for(builder, builder.gep(data, [values[1]]), array.dtype.bitwidth // 8 * WIDTH)

    return types.void(array, types.intp), generate


@intrinsic
def splat(typing: Any, number: Any) -> Any:
    """One number in every lane."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), values[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))

    return _lanes(types.float32), generate


@intrinsic
def sqrt(typing: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        shape = ir.FunctionType(_VECTOR, [_VECTOR])
        name = f"llvm.sqrt.v{WIDTH}f32"
        return builder.call(cgutils.get_or_insert_function(builder.module, shape, name), values)

    return _lanes(_lanes), generate


def _define(operation: Any, instruction: str) -> None:
    @intrinsic
    def apply(typing: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return getattr(builder, instruction)(*values, flags=["contract"])

        return _lanes(_lanes, _lanes), generate

    @overload(operation)
    def implement(left, right):  # type: ignore[no-untyped-def] # Numba compares the annotations
        if left == _lanes and right == _lanes:
            return lambda left, right: apply(left, right)
        return None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
