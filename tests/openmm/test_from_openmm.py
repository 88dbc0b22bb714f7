"""Conversions, against OpenMM's Reference platform."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import openmm
import pytest
from openmm import app, unit
from openmm_models import assert_agree, dry_villin, force_of, forcefield, model, reference, villin, waters

import mdlite
from mdlite.openmm import bonded, from_openmm
from mdlite.openmm.conversion import convert
from mdlite.physics.lennard_jones import dispersion_correction
from mdlite.physics.openmm_dispersion import openmm_dispersion_correction
from mdlite.system import Interactions

slow = pytest.mark.slow


def built(piece, *files, **options):
    """OpenMM's system, topology and positions."""
    if "opc" in "".join(files) or "ff19SB" in files or "tip4p" in "".join(files) or "tip5p" in "".join(files):
        piece.addExtraParticles(forcefield(*files))
    return forcefield(*files).createSystem(piece.topology, **options), piece.topology, piece.positions


def agree(source, topology, positions, **limits):
    converted = from_openmm(source, topology, positions)
    assert_agree(converted, source, positions, **limits)
    return converted


@pytest.mark.parametrize("name", ["ff19SB", pytest.param("ff14SB", marks=slow), pytest.param("CHARMM36", marks=slow)])
def test_villin_in_vacuum(name):
    system, settings = agree(*built(dry_villin(), name), energy=0.02)
    assert not system.box.any() and settings.time_step == 0.0005
    assert len(system.cmap_grids) > 1 or name == "ff14SB"
    assert len(system.links) == 589  # Urey-Bradley terms are no bonds


@slow
@pytest.mark.parametrize("name", ["ff14SB", "ff19SB", "CHARMM36"])
def test_villin_in_water(name):
    piece = model(lambda residue: True)
    system, settings = agree(*built(piece, name, nonbondedMethod=app.PME, constraints=app.HBonds))
    assert (len(system.settles), len(system.constraints), settings.time_step) == (2761, 293, 0.002)
    assert len(np.unique(system.terms["pair"].atoms, axis=0)) == len(system.terms["pair"])


@slow
@pytest.mark.parametrize(
    "options",
    [
        {"nonbondedMethod": app.CutoffPeriodic},
        {"nonbondedMethod": app.CutoffNonPeriodic},
        {"nonbondedMethod": app.PME, "switchDistance": 0.8, "nonbondedCutoff": 0.9},  # with a net charge
    ],
)
def test_other_nonbonded_methods(options):
    agree(*built(model(lambda residue: residue.index < 35 or 40 < residue.index < 200), "ff14SB", **options))


@slow
def test_a_small_dodecahedron_converts_although_the_reference_platform_misses_its_pairs():
    piece = app.Modeller(app.Topology(), [])
    piece.addSolvent(forcefield("tip3p.xml"), padding=1.6, boxShape="dodecahedron")
    source, topology, positions = built(piece, "tip3p.xml", nonbondedMethod=app.PME)
    context = openmm.Context(source, openmm.VerletIntegrator(1), openmm.Platform.getPlatformByName("CPU"))
    context.setPositions(positions)
    found = mdlite.evaluate(*from_openmm(source, topology, positions), threads=1).potential
    assert found == pytest.approx(context.getState(energy=True).getPotentialEnergy()._value, abs=0.5)


@pytest.mark.parametrize("switch", [None, 0.7])
def test_the_dispersion_correction_is_openmms(switch):
    piece = model(lambda residue: residue.index < 100)
    source, topology, positions = built(piece, "ff14SB", nonbondedMethod=app.CutoffPeriodic, switchDistance=switch)
    system, settings, _ = convert(source, topology, positions)
    corrected = reference(source, positions)[0]
    force_of(source, openmm.NonbondedForce).setUseDispersionCorrection(False)
    found = openmm_dispersion_correction(system, settings)
    assert settings.dispersion_convention == "openmm"
    expected = (corrected - reference(source, positions)[0]) * np.linalg.det(system.box)
    assert found.energy_times_volume == pytest.approx(expected, rel=1e-8)
    near = dispersion_correction(system, settings).pressure_times_volume_squared  # GROMACS's, without excluded pairs
    assert found.pressure_times_volume_squared == pytest.approx(near, rel=0.03)


def particles(count, *forces):
    """Charged atoms at random places in vacuum."""
    source, topology, nonbonded = openmm.System(), app.Topology(), openmm.NonbondedForce()
    residue = topology.addResidue("MOL", topology.addChain())
    for index in range(count):
        source.addParticle(12)
        topology.addAtom(f"C{index}", app.element.carbon, residue)
        nonbonded.addParticle(0.3 * (-1) ** index, 0.05, 0.1)
    for force in nonbonded, *forces:
        source.addForce(force)
    return source, topology, np.random.default_rng(1).uniform(0, 0.8, (count, 3))


