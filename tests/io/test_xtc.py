"""The .xtc writer, against the readers of MDAnalysis and GROMACS."""

import re
import shutil
import subprocess

import numpy as np
import pytest
from MDAnalysis.lib.formats.libmdaxdr import XTCFile

from mdlite.errors import SimulationError
from mdlite.io.xtc import XtcWriter

BOX = np.array([[3.0, 0, 0], [0.5, 3.25, 0], [-1.0, 1.5, 3.5]])


def write(path, frames, precision=1000, append=False):
    writer = XtcWriter(path, precision, append)
    for step, positions in enumerate(frames):
        writer.write(step, step, positions, BOX)
    writer.close()


def read(path):
    with XTCFile(str(path)) as file:
        return np.array([frame.x for frame in file])


def chains(random, atoms, bond, extent):
    """Whole numbers: steps of up to `bond`, with a jump of up to `extent` after every few atoms."""
    steps = random.integers(-bond, bond + 1, (atoms, 3))
    chain = np.cumsum(random.random(atoms) < random.choice([0.02, 0.3, 1]))
    return steps.cumsum(axis=0) + random.integers(-extent, extent + 1, (atoms + 1, 3))[chain]


@pytest.mark.parametrize(("atoms", "precision"), [(3, 1000), (200, 1000), (200, 1e5)])
def test_xtc_frames_can_be_read_before_closing(tmp_path, atoms, precision):
    positions = np.random.default_rng(2).uniform(-3, 6, (2, atoms, 3))
    writer = XtcWriter(tmp_path / "a.xtc", precision)
    writer.write(0, 0.0, positions[0], BOX)
    writer.write(2**32 + 7, 1.5, positions[1], BOX)
    with XTCFile(str(tmp_path / "a.xtc")) as file:
        frames = list(file)
    with pytest.raises(SimulationError):
        writer.write(8, 2.0, positions[0] * np.nan, BOX)
    writer.close()
    assert [(frame.step, frame.time) for frame in frames] == [(0, 0), (7, 1.5)]
    assert np.array_equal(frames[1].box, BOX)
    assert frames[1].x == pytest.approx(positions[1], abs=0.6 / precision)


@pytest.mark.parametrize("atoms", [1, 9, 10, 11, 37, 1200])
def test_every_integer_comes_back_at_every_width(tmp_path, atoms):
    """Single precision holds them all. The largest extent takes 72 bits for an atom."""
    random = np.random.default_rng(atoms)
    bonds, extents = [0, *(int(1.25**power) for power in range(3, 45))], [0, 3, 1500, 2**19, 2**23 - 2**21]
    frames = [chains(random, atoms, bond, extent) for bond in bonds for extent in extents]
    frames += [frame * [1, 0, 1] for frame in frames[::7]]  # flat
    write(tmp_path / "a.xtc", frames, precision=1)
    np.testing.assert_array_equal(read(tmp_path / "a.xtc"), frames)


@pytest.mark.parametrize("span", [2**24 - 2, 2**24 - 1, 2**24, 2**30])
def test_atoms_that_have_flown_apart_are_stored(tmp_path, span):
    positions = chains(np.random.default_rng(1), 50, 100, 1000)
    positions[20], positions[30] = -(span // 2), span - span // 2
    write(tmp_path / "a.xtc", [positions], precision=1)
    np.testing.assert_array_equal(read(tmp_path / "a.xtc"), [positions])


@pytest.mark.parametrize("case", ["villin_amber_posres", "tip4p_pme", "argon_dispcorr", "diamondoid_vacuum"])
def test_a_frame_is_about_as_small_as_xdrfiles_and_can_follow_it(stored, tmp_path, case):
    positions, path = stored(f"cases/{case}").load()[0].positions, tmp_path / "a.xtc"
    with XTCFile(str(path), "w") as file:
        file.write(positions, BOX, 0, 0.0, 1000.0)
    theirs = path.stat().st_size
    write(path, [positions], append=True)
    np.testing.assert_array_equal(*read(path))
    assert path.stat().st_size - theirs < 1.02 * theirs


@pytest.mark.skipif(not shutil.which("gmx"), reason="needs GROMACS")
def test_gromacs_reads_every_position(tmp_path):
    random = np.random.default_rng(3)
    frames = np.array([chains(random, 100, bond, extent) for bond in (2, 100, 900) for extent in (9, 4000, 90_000)])
    write(tmp_path / "a.xtc", frames / 1000)
    dump = subprocess.run(["gmx", "dump", "-f", tmp_path / "a.xtc"], capture_output=True, text=True, check=True).stdout
    found = np.array([row.split(",") for row in re.findall(r" x\[ *\d+\]=\{(.*)\}", dump)], float)
    np.testing.assert_array_equal(np.rint(1000 * found), frames.reshape(-1, 3))
