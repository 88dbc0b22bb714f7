"""The engines of a race. Each takes a folder with conf.gro, topol.top and grompp.mdp."""

import json
import math
import os
import re
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from files import EngineError, call, index_option, read_mdp, restraints, write_mdp

import mdlite
from mdlite.io.whole import Unwrapper
from mdlite.physics.coulomb import Ewald
from mdlite.physics.pme import grid_shape
from mdlite.validation.references import load_case


class Round(NamedTuple):
    ns_per_day: float
    drift: float  # of the conserved energy, in kJ/mol/ps


def slope(times: np.ndarray, energies: np.ndarray) -> float:
    """Without step 0, whose energy is that of the file's rounded coordinates."""
    return float(np.polyfit(times[times > 0], energies[times > 0], 1)[0])


class Mdlite:
    name, pme_order = "mdlite", None  # that of the files

    def __init__(self, backend: str, device: int) -> None:
        self._options = f"--backend {backend} --device {device}"
        self.description = f"mdlite {mdlite.__version__}, {backend} backend"

    def run(self, folder: Path, threads: int) -> Round:
        result = json.loads(self._call(folder, "run", f"--threads {threads} --json"))
        table = np.genfromtxt(folder / "md.csv", delimiter=",", names=True)
        return Round(result["ns_per_day"], slope(table["time"], table["Conserved_En"]))

    def forces(self, folder: Path, threads: int) -> np.ndarray:
        self._call(folder, "energy", f"--threads {threads} --forces mdlite.npy")
        return np.load(folder / "mdlite.npy")

    def _call(self, folder: Path, command: str, more: str) -> str:
        inputs = f"conf.gro --top topol.top --mdp grompp.mdp --restraints {restraints(folder)}"
        inputs += f" {index_option(folder, '--index')}"
        return call(folder, sys.executable, f"-m mdlite {command} {inputs} {self._options} {more}")


class Gromacs:
    """It picks its own pair list, but keeps the given cut-off and grid. Beside a GPU it may use one too."""

    name, pme_order = "GROMACS", None

    def __init__(self, program: str, backend: str = "cpu") -> None:
        self._program, self._placing = program, "-nb cpu -pme cpu" * (backend == "cpu")
        build = dict(re.findall(r"(?m)^([\w ]+):\s+(.*)", call(Path(), program, "--version")))
        self.description = f"GROMACS {build['GROMACS version']}, {build['SIMD instructions']}"
        self.description += f", {build['Precision']} precision"
        if backend != "cpu":
            self.description += f", GPU support {build['GPU support']}"

    def run(self, folder: Path, threads: int) -> Round:
        self._run(folder, "grompp.mdp", "gmx", threads)
        speed = re.findall(r"Performance:\s+(\S+)", (folder / "gmx.log").read_text())[-1]
        if read_mdp(folder / "grompp.mdp").get("integrator") == "sd":  # it reports no conserved energy
            return Round(float(speed), math.nan)
        call(folder, self._program, "-nobackup energy -f gmx.edr -xvg none", answers="Conserved-En.\n\n")
        return Round(float(speed), slope(*np.loadtxt(folder / "energy.xvg").T))

    def forces(self, folder: Path, threads: int, pme_order: int | None = None) -> np.ndarray:
        keys = read_mdp(folder / "grompp.mdp") | {"nsteps": 0, "nstfout": 1, "pcoupl": "no"}
        write_mdp(folder / "forces.mdp", keys | ({"pme-order": pme_order} if pme_order else {}))
        self._run(folder, "forces.mdp", "forces", threads)
        words = "-nobackup traj -s forces.tpr -f forces.trr -of forces.xvg -fp -xvg none"
        call(folder, self._program, words, answers="System\n")
        return np.loadtxt(folder / "forces.xvg")[1:].reshape(-1, 3)

    def _run(self, folder: Path, mdp: str, name: str, threads: int) -> None:
        inputs = f"-f {mdp} -r {restraints(folder)} {index_option(folder, '-n')}"
        call(folder, self._program, f"-nobackup grompp {inputs} -o {name}.tpr")
        words = f"-nobackup mdrun -deffnm {name} -ntmpi 1 -ntomp {threads} {self._placing} -notunepme"
        call(folder, self._program, words)


