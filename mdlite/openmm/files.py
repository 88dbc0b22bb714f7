"""What `mdlite.load` does with an AMBER topology or a serialised OpenMM system."""

import io
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import openmm
from openmm import app

from mdlite.errors import InputError, warn
from mdlite.io.checkpoint import SUFFIX as CHECKPOINT_SUFFIX
from mdlite.io.coordinates import GROMACS_SUFFIXES, read_configuration
from mdlite.io.defaults import default_settings, fitting_cutoff
from mdlite.io.finished import check_coupling, dynamics_refusals, kept_constraints
from mdlite.io.groups import attach_groups
from mdlite.io.matching import check_periodicity
from mdlite.io.mdp import read_mdp
from mdlite.io.stages import checkpoint_configuration
from mdlite.io.text import read_text
from mdlite.io.topology import TopologyOptions
from mdlite.openmm.conversion import from_openmm
from mdlite.openmm.values import box_vectors, explained, plain
from mdlite.settings import Settings
from mdlite.system import System

STRUCTURES = {".pdb": app.PDBFile, ".ent": app.PDBFile, ".cif": app.PDBxFile, ".pdbx": app.PDBxFile}
CONSTRAINTS = {"none": None, "h-bonds": app.HBonds, "all-bonds": app.AllBonds}
PDB_ROUNDING = 2e-4  # of a box's length, from the 0.01 degrees of CRYST1


class Coordinates(NamedTuple):
    positions: np.ndarray
    velocities: np.ndarray | None
    box: np.ndarray | None
    topology: Any = None  # where the file has one


def load_through_openmm(
    conf: Path, top: Path, mdp: str | Path | None, index: str | Path | None
) -> tuple[System, Settings]:
    """An .mdp file replaces all the settings that would otherwise be chosen."""
    given, options = read_mdp(Path(mdp)) if mdp else (None, TopologyOptions(constraints="h-bonds"))
    check_coupling(top, options)
    coordinates, serialised = _coordinates(conf), top.suffix.lower() == ".xml"
    if not serialised and options.constraints not in CONSTRAINTS:
        allowed = ", ".join(CONSTRAINTS)
        raise InputError(f"{mdp}: constraints = {options.constraints} is not supported with {top}. Use {allowed}.")
    source, topology, notes = _serialised(top, conf, coordinates) if serialised else _amber(top, coordinates, options)
    if source.getNumParticles() != len(coordinates.positions):
        raise InputError(
            f"{conf} has {len(coordinates.positions):,} atoms, but {top} has {source.getNumParticles():,}. "
            "Give the coordinates that were saved with it."
        )
    try:
        system, settings = from_openmm(source, topology, coordinates.positions)
    except InputError as error:
        raise InputError(f"{top} with {conf}: {error}") from None

    if given:
        check_periodicity(conf, system.box, mdp, options)
        if options.periodic and not system.box.any():
            raise InputError(f"{conf} and {top} have no box. Set pbc = no in {mdp} for vacuum.")
        refusals = dynamics_refusals(top, system, mdp, options) if serialised else ()
        notes += kept_constraints(top, system, mdp, options) if serialised else []
        for macro in options.macros:
            if serialised or macro != "FLEXIBLE":
                refusals += (f"{mdp}: -D{macro} has no meaning for {top}. Remove it.",)
        settings = replace(given, dynamics_refusals=given.dynamics_refusals + refusals)
    elif not serialised:
        settings = default_settings(system.box)
        notes.append("Bonds to hydrogen are constrained, to allow steps of 2 fs.")
    if not serialised and "FLEXIBLE" not in options.macros and "HOH" in system.residue_names and not system.settles:
        notes.append(warn(f"The water of {top} has no bond between its hydrogens, so its angle bends, as in OpenMM."))
    system = replace(system, velocities=coordinates.velocities)
    return attach_groups(system, replace(settings, notes=(*notes, *settings.notes)), Path(index) if index else None)


