"""NEP4 in two passes over the atoms. The first finds each atom's descriptor, its energy and the forces of its angular
terms. The second finds those of the radial terms, from the derivatives at both ends of each pair.

Sums over neighbours and neurons are loops. By the chain rule, a derivative through such a sum is a second loop, which
differentiates each term times the slope of the energy with respect to the sum.
"""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import compress, product

import numpy as np

from mdlite.engine.forces.many_body.interface import Atoms, Potential, Tally
from mdlite.engine.forces.many_body.neighbours import Neighbour, Neighbours
from mdlite.formula import Local, Number, Value, Variable, Vector, gradient, longest, loop, parameter, select, when
from mdlite.physics.nep import HIGHER_INVARIANTS, basis, dot, invariants, neuron, zbl
from mdlite.physics.spherical_harmonics import moments
from mdlite.plan import Array, Rows

NEURONS_AT_ONCE = 4  # their sums do not wait for each other, and they share the loads of the descriptor
FEW_ELEMENTS = 6  # up to here, a radial sum for each element costs less than fetching each pair's coefficients
FAR = 100.0  # nm, where padding lies
DENSITY = 180  # atoms / nm^3, as in diamond: a first guess at the number of neighbours


class Nep(Potential):
    def __init__(self, parameters: dict[str, np.ndarray], atoms: Atoms) -> None:
        self._atoms, self._elements = atoms, len(atoms.elements)
        self._l_max = int(parameters["l_max"])
        self._moments = (self._l_max + 1) ** 2
        self._higher = list(compress(HIGHER_INVARIANTS, parameters["higher_invariants"]))
        self._radial, self._angular = (_RadialFunctions(parameters, kind) for kind in ("radial", "angular"))
        self._components = self._radial.count + self._angular.count * (self._l_max + len(self._higher))
        self._offset = float(parameters["offset"])
        neurons = parameters["neurons"]
        neurons = np.pad(neurons, ((0, 0), (0, -neurons.shape[1] % NEURONS_AT_ONCE), (0, 0)))
        self._groups = neurons.shape[1] // NEURONS_AT_ONCE
        self._weights = _Lookup("nep_weights", neurons.reshape(self._elements * self._groups, -1), self._elements)
        self._repulsion = parameters.get("zbl")
        if self._repulsion is not None:
            self._zbl = _Lookup("nep_zbl", self._repulsion.reshape(self._elements**2, -1), self._elements)

        reach = float(parameters["angular_cutoffs"].max())
        self._candidates = atoms.neighbour_list(float(parameters["radial_cutoffs"].max()))
        self._bonds = atoms.neighbour_list(reach).within(
            reach, expected=math.ceil(DENSITY * 4 / 3 * math.pi * reach**3)
        )
        # For each atom and each element of neighbour: the slope of its energy with respect to each basis function.
        self._rows_each = -(-self._radial.basis_size // 4)
        self._basis_slopes = Rows("nep_basis_slopes", atoms.count * self._elements * self._rows_each)
        self.passes = [self._energy_and_angular_forces, self._radial_forces]

    def _energy_and_angular_forces(self, i: Value, tally: Tally) -> None:
        descriptor = Local(self._components)
        for component, total in enumerate(self._radial_sums(i)):
            descriptor[component] = total
        sums = self._angular_sums(i)
        for n in loop(self._angular.count):
            for invariant, value in enumerate(self._invariants(*self._sums_of(sums, n))):
                descriptor[self._place(invariant, n)] = value
        energy, slopes = self._network(i, descriptor)
        tally.add_energy(energy)
        self._store_basis_slopes(i, slopes[: self._radial.count])
        self._replace_by_slopes(sums, _local(slopes))
        self._angular_forces(i, sums, tally)

    def _neighbours(self, listed: Neighbours, i: Value) -> Iterator[tuple[Neighbour, Value, Vector]]:
        """A loop over each neighbour, the number of the pair of types, and the separation. It may end with padding."""
        at, count, first_pair = listed.reader(i), listed.count(i), self._atoms.type_of(i) * self._elements
        for slot in loop(longest(count)):
            j = at(slot)
            yield j, first_pair + j.type, Vector(select(slot < count, j.r.x, FAR), j.r.y, j.r.z)

    # The radial terms.

    def _radial_sums(self, i: Value) -> list[Number]:
        radial = self._radial
        if self._elements > FEW_ELEMENTS:
            totals = [Variable(0.0) for _ in range(radial.count)]
            for _, pair, r in self._neighbours(self._candidates, i):
                for total, term in zip(totals, radial.values(pair, r.length())):
                    total.add(term)
            return [total.value for total in totals]
        by_element = [[Variable(0.0) for _ in range(radial.basis_size)] for _ in range(self._elements)]
        for j, pair, r in self._neighbours(self._candidates, i):
            functions = radial.basis(pair, r.length())
            for element, totals in enumerate(by_element):
                share = select(j.type.equals(element), 1.0, 0.0) if self._elements > 1 else 1.0
                for total, function in zip(totals, functions):
                    total.add(share * function)
        first_pair = self._atoms.type_of(i) * self._elements
        parts = [radial.combine(first_pair + t, [each.value for each in totals]) for t, totals in enumerate(by_element)]
        return [sum(terms) for terms in zip(*parts)]

    def _store_basis_slopes(self, i: Value, slopes: Sequence[Number]) -> None:
        first_pair = self._atoms.type_of(i) * self._elements
        for element in loop(self._elements):
            by_basis = [dot(slopes, column) for column in zip(*self._radial.coefficients(first_pair + element))]
            for row in range(self._rows_each):
                x, y, z, fourth = [*by_basis[4 * row :], 0.0, 0.0, 0.0][:4]
                self._basis_slopes.store(
                    (i * self._elements + element) * self._rows_each + row, Vector(x, y, z), fourth
                )

    def _radial_forces(self, i: Value, tally: Tally) -> None:
        def slopes_of(atom: Value, element: Number) -> list[Value]:
            return _load_rows(self._basis_slopes, (atom * self._elements + element) * self._rows_each, self._rows_each)

        own_type = self._atoms.type_of(i)
        own = slopes_of(i, 0) if self._elements == 1 else None
        for j, pair, r in self._neighbours(self._candidates, i):
            both = [a + b for a, b in zip(own or slopes_of(i, j.type), slopes_of(j.atom, own_type))]
            distance = r.length()
            _, (slope,) = gradient(lambda d: dot(both, self._radial.basis(pair, d)), distance)  # noqa: B023
            tally.add_own_force(r, r * (slope / distance))

    # The angular terms.

    def _angular_sums(self, i: Value) -> Local:
        """The sums of g_n(r) times each moment of the direction, by n and then the moment."""
        totals = [Variable(0.0) for _ in range(self._angular.count * self._moments)]
        for _, pair, r in self._neighbours(self._bonds, i):
            factors = product(self._angular.values(pair, r.length()), moments(r.unit(), self._l_max))
            for total, (weight, moment) in zip(totals, factors):
                total.add(weight * moment)
        return _local([total.value for total in totals])

    def _invariants(self, *sums: Number) -> list[Number]:
        return invariants(sums, self._l_max, self._higher)

    def _place(self, invariant: int, n: Value) -> Value:
        """The index of an angular component in the descriptor."""
        return n + (self._radial.count + invariant * self._angular.count)

    def _sums_of(self, sums: Local, n: Number) -> list[Value]:
        return [sums[n * self._moments + moment] for moment in range(self._moments)]

    def _replace_by_slopes(self, sums: Local, by_component: Local) -> None:
        """Replace each angular sum by the energy's derivative with respect to it."""
        for n in loop(self._angular.count):
            by_invariant = [by_component[self._place(each, n)] for each in range(self._l_max + len(self._higher))]
            _, slopes = gradient(lambda *each: dot(by_invariant, self._invariants(*each)), *self._sums_of(sums, n))  # noqa: B023
            for moment, slope in enumerate(slopes):
                sums[n * self._moments + moment] = slope

    def _angular_forces(self, i: Value, by_sum: Local, tally: Tally) -> None:
        def energy(pair: Number, *separation: Value) -> Number:
            r, by_n = Vector(*separation), [self._sums_of(by_sum, n) for n in range(self._angular.count)]
            weights = self._angular.values(pair, r.length())
            return dot(moments(r.unit(), self._l_max), [dot(weights, slopes) for slopes in zip(*by_n)])

        for j in self._bonds.of(i):
            pair = self._atoms.type_of(i) * self._elements + j.type
            tally.add_force(j.atom, j.r, -Vector(*gradient(partial(energy, pair), *j.r)[1]))
            self._repel(pair, j.r, tally)

    def _repel(self, pair: Number, r: Vector, tally: Tally) -> None:
        """Add the ZBL repulsion. As in GPUMD, it acts only among the neighbours of the angular terms."""
        if self._repulsion is None:
            return
        distance = r.length()
        with when(distance < float(self._repulsion[..., 1].max())):
            constants = self._zbl[pair]
            energy, (slope,) = gradient(lambda d: zbl(d, *constants), distance)
            tally.add_energy(energy / 2)
            tally.add_own_force(r, r * (slope / distance))

    def dimer_energy(self, type_i: int, types_j: np.ndarray, r: np.ndarray) -> np.ndarray | None:
        return None if self._repulsion is None else zbl(r, *self._repulsion[type_i, types_j].T)

    # The network.

    def _network(self, i: Value, descriptor: Local) -> tuple[Number, list[Number]]:
        """The energy, and its slope with respect to each component."""
        energy, slopes = Variable(0.0), [Variable(0.0) for _ in range(self._components)]
        first_group, width = self._atoms.type_of(i) * self._groups, self._components + 2
        for group in loop(self._groups):
            weights = self._weights[first_group + group]
            neurons = [weights[start : start + width] for start in range(0, len(weights), width)]
            share, terms = gradient(
                lambda *components: sum(neuron(components, each) for each in neurons),  # noqa: B023
                *(descriptor[component] for component in range(self._components)),
            )
            for total, term in zip([energy, *slopes], [share, *terms]):
                total.add(term)
        return energy.value + parameter(self._offset), [slope.value for slope in slopes]


class _Lookup:
    """A line of constants for each index. With one element, all atoms read the same line at the same time."""

    def __init__(self, name: str, lines: np.ndarray, elements: int) -> None:
        self._width, padded = lines.shape[1], np.pad(lines, ((0, 0), (0, -lines.shape[1] % 4)))
        self._memory = Array.of(name, lines) if elements == 1 else Rows(name, padded.size // 4).holding(padded)

    def __getitem__(self, index: Number) -> list[Value]:
        if isinstance(self._memory, Array):
            start = index * self._width
            return [self._memory[start + column] for column in range(self._width)]
        rows = -(-self._width // 4)
        return _load_rows(self._memory, index * rows, rows)[: self._width]


class _RadialFunctions:
    """The functions g_n(r) of the radial or of the angular terms, for each pair of types."""

    def __init__(self, parameters: dict[str, np.ndarray], kind: str) -> None:
        elements, _, self.count, self.basis_size = parameters[kind].shape
        self._coefficients = _Lookup(f"nep_{kind}", parameters[kind].reshape(elements**2, -1), elements)
        inverses = 1 / parameters[f"{kind}_cutoffs"].ravel()
        self._inverse_cutoffs = Array.of(f"nep_{kind}_cutoffs", inverses) if np.ptp(inverses) else float(inverses[0])

    def coefficients(self, pair: Number) -> list[list[Value]]:
        flat = self._coefficients[pair]
        return [flat[start : start + self.basis_size] for start in range(0, len(flat), self.basis_size)]

    def basis(self, pair: Number, r: Number) -> list[Number]:
        inverses = self._inverse_cutoffs
        return basis(r * (inverses[pair] if isinstance(inverses, Array) else inverses), self.basis_size)

    def combine(self, pair: Number, functions: Sequence[Number]) -> list[Number]:
        return [dot(coefficients, functions) for coefficients in self.coefficients(pair)]

    def values(self, pair: Number, r: Number) -> list[Number]:
        return self.combine(pair, self.basis(pair, r))


def _load_rows(rows: Rows, first: Number, count: int) -> list[Value]:
    return [
        number for vector, fourth in (rows.load(first + row) for row in range(count)) for number in (*vector, fourth)
    ]


def _local(numbers: Sequence[Number]) -> Local:
    """The numbers in a private array, so that a loop can index them."""
    array = Local(len(numbers))
    for index, number in enumerate(numbers):
        array[index] = number
    return array