class Openmm:
    """Its own reader takes the topology. It has no V-rescale, so it runs without a thermostat, which is its fastest.

    With a barostat it takes its Monte Carlo one and Langevin dynamics, which conserve no energy.
    """

    name, pme_order = "OpenMM", 5  # it has no other

    def __init__(self, platform: str, device: int = 0) -> None:
        import openmm

        self._platform, self._device = platform, device
        self.description = f"OpenMM {openmm.__version__}, {platform} platform"

    def run(self, folder: Path, threads: int) -> Round:
        from openmm import app

        simulation, settings = self._simulation(folder, threads)
        simulation.step(1)  # compiles
        simulation.context.getState(getEnergy=True)
        with (folder / "openmm.csv").open("w") as table:
            simulation.reporters += [
                app.StateDataReporter(table, settings.energy_interval, time=True, totalEnergy=True),
                app.XTCReporter(str(folder / "openmm.xtc"), settings.frame_interval),
            ]
            began = time.perf_counter()
            simulation.step(settings.steps)
            simulation.context.getState(getPositions=True)  # waits for the device
            seconds = time.perf_counter() - began
        drift = slope(*np.loadtxt(folder / "openmm.csv", delimiter=",").T) if settings.barostat == "no" else math.nan
        return Round(settings.steps * settings.time_step * 86.4 / seconds, drift)

    def forces(self, folder: Path, threads: int) -> np.ndarray:
        from openmm import unit

        state = self._simulation(folder, threads)[0].context.getState(getForces=True)
        return state.getForces(asNumpy=True).value_in_unit_system(unit.md_unit_system)

    def _simulation(self, folder: Path, threads: int) -> tuple[Any, mdlite.Settings]:
        import openmm
        from openmm import app

        ours, settings = load_case(folder)
        if settings.free_energy:
            raise EngineError("its reader ignores lambda")
        os.environ["OPENMM_CPU_THREADS"] = str(threads)  # its PME reads only this
        properties = {"CPU": {"Threads": threads}, "Reference": {}}.get(self._platform, {"DeviceIndex": self._device})
        try:
            topology, system = _openmm_system(folder, ours, settings)
            integrator, kelvin = openmm.VerletIntegrator(settings.time_step), settings.baths[0].temperature
            if settings.barostat != "no":
                system.addForce(openmm.MonteCarloBarostat(settings.pressure[0], kelvin, settings.barostat_interval))
                integrator = openmm.LangevinMiddleIntegrator(kelvin, 1.0, settings.time_step)
            platform = openmm.Platform.getPlatformByName(self._platform)
            properties = {name: str(value) for name, value in properties.items()}
            simulation = app.Simulation(topology, system, integrator, platform, properties)
        except (ValueError, openmm.OpenMMException) as error:
            raise EngineError(str(error)) from None
        simulation.context.setPositions(Unwrapper(ours)(ours.positions, ours.box))
        simulation.context.setVelocities(ours.velocities)
        return simulation, settings


def _openmm_system(folder: Path, ours: mdlite.System, settings: mdlite.Settings) -> tuple[Any, Any]:
    import openmm
    from openmm import app

    # A tilt that a .gro file rounds past half a side is refused, and another basis would mean another PME grid.
    half = ours.box.diagonal() / 2
    box = [openmm.Vec3(*row) for row in (np.clip(np.tril(ours.box, -1), -half, half) + np.diag(2 * half)).tolist()]
    file = app.GromacsTopFile(str(folder / "topol.top"), periodicBoxVectors=box)
    system = file.createSystem(
        app.PME if settings.coulomb == "pme" else app.CutoffPeriodic,
        settings.coulomb_cutoff,
        app.HBonds if len(ours.constraints) else None,
        useDispersionCorrection=settings.dispersion_correction != "no",
    )
    pairs = next(force for force in system.getForces() if isinstance(force, openmm.NonbondedForce))
    if settings.coulomb == "pme":
        beta = Ewald(settings.coulomb_cutoff, settings.ewald_tolerance, True).beta
        pairs.setPMEParameters(beta, *grid_shape(ours.box, settings))
    pairs.setReactionFieldDielectric(settings.epsilon_rf or 1e10)
    if held := ours.terms.get("position_restraint"):  # its reader skips them
        springs = openmm.CustomExternalForce("k / 2 * periodicdistance(x, y, z, x0, y0, z0)^2")
        for name in "x0", "y0", "z0", "k":
            springs.addPerParticleParameter(name)
        for (atom,), parameters in zip(held.atoms.tolist(), held.parameters):
            springs.addParticle(atom, parameters[[0, 1, 2, 6]].tolist())
        system.addForce(springs)
    return file.topology, system
