"""Keep the searched list small, and deal its segments out so that all threads have as much to compute.

Plain neighbours come in runs of nearly consecutive clusters. So a stored segment has a word for each run: how far it
starts beyond the last one, and below that a bit for each of its clusters. Its header has the shift in one word, which
leaves room for where the runs start and for their count. Nothing is padded until it is loaded.
"""

from typing import Any

from llvmlite import ir
from numba.core import types

from mdlite.backends.cpu import vectors
from mdlite.backends.cpu.layout import BLOCK_SHIFT, CLUSTER, END, FIRST_BLOCKS, GROUP, HALF_RUN, HEADER, RUN
from mdlite.backends.cpu.loops.atomics import set_bits
from mdlite.backends.cpu.loops.clusters import shares_per_bit
from mdlite.backends.cpu.records import Lists, Parts
from mdlite.backends.cpu.simd import Doubles, Intrinsic, Ints, advance, bit_span, compiled, inlined, intrinsic
from mdlite.backends.cpu.target import HAS_AVX512, LANES
from mdlite.backends.cpu.vectors import INT, LONG
from mdlite.backends.interface import Flag

LIST_OVERFLOW = int(Flag.LIST_OVERFLOW)
SHIFT, FIRST, RUNS = 1, 2, 3  # in a stored header
RUN_MASK, HALF_MASK, LONGEST_JUMP = 2**RUN - 1, 2**HALF_RUN - 1, 2 ** (32 - RUN) - 1


@inlined
def own_segment(parts: Parts, capacity: int, thread: int) -> Ints:
    """A share's room for one segment that is not packed."""
    return advance(parts.segments, thread * 4 * capacity)


@compiled
def store_segment(segment: Ints, stored: Ints) -> int:
    """Returns the words that it takes."""
    start = HEADER + 2 * segment[4]
    for word in range(start):
        stored[word] = segment[word]
    first = segment[start] // CLUSTER
    stored[SHIFT], stored[FIRST] = segment[1] + 8 | segment[2] + 8 << 4 | segment[3] + 8 << 8, first
    runs, last, word = advance(stored, start), 0, 0
    for entry in range(start, start + segment[5]):
        jump = segment[entry] // CLUSTER - first
        while jump > LONGEST_JUMP:  # an empty run
            first, jump, last, word = first + LONGEST_JUMP, jump - LONGEST_JUMP, last + 1, LONGEST_JUMP << RUN
            runs[last] = word
        is_new = jump >= RUN
        word = jump << RUN | 1 if is_new else word | 1 << (jump & RUN - 1)
        first, last = first + is_new * jump, last + is_new
        runs[last] = word
    stored[RUNS] = last + 1 if segment[5] else 0
    return start + stored[RUNS]


@inlined
def _runs(stored: Ints) -> Ints:
    return advance(stored, HEADER + 2 * stored[4])


@inlined
def _split(run: int) -> tuple[int, int]:
    """Its jump and its bits."""
    return run >> RUN & LONGEST_JUMP, run & RUN_MASK


@inlined
def _padded_counts(stored: Ints) -> tuple[int, int]:
    return stored[4] + GROUP - 1 & -GROUP, stored[5] + GROUP - 1 & -GROUP


@inlined
def _after(searched: Lists, place: int) -> int:
    """A place is a word's number, counted through all streams."""
    stored = advance(searched.words, place)
    return place + HEADER + 2 * stored[4] + stored[RUNS]


@inlined
def _skip_ends(searched: Lists, place: int) -> int:
    while searched.words[place] == END:
        place += searched.list_capacity - place % searched.list_capacity
    return place


@intrinsic
def _store_half_run(_: Any, target: Any, first: Any, bits: Any, steps: Any) -> Intrinsic:
    """Store its offsets, and some more up to HALF_RUN. Returns how many it has."""

    def emit(_: Any, builder: ir.IRBuilder, signature: Any, given: list[ir.Value]) -> ir.Value:
        start = vectors.splat(builder, builder.trunc(builder.mul(given[1], LONG(CLUSTER)), INT), HALF_RUN)
        row = vectors.address(builder, given[3], builder.mul(given[2], LONG(HALF_RUN)), start.type)
        offsets = builder.add(start, builder.load(row, align=4))
        builder.store(offsets, vectors.address(builder, given[0], LONG(0), start.type), align=4)
        return builder.ctpop(given[2])

    return types.int64(target, types.int64, types.int64, steps), emit


@intrinsic
def compress(_: Any, target: Any, source: Any, chosen: Any, steps: Any) -> Intrinsic:
    """Copy those of a vector of ints whose bits are set, and return their number. It overwrites a whole vector.

    Only AVX-512 has an instruction for this. Elsewhere the `steps` of a half run with those bits give the order.
    """

    def emit(_: Any, builder: ir.IRBuilder, signature: Any, given: list[ir.Value]) -> ir.Value:
        lanes = LANES if HAS_AVX512 else min(LANES, HALF_RUN)
        kind, count = ir.VectorType(INT, lanes), LONG(0)
        for first in range(0, LANES, lanes):
            words = builder.load(vectors.address(builder, given[1], LONG(first), kind), align=4)
            bits = builder.and_(builder.lshr(given[2], LONG(first)), LONG(2**lanes - 1))
            if HAS_AVX512:
                mask = builder.bitcast(builder.trunc(bits, ir.IntType(lanes)), ir.VectorType(vectors.BOOL, lanes))
                kept = vectors.call(builder, "experimental.vector.compress", words, mask, kind(ir.Undefined))
            else:
                row = builder.load(vectors.address(builder, given[3], builder.mul(bits, LONG(HALF_RUN)), kind), align=4)
                order = vectors.lanes_of(builder, builder.udiv(row, kind([CLUSTER] * lanes)))
                kept = vectors.from_lanes(builder, [builder.extract_element(words, lane) for lane in order])
            builder.store(kept, vectors.address(builder, given[0], count, kind), align=4)
            count = builder.add(count, builder.ctpop(bits))
        return count

    return types.int64(target, source, types.int64, steps), emit


