"""The launches that place virtual sites and spread their forces: one of each for every generation of sites."""

from mdlite.engine.forces.bonded import as_vectors
from mdlite.engine.forces.energy_sums import EnergySums
from mdlite.engine.forces.interface import Force, ForceContext, Stage
from mdlite.engine.state import State
from mdlite.formula import Number, Value, Vector, gradient
from mdlite.physics.virtual_sites import Sites, generations, linear
from mdlite.plan import Accumulator, Launch, Map, Table, for_each, together
from mdlite.settings import Settings
from mdlite.system import System


class _Kind:
    """Sites of one kind and generation, on the device."""

    def __init__(self, sites: Sites, state: State, forces: Accumulator) -> None:
        self._sites, self._state, self._forces = sites, state, forces
        self._atoms = Table(f"{sites.name}_atoms", sites.atoms)
        self._parameters = Table(f"{sites.name}_parameters", sites.parameters.astype(float))

    def place(self) -> Map:
        state = self._state

        def place(_: Value) -> None:
            (site, first, *_others), box = self._atoms.line(), state.box()
            # The site and its parent are wrapped each on its own, and the pair list relies on the site's image.
            apart = state.images[first] - state.images[site]
            position = state.position(first).plus(box.a * apart.x + box.b * apart.y + box.c * apart.z)
            state.set_position(site, position.plus(self._offset(self._separations())))

        return for_each(f"place_{self._sites.name}", len(self._sites.atoms), place)

    def spread(self, sums: EnergySums | None) -> Map:
        def spread(_: Value) -> None:
            site, first, *others = self._atoms.line()
            force, separations = self._forces.take(site), self._separations()

            def work(*components: Value) -> Number:
                return force.dot(self._offset(as_vectors(components)))

            shares = as_vectors(
                gradient(work, *(component for separation in separations for component in separation))[1]
            )
            for atom, share in zip([first, *others], [force - sum(shares, Vector()), *shares]):
                self._forces.add(atom, share)
            if sums and self._sites.construction is not linear:  # the virial so far has the force acting at the site
                sums.add_virial([*separations, self._offset(separations)], [*shares, -force])

        return for_each(f"spread_{self._sites.name}", len(self._sites.atoms), spread)

    def _separations(self) -> list[Vector]:
        first, *others = map(self._state.position, self._atoms.line()[1:])
        return [self._state.box().separation(first, other) for other in others]

    def _offset(self, separations: list[Vector]) -> Vector:
        return self._sites.construction(separations, self._parameters.line())


class VirtualSites(Force):
    stage = Stage.VIRTUAL_SITES
    allows_any_origin = True

    @staticmethod
    def acts_on(system: System, settings: Settings) -> bool:
        return bool(system.virtual_sites)

    def __init__(self, context: ForceContext) -> None:
        self._generations = [
            [_Kind(sites, context.state, context.forces) for sites in kinds] for kinds in generations(context.system)
        ]

    def follow_positions(self) -> list[Launch]:
        launches = (together("place_sites", [kind.place() for kind in kinds]) for kinds in self._generations)
        return [launch for group in launches for launch in group]

    def launches(self, sums: EnergySums | None) -> list[Launch]:
        launches = (together("spread", [kind.spread(sums) for kind in kinds]) for kinds in self._generations[::-1])
        return [launch for group in launches for launch in group]
