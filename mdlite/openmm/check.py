"""Compare a converted system with OpenMM's Reference platform, and name the force that differs."""

import copy
import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import openmm

from mdlite.errors import InputError
from mdlite.evaluation import evaluate
from mdlite.openmm.nonbonded import pme_parameters
from mdlite.openmm.values import describe, plain
from mdlite.physics.constants import COULOMB
from mdlite.physics.coulomb import short_range
from mdlite.physics.lennard_jones import LennardJones
from mdlite.physics.terms import TERMS
from mdlite.settings import Settings
from mdlite.system import System

# What single precision may leave: an absolute part, and a share of the value.
FORCE_ERROR, FORCE_SHARE = 0.5, 1e-3  # kJ/mol/nm, on each atom
ENERGY_ERROR, ENERGY_SHARE = 0.05, 2e-5  # kJ/mol, of each term
POSITION_ERROR = 1e-5  # nm; in a clash, it times the largest force is an error of the energy
NONBONDED = "pair"  # 1-4 pairs are compared together with all other pairs, since one force of OpenMM's holds both


class Conversion(NamedTuple):
    system: System
    settings: Settings
    terms: dict[int, str]  # the term that each of OpenMM's forces became, by its index


class Result(NamedTuple):
    energy: float
    forces: np.ndarray


def check(conversion: Conversion, source: Any) -> None:
    """Each term's energy, and the total force on each atom."""
    system, settings = conversion.system, conversion.settings
    found = evaluate(system, settings, backend="cpu", threads=1)
    expected = _reference(conversion, source)
    total = sum((each.forces for each in expected.values()), np.zeros_like(found.forces))
    energies = dict(found.energies)
    parts = {
        term: [energies.pop(name, 0.0) for name in TERMS[term].energy_names] for term in expected if term != NONBONDED
    }
    parts[NONBONDED] = list(energies.values())

    def differs(term: str, how: str) -> InputError:
        forces = [describe(source.getForce(index)) for index, name in conversion.terms.items() if name == term]
        return InputError(
            f"the conversion does not reproduce OpenMM's {' and '.join(dict.fromkeys(forces))}: {how}. "
            "Check that molecules are whole and that the box is theirs; if so, run this system in OpenMM."
        )

    force_jump, energy_jump = _jumps_at_cutoff(system, settings)
    for term, (energy, forces) in expected.items():
        limit = ENERGY_ERROR + ENERGY_SHARE * np.abs(parts[term]).sum() + POSITION_ERROR * np.abs(forces).max()
        if not abs(sum(parts[term]) - energy) <= limit + (energy_jump if term == NONBONDED else 0):
            raise differs(term, f"its energy is {energy:.4f} kJ/mol, and mdlite's {sum(parts[term]):.4f}")

    sizes = sum(np.linalg.norm(each.forces, axis=1) for each in expected.values())
    limits = FORCE_ERROR + force_jump + FORCE_SHARE * sizes + POSITION_ERROR * np.max(sizes)
    errors = np.linalg.norm(found.forces - total, axis=1) * (system.masses > 0)  # OpenMM leaves forces on its sites
    atom = int(np.argmax(errors / limits))
    if not (errors <= limits).all():
        apart = {term: _alone(term, system, settings)[atom] - each.forces[atom] for term, each in expected.items()}
        name = f"{system.atom_names[atom]} of {system.residue_names[atom]} {system.residue_numbers[atom]}"
        worst = max(apart, key=lambda term: float(np.linalg.norm(apart[term])))
        raise differs(worst, f"the force on atom {atom + 1} ({name}) differs by {errors[atom]:.3g} kJ/mol/nm")


def _reference(conversion: Conversion, source: Any) -> dict[str, Result]:
    """By term, from a copy of `source` in which each term is a force group."""
    source, terms = copy.deepcopy(source), list(dict.fromkeys(conversion.terms.values()))
    for index, force in enumerate(source.getForces()):
        force.setForceGroup(terms.index(conversion.terms[index]) if index in conversion.terms else 31)
        if isinstance(force, openmm.NonbondedForce):
            force.setReciprocalSpaceForceGroup(-1)
            if conversion.settings.coulomb == "pme":
                alpha, grid = pme_parameters(force, conversion.system.box)
                force.setNonbondedMethod(force.PME)
                force.setPMEParameters(alpha, *grid)
    try:
        context = openmm.Context(source, openmm.VerletIntegrator(0.001), *_platform(conversion))
        context.setPositions(conversion.system.positions)
        context.computeVirtualSites()
        states = {term: context.getState(energy=True, forces=True, groups={group}) for group, term in enumerate(terms)}
    except openmm.OpenMMException as error:
        raise InputError(f"OpenMM itself refuses this system: {error}") from None
    return {
        term: Result(plain(state.getPotentialEnergy()), plain(state.getForces(asNumpy=True)))
        for term, state in states.items()
    }


def _platform(conversion: Conversion) -> tuple[Any, dict[str, str]]:
    """The Reference platform's own search misses pairs in a skewed box that is less than three cut-offs high."""
    box = conversion.system.box
    if np.tril(box, -1).any() and box.diagonal().min() < 3 * conversion.settings.coulomb_cutoff:
        return openmm.Platform.getPlatformByName("CPU"), {"Threads": "1"}
    return openmm.Platform.getPlatformByName("Reference"), {}


def _jumps_at_cutoff(system: System, settings: Settings) -> tuple[np.ndarray, float]:
    """In each atom's force and in the energy, when rounding puts a pair or two on the other side of the cut-off."""
    cutoff, charges = settings.coulomb_cutoff, np.abs(system.charges)
    if math.isinf(cutoff):
        return np.zeros(len(system)), 0.0
    force, energy, separation = short_range(settings)(np.array(cutoff**2), True)
    vdw_force, vdw_energy = LennardJones(settings)(separation, 6 * system.c6, 12 * system.c12)
    forces = COULOMB * charges * charges.max() * abs(force) + np.abs(vdw_force).max()
    return 2 * cutoff * forces, 2 * float(COULOMB * charges.max() ** 2 * abs(energy) + np.abs(vdw_energy).max())


def _alone(term: str, system: System, settings: Settings) -> np.ndarray:
    """The forces of one term."""
    system = replace(system, terms={name: listed for name, listed in system.terms.items() if name == term})
    if term != NONBONDED:
        system = replace(system, charges=0 * system.charges, c6=0 * system.c6, c12=0 * system.c12)
    return evaluate(system, settings, backend="cpu", threads=1).forces
