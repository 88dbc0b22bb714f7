from dataclasses import replace

import numpy as np
import pytest
from MDAnalysis.lib.formats.libmdaxdr import TRRFile, XTCFile

from mdlite.errors import SimulationError
from mdlite.io.gro import read_gro, write_gro
from mdlite.io.table import TableWriter
from mdlite.io.trr import TrrWriter
from mdlite.io.whole import Unwrapper
from mdlite.io.xtc import XtcWriter

BOX = np.array([[3.0, 0, 0], [0.5, 3.25, 0], [-1.0, 1.5, 3.5]])


@pytest.mark.parametrize("scale", [1, 30, 1e5])
@pytest.mark.parametrize("moving", [True, False])
def test_gro_round_trip(amides, tmp_path, scale, moving):
    positions, velocities = np.random.default_rng(1).normal(0, scale, (2, 42, 3))
    system = replace(amides.load()[0], positions=positions, velocities=velocities if moving else None, box=BOX)
    write_gro(tmp_path / "a.gro", replace(system, residue_numbers=system.residue_numbers + 100_000))
    read = read_gro(tmp_path / "a.gro")
    assert read.positions == pytest.approx(positions, abs=5e-4)
    assert read.velocities == (pytest.approx(velocities, abs=5e-5) if moving else None)
    for name in "box", "title", "atom_names", "residue_names", "residue_numbers":
        assert np.array_equal(getattr(read, name), getattr(system, name))


def test_gro_is_written_as_gromacs_writes_it(stored, tmp_path):
    case = stored("cases/tip3p_nacl_dodecahedron")
    write_gro(tmp_path / "a.gro", case.load()[0])
    assert (tmp_path / "a.gro").read_text().split("\n")[2:] == (case.folder / "conf.gro").read_text().split("\n")[2:]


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


@pytest.mark.parametrize("atoms", [9, 10, 11, 5000])
def test_xtc_frames_stay_whole_from_one_scratch_file_to_the_next(tmp_path, monkeypatch, atoms):
    monkeypatch.setattr("mdlite.io.xtc.SCRATCH_BYTES", 20 * atoms)
    positions = np.random.default_rng(atoms).uniform(0, 5, (12, atoms, 3))
    writer = XtcWriter(tmp_path / "a.xtc")
    for step, frame in enumerate(positions):
        writer.write(step, step, frame, BOX)
    writer.close()
    with XTCFile(str(tmp_path / "a.xtc")) as file:
        np.testing.assert_allclose([frame.x for frame in file], positions, 0, 6e-4)


def test_trr_holds_what_it_is_given(tmp_path):
    positions, velocities, forces = np.random.default_rng(3).normal(size=(3, 5, 3)).astype(np.float32)
    writer = TrrWriter(tmp_path / "a.trr")
    writer.write(4, 0.5, BOX, positions, velocities, forces)
    writer.write(8, 1.0, BOX, forces=forces)
    with TRRFile(str(tmp_path / "a.trr")) as file:
        full, partial = file
    writer.close()
    assert np.array_equal([full.x, full.v, full.f, partial.f], [positions, velocities, forces, forces])
    assert np.array_equal(full.box, BOX)
    assert (partial.step, partial.time, partial.hasx, partial.hasv) == (8, 1.0, False, False)


def test_table(tmp_path):
    writer = TableWriter(tmp_path / "a.csv")
    writer.write({"step": 2**53 + 1, "Kinetic En.": np.float64(0.1 + 0.2)})
    writer.write({"Kinetic En.": -1.5, "step": np.int64(2)})
    assert (tmp_path / "a.csv").read_text() == "step,Kinetic En.\n9007199254740993,0.3\n2,-1.5\n"
    writer.close()


def scattered(system):
    return system.positions + np.random.default_rng(4).integers(-3, 4, (len(system), 3)) @ system.box


@pytest.mark.parametrize("case", ["villin_amber_posres", "tip3p_nacl_dodecahedron", "tip4p_pme", "argon_dispcorr"])
def test_molecules_are_made_whole(stored, case):
    system, _ = stored(f"cases/{case}").load()
    whole = Unwrapper(system)(scattered(system), system.box)
    assert (np.linalg.norm(np.diff(whole[system.links], axis=1), axis=2) < 0.2).all()
    images = (whole - system.positions) @ np.linalg.inv(system.box)
    assert np.allclose(images, np.rint(images))


def test_a_periodic_molecule_is_left_as_given(stored):
    system, _ = stored("cases/nanotube_water").load()
    positions, tube = scattered(system), system.residue_names == "CNT"
    whole = Unwrapper(system)(positions, system.box)
    assert np.array_equal(whole[tube], positions[tube])
    assert np.ptp(whole[system.settles.atoms], axis=1).max() < 0.2