def _coordinates(conf: Path) -> Coordinates:
    suffix = conf.suffix.lower()
    if suffix in (*GROMACS_SUFFIXES, CHECKPOINT_SUFFIX):
        found = checkpoint_configuration(conf)[0] if suffix == CHECKPOINT_SUFFIX else read_configuration(conf)
        return Coordinates(found.positions, found.velocities, found.box if found.box.any() else None)
    if suffix in STRUCTURES:
        with explained(f"{conf}: OpenMM cannot read it", "Check that it is a whole PDB or mmCIF file."):
            structure = STRUCTURES[suffix](io.StringIO(read_text(conf)))
        box = _array(structure.topology.getPeriodicBoxVectors())
        if box is not None and box.max() <= 0.1:  # the format's way to say that there is no cell
            box = None
        return Coordinates(np.array(plain(structure.positions)), None, box, structure.topology)
    with explained(f"{conf}: cannot be read as AMBER's coordinates", "Give .inpcrd, .rst7, .pdb, .gro or .g96."):
        restart = app.AmberInpcrdFile(str(conf))
    return Coordinates(np.array(plain(restart.positions)), _array(restart.velocities), _array(restart.boxVectors))


def _array(vectors: Any) -> np.ndarray | None:
    return None if vectors is None else np.array(plain(vectors), float)


def _amber(top: Path, coordinates: Coordinates, options: TopologyOptions) -> tuple[Any, Any, list[str]]:
    """The nonbonded method serves only the conversion's check."""
    notes = []
    with explained(f"{top}: cannot be read as an AMBER topology", "Check that it is a whole .prmtop file."):
        prmtop = app.AmberPrmtopFile(str(top))
        topology = prmtop.topology
        if not options.periodic:
            topology.setPeriodicBoxVectors(None)
        elif coordinates.box is not None:
            topology.setPeriodicBoxVectors(box_vectors(coordinates.box))
        elif topology.getPeriodicBoxVectors() is not None:
            notes.append(f"The coordinates have no box, so that of {top} is used.")
        box = _array(topology.getPeriodicBoxVectors())
        source = prmtop.createSystem(
            nonbondedMethod=app.NoCutoff if box is None else app.PME,
            nonbondedCutoff=1.0 if box is None else fitting_cutoff(box),
            constraints=CONSTRAINTS[options.constraints],
            rigidWater="FLEXIBLE" not in options.macros,
            hydrogenMass=None if options.mass_factor == 1 else options.mass_factor * app.element.hydrogen.mass,
        )
    if box is None:
        notes.append(f"{top} is read in vacuum: there is no implicit solvent.")
    return source, topology, notes


def _serialised(top: Path, conf: Path, coordinates: Coordinates) -> tuple[Any, Any, list[str]]:
    """The structure's box is the later one after a run at constant pressure. The system's has more digits."""
    if coordinates.topology is None:
        raise InputError(
            f"{top} has no names or bonds, so it goes with a .pdb or .cif file. "
            "To go on from an earlier stage, give its .checkpoint or .mdlite file without --top."
        )
    remedy = "Write it with openmm.XmlSerializer.serialize(system). A force field's file goes to `mdlite prepare`."
    with explained(f"{top}: this is not a serialised OpenMM system", remedy):
        source = openmm.XmlSerializer.deserialize(read_text(top).lstrip())
    if not isinstance(source, openmm.System):
        raise InputError(f"{top}: this is an OpenMM {type(source).__name__}, not a System. {remedy}")
    own, box = np.array(plain(source.getDefaultPeriodicBoxVectors())), coordinates.box
    if box is None or not source.usesPeriodicBoundaryConditions() or _same_lattice(own, box):
        return source, coordinates.topology, []
    source.setDefaultPeriodicBoxVectors(*box_vectors(box))
    return source, coordinates.topology, [f"The box of {conf} replaces that of {top}."]


def _same_lattice(one: np.ndarray, other: np.ndarray) -> bool:
    change = one @ np.linalg.inv(other)
    return bool(np.abs(change - np.rint(change)).max() < PDB_ROUNDING and round(np.linalg.det(change)) == 1)
