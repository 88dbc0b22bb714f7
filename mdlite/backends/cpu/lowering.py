"""Compile a formula to LLVM vector instructions, one item to a lane."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir

from mdlite.backends.cpu import vectors
from mdlite.backends.cpu.elementary import elementary_functions
from mdlite.backends.cpu.target import HAS_AVX512, LANES
from mdlite.backends.cpu.vectors import BOOL, DOUBLE, FLOAT, INT, LONG, ROW
from mdlite.formula.program import Instruction, Program

ELEMENTS = {"float": FLOAT, "int": INT, "bool": BOOL}

_BUILDER_METHODS = {  # for floats, for integers
    "add": ("fadd", "add"),
    "multiply": ("fmul", "mul"),
    "negate": ("fneg", "neg"),
    "quotient": ("", "sdiv"),
    "and": ("", "and_"),
    "or": ("", "or_"),
    "xor": ("", "xor"),
    "shift_left": ("", "shl"),
    "shift_right": ("", "lshr"),
    "select": ("select", "select"),
}
_INTRINSICS = {"fma": "fmuladd", "abs": "fabs", "floor": "floor", "nearest": "rint"}
_COMPARISONS = {"less": "<", "less_or_equal": "<=", "equal": "=="}
_CONVERSIONS = {"to_float": "sitofp", "to_int": "fptosi", "reinterpret": "bitcast"}

# These let LLVM use an estimate and a fused Newton step.
# That pays for 1/sqrt, and for all roots and quotients with AVX-512. Where LLVM has to split vectors of 16, it would
# estimate a quotient in only some loops, and an observed step would get other bits.
_ESTIMATES = ("afn", "arcp", "ninf", "contract")


FORMULA = ir.LiteralStructType([ir.IntType(8).as_pointer(), LONG.as_pointer()])  # a function and its arguments


class Signature(NamedTuple):
    """All that a hot loop knows of a formula: the kind of each input, and the number of outputs."""

    inputs: tuple[str, ...]
    outputs: int

    def llvm(self) -> ir.FunctionType:
        inputs = [ir.VectorType(ELEMENTS[kind], LANES) for kind in self.inputs]
        return ir.FunctionType(ir.ArrayType(ir.VectorType(FLOAT, LANES), self.outputs), [LONG.as_pointer(), *inputs])


def signature_of(formula: Program) -> Signature:
    return Signature(tuple(formula.inputs), len(formula.outputs))


def formula_value(builder: ir.IRBuilder, formula: Program, arguments: ir.Value) -> ir.Value:
    """Define the formula's function in the builder's module, and give a FORMULA."""
    function = ir.Function(builder.module, signature_of(formula).llvm(), builder.module.get_unique_name("formula"))
    function.attributes.add("alwaysinline")
    inside, (own_arguments, *inputs) = ir.IRBuilder(function.append_basic_block()), function.args
    outputs = Lowering(inside, formula, LANES, own_arguments, inputs, in_loop=True).evaluate()
    inside.ret(_aggregate(inside, function.return_value.type, outputs))
    return _aggregate(builder, FORMULA, [builder.bitcast(function, FORMULA.elements[0]), arguments])


def _aggregate(builder: ir.IRBuilder, of_type: ir.Type, members: Sequence[ir.Value]) -> ir.Value:
    whole = of_type(ir.Undefined)
    for number, member in enumerate(members):
        whole = builder.insert_value(whole, member, number)
    return whole


def load_argument(builder: ir.IRBuilder, arguments: ir.Value, number: int, as_type: ir.Type) -> ir.Value:
    """A launch's arguments are 64-bit words: addresses, integers, and floats in the low half."""
    word = builder.load(vectors.address(builder, arguments, LONG(number), as_type))
    word.set_metadata("invariant.load", builder.module.add_metadata([]))
    return word


