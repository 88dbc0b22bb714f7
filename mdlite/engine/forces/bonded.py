"""The launch that adds the forces, energies and virial of all bonded terms."""

from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from mdlite.engine.forces.energy_sums import Tally
from mdlite.engine.forces.fused_dihedrals import gather_fans
from mdlite.engine.state import State
from mdlite.errors import InputError
from mdlite.formula import Number, Value, Vector, gradient
from mdlite.physics.constants import COULOMB
from mdlite.physics.long_separations import reaches_far, shortest_image
from mdlite.physics.terms import TERMS, Term
from mdlite.physics.terms.restraints import anchored
from mdlite.physics.terms.user import user_energy
from mdlite.plan import Accumulator, Array, Launch, Map, Table, for_each, together
from mdlite.settings import Settings
from mdlite.system import Interactions, System, UserTerm


def as_vectors(components: Any) -> list[Vector]:
    return [Vector(*components[start : start + 3]) for start in range(0, len(components), 3)]


def _spread_out(listed: Interactions) -> Interactions:
    """Neighbours in a topology share atoms, and their additions to one force would wait for each other."""
    index = np.arange(len(listed))
    order = np.lexsort((index % 32, index // 512))
    return Interactions(listed.atoms[order], listed.parameters[order])


class _Kind:
    """All instances of one term, on the device."""

    def __init__(
        self,
        name: str,
        term: Term,
        listed: Interactions,
        links: list[tuple[int, int]] | None,
        system: System,
        state: State,
        forces: Accumulator,
    ) -> None:
        """`links` are the places of the atoms that each separation joins; by default they form a chain."""
        self._links = links or list(pairwise(range(listed.atoms.shape[1])))
        self._name, self.term, self._state, self._forces = name, term, state, forces
        listed, self._start_box = _spread_out(listed), system.box
        self._count, self._atoms = len(listed), Table(f"{name}_atoms", listed.atoms)
        self._parameters = Table(f"{name}_parameters", listed.parameters.astype(float))
        # Parameters that are always 0, as a torsion's sines mostly are, need no code.
        self._unused = [term.torsion and not column.any() for column in listed.parameters.T]
        self._far_reaching = any(reaches_far(system, listed.atoms[:, link]) for link in self._links)
        self._shared: dict[str, Any] = {}
        if self.term.lookup:
            table = self.term.lookup(system)
            self._shared = {"table": Array.of(f"{name}_table", table), "shape": table.shape}

    def map(self, tally: Tally | None) -> Map:
        add = self._add_single if self._atoms.shape[0] == 1 else self._add_linked
        return for_each(self._name, self._count, lambda _: add(tally))

    def _add_linked(self, tally: Tally | None) -> None:
        atoms, box = self._atoms.line(), self._state.box().like(self._start_box)
        positions = [self._state.position(atom) for atom in atoms]
        separations = [
            box.separation(start, end) if self.term.stiff else box.minimum_image(end.rounded - start.rounded)
            for start, end in ((positions[start], positions[end]) for start, end in self._links)
        ]
        if self._far_reaching:
            separations = [shortest_image(separation, box) for separation in separations]
        parameters = [0.0 if unused else given for unused, given in zip(self._unused, self._parameters.line())]
        slopes = self._slopes(separations, parameters, tally)
        forces = [Vector()] * len(atoms)
        for (start, end), slope in zip(self._links, slopes):
            forces[start], forces[end] = forces[start] + slope, forces[end] - slope
        for atom, force in zip(atoms, forces):
            self._forces.add(atom, force)
        if tally:
            tally.add_virial(separations, [-slope for slope in slopes])

    def _add_single(self, tally: Tally | None) -> None:
        """A restraint."""
        (atom,), box, line = self._atoms.line(), self._state.box(), self._parameters.line()
        offset, fractions = as_vectors(line[:6])
        reference = offset + box.a * fractions.x + box.b * fractions.y + box.c * fractions.z
        displacement = box.minimum_image(self._state.current.positions[atom] - reference)
        force = -self._slopes([displacement], line[6:], tally)[0]
        self._forces.add(atom, force)
        if tally:  # as in GROMACS: the diagonal alone, with the arm from the point that follows the box
            for slot, product in enumerate((displacement + offset).times(force)):
                tally.add(slot, product)

    def _slopes(self, separations: list[Vector], parameters: list[Number], tally: Tally | None) -> list[Vector]:
        """The energy's gradient with respect to each separation. The energy itself goes to the tally."""

        def energy(*components: Value) -> Number:
            result = self.term.formula(*as_vectors(components), *parameters, **self._shared)
            parts = result if isinstance(result, tuple) else (result,)
            if tally:
                for name, part in zip(self.term.energy_names, parts, strict=True):
                    tally.add_energy(name, part)
            return sum(parts)

        return as_vectors(gradient(energy, *(component for vector in separations for component in vector))[1])


class _UserKind(_Kind):
    def __init__(self, user: UserTerm, system: System, state: State, forces: Accumulator) -> None:
        if not ((user.listed.atoms >= 0) & (user.listed.atoms < len(system))).all():
            raise InputError(
                f"the term {user.name} names atoms that this system lacks. Add it after all other changes."
            )
        term = Term(partial(user_energy, user), (user.name,), stiff=True)
        super().__init__("user_term", term, user.listed, None, system, state, forces)
        self._far_reaching |= user.kind == "pair" and bool(np.tril(system.box, -1).any())  # they may drift apart

    def _add_single(self, tally: Tally | None) -> None:
        """A field, at the position with its wrapping undone. It has no share in the virial."""
        (atom,), box, state = self._atoms.line(), self._state.box(), self._state
        images = state.images[atom]
        position = state.current.positions[atom] + box.a * images.x + box.b * images.y + box.c * images.z
        self._forces.add(atom, -self._slopes([position], self._parameters.line(), tally)[0])


def prepared_instances(name: str, system: System, settings: Settings) -> Interactions:
    listed = TERMS[name].prepare(system.terms[name])
    if listed.atoms.shape[1] == 1:
        listed = anchored(listed, system.masses, settings.restraint_scaling)
    if "Coulomb-14" in TERMS[name].energy_names:
        listed = Interactions(listed.atoms, listed.parameters * [1, 1, COULOMB / settings.epsilon_r])
    return listed


class TermPlan:
    def __init__(
        self, system: System, settings: Settings, state: State, forces: Accumulator, soft_core: bool, fans: bool
    ) -> None:
        for name in system.terms.keys() - TERMS.keys():
            raise InputError(f"there is no term {name!r}. Use one of {', '.join(TERMS)}, or register it.")
        if soft_core:
            renamed = {"soft_pair" if name == "pair" else name: listed for name, listed in system.terms.items()}
            system = replace(system, terms=renamed)
        instances = {name: prepared_instances(name, system, settings) for name in TERMS if system.terms.get(name)}
        self.energy_names = [energy for name in instances for energy in TERMS[name].energy_names]
        self.energy_names += [user.name for user in system.user_terms]
        gathered = gather_fans(instances, system) if fans else []
        apart = [(name, TERMS[name], listed, None) for name, listed in instances.items() if listed]
        self._kinds = [_Kind(*kind, system, state, forces) for kind in (*apart, *gathered)]
        self._kinds += [_UserKind(user, system, state, forces) for user in system.user_terms]

    def launches(self, tally: Tally | None) -> list[Launch]:
        return together("terms", [kind.map(tally) for kind in self._kinds])
