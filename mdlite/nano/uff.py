"""UFF's rules for making parameters from atom types, as RDKit reads them. Equation numbers are the paper's."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from itertools import combinations

import numpy as np
from numpy.polynomial.chebyshev import cheb2poly

from mdlite.errors import warn
from mdlite.nano.cell import shortest
from mdlite.nano.graph import Graph
from mdlite.nano.orders import kekule_graph
from mdlite.nano.structure import Structure
from mdlite.nano.uff_types import SP, SP2, SP3, SP3D, SP3D2, AtomType, Typing, assign_types
from mdlite.system import Interactions, System

KCAL, ANGSTROM = 4.184, 0.1  # in kJ and nm
FORCE_SCALE = 664.12  # kcal/mol Å/e^2
PERIODS = {SP: 1, SP2: 3, SP3D2: 4}  # n of the centres whose angles follow cos(n theta)
RING_ANGLES = {3: (150.0, 60.0), 4: (135.0, 90.0)}  # at an sp2 atom in a small ring: outside it, and inside
CHALCOGEN_BARRIERS = {"O": 2.0, "S": 6.8}  # kcal/mol
PHOSPHINE_ANGLE, PHOSPHINE_BARRIER = math.radians(84.4339), 22.0  # out of the plane; kcal/mol

Instance = tuple[tuple[int, ...], tuple[float, ...]]  # atoms and parameters


def apply_uff(structure: Structure, system: System) -> tuple[System, list[str]]:
    graph = kekule_graph(structure)
    typing = assign_types(graph)
    terms = {
        "harmonic_bond": _listed(_bonds(graph, typing)),
        "uff_angle": _listed(_angles(graph, typing, structure)),
        "uff_torsion": _listed(_torsions(graph, typing)),
        "uff_inversion": _listed(_inversions(graph, typing)),
    }
    across = [pair for neighbours in graph.neighbours for pair in combinations(sorted(neighbours), 2)]
    wells, atom_types = np.unique([(kind.distance, kind.depth) for kind in typing.types], axis=0, return_inverse=True)
    distances, depths = (np.sqrt(np.outer(column, column)) for column in (wells * [ANGSTROM, KCAL]).T)
    system = replace(
        system,
        atom_types=atom_types.ravel().astype(np.int32),
        c6=2 * depths * distances**6,
        c12=depths * distances**12,
        exclusions=np.unique(np.array([*graph.bonds, *across], np.int32).reshape(-1, 2), axis=0),
        terms={name: listed for name, listed in terms.items() if len(listed)},
    )
    notes = ["UFF (Rappe et al. 1992), without partial charges."]
    if bare := [atom for atom, symbol in enumerate(graph.elements) if symbol == "C" and graph.open_valences(atom)]:
        doubt = f"{len(bare)} carbon atoms, from atom {bare[0] + 1} on, have too few bonds."
        notes.append(warn(f"{doubt} They are typed as if hydrogens filled the gaps, but none are added."))
    return system, notes


def _listed(instances: Iterable[Instance]) -> Interactions:
    rows = list(instances)
    return Interactions(np.array([row[0] for row in rows], np.int32), np.array([row[1] for row in rows], float))


def _rest_length(first: AtomType, second: AtomType, order: float) -> float:
    """In Å: equations 2 to 4."""
    mismatch = (math.sqrt(first.electronegativity) - math.sqrt(second.electronegativity)) ** 2
    weighted = first.radius * first.electronegativity + second.radius * second.electronegativity
    polar = first.radius * second.radius * mismatch / weighted
    return (first.radius + second.radius) * (1 - 0.1332 * math.log(order)) - polar


def _bonds(graph: Graph, typing: Typing) -> Iterator[Instance]:
    for atoms, order in zip(graph.bonds, typing.orders):
        first, second = (typing.types[atom] for atom in atoms)
        rest = _rest_length(first, second, order)
        yield tuple(atoms), (rest * ANGSTROM, FORCE_SCALE * first.charge * second.charge / rest**3 * KCAL / ANGSTROM**2)


def _angles(graph: Graph, typing: Typing, structure: Structure) -> Iterator[Instance]:
    ring_sizes = cache(graph.small_ring_sizes)
    for center, neighbours in enumerate(graph.neighbours):
        hybridization = typing.hybridizations[center]
        ring = min(ring_sizes(center), default=0) if hybridization == SP2 else 0
        poles = _poles(structure, center, list(neighbours)) if hybridization == SP3D and len(neighbours) == 5 else None
        for ends in combinations(neighbours, 2):
            degrees, period = typing.types[center].angle, PERIODS.get(hybridization, 0)
            if ring and (inside := sum(ring in ring_sizes(end) for end in ends)):
                degrees, period = RING_ANGLES[ring][inside - 1], 0
            elif poles:
                period = (3, 0, 2)[len(poles.intersection(ends))]
            arms = ((typing.types[end], typing.orders[neighbours[end]]) for end in ends)
            yield (ends[0], center, ends[1]), _angle_polynomial(typing.types[center], degrees, period, *arms)


def _poles(structure: Structure, center: int, neighbours: list[int]) -> set[int]:
    """The two axial atoms of a trigonal bipyramid: those most nearly opposite."""
    arms = shortest(structure.positions[neighbours] - structure.positions[center], structure.cell)
    arms /= np.linalg.norm(arms, axis=1, keepdims=True)
    return {neighbours[index] for index in divmod(int(np.argmin(arms @ arms.T)), len(arms))}


@cache
def _angle_polynomial(
    center: AtomType, degrees: float, period: int, *arms: tuple[AtomType, float]
) -> tuple[float, ...]:
    """In kJ/mol, by powers of cos(theta): equations 10 to 13."""
    cosine = math.cos(math.radians(degrees))
    a, b = (_rest_length(center, end, order) for end, order in arms)
    span = a * a + b * b - 2 * a * b * cosine  # squared
    k = FORCE_SCALE * arms[0][0].charge * arms[1][0].charge * (3 * a * b * (1 - cosine**2) - span * cosine) / span**2.5
    if period == 0:
        powers = np.array([cosine**2, -2 * cosine, 1]) / (2 * (1 - cosine**2))
    else:
        powers = cheb2poly([1, *[0] * (period - 1), 1 if period == 1 else -1]) / period**2
    return tuple(np.pad(k * KCAL * powers, (0, 5 - len(powers))))


def _torsions(graph: Graph, typing: Typing) -> Iterator[Instance]:
    hybridizations = typing.hybridizations
    for bond, (second, third) in enumerate(graph.bonds):
        if {hybridizations[second], hybridizations[third]} <= {SP2, SP3} and not _in_triple_bond(graph, second, third):
            ends = [
                (first, last)
                for first in graph.neighbours[second]
                for last in graph.neighbours[third]
                if len({first, second, third, last}) == 4
            ]
            for first, last in ends:
                barriers = _barriers(graph, typing, bond, SP2 in (hybridizations[first], hybridizations[last]))
                if any(barriers):
                    yield (first, second, third, last), tuple(KCAL / 2 * height / len(ends) for height in barriers)


def _in_triple_bond(graph: Graph, *atoms: int) -> bool:
    return any(graph.orders[bond] == 3 for atom in atoms for bond in graph.neighbours[atom].values())


def _barriers(graph: Graph, typing: Typing, bond: int, sp2_end: bool) -> tuple[float, float, float]:
    """Twofold (negative if it favours a plane), threefold and sixfold, in kcal/mol: equations 16 and 17."""
    atoms, order = sorted(graph.bonds[bond], key=typing.hybridizations.__getitem__), typing.orders[bond]
    first, second = (typing.types[atom] for atom in atoms)
    chalcogens = [CHALCOGEN_BARRIERS.get(graph.elements[atom], 0) * (order == 1) for atom in atoms]
    pi_barrier = 5 * math.sqrt(first.sp2_barrier * second.sp2_barrier) * (1 + 4.18 * math.log(order))
    if typing.hybridizations[atoms[0]] == SP3:
        if all(chalcogens):
            return math.sqrt(math.prod(chalcogens)), 0, 0
        return 0, math.sqrt(first.sp3_barrier * second.sp3_barrier), 0
    if typing.hybridizations[atoms[1]] == SP2:
        return -pi_barrier, 0, 0
    if chalcogens[1] and not chalcogens[0]:
        return pi_barrier, 0, 0
    return (0, 2, 0) if sp2_end and order == 1 else (0, 0, 1)


def _inversions(graph: Graph, typing: Typing) -> Iterator[Instance]:
    for center, (symbol, neighbours) in enumerate(zip(graph.elements, graph.neighbours)):
        if len(neighbours) != 3:
            continue
        if symbol == "P":
            rest = math.cos(PHOSPHINE_ANGLE)
            powers = PHOSPHINE_BARRIER / (1 - rest) ** 2 * np.array([rest**2, -2 * rest, 1])
        elif symbol in ("C", "N", "O") and typing.hybridizations[center] == SP2:
            on_oxygen = any(
                graph.elements[other] == "O" and typing.hybridizations[other] == SP2 for other in neighbours
            )
            powers = (50 if symbol == "C" and on_oxygen else 6) * np.array([1.0, -1, 0])
        else:
            continue
        first, *others = neighbours
        yield (first, center, *others), tuple(KCAL / 3 * powers)
