"""Explicit SIMD for numba: vector types, their arithmetic, and loads and stores through raw pointers."""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import extending, njit
from numba.core import cgutils, types
from numba.extending import lower_builtin, models, register_model, type_callable

from mdlite.backends.cpu import vectors
from mdlite.backends.cpu.layout import GROUP
from mdlite.backends.cpu.lowering import ELEMENTS, FORMULA, Signature
from mdlite.backends.cpu.target import LANES
from mdlite.backends.cpu.vectors import BOOL, INT, LONG, ROW

# What the loops' annotations mean. numba takes the real types from the launch's arguments.
Floats: TypeAlias = Any  # float32 *
Doubles: TypeAlias = Any  # float64 *
Ints: TypeAlias = Any  # int32 *
Vec: TypeAlias = Any  # a SIMD vector
Formula: TypeAlias = Any  # a traced formula with its arguments, for `evaluate`
Intrinsic: TypeAlias = tuple[Any, Callable[..., Any]]  # a signature, and the code generator for it

# For functions that Python never calls, and that allocate nothing.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
compiled: Callable[[Callable[..., Any]], Any] = njit(**OPTIONS)
inlined: Callable[[Callable[..., Any]], Any] = njit(forceinline=True, **OPTIONS)

intrinsic: Callable[..., Any] = extending.intrinsic  # callers leave out the first argument, the typing context


class VectorType(types.Type):
    def __init__(self, kind: str, lanes: int) -> None:
        self.kind, self.lanes, self.llvm = kind, lanes, ir.VectorType(ELEMENTS[kind], lanes)
        super().__init__(f"{kind}x{lanes}")


class FormulaType(types.Type):
    """The value points at the formula's function and at its arguments. LLVM inlines the function later."""

    def __init__(self, signature: Signature) -> None:
        self.signature = signature
        super().__init__(repr(signature))


class Constant(types.IntegerLiteral):
    """A constant of a loop, such as the width of a vector. It stays part of the type in the helpers that it goes to."""


register_model(Constant)(models.IntegerModel)
register_model(VectorType)(lambda manager, of: models.PrimitiveModel(manager, of, of.llvm))
register_model(FormulaType)(lambda manager, of: models.PrimitiveModel(manager, of, FORMULA))
FLOATS, MASK = VectorType("float", LANES), VectorType("bool", LANES)


def _as_vector(context: Any, builder: ir.IRBuilder, value: ir.Value, given: Any, wanted: VectorType) -> ir.Value:
    if isinstance(given, VectorType):
        return value
    scalar_type = {"float": types.float32, "int": types.int32, "bool": types.boolean}[wanted.kind]
    return vectors.splat(builder, context.cast(builder, value, given, scalar_type), wanted.lanes)


def _binary(functions: list[Any], emit: Callable[..., ir.Value], compares: bool = False) -> None:
    """Define an operator on two float vectors, or on one and a scalar."""

    def typer(a: Any, b: Any) -> VectorType | None:
        vector = next((operand for operand in (a, b) if isinstance(operand, VectorType)), None)
        return VectorType("bool", vector.lanes) if vector and compares else vector

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, operands: list[ir.Value]) -> ir.Value:
        wanted = VectorType("float", signature.return_type.lanes)
        return emit(builder, *(_as_vector(context, builder, *pair, wanted) for pair in zip(operands, signature.args)))

    for function in functions:
        type_callable(function)(lambda context: typer)
        for pair in (VectorType, VectorType), (VectorType, types.Number), (types.Number, VectorType):
            lower_builtin(function, *pair)(lower)


def larger(a: Vec, b: Vec) -> Vec:
    """Lane by lane, in compiled code only; b if either is NaN."""


def smaller(a: Vec, b: Vec) -> Vec:
    """Lane by lane, in compiled code only; b if either is NaN."""


