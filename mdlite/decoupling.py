"""Give a System a state B in which some atoms no longer interact with the rest: GROMACS's couple-moltype."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from mdlite import limits
from mdlite.arguments import checked
from mdlite.errors import InputError
from mdlite.jigs import atom_indices
from mdlite.lambdas import FreeEnergy
from mdlite.settings import Settings
from mdlite.system import Changed, Interactions, StateB, System, no_interactions

# The charges go first, so that none is left without its repulsion. Lennard-Jones changes fastest near 0.7.
COULOMB_PATH = 0.0, 0.2, 0.45, 0.7, 1.0
VDW_PATH = 0.0, 0.15, 0.3, 0.45, 0.55, 0.63, 0.7, 0.76, 0.82, 0.9, 1.0


@checked
def decouple(
    system: System, settings: Settings, atoms: ArrayLike | str, free_energy: FreeEnergy | None = None
) -> tuple[System, Settings]:
    """Make a path from the system as it is to one in which `atoms` feel each other as in vacuum, and nothing else.

    `atoms` are indices, a mask, or a name in `system.groups`. By default the charges are turned off first, and then
    Lennard-Jones with Beutler's soft core. Bonded terms, constraints and restraints stay as they are.
    """
    if isinstance(atoms, str):
        if atoms not in system.groups:
            raise InputError(f"decouple: there is no group '{atoms}'. Add its atoms to System.groups.")
        atoms = system.groups[atoms]
    chosen = atom_indices("decouple", atoms)
    if chosen[-1] >= len(system):
        raise InputError(f"decouple: there is no atom {chosen[-1]}. Use indices from 0 to {len(system) - 1}.")
    if system.state_b and np.isin(chosen, system.state_b.atoms).any():
        raise InputError("decouple: some of these atoms have a state B already. Choose others.")
    if system.many_body and len(set(np.isin(np.flatnonzero(system.many_body.elements != ""), chosen))) > 1:
        raise InputError(f"decouple: {system.many_body.name} cannot be turned off. Choose all of its atoms, or none.")
    for calculator in system.calculators:
        raise InputError(f"decouple: the calculator {calculator.name} cannot be turned off. Use a force field.")
    for term in system.nonbonded_terms:
        if term.selections[:, chosen].any():
            raise InputError(f"decouple: the term {term.name} cannot be turned off. Choose atoms that are not in it.")
    if free_energy is None:
        coulomb = COULOMB_PATH if system.charges[chosen].any() else (1.0,)
        vdw = (0.0,) * (len(coulomb) - 1) + VDW_PATH
        free_energy = FreeEnergy(coul_lambdas=coulomb + (1.0,) * (len(VDW_PATH) - 1), vdw_lambdas=vdw, alpha=0.5)
    decoupled = coupled(system, [chosen[None]], ("vdw-q", "none"), intramolecular=False)
    return decoupled, replace(settings, free_energy=free_energy, lambda_state=0)


def coupled(system: System, molecules: Sequence[np.ndarray], ends: tuple[str, str], intramolecular: bool) -> System:
    """Give `molecules` a state B. Each is (copies, atoms in each), and `ends` are couple-lambda0 and couple-lambda1.

    Their 1-4 pairs stay as they are. Unless the coupling is `intramolecular`, so do their other pairs.
    """
    atoms = np.concatenate([copies.ravel() for copies in molecules])
    system = with_inert_type(system if intramolecular else _with_own_pairs_listed(system, molecules))
    (charges, types), (charges_b, types_b) = (
        (
            _with(system.charges, atoms, system.charges[atoms] if "q" in end else 0.0),
            _with(system.atom_types, atoms, system.atom_types[atoms] if "vdw" in end else len(system.c6) - 1),
        )
        for end in ends
    )
    before = system.state_b or StateB(*np.zeros((4, 0), int))
    others = ~np.isin(before.atoms, atoms)
    charges_b[before.atoms[others]], types_b[before.atoms[others]] = before.charges[others], before.atom_types[others]
    masses_b = _with(system.masses, before.atoms, before.masses)
    perturbed = np.union1d(before.atoms, np.flatnonzero((charges != charges_b) | (types != types_b)))
    terms = {name: changed for name, changed in before.terms.items() if name != "pair"}
    terms |= _pairs_that_change(system, before.terms.get("pair"), atoms)
    state_b = StateB(
        perturbed, masses_b[perturbed], charges_b[perturbed], types_b[perturbed], terms, before.constraints
    )
    return replace(system, charges=charges, atom_types=types, state_b=state_b)


def with_inert_type(system: System) -> System:
    """With one more atom type, the last, that has no Lennard-Jones interactions."""
    return replace(system, c6=np.pad(system.c6, (0, 1)), c12=np.pad(system.c12, (0, 1)))


def _with(values: np.ndarray, atoms: np.ndarray, new: ArrayLike) -> np.ndarray:
    values = values.copy()
    values[atoms] = new
    return values


def _with_own_pairs_listed(system: System, molecules: Sequence[np.ndarray]) -> System:
    """The pairs within each molecule are excluded, and those that interacted become a term without a cut-off."""
    count = sum(copies.size * (copies.shape[1] - 1) // 2 for copies in molecules)
    if count > limits.EXCLUSIONS_PER_MOLECULE:
        raise InputError(
            f"the decoupled atoms have {count:,} pairs among them, and the limit is "
            f"{limits.EXCLUSIONS_PER_MOLECULE:,}. Decouple fewer atoms."
        )
    within = [copies[:, np.transpose(np.triu_indices(copies.shape[1], 1))].reshape(-1, 2) for copies in molecules]
    pairs, codes = np.concatenate(within).astype(np.int32), np.array([len(system), 1], np.int64)
    pairs = pairs[~np.isin(pairs @ codes, system.exclusions @ codes)]
    types = tuple(system.atom_types[pairs.T])
    parameters = np.column_stack([system.c6[types], system.c12[types], system.charges[pairs].prod(axis=1)])
    earlier, acts = system.terms.get("intramolecular_pair", no_interactions(2, 3)), parameters.any(axis=1)
    listed = Interactions(np.vstack([earlier.atoms, pairs[acts]]), np.vstack([earlier.parameters, parameters[acts]]))
    terms = system.terms | ({"intramolecular_pair": listed} if listed else {})
    return replace(system, exclusions=np.vstack([system.exclusions, pairs]), terms=terms)


def _pairs_that_change(system: System, before: Changed | None, atoms: np.ndarray) -> dict[str, Changed]:
    """A 1-4 pair with one of `atoms` vanishes, which happens only if part of a molecule is decoupled."""
    pairs = system.terms.get("pair", no_interactions(2, 3))
    ends_inside = np.isin(pairs.atoms, atoms).sum(axis=1)
    changes, in_b = ends_inside == 1, pairs.parameters.copy()
    if before:
        in_b[before.rows], changes[before.rows] = before.parameters, ends_inside[before.rows] < 2
    in_b[ends_inside == 1] = 0
    return {"pair": Changed(np.flatnonzero(changes), in_b[changes])} if changes.any() else {}
