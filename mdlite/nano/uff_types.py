"""UFF's atom types, chosen as RDKit chooses them."""

from typing import NamedTuple

from mdlite.errors import InputError
from mdlite.nano.aromaticity import aromatic_bonds, conjugated_atoms
from mdlite.nano.elements import OUTER_ELECTRONS
from mdlite.nano.graph import AROMATIC, Graph

SP, SP2, SP3, SP3D, SP3D2 = range(2, 7)  # hybridisations, as the number of neighbours and lone pairs


class AtomType(NamedTuple):
    radius: float  # Å, in a single bond
    angle: float  # degrees
    distance: float  # Å, at the minimum of the van der Waals energy
    depth: float  # kcal/mol
    charge: float  # e; it sets only the force constants
    sp3_barrier: float  # kcal/mol
    sp2_barrier: float  # kcal/mol
    electronegativity: float  # eV


# Rappe, Casewit, Colwell, Goddard and Skiff, J. Am. Chem. Soc. 114, 10024 (1992), as RDKit tabulates them.
_TABLE = """
    H_     0.354  180     2.886  0.044  0.712  0      0     4.528
    B_3    0.838  109.47  4.083  0.18   1.755  0      2     5.11
    B_2    0.828  120     4.083  0.18   1.755  0      2     5.11
    C_3    0.757  109.47  3.851  0.105  1.912  2.119  2     5.343
    C_R    0.729  120     3.851  0.105  1.912  0      2     5.343
    C_2    0.732  120     3.851  0.105  1.912  0      2     5.343
    C_1    0.706  180     3.851  0.105  1.912  0      2     5.343
    N_3    0.7    106.7   3.66   0.069  2.544  0.45   2     6.899
    N_R    0.699  120     3.66   0.069  2.544  0      2     6.899
    N_2    0.685  111.2   3.66   0.069  2.544  0      2     6.899
    N_1    0.656  180     3.66   0.069  2.544  0      2     6.899
    O_3    0.658  104.51  3.5    0.06   2.3    0.018  2     8.741
    O_R    0.68   110     3.5    0.06   2.3    0      2     8.741
    O_2    0.634  120     3.5    0.06   2.3    0      2     8.741
    O_1    0.639  180     3.5    0.06   2.3    0      2     8.741
    F_     0.668  180     3.364  0.05   1.735  0      2     10.874
    Si3    1.117  109.47  4.295  0.402  2.323  1.225  1.25  4.168
    P_3+3  1.101  93.8    4.147  0.305  2.863  2.4    1.25  5.463
    P_3+5  1.056  109.47  4.147  0.305  2.863  2.4    1.25  5.463
    S_3+2  1.064  92.1    4.035  0.274  2.703  0.484  1.25  6.928
    S_3+4  1.049  103.2   4.035  0.274  2.703  0.484  1.25  6.928
    S_3+6  1.027  109.47  4.035  0.274  2.703  0.484  1.25  6.928
    S_R    1.077  92.2    4.035  0.274  2.703  0      1.25  6.928
    S_2    0.854  120     4.035  0.274  2.703  0      1.25  6.928
    Cl     1.044  180     3.947  0.227  2.348  0      1.25  8.564
    Ge3    1.197  109.47  4.28   0.379  2.789  0.701  0.7   4.051
    Br     1.192  180     4.189  0.251  2.519  0      0.7   7.79
    I_     1.382  180     4.5    0.339  2.65   0      0.2   6.822
"""
TYPES = {name: AtomType(*map(float, numbers)) for name, *numbers in map(str.split, _TABLE.strip().splitlines())}


class Typing(NamedTuple):
    types: list[AtomType]
    hybridizations: list[int]
    orders: list[float]  # of the bonds, with the aromatic ones at 1.5


def assign_types(graph: Graph) -> Typing:
    for atom, symbol in enumerate(graph.elements):
        if symbol not in OUTER_ELECTRONS:
            raise _refusal(graph, atom, f"Only {', '.join(OUTER_ELECTRONS)} are typed; others need a topology (--top).")
    aromatic = aromatic_bonds(graph)
    conjugated = conjugated_atoms(graph, aromatic)
    orders = [AROMATIC if bond in aromatic and order < 3 else order for bond, order in enumerate(graph.orders)]
    typing = Typing([], [], orders)
    for atom, symbol in enumerate(graph.elements):
        valence = graph.valence(atom) + graph.open_valences(atom)
        unshared = OUTER_ELECTRONS[symbol] - graph.charges[atom] - valence
        hybridization = graph.coordination(atom) + max(unshared, 0) // 2
        if hybridization == SP3 and atom in conjugated and graph.coordination(atom) < 4:
            hybridization = SP2
        name = _name(symbol, hybridization, valence, atom in conjugated)
        if name not in TYPES or (valence > graph.usual_valence(atom) and symbol not in ("Si", "P", "S")):
            bonded = ", ".join(f"{graph.elements[other]} {other + 1}" for other in graph.neighbours[atom]) or "nothing"
            raise _refusal(
                graph, atom, f"It has a valence of {valence} and is bonded to {bonded}. Check its bonds and its charge."
            )
        typing.types.append(TYPES[name])
        typing.hybridizations.append(hybridization)
    return typing


def _name(symbol: str, hybridization: int, valence: int, conjugated: bool) -> str:
    stem = symbol.ljust(2, "_")
    if OUTER_ELECTRONS[symbol] in (1, 7):
        return stem
    if symbol == "Si":
        return "Si3"
    if symbol == "P":
        return "P_3+3" if valence == 3 else "P_3+5"
    if symbol == "S" and hybridization == SP3:
        return f"S_3+{valence if valence in (2, 4) else 6}"
    resonant = hybridization == SP2 and conjugated and symbol != "B"
    return f"{stem}{'R' if resonant else hybridization - 1}"


def _refusal(graph: Graph, atom: int, advice: str) -> InputError:
    return InputError(f"UFF has no type for atom {atom + 1} ({graph.elements[atom]}). {advice}")