def _smaller(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


_binary([operator.add, operator.iadd], ir.IRBuilder.fadd)
_binary([operator.sub, operator.isub], ir.IRBuilder.fsub)
_binary([operator.mul], ir.IRBuilder.fmul)
_binary([operator.lt], lambda builder, a, b: builder.fcmp_ordered("<", a, b), compares=True)
_binary([operator.gt], lambda builder, a, b: builder.fcmp_ordered(">", a, b), compares=True)
_binary([larger], lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
_binary([smaller], _smaller)


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Intrinsic:
    """a * b + c, where c is a vector. Nothing else fuses, so a sum has the same bits in every kernel."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, operands: list[ir.Value]) -> ir.Value:
        operands = [_as_vector(context, builder, *pair, c) for pair in zip(operands, signature.args)]
        return vectors.call(builder, "fmuladd", *operands)

    return c(a, b, c), emit


@intrinsic(prefer_literal=True)
def splat(_: Any, number: Any, lanes: Any) -> Intrinsic:
    result = VectorType("float", lanes.literal_value)
    return result(number, lanes), lambda context, builder, _, given: _as_vector(
        context, builder, given[0], number, result
    )


@intrinsic
def select(_: Any, mask: Any, vector: Any, otherwise: Any) -> Intrinsic:
    def emit(context: Any, builder: ir.IRBuilder, _: Any, given: list[ir.Value]) -> ir.Value:
        return builder.select(given[0], given[1], _as_vector(context, builder, given[2], otherwise, vector))

    return vector(mask, vector, otherwise), emit


@intrinsic
def total(_: Any, vector: Any) -> Intrinsic:
    return types.float32(vector), lambda _, builder, signature, given: vectors.total(builder, given[0])


@intrinsic
def lowest(_: Any, vector: Any) -> Intrinsic:
    return types.float32(vector), lambda _, builder, signature, given: vectors.fold(builder, _smaller, given[0])


@intrinsic
def totals(_: Any, four: Any) -> Intrinsic:
    """The totals of four vectors, as one of four lanes."""

    def emit(_: Any, builder: ir.IRBuilder, signature: Any, given: list[ir.Value]) -> ir.Value:
        return vectors.totals(builder, cgutils.unpack_tuple(builder, given[0]))

    return VectorType("float", 4)(four), emit


@intrinsic
def to_bits(_: Any, mask: Any) -> Intrinsic:
    """Bit k is lane k."""

    def emit(_: Any, builder: ir.IRBuilder, signature: Any, given: list[ir.Value]) -> ir.Value:
        return builder.zext(builder.bitcast(given[0], ir.IntType(mask.lanes)), LONG)

    return types.int64(mask), emit


@intrinsic
def bit_is_clear(_: Any, pointer: Any, index: Any, bit: Any) -> Intrinsic:
    """Of each int in a vector from memory."""

    def emit(_: Any, builder: ir.IRBuilder, signature: Any, given: list[ir.Value]) -> ir.Value:
        wanted = vectors.splat(builder, builder.shl(INT(1), builder.trunc(given[2], INT)), LANES)
        words = builder.load(vectors.address(builder, given[0], given[1], wanted.type), align=4)
        return builder.icmp_unsigned("==", builder.and_(words, wanted), wanted.type(None))

    return MASK(pointer, types.int64, types.int64), emit


@intrinsic
def bit_span(_: Any, bits: Any) -> Intrinsic:
    """The lowest set bit, and one past the highest; (64, 0) if there is none."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, given: list[ir.Value]) -> ir.Value:
        span = builder.cttz(given[0], BOOL(0)), builder.sub(LONG(64), builder.ctlz(given[0], BOOL(0)))
        return context.make_tuple(builder, signature.return_type, span)

    return types.UniTuple(types.int64, 2)(types.int64), emit


@intrinsic
def advance(_: Any, pointer: Any, count: Any) -> Intrinsic:
    return pointer(pointer, types.int64), lambda _, builder, signature, given: builder.gep(given[0], [given[1]])


def _on_stack(element: Any, count: Any) -> Intrinsic:
    def emit(context: Any, builder: ir.IRBuilder, signature: Any, given: list[ir.Value]) -> ir.Value:
        with builder.goto_entry_block():  # numba's own helper would also clear it
            pointer = builder.alloca(ir.ArrayType(context.get_value_type(element), count.literal_value))
        pointer.align = 64
        return builder.bitcast(pointer, context.get_value_type(signature.return_type))

    return types.CPointer(element)(count), emit


@intrinsic(prefer_literal=True)
def stack_floats(_: Any, count: Any) -> Intrinsic:
    return _on_stack(types.float32, count)


@intrinsic(prefer_literal=True)
def stack_ints(_: Any, count: Any) -> Intrinsic:
    return _on_stack(types.int32, count)


@intrinsic(prefer_literal=True)
def load(_: Any, pointer: Any, index: Any, lanes: Any) -> Intrinsic:
    result = VectorType("float", lanes.literal_value)

    def emit(_: Any, builder: ir.IRBuilder, signature: Any, given: list[ir.Value]) -> ir.Value:
        return builder.load(vectors.address(builder, given[0], given[1], result.llvm), align=4)

    return result(pointer, types.int64, lanes), emit


@intrinsic(prefer_literal=True)
def load_vectors(_: Any, pointer: Any, index: Any, floats: Any) -> Intrinsic:
    """A tuple of the vectors that lie one after another in so many floats."""
    result = types.UniTuple(FLOATS, floats.literal_value // LANES)

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, given: list[ir.Value]) -> ir.Value:
        start = vectors.address(builder, given[0], given[1], FLOATS.llvm)
        parts = [builder.load(builder.gep(start, [LONG(number)]), align=4) for number in range(result.count)]
        return context.make_tuple(builder, result, parts)

    return result(pointer, types.int64, floats), emit


@intrinsic
def store(_: Any, pointer: Any, index: Any, stored: Any) -> Intrinsic:
    """Store a vector, or a tuple of them one after another."""

    def emit(_: Any, builder: ir.IRBuilder, signature: Any, given: list[ir.Value]) -> None:
        parts = [given[2]] if isinstance(stored, VectorType) else cgutils.unpack_tuple(builder, given[2])
        start = vectors.address(builder, given[0], given[1], parts[0].type)
        for number, part in enumerate(parts):
            builder.store(part, builder.gep(start, [LONG(number)]), align=4)

    return types.void(pointer, types.int64, stored), emit


@intrinsic
def prefetch(_: Any, pointer: Any, index: Any) -> Intrinsic:
    def emit(_: Any, builder: ir.IRBuilder, signature: Any, given: list[ir.Value]) -> None:
        vectors.prefetch(builder, builder.gep(given[0], [given[1]]))

    return types.void(pointer, types.int64), emit


@intrinsic
def load_transposed(_: Any, pointer: Any, index: Any, stride: Any) -> Intrinsic:
    """Four vectors, from one row of four floats for each lane. The rows lie `stride` apart."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, given: list[ir.Value]) -> ir.Value:
        starts = [builder.add(given[1], builder.mul(given[2], LONG(lane))) for lane in range(LANES)]
        rows = [builder.load(vectors.address(builder, given[0], start, ROW), align=4) for start in starts]
        return context.make_tuple(builder, signature.return_type, vectors.rows_to_columns(builder, rows))

    return types.UniTuple(FLOATS, 4)(pointer, types.int64, types.int64), emit


@intrinsic
def transpose(_: Any, rows: Any) -> Intrinsic:
    """Of four vectors of four lanes; of longer ones, each block of four lanes by itself."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, given: list[ir.Value]) -> ir.Value:
        return context.make_tuple(
            builder, rows, vectors.transpose_blocks(builder, cgutils.unpack_tuple(builder, given[0]))
        )

    return rows(rows), emit


# A vector can be made of blocks of four lanes, each from a place of its own.
_PLACES = types.UniTuple(types.int64, GROUP)


@intrinsic
def listed(_: Any, pointer: Any, index: Any, stride: Any) -> Intrinsic:
    """One int from memory for each block."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, given: list[ir.Value]) -> ir.Value:
        starts = [builder.add(given[1], builder.mul(given[2], LONG(block))) for block in range(GROUP)]
        numbers = [builder.zext(builder.load(builder.gep(given[0], [start])), LONG) for start in starts]
        return context.make_tuple(builder, _PLACES, numbers)

    return _PLACES(pointer, types.int64, types.int64), emit


@intrinsic
def spaced(_: Any, first: Any, stride: Any) -> Intrinsic:
    """first, first + stride, ... for each block."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, given: list[ir.Value]) -> ir.Value:
        places = [builder.add(given[0], builder.mul(given[1], LONG(block))) for block in range(GROUP)]
        return context.make_tuple(builder, _PLACES, places)

    return _PLACES(types.int64, types.int64), emit


def _blocks(builder: ir.IRBuilder, pointer: ir.Value, places: ir.Value, shift: ir.Value) -> list[ir.Value]:
    start = builder.gep(pointer, [shift])
    return [vectors.address(builder, start, place, ROW) for place in cgutils.unpack_tuple(builder, places)]


@intrinsic
def load_blocks(_: Any, pointer: Any, places: Any, shift: Any) -> Intrinsic:
    def emit(_: Any, builder: ir.IRBuilder, signature: Any, given: list[ir.Value]) -> ir.Value:
        return vectors.join(builder, [builder.load(block, align=4) for block in _blocks(builder, *given)])

    return FLOATS(pointer, _PLACES, types.int64), emit


@intrinsic
def subtract_blocks(_: Any, pointer: Any, places: Any, shift: Any, vector: Any) -> Intrinsic:
    """Places may repeat."""

    def emit(_: Any, builder: ir.IRBuilder, signature: Any, given: list[ir.Value]) -> None:
        for block, part in zip(_blocks(builder, *given[:3]), vectors.split(builder, given[3])):
            builder.store(builder.fsub(builder.load(block), part), block)

    return types.void(pointer, _PLACES, types.int64, FLOATS), emit


@intrinsic
def clear_bits(_: Any, words: Any, first_bit: Any) -> Intrinsic:
    """Lane k of each block is true if bit first_bit + k of the block's word is 0."""

    def emit(_: Any, builder: ir.IRBuilder, signature: Any, given: list[ir.Value]) -> ir.Value:
        blocks = [
            vectors.splat(builder, builder.trunc(word, INT), 4) for word in cgutils.unpack_tuple(builder, given[0])
        ]
        spread = vectors.join(builder, blocks)
        bits = builder.shl(
            spread.type([1, 2, 4, 8] * GROUP), vectors.splat(builder, builder.trunc(given[1], INT), LANES)
        )
        return builder.icmp_unsigned("==", builder.and_(spread, bits), spread.type(None))

    return MASK(_PLACES, types.int64), emit


@intrinsic
def evaluate(_: Any, formula: Any, inputs: Any) -> Intrinsic:
    """Apply a formula to a tuple of vectors and scalars. Its outputs come as a tuple of vectors."""
    shape = formula.signature

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, given: list[ir.Value]) -> ir.Value:
        operands = zip(cgutils.unpack_tuple(builder, given[1]), inputs, shape.inputs)
        spread = [_as_vector(context, builder, value, of, VectorType(kind, LANES)) for value, of, kind in operands]
        function, arguments = cgutils.unpack_tuple(builder, given[0], 2)
        return builder.call(builder.bitcast(function, shape.llvm().as_pointer()), [arguments, *spread])

    return types.UniTuple(FLOATS, shape.outputs)(formula, inputs), emit


@intrinsic
def never_inline(_: Any) -> Intrinsic:
    """Keep the calling function apart, so that its loops have all registers to themselves."""
    return types.void(), lambda _, builder, signature, given: builder.function.attributes.add("noinline")


@intrinsic
def never_unroll(_: Any) -> Intrinsic:
    """The calling loop, which is too short to gain from it. LLVM leaves a loop alone if it holds assembly.

    Nor does it lift a load out of the loop if that comes after the assembly, so put this last where that matters.
    """

    def emit(_: Any, builder: ir.IRBuilder, signature: Any, given: list[ir.Value]) -> None:
        builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], side_effect=True)

    return types.void(), emit


@intrinsic
def call_address(_: Any, address: Any, arguments: Any) -> Intrinsic:
    """Call a native function that returns nothing, with a tuple of pointers and integers."""

    def emit(_: Any, builder: ir.IRBuilder, signature: Any, given: list[ir.Value]) -> None:
        operands = cgutils.unpack_tuple(builder, given[1])
        function_type = ir.FunctionType(ir.VoidType(), [operand.type for operand in operands])
        builder.call(builder.inttoptr(given[0], function_type.as_pointer()), operands)

    return types.void(types.int64, arguments), emit


@inlined
def share(count: int, thread: int, threads: int) -> tuple[int, int]:
    """One thread's part of range(count)."""
    return count * thread // threads, count * (thread + 1) // threads
