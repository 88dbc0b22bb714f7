"""What an OpenMM system and its topology say of single particles: names, constraints, virtual sites and molecules."""

from collections import defaultdict
from typing import Any

import numpy as np
import openmm
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from mdlite.errors import InputError
from mdlite.openmm.values import interactions, plain, table
from mdlite.system import Interactions, System


def labels(topology: Any) -> dict[str, Any]:
    """Fields of the System."""
    atoms = list(topology.atoms())
    residues = [atom.residue for atom in atoms]
    return {
        "atom_names": np.array([atom.name for atom in atoms], str),
        "residue_names": np.array([residue.name for residue in residues], str),
        "residue_numbers": np.array([_number(residue) for residue in residues], int),
        "elements": np.array([atom.element.symbol if atom.element else "" for atom in atoms], str),
        "chain_ids": np.array([str(residue.chain.id).strip() for residue in residues], str),
        "insertion_codes": np.array([residue.insertionCode.strip() for residue in residues], str),
    }


def _number(residue: Any) -> int:
    return int(residue.id) if str(residue.id).removeprefix("-").isdecimal() else residue.index + 1


def constraints(system: Any, masses: np.ndarray) -> dict[str, Any]:
    """A triangle that stands alone, with two equal sides to two equal masses, is a rigid water for SETTLE."""
    rows = table(system.getConstraintParameters, system.getNumConstraints(), 3)
    rows = rows[masses[rows[:, :2].astype(int)].any(axis=1)]  # OpenMM ignores those between two fixed atoms
    lengths: defaultdict[int, dict[int, float]] = defaultdict(dict)
    for first, second, length in rows.tolist():
        lengths[int(first)][int(second)] = lengths[int(second)][int(first)] = length
    waters, settled = [], np.zeros(len(masses), bool)
    for apex, sides in sorted(lengths.items()):
        if len(sides) == 2 and not settled[apex]:
            (one, side), (other, other_side) = sorted(sides.items())
            alone = other in lengths[one] and len(lengths[one]) == len(lengths[other]) == 2
            if alone and side == other_side and masses[one] == masses[other]:
                waters.append((apex, one, other, side, lengths[one][other]))
                settled[[apex, one, other]] = True
    triangles, others = np.reshape(waters, (-1, 5)), rows[~settled[rows[:, 0].astype(int)]]
    return {
        "settles": interactions(triangles[:, :3], *triangles[:, 3:].T),
        "constraints": interactions(others[:, :2], others[:, 2]),
    }


def virtual_sites(system: Any) -> dict[str, Interactions]:
    rows = defaultdict(list)
    for index in filter(system.isVirtualSite, range(system.getNumParticles())):
        site = system.getVirtualSite(index)
        parents = [site.getParticle(place) for place in range(site.getNumParticles())]
        kind, parameters = _construction(index, site, len(parents))
        rows[kind].append(([index, *parents], parameters))
    return {
        kind: Interactions(np.array([row[0] for row in listed], np.int32), np.array([row[1] for row in listed], float))
        for kind, listed in rows.items()
    }


def _construction(index: int, site: Any, parents: int) -> tuple[str, list[float]]:
    if isinstance(site, openmm.TwoParticleAverageSite | openmm.ThreeParticleAverageSite):
        return f"linear{parents}", [site.getWeight(place) for place in range(1, parents)]
    if isinstance(site, openmm.OutOfPlaneSite):
        return "out_of_plane3", [site.getWeight12(), site.getWeight13(), plain(site.getWeightCross())]
    if isinstance(site, openmm.LocalCoordinatesSite):
        x, y, z = plain(site.getLocalPosition())
        across = site.getYWeights() if y or z else [0.0] * parents  # an axis that is not needed may be ill defined
        return f"local_frame{parents}", [*site.getOriginWeights()[1:], *site.getXWeights()[1:], *across[1:], x, y, z]
    raise InputError(f"OpenMM's {type(site).__name__}, particle {index + 1}, cannot be converted. Run it in OpenMM.")


def links(system: System, topology: Any) -> np.ndarray:
    """The topology's bonds, each site with its first parent, and the forces' bonds where the topology lacks them."""
    bonds = np.array([(bond[0].index, bond[1].index) for bond in topology.bonds()], np.int32).reshape(-1, 2)
    pairs = np.concatenate([bonds, *(listed.atoms[:, :2] for listed in system.virtual_sites.values())])
    graph = sparse.coo_matrix((np.ones(len(pairs)), tuple(pairs.T)), (len(system), len(system)))
    molecules = connected_components(graph, directed=False)[1]

    held = [system.constraints.atoms, system.settles.atoms[:, :2], system.settles.atoms[:, ::2]]
    held += [listed.atoms for name, listed in system.terms.items() if name.endswith("_bond")]
    missing = [pair for atoms in held for pair in np.sort(atoms[np.diff(molecules[atoms]).ravel() != 0]).tolist()]
    # Urey-Bradley terms are bonds to OpenMM.
    angles = [listed.atoms[:, ::2] for name, listed in system.terms.items() if name.endswith("_angle") and missing]
    spans = {tuple(ends) for atoms in angles for ends in np.sort(atoms).tolist()}
    added = np.array([pair for pair in missing if tuple(pair) not in spans], np.int32).reshape(-1, 2)
    return np.unique(np.sort(np.concatenate([pairs, added])), axis=0)
