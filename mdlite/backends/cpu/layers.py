"""An Accumulator on the CPU: a layer of rows for each share of the work, and masks of the layers that an atom is in.

The first layer is the pair loops', in which each share has atoms of its own. A quiet accumulator has no other, and nor
has one of a single share. Otherwise there follow the masks, which take a row for each atom, and the shares' layers.
Only what the masks name is ever read or cleared, so the rest of a layer takes neither time nor memory.

An atom has two masks. The host fills the first, once, for all that is added to the atoms of a constant table. Any other
addition sets its bit in the second, which is dropped when the sum is taken with nothing from that layer.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import reduce

import numpy as np
from llvmlite import ir

from mdlite.backends.cpu import vectors
from mdlite.backends.cpu.layout import FIRST_SHARES_LAYER, MASK_BITS, layer_count, shares_per_bit
from mdlite.backends.cpu.rows import LaneRows, ListedRows
from mdlite.backends.cpu.vectors import BOOL, INT, LONG, ROW
from mdlite.formula.program import Instruction, Program
from mdlite.plan import Accumulator, Buffer, Map

MASKS = 1  # their place among the layers
CONSTANT, CHANGING = 0, 1  # an atom's masks
FEW_LAYERS = 12  # up to so many, reading all lanes' rows in each is faster than a branch for each lane


def accumulator_shape(buffer: Accumulator, shares: int) -> tuple[int, int, int]:
    return FIRST_SHARES_LAYER + layer_count(shares) if buffer.contended and shares > 1 else 1, buffer.shape[0], 4


def has_constant_atoms(program: Program, addition: Instruction) -> bool:
    return program.instructions[addition.operands[2]].operation == "load_own"


def mark_tables(launch: Map, starts: np.ndarray, memory_of: Callable[[Buffer], np.ndarray]) -> None:
    """`starts` has each share's first item, and then the end."""
    instructions, shares = launch.program.instructions, len(starts) - 1

    def buffer_of(instruction: Instruction) -> Buffer:
        return launch.arguments[instructions[instruction.operands[0]].detail.number]

    additions = (each for each in instructions if each.operation == "accumulate" and shares > 1)
    constant = (each for each in additions if has_constant_atoms(launch.program, each))
    for forces, table in {(buffer_of(each), buffer_of(instructions[each.operands[2]])) for each in constant}:
        masks = memory_of(forces)[MASKS].view(np.uint64)[:, CONSTANT]
        for share in range(shares):  # of all columns; one that holds no atoms only sets some bits in vain
            atoms = memory_of(table)[:, starts[share] : starts[share + 1]].clip(0, len(masks) - 1)
            masks[atoms] |= np.uint64(1 << share // shares_per_bit(shares))


def mark_all(memory: np.ndarray, shares: int) -> None:
    """For a hand-written loop, in which any share may add to any atom."""
    if shares > 1:
        memory[MASKS].view(np.uint64)[:, CONSTANT] = 2 ** -(-shares // shares_per_bit(shares)) - 1


class Layers:
    """Emits what a kernel does to one accumulator. `atoms` reaches each lane's row, and `vector` has its number."""

    def __init__(self, builder: ir.IRBuilder, rows: ir.Value, count: ir.Value, shares: ir.Value) -> None:
        self._builder, self._rows, self._count = builder, rows, count
        self._are_several = builder.icmp_unsigned(">", shares, LONG(1))
        self._per_bit = builder.udiv(builder.add(shares, LONG(MASK_BITS - 1)), LONG(MASK_BITS))

    def own_rows(self, share: ir.Value) -> ir.Value:
        builder = self._builder
        return self._layer(builder.select(self._are_several, builder.add(share, LONG(FIRST_SHARES_LAYER)), LONG(0)))

    def mark(self, share: ir.Value, vector: ir.Value) -> None:
        builder = self._builder
        bit = builder.shl(LONG(1), builder.udiv(share, self._per_bit))
        with builder.if_then(self._are_several), self._each_lane(vector) as (_, atom):
            mask = self._changing_mask(atom)
            unset = builder.icmp_unsigned("==", builder.and_(builder.load_atomic(mask, "monotonic", 8), bit), LONG(0))
            with builder.if_then(unset, likely=False):
                builder.atomic_rmw("or", mask, bit, "monotonic")

    def totals(self, atoms: LaneRows, vector: ir.Value) -> list[ir.Value]:
        """In the pieces in which `atoms` loads them."""
        builder, pieces = self._builder, atoms.load(self._rows)
        with builder.goto_entry_block():
            totals = builder.alloca(pieces[0].type, len(pieces))
        places = [builder.gep(totals, [LONG(number)]) for number in range(len(pieces))]
        for piece, place in zip(pieces, places):
            builder.store(piece, place)
        for first_lane, group, masks in self._groups(atoms, vector):
            with self._each_layer(masks) as (layer, _):
                for number, piece in enumerate(group.load(layer)):
                    start = vectors.address(builder, builder.bitcast(totals, ROW.as_pointer()), first_lane, piece.type)
                    total = builder.gep(start, [LONG(number)])
                    builder.store(builder.fadd(builder.load(total), piece), total)
        return [*map(builder.load, places)]

    def clear(self, atoms: LaneRows, vector: ir.Value) -> None:
        builder, whole = self._builder, ir.IntType(128)
        atoms.clear(self._rows)
        for _, group, masks in self._groups(atoms, vector):
            unused = self._variable(masks[CHANGING])
            with self._each_layer(masks) as (layer, bit):
                with builder.if_then(self._is_set(builder.and_(builder.load(unused), bit))):
                    holds_some = self._is_set(builder.bitcast(self._union(layer, group), whole))
                    builder.store(builder.xor(builder.load(unused), builder.select(holds_some, bit, LONG(0))), unused)
                group.clear(layer)
            dropped = builder.load(unused)
            with builder.if_then(self._is_set(dropped), likely=False):
                kept, all_masks = (
                    vectors.from_lanes(builder, [LONG(-1), builder.not_(dropped)]),
                    self._layer(LONG(MASKS)),
                )
                pieces = group.load(all_masks)
                kept = vectors.join(builder, [kept] * (pieces[0].type.count // 4))
                words = (builder.and_(builder.bitcast(piece, kept.type), kept) for piece in pieces)
                group.store(all_masks, [builder.bitcast(each, pieces[0].type) for each in words])

    def _groups(self, atoms: LaneRows, vector: ir.Value) -> Iterator[tuple[ir.Value, LaneRows, list[ir.Value]]]:
        """The first lane, rows and masks of lanes to take together: all if in few layers, or else one by one."""
        builder = self._builder
        with builder.if_then(self._are_several):
            masks = self._masks(atoms)
            few = builder.icmp_unsigned("<=", builder.ctpop(builder.or_(*masks)), LONG(FEW_LAYERS))
            with builder.if_else(few) as (together, apart):
                with together:
                    yield LONG(0), atoms, masks
                with apart, self._each_lane(vector) as (lane, atom):
                    yield lane, (alone := ListedRows(builder, [atom])), self._masks(alone)

    def _layer(self, number: ir.Value) -> ir.Value:
        return self._builder.gep(self._rows, [self._builder.mul(number, self._count)])

    def _is_set(self, bits: ir.Value) -> ir.Value:
        return self._builder.icmp_unsigned("!=", bits, bits.type(0))

    def _variable(self, value: ir.Value) -> ir.Value:
        with self._builder.goto_entry_block():
            pointer = self._builder.alloca(value.type)
        self._builder.store(value, pointer)
        return pointer

    def _union(self, layer: ir.Value, atoms: LaneRows) -> ir.Value:
        """The bits that are set in any of their rows, as two words."""
        builder = self._builder
        words = (builder.bitcast(piece, ir.VectorType(LONG, piece.type.count // 2)) for piece in atoms.load(layer))
        return reduce(builder.or_, vectors.split(builder, reduce(builder.or_, words), 2))

    def _masks(self, atoms: LaneRows) -> list[ir.Value]:
        return vectors.lanes_of(self._builder, self._union(self._layer(LONG(MASKS)), atoms))

    def _changing_mask(self, atom: ir.Value) -> ir.Value:
        row = self._builder.gep(self._layer(LONG(MASKS)), [atom])
        return self._builder.gep(self._builder.bitcast(row, LONG.as_pointer()), [LONG(CHANGING)])

    @contextmanager
    def _each_lane(self, vector: ir.Value) -> Iterator[tuple[ir.Value, ir.Value]]:
        """Its number and its atom."""
        builder = self._builder
        atoms = builder.bitcast(self._variable(vector), INT.as_pointer())
        with vectors.count(builder, LONG(0), LONG(vector.type.count)) as lane:
            yield lane, builder.zext(builder.load(builder.gep(atoms, [lane])), LONG)

    @contextmanager
    def _each_layer(self, masks: list[ir.Value]) -> Iterator[tuple[ir.Value, ir.Value]]:
        """Those that the masks name, in the order of the shares, each with its bit."""
        builder, before, mask = self._builder, self._builder.block, self._builder.or_(*masks)
        body, after = builder.append_basic_block(), builder.append_basic_block()
        builder.cbranch(self._is_set(mask), body, after)
        builder.position_at_end(body)
        left = builder.phi(LONG)
        first = builder.add(builder.mul(builder.cttz(left, BOOL(1)), self._per_bit), LONG(FIRST_SHARES_LAYER))
        later = builder.and_(left, builder.sub(left, LONG(1)))
        with vectors.count(builder, first, builder.add(first, self._per_bit)) as layer:
            yield self._layer(layer), builder.xor(left, later)
        left.add_incoming(mask, before)
        left.add_incoming(later, builder.block)
        builder.cbranch(self._is_set(later), body, after)
        builder.position_at_end(after)
