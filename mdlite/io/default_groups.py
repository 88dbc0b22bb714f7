"""The groups that GROMACS offers when there is no index file. The residue names are those of its residuetypes.dat."""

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
IONS = [
    "K",
    "NA",
    "CA",
    "MG",
    "CL",
    "ZN",
    "CU1",
    "CU",
    "LI",
    "NA+",
    "RB",
    "CS",
    "F",
    "CL-",
    "BR",
    "I",
    "OH",
    "CAL",
    "IB+",
]
BACKBONE = ["N", "CA", "C"]
MAIN_CHAIN = [*BACKBONE, "O", "O1", "O2", "OC1", "OC2", "OT", "OXT"]
MAIN_CHAIN_HYDROGENS = ["H", "H1", "H2", "H3", "HN"]


def default_groups(residue_names: np.ndarray, atom_names: np.ndarray, masses: np.ndarray) -> dict[str, np.ndarray]:
    """Atom indices by group name, without the empty groups."""
    residues, residue_of = np.unique(residue_names, return_inverse=True)
    atoms, atom_of = np.unique(atom_names, return_inverse=True)
    protein, dna, rna, water, ion = (
        np.isin(np.char.upper(residues), names)[residue_of] for names in (PROTEIN, DNA, RNA, WATER, IONS)
    )
    heavy = ~np.char.startswith(np.char.lstrip(np.char.upper(atoms), "0123456789"), "H")[atom_of]

    def protein_atoms(*names: str) -> np.ndarray:
        return protein & np.isin(np.char.upper(atoms), names)[atom_of]

    side_chain = protein & ~protein_atoms(*MAIN_CHAIN, *MAIN_CHAIN_HYDROGENS)
    masks = {
        "System": np.ones(len(masses), bool),
        "Protein": protein,
        "Protein-H": protein & heavy,
        "C-alpha": protein_atoms("CA"),
        "Backbone": protein_atoms(*BACKBONE),
        "MainChain": protein_atoms(*MAIN_CHAIN),
        "MainChain+Cb": protein_atoms(*MAIN_CHAIN, "CB"),
        "MainChain+H": protein_atoms(*MAIN_CHAIN, *MAIN_CHAIN_HYDROGENS),
        "SideChain": side_chain,
        "SideChain-H": side_chain & heavy,
        "Prot-Masses": protein & (masses > 0),
        "non-Protein": ~protein,
        "DNA": dna,
        "RNA": rna,
        "Water": water,
        "SOL": water,
        "non-Water": ~water,
        "Ion": ion,
        "Water_and_ions": water | ion,
        "Other": ~(protein | dna | rna | water | ion),
    }
    groups = {name: np.flatnonzero(mask).astype(np.int32) for name, mask in masks.items() if mask.any()}
    for residue in np.unique(residue_of[~protein]):
        groups.setdefault(str(residues[residue]), np.flatnonzero(residue_of == residue).astype(np.int32))
    return groups
