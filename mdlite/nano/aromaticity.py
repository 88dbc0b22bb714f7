"""Aromaticity and conjugation by the rules of RDKit's default model, on which its reading of UFF rests."""

from collections import Counter
from functools import cache, partial

from mdlite.nano.elements import MASSES, OUTER_ELECTRONS
from mdlite.nano.graph import AROMATIC, Graph, Ring

MOST_FUSED = 6  # rings that are tried together
LARGEST_ETHER = 8  # atoms; in a larger ring, the lone pair of O or S takes no part


def aromatic_bonds(graph: Graph) -> set[int]:
    """Those on the rim of a ring, or of a few fused rings, with 4n + 2 pi electrons."""
    electrons = cache(partial(_ring_electrons, graph))

    def eligible(bond: int) -> bool:
        return all(electrons(atom) is not None for atom in graph.bonds[bond])

    found = {bond for bond, order in enumerate(graph.orders) if order == AROMATIC}
    rings = {ring for bond in filter(eligible, range(len(graph.bonds))) for ring in graph.rings(bond)}
    rings = {ring for ring in rings if all(map(eligible, ring))}
    rings_at: dict[int, list[Ring]] = {}
    for ring in rings:
        for bond in ring:
            rings_at.setdefault(bond, []).append(ring)

    groups = {frozenset([ring]) for ring in rings}
    for size in range(1, MOST_FUSED + 1):
        for group in groups:
            atoms = Counter(atom for ring in group for atom in graph.atoms_of(ring))
            if sum(electrons(atom) or 0 for atom, count in atoms.items() if count < 3) % 4 == 2:
                found.update(bond for bond, count in Counter(b for ring in group for b in ring).items() if count == 1)
        groups = {
            group | {other}
            for group in groups
            if size < MOST_FUSED and not all(ring <= found for ring in group)
            for ring in group
            for bond in ring
            for other in rings_at[bond]
            if len(other & ring) == 1 and other not in group
        }
    return found


def conjugated_atoms(graph: Graph, aromatic: set[int]) -> set[int]:
    """Those in an aromatic bond, or in a multiple bond and a further bond to an atom with pi electrons."""
    able = [_can_conjugate(graph, atom) for atom in range(len(graph.elements))]
    found = graph.atoms_of(frozenset(aromatic))
    for atom, neighbours in enumerate(graph.neighbours):
        partners = [other for other in neighbours if able[other]] if able[atom] else []
        bonds = [neighbours[other] for other in partners]
        if len(bonds) > 1 and any(graph.orders[bond] > 1 or bond in aromatic for bond in bonds):
            found.update((atom, *partners))
    return found


def _free_electrons(graph: Graph, atom: int) -> int:
    """Those outside its sigma bonds; -1 if the atom cannot be part of a pi system."""
    outer, coordination = OUTER_ELECTRONS.get(graph.elements[atom], 1), graph.coordination(atom)
    if outer in (1, 7) or coordination > 3:
        return -1
    valence = min(outer, 8 - outer)
    count = valence - coordination + max(outer - valence - graph.charges[atom], 0)
    return min(count, 1) if graph.valence(atom) - len(graph.neighbours[atom]) > 1 else count


def _can_conjugate(graph: Graph, atom: int) -> bool:
    symbol = graph.elements[atom]
    if _free_electrons(graph, atom) <= 0 or symbol == "P" or (symbol == "S" and graph.coordination(atom) > 1):
        return False
    return bool(graph.charges[atom]) or graph.valence(atom) <= graph.usual_valence(atom)


def _ring_electrons(graph: Graph, atom: int) -> int | None:
    """What the atom gives to an aromatic ring, if it can be in one."""
    free = _free_electrons(graph, atom)
    if free < 0 or graph.elements[atom] == "Ge" or graph.valence(atom) > graph.usual_valence(atom):
        return None
    if graph.elements[atom] in ("O", "S") and graph.valence(atom) == len(graph.neighbours[atom]) == 2:
        rings = graph.rings(min(graph.neighbours[atom].values()))
        return 2 if any(len(ring) <= LARGEST_ETHER for ring in rings) else None
    multiple = {other: bond for other, bond in graph.neighbours[atom].items() if graph.orders[bond] > AROMATIC}
    if len(multiple) > 1:
        return None
    if graph.valence(atom) == len(graph.neighbours[atom]) and free < 2:
        return 0 if free == 1 and graph.charges[atom] == 1 else None
    for other, bond in multiple.items():
        if not graph.rings(bond):
            free -= _electronegativity_rank(graph.elements[other]) > _electronegativity_rank(graph.elements[atom])
            if free <= 0:
                return 0
    return 1 if free == 0 or free % 2 else 2


def _electronegativity_rank(symbol: str) -> tuple[int, float]:
    """Sorts by electronegativity: rightwards in the periodic table, then upwards."""
    return OUTER_ELECTRONS.get(symbol, 0), -MASSES[symbol]
