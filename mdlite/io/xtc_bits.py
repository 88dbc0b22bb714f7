"""The stream of bits in an .xtc frame, as a loop for the CPU backend to compile. It is imported only for that."""

from typing import Any

from mdlite.backends.cpu.simd import Ints, compiled, inlined

LONGEST_RUN = 8
Triple = tuple[int, int, int]


@inlined
def _put(stream: Any, position: int, number: int, bits: int) -> int:
    """Append the lowest bits of a number, at most 8, with the highest first. Positions count bits."""
    pair = (number & (1 << bits) - 1) << 16 - bits - (position & 7)
    stream[position >> 3] |= pair >> 8
    stream[(position >> 3) + 1] = pair & 255
    return position + bits


@compiled
def _put_combined(stream: Any, position: int, triple: Triple, size_y: int, size_z: int, bits: int) -> int:
    """(x * size_y + y) * size_z + z, with the lowest byte first. That takes up to 72 bits, and so two words."""
    xy = triple[0] * size_y + triple[1]
    low = (xy & 0xFFFFFF) * size_z + triple[2]
    high = (xy >> 24) * size_z + (low >> 24)
    for done in range(0, bits, 8):
        position = _put(stream, position, low >> done if done < 24 else high >> done - 24, min(8, bits - done))
    return position


@compiled
def _put_alone(stream: Any, position: int, number: int, size: int) -> int:
    """In as many bits as `size` has, with the highest first."""
    for bit in range(31, -1, -1):
        if size >> bit:
            position = _put(stream, position, number >> bit, 1)
    return position


@inlined
def _atom(coordinates: Ints, atoms: int, atom: int) -> Triple:
    return coordinates[atom], coordinates[atoms + atom], coordinates[2 * atoms + atom]


@inlined
def _difference(coordinates: Ints, atoms: int, first: int, place: int) -> Triple:
    """A group's second atom is stored in full, then its first, its third, its fourth and so on, each as a difference.

    That order suits water, whose oxygen comes first. `place` counts the differences.
    """
    atom = first if place == 0 else first + place + 1
    reference = first + 1 if place == 0 else first if place == 1 else first + place
    a, b = _atom(coordinates, atoms, atom), _atom(coordinates, atoms, reference)
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@compiled
def encode(
    thread: int,
    threads: int,
    coordinates: Ints,
    atoms: int,
    sizes: Ints,
    full_bits: int,
    small_size: int,
    small_bits: int,
    stream: Any,
    length: Ints,
) -> None:
    """Fill `stream`, which starts as zeros, and give its length in bytes.

    `coordinates` is (3, atoms), from 0 to below `sizes`. If `full_bits` is 0, a full atom is three separate numbers.
    """
    first, position, last_run, half = 0, 0, -1, small_size // 2
    while first < atoms:
        run = 0
        while run < min(LONGEST_RUN, atoms - first - 1):
            x, y, z = _difference(coordinates, atoms, first, run)
            if max(abs(x), abs(y), abs(z)) >= half:
                break
            run += 1

        full = _atom(coordinates, atoms, first + 1 if run else first)
        if full_bits:
            position = _put_combined(stream, position, full, sizes[1], sizes[2], full_bits)
        else:
            for axis in range(3):
                position = _put_alone(stream, position, full[axis], sizes[axis])

        if run == last_run:
            position += 1  # a 0
        else:  # a 1, and then five bits: 3 * run, plus 1 for "the small size stays as it is"
            position = _put(stream, position, 32 + 3 * run + 1, 6)
        for place in range(run):
            x, y, z = _difference(coordinates, atoms, first, place)
            position = _put_combined(
                stream, position, (x + half, y + half, z + half), small_size, small_size, small_bits
            )
        first, last_run = first + run + 1, run
    length[0] = (position + 7) >> 3
