"""Sort residues into chains by the bonds that they really have, and decide which gaps are to be filled."""

from collections import defaultdict
from itertools import pairwise
from typing import Any

import numpy as np
from openmm import app, unit

from mdlite.errors import InputError
from mdlite.openmm.preparation.report import Report, label
from mdlite.openmm.values import plain

# The atoms that join one residue to the next, and how far apart they can be, in nm. The first pair present decides.
JOINTS = ("C", "N", 0.2), ("O3'", "P", 0.22), ("CA", "CA", 0.43)
RESIDUE_LENGTH = 0.38  # nm between the alpha carbons of a stretched chain
LONGEST_BOND = 0.25  # nm
PHOSPHATE = "P", "OP1", "OP2", "OP3"  # which no force field has at a 5' end

Fragment = list[Any]  # residues, each bonded to the next
Chain = list[tuple[list[str], Fragment]]  # each fragment, after the names of the residues to be built before it


def are_linked(first: Any, second: Any, positions: np.ndarray) -> bool:
    for one, other, longest in JOINTS if first is not second and len(first) * len(second) > 1 else ():
        if (distance := _distance(first, one, second, other, positions)) is not None:
            return distance < longest
    return False


def _distance(first: Any, one: str, second: Any, other: str, positions: np.ndarray) -> float | None:
    ends = [
        atom.index for residue, name in ((first, one), (second, other)) for atom in residue.atoms() if atom.name == name
    ]
    return float(np.linalg.norm(positions[ends[0]] - positions[ends[1]])) if len(ends) == 2 else None


def rebuild(fixer: Any, longest_loop: int, keep_hydrogens: bool, report: Report) -> None:
    """Give `fixer` a chain for each polymer, then its other residues, and tell it which loops to build.

    PDBFixer finds gaps by the residues' numbers, which insertion codes upset, and bonds across any gap that it misses.
    """
    positions, residues = np.array(plain(fixer.positions)), list(fixer.topology.residues())
    linked = {pair for pair in pairwise(residues) if are_linked(*pair, positions)}
    in_polymers = {residue for pair in linked for residue in pair}
    polymers, others = defaultdict[str, list[Fragment]](list), defaultdict[str, Fragment](list)
    for residue in residues:
        fragments = polymers[residue.chain.id]
        if residue not in in_polymers and residue.name not in fixer.templates:
            others[residue.chain.id].append(residue)
        elif fragments and are_linked(fragments[-1][-1], residue, positions):
            fragments[-1].append(residue)
        else:
            fragments.append([residue])
    chains = [
        chain
        for fragments in polymers.values()
        if fragments
        for chain in _joined(fragments, fixer, positions, longest_loop, report)
    ]
    for chain in chains:
        first, last = chain[0][1][0], chain[-1][1][-1]
        report.say("Chain", f"{label(first)} to {label(last)}")
        if (_distance(last, "C", first, "N", positions) or np.inf) < LONGEST_BOND and first is not last:
            raise InputError(f"{label(last)} is bonded to {label(first)}. Build a cyclic peptide in OpenMM itself.")
    _replace_topology(fixer, chains + [[([], group)] for group in others.values()], positions, keep_hydrogens, report)


def _joined(fragments: list[Fragment], fixer: Any, positions: np.ndarray, longest: int, report: Report) -> list[Chain]:
    """The fragments of one chain of the file. A gap that is not filled ends a chain."""
    sequence, starts = _aligned(fragments, fixer)
    ends = [start + len(fragment) for start, fragment in zip(starts, fragments)]
    if starts:
        tails = {
            "before": (starts[0], fragments[0][0]),
            "after": (len(sequence) - ends[-1], fragments[len(ends) - 1][-1]),
        }
        unseen = [f"{count} {side} {label(residue)}" for side, (count, residue) in tails.items() if count]
        report.say_each("Not built", unseen, "the residues that are missing at the ends: ")
    chains: list[Chain] = [[([], fragments[0])]]
    for index, (before, after) in enumerate(pairwise(fragments), 1):
        gap = f"between {label(before[-1])} and {label(after[0])}"
        missing = sequence[ends[index - 1] : starts[index]] if index < len(starts) else []
        span = _distance(before[-1], "CA", after[0], "CA", positions) or 0
        if not missing:
            reason = "the file's sequence (SEQRES) does not say what is missing"
        elif len(missing) > longest:
            reason = f"its {len(missing)} residues are more than --longest-loop, {longest}"
        elif not set(missing) <= set(fixer.templates) or span > RESIDUE_LENGTH * (len(missing) + 1):
            reason = f"{' '.join(missing)} cannot be built across it"
        else:
            report.say("Built", f"{' '.join(missing)} {gap}, in a guessed shape")
            chains[-1].append((missing, after))
            continue
        report.warn(f"The chain is broken {gap}, and gets charged ends there: {reason}.")
        chains.append([([], after)])
    return chains


