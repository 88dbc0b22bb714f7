"""The kinetic energy of the half steps about a step, and the energy that coupling has added to a run."""

from collections.abc import Sequence

from mdlite.engine.state import Snapshot, State
from mdlite.formula import Number, Value, Vector, select
from mdlite.physics.precise import Precise
from mdlite.plan import Sums

# Slots of the sums: half a step before, in all and along z; half a step after, along z and in each bath.
_BEFORE, _BEFORE_Z, _AFTER_Z, _AFTER = range(4)


class KineticEnergy:
    """A step that needs it sums both half steps itself, so that other steps need no sum."""

    def __init__(self, baths: int, along_z: bool) -> None:
        self._baths, self._along_z, self._sums = baths, along_z, Sums("kinetic_energy", _AFTER + baths)

    def add_before(self, masses: Sequence[Value], velocities: Sequence[Vector]) -> None:
        self._sums.add(_BEFORE, sum(mass * velocity.dot(velocity) for mass, velocity in zip(masses, velocities)) / 2)
        self._add_along_z(_BEFORE_Z, masses, velocities)

    def add_after(self, masses: Sequence[Value], velocities: Sequence[Vector], baths: Sequence[Number]) -> None:
        for number in range(self._baths):
            twice = (
                select(
                    bath.equals(number) if isinstance(bath, Value) else bath == number,
                    mass * velocity.dot(velocity),
                    0.0,
                )
                for mass, velocity, bath in zip(masses, velocities, baths)
            )
            self._sums.add(_AFTER + number, sum(twice) / 2)
        self._add_along_z(_AFTER_Z, masses, velocities)

    def _add_along_z(self, slot: int, masses: Sequence[Value], velocities: Sequence[Vector]) -> None:
        if self._along_z:
            self._sums.add(slot, sum(mass * velocity.z * velocity.z for mass, velocity in zip(masses, velocities)) / 2)

    # For the single item that ends a step.

    def of_bath(self, number: int) -> Value:
        """Half a step after the step that is ending."""
        return self._sums[_AFTER + number]

    def after_step(self) -> Number:
        return sum(map(self.of_bath, range(self._baths)))

    def at_step(self) -> Value:
        """The mean of the two half steps."""
        return (self._sums[_BEFORE] + self.after_step()) / 2

    def along_z_at_step(self) -> Value:
        return (self._sums[_BEFORE_Z] + self._sums[_AFTER_Z]) / 2

    def clear(self) -> None:
        self._sums.clear()


class AddedEnergy:
    """By the thermostat, the barostat and the removal of centre-of-mass motion. The conserved energy leaves it out."""

    def __init__(self, state: State) -> None:
        self._added = state.declare("added_energy", 3, travels=True)  # kJ/mol, as a Precise; and what is pending

    def advance(self, langevin_heat: Number, work: Number) -> Precise:
        """Add this step's heat, and the barostat's `work` after it. Returns the energy added up to this step."""
        half = langevin_heat / 2  # the mean kinetic energy holds half of what friction and noise just gave
        added = Precise(self._added[0], self._added[1]).plus(self._added[2] + half)
        self._added[0], self._added[1] = added.plus(half + work)
        return added

    def set_pending(self, energy: Number) -> None:
        self._added[2] = energy

    def add_to(self, snapshot: Snapshot, energy: float) -> None:
        """For the host."""
        added = snapshot[self._added.name]
        added[0] = total = float(added[0]) + float(added[1]) + energy
        added[1] = total - float(added[0])
