"""The built-in FFT on the CPU. A vector holds one element of many lines, so no butterfly needs a shuffle.

The spectrum takes the grid's place. It is [kz][real, imaginary][kx][ky], with ky up to the Nyquist frequency.
A line is (real parts, imaginary parts, stride); swapping the parts on both sides inverts a transform.
An axis is (two codelets' addresses, their lengths, twiddle factors).
"""

from typing import Any, TypeAlias

from mdlite.backends.cpu.records import GridLayout
from mdlite.backends.cpu.simd import (
    Floats,
    Ints,
    Vec,
    advance,
    call_address,
    compiled,
    fma,
    inlined,
    load,
    load_transposed,
    prefetch,
    share,
    splat,
    store,
)
from mdlite.backends.cpu.target import LANES

CACHE_LINE = 16  # floats

Line: TypeAlias = tuple[Floats, Floats, int]
Axis: TypeAlias = Any


@inlined
def _axis(plan: Ints, twiddles: Floats, axis: int) -> Axis:
    entry = advance(plan, 5 * axis)
    return entry[0], entry[1], entry[2], entry[3], advance(twiddles, entry[4])


@inlined
def _part(line: Line, first: int, step: int) -> Line:
    return advance(line[0], first * line[2]), advance(line[1], first * line[2]), step * line[2]


@inlined
def _swapped(line: Line) -> Line:
    return line[1], line[0], line[2]


@inlined
def _interleaved(memory: Floats) -> Line:
    return memory, advance(memory, LANES), 2 * LANES


@inlined
def _get(line: Line, index: int) -> tuple[Vec, Vec]:
    return load(line[0], index * line[2], LANES), load(line[1], index * line[2], LANES)


@inlined
def _put(line: Line, index: int, real: Vec, imaginary: Vec) -> None:
    store(line[0], index * line[2], real)
    store(line[1], index * line[2], imaginary)


@compiled
def _transform(axis: Axis, source: Line, target: Line, work: Floats) -> None:
    """One step of Cooley and Tukey; the codelets do the rest."""
    first_codelet, second_codelet, first, second, twiddles = axis
    between = _interleaved(work)
    for index in range(second):
        factors = (advance(twiddles, 2 * first * index),)
        call_address(first_codelet, _part(source, index, second) + _part(between, index, second) + factors)
    for index in range(first):
        call_address(second_codelet, _part(between, index * second, 1) + _part(target, index, first) + (twiddles,))


