"""Which residues stay, and under which names. Nothing goes that the user did not name."""

from pathlib import Path
from typing import Any

import numpy as np
from openmm import app

from mdlite.errors import InputError
from mdlite.openmm.preparation.chains import are_linked
from mdlite.openmm.preparation.forcefields import ForceField
from mdlite.openmm.preparation.report import Report, address, counted, label
from mdlite.openmm.values import plain

# Other programs' names for protonation states, which OpenMM's reader leaves as they are.
STATES = {"LYN": "LYS", "HSE": "HIS", "HISD": "HIS", "HISE": "HIS", "HISH": "HIS", "ASPH": "ASP", "GLUH": "GLU"}
MOST_NAMED = 5  # places of one kind of residue


def select(fixer: Any, chains: list[str], remove: list[str], report: Report) -> None:
    """`remove` holds names, such as SO4, and single residues, such as A:501."""
    residues = list(fixer.topology.residues())
    known = dict.fromkeys(residue.chain.id for residue in residues)
    for chain in chains:
        if chain not in known:
            raise InputError(f"there is no chain '{chain}'. The chains are {', '.join(map(repr, known))}.")
    for residue in residues:
        if residue.name == "DOD":
            residue.name = "HOH"
    others = [residue for residue in residues if chains and residue.chain.id not in chains]
    report.say_each("Removed", [chain for chain in known if chains and chain not in chains], "the chains ")
    report.say_each("Removed", counted(each for each in others if each.name not in fixer.templates), "with them, ")
    for word in remove:
        named = [each for each in residues if word.upper() == each.name or word in (address(each), address(each)[1:])]
        if not named:
            names = ", ".join(dict.fromkeys(each.name for each in residues if each.name not in fixer.templates))
            raise InputError(
                f"there is no residue '{word}' to remove. Give a name{f' ({names})' if names else ''}, "
                "or a chain and a number, as in A:501."
            )
        named = [each for each in named if not chains or each.chain.id in chains]
        report.say_each("Removed", map(label, named) if len(named) <= MOST_NAMED else counted(named))
        others += named
    if len(set(others)) == len(residues):
        raise InputError("no residue is left. Remove fewer.")
    model = app.Modeller(fixer.topology, fixer.positions)
    model.delete(others)
    fixer.topology, fixer.positions = model.topology, model.positions


def standardize(fixer: Any, field: ForceField, report: Report) -> None:
    """A modified residue in a chain becomes its parent, unless it has its hydrogens and the force field knows it."""
    residues, positions = list(fixer.topology.residues()), np.array(plain(fixer.positions))

    def is_replaced(residue: Any) -> bool:
        before, after = residues[residue.index - 1], residues[(residue.index + 1) % len(residues)]
        in_chain = are_linked(before, residue, positions) or are_linked(residue, after, positions)
        complete = any(atom.element == app.element.hydrogen for atom in residue.atoms()) and any(residue.bonds())
        return in_chain and not (complete and residue.name in field.templates)

    fixer.findNonstandardResidues()
    parents = dict(fixer.nonstandardResidues) | {each: STATES[each.name] for each in residues if each.name in STATES}
    replaced = [(each, parent) for each, parent in parents.items() if each.name != parent and is_replaced(each)]
    report.say_each("Replaced", (f"{label(residue)} by {parent}" for residue, parent in replaced))
    fixer.nonstandardResidues = replaced
    fixer.replaceNonstandardResidues()


def check_parameters(fixer: Any, field: ForceField, path: Path, report: Report) -> None:
    """Refuse the ligands that the force field lacks, before any costly work."""
    others = [each for each in fixer.topology.residues() if each.name not in (*fixer.templates, "NH2")]
    ligands = [each for each in others if each.name != "HOH"]
    unmatched = set(field.openmm.getUnmatchedResidues(fixer.topology)) if ligands else set()
    places: dict[str, list[str]] = {}
    for residue in filter(unmatched.__contains__, ligands):
        places.setdefault(residue.name, []).append(address(residue).removeprefix(":"))
    if places:
        listed = ", ".join(
            f"{name} ({', '.join(found[:MOST_NAMED])}{', ...' if len(found) > MOST_NAMED else ''})"
            for name, found in places.items()
        )
        raise InputError(
            f"{path}: {field.title} has no parameters for {listed}.\n"
            f"  To leave them out, add --remove {','.join(places)}\n"
            "  To keep one, give it its hydrogens and CONECT records, make an OpenMM .xml file for it (for example "
            "with openmmforcefields), and add that file to --forcefield, after a comma."
        )
    report.say_each("Kept", counted(others))
