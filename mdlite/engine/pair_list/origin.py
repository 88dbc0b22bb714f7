"""Keep the device's origin near a system in vacuum, or in a box that is mostly empty.

Pair forces use single precision, which loses a digit for each factor of ten in the distance from the origin. So each
pair search first moves the origin, by whole nanometres, if the system has strayed. In a box, where coordinates start
at 0, the origin stays just below the system's lowest corner.
"""

import numpy as np

from mdlite.engine.state import State
from mdlite.formula import Number, Value, Vector, maximum, minimum, nearest, parameter, select
from mdlite.physics.box import Box
from mdlite.physics.strain import changes_box
from mdlite.plan import Launch, Rows, for_each, once
from mdlite.settings import Settings
from mdlite.system import System

SLACK = 1.5  # nm that the system may stray along an axis
SHORTEST_SIDE = 16.0  # nm; any place in a smaller box is precise enough


def follow_system(system: System, settings: Settings, state: State) -> list[Launch]:
    """No launches if the origin stays at 0, as it must in a box that changes, since that scales about it."""
    periodic, sides = system.box.any(), system.box.diagonal()
    if periodic and (changes_box(settings) or sides.max() < SHORTEST_SIDE):
        return []
    box = Box(*(Vector(*row) for row in system.box))
    apart = np.stack([*box.minimum_image(Vector(*(system.positions - system.positions[0]).T))], axis=1)
    apart -= np.median(apart, axis=0)
    home, followed = np.zeros(3), np.ones(3, bool)  # where the system's middle is kept, and along which axes
    if periodic:
        home = np.quantile(abs(apart), 0.95, axis=0) + SLACK + 0.5
        followed = (sides >= SHORTEST_SIDE) & (home < sides / 4)
    if not followed.any():
        return []
    # The median of three atoms in the middle stands for the system, so that one may fly off.
    guides = np.resize(np.argsort(np.linalg.norm(apart, axis=1), kind="stable")[:3], 3).tolist()
    shift = Rows("origin_shift", 1)

    def move_origin() -> None:
        places = (state.current.positions[parameter(atom)] - Vector(*map(parameter, home)) for atom in guides)
        strays = map(_median, *map(state.box().minimum_image, places))
        move = Vector(
            *(select(abs(each) > SLACK, nearest(each), 0.0) if on else 0.0 for each, on in zip(strays, followed))
        )
        shift.store(0, move)
        state.origin.store(0, state.origin[0] + move)

    def move_atom(atom: Value) -> None:
        state.set_position(atom, state.position(atom).plus(-shift[0]))

    return [once("move_origin", move_origin), for_each("follow_origin", state.atoms, move_atom)]


def _median(a: Number, b: Number, c: Number) -> Number:
    return maximum(minimum(a, b), minimum(maximum(a, b), c))
