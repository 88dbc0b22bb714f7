"""PME between two sets of charges.

The mesh's energy E is quadratic in the charges. So with q between A's and B's, and d their difference,
    (1 - lambda) E(A) + lambda E(B) = E(q) + lambda (1 - lambda) E(d),
and the ordinary mesh serves for q. A second one, for d, is needed only between the ends of the path, or for
    E(B) - E(A) = (the sum of d times the potential of q) + (1 - 2 lambda) E(d).
"""

import itertools
from dataclasses import replace
from typing import cast

import numpy as np

from mdlite.backends.interface import Loops, Mesh
from mdlite.engine.forces.energy_sums import EnergySums
from mdlite.engine.forces.interface import ForceContext
from mdlite.engine.forces.pme import ReciprocalSpace
from mdlite.engine.lambda_buffers import LambdaBuffers
from mdlite.engine.state import scaled_charges
from mdlite.formula import Number, Value, Vector, parameter, select, to_int, trace
from mdlite.lambdas import COMPONENTS
from mdlite.physics import pme
from mdlite.physics.box import Box
from mdlite.physics.end_states import in_state_b
from mdlite.plan import Array, Launch, Map, Table, for_each


class _WeightedSums:
    """Takes the place of `EnergySums` for the mesh of the charges' differences, and weights what it is given."""

    def __init__(self, sums: EnergySums, lambdas: LambdaBuffers) -> None:
        self._sums, self._lambdas = sums, lambdas

    def add_energy(self, term: str, energy: Number) -> None:
        self._sums.add_energy(term, energy * _weight(self._lambdas))
        if self._sums.with_energies:
            self._lambdas.add_slope("coul", energy * (1 - 2 * self._lambdas.current().coul))

    def add(self, slot: int, virial: Number) -> None:
        self._sums.add(slot, virial * _weight(self._lambdas))


def _weight(lambdas: LambdaBuffers) -> Number:
    share = lambdas.current().coul
    return share * (1 - share)


class PerturbedMesh:
    def __init__(self, context: ForceContext, loops: Loops, main: ReciprocalSpace, has_main_charges: bool) -> None:
        """Without `has_main_charges`, the pair loops lack the perturbed charges, so this has to spread them all."""
        system, settings, state = context.system, context.settings, context.state
        self._context, self._loops, self._main, self._has_main_charges = context, loops, main, has_main_charges
        charges = scaled_charges(system, settings)
        changes = scaled_charges(in_state_b(system), settings) - charges
        self._changing = np.flatnonzero(changes)
        self._second = main.twin(context, loops, float(abs(changes).max())) if changes.any() else None
        self._charges, self._changes = Array.of("charges_in_a", charges), Array.of("changes_of_charges", changes)

        options, coul = settings.free_energy, COMPONENTS.index("coul")
        assert options
        shares = [options.lambdas(settings.lambda_state, settings.first_step)[coul]]
        shares += [*options.states[:, coul]] if context.replicas > 1 else []
        self._is_between_ends = state.lambdas.advances or any(share not in (0, 1) for share in shares)

    def launches(self, sums: EnergySums | None) -> list[Launch]:
        """These must come after the main pair loop."""
        observed, launches = bool(sums and sums.with_energies), list[Launch]()
        if not self._has_main_charges:
            launches += self._loops.mesh_forces(self._main.mesh(sums), self._interpolated)
        if self._second and observed:
            launches.append(self._sum_potentials(self._main.mesh(None)))
        if self._second and (observed or self._is_between_ends):
            launches += self._loops.mesh_forces(self._weighted(self._second, sums), lambda atom: self._changes[atom])
        return launches

    def _interpolated(self, atom: Value) -> Number:
        return self._charges[atom] + self._changes[atom] * self._context.state.lambdas.current().coul

    def _box(self) -> Box:
        return pme.mesh_box(self._context.state.box(), self._context.settings)

    def _weighted(self, space: ReciprocalSpace, sums: EnergySums | None) -> Mesh:
        lambdas = self._context.state.lambdas

        def force(charge: Value, *gradient: Value) -> list[Number]:
            return [*pme.force(charge * _weight(lambdas), Vector(*gradient), self._box(), space.shape)]

        mesh = space.mesh(cast(EnergySums, _WeightedSums(sums, lambdas)) if sums else None)
        return replace(mesh, force=trace(force, *["float"] * 4))

    def _sum_potentials(self, mesh: Mesh) -> Map:
        """Sum the main grid's potential at the atoms whose charges change. An item is one line of an atom's points."""
        state, grid, order = self._context.state, mesh.grid, mesh.order
        lines = np.array([*itertools.product(self._changing, range(order), range(order))])
        table = Table("potential_lines", lines)

        def add(_: Value) -> None:
            atom, y, z = table.line()
            stencil = pme.stencil(state.current.positions[atom], self._box(), grid.shape, order)

            def point(axis: int, offset: Number) -> Value:
                index, size = to_int(stencil[axis]) + offset, parameter(grid.shape[axis])
                return select(index < size, index, index - size)

            def weight(axis: int, offset: Value) -> Number:
                return sum(select(offset.equals(each), stencil[3 + axis * order + each], 0.0) for each in range(order))

            start = point(1, y) * parameter(grid.row_pitch) + point(2, z) * parameter(grid.plane_pitch)
            along_x = sum(grid.values[start + point(0, x)] * stencil[3 + x] for x in range(order))
            state.lambdas.add_slope("coul", along_x * weight(1, y) * weight(2, z) * self._changes[atom])

        return for_each("potentials", len(lines), add)
