"""Halve a large system's pruned list of molecules. A segment's neighbours have nearby numbers, so 16 bits name each.

A narrow segment has the usual header, but with its masked count inverted, and then: the offset that its codes count
from, the number of masks that may not be 0, those masks, and a code for each lane of each tile. The first LANES codes
stand for the clusters that pad the lists. A segment that is too long, or reaches too far, stays as it is.
"""

from typing import Any

from llvmlite import ir
from numba.core import types

from mdlite.backends.cpu import vectors
from mdlite.backends.cpu.layout import CLUSTER, HEADER
from mdlite.backends.cpu.simd import Intrinsic, Ints, advance, inlined, intrinsic, stack_ints
from mdlite.backends.cpu.target import LANES
from mdlite.backends.cpu.vectors import INT, LONG

LONGEST = 1024  # words of a segment that is narrowed
BASE, MASK_COUNT, MASKS = range(HEADER, HEADER + 3)
BELOW_FIRST = 1024 * CLUSTER  # room for neighbours that come before a segment's first
TILE_WORDS = LANES // 2
OFFSETS, CODES = ir.VectorType(INT, LANES), ir.VectorType(ir.IntType(16), LANES)


def _offsets_of(builder: ir.IRBuilder, codes: ir.Value, base: ir.Value, padding: ir.Value) -> ir.Value:
    codes = builder.zext(codes, OFFSETS)
    start = builder.select(builder.icmp_unsigned("<", codes, OFFSETS(LANES)), padding, base)
    return builder.add(start, builder.mul(codes, OFFSETS(CLUSTER)))


def _operands(builder: ir.IRBuilder, given: list[ir.Value]) -> list[ir.Value]:
    places = (vectors.address(builder, pointer, LONG(0), kind) for pointer, kind in zip(given, (OFFSETS, CODES)))
    return [*places, *(vectors.splat(builder, builder.trunc(number, INT), LANES) for number in given[2:])]


@intrinsic
def _encode(_: Any, offsets: Any, codes: Any, base: Any, padding: Any) -> Intrinsic:
    """A tile. Returns whether its codes give the same offsets back."""

    def emit(_: Any, builder: ir.IRBuilder, signature: Any, given: list[ir.Value]) -> ir.Value:
        source, target, base, padding = _operands(builder, given)
        offsets = builder.load(source, align=4)
        start = builder.select(builder.icmp_signed("<", offsets, padding), base, padding)
        codes = builder.trunc(builder.udiv(builder.sub(offsets, start), OFFSETS(CLUSTER)), CODES)
        builder.store(codes, target, align=4)
        wrong = builder.icmp_unsigned("!=", _offsets_of(builder, codes, base, padding), offsets)
        return builder.icmp_unsigned("==", builder.bitcast(wrong, ir.IntType(LANES)), ir.IntType(LANES)(0))

    return types.boolean(offsets, codes, types.int64, types.int64), emit


@intrinsic
def _decode(_: Any, offsets: Any, codes: Any, base: Any, padding: Any) -> Intrinsic:
    def emit(_: Any, builder: ir.IRBuilder, signature: Any, given: list[ir.Value]) -> None:
        target, source, base, padding = _operands(builder, given)
        builder.store(_offsets_of(builder, builder.load(source, align=4), base, padding), target, align=4)

    return types.void(offsets, codes, types.int64, types.int64), emit


@inlined
def tile_offsets(entries: Ints, number: int, masked: int) -> Ints:
    """Of a tile, if the first so many are masked."""
    return advance(entries, (number + min(number, masked)) * LANES)


@inlined
def narrow(segment: Ints, masks: int, padding: int) -> int:
    """In place; returns its new length. Only its first so many masks count, and `padding` is the first such cluster."""
    masked, plain, entries = segment[4], segment[5], advance(segment, HEADER)
    length, tiles, base = HEADER + 2 * masked + plain, (masked + plain) // LANES, entries[0] - BELOW_FIRST
    if length > LONGEST:
        return length
    words, fits = stack_ints(LONGEST), True
    for entry in range(masks):
        words[entry] = entries[entry + (entry & -LANES) + LANES]
    for number in range(tiles):
        codes = advance(words, masks + number * TILE_WORDS)
        fits &= _encode(tile_offsets(entries, number, masked // LANES), codes, base, padding)
    if not fits:
        return length
    segment[4], segment[BASE], segment[MASK_COUNT] = ~masked, base, masks
    for word in range(masks + tiles * TILE_WORDS):
        segment[MASKS + word] = words[word]
    return MASKS + masks + tiles * TILE_WORDS


@inlined
def widen(segment: Ints, wide: Ints, padding: int) -> int:
    """Put a narrow segment's counts and entries in `wide`, in the usual form. Returns its length in the list."""
    masked, base, masks = ~segment[4], segment[BASE], segment[MASK_COUNT]
    wide[4], wide[5], entries, tiles = masked, segment[5], advance(wide, HEADER), (masked + segment[5]) // LANES
    for number in range(masked // LANES):
        for lane in range(LANES):
            entries[(2 * number + 1) * LANES + lane] = 0
    for entry in range(masks):
        entries[entry + (entry & -LANES) + LANES] = segment[MASKS + entry]
    for number in range(tiles):
        codes = advance(segment, MASKS + masks + number * TILE_WORDS)
        _decode(tile_offsets(entries, number, masked // LANES), codes, base, padding)
    return MASKS + masks + tiles * TILE_WORDS
