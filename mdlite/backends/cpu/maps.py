"""Compile a Map: a loop in which each share of the work takes some of the items, a vector at a time."""

from collections.abc import Sequence

import numpy as np
from llvmlite import ir

from mdlite.backends.cpu import vectors
from mdlite.backends.cpu.layers import Layers, has_constant_atoms
from mdlite.backends.cpu.layout import SUMS_PITCH
from mdlite.backends.cpu.lowering import Lowering, load_argument
from mdlite.backends.cpu.rows import ConsecutiveRows, LaneRows, ListedRows
from mdlite.backends.cpu.stages import REPEATED, handed_on, stages
from mdlite.backends.cpu.target import LANES
from mdlite.backends.cpu.vectors import DOUBLE, INT, LONG
from mdlite.formula.program import Instruction, Program
from mdlite.plan import Map

KERNEL_TYPE = ir.FunctionType(ir.VoidType(), [LONG.as_pointer(), LONG, LONG])  # arguments, thread, threads
SCRATCH_BYTES, LONGEST_CHUNK = 16384, 8  # vectors go through the stages in chunks that fit the nearest cache
FEW_VECTORS = 7  # of a map for each share, on average; with fewer, the maps are laid end to end


def map_lanes(launch: Map) -> int:
    """Spare lanes cost as much as full ones, so a few items get a short vector."""
    return 1 if not launch.program.inputs else 4 if launch.items <= 4 else LANES


