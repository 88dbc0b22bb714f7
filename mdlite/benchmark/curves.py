"""What a sweep over sizes shows: the latency floor, and where a GPU overtakes the CPU."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mdlite.benchmark.measurement import COULOMB_NAMES, Measurement
from mdlite.benchmark.systems import MOLECULES


class Crossing(NamedTuple):
    backend: str
    coulomb: str
    atoms: float | None  # None if the curves do not cross
    wins: bool  # at the largest size

    def __str__(self) -> str:
        if self.atoms:
            outcome = f"overtakes the CPU near {float(f'{self.atoms:.2g}'):,.0f} atoms"
        elif self.wins:
            outcome = "is faster than the CPU at every size"
        else:
            outcome = "has not overtaken the CPU at these sizes"
        return f"With {COULOMB_NAMES[self.coulomb]}, {self.backend} {outcome}."


def floors(measured: Sequence[Measurement]) -> dict[str, float]:
    """By backend, the least µs/step of the smallest system: the cost of a step itself."""
    smallest = [each for each in measured if each.case.atoms == min(MOLECULES)]
    slowest_first = sorted(smallest, key=lambda each: -each.microseconds_per_step)
    return {each.case.backend: each.microseconds_per_step for each in slowest_first}


def crossings(measured: Sequence[Measurement]) -> Iterator[Crossing]:
    """From the best time of each backend at each size, with straight lines between them on logarithmic axes."""
    for backend, coulomb in dict.fromkeys((each.case.backend, each.case.coulomb) for each in measured):
        cpu, other = _best(measured, "cpu", coulomb), _best(measured, backend, coulomb)
        sizes = sorted(cpu.keys() & other.keys())
        if backend in ("cpu", "auto") or not coulomb or len(sizes) < 2:
            continue
        leads = np.log([cpu[size] / other[size] for size in sizes])
        behind, atoms = np.flatnonzero(leads <= 0), None
        if leads[-1] > 0 and len(behind):
            around = slice(behind[-1], behind[-1] + 2)
            atoms = float(np.exp(np.interp(0, leads[around], np.log(sizes[around]))))
        yield Crossing(backend, coulomb, atoms, bool(leads[-1] > 0))


def _best(measured: Sequence[Measurement], backend: str, coulomb: str) -> dict[int, float]:
    chosen = [each for each in measured if each.case.backend == backend and each.case.coulomb in (coulomb, "")]
    chosen.sort(key=lambda each: -each.microseconds_per_step)
    return {each.case.atoms: each.microseconds_per_step for each in chosen}
