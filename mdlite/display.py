"""How the engine's results show themselves."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mdlite.view import Rows, Shown, describe_box, with_units


def shown(view: Callable[[Any], tuple[str, Rows]]) -> Callable[[Any], Any]:
    def decorate(kind: Any) -> Any:
        kind._line, kind._rows = lambda self: view(self)[0], lambda self: view(self)[1]
        kind._picture, kind.__repr__, kind._repr_html_ = Shown._picture, Shown.__repr__, Shown._repr_html_
        return kind

    return decorate


def of_evaluation(result: Any) -> tuple[str, Rows]:
    largest = np.linalg.norm(result.forces, axis=1).max()
    return (f"{result.potential:.7g} kJ/mol, largest force {largest:.4g} kJ/mol/nm", with_units(result.energies))


def of_minimum(minimum: Any) -> tuple[str, Rows]:
    ending = f"{'converged' if minimum.converged else 'not converged'} after {minimum.steps:,} steps"
    line = f"{minimum.potential:.7g} kJ/mol, largest force {minimum.largest_force:.4g} kJ/mol/nm, {ending}"
    return (line, with_units(minimum.energies))


def of_frame(frame: Any) -> tuple[str, Rows]:
    atoms = "" if frame.positions is None else f", {len(frame.positions):,} atoms"
    return (f"step {frame.step:,}, {frame.time:.10g} ps{atoms}, {describe_box(frame.box)}", with_units(frame.energies))
