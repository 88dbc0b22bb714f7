"""The .trr format: positions, velocities and forces in single precision."""

import struct
from pathlib import Path

import numpy as np

PREAMBLE = struct.pack(">3i12s", 1993, 13, 12, b"GMX_trn_file")  # the magic number and the version string


class TrrWriter:
    """Steps wrap at 2^32."""

    def __init__(self, path: str | Path, append: bool = False) -> None:
        self._file = Path(path).open("ab" if append else "wb")  # noqa: SIM115

    def write(
        self,
        step: int,
        time: float,
        box: np.ndarray,
        positions: np.ndarray | None = None,
        velocities: np.ndarray | None = None,
        forces: np.ndarray | None = None,
    ) -> None:
        arrays = (box, positions, velocities, forces)
        blocks = [b"" if array is None else np.asarray(array, ">f4").tobytes() for array in arrays]
        box_size, *sizes = map(len, blocks)
        if not any(sizes):
            raise ValueError("a .trr frame needs positions, velocities or forces")
        # The padding stands for the sizes of obsolete blocks, the number of energies, and lambda.
        header = struct.pack(">8xi16x3iiI4xf4x", box_size, *sizes, max(sizes) // 12, step % 2**32, time)
        self._file.write(b"".join([PREAMBLE, header, *blocks]))
        self._file.flush()

    def close(self) -> None:
        self._file.close()