def _aligned(fragments: list[Fragment], fixer: Any) -> tuple[list[str], list[int]]:
    """The chain's sequence, and where each fragment starts in it, as far as they fit. Their numbers settle ties."""
    from pdbfixer.pdbfixer import substitutions

    names: list[str] = next((each.residues for each in fixer.sequences if each.chainId == fragments[0][0].chain.id), [])
    sequence, starts, end, number = [substitutions.get(name, name) for name in names], [], 0, 0
    for fragment in fragments:
        fitting = [
            start
            for start in range(end, len(sequence) - len(fragment) + 1)
            if all(
                residue.name == sequence[place] or names[place] not in fixer.templates
                for place, residue in enumerate(fragment, start)
            )
        ]
        if not fitting:
            break
        expected = end + int(fragment[0].id) - number - 1
        starts.append(min(fitting, key=lambda start: abs(start - expected)))
        end, number = starts[-1] + len(fragment), int(fragment[-1].id)
    return sequence, starts


def _replace_topology(
    fixer: Any, chains: list[Chain], positions: np.ndarray, keep_hydrogens: bool, report: Report
) -> None:
    topology, copies, dropped = app.Topology(), {}, []
    fixer.missingResidues = {}
    for parts in chains:
        chain, last = topology.addChain(parts[0][1][0].chain.id), parts[-1][1][-1]
        for missing, fragment in parts:
            if missing:
                fixer.missingResidues[chain.index, len(chain)] = missing
            for residue in fragment:
                allowed = _heavy_atoms(fixer, residue, is_first=len(chain) == 0, is_last=residue is last)
                copy = topology.addResidue(residue.name, chain, residue.id, residue.insertionCode)
                for atom in residue.atoms():
                    if (
                        allowed is None
                        or atom.name in allowed
                        or (keep_hydrogens and atom.element == app.element.hydrogen)
                    ):
                        copies[atom] = topology.addAtom(atom.name, atom.element, copy)
                    else:
                        dropped.append(atom)
    heavy = [atom for atom in dropped if atom.element and atom.element.atomic_number > 1]
    report.say_each("Removed", (f"{atom.name} of {label(atom.residue)}" for atom in heavy), "the surplus atoms ")
    if len(dropped) > len(heavy):
        report.say("Removed", f"{len(dropped) - len(heavy):,} hydrogens and virtual sites, to be placed anew")

    for one, other in dict.fromkeys(
        tuple(sorted(bond, key=lambda atom: atom.index)) for bond in fixer.topology.bonds()
    ):
        if one in copies and other in copies and _is_kept(fixer, one, other, positions):
            topology.addBond(copies[one], copies[other])
    fixer.topology = topology
    fixer.positions = [fixer.positions[atom.index].value_in_unit(unit.nanometer) for atom in copies] * unit.nanometer
    topology.createStandardBonds()
    topology.createDisulfideBonds(fixer.positions)


def _heavy_atoms(fixer: Any, residue: Any, is_first: bool, is_last: bool) -> set[str] | None:
    """The names that a standard residue may have. None for any other."""
    if residue.name in ("HOH", "NH2"):
        return {"O", "N"}
    if residue.name not in fixer.templates:
        return None
    names = {atom.name for atom in fixer.templates[residue.name].topology.atoms()}
    if is_last and "CA" in names:
        names.add("OXT")
    return names.difference(PHOSPHATE) if is_first else names


def _is_kept(fixer: Any, one: Any, other: Any, positions: np.ndarray) -> bool:
    """Whether a bond of the file is copied. Those of standard residues are made anew, and an ion has none."""
    first, second = one.residue, other.residue
    standard = [residue.name in (*fixer.templates, "HOH", "NH2") for residue in (first, second)]
    if first is second:
        return not all(standard)
    length = np.linalg.norm(positions[one.index] - positions[other.index])
    if length > LONGEST_BOND or any(len(each) == 1 and each.name != "NH2" for each in (first, second)):
        return False
    usual = (one.name, other.name) in (("C", "N"), ("O3'", "P"), ("SG", "SG")) or "HOH" in (first.name, second.name)
    if all(standard) and not usual and "H" not in (one.element.symbol, other.element.symbol):
        raise InputError(
            f"{one.name} of {label(first)} is bonded to {other.name} of {label(second)}, which no standard residue "
            "allows. Build the system in OpenMM itself, and convert it."
        )
    return not all(standard)
