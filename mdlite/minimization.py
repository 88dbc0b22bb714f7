"""Energy minimisation: the Python interface and its output files."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from mdlite.arguments import checked
from mdlite.backends.interface import Request
from mdlite.devices import open_checked
from mdlite.engine.constraints.projection import TangentPlane
from mdlite.engine.diagnostics.diagnosis import describe_atom
from mdlite.engine.diagnostics.input_checks import prepared
from mdlite.engine.evaluator import SinglePoint
from mdlite.engine.integrators.cell_relaxation import Cell, chosen_axes
from mdlite.engine.integrators.minimizers import Point, descend
from mdlite.errors import InputError, SimulationError, StopSimulation
from mdlite.io.defaults import SOLID_COMPRESSIBILITY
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
    largest_force: float  # kJ/mol/nm, less what constraints and freezing take up; a relaxed cell's count too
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
    relax_cell: bool | str | None = None,
) -> Minimum:
    """Lower the energy until the largest force is below `settings.force_tolerance`, in at most `settings.steps`.

    The method is steepest descent if `settings.integrator` is "steep", and else L-BFGS.
    With `output`, write OUTPUT.gro, .csv and .log. `reporter(step, row)` is called at each new lowest point;
    if it returns True or raises StopSimulation, the search ends there in good order. After any other exception,
    OUTPUT.gro holds the lowest point so far.

    `relax_cell` also strains the cell until it bears no stress: if True, along the axes that the atoms fill, or along
    those that it names, as "xy" does. By default, only a cell that `nano.nanotube` or `nano.graphene` guessed relaxes.
    """
    if settings.dynamics_refusals:
        raise InputError("\n".join(settings.dynamics_refusals))
    request, reporter = Request(len(system), device, threads, precise_maths), reporter or (lambda step, row: None)
    if output is None:
        return _Search(system, settings, backend, request, fft, relax_cell).run(reporter)
    paths = prefixed(output, SUFFIXES)
    with locked(output):
        return _run_to_files(_Search(system, settings, backend, request, fft, relax_cell), paths, reporter)


class _Search:
    def __init__(
        self,
        system: System,
        settings: Settings,
        backend: str,
        request: Request,
        fft: str,
        relax_cell: bool | str | None,
    ) -> None:
        if any(coordinate.kind == "constraint" for coordinate in settings.pull):
            raise settings.error("pull", "a minimisation cannot hold a pull constraint. Use a stiff umbrella.")
        self._system = system = prepared(replace(system, velocities=None), settings)
        self._settings, self._device = settings, open_checked(backend, request, fft)
        self._cell = cell = Cell(system, settings, chosen_axes(system, settings, relax_cell))
        self._surface = surface = cell.surface(tilting=False)
        self._capped, self._exact = (
            partial(cell.evaluate, SinglePoint(system, settings, self._device, fft, capped, true_virial=True))
            for capped in (True, False)
        )
        given = cell.coordinates(system.positions)
        positions = surface.project(given, TangentPlane(surface, given))
        if positions is None:
            raise InputError(
                "the constraints cannot all be met near these positions. "
                "Check their lengths, or minimise first with constraints = none and flexible water."
            )
        self._start = Point.at(positions, surface, self._capped)
        self._lowest = self._start, 0  # and its step
        if not self._start.finite:
            atom = _atom_of_largest_force(self._start, system)
            raise InputError(
                f"the force on atom {atom + 1} ({describe_atom(system, atom)}) is too large to compute. "
                "Check its position and its bonded parameters."
            )

    def __str__(self) -> str:
        settings, surface = self._settings, self._surface
        frozen = np.count_nonzero(~surface.free[: len(self._system)].all(axis=1) & (self._system.masses > 0))
        choices = {
            "System": f"{len(self._system):,} atoms, {len(surface.pairs):,} constraints, {frozen:,} frozen atoms",
            "Backend": f"{self._device.backend}: {self._device.description}",
            "Minimiser": f"{'steepest descent' if settings.integrator == 'steep' else 'L-BFGS'}, until no force "
            f"reaches {settings.force_tolerance:g} kJ/mol/nm"
            + (f", in at most {settings.steps:,} steps" if settings.steps >= 0 else ""),
        }
        if self._cell.relaxes:
            choices["Cell"] = f"relaxed along {self._cell.axes}"
        return "\n".join([*settings.notes, *(f"{topic + ':':15}{choice}" for topic, choice in choices.items())])

    def run(self, reporter: Reporter) -> Minimum:
        """Clashes are capped at first. The exact potential judges that result, and goes on from there if it must.

        Last, a cell that is left with a shear stress may tilt.
        """
        settings, point, steps = self._settings, self._start, 0
        stopped = self._report(reporter, 0, point)
        stages = [(self._surface, self._capped), (self._surface, self._exact)]
        stages += [(self._cell.surface(tilting=True), self._exact)] if self._cell.relaxes else []
        for surface, evaluator in stages:
            point = Point.at(point.positions, surface, evaluator)
            trials = descend(point, surface, evaluator, settings)
            while point.largest_force >= settings.force_tolerance and steps != settings.steps and not stopped:
                if (lowest := next(trials, None)) is None:
                    break
                steps += 1
                if lowest is not point:
                    point, stopped = lowest, self._report(reporter, steps, lowest)
        if stopped or steps == settings.steps:
            return self._conclude(point, steps, "stopped on request" if stopped else "nsteps is used up")
        stalled = self._cell.refusal or "no move lowers the energy any further in single precision"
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
        settings, cell, system = self._settings, self._cell, self._cell.system_at(point.positions)
        system = replace(system, positions=with_sites_placed(system, system.positions))
        converged, atom = point.largest_force < settings.force_tolerance, _atom_of_largest_force(point, system)
        on_cell = np.linalg.norm(point.forces, axis=1).argmax() >= len(system)
        place = "the cell" if on_cell else f"atom {atom + 1} ({describe_atom(system, atom)})"
        verdict = (
            f"{'Converged' if converged else 'Not converged'} to emtol = {settings.force_tolerance:g} in {steps:,} "
            f"steps{'' if converged else ': ' + obstacle}.\nPotential {point.potential:.3f} kJ/mol; largest force "
            f"{point.largest_force:.4g} kJ/mol/nm, on {place}."
        )
        if cell.relaxes:
            verdict += "\n" + cell.describe(system.box)
        elif converged and SOLID_COMPRESSIBILITY in settings.compressibility:
            verdict = f"{verdict}\n{cell.describe_stress(system, self._exact(point.positions).virial)}".rstrip()
        return Minimum(system, point.energies, point.largest_force, steps, converged, verdict)


def _row(point: Point) -> dict[str, float]:
    return {"Potential": point.potential, "Max. force": point.largest_force, **point.energies}


def _atom_of_largest_force(point: Point, system: System) -> int:
    return int(np.linalg.norm(point.forces[: len(system)], axis=1).argmax())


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