@compiled
def _transpose(source: Line, target: Line, rows: int, columns: int) -> None:
    """Rounds rows up to whole vectors, and columns up to a multiple of four."""
    for part in range(2):
        before, after = (source[1], target[1]) if part else (source[0], target[0])
        for row_block in range((rows + LANES - 1) // LANES):
            for column_block in range((columns + 3) // 4):
                row, column = LANES * row_block, 4 * column_block
                turned = load_transposed(before, row * source[2] + column, source[2])
                for offset in range(4):
                    store(after, (column + offset) * target[2] + row, turned[offset])


@inlined
def _shifted(line: Line, lanes: int) -> Line:
    return advance(line[0], lanes), advance(line[1], lanes), line[2]


@compiled
def planes(
    thread: int,
    threads: int,
    backward: int,
    blocks_y: int,
    blocks_x: int,
    parts: int,
    plan: Ints,
    twiddles: Floats,
    grid: Floats,
    layout: GridLayout,
    halfway: Floats,
    half_pitch: int,
    scratch: Floats,
    scratch_pitch: int,
) -> None:
    """Transform along y and x, from the grid to the spectrum or back. Two real lines make one complex one.

    A plane has so many blocks of lines along y and along x; 0 leaves that axis to another launch. With one axis, a
    plane may be shared out in `parts`, and `halfway` holds all planes. With both, it holds one for each share.
    """
    size_x, size_y, size_z, row_pitch, plane_pitch = layout
    along_x, along_y = _axis(plan, twiddles, 0), _axis(plan, twiddles, 1)
    half, area, scratch = size_y // 2 + 1, row_pitch * half_pitch, advance(scratch, thread * scratch_pitch)
    by_x, paired = _interleaved(scratch), _interleaved(advance(scratch, 2 * LANES * row_pitch))
    work = advance(scratch, 2 * LANES * (row_pitch + size_y))
    for x in range(size_x, row_pitch):  # padding must not carry old values along
        _put(by_x, x, splat(0, LANES), splat(0, LANES))

    first, end = share(size_z * parts, thread, threads)
    for piece in range(first, end):
        z, part = piece // parts, piece % parts
        own = advance(halfway, 2 * area * (thread if blocks_x and blocks_y else z))
        by_ky = own, advance(own, area), row_pitch  # [ky][x]
        waves = advance(grid, z * plane_pitch), advance(grid, z * plane_pitch + size_x * half_pitch), half_pitch
        for ky in range(part * LANES, blocks_x * LANES if backward else 0, parts * LANES):
            _transform(along_x, _swapped(_shifted(waves, ky)), _swapped(by_x), work)
            _transpose(by_x, _part(by_ky, ky, 1), row_pitch, min(LANES, half - ky))
        for block in range(part, blocks_y, parts):
            x = 2 * LANES * block
            real = advance(grid, z * plane_pitch + x), advance(grid, z * plane_pitch + x + LANES), row_pitch
            left, right = _shifted(by_ky, x), _shifted(by_ky, x + LANES)
            if backward:
                for k in range(half):
                    (a, b), (c, d) = _get(left, k), _get(right, k)
                    _put(paired, size_y - k if k else 0, a + d, c - b)
                    _put(paired, k, a - d, b + c)
                _transform(along_y, _swapped(paired), _swapped(real), work)
            else:
                _transform(along_y, real, paired, work)
                for k in range(half):
                    (a, b), (c, d) = _get(paired, k), _get(paired, size_y - k if k else 0)
                    _put(left, k, (a + c) * 0.5, (b - d) * 0.5)
                    _put(right, k, (b + d) * 0.5, (c - a) * 0.5)
        for ky in range(part * LANES, 0 if backward else blocks_x * LANES, parts * LANES):
            _transpose(_part(by_ky, ky, 1), by_x, LANES, size_x)
            _transform(along_x, by_x, _shifted(waves, ky), work)


@compiled
def filter_columns(
    thread: int,
    threads: int,
    plan: Ints,
    twiddles: Floats,
    size_z: int,
    columns: int,
    spectrum: Floats,
    plane_pitch: int,
    influence: Floats,
    power: Floats,
    with_power: int,
    scratch: Floats,
    scratch_pitch: int,
) -> None:
    """Transform along z, multiply by `influence`, and transform back. It and `power` are [block][kz][lane]."""
    along_z, scratch = _axis(plan, twiddles, 2), advance(scratch, thread * scratch_pitch)
    waves, work = _interleaved(scratch), advance(scratch, 2 * LANES * size_z)
    first, end = share(columns // LANES, thread, threads)
    for block in range(first, end):
        column = _shifted((spectrum, advance(spectrum, columns), plane_pitch), block * LANES)
        ahead = min(CACHE_LINE, LANES * (end - 1 - block))  # the next cache line; no processor foresees this stride
        _transform(along_z, column, waves, work)
        for k in range(size_z):
            (real, imaginary), at = _get(waves, k), (block * size_z + k) * LANES
            prefetch(column[0], k * plane_pitch + ahead)
            prefetch(column[1], k * plane_pitch + ahead)
            if with_power:
                store(power, at, fma(real, real, imaginary * imaginary))
            _put(waves, k, real * load(influence, at, LANES), imaginary * load(influence, at, LANES))
        _transform(along_z, _swapped(waves), _swapped(column), work)
