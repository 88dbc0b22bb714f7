"""The launch that adds the forces, energies and virial of all bonded terms."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np

from mdlite.backends.interface import Executor
from mdlite.engine.diagnostics.diagnosis import LargestForce, Source, largest_listed_force
from mdlite.engine.forces.energy_sums import EnergySums
from mdlite.engine.forces.fused_angles import fuse_angles
from mdlite.engine.forces.fused_dihedrals import fuse_dihedrals
from mdlite.engine.forces.interface import Force, ForceContext
from mdlite.engine.forces.per_atom import PerAtom, add_listed, no_shares
from mdlite.engine.state import coarse_place
from mdlite.errors import InputError
from mdlite.formula import Number, Value, Vector, gradient, parameter
from mdlite.physics.box import Box
from mdlite.physics.constants import COULOMB
from mdlite.physics.end_states import state_b_of
from mdlite.physics.long_separations import reaches_far, shortest_image
from mdlite.physics.terms import TERMS, Term
from mdlite.physics.terms.pairs import CAPPED
from mdlite.physics.terms.restraints import anchored
from mdlite.physics.terms.user import user_energy
from mdlite.plan import Array, Launch, Map, Table, for_each, together
from mdlite.settings import Settings
from mdlite.system import Interactions, System, UserTerm


def as_vectors(components: Any) -> list[Vector]:
    return [Vector(*components[start : start + 3]) for start in range(0, len(components), 3)]


def _spread_out(listed: Interactions, shares: int) -> Interactions:
    """Neighbours in a topology share atoms, and their additions to one force would wait for each other.

    They are moved no further than a share of the work is long, so that few shares add to each atom.
    """
    index, stride = np.arange(len(listed)), min(32, len(listed) // (16 * shares) + 1)
    order = np.lexsort((index % stride, index // (16 * stride)))
    return Interactions(listed.atoms[order], listed.parameters[order])


def _from_reference(position: Vector, box: Box, line: Sequence[Number]) -> Vector:
    """A restrained atom's displacement. `line` starts with the reference's fixed offset and fractions of the box."""
    return box.minimum_image(position - (Vector(*line[:3]) + box.a * line[3] + box.b * line[4] + box.c * line[5]))


def _restraint_energy(formula: Callable, box: Box, position: Vector, *line: Number) -> Number:
    return formula(_from_reference(position, box, line), *line[6:])


class Kind:
    """All instances of one term, on the device."""

    def __init__(
        self, name: str, term: Term, listed: Interactions, links: list[tuple[int, int]] | None, context: ForceContext
    ) -> None:
        """`links` are the places of the atoms that each separation joins; by default they form a chain."""
        self._links = links or list(pairwise(range(listed.atoms.shape[1])))
        self._name, self.term, self._state, self._forces = name, term, context.state, context.forces
        system = context.system
        listed, self._start_box = _spread_out(listed, context.device.shares), system.box
        self._count, self._atoms = len(listed), Table(f"{name}_atoms", listed.atoms)
        parameters, self._coarse = listed.parameters.astype(float), np.zeros(3)
        if listed.atoms.shape[1] == 1 and name in TERMS:  # a restraint
            self._coarse = coarse_place(parameters[:, :3])
            parameters[:, :3] -= self._coarse
        self._parameters = Table(f"{name}_parameters", parameters)
        # Parameters that are always 0, as a torsion's sines mostly are, need no code.
        self._unused = [term.torsion and not column.any() for column in listed.parameters.T]
        self._far_reaching = any(reaches_far(system, listed.atoms[:, link]) for link in self._links)
        self._shared: dict[str, Any] = {}
        if self.term.lookup:
            table = self.term.lookup(system)
            self._shared = {"table": Array.of(f"{name}_table", table), "shape": table.shape}

    def map(self, sums: EnergySums | None) -> Map:
        add = self._add_single if self._atoms.shape[0] == 1 else self._add_linked
        return for_each(self._name, self._count, lambda _: add(sums))

    def arguments(self) -> list[Number]:
        """Of the formula, for the instance that is being traced."""
        if self._atoms.shape[0] == 1:
            return [self._displacement(), *self._parameters.line()[6:]]
        return [*self._separations(), *self._parameters.line()]

    def _separations(self) -> list[Vector]:
        box = self._state.box().like(self._start_box)
        positions = [self._state.position(atom) for atom in self._atoms.line()]
        separations = [
            box.separation(start, end) if self.term.stiff else box.minimum_image(end.rounded - start.rounded)
            for start, end in ((positions[start], positions[end]) for start, end in self._links)
        ]
        return [shortest_image(separation, box) for separation in separations] if self._far_reaching else separations

    def _displacement(self) -> Vector:
        """Of a restrained atom."""
        (atom,), box, coarse = self._atoms.line(), self._state.box(), Vector(*map(parameter, self._coarse))
        position = self._state.current.positions[atom] + box.minimum_image(self._state.origin[0] - coarse)
        return _from_reference(position, box, self._parameters.line())

    def _add_linked(self, sums: EnergySums | None) -> None:
        atoms, separations = self._atoms.line(), self._separations()
        parameters = [0.0 if unused else given for unused, given in zip(self._unused, self._parameters.line())]
        gradients = self._gradients(separations, parameters, sums)
        forces = [Vector()] * len(atoms)
        for (start, end), each in zip(self._links, gradients):
            forces[start], forces[end] = forces[start] + each, forces[end] - each
        for atom, force in zip(atoms, forces):
            self._forces.add(atom, force)
        if sums:
            sums.add_virial(separations, [-each for each in gradients])

    def _add_single(self, sums: EnergySums | None) -> None:
        """A restraint."""
        (atom,), line, displacement = self._atoms.line(), self._parameters.line(), self._displacement()
        offset = Vector(*line[:3]) + Vector(*map(parameter, self._coarse))
        force = -self._gradients([displacement], line[6:], sums)[0]
        self._forces.add(atom, force)
        if sums:  # as in GROMACS: the diagonal alone, with r measured from the point that follows the box
            for slot, product in enumerate((displacement + offset).times(force)):
                sums.add(slot, product)

    def _gradients(self, separations: list[Vector], parameters: list[Number], sums: EnergySums | None) -> list[Vector]:
        """The energy's gradient with respect to each separation. The energy itself goes to the sums."""

        def energy(*components: Value) -> Number:
            result = self.term.formula(*as_vectors(components), *parameters, **self._shared)
            parts = result if isinstance(result, tuple) else (result,)
            if sums:
                for name, part in zip(self.term.energy_names, parts, strict=True):
                    sums.add_energy(name, part)
            return sum(parts)

        return as_vectors(gradient(energy, *(component for vector in separations for component in vector))[1])