class Lowering:
    """Emits the instructions of a formula that only reads memory."""

    def __init__(
        self,
        builder: ir.IRBuilder,
        program: Program,
        lanes: int,
        arguments: ir.Value | None = None,
        inputs: Sequence[ir.Value] = (),
        in_loop: bool = False,
    ) -> None:
        """A hot loop never writes what its formulas read, and their roots and quotients may be off in the last bits."""
        self.builder, self.program, self.lanes, self.arguments, self.inputs = builder, program, lanes, arguments, inputs
        self.in_loop, self.estimates = in_loop, _ESTIMATES if in_loop and LANES == 16 and HAS_AVX512 else ()
        self.values: dict[int, Any] = {}
        self.varying: set[int] = set()  # instructions whose result differs between items
        for number, instruction in enumerate(program.instructions):
            if instruction.operation in ("input", "load_own") or self.varying.intersection(instruction.operands):
                self.varying.add(number)

    def evaluate(self) -> list[ir.Value]:
        for number in range(len(self.program.instructions)):
            self.emit(number)
        return [self.values[output] for output in self.program.outputs]

    def emit(self, number: int) -> None:
        instruction = self.program.instructions[number]
        operands = [self.values[operand] for operand in instruction.operands]
        method = getattr(self, f"_{instruction.operation}", self._arithmetic)
        self.values[number] = method(instruction, *operands)

    def vector_type(self, kind: str) -> ir.VectorType:
        return ir.VectorType(ELEMENTS[kind], self.lanes)

    def indices(self, instruction: Instruction, position: int) -> list[ir.Value]:
        """An index operand lane by lane, or just once if all lanes share it."""
        operand = instruction.operands[position]
        lanes = vectors.lanes_of(self.builder, self.values[operand])
        return [self.builder.zext(lane, LONG) for lane in (lanes if operand in self.varying else lanes[:1])]

    def _arithmetic(self, instruction: Instruction, *operands: ir.Value) -> ir.Value:
        builder, operation = self.builder, instruction.operation
        is_float = operands[-1].type.element == FLOAT
        if operation in _BUILDER_METHODS:
            return getattr(builder, _BUILDER_METHODS[operation][not is_float])(*operands)
        if operation in _INTRINSICS:
            return vectors.call(builder, _INTRINSICS[operation], *operands)
        if operation in _COMPARISONS:
            return (builder.fcmp_ordered if is_float else builder.icmp_signed)(_COMPARISONS[operation], *operands)
        if operation in _CONVERSIONS:
            return getattr(builder, _CONVERSIONS[operation])(*operands, self.vector_type(instruction.kind))
        return Lowering(builder, elementary_functions()[operation], self.lanes, inputs=operands).evaluate()[0]

    def _input(self, instruction: Instruction) -> ir.Value:
        return self.inputs[instruction.detail]

    def _identity(self, _: Instruction, operand: ir.Value) -> ir.Value:
        return operand

    def _constant(self, instruction: Instruction) -> ir.Value:
        number = float(np.float32(instruction.detail)) if instruction.kind == "float" else int(instruction.detail)
        return self.vector_type(instruction.kind)([number] * self.lanes)

    def _parameter(self, instruction: Instruction) -> ir.Value:
        scalar = load_argument(self.builder, self.arguments, instruction.detail.number, ELEMENTS[instruction.kind])
        return vectors.splat(self.builder, scalar, self.lanes)

    def _buffer(self, instruction: Instruction) -> ir.Value:
        element = {"float": FLOAT, "int": INT, "sums": DOUBLE}.get(instruction.detail.form, ROW)
        return load_argument(self.builder, self.arguments, instruction.detail.number, element.as_pointer())

    def _sqrt(self, _: Instruction, operand: ir.Value) -> ir.Value:
        return vectors.call(self.builder, "sqrt", operand, fastmath=self.estimates)

    def _divide(self, instruction: Instruction, dividend: ir.Value, divisor: ir.Value) -> ir.Value:
        below = self.program.instructions[instruction.operands[1]]
        if self.in_loop and below.operation == "sqrt":
            root = vectors.call(self.builder, "sqrt", self.values[below.operands[0]], fastmath=_ESTIMATES)
            return self.builder.fdiv(dividend, root, flags=_ESTIMATES)
        return self.builder.fdiv(dividend, divisor, flags=self.estimates)

    def _multiply_high(self, _: Instruction, a: ir.Value, b: ir.Value) -> ir.Value:
        builder, vector, wide = self.builder, a.type, ir.VectorType(LONG, self.lanes)
        if self.lanes == 1:  # LLVM 20, which numba 0.62 uses, aborts on this product of vectors with one lane
            a, b = (builder.zext(builder.bitcast(operand, INT), LONG) for operand in (a, b))
            return builder.bitcast(builder.trunc(builder.lshr(builder.mul(a, b), LONG(32)), INT), vector)
        product = builder.mul(builder.zext(a, wide), builder.zext(b, wide))
        return builder.trunc(builder.lshr(product, wide([32] * self.lanes)), vector)

    def _load(self, instruction: Instruction, pointer: ir.Value, _: ir.Value) -> ir.Value:
        scalars = [self.builder.load(self.builder.gep(pointer, [index])) for index in self.indices(instruction, 1)]
        return vectors.from_lanes(self.builder, scalars * (self.lanes // len(scalars)))

    def _load_row(self, instruction: Instruction, pointer: ir.Value, _: ir.Value) -> list[ir.Value]:
        rows = [self.builder.load(self.builder.gep(pointer, [index])) for index in self.indices(instruction, 1)]
        for row in rows if self.in_loop else ():
            row.set_metadata("invariant.load", self.builder.module.add_metadata([]))
        return vectors.rows_to_columns(self.builder, rows * (self.lanes // len(rows)))

    def _part(self, instruction: Instruction, columns: list[ir.Value]) -> ir.Value:
        return columns[instruction.detail]
