"""State every choice of a run in words, for its log."""

from collections.abc import Sequence
from itertools import compress

from mdlite.engine.constraints.selection import Constraints
from mdlite.engine.integrators.barostat import Barostat
from mdlite.engine.integrators.thermostat import Thermostat
from mdlite.engine.stepping.starting import draws_velocities
from mdlite.engine.stepping.stepper import Stepper
from mdlite.settings import Bath, Settings
from mdlite.system import System

INTEGRATORS = {"md": "leap-frog", "md-vv": "velocity Verlet", "sd": "leap-frog with friction and noise"}


def first_velocities(system: System, settings: Settings) -> str:
    if draws_velocities(system, settings):
        return f"drawn at {settings.draw_temperature:g} K"
    return "zero" if system.velocities is None else "as given"


def summary(stepper: Stepper, index: int, reason: str = "", velocities: str = "") -> str:
    """The heading of one replica's log. `reason` says why the device was picked, if the user did not name it."""
    (system, settings, seed, _), plan, device = stepper.specifications[index], stepper.plan, stepper.device
    choices = {
        "System": f"{len(system):,} atoms{'' if system.box.any() else ' in vacuum'}, "
        f"{plan.thermostat.freedom:,.0f} degrees of freedom, net charge {round(system.charges.sum(), 4) + 0:g} e",
        "Backend": f"{device.backend}: {device.description}{f'; {reason}' if reason else ''}",
        **{topic: choice for force in plan.forces for topic, choice in force.describe(system).items()},
        "Pair list": f"{stepper.status.policies[index]}; tolerance {settings.buffer_tolerance:g} kJ/mol/ps/atom",
        "Integrator": f"{INTEGRATORS[settings.integrator]}, {settings.time_step * 1000:g} fs, "
        f"{_center_of_mass(plan.center_of_mass.interval, settings)}",
        **_driving(settings),
        "Constraints": _constraints(plan.constraints, settings),
        "Thermostat": _thermostat(plan.thermostat, settings),
        "Barostat": _barostat(plan.barostat, settings),
        "Velocities": velocities or first_velocities(system, settings),
        "Seed": str(seed),
    }
    if not plan.forces.pair_list.exists:
        del choices["Pair list"]
    return "\n".join([*settings.notes, *(f"{topic + ':':15}{choice}" for topic, choice in choices.items())])


def _every(steps: int) -> str:
    return "at every step" if steps == 1 else f"every {steps} steps"


def _listed(values: Sequence[float]) -> str:
    return (" and " if len(values) == 2 else " ").join(f"{value:g}" for value in values)


def _center_of_mass(interval: int, settings: Settings) -> str:
    if not interval:
        return "centre-of-mass motion kept"
    rotation = " and rotation" if settings.drift_removal_mode == "angular" else ""
    groups = f" of {', '.join(settings.drift_removal_groups)}" if settings.drift_removal_groups else ""
    return f"centre-of-mass motion{rotation}{groups} removed {_every(interval)}"


def _driving(settings: Settings) -> dict[str, str]:
    choices = {}
    if settings.accelerations:
        choices["Acceleration"] = "; ".join(f"{name} by {_listed(own)} nm/ps^2" for name, own in settings.accelerations)
    if any(settings.deformation):
        choices["Deformation"] = f"{_listed(settings.deformation)} nm/ps"
    return choices


def _constraints(constraints: Constraints, settings: Settings) -> str:
    parts = [f"{len(constraints.waters):,} rigid waters"] if constraints.waters else []
    if constraints.bonds:
        accuracy = f"lincs-order {settings.lincs_order} and lincs-iter {settings.lincs_iterations}"
        parts.append(f"{len(constraints.bonds):,} distances, with {accuracy}")
    parts += [f"{group} frozen in {', '.join(compress('xyz', held))}" for group, held in settings.frozen if any(held)]
    return "; ".join(parts) or "none"


def _thermostat(thermostat: Thermostat, settings: Settings) -> str:
    def describe(bath: Bath) -> str:
        if not thermostat.is_coupled(bath):
            return f"{bath.name} not coupled"
        corners = " to ".join(f"{kelvin:g} K at {time:g} ps" for time, kelvin in bath.annealing)
        target = (
            f"from {corners}{' and again' if bath.annealing_repeats else ''},"
            if corners
            else f"at {bath.temperature:g} K"
        )
        return f"{bath.name} {target} over {bath.time_constant:g} ps{', internal motion only' if bath.internal else ''}"

    if not thermostat.interval:
        return "no"
    return f"{thermostat.method} {_every(thermostat.interval)}; {'; '.join(map(describe, settings.baths))}"


def _barostat(barostat: Barostat | None, settings: Settings) -> str:
    if not barostat:
        return "no"
    count = 1 if settings.barostat_shape == "isotropic" else None
    pressures, compressibilities = _listed(settings.pressure[:count]), _listed(settings.compressibility[:count])
    return (
        f"{settings.barostat} {_every(barostat.interval)}, {settings.barostat_shape}, at {pressures} bar "
        f"over {settings.barostat_time_constant:g} ps, compressibility {compressibilities} /bar"
    )
