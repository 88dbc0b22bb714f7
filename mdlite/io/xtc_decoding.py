"""Decoding the bits of an .xtc frame, as a loop for the CPU backend to compile. It is imported only for that."""

from typing import Any

from mdlite.backends.cpu.simd import Ints, compiled, inlined

Triple = tuple[int, int, int]


@inlined
def _get(stream: Any, position: int, bits: int) -> int:
    """At most 8 bits, with the highest first. Positions count bits."""
    pair = int(stream[position >> 3]) << 8 | int(stream[(position >> 3) + 1])
    return pair >> 16 - bits - (position & 7) & (1 << bits) - 1


@compiled
def _get_combined(stream: Any, position: int, size_y: int, size_z: int, bits: int) -> Triple:
    """From (x * size_y + y) * size_z + z, with the lowest byte first. That takes up to 72 bits, and so two words."""
    low = high = 0
    for done in range(0, bits, 8):
        byte = _get(stream, position + done, min(8, bits - done))
        if done < 24:
            low |= byte << done
        else:
            high |= byte << done - 24
    rest = (high % size_z) << 24 | low
    xy = ((high // size_z) << 24) + rest // size_z
    return xy // size_y, xy % size_y, rest % size_z


@compiled
def _get_alone(stream: Any, position: int, size: int) -> tuple[int, int]:
    """A number of as many bits as `size` has, and the position after it."""
    number = 0
    while size:
        number, position, size = number << 1 | _get(stream, position, 1), position + 1, size >> 1
    return number, position


@inlined
def _store(coordinates: Ints, atom: int, x: int, y: int, z: int) -> None:
    coordinates[3 * atom], coordinates[3 * atom + 1], coordinates[3 * atom + 2] = x, y, z


@compiled
def decode(
    thread: int,
    threads: int,
    stream: Any,
    length: int,
    sizes: Ints,
    full_bits: int,
    small_sizes: Ints,
    levels: int,
    small_bits: int,
    coordinates: Ints,
    atoms: int,
    decoded: Ints,
) -> None:
    """Fill `coordinates`, (atoms, 3). `decoded` counts those atoms, and falls short if the stream is damaged.

    `stream` has `length` bytes and room for one more group. `small_sizes` has `levels` entries, by the number of bits.
    """
    atom = position = run = 0
    while atom < atoms and 0 <= small_bits < levels and small_sizes[small_bits]:
        if full_bits:
            x, y, z = _get_combined(stream, position, sizes[1], sizes[2], full_bits)
            position += full_bits
        else:
            x, position = _get_alone(stream, position, sizes[0])
            y, position = _get_alone(stream, position, sizes[1])
            z, position = _get_alone(stream, position, sizes[2])
        change = 0
        if _get(stream, position, 1):  # five bits follow: 3 * run + 1 + the change of `small_bits` after this group
            code = _get(stream, position + 1, 5)
            run, change, position = code // 3, code % 3 - 1, position + 5
        position += 1
        if atom + run >= atoms:
            return

        # The atom in full is the group's second. The differences lead to the first, and on to the third, fourth, ...
        _store(coordinates, atom + 1 if run else atom, x, y, z)
        size = small_sizes[small_bits]
        for place in range(run):
            dx, dy, dz = _get_combined(stream, position, size, size, small_bits)
            x, y, z, position = x + dx - size // 2, y + dy - size // 2, z + dz - size // 2, position + small_bits
            _store(coordinates, atom + place + 1 if place else atom, x, y, z)
        if position > 8 * length:
            return
        atom, small_bits = atom + run + 1, small_bits + change
        decoded[0] = atom
