"""Centres of groups on the device, for springs, pull coordinates and metadynamics.

A centre is held as a shift from its reference atom, which keeps its precision wherever the group is.
"""

from collections.abc import Callable, Sequence

from mdlite.engine.state import State
from mdlite.formula import Number, Value, Vector
from mdlite.physics.box import is_skewed
from mdlite.physics.centers import Members
from mdlite.physics.precise import Precise
from mdlite.physics.pull import Image, nearest_images
from mdlite.physics.strain import shears_box
from mdlite.plan import Array, Launch, Map, Sums, Table, for_each, together
from mdlite.settings import Settings
from mdlite.system import System

SUM_SCALE = 1024.0  # keeps small shares above the resolution of a GPU's fixed-point sums
MAPS_IN_A_LAUNCH = 16  # a GPU's kernel may have only so many arguments


def images_in(state: State, system: System, settings: Settings) -> Image:
    """The function that gives a separation's shortest image, in the box of the step that is being traced."""
    skewed = is_skewed(system.box) or shears_box(settings)
    return lambda vector: nearest_images(state.box(), skewed, settings.has_walls)(vector)


def in_few_launches(name: str, maps: Sequence[Map]) -> list[Launch]:
    starts = range(0, len(maps), MAPS_IN_A_LAUNCH)
    return [launch for start in starts for launch in together(name, maps[start : start + MAPS_IN_A_LAUNCH])]


class Group:
    """A group's atoms, each with its share of the centre and of any force on the centre."""

    def __init__(self, label: str, members: Members) -> None:
        self.label, self.count = label, len(members.atoms)
        self.reference_atom = Value("parameter", "int", detail=members.reference_atom)
        self._atoms = Table(f"{label}_atoms", members.atoms[:, None])
        self._shares = Table(f"{label}_shares", members.shares[:, None])

    def for_each(self, name: str, function: Callable[[Value, Value], None]) -> Map:
        """A map that calls `function` with each atom and its share."""
        return for_each(name, self.count, lambda _: function(*self._atoms.line(), *self._shares.line()))


class Means:
    """The weighted means over a group of some numbers that each atom has. A lone atom needs no launch."""

    def __init__(self, name: str, group: Group, count: int, of_atom: Callable[[Value], Sequence[Number]]) -> None:
        self._group, self._count, self._of_atom = group, count, of_atom
        self._sums = Sums(f"{group.label}_{name}", count)
        self.maps = [group.for_each(f"measure_{name}", self._add)] if group.count > 1 else []

    def _add(self, atom: Value, share: Value) -> None:
        for slot, number in enumerate(self._of_atom(atom)):
            self._sums.add(slot, number * (share * SUM_SCALE))

    def values(self) -> Sequence[Number]:
        if not self.maps:
            return self._of_atom(self._group.reference_atom)
        return [self._sums[slot] / SUM_SCALE for slot in range(self._count)]

    def clear(self) -> None:
        if self.maps:
            self._sums.clear()


class Center(Group):
    """A group's centre. Without `image`, it is that of the positions which are continuous in time.

    With `last_shift`, the atoms' images are those nearest to the centre, which takes two passes: the first starts from
    that shift, which `clear` brings up to date.
    """

    def __init__(
        self, label: str, members: Members, state: State, image: Image | None, last_shift: Array | None = None
    ) -> None:
        super().__init__(label, members)
        self._state, self._image, self.last_shift = state, image, last_shift
        guess = Vector(*(last_shift[axis] for axis in range(3))) if last_shift else Vector()
        self.passes = [Means("center", self, 3, lambda atom: [*self.arm(atom, guess)])]
        if last_shift:
            guess_again = Vector(*self.passes[0].values())
            self.passes.append(Means("center_again", self, 3, lambda atom: [*self.arm(atom, guess_again)]))

    def arm(self, atom: Value, near: Vector = Vector()) -> Vector:  # noqa: B008
        """From the reference atom to the image of `atom` that makes this vector closest to `near`."""
        state, reference = self._state, self.reference_atom
        start, end = state.position(reference), state.position(atom)
        difference = Precise(end.rounded, end.remainder - start.remainder).plus(-start.rounded)
        if self._image:
            return self._image(difference.rounded - near) + difference.remainder + near
        periods = (vector * count for vector, count in zip(state.box(), state.images[atom] - state.images[reference]))
        return sum(periods, difference.rounded) + difference.remainder

    def shift(self) -> Vector:
        return Vector(*self.passes[-1].values()) if self.count > 1 else Vector()

    def to(self, other: "Center") -> Vector:
        """The vector to another centre. With `image`, it is near the shortest image, but may not be that."""
        return self.arm(other.reference_atom) + other.shift() - self.shift()

    def offset(self, point: Vector, coarse: Vector = Vector()) -> Vector:  # noqa: B008
        """The vector from a point to the centre, as `State.offset` gives it for an atom."""
        return self._state.offset(self.reference_atom, point, coarse) + self.shift()

    def clear(self, remember: bool = False) -> None:
        """Clear the sums, in a launch of one item after the centre's last use."""
        if self.last_shift and remember:
            for axis, component in enumerate(self.shift()):
                self.last_shift[axis] = component
        for each in self.passes:
            each.clear()
