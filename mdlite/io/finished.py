"""What an .mdp file may ask of a system that comes without its .top file, and so is taken as it is."""

from pathlib import Path

import numpy as np

from mdlite.errors import InputError, warn
from mdlite.io.topology import TopologyOptions
from mdlite.io.topology.functions import BONDS
from mdlite.system import System

HYDROGEN_MASS = 1.008  # u


def check_coupling(path: Path, options: TopologyOptions | None) -> None:
    if options and options.coupling:
        raise InputError(
            f"{options.coupling.origin}: {path} has no molecule types. "
            "Leave this key out, and choose the atoms with mdlite.decouple in Python."
        )


def dynamics_refusals(path: Path, system: System, mdp: str | Path | None, options: TopologyOptions) -> tuple[str, ...]:
    """`constraints` and `mass-repartition-factor` may ask only for what the system in `path` has already."""
    refusals = []
    lacks_any = options.constraints != "none" and not (system.constraints or system.settles)
    if lacks_any or would_add_constraints(system, options.constraints):
        refusals.append(f"{mdp}: no constraints can be added to {path}. Set constraints = none.")
    has_heavy_hydrogens = np.isclose(system.masses, options.mass_factor * HYDROGEN_MASS, rtol=0.01).any()
    if options.mass_factor != 1 and not has_heavy_hydrogens:
        refusals.append(f"{mdp}: the masses of {path} cannot be changed. Remove mass-repartition-factor.")
    return tuple(refusals)


def kept_constraints(path: Path, system: System, mdp: str | Path | None, options: TopologyOptions) -> list[str]:
    """Warn of h-bonds after all-bonds. It is no error, as a topology may itself list those constraints."""
    if options.constraints != "h-bonds" or would_add_constraints(system, "all-bonds"):
        return []
    if _are_hydrogens(system, system.constraints.atoms).any(axis=1).all():
        return []
    message = f"{mdp} has constraints = h-bonds, but the bonds between heavy atoms in {path} stay constrained."
    return [warn(f"{message} If an earlier .mdp file made them so, start from the topology again.")]


def would_add_constraints(system: System, which: str) -> bool:
    """Whether this value of `constraints` names a bond that is still flexible, or may name such an angle."""
    if which not in ("h-bonds", "all-bonds"):
        return which != "none"
    bonds = [listed.atoms for kind, listed in system.terms.items() if kind in BONDS]
    pairs = np.sort(np.concatenate([system.links[:0], *bonds]))
    pairs = pairs[np.isin(pairs @ [len(system), 1], np.sort(system.links) @ [len(system), 1])]  # not Urey-Bradley's
    return bool(_are_hydrogens(system, pairs).any()) if which == "h-bonds" else len(pairs) > 0


def _are_hydrogens(system: System, atoms: np.ndarray) -> np.ndarray:
    return np.char.startswith(np.char.upper(system.atom_names[atoms]), "H")
