"""The pair search between two walls, where z has no period.

The search is given heights that are clamped into the box, and a box so tall that no image along z is in reach.
"""

from dataclasses import replace

from mdlite.engine.state import State
from mdlite.formula import Value, Vector, maximum, minimum, parameter
from mdlite.plan import Rows


class Slab:
    def __init__(self, state: State, cutoff: float) -> None:
        self._state, self.box = state, Rows("slab_search_box", 3)
        self.gap = 2.02 * cutoff  # nm; no list has a radius of twice the cut-off

    def wrap(self, atom: Value) -> None:
        """Along x and y. It also undoes the host's wrapping along z, so that an atom beyond a wall stays there."""
        state, box = self._state, self._state.box()
        images = state.images[atom]
        position, more = box._replace(c=Vector()).wrap(state.position(atom).plus(box.c * images.z))
        state.set_position(atom, position)
        state.images.store(atom, replace(images + more, z=0.0))
        clamped = replace(position.rounded, z=minimum(maximum(position.rounded.z, 0.0), box.c.z))
        state.searched.positions.store(atom, clamped, state.current.positions.load(atom)[1])

    def widen_box(self) -> None:
        for row, more in enumerate((0.0, 0.0, parameter(self.gap))):
            self.box.store(row, self._state.searched.box[row] + Vector(z=more))
