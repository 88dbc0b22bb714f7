"""Read the positions in an .xtc or .trr file, frame by frame."""

import math
import struct
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from mdlite.backends.cpu.compiler import kernel_address
from mdlite.backends.cpu.team import NATIVE_KERNEL
from mdlite.errors import InputError, warn
from mdlite.io import trr, xtc
from mdlite.io.text import unreadable
from mdlite.plan import Array, Loop

LARGE_XTC_MAGIC = 2023  # of a frame whose length takes 64 bits
GROUP_BYTES = 128  # more than one atom in full and a run of differences take
# By the number of bits. The writer has no use for the largest.
_SMALL_SIZES = np.array([
    *[0] * xtc.FEWEST_SMALL_BITS, *xtc.SMALL_SIZES,
    2642245, 3329021, 4194304, 5284491, 6658042, 8388607, 10568983, 13316085, 16777216,
], np.int64)  # fmt: skip
_DECODE = Loop(
    "mdlite.io.xtc_decoding.decode",
    {
        "stream": Array("stream", 1, np.uint8),
        "length": 0,
        "sizes": Array("sizes", 1, np.int64),
        "full_bits": 0,
        "small_sizes": Array("small_sizes", 1, np.int64),
        "levels": 0,
        "small_bits": 0,
        "coordinates": Array("coordinates", 1, np.int64),
        "atoms": 0,
        "decoded": Array("decoded", 1, np.int64),
    },
)


class StoredFrame(NamedTuple):
    step: int
    time: float  # ps
    box: np.ndarray  # (3, 3) nm; zeros if there is none
    positions: np.ndarray  # (N, 3) nm


class _Damaged(Exception):
    pass


def read_trajectory(path: Path, atoms: int) -> Iterator[StoredFrame]:
    """The frames that have positions, which must be of that many atoms. The content tells the format."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise unreadable(path, error) from None
    with file:
        reader, found = _Reader(path, file, atoms), False
        for number in count(1):
            if not file.peek(1):
                break
            try:
                frame = reader.frame()
            except EOFError:  # as a run that is going on, or was killed, leaves it
                warn(f"{path} ends within frame {number}, which is left out.")
                break
            except _Damaged:
                if number == 1:
                    raise InputError(f"{path}: this is no .xtc or .trr file, or is damaged. Check the path.") from None
                raise InputError(f"{path}: frame {number} is damaged. Cut it off with gmx trjconv -e.") from None
            if frame:
                found = True
                yield frame
    if not found:
        raise InputError(f"{path}: no frame has positions. Write them with nstxout or nstxout-compressed.")


class _Reader:
    """Both formats are in XDR: big-endian, and padded to four bytes."""

    def __init__(self, path: Path, file: BinaryIO, atoms: int) -> None:
        self._path, self._file, self._atoms = path, file, atoms

    def frame(self) -> StoredFrame | None:
        magic = self._bytes(4)
        if magic == trr.PREAMBLE[:4]:
            return self._trr_frame()
        if int.from_bytes(magic) in (xtc.MAGIC, LARGE_XTC_MAGIC):
            return self._xtc_frame(">q" if int.from_bytes(magic) == LARGE_XTC_MAGIC else ">i")
        raise _Damaged

    def _trr_frame(self) -> StoredFrame | None:
        if self._bytes(len(trr.PREAMBLE) - 4) != trr.PREAMBLE[4:]:
            raise _Damaged
        box_size, virial_size, pressure_size, *sizes, atoms, step = self._unpack(">8x3i8x3iiI4x")
        self._check_atoms(atoms)
        width = box_size // 9 or max(sizes) // (3 * atoms)  # bytes of a number
        tensors = {box_size, virial_size, pressure_size}
        if width not in (4, 8) or not tensors <= {0, 9 * width} or not set(sizes) <= {0, 3 * atoms * width}:
            raise _Damaged
        time, _ = self._reals(2, width).tolist()
        box = self._reals(9, width).reshape(3, 3) if box_size else np.zeros((3, 3))
        self._bytes(virial_size + pressure_size)
        positions = self._reals(sizes[0] // width, width).reshape(-1, 3)
        self._bytes(sizes[1] + sizes[2])  # velocities and forces
        return StoredFrame(step, time, box, positions) if sizes[0] else None

    def _xtc_frame(self, length_format: str) -> StoredFrame:
        atoms, step, time, *box, again = self._unpack(">iI10fi")
        if again != atoms:
            raise _Damaged
        self._check_atoms(atoms)
        if atoms <= xtc.MOST_UNCOMPRESSED:
            return StoredFrame(step, time, np.reshape(box, (3, 3)), self._reals(3 * atoms, 4).reshape(-1, 3))
        precision, *corners, small_bits = self._unpack(">f7i")
        (length,), (lowest, highest) = self._unpack(length_format), np.array(corners, np.int64).reshape(2, 3)
        if not (precision > 0 and (lowest <= highest).all() and 0 < length <= GROUP_BYTES * atoms):
            raise _Damaged
        coordinates = _decompress(self._bytes(length + -length % 4), atoms, highest - lowest + 1, small_bits)
        return StoredFrame(step, time, np.reshape(box, (3, 3)), (coordinates + lowest) / precision)

    def _check_atoms(self, atoms: int) -> None:
        if atoms != self._atoms:
            raise InputError(
                f"{self._path} has {atoms:,} atoms, but the system has {self._atoms:,}. "
                "Give a trajectory of all atoms, or coordinates and a topology of those that it holds."
            )

    def _bytes(self, size: int) -> bytes:
        data = self._file.read(size)
        if len(data) < size:
            raise EOFError
        return data

    def _unpack(self, layout: str) -> tuple:
        return struct.unpack(layout, self._bytes(struct.calcsize(layout)))

    def _reals(self, number: int, width: int) -> np.ndarray:
        return np.frombuffer(self._bytes(number * width), f">f{width}").astype(float)


def _decompress(data: bytes, atoms: int, sizes: np.ndarray, small_bits: int) -> np.ndarray:
    """(atoms, 3) integers, from 0 to below `sizes`."""
    stream = np.frombuffer(data + bytes(GROUP_BYTES), np.uint8)
    coordinates, decoded = np.empty((atoms, 3), np.int64), np.zeros(1, np.int64)
    full_bits = math.prod(sizes.tolist()).bit_length() if sizes.max() <= xtc.LARGEST_COMBINED else 0
    arguments = [
        *(stream.ctypes.data, len(data), sizes.ctypes.data, full_bits),
        *(_SMALL_SIZES.ctypes.data, len(_SMALL_SIZES), small_bits, coordinates.ctypes.data, atoms, decoded.ctypes.data),
    ]
    NATIVE_KERNEL(kernel_address(_DECODE))(struct.pack("10q", *arguments), 0, 1)
    if decoded[0] < atoms or coordinates.min() < 0 or coordinates.max() >= sizes.max():
        raise _Damaged
    return coordinates