@compiled
def load_segment(searched: Lists, parts: Parts, place: int, segment: Ints) -> int:
    """The one at that place, or else the next. Returns the place after it."""
    place = _skip_ends(searched, place)
    stored, padding = advance(searched.words, place), CLUSTER * (searched.capacity - 1)
    segment[0], (segment[4], segment[5]) = stored[0], _padded_counts(stored)
    for vector in range(3):
        segment[1 + vector] = (stored[SHIFT] >> 4 * vector & 15) - 8
    masked = advance(segment, HEADER + 2 * stored[4])
    for word in range(HEADER, HEADER + 2 * stored[4]):
        segment[word] = stored[word]
    for entry in range(GROUP - 1):
        masked[2 * entry], masked[2 * entry + 1] = padding, 0
    runs, first, plain = _runs(stored), stored[FIRST], advance(segment, HEADER + 2 * segment[4])
    for run in range(stored[RUNS]):
        jump, bits = _split(runs[run])
        first += jump
        plain = advance(plain, _store_half_run(plain, first, bits & HALF_MASK, parts.run_steps))
        plain = advance(plain, _store_half_run(plain, first + HALF_RUN, bits >> HALF_RUN, parts.run_steps))
    for entry in range(GROUP - 1):
        plain[entry] = padding
    return _after(searched, place)


@inlined
def _cost(stored: Ints, solutes: Ints, weights: Ints) -> int:
    (masked, plain), is_solute = _padded_counts(stored), solutes[stored[0] // CLUSTER]
    extra = weights[2] * min(masked + plain, LANES) + weights[3] * is_solute * (masked + plain)
    return weights[0] * masked + weights[1] * plain + extra


@compiled
def weigh(thread: int, threads: int, searched: Lists, solutes: Ints, weights: Ints, costs: Ints) -> None:
    """The cost of a share's stream."""
    place, cost = thread * searched.list_capacity, 0
    while searched.words[place] != END:
        place, cost = _after(searched, place), cost + _cost(advance(searched.words, place), solutes, weights)
    costs[thread] = cost


@inlined
def _note_layer(touched: Ints, blocks: Ints, cluster: int, bit: int) -> None:
    """Of a share that will add forces to this cluster."""
    if not touched[cluster >> BLOCK_SHIFT] & bit:
        set_bits(touched, cluster >> BLOCK_SHIFT, bit)
        blocks[0] = min(blocks[0] + 1, FIRST_BLOCKS - 1)
        blocks[blocks[0]] = cluster >> BLOCK_SHIFT


@inlined
def _note_layers(stored: Ints, touched: Ints, blocks: Ints, bit: int) -> None:
    _note_layer(touched, blocks, stored[0] // CLUSTER, bit)
    for entry in range(stored[4]):
        _note_layer(touched, blocks, stored[HEADER + 2 * entry] // CLUSTER, bit)
    runs, first = _runs(stored), stored[FIRST]
    for run in range(stored[RUNS]):
        jump, bits = _split(runs[run])
        first += jump
        last = first + max(bit_span(bits)[1] - 1, 0)
        for cluster in first, first + last >> 1, last:  # a run is no longer than two blocks
            _note_layer(touched, blocks, cluster, bit)


@compiled
def deal_out(
    thread: int,
    threads: int,
    searched: Lists,
    solutes: Ints,
    weights: Ints,
    costs: Ints,
    fractions: Doubles,
    parts: Parts,
    room: int,
    padding: int,
    touched: Ints,
    first_blocks: Ints,
    flags: Ints,
) -> None:
    """A share gets the segments that start between its fraction of the whole cost and the next share's.

    Its pruned list has `room` for so many words, and pruning may add `padding` to a segment.
    """
    total = 0
    for stream in range(threads):
        total += costs[stream]
    low, high = int(total * fractions[thread]), int(total * fractions[thread + 1])
    stream, before = 0, 0
    while stream < threads - 1 and before + costs[stream] <= low:
        stream, before = stream + 1, before + costs[stream]
    place, count, room = stream * searched.list_capacity, 0, room - 4 * LANES
    blocks = advance(first_blocks, thread * FIRST_BLOCKS)
    blocks[0] = 0
    while before < high and room >= 0:
        place = _skip_ends(searched, place)
        stored = advance(searched.words, place)
        if before >= low:
            masked, plain = _padded_counts(stored)
            room -= HEADER + 2 * masked + plain + padding
            _note_layers(stored, touched, blocks, 1 << thread // shares_per_bit(threads))
            parts.starts[thread], count = parts.starts[thread] if count else place, count + (room >= 0)
        place, before = _after(searched, place), before + _cost(stored, solutes, weights)
    parts.counts[thread] = count
    if room < 0:
        flags[LIST_OVERFLOW] = 1
