"""The bonds of a structure as a graph, with its rings."""

from itertools import combinations

from mdlite.nano.elements import OUTER_ELECTRONS
from mdlite.nano.structure import Structure

LARGEST_RING = 24  # atoms; a porphyrin's rim has 20
AROMATIC = 1.5

Ring = frozenset[int]  # its bonds


class Graph:
    """A working copy, in which the perception fills in `orders` and `charges`."""

    def __init__(self, structure: Structure) -> None:
        self.elements: list[str] = structure.elements.tolist()
        self.bonds: list[list[int]] = structure.bonds.tolist()
        self.orders: list[float] = structure.orders.tolist()
        self.charges: list[int] = structure.formal_charges.tolist()
        self.neighbours: list[dict[int, int]] = [{} for _ in self.elements]  # the bond to each
        for bond, (first, second) in enumerate(self.bonds):
            self.neighbours[first][second] = self.neighbours[second][first] = bond
        self._rings: dict[int, set[Ring]] = {}

    def valence(self, atom: int) -> int:
        """The sum of the orders. An atom's aromatic bonds share one double bond, and an unknown one is single."""
        orders = [self.orders[bond] for bond in self.neighbours[atom].values()]
        return sum(max(int(order), 1) for order in orders) + (AROMATIC in orders)

    def usual_valence(self, atom: int) -> int:
        """By the octet rule, given the charge; 0 for a metal."""
        if self.elements[atom] not in OUTER_ELECTRONS:
            return 0
        electrons = OUTER_ELECTRONS[self.elements[atom]] - self.charges[atom]
        return min(electrons, 8 - electrons)

    def open_valences(self, atom: int) -> int:
        """They are typed as if hydrogens filled them."""
        return max(self.usual_valence(atom) - self.valence(atom), 0)

    def coordination(self, atom: int) -> int:
        return len(self.neighbours[atom]) + self.open_valences(atom)

    def atoms_of(self, ring: Ring) -> set[int]:
        return {atom for bond in ring for atom in self.bonds[bond]}

    def small_ring_sizes(self, atom: int) -> set[int]:
        """Which of 3 and 4 are the size of a ring through the atom that has no bond across it."""
        sizes = set()
        for first, second in combinations(self.neighbours[atom], 2):
            if second in self.neighbours[first]:
                sizes.add(3)
            elif (self.neighbours[first].keys() & self.neighbours[second]) - self.neighbours[atom].keys() - {atom}:
                sizes.add(4)
        return sizes

    def rings(self, bond: int) -> set[Ring]:
        """All the smallest rings through a bond."""
        if bond not in self._rings:
            self._rings[bond] = self._search(bond)
        return self._rings[bond]

    def _search(self, bond: int) -> set[Ring]:
        """Breadth first from both ends. A front holds the shortest paths to each of its atoms."""
        fronts: list[dict[int, list[tuple[int, ...]]]] = [{end: [(bond,)]} for end in self.bonds[bond]]
        behind: set[int] = set()
        for _ in range(LARGEST_RING - 1):
            near, far = sorted(fronts, key=len)
            behind.update(near)
            grown: dict[int, list[tuple[int, ...]]] = {}
            for atom, paths in near.items():
                for other, step in self.neighbours[atom].items():
                    if step != bond and other not in behind:
                        grown.setdefault(other, []).extend((*path, step) for path in paths)
            met = grown.keys() & far
            if met or not grown:
                return {frozenset(one + other) for atom in met for one in grown[atom] for other in far[atom]}
            fronts = [far, grown]
        return set()
