"""Energy minimisation: the Python interface and its output files."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from mdlite.arguments import checked
from mdlite.backends.interface import Request
from mdlite.devices import open_checked
from mdlite.engine.constraints.projection import ConstraintSurface, TangentPlane
from mdlite.engine.diagnostics.input_checks import describe_atom, prepared
from mdlite.engine.evaluator import SinglePoint
from mdlite.engine.integrators.minimizers import Point, descend
from mdlite.errors import InputError, SimulationError, StopSimulation
from mdlite.io.table import TableWriter
from mdlite.io.whole import Unwrapper
from mdlite.io.writing import back_up, writing
from mdlite.physics.virtual_sites import with_sites_placed
from mdlite.run.files import write_structure
from mdlite.run.log import LogWriter
from mdlite.run.outputs import close_quietly
from mdlite.run.safety import locked, prefixed
from mdlite.settings import Settings
from mdlite.system import System
from mdlite.view import Rows, Shown, with_units

SUFFIXES = "gro", "csv", "log"

Reporter = Callable[[int, dict[str, float]], object]  # the step, and the other columns of the .csv file


@dataclass(frozen=True, repr=False)
class Minimum(Shown):
    """What `mdlite.minimize` returns. As text, it says how the search ended."""

    system: System  # at the lowest point found, without velocities
    energies: dict[str, float]  # kJ/mol, by GROMACS's names
    largest_force: float  # kJ/mol/nm, less what constraints and freezing take up
    steps: int  # trial moves, each with one evaluation of the forces
    converged: bool  # whether the largest force is below `Settings.force_tolerance`
    verdict: str

    @property
    def potential(self) -> float:
        return sum(self.energies.values())

    def __str__(self) -> str:
        return self.verdict

    def _line(self) -> str:
        ending = f"{'converged' if self.converged else 'not converged'} after {self.steps:,} steps"
        return f"{self.potential:.7g} kJ/mol, largest force {self.largest_force:.4g} kJ/mol/nm, {ending}"

    def _rows(self) -> Rows:
        return with_units(self.energies)


@checked
def minimize(
    system: System,
    settings: Settings,
    *,
    backend: str = "auto",
    device: int = 0,
    threads: int | None = None,
    fft: str = "auto",
    precise_maths: bool = False,
    output: str | Path | None = None,
    reporter: Reporter | None = None,
) -> Minimum:
    """Lower the energy until the largest force is below `settings.force_tolerance`, in at most `settings.steps`.

    The method is steepest descent if `settings.integrator` is "steep", and else L-BFGS.
    With `output`, write OUTPUT.gro, .csv and .log. `reporter(step, row)` is called at each new lowest point;
    if it returns True or raises StopSimulation, the search ends there in good order. After any other exception,
    OUTPUT.gro holds the lowest point so far.
    """
    if settings.dynamics_refusals:
        raise InputError("\n".join(settings.dynamics_refusals))
    request, reporter = Request(len(system), device, threads, precise_maths), reporter or (lambda step, row: None)
    if output is None:
        return _Search(system, settings, backend, request, fft).run(reporter)
    paths = prefixed(output, SUFFIXES)
    with locked(output):
        return _run_to_files(_Search(system, settings, backend, request, fft), paths, reporter)


class _Search:
    def __init__(self, system: System, settings: Settings, backend: str, request: Request, fft: str) -> None:
        self._system = system = prepared(replace(system, velocities=None), settings)
        self._settings, self._device = settings, open_checked(backend, request, fft)
        self._surface = surface = ConstraintSurface(system, settings)
        self._capped = SinglePoint(system, settings, self._device, fft, cap_clashes=True)
        self._exact = SinglePoint(system, settings, self._device, fft)
        positions = surface.project(system.positions, TangentPlane(surface, system.positions))
        if positions is None:
            raise InputError(
                "the constraints cannot all be met near these positions. "
                "Check their lengths, or minimise first with constraints = none and flexible water."
            )
        self._start = Point.at(positions, surface, self._capped)
        self._lowest = self._start, 0  # and its step
        if not self._start.finite:
            atom = _most_strained(self._start)
            raise InputError(
                f"the force on atom {atom + 1} ({describe_atom(system, atom)}) is too large to compute. "
                "Check its position and its bonded parameters."
            )

    def __str__(self) -> str:
        settings, surface = self._settings, self._surface
        frozen = np.count_nonzero(~surface.free.all(axis=1) & (self._system.masses > 0))
        choices = {
            "System": f"{len(self._system):,} atoms, {len(surface.pairs):,} constraints, {frozen:,} frozen atoms",
            "Backend": f"{self._device.backend}: {self._device.description}",
            "Minimiser": f"{'steepest descent' if settings.integrator == 'steep' else 'L-BFGS'}, until no force "
            f"reaches {settings.force_tolerance:g} kJ/mol/nm"
            + (f", in at most {settings.steps:,} steps" if settings.steps >= 0 else ""),
        }
        return "\n".join([*settings.notes, *(f"{topic + ':':15}{choice}" for topic, choice in choices.items())])

    def run(self, reporter: Reporter) -> Minimum:
        """Clashes are capped at first. The exact potential judges that result, and goes on from there if it must."""
        settings, point, steps = self._settings, self._start, 0
        stopped = self._report(reporter, 0, point)
        for evaluator in self._capped, self._exact:
            point = Point.at(point.positions, self._surface, evaluator)
            trials = descend(point, self._surface, evaluator, settings)
            while point.largest_force >= settings.force_tolerance and steps != settings.steps and not stopped:
                if (lowest := next(trials, None)) is None:
                    break
                steps += 1
                if lowest is not point:
                    point, stopped = lowest, self._report(reporter, steps, lowest)
        if stopped or steps == settings.steps:
            return self._conclude(point, steps, "stopped on request" if stopped else "nsteps is used up")
        stalled = "no move lowers the energy any further in single precision"
        return self._conclude(point, steps, stalled if point.finite else "atoms still clash")

    def _report(self, reporter: Reporter, step: int, point: Point) -> bool:
        """Whether the search is to end."""
        self._lowest = point, step
        try:
            return reporter(step, _row(point)) is True
        except StopSimulation:
            return True

    def so_far(self) -> Minimum:
        return self._conclude(*self._lowest, "interrupted")

    def _conclude(self, point: Point, steps: int, obstacle: str) -> Minimum:
        settings = self._settings
        system = replace(self._system, positions=with_sites_placed(self._system, point.positions))
        converged, atom = point.largest_force < settings.force_tolerance, _most_strained(point)
        verdict = (
            f"{'Converged' if converged else 'Not converged'} to emtol = {settings.force_tolerance:g} in {steps:,} "
            f"steps{'' if converged else ': ' + obstacle}.\nPotential {point.potential:.3f} kJ/mol; largest force "
            f"{point.largest_force:.4g} kJ/mol/nm, on atom {atom + 1} ({describe_atom(system, atom)})."
        )
        return Minimum(system, point.energies, point.largest_force, steps, converged, verdict)


def _row(point: Point) -> dict[str, float]:
    return {"Potential": point.potential, "Max. force": point.largest_force, **point.energies}


def _most_strained(point: Point) -> int:
    return int(np.linalg.norm(point.forces, axis=1).argmax())


def _run_to_files(search: _Search, paths: dict[str, Path], reporter: Reporter) -> Minimum:
    back_up(*paths.values())
    with ExitStack() as files:
        log = LogWriter(paths["log"])
        files.callback(close_quietly, log)
        log.write_heading(str(search))
        with writing(paths["csv"]):
            table = TableWriter(paths["csv"])
        files.callback(close_quietly, table)

        def report(step: int, row: dict[str, float]) -> object:
            with writing(paths["csv"]):
                table.write({"step": step, "time": step, **row})  # as in GROMACS, a minimiser's time counts steps
            return reporter(step, row)

        def write(minimum: Minimum) -> Minimum:
            write_structure(paths["gro"], minimum.system, Unwrapper(minimum.system))
            log.write(minimum)
            return minimum

        try:
            return write(search.run(report))
        except BaseException:
            with suppress(SimulationError):  # the disk may be the cause
                write(search.so_far())
            raise
