"""The .xtc and .trr readers, on files that MDAnalysis and GROMACS wrote."""

import struct
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from MDAnalysis.lib.formats.libmdaxdr import TRRFile, XTCFile

from mdlite.errors import InputError, InputWarning
from mdlite.io.trajectories import read_trajectory
from mdlite.io.trr import PREAMBLE

BOX = np.array([[3, 0, 0], [1, 4, 0], [-1, 1, 5]], np.float32)
WATER, ATOMS = Path(__file__).parents[1] / "terms/data/gromos/three_frames.xtc", 1490


@pytest.mark.parametrize(("atoms", "extent"), [(9, 3), (10, 3), (500, 3), (500, 9000), (500, 40_000)])
def test_xtc(tmp_path, atoms, extent):
    """Chains with steps of many sizes; the largest extents take over 64 bits for an atom, or three numbers."""
    random = np.random.default_rng(atoms)
    steps = random.standard_normal((atoms, 3)) * 10 ** np.sin(np.arange(atoms) / 20)[:, None] / 30
    positions = steps.cumsum(axis=0) + random.uniform(-extent, extent, (atoms, 3))[np.arange(atoms) // 25] / 2
    with XTCFile(str(tmp_path / "a.xtc"), "w") as file:
        for step in 0, 20:
            file.write(positions.astype(np.float32), BOX, step, step / 8, 1000)
    _, last = read_trajectory(tmp_path / "a.xtc", atoms)
    assert (last.step, last.time, last.box.tolist()) == (20, 2.5, BOX.tolist())
    assert last.positions == pytest.approx(positions, abs=5.01e-4 + 2e-7 * extent)


def test_trr_frames_without_positions_are_passed_over(tmp_path):
    positions = np.arange(12, dtype=np.float32).reshape(4, 3)
    with TRRFile(str(tmp_path / "a.trr"), "w") as file:
        file.write(None, positions, None, BOX, 1, 0.25, 0, 4)
        file.write(positions, -positions, 2 * positions, BOX, 2, 0.5, 0, 4)
    (frame,) = read_trajectory(tmp_path / "a.trr", 4)
    assert (frame.step, frame.time, frame.box.tolist()) == (2, 0.5, BOX.tolist())
    assert np.array_equal(frame.positions, positions)


def test_trr_in_double_precision_without_a_box(tmp_path):
    sizes = 0, 0, 0, 0, 0, 0, 0, 24, 0, 0
    (tmp_path / "a.trr").write_bytes(PREAMBLE + struct.pack(">13i5d", *sizes, 1, 9, 0, 0.1, 0, 0.1, 0.2, 0.3))
    (frame,) = read_trajectory(tmp_path / "a.trr", 1)
    assert (frame.step, frame.time, frame.positions.tolist(), frame.box.any()) == (9, 0.1, [[0.1, 0.2, 0.3]], False)


def test_an_unfinished_last_frame_earns_a_warning(tmp_path):
    (tmp_path / "a.xtc").write_bytes(WATER.read_bytes()[:-100])
    with pytest.warns(InputWarning, match="ends within frame 3"):
        assert len(list(read_trajectory(tmp_path / "a.xtc", ATOMS))) == 2


def test_refusals(tmp_path):
    with pytest.raises(InputError, match="has 1,490 atoms, but the system has 62"):
        next(read_trajectory(WATER, 62))
    for content, message in (b"", "no frame has positions"), (b"Some water\n3\n", "no .xtc or .trr file"):
        (tmp_path / "a.xtc").write_bytes(content)
        with pytest.raises(InputError, match=message):
            next(read_trajectory(tmp_path / "a.xtc", ATOMS))


def test_damage_gives_whole_frames_or_a_refusal(tmp_path):
    random, refusals = np.random.default_rng(0), 0
    for reach in [100, 5000] * 100:  # the header, or the first frame's bits
        data = np.fromfile(WATER, np.uint8)
        data[random.integers(reach, size=2)] = random.integers(256, size=2)
        data.tofile(tmp_path / "a.xtc")
        refusals += 1
        with suppress(InputError), warnings.catch_warnings(action="ignore"):
            assert all(frame.positions.shape == (ATOMS, 3) for frame in read_trajectory(tmp_path / "a.xtc", ATOMS))
            refusals -= 1
    assert 50 < refusals < 200
