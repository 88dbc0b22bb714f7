"""Discard each run's start, and thin the rest by its correlation time."""

import numpy as np
from scipy.stats import rankdata

from mdlite.analysis import pymbar
from mdlite.analysis.windows import Window, Windows
from mdlite.errors import InputError

FEWEST_SAMPLES = 4
STARTS = 20  # that are tried, from a tenth of a run to its middle


def inefficiency(series: np.ndarray) -> float:
    """The statistical inefficiency: how many samples are worth one independent one."""
    return float(pymbar().timeseries.statistical_inefficiency(series, fast=True)) if series.var() else 1.0


def cautious_inefficiency(series: np.ndarray) -> float:
    """For error bars: the larger of that and Geyer's initial positive sequence (Stat. Sci. 7, 473, 1992).

    pymbar skips lags, and stops at the first that is not positive. That misses correlation which oscillates, most of
    all in a stretch whose start was chosen by the same measure.
    """
    if not (variance := series.var()):
        return 1.0
    count = len(series)
    covariances = np.fft.irfft(abs(np.fft.rfft(series - series.mean(), 2 * count)) ** 2)[: count // 2 * 2] / count
    pairs = covariances.reshape(-1, 2).sum(axis=1)
    return max(inefficiency(series), 2 * pairs[np.logical_and.accumulate(pairs > 0)].sum() / variance - 1)


def decorrelated(windows: Windows, start: float | None) -> list[Window]:
    """From the time `start` (ps), or else from where each has settled. Runs that exchanged keep the same times."""
    runs = [run if start is None else run.only(run.times >= start) for run in windows.runs]
    for run in runs:
        if len(run.times) < FEWEST_SAMPLES:
            where, remedy = ("", "") if start is None else (f" from {start:g} ps on", ", or give an earlier --start")
            raise InputError(f"{run.path} has fewer than {FEWEST_SAMPLES} rows{where}. Run longer{remedy}.")
    if not windows.exchanged:
        return [run.only(_kept([_neighbor_difference(run)], start is None)) for run in runs]
    runs = [run.only(slice(min(len(each.times) for each in runs))) for run in runs]
    kept = _kept([_neighbor_difference(run) for run in runs], start is None)
    return [run.only(kept) for run in runs]


def _neighbor_difference(run: Window) -> np.ndarray:
    """The next state's energy less the previous one's, on which the estimate rests. As ranks, for it has long tails."""
    last = run.energies.shape[1] - 1
    return rankdata(run.energies[:, min(run.state + 1, last)] - run.energies[:, max(run.state - 1, 0)])


def _kept(differences: list[np.ndarray], discards: bool) -> slice:
    """The start is the one that leaves the most independent samples (Chodera, J. Chem. Theory Comput. 12, 1799, 2016).

    The first tenth always goes, since Chodera's rule would keep a short relaxation that biases all windows alike.
    The correlation time is half the inefficiency. Thinning by more would waste samples.
    """
    total, count = np.sum(differences, axis=0), len(differences[0])
    starts = np.unique(np.linspace(count // 10, count // 2, STARTS, dtype=int)).tolist() if discards else [0]
    first = max(starts, key=lambda start: (count - start) / inefficiency(total[start:]))
    return slice(first, None, max(1, int(min(inefficiency(difference[first:]) for difference in differences) / 2)))
