from dataclasses import replace

import numpy as np
import pytest
from MDAnalysis.lib.formats.libmdaxdr import TRRFile

from mdlite.io.gro import read_gro, write_gro
from mdlite.io.table import TableWriter
from mdlite.io.trr import TrrWriter
from mdlite.io.whole import Unwrapper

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
