"""Race mdlite against LAMMPS and calorine on crystals at 300 K, without a thermostat. Use a quiet machine.

The engines take turns. LAMMPS runs on one core, from mdlite's warmed-up atoms, with the better of two skins.
For a NEP model the peer is one force call of calorine.
"""

import argparse
import re
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import ase.build
import ase.io
import numpy as np
from files import EngineError, call

import mdlite
from mdlite import nano
from mdlite.ase import from_atoms
from mdlite.benchmark.table import figure
from mdlite.physics.constants import BOLTZMANN

SKINS = (0.6, 1.0)  # Å
WARM_UP = 300  # steps
POTENTIALS = Path("/usr/share/lammps/potentials")  # of Debian's lammps-data


class Case(NamedTuple):
    file: str
    style: str  # LAMMPS's pair_style; none for calorine
    element: str
    constant: float  # Å
    cells: int  # cubic ones, along each axis
    steps: int  # of the peer's round


CASES = {
    "eam": Case("Cu_mishin1.eam.alloy", "eam/alloy/opt", "Cu", 3.615, 10, 100),
    "tersoff": Case("SiC.tersoff", "tersoff", "C", 3.566, 6, 100),
    "sw": Case("Si.sw", "sw", "Si", 5.431, 6, 200),
    "rebo": Case("CH.rebo", "rebo", "C", 3.566, 6, 100),
    "airebo": Case("CH.airebo", "airebo 3.0", "C", 3.566, 6, 10),
    "nep": Case("C_2024_NEP4.txt", "", "C", 3.566, 6, 1),
}
COLUMNS = "Case", "Atoms", "mdlite, µs/atom/step", "Peer", "Ratio", "Threads' gain", "Bytes/atom", "Force error"
LAMMPS_INPUT = """
units metal
read_data atoms.data
pair_style {case.style}
pair_coeff * * "{path}" {case.element}
neighbor {skin} bin
neigh_modify delay 0 every 1 check yes one 4000 page 200000
timestep {time_step}
fix 1 all nve
run 0 post no
write_dump all custom forces.dump fx fy fz modify sort id format float %.10g
run {case.steps}
"""

Round = Callable[[], tuple[float, np.ndarray]]  # seconds a step, and the first forces in eV/Å


def crystal(case: Case, scale: float = 1.0) -> ase.Atoms:
    return ase.build.bulk(case.element, a=case.constant, cubic=True).repeat(round(case.cells * scale))


def warmed(atoms: ase.Atoms, path: Path, threads: int, options: argparse.Namespace) -> mdlite.Simulation:
    """Half of the first kinetic energy becomes potential."""
    system, settings = nano.parameterize(from_atoms(atoms), path)
    speeds = np.sqrt(BOLTZMANN * 600 / system.masses[:, None]) * np.random.default_rng(0).normal(size=(len(atoms), 3))
    settings = replace(settings, thermostat="no", time_step=options.time_step or settings.time_step)
    simulation = mdlite.Simulation(
        replace(system, velocities=speeds), settings, backend=options.backend, threads=threads
    )
    simulation.run(options.warm_up)
    return simulation


def seconds_a_step(simulation: mdlite.Simulation, steps: int) -> float:
    began = time.perf_counter()
    simulation.run(steps)
    return (time.perf_counter() - began) / steps


def lammps_round(program: str, case: Case, path: Path, atoms: ase.Atoms, time_step: float) -> tuple[float, np.ndarray]:
    with tempfile.TemporaryDirectory() as scratch:
        folder, seconds = Path(scratch), []
        ase.io.write(folder / "atoms.data", atoms, format="lammps-data", masses=True, velocities=True)
        for skin in SKINS:
            (folder / "in").write_text(LAMMPS_INPUT.format(case=case, path=path, skin=skin, time_step=time_step))
            seconds.append(float(re.findall(r"Loop time of (\S+)", call(folder, program, "-in in -log none"))[-1]))
        return min(seconds) / case.steps, np.loadtxt(folder / "forces.dump", skiprows=9)


