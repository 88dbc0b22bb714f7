"""Say in words why a run cannot go on."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from mdlite.backends.interface import Flag
from mdlite.engine.constraints.selection import fixed_distances, free_axes
from mdlite.engine.diagnostics.diagnosis import LargestForce, describe_atom
from mdlite.engine.diagnostics.step_checks import LONGEST_MOVE, Fault
from mdlite.engine.forces.interface import Force
from mdlite.errors import SimulationError
from mdlite.physics.box import pair_separations
from mdlite.physics.end_states import at_step
from mdlite.settings import Settings
from mdlite.system import System

MOST_SUSPECTS = 30  # atoms; each is compared with all others
CLASH = 0.15  # nm


class Breakdown(SimulationError):
    """The physics failed, not the device: the run stands at its last good step."""


def explain(
    flags: int, step: int, good: System, failed: System, settings: Settings, forces: Iterable[Force]
) -> Breakdown:
    """`good` is the system before the step that failed, and `failed` is as that step left it."""
    barostat = _barostat_advice(settings)
    with np.errstate(all="ignore"):
        if flags >> Flag.NOT_FINITE & 1:
            suspects = _fastest(failed)
            cause = _cause(step, good, failed, settings, forces, suspects)
            if step > settings.first_step:
                cause += barostat
            return Breakdown(f"the system blew up at step {step}, first at {_named(good, suspects[:1])}.\n{cause}")
        if flags >> Fault.BROKEN_CONSTRAINT & 1:
            _, pair, description = _worst_constraint(at_step(failed, settings, step), free_axes(failed, settings))
            cause = _cause(step, good, failed, settings, forces, np.append(pair, _fastest(failed)))
            coupled = pair[0] in good.constraints.atoms
            advice = " Tightly coupled constraints may need a higher lincs-order." if coupled else ""
            return Breakdown(f"a constraint failed at step {step}: {description}.\n{cause}{advice}")
    if flags >> Fault.UNSTABLE_BOX & 1:
        return Breakdown(
            f"the barostat blew up at step {step}: the pressure is too far from ref-p. "
            f"Minimise the energy and equilibrate at constant volume first, or lengthen tau-p.{barostat}"
        )
    return Breakdown(
        f"at step {step} the box shrank to less than twice the cut-off of {settings.coulomb_cutoff:g} nm: it is "
        f"{' x '.join(f'{length:.4f}' for length in failed.box.diagonal())} nm. "
        f"Check ref-p and the density, use a larger system, or shorten rcoulomb and rvdw.{barostat}"
    )


def _barostat_advice(settings: Settings) -> str:
    if settings.barostat == "no":
        return ""
    return (
        f"\nA barostat overshoots if its compressibility, here {max(settings.compressibility):g}/bar, is far above the "
        "system's own: water has 4.5e-05, silicon 1e-06 and diamond 2e-07."
    )


def largest_force(forces: Iterable[Force], system: System, suspects: np.ndarray) -> LargestForce | None:
    """The largest force on the `suspects`, or on the virtual sites that are built on them."""
    for sites in system.virtual_sites.values():
        suspects = np.union1d(suspects, sites.atoms[np.isin(sites.atoms, suspects).any(axis=1), 0])
    found = (each for force in forces for each in force.largest_forces(system, suspects) if each.size > 0)
    return max(found, default=None, key=lambda each: each.size)


def _fastest(system: System) -> np.ndarray:
    """The atoms that have no finite speed or nearly the highest, the fastest first."""
    assert system.velocities is not None
    speeds = np.nan_to_num(np.linalg.norm(system.velocities, axis=1), nan=np.inf)
    order = np.argsort(-speeds, kind="stable")[:MOST_SUSPECTS]
    return order[speeds[order] >= speeds[order[0]] / 10]


def _cause(
    step: int, good: System, failed: System, settings: Settings, forces: Iterable[Force], suspects: np.ndarray
) -> str:
    """The term at fault and the likely remedy."""
    assert good.velocities is not None and failed.velocities is not None
    atom, at_start = suspects[0], step == settings.first_step
    speed = float(np.linalg.norm(good.velocities[atom]))
    if at_start and speed * settings.time_step > LONGEST_MOVE / 10:
        return f"It starts at {speed:.4g} nm/ps. Check the velocities and dt, or draw new velocities."
    largest = largest_force(forces, good, np.unique(suspects))
    felt = good.masses[atom] * np.linalg.norm(failed.velocities[atom] - good.velocities[atom]) / settings.time_step
    for number, jig in enumerate(good.jigs, 1):
        if atom in jig.atoms and jig.adjustable and not (largest and largest.size > min(felt, 1e30) / 10):
            return f"Jig {number}, a {type(jig).__name__}, drives it. Lower its settings, or shorten dt."
    if not largest:
        return "Shorten dt, and check the thermostat."
    size = f"{largest.size:.3g} kJ/mol/nm" if np.isfinite(largest.size) else "not a finite number"
    apart = "" if largest.distance is None else f", {largest.distance:.3g} nm apart"
    remedy = _remedy(largest, good, settings, at_start)
    return f"The largest force there is from {largest.name} on {_named(good, largest.atoms)}{apart}: {size}.\n{remedy}"


def _remedy(largest: LargestForce, system: System, settings: Settings, at_start: bool) -> str:
    shorten = f"shorten dt from {settings.time_step:g} ps"
    if largest.source == "user":
        return f"Make that term's function finite and gentle there, or {shorten}."
    if largest.source == "wall":
        return f"Set wall-r-linpot, which keeps a wall's force finite, or {shorten}."
    if largest.source == "bonded":
        likely = f"minimise the energy first, or {shorten}" if at_start else shorten
        return f"To cure it, {likely}. If it recurs, check that term's parameters and the masses."
    one, other = system.atom_types[list(largest.atoms)]
    attracted = system.charges[list(largest.atoms)].prod() < 0 and not system.c12[one, other]
    if attracted and (largest.distance or 0) < CLASH:
        return (
            "No Lennard-Jones repulsion keeps these opposite charges apart. "
            f"Check their parameters and exclusions, minimise the energy first, or {shorten}."
        )
    if at_start:
        return "These atoms are too close. Minimise the energy first, with `mdlite minimize`."
    return f"Atoms that are too close or too long a time step cause this: minimise the energy first, or {shorten}."


def _named(system: System, atoms: Any) -> str:
    def listed(words: list[str]) -> str:
        return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))

    numbers, names = [str(atom + 1) for atom in atoms], [describe_atom(system, atom) for atom in atoms]
    return f"{'atoms' if len(numbers) > 1 else 'atom'} {listed(numbers)} ({listed(names)})"


def worst_constraint(system: System, free: np.ndarray) -> tuple[float, str]:
    """The largest relative error of a constrained distance that can change, and which that is."""
    if not (len(system.settles) or len(system.constraints)):
        return 0.0, ""
    error, _, description = _worst_constraint(system, free)
    return error, description


def _worst_constraint(system: System, free: np.ndarray) -> tuple[float, np.ndarray, str]:
    pairs, lengths = fixed_distances(system)
    distances = pair_separations(system.positions, pairs, system.box).length()
    errors = abs(distances / lengths - 1) * free[pairs].any(axis=(1, 2))
    worst = int(np.argmax(errors))
    description = f"{_named(system, pairs[worst])} are {distances[worst]:.4g} nm apart instead of {lengths[worst]:.4g}"
    return float(errors[worst]), pairs[worst], description
