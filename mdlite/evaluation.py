"""The Python interface to energies and forces without dynamics."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from mdlite.arguments import checked
from mdlite.backends.interface import Request
from mdlite.devices import open_checked
from mdlite.engine.diagnostics.diagnosis import describe_atom
from mdlite.engine.diagnostics.input_checks import prepared, with_box
from mdlite.engine.evaluator import Evaluation, SinglePoint
from mdlite.errors import InputError
from mdlite.settings import Settings
from mdlite.system import System


@checked
class Evaluator:
    """For many evaluations of one system, as in a scan. It sets up once; `evaluate` does so at every call."""

    def __init__(
        self,
        system: System,
        settings: Settings,
        *,
        backend: str = "auto",
        device: int = 0,
        threads: int | None = None,
        fft: str = "auto",
        precise_maths: bool = False,
        split_energies: bool = False,
        per_atom: bool = False,
    ) -> None:
        """`split_energies` fills each result's `group_energies`, for the pairs of `settings.energy_groups`.

        `per_atom` fills its `atom_energies` and `atom_virials`.
        """
        self._system, self._settings, self._per_atom = prepared(system, settings), settings, per_atom
        opened = open_checked(backend, Request(len(system), device, threads, precise_maths), fft)
        self._single_point = SinglePoint(
            self._system, settings, opened, fft, splits_energies=split_energies and bool(settings.energy_groups)
        )

    def __call__(self, positions: ArrayLike | None = None, box: ArrayLike | None = None) -> Evaluation:
        """(N, 3) and (3, 3), in nm. What is left out is as in the system."""
        system = self._system if box is None else with_box(self._system, box)
        system = system if positions is None else replace(system, positions=positions)  # type: ignore[arg-type]
        if system is not self._system:
            system = prepared(system, self._settings)
        result = self._single_point(system.positions, system.box)
        if not (math.isfinite(result.potential) and np.isfinite(result.forces).all()):
            atom = int(np.argmax(np.linalg.norm(result.forces, axis=1)))
            raise InputError(
                f"the force on atom {atom + 1} ({describe_atom(system, atom)}) is too large to compute: "
                "it is too close to another atom. Move or remove one of them."
            )
        return self._single_point.with_atom_shares(result, system) if self._per_atom else result


@checked
def evaluate(
    system: System,
    settings: Settings,
    *,
    backend: str = "auto",
    device: int = 0,
    threads: int | None = None,
    fft: str = "auto",
    precise_maths: bool = False,
    per_atom: bool = False,
) -> Evaluation:
    """Energies, forces and virial of the positions as they are. Settings that only affect dynamics are ignored."""
    return Evaluator(
        system,
        settings,
        backend=backend,
        device=device,
        threads=threads,
        fft=fft,
        precise_maths=precise_maths,
        per_atom=per_atom,
    )()