class _UserKind(Kind):
    def __init__(self, user: UserTerm, context: ForceContext) -> None:
        system = context.system
        if not ((user.listed.atoms >= 0) & (user.listed.atoms < len(system))).all():
            raise InputError(
                f"the term {user.name} names atoms that this system lacks. Add it after all other changes."
            )
        term = Term(partial(user_energy, user), (user.name,), stiff=True)
        super().__init__("user_term", term, user.listed, None, context)
        self._far_reaching |= user.kind == "pair" and bool(np.tril(system.box, -1).any())  # they may drift apart

    def _add_single(self, sums: EnergySums | None) -> None:
        """A field, at the position with its wrapping undone. It has no share in the virial."""
        (atom,) = self._atoms.line()
        position = self._state.offset(atom, Vector())
        self._forces.add(atom, -self._gradients([position], self._parameters.line(), sums)[0])


def prepared_instances(name: str, system: System, settings: Settings) -> Interactions:
    return as_computed(name, TERMS[name].prepare(system.terms[name]), system, settings)


def _unperturbed_instances(name: str, system: System, settings: Settings) -> Interactions:
    """Prepared; there may be none."""
    b, listed = state_b_of(system, settings), system.terms[name]
    if b and name in b.terms:
        listed = Interactions(*(np.delete(each, b.terms[name].rows, 0) for each in (listed.atoms, listed.parameters)))
    return as_computed(name, TERMS[name].prepare(listed), system, settings) if listed else listed