def share_starts(maps: Sequence[Map], shares: int) -> np.ndarray:
    """For each of some maps that run together, each share's first vector, and then the number of vectors.

    As a rule each share gets a part of every map, so that few shares add to any one atom. But a share with only a few
    vectors of each would spend much of its time starting kernels. The maps are then laid end to end and cut into parts
    of equal cost, which leaves a share one or two of them.
    """
    counts = np.array([-(-each.items // map_lanes(each)) for each in maps])
    costs = np.array([each.cost for each in maps])
    if costs.all() and len(maps) < shares and np.average(counts, weights=costs) < FEW_VECTORS * shares:
        ends = np.cumsum((1 + counts) * costs)  # starting a kernel costs as much as one of its vectors
        cuts = np.linspace(0, ends[-1], shares + 1)
        starts = [np.clip(count - (end - cuts) / cost, 0, count) for count, cost, end in zip(counts, costs, ends)]
        return np.rint(starts).astype(np.int64)
    # Every second map is rounded the other way, or the same shares would get the extra vector of each. Not so without
    # costs: an observed step may then have more maps, which must not change how the others are divided.
    roundings = [0 if cost and number % 2 else shares - 1 for number, cost in enumerate(costs)]
    return (np.outer(counts, np.arange(shares + 1)) + np.array(roundings)[:, None]) // shares


def map_module(program: Program, lanes: int, symbol: str) -> str:
    """LLVM IR for a kernel whose arguments are the program's, the number of items, and the `share_starts`."""
    from mdlite.backends.cpu.control_flow import ControlFlowLowering  # which extends this module's

    function = ir.Function(ir.Module(), KERNEL_TYPE, symbol)
    (ControlFlowLowering if program.has_control_flow else MapLowering)(function, program, lanes).emit_kernel()
    return str(function.module)


class MapLowering(Lowering):
    """Lanes past the last item repeat it: their stores are harmless, and their sums are masked."""

    def __init__(self, function: ir.Function, program: Program, lanes: int) -> None:
        arguments, self.thread, self.threads = function.args
        super().__init__(ir.IRBuilder(function.append_basic_block()), program, lanes, arguments)
        self.stages, kept = self.cut_into_stages()
        self.places = {number: place for place, number in enumerate(sorted(kept))}
        self.chunk = max(1, min(LONGEST_CHUNK, SCRATCH_BYTES // (4 * self.lanes * len(self.places) + 1)))
        scratch = self.builder.alloca(ir.ArrayType(self.vector_type("int"), len(self.places)), self.chunk)
        # Empty assembly hides the address, since LLVM takes quadratic time over a local with many uses.
        self.scratch = self.builder.asm(ir.FunctionType(scratch.type, [scratch.type]), "", "=r,0", [scratch], False)
        self.partial_sums: dict[tuple[int, int], ir.Value] = {}  # by buffer instruction and slot

    def cut_into_stages(self) -> tuple[list[list[int]], set[int]]:
        """The stages, and the instructions whose results go from one to another."""
        cut = stages(self.program, self.varying)
        return cut, handed_on(self.program, cut)

    def emit_shared(self) -> None:
        """What is the same for all items."""
        for number, instruction in enumerate(self.program.instructions):
            if number not in self.varying and instruction.kind != "effect":
                self.emit(number)

    def emit_kernel(self) -> None:
        builder, lanes = self.builder, self.lanes
        items = load_argument(builder, self.arguments, len(self.program.arguments), LONG)
        own_starts = builder.gep(self.arguments, [self.thread])
        first, end = (load_argument(builder, own_starts, len(self.program.arguments) + k, LONG) for k in (1, 2))
        with builder.if_then(builder.icmp_signed(">=", first, end)):
            builder.ret_void()

        self.emit_shared()
        self.last_item = builder.sub(items, LONG(1))
        uniform, last_item = self.values, self._spread(self.last_item)
        with vectors.count(self.builder, first, end, self.chunk) as chunk:
            left = builder.sub(end, chunk)
            size = builder.select(builder.icmp_signed("<", left, LONG(self.chunk)), left, LONG(self.chunk))
            for stage in self.stages:
                with vectors.count(self.builder, LONG(0), size) as self.block:
                    self.first_item = builder.mul(builder.add(chunk, self.block), LONG(lanes))
                    item = builder.add(self._spread(self.first_item), self.vector_type("int")(list(range(lanes))))
                    self.active = builder.icmp_signed("<=", item, last_item)
                    self.inputs, self.values = [builder.select(self.active, item, last_item)], dict(uniform)
                    self.emit_stage(stage)
        for (buffer, slot), partial in self.partial_sums.items():
            total = vectors.total(builder, builder.load(partial))
            self._increase(self._sum_address(self.values[buffer], self.thread, slot), total)
        builder.ret_void()

    def emit_stage(self, stage: list[int]) -> None:
        for number in stage:
            instruction = self.program.instructions[number]
            for operand in instruction.operands:
                self._recall(operand)
            self.emit(number)
            if number in self.places:
                convert = self.builder.sext if instruction.kind == "bool" else self.builder.bitcast
                self.builder.store(convert(self.values[number], self.vector_type("int")), self._place(number))

    def _place(self, number: int) -> ir.Value:
        return self.builder.gep(self.scratch, [self.block, LONG(self.places[number])])

    def _recall(self, number: int) -> None:
        if number in self.values:
            return
        instruction = self.program.instructions[number]
        if instruction.operation in REPEATED:
            for operand in instruction.operands:
                self._recall(operand)
            return self.emit(number)
        bits = self.builder.load(self._place(number))
        if instruction.kind == "bool":
            self.values[number] = self.builder.icmp_signed("<", bits, bits.type(None))
        else:
            self.values[number] = self.builder.bitcast(bits, self.vector_type(instruction.kind))

    def _spread(self, number: ir.Value) -> ir.Value:
        return vectors.splat(self.builder, self.builder.trunc(number, INT), self.lanes)

    def _variable(self, of_type: ir.Type) -> ir.Value:
        """A local that is zero when the kernel starts."""
        with self.builder.goto_entry_block():
            pointer = self.builder.alloca(of_type)
            self.builder.store(of_type(None), pointer)
        return pointer

    def _increase(self, pointer: ir.Value, amount: ir.Value) -> None:
        self.builder.store(self.builder.fadd(self.builder.load(pointer), amount), pointer)

    def _masked(self, vector: ir.Value) -> ir.Value:
        return self.builder.select(self.active, vector, vector.type(None))

    def _load_own(self, instruction: Instruction, pointer: ir.Value, _: ir.Value) -> ir.Value:
        start = self.builder.add(self.indices(instruction, 1)[0], self.first_item)
        return self.builder.load(vectors.address(self.builder, pointer, start, self.vector_type(instruction.kind)))

    def _store(self, instruction: Instruction, pointer: ir.Value, _: ir.Value, vector: ir.Value) -> None:
        for index, scalar in zip(self.indices(instruction, 1), vectors.lanes_of(self.builder, vector)):
            self.builder.store(scalar, self.builder.gep(pointer, [index]))

    def _rows(self, instruction: Instruction, position: int) -> LaneRows:
        """Those that an index operand names."""
        if self._is_consecutive(instruction.operands[position]):
            return ConsecutiveRows(self.builder, self.first_item, self.last_item)
        indices = self.indices(instruction, position)
        return ListedRows(self.builder, indices * (self.lanes // len(indices)))

    def _is_consecutive(self, index: int) -> bool:
        is_item = self.program.instructions[index].operation == "input"
        return is_item and self.lanes == 16 and not self.program.has_control_flow

    def _load_row(self, instruction: Instruction, pointer: ir.Value, index: ir.Value) -> list[ir.Value]:
        if not self._is_consecutive(instruction.operands[1]):
            return super()._load_row(instruction, pointer, index)
        rows = self._rows(instruction, 1)
        return rows.to_columns(rows.load(pointer))

    def _store_row(self, instruction: Instruction, pointer: ir.Value, _: ir.Value, *columns: ir.Value) -> None:
        rows = self._rows(instruction, 1)
        rows.store(pointer, rows.from_columns(columns))

    def _raise_flag(self, instruction: Instruction, pointer: ir.Value, condition: ir.Value) -> None:
        with self.builder.if_then(vectors.any_lane(self.builder, condition), likely=False):
            self.builder.store(INT(1), self.builder.gep(pointer, [LONG(instruction.detail)]))

    # Accumulators are as `layers.py` describes.

    def _layers(self, instruction: Instruction) -> Layers:
        quiet = self.program.instructions[instruction.operands[0]].detail.form == "quiet_accumulator"
        rows, count = self.values[instruction.operands[0]], self.indices(instruction, 1)[0]
        return Layers(self.builder, rows, count, LONG(1) if quiet else self.threads)

    def _accumulate(
        self, instruction: Instruction, _: ir.Value, __: ir.Value, atoms: ir.Value, *vector: ir.Value
    ) -> None:
        layers, columns = self._layers(instruction), [*map(self._masked, vector), self.vector_type("float")(None)]
        own, indices = layers.own_rows(self.thread), self.indices(instruction, 2)
        for atom, row in zip(indices * (self.lanes // len(indices)), vectors.columns_to_rows(self.builder, columns)):
            self._increase(self.builder.gep(own, [atom]), row)
        if not has_constant_atoms(self.program, instruction):
            layers.mark(self.thread, self._masked(atoms))

    def _load_accumulated(
        self, instruction: Instruction, _: ir.Value, __: ir.Value, vector: ir.Value
    ) -> list[ir.Value]:
        atoms = self._rows(instruction, 2)
        return atoms.to_columns(self._layers(instruction).totals(atoms, vector))

    def _clear_accumulated(self, instruction: Instruction, _: ir.Value, __: ir.Value, vector: ir.Value) -> None:
        self._layers(instruction).clear(self._rows(instruction, 2), vector)

    # Sums are SUMS_PITCH doubles for each share.

    def _sum_address(self, pointer: ir.Value, thread: ir.Value, slot: int) -> ir.Value:
        return self.builder.gep(pointer, [self.builder.add(self.builder.mul(thread, LONG(SUMS_PITCH)), LONG(slot))])

    def _add_to_sum(self, instruction: Instruction, _: ir.Value, vector: ir.Value) -> None:
        wide, key = ir.VectorType(DOUBLE, self.lanes), (instruction.operands[0], instruction.detail)
        if key not in self.partial_sums:
            self.partial_sums[key] = self._variable(wide)
        self._increase(self.partial_sums[key], self.builder.fpext(self._masked(vector), wide))

    def _load_sum(self, instruction: Instruction, pointer: ir.Value) -> ir.Value:
        total = self._variable(DOUBLE)
        with vectors.count(self.builder, LONG(0), self.threads) as thread:
            self._increase(total, self.builder.load(self._sum_address(pointer, thread, instruction.detail)))
        return vectors.splat(self.builder, self.builder.fptrunc(self.builder.load(total), vectors.FLOAT), self.lanes)

    def _clear_sum(self, instruction: Instruction, pointer: ir.Value) -> None:
        with vectors.count(self.builder, LONG(0), self.threads) as thread:
            self.builder.store(DOUBLE(0), self._sum_address(pointer, thread, instruction.detail))
