"""The packaged GROMACS references, and how far a result may lie from them."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mdlite.backends.interface import Device
from mdlite.engine.evaluator import Evaluation
from mdlite.loading import load
from mdlite.settings import Settings
from mdlite.system import System

FOLDER = Path(__file__).parent / "cases"
CASES = "spce_pme", "tip3p_nacl_dodecahedron", "spc_reaction_field", "peptide_amber19sb", "diamondoid_vacuum"
SMALL_CASE = "diamondoid_vacuum"


def cases_for(device: Device, cases: Sequence[str]) -> list[str]:
    return [case for case in cases if case == SMALL_CASE or not device.only_small_systems]


class Finding(NamedTuple):
    what: str
    error: float
    limit: float

    @property
    def holds(self) -> bool:
        return bool(abs(self.error) <= self.limit)  # not for NaN

    def __str__(self) -> str:
        return f"{self.what} off by {self.error:.2g} (limit {self.limit:.2g})"


def relative_error(found: np.ndarray, expected: np.ndarray) -> float:
    return float(np.linalg.norm(found - expected) / np.linalg.norm(expected))


def load_case(folder: Path) -> tuple[System, Settings]:
    restraints = next(folder.glob("restraint.gro"), None)
    return load(folder / "conf.gro", top=folder / "topol.top", mdp=folder / "grompp.mdp", restraints=restraints)


def compare(result: Evaluation, folder: Path) -> list[Finding]:
    """Forces, virial, and the worst energy term. Limits are at least twice mixed-precision GROMACS's own errors."""
    expected = json.loads((folder / "expected.json").read_text())
    gromacs, virial = expected["mixed_precision"], np.array(expected["virial"])
    force_limit = max(1e-5, 2 * gromacs["force_relative_rms_error"])
    virial_limit = max(0.1 + 2e-5 * abs(virial).max(), 2 * gromacs["virial_max_error"])
    terms = [
        Finding(name, result.energies.get(name, 0.0) - value, 0.05 + 2e-5 * abs(value))
        for name, value in (dict.fromkeys(result.energies, 0.0) | expected["energies"]).items()
    ]
    return [
        Finding("forces", relative_error(result.forces, np.load(folder / "forces.npy")), force_limit),
        Finding("virial", float(abs(result.virial - virial).max()), virial_limit),
        max(terms, key=lambda term: (not term.holds, abs(term.error) / term.limit)),
    ]
