"""Bond orders and formal charges where a structure does not give them, from valences and bond lengths."""

from dataclasses import replace

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.optimize import LinearConstraint, milp
from scipy.sparse import coo_array

from mdlite.nano.cell import shortest
from mdlite.nano.elements import RADII
from mdlite.nano.graph import AROMATIC, Graph
from mdlite.nano.structure import Structure

# What filling one of an atom's open valences is worth, and what each bond beyond its usual valence costs.
GAINS = {"C": 1.5, "N": 1.2, "O": 1.0, "S": 1.0, "P": 1.0, "B": 1.0, "Si": 1.0}
COSTS = {"N": 0.5, "O": 0.9, "S": 0.4, "P": 0.3}
TRIPLE_COST = 0.3
HIGHEST_VALENCES = {"N": 4, "O": 3, "S": 6, "P": 5}
BENT = np.cos(np.radians(140))  # a carbon with two bonds at a smaller angle is a bare edge, not an alkyne
SINGLE = 0.98  # of the sum of the covalent radii


def kekule_graph(structure: Structure, graphitic: bool = True) -> Graph:
    """The structure's graph with every order known. With `graphitic`, those in such carbon are left aromatic."""
    graph = Graph(structure)
    _separate_charges(graph)
    unknown = np.flatnonzero(np.isin(structure.orders, (0, AROMATIC))).tolist()
    for bond in unknown:
        graph.orders[bond] = 1
    first, second = structure.positions[structure.bonds.T]
    radii = np.array([RADII[symbol] for symbol in graph.elements])
    stretches = np.linalg.norm(shortest(second - first, structure.cell), axis=1) / radii[structure.bonds].sum(axis=1)
    if "H" not in graph.elements:  # they may have been left out, so open valences prove nothing
        unknown = [bond for bond in unknown if stretches[bond] < SINGLE or structure.orders[bond] or _flat(graph, bond)]
    needs = {atom: _valences_to_fill(graph, structure, atom) for atom in np.unique(structure.bonds[unknown]).tolist()}
    able = {atom for atom, need in needs.items() if need or _spare_valences(graph, atom)}
    for bonds in _connected(graph, [bond for bond in unknown if able.issuperset(graph.bonds[bond])]):
        unsaturated = any(needs[atom] for bond in bonds for atom in graph.bonds[bond])
        if unsaturated and not (graphitic and _mark_graphitic(graph, bonds)):
            _raise_orders(graph, bonds, needs, stretches[bonds])
    for atom, symbol in enumerate(graph.elements):
        if symbol in ("B", "N", "O", "P", "S") and not graph.charges[atom]:
            excess = graph.valence(atom) - graph.usual_valence(atom)
            graph.charges[atom] = (excess == 1) * (-1 if symbol == "B" else 1)
    return graph


def with_orders(structure: Structure) -> Structure:
    """Single and double bonds, which other programs read most surely, unless aromatic ones fill more valences."""
    graphs = kekule_graph(structure, graphitic=False), kekule_graph(structure)
    graph = min(graphs, key=lambda graph: sum(map(graph.open_valences, range(len(structure)))))
    return replace(structure, orders=np.array(graph.orders), formal_charges=np.array(graph.charges))


def _flat(graph: Graph, bond: int) -> bool:
    return all(len(graph.neighbours[atom]) == 3 for atom in graph.bonds[bond])


def _separate_charges(graph: Graph) -> None:
    """Nitro groups and azides that are drawn with five bonds to nitrogen get four."""
    for atom, symbol in enumerate(graph.elements):
        if symbol == "N" and not graph.charges[atom] and graph.valence(atom) == 5:
            for other, bond in graph.neighbours[atom].items():
                if (graph.elements[other], graph.orders[bond]) in (("O", 2), ("N", 3)):
                    graph.orders[bond] -= 1
                    graph.charges[atom], graph.charges[other] = 1, -1
                    break


def _valences_to_fill(graph: Graph, structure: Structure, atom: int) -> int:
    """How many valences multiple bonds should fill."""
    need = graph.open_valences(atom) if graph.elements[atom] in GAINS else 0
    if need == 2 and len(graph.neighbours[atom]) == 2:
        first, second = shortest(
            structure.positions[[*graph.neighbours[atom]]] - structure.positions[atom], structure.cell
        )
        return 1 if first @ second > BENT * np.linalg.norm(first) * np.linalg.norm(second) else 2
    return need


def _spare_valences(graph: Graph, atom: int) -> int:
    """How far a neutral atom can still go beyond its usual valence."""
    highest = 0 if graph.charges[atom] else HIGHEST_VALENCES.get(graph.elements[atom], 0)
    return max(highest - max(graph.valence(atom), graph.usual_valence(atom)), 0)


def _connected(graph: Graph, bonds: list[int]) -> list[list[int]]:
    sets = DisjointSet(atom for bond in bonds for atom in graph.bonds[bond])
    for bond in bonds:
        sets.merge(*graph.bonds[bond])
    groups: dict[int, list[int]] = {}
    for bond in bonds:
        groups.setdefault(sets[graph.bonds[bond][0]], []).append(bond)
    return list(groups.values())


def _mark_graphitic(graph: Graph, bonds: list[int]) -> bool:
    """If every carbon lies in a carbon hexagon, those are aromatic, whether or not a Kekule structure exists."""
    carbon = {bond for bond in bonds if all(graph.elements[atom] == "C" for atom in graph.bonds[bond])}
    hexagons = frozenset().union(
        *(ring for bond in carbon for ring in graph.rings(bond) if len(ring) == 6 and ring <= carbon)
    )
    if any(graph.open_valences(atom) for atom in graph.atoms_of(frozenset(bonds)) - graph.atoms_of(hexagons)):
        return False
    for bond in hexagons:
        graph.orders[bond] = AROMATIC
    return True


def _raise_orders(graph: Graph, bonds: list[int], needs: dict[int, int], stretches: np.ndarray) -> None:
    """An integer program. Its unknowns: is each bond double; is it triple; each atom's excess over its valence."""
    atoms, ends = np.unique([graph.bonds[bond] for bond in bonds], return_inverse=True)
    ends, count = ends.reshape(-1, 2), len(bonds)
    gains, costs = (np.array([table.get(graph.elements[atom], 0) for atom in atoms]) for table in (GAINS, COSTS))
    worth = gains[ends].sum(axis=1) + (1 - stretches) / 2  # among equals, the shorter bond wins
    rows = np.concatenate([ends.ravel(), ends.ravel(), np.arange(len(atoms))])
    columns = np.concatenate([np.arange(2 * count).repeat(2), 2 * count + np.arange(len(atoms))])
    usage = coo_array((np.where(columns < 2 * count, 1.0, -1.0), (rows, columns)))
    solution = milp(
        np.concatenate([-worth, TRIPLE_COST - worth, gains + costs]),
        constraints=LinearConstraint(usage, ub=[needs[atom] for atom in atoms]),
        bounds=(0, [1] * (2 * count) + [_spare_valences(graph, atom) for atom in atoms]),
        integrality=1,
    )
    for bond, extra in zip(bonds, np.rint(solution.x[: 2 * count]).reshape(2, -1).sum(axis=0).tolist()):
        graph.orders[bond] += extra