def as_computed(name: str, listed: Interactions, system: System, settings: Settings) -> Interactions:
    """With a restraint's point split as the box scales it, and Coulomb's constant in a pair's charges."""
    if listed.atoms.shape[1] == 1:
        listed = anchored(listed, system, settings.restraint_scaling)
    if name in (*CAPPED, *CAPPED.values()):
        listed = Interactions(listed.atoms, listed.parameters * [1, 1, COULOMB / settings.epsilon_r])
    return listed


class Bonded(Force):
    allows_any_origin = True

    @staticmethod
    def acts_on(system: System, settings: Settings) -> bool:
        return bool(system.terms or system.user_terms)

    def __init__(self, context: ForceContext) -> None:
        system, self._settings = context.system, context.settings
        for name in system.terms.keys() - TERMS.keys():
            raise InputError(f"there is no term {name!r}. Use one of {', '.join(TERMS)}, or register it.")
        names, renamed = filter(system.terms.get, TERMS), CAPPED if context.cap_clashes else {}
        instances = {renamed.get(name, name): _unperturbed_instances(name, system, self._settings) for name in names}
        self.energy_names = [energy for name in instances for energy in TERMS[name].energy_names]
        self.energy_names += [user.name for user in system.user_terms]
        instances = {name: listed for name, listed in instances.items() if listed}
        fusions = (fuse_dihedrals, fuse_angles) if context.device.fuses_terms else ()
        fused = [kind for fuse in fusions for kind in fuse(instances, system)]
        apart = [(name, TERMS[name], listed, None) for name, listed in instances.items() if listed]
        self._kinds = [Kind(*kind, context) for kind in (*apart, *fused)]
        self._kinds += [_UserKind(user, context) for user in system.user_terms]

    def launches(self, sums: EnergySums | None) -> list[Launch]:
        maps = [kind.map(sums) for kind in self._kinds] if sums else self._plain_maps
        costs = (len(plain.program.instructions) for plain in self._plain_maps)
        return together("terms", [replace(each, cost=cost) for each, cost in zip(maps, costs)])

    @cached_property
    def _plain_maps(self) -> list[Map]:
        """Without energies or virial. Their lengths serve as the costs in every kind of step, as `Map` requires."""
        return [kind.map(None) for kind in self._kinds]

    def per_atom(self, executor: Executor, system: System) -> PerAtom:
        shares = no_shares(len(system))
        for listed, energy, *_ in self._on_the_host(system):
            add_listed(shares, system, listed, energy)
        return shares

    def largest_forces(self, system: System, suspects: np.ndarray) -> Iterator[LargestForce]:
        for term in self._on_the_host(system):
            yield from largest_listed_force(system, suspects, *term)

    def _on_the_host(self, system: System) -> Iterator[tuple[Interactions, Callable, Source, str]]:
        """Each kind's instances, its energy for numpy's arrays, and its name."""
        for name in filter(system.terms.get, system.terms):
            term, listed = TERMS[name], prepared_instances(name, system, self._settings)
            table = term.lookup(system) if term.lookup else None
            energy = term.formula if table is None else partial(term.formula, table=table.ravel(), shape=table.shape)
            if listed.atoms.shape[1] == 1:
                energy = partial(_restraint_energy, energy, Box.of(system.box))
            yield listed, energy, "bonded", " and ".join(term.energy_names)
        for user in system.user_terms:
            yield user.listed, partial(user_energy, user), "user", user.name