@slow
def test_each_kind_of_virtual_site():
    source, topology, positions = particles(10)
    sites = [
        openmm.TwoParticleAverageSite(0, 1, 0.3, 0.7),
        openmm.ThreeParticleAverageSite(1, 2, 3, 0.2, 0.3, 0.5),
        openmm.OutOfPlaneSite(0, 2, 3, 0.3, 0.2, -2.0),
        openmm.LocalCoordinatesSite([0, 1, 2], [0.5, 0.2, 0.3], [-1, 0.5, 0.5], [0, -1, 1], [0.1, -0.05, 0.07]),
        openmm.LocalCoordinatesSite([2, 3], [1, 0], [-1, 1], [-1, 1], [-0.1, 0, 0]),  # as OpenFF's on a bond
        openmm.LocalCoordinatesSite([3, 0, 1, 2], [1, 0, 0, 0], [-3, 1, 1, 1], [-1, 1, 0, 0], [-0.1, 0.1, 0]),
    ]
    for index, site in enumerate(sites, 4):
        source.setParticleMass(index, 0)
        source.setVirtualSite(index, site)
    agree(source, topology, positions, energy=0.01)


def custom(kind, energy, **parameters):
    force = getattr(openmm, f"Custom{kind}Force")(energy)
    for name in parameters:
        getattr(force, f"addPer{kind}Parameter")(name)
    getattr(force, f"add{kind}")(*range({"Bond": 2, "Angle": 3, "Torsion": 4}[kind]), list(parameters.values()))
    return force


@slow
def test_the_forces_that_openmms_readers_of_other_formats_write():
    series = openmm.RBTorsionForce()
    series.addTorsion(1, 2, 3, 4, 1, -2, 3, 4, -5, 6)
    geometric = openmm.CustomNonbondedForce("A1*A2/r^12-C1*C2/r^6")
    roots = openmm.CustomNonbondedForce("(a/r6)^2-b/r6; r6=r^6;a=acoef(type1, type2);b=bcoef(type1, type2)")
    for force, name in (geometric, "C"), (geometric, "A"), (roots, "type"):
        force.addPerParticleParameter(name)
    roots.addTabulatedFunction("acoef", openmm.Discrete2DFunction(2, 2, [1e-4, 3e-4, 3e-4, 2e-4]))
    roots.addTabulatedFunction("bcoef", openmm.Discrete2DFunction(2, 2, [1e-3, 5e-3, 5e-3, 2e-3]))
    for index in range(5):
        geometric.addParticle([0.01 * index, 1e-4]), roots.addParticle([index % 2])
    wrapped = "0.5*k*(thetap-theta0)^2; thetap = step(-(theta-theta0+pi))*2*pi+theta+step(theta-theta0-pi)*(-2*pi)"
    forces = [
        custom("Bond", "0.25*k*(r^2-r0^2)^2", r0=0.3, k=1e4),
        custom("Bond", "-C/r^6+A/r^12", C=2.0, A=0.5),
        custom("Bond", "2*epsilon*((sigma/r)^12-(sigma/r)^6)", sigma=0.8, epsilon=1.0),
        custom("Angle", "0.5*k*(cos(theta)-cos(theta0))^2", theta0=2.0, k=300),
        custom("Torsion", "k*min(dtheta, 2*3.141592653589793-dtheta)^2; dtheta = abs(theta-theta0)", k=9, theta0=3),
        custom(
            "Torsion", "k*min(dtheta, 2*pi - dtheta)^2; dtheta = abs(theta - theta0); pi = 3.141593", k=7, theta0=-3
        ),
        custom("Torsion", f"{wrapped}; pi = 3.14159265358979", theta0=-2.5, k=20),
    ]
    agree(*particles(5, series, geometric, roots, *forces), energy=0.01)


def test_a_wrong_energy_is_named(monkeypatch):
    monkeypatch.setitem(bonded.STANDARD, "HarmonicAngleForce", ("Angle", 3, "harmonic_angle", [1, 0]))
    with pytest.raises(mdlite.InputError, match="does not reproduce OpenMM's HarmonicAngleForce: its energy"):
        from_openmm(*built(dry_villin(), "ff19SB"))


@slow
def test_a_wrong_force_is_named_even_if_the_energy_is_right(monkeypatch):
    source, topology, positions = particles(2, springs := openmm.HarmonicBondForce())
    length = np.linalg.norm(positions[1] - positions[0])
    springs.addBond(0, 1, length - 0.01, 1000)
    mirrored = Interactions(np.array([[0, 1]], np.int32), np.array([[length + 0.01, 1000]]))
    monkeypatch.setattr(bonded, "standard_term", lambda force: ("harmonic_bond", mirrored))
    with pytest.raises(mdlite.InputError, match=r"HarmonicBondForce: the force on atom \d .* differs by 20 "):
        from_openmm(source, topology, positions)


