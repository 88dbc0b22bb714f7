"""Free energies by MBAR (Shirts and Chodera, J. Chem. Phys. 129, 124105, 2008), in kT, with errors.

MBAR's own error holds for independent samples, which no thinning quite gives. But to first order, an estimate's
deviation is a sum of one term for each sample, its influence. So its error is that of a sum over a time series, and
the inefficiency of that series accounts for the correlation that is left, between runs too.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import log_expit, logsumexp

from mdlite.analysis import pymbar
from mdlite.analysis.decorrelation import cautious_inefficiency
from mdlite.analysis.windows import Window

POOR_OVERLAP = 0.03  # of neighbours (Klimovich, Shirts and Mobley, J. Comput. Aided Mol. Des. 29, 397, 2015)
MOST_ITERATIONS = 30  # of MBAR. From BAR's answer it needs about 4, and across a gap no number is enough.


class Values(NamedTuple):
    """Free energies in kT, from the first state or from a profile's lowest point."""

    values: np.ndarray
    errors: np.ndarray  # standard errors


class Estimator:
    """If the runs have only their neighbours' energies, the pairs of neighbours are added up, which is BAR."""

    def __init__(self, runs: list[Window], exchanged: bool) -> None:
        self._exchanged, self._ends = exchanged, np.cumsum([len(run.times) for run in runs])[:-1]
        self._energies = energies = np.concatenate([run.energies for run in runs])
        self._values = np.concatenate([run.values for run in runs])
        self._origins = np.concatenate([np.full(len(run.times), run.state) for run in runs])  # each sample's state
        self._counts, states = np.bincount(self._origins), energies.shape[1]
        self.method = "BAR" if np.isnan(energies).any() else "MBAR"

        self._free, self._influence = np.zeros(states), np.zeros(energies.shape)  # the second is (samples, states)
        self.neighbor_overlaps = np.zeros(states - 1)  # from 0 to 0.5
        self.overlap = np.zeros((states, states))
        for state in range(states - 1):
            pair = slice(state, state + 2)
            samples = (self._origins == state) | (self._origins == state + 1)
            own = energies[samples, pair]
            solution = _solution(own, self._counts[pair], _bar(own, self._origins[samples] == state))
            self._free[state + 1] = self._free[state] + solution.free[1]
            self._influence[:, state + 1] = self._influence[:, state]
            self._influence[samples, state + 1] += solution.influence[:, 1]
            self.overlap[pair, pair] = solution.overlap
            self.neighbor_overlaps[state] = (solution.overlap[0, 1] + solution.overlap[1, 0]) / 2
        if self.method == "MBAR":
            solution = _solution(energies, self._counts, _mbar(energies, self._counts, self._free))
            self._free, self._influence, self.overlap, self._weights = solution

    def states(self) -> Values:
        return Values(self._free, np.array([*map(self._error, self._influence.T, self._gap_variances())]))

    def profile(self, edges: np.ndarray) -> Values:
        """-ln of the probability of each bin without the umbrellas. It is NaN for an empty one."""
        bins, (free, errors) = np.digitize(self._values, edges) - 1, np.full((2, len(edges) - 1), np.nan)
        unbiased = _log_unbiased(self._energies, self._counts, self._free)
        filled = np.intersect1d(bins, range(len(free)))
        free[filled] = [-logsumexp(unbiased[bins == place]) for place in filled]

        def shares(place: int) -> np.ndarray:
            """Each sample's, of that bin's probability."""
            return np.exp(np.where(bins == place, unbiased + free[place], -np.inf))

        of_lowest = shares(lowest := int(np.nanargmin(free)))
        for place in filled:
            contrast = shares(place) - of_lowest
            by_state = contrast @ self._weights * self._counts  # the derivatives by the states' free energies
            errors[place] = self._error(self._influence @ by_state - contrast, abs(self._gap_variances() @ by_state))
        return Values(free - free[lowest], errors)

    def _gap_variances(self) -> np.ndarray:
        """BAR's variance across neighbours that hardly overlap, up to each state. The scatter does not show it."""
        overlaps, counts = np.maximum(self.neighbor_overlaps, 1e-12), (self._counts[1:] + self._counts[:-1]) / 2
        return np.cumsum([0, *np.where(overlaps < POOR_OVERLAP, 1 / (overlaps * counts), 0)])

    def _error(self, influence: np.ndarray, least_variance: float) -> float:
        series = np.split(influence, self._ends)
        series = [np.sum(series, axis=0)] if self._exchanged else series
        variance = sum(len(own) * own.var(ddof=1) * cautious_inefficiency(own) for own in series)
        return math.sqrt(max(variance, least_variance))


class _Solution(NamedTuple):
    free: np.ndarray  # (states,)
    influence: np.ndarray  # (samples, states)
    overlap: np.ndarray  # (states, states)
    weights: np.ndarray  # (samples, states)


def _bar(energies: np.ndarray, of_first: np.ndarray) -> np.ndarray:
    """Bennett's equation for two states. In logarithms it has a root without any overlap too, where pymbar's fails."""
    work = energies[:, 1] - energies[:, 0] + math.log(of_first.sum() / (~of_first).sum())

    def imbalance(free: float) -> float:
        return logsumexp(log_expit(free - work[of_first])) - logsumexp(log_expit(work[~of_first] - free))

    return np.array([0, brentq(imbalance, work.min() - 50, work.max() + 50, xtol=1e-9, maxiter=200)])


def _mbar(energies: np.ndarray, counts: np.ndarray, guess: np.ndarray) -> np.ndarray:
    """Without a seed of its own, pymbar would reseed numpy's global generator."""
    solver = {"method": "adaptive", "tol": 1e-7, "options": {"min_sc_iter": 0}}
    options = {"initial_f_k": guess, "solver_protocol": (solver,), "maximum_iterations": MOST_ITERATIONS, "rseed": 0}
    return np.asarray(pymbar().MBAR(energies.T, counts, **options).f_k)


def _log_unbiased(energies: np.ndarray, counts: np.ndarray, free: np.ndarray) -> np.ndarray:
    """ln of each sample's weight in a state whose energy is 0, up to a constant."""
    return -logsumexp(free - energies + np.log(counts), axis=1)


def _solution(energies: np.ndarray, counts: np.ndarray, free: np.ndarray) -> _Solution:
    """MBAR makes each state's weights add up to 1. The derivative of those sums by the free energies is 1 - overlap."""
    weights = np.exp(free - energies + _log_unbiased(energies, counts, free)[:, None])
    overlap, influence = weights.T @ weights * counts, np.zeros(weights.shape)
    influence[:, 1:] = -weights[:, 1:] @ np.linalg.pinv((np.eye(len(counts)) - overlap)[1:, 1:]).T
    return _Solution(free, influence, overlap, weights)