def calorine_round(path: Path, atoms: ase.Atoms) -> tuple[float, np.ndarray]:
    from calorine.calculators import CPUNEP

    calculator, moved = CPUNEP(str(path)), atoms.copy()
    moved.rattle(1e-3)
    calculator.get_forces(moved)  # reads the model
    began = time.perf_counter()
    forces = calculator.get_forces(atoms)
    return time.perf_counter() - began, forces


def race(name: str, path: Path, options: argparse.Namespace) -> list[str]:
    case, atoms = CASES[name], crystal(CASES[name])
    one, many = (warmed(atoms, path, threads, options) for threads in (1, options.threads))
    frame, units = one.frame(), ase.units
    atoms.positions = 10 * frame.positions
    atoms.set_velocities(frame.velocities * units.nm / (1000 * units.fs))
    forces = mdlite.evaluate(replace(one.system, positions=frame.positions), one.settings, threads=1).forces
    peer: Round = partial(calorine_round, path, atoms)
    if case.style:
        peer = partial(lammps_round, options.lammps, case, path, atoms, one.settings.time_step)
    steps, rounds = options.steps or max(20, 4 * case.steps), []
    for _ in range(options.rounds):
        theirs, expected = peer()
        rounds.append((seconds_a_step(one, steps), theirs, seconds_a_step(many, steps)))
    ours, theirs, threaded = np.transpose(rounds)
    error = np.linalg.norm(forces * units.kJ / units.mol / units.nm - expected) / np.linalg.norm(expected)
    micro, ratios = 1e6 / len(atoms), [spread(theirs / ours), spread(ours / threaded)]
    cells = [figure(np.median(ours) * micro), figure(np.median(theirs) * micro), *ratios, memory(one), f"{error:.0e}"]
    rows = [[name, f"{len(atoms):,}", *cells]]
    if options.large:
        large = warmed(atoms := crystal(case, 10 ** (1 / 3)), path, 1, options)
        seconds = np.median([seconds_a_step(large, max(20, steps // 4)) for _ in range(options.rounds)])
        rows.append([name, f"{len(atoms):,}", figure(seconds * 1e6 / len(atoms)), "", "", "", memory(large), ""])
    return [f"| {' | '.join(row)} |" for row in rows]


def spread(ratios: np.ndarray) -> str:
    return f"{np.median(ratios):.2f} ({ratios.min():.2f} to {ratios.max():.2f})"


def memory(simulation: mdlite.Simulation) -> str:
    """Of the plan's buffers."""
    buffers = simulation._stepper.plan.buffers()
    return f"{sum(np.prod(each.shape) * each.dtype.itemsize for each in buffers) / len(simulation.system):,.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=[*CASES], help=f"of {', '.join(CASES)}; by default all")
    parser.add_argument("--potentials", type=Path, nargs="+", default=[POTENTIALS], metavar="FOLDER")
    parser.add_argument("--lammps", default="lmp", help="the program; conda-forge's has the OPT package")
    parser.add_argument("--backend", default="cpu")
    parser.add_argument("--threads", type=int, default=2, help="to compare with one")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--steps", type=int, help="of mdlite's round")
    parser.add_argument("--warm-up", type=int, default=WARM_UP, metavar="STEPS")
    parser.add_argument("--time-step", type=float, metavar="PS", help="by default, what mdlite chooses")
    parser.add_argument("--large", action="store_true", help="time mdlite at ten times the size too")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"there is no case {min(unknown)}.")
    print(f"| {' | '.join(COLUMNS)} |\n{'|---' * len(COLUMNS)}|", flush=True)
    for name in options.cases:
        found = [path.absolute() for folder in options.potentials if (path := folder / CASES[name].file).exists()]
        print(*(race(name, found[0], options) if found else [f"| {name} | {CASES[name].file} not found |"]), sep="\n")


if __name__ == "__main__":
    try:
        main()
    except (EngineError, FileNotFoundError) as error:
        sys.exit(str(error))
