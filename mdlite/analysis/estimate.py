"""The Python interface to the free energy of a folder of windows."""

import math
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mdlite.analysis.decorrelation import FEWEST_SAMPLES, decorrelated
from mdlite.analysis.estimator import POOR_OVERLAP, Estimator, Values
from mdlite.analysis.windows import Coordinate, Window, Windows, read_windows
from mdlite.arguments import checked
from mdlite.errors import InputError, warn
from mdlite.physics.constants import BOLTZMANN
from mdlite.view import Rows, Shown

PARTS = 6  # of the runs, for the convergence; even, so that the halves are among them
FEW_SAMPLES = 20  # after thinning; below this, a window's correlation time is a guess
BINS, MOST_BINS = 72, 1000


class Profile(NamedTuple):
    """A potential of mean force, in kJ/mol from its lowest point. Bins without samples are left out."""

    name: str  # of the coordinate
    unit: str
    positions: np.ndarray  # the bins' middles
    values: np.ndarray
    errors: np.ndarray


class Convergence(NamedTuple):
    """Of `delta_g`, from a growing share of each run's kept samples."""

    fractions: np.ndarray
    forward: np.ndarray  # (fractions, 2) the value and its error, from the first samples
    backward: np.ndarray  # from the last


@dataclass(frozen=True, repr=False)
class Estimate(Shown):
    """What `mdlite.estimate_free_energy` returns, in kJ/mol. Errors are standard errors."""

    method: str  # MBAR or BAR
    temperature: float  # K
    states: list[str]  # their numbers, or the umbrellas' positions
    free_energies: np.ndarray  # (states,) from the first
    errors: np.ndarray  # (states,)
    samples: np.ndarray  # (states,) that were kept
    discarded: np.ndarray  # (states,) ps from the start
    overlap: np.ndarray  # (states, states) the chance that a sample of the row's state could be of the column's
    neighbor_overlaps: np.ndarray  # (states - 1,) the same, of two states on their own: 0.5 at best
    convergence: Convergence
    profile: Profile | None  # of umbrellas
    warnings: list[str]

    @property
    def delta_g(self) -> float:
        """From the first state to the last."""
        return float(self.free_energies[-1])

    @property
    def error(self) -> float:
        return float(self.errors[-1])

    def _line(self) -> str:
        ends = f"{self.states[0]} to {self.states[-1]}"
        span = f"the umbrella at {ends} {self.profile.unit}".strip() if self.profile else f"state {ends}"
        return f"ΔG = {self.delta_g:.2f} ± {self.error:.2f} kJ/mol from {span} ({self.method}, {self.temperature:g} K)"

    def _rows(self) -> Rows:
        rows = zip(self.states, self.free_energies, self.errors)
        return [(state, f"{value:.2f} ± {error:.2f} kJ/mol") for state, value, error in rows]

    def __str__(self) -> str:
        return self._line()


@checked
def estimate_free_energy(folder: str | Path, *, start: float | None = None, bins: int = BINS) -> Estimate:
    """From the .xvg files of lambda or umbrella windows, as `mdlite free-energy` does.

    Samples before `start` (ps) are discarded; by default, those before each run has settled. `bins` is for a profile.
    """
    if not 2 <= bins <= MOST_BINS:
        raise InputError(f"a profile has 2 to {MOST_BINS:,} bins, not {bins}.")
    estimate = estimate_of(read_windows(Path(folder)), start, int(bins))
    for warning in estimate.warnings:
        warn(warning)
    return estimate


def estimate_of(windows: Windows, start: float | None, bins: int) -> Estimate:
    runs, kt, states = decorrelated(windows, start), BOLTZMANN * windows.temperature, len(windows.names)
    estimator = Estimator(runs, windows.exchanged)
    whole = estimator.states()
    samples, discarded = np.zeros(states, int), np.zeros(states)
    for run, original in zip(runs, windows.runs):
        samples[run.state] += len(run.times)
        discarded[run.state] = max(discarded[run.state], run.times[0] - original.times[0])
    convergence = _convergence(runs, windows.exchanged, whole, kt)
    return Estimate(
        *(estimator.method, windows.temperature, windows.names, kt * whole.values, kt * whole.errors),
        *(samples, discarded, estimator.overlap, estimator.neighbor_overlaps, convergence),
        windows.coordinate and _profile(estimator, runs, windows.coordinate, bins, kt),
        _warnings(windows.names, estimator.neighbor_overlaps, samples, convergence),
    )


def _convergence(runs: list[Window], exchanged: bool, whole: Values, kt: float) -> Convergence:
    def delta_g(fraction: float, direction: int) -> np.ndarray:
        counts = [max(FEWEST_SAMPLES // 2, round(fraction * len(run.times))) for run in runs]
        parts = [run.only(slice(count) if direction > 0 else slice(-count, None)) for run, count in zip(runs, counts)]
        return kt * np.array(whole if fraction == 1 else Estimator(parts, exchanged).states())[:, -1]

    fractions = np.arange(1, PARTS + 1) / PARTS
    return Convergence(fractions, *(np.array([delta_g(each, way) for each in fractions]) for way in (1, -1)))


def _profile(estimator: Estimator, runs: list[Window], coordinate: Coordinate, bins: int, kt: float) -> Profile:
    """Over a whole period, or else over the samples, without the outer twentieth of the two end windows'."""
    if coordinate.period:
        edges = np.linspace(-coordinate.period / 2, coordinate.period / 2, bins + 1)
    else:
        tail = 0.05 / len(coordinate.positions)
        low, high = np.quantile(np.concatenate([run.values for run in runs]), [tail, 1 - tail])
        edges = np.linspace(low, high, bins + 1)
    values, errors = kt * np.array(estimator.profile(edges))
    filled, middles = np.isfinite(values), (edges[1:] + edges[:-1]) / 2
    return Profile(coordinate.name, coordinate.unit, middles[filled], values[filled], errors[filled])


def _warnings(names: list[str], overlaps: np.ndarray, samples: np.ndarray, convergence: Convergence) -> list[str]:
    warnings = [
        f"windows {first} and {second} overlap poorly ({overlap:.3f}; {POOR_OVERLAP} or more is wanted), "
        "so the result is not reliable. Add a window between them."
        for (first, second), overlap in zip(pairwise(names), overlaps)
        if overlap < POOR_OVERLAP
    ]
    if short := [name for name, count in zip(names, samples) if count < FEW_SAMPLES]:
        warnings.append(
            f"fewer than {FEW_SAMPLES} samples are left in window {', '.join(short)}, so the error may be too small. "
            "Run longer."
        )
    (early, early_error), (late, late_error) = (way[PARTS // 2 - 1] for way in convergence[1:])
    if abs(early - late) > 3 * math.hypot(early_error, late_error):
        warnings.append(
            f"the first half of the samples gives {early:.2f} ± {early_error:.2f} kJ/mol and the second "
            f"{late:.2f} ± {late_error:.2f}, so the windows have not converged. Run longer."
        )
    return warnings
