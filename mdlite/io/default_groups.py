"""The groups that GROMACS offers when there is no index file. The residue names are those of its residuetypes.dat."""

from typing import Any

import numpy as np

_AMINO_ACIDS = """
    ALA ARG ASN ASP ASPH CYS CYS2 DAB GLN GLU GLUH GLY HID HIE HIP HISD HISE HISH HYP ILE LEU LYS LYSN MET ORN PHE PRO
    SER THR TRP TYR VAL
"""
_OTHER_PROTEIN = """
    ABU ACE AIB ARGN ASH ASN1 ASP1 ASPP CT3 CYM CYN CYS1 CYSH CYX DALA GLH GLUP HIS HIS1 HISA HISB HISP HSD HSE HSP
    LSN LYN LYP LYSH MELEU MEVAL NAC NH2 NHE NME PGLU PHEH PHEU PHL TRPH TRPU TYRH TYRU
"""
PROTEIN = [end + name for name in _AMINO_ACIDS.split() for end in ("", "N", "C")] + _OTHER_PROTEIN.split()
DNA = [f"D{base}{end}" for base in "ACGT" for end in ("", "3", "5", "N")]
RNA = [*"ACGU", *(f"R{base}{end}" for base in "ACGTU" for end in ("", "3", "5", "N"))]
WATER = ["SOL", "WAT", "HOH", "OHH", "TIP", "T3P", "T4P", "T5P", "T3H"]
IONS = "K NA CA MG CL ZN CU1 CU LI NA+ RB CS F CL- BR I OH Cal IB+".split()  # noqa: SIM905
BACKBONE = ["N", "CA", "C"]
MAIN_CHAIN = [*BACKBONE, "O", "O1", "O2", "OC1", "OC2", "OT", "OXT"]
MAIN_CHAIN_HYDROGENS = ["H", "H1", "H2", "H3", "HN"]
DUMMY_MASSES = [f"M{name}{number}" for name in ("N", "CB", "CG", "CD", "CE", "NZ") for number in (1, 2)]
TYPES = {"Protein": PROTEIN, "DNA": DNA, "RNA": RNA, "Water": WATER, "Ion": IONS}
_TYPE_OF = {residue: kind for kind, residues in TYPES.items() for residue in residues}


def default_groups(residue_names: np.ndarray, atom_names: np.ndarray) -> dict[str, np.ndarray]:
    """Atom indices by name, without the empty groups.

    They come in GROMACS's order, which decides between names that differ only in case, as "Ion" and a residue ION do.
    """
    by_residue = indices_by_value(residue_names)
    groups = _groups(by_residue, {name: _TYPE_OF.get(name, "Other") for name in by_residue}, atom_names)
    # Where GROMACS has no such group, a residue's name may be in any case, and water's is a group too.
    any_case = {name.upper(): kind for name, kind in _TYPE_OF.items()}
    kinds = {name: any_case.get(name.upper(), "Other") for name in by_residue}
    others = _groups(by_residue, kinds, atom_names)
    everything = np.arange(len(atom_names))
    others |= {f"non-{kind}": np.delete(everything, others.get(kind, [])) for kind in ("Protein", "Water")}
    others.setdefault("Water_and_ions", others.get("Water", others.get("Ion", everything[:0])))
    others |= {name: atoms for name, atoms in by_residue.items() if kinds[name] != "Protein"}
    groups |= {name: atoms for name, atoms in others.items() if name not in groups}
    return {name: atoms.astype(np.int32) for name, atoms in groups.items() if len(atoms)}


def _groups(by_residue: dict[str, np.ndarray], kinds: dict[str, str], atom_names: np.ndarray) -> dict[str, np.ndarray]:
    masks = {kind: np.zeros(len(atom_names), bool) for kind in (*TYPES, "Other")}
    for name, atoms in by_residue.items():
        masks[kinds[name]][atoms] = True
    groups = [("System", np.arange(len(atom_names)))]
    residues = [(name, by_residue[name]) for name in kinds if kinds[name] in ("Ion", "Other")]
    for kind in dict.fromkeys(kinds.values()):
        groups.append((kind, atoms := np.flatnonzero(masks[kind])))
        if kind == "Protein":
            groups += [(name, atoms[mask]) for name, mask in _protein_parts(atom_names[atoms]).items()]
        elif kind == "Water":
            groups.append(("SOL", atoms))
        else:
            groups, residues = groups + residues, []
        if kind in ("Protein", "Water"):
            groups.append((f"non-{kind}", np.flatnonzero(~masks[kind])))
    last = {name.lower(): atoms for name, atoms in groups}
    if "water" in last and "ion" in last:
        groups.append(("Water_and_ions", np.union1d(last["water"], last["ion"])))
    first = dict(reversed(groups))
    return {name: first[name] for name, _ in groups}


def indices_by_value(values: np.ndarray) -> dict[Any, np.ndarray]:
    """In the order of their first appearance."""
    order = np.argsort(values, kind="stable")
    runs = np.split(order, np.flatnonzero(values[order[1:]] != values[order[:-1]]) + 1)
    return {values[run[0]].item(): run for run in sorted(filter(len, runs), key=lambda run: run[0])}


def _protein_parts(atom_names: np.ndarray) -> dict[str, np.ndarray]:
    names = np.char.lstrip(np.char.upper(atom_names), "0123456789")
    heavy, side_chain = ~np.char.startswith(names, "H"), ~np.isin(names, MAIN_CHAIN + MAIN_CHAIN_HYDROGENS)
    return {
        "Protein-H": heavy,
        "C-alpha": names == "CA",
        "Backbone": np.isin(names, BACKBONE),
        "MainChain": np.isin(names, MAIN_CHAIN),
        "MainChain+Cb": np.isin(names, [*MAIN_CHAIN, "CB"]),
        "MainChain+H": ~side_chain,
        "SideChain": side_chain,
        "SideChain-H": side_chain & heavy,
        "Prot-Masses": ~np.isin(names, DUMMY_MASSES),
    }