def test_masses_constraints_and_coupling():
    options = {"nonbondedMethod": app.PME, "constraints": app.HBonds, "hydrogenMass": 3 * unit.amu}
    source, topology, positions = built(model(lambda residue: residue.index < 40), "ff14SB", **options)
    source.addForce(openmm.MonteCarloBarostat(2 * unit.atmosphere, 310))
    force_of(source, openmm.NonbondedForce).setPMEParameters(3.0, 41, 42, 43)
    system, settings, _ = convert(source, topology, positions)
    assert system.masses[1] == 3 and system.masses[0] == pytest.approx(14.01 - 3 * (3 - 1.008), abs=0.01)
    assert system.elements[1] == "H" and system.residue_names[0] == "LEU" and system.atom_names[0] == "N"
    assert system.settles.atoms[0].tolist() == [584, 585, 586]
    assert system.settles.parameters[0] == pytest.approx([0.09572, 0.15139], abs=1e-5)
    assert (settings.barostat, settings.baths[0].temperature, settings.pme_grid) == ("c-rescale", 310, (41, 42, 43))
    assert settings.pressure == pytest.approx((2.0265, 2.0265))


def test_a_membrane_barostat_a_fixed_atom_and_a_topology_without_bonds():
    source, topology, positions = built(waters(3), "tip3p.xml", nonbondedMethod=app.PME, rigidWater=False)
    kind = openmm.MonteCarloMembraneBarostat
    source.addForce(kind(1, 0, 300, kind.XYIsotropic, kind.ZFixed))
    source.setParticleMass(3, 0)
    topology._bonds.clear()
    system, settings, _ = convert(source, topology, positions)
    assert (settings.barostat_shape, settings.compressibility[1]) == ("semi-isotropic", 0)
    assert list(system.jigs[0].atoms) == [3]
    assert system.links.tolist() == [[0, 1], [0, 2], [3, 4], [3, 5], [6, 7], [6, 8]]


def with_offset(source):
    force = force_of(source, openmm.NonbondedForce)
    force.addGlobalParameter("lambda", 1), force.addParticleParameterOffset("lambda", 0, 0.1, 0, 0)


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda source: source.addForce(openmm.GBSAOBCForce()), "GBSAOBCForce .* implicit solvent"),
        (lambda source: source.addForce(openmm.CustomGBForce()), "CustomGBForce .* implicit solvent"),
        (lambda source: source.addForce(openmm.DrudeForce()), "DrudeForce"),
        (lambda source: source.addForce(openmm.CustomExternalForce("x")), "CustomExternalForce"),
        (lambda source: source.addForce(openmm.MonteCarloFlexibleBarostat(1, 300)), "MonteCarloFlexibleBarostat"),
        (lambda source: source.addForce(openmm.MonteCarloMembraneBarostat(1, 20, 300, 0, 0)), "surface tension"),
        (lambda source: source.addForce(custom("Bond", "k*r^3", k=1)), r"CustomBondForce .* k\*r\^3"),
        (lambda source: source.addForce(openmm.CustomNonbondedForce("1/r^4")), r"CustomNonbondedForce .* 1/r\^4"),
        (lambda source: source.addForce(openmm.NonbondedForce()), "only one NonbondedForce"),
        (lambda source: source.getForce(0).setNonbondedMethod(openmm.NonbondedForce.LJPME), "LJ-PME"),
        (with_offset, "parameter offsets"),
        (lambda source: source.addParticle(1), "4 particles, its topology 3 atoms"),
    ],
)
def test_what_cannot_be_converted_is_refused_by_name(change, message):
    source, topology, positions = particles(3)
    change(source)
    with pytest.raises(mdlite.InputError, match=message):
        from_openmm(source, topology, positions)


@slow
def test_a_converted_system_keeps_its_energy_and_leaves_openmms_unchanged():
    source, topology, positions = built(dry_villin(), "ff19SB", constraints=app.HBonds)
    before = openmm.XmlSerializer.serialize(source)
    system, settings = from_openmm(source, topology, positions.value_in_unit(unit.angstrom) * unit.angstrom)
    assert openmm.XmlSerializer.serialize(source) == before
    assert system.positions[0] == pytest.approx(villin().positions[0]._value)
    simulation, totals = (
        mdlite.Simulation(system, replace(settings, thermostat="no", time_step=0.0005), seed=1, threads=1),
        [],
    )
    simulation.add_reporter(lambda frame: totals.append(frame.energies["Total Energy"]), 100)
    simulation.run(1000)
    assert np.ptp(totals[1:]) < 3  # of a kinetic energy of 1,800


@pytest.mark.parametrize("command", ["prepare protein.pdb", "energy a.inpcrd --top a.prmtop"])
def test_without_openmm_the_commands_say_what_to_install(command, tmp_path):
    hidden = "import sys; sys.modules['openmm'] = None; from mdlite.cli import main; main()"
    root = Path(mdlite.__file__).parents[1]
    done = subprocess.run([sys.executable, "-c", hidden, *command.split()], cwd=root, capture_output=True, text=True)
    assert done.returncode == 2 and 'pip install "mdlite[openmm]"' in done.stderr and "Traceback" not in done.stderr
