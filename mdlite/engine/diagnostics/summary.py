"""State every choice of a run in words, for its log."""

import math
from itertools import compress

from mdlite.backends.interface import Device
from mdlite.engine.constraints.selection import Constraints
from mdlite.engine.integrators.barostat import Barostat
from mdlite.engine.integrators.thermostat import Coupling
from mdlite.engine.stepping.replica import Replica
from mdlite.engine.stepping.starting import draws_velocities
from mdlite.jigs import Jig
from mdlite.settings import Bath, Settings


def summary(replica: Replica, device: Device, reason: str, seed: int) -> str:
    """`reason` says why the device was picked, if the user did not name it."""
    system, settings, mesh = replica.system, replica.settings, replica.plan.forces.mesh
    if mesh:
        coulomb = f"PME of order {settings.pme_order} on a {' x '.join(map(str, mesh.shape))} grid"
        coulomb += f", ewald-rtol {settings.ewald_tolerance:g}, FFT {mesh.convolution.description}"
    elif not system.charges.any():
        coulomb = "no charges"
    else:
        coulomb = f"reaction field with epsilon-rf {settings.epsilon_rf or float('inf'):g}"
    switch = f" from {settings.vdw_switch:g} nm" if "switch" in settings.vdw_modifier else ""
    if draws_velocities(system, settings):
        velocities = f"drawn at {settings.draw_temperature:g} K"
    else:
        velocities = "zero" if system.velocities is None else "as given"
    choices = {
        "System": f"{len(system):,} atoms{' in vacuum' * (not system.box.any())}, "
        f"{replica.plan.coupling.freedom:,.0f} degrees of freedom, "
        f"net charge {round(system.charges.sum(), 4) + 0:g} e",
        "Backend": f"{device.backend}: {device.description}" + f"; {reason}" * bool(reason),
        "Coulomb": f"{coulomb}; {_cutoff(settings.coulomb_cutoff)}{', shifted' * settings.coulomb_shift}, "
        f"epsilon-r {settings.epsilon_r:g}",
        "Lennard-Jones": f"{_cutoff(settings.vdw_cutoff)}, modifier {settings.vdw_modifier}{switch}, "
        f"dispersion correction: {settings.dispersion_correction}",
        "Pair list": f"{replica.policy}; tolerance {settings.buffer_tolerance:g} kJ/mol/ps/atom",
        "Integrator": f"leap-frog{' with friction and noise' * (settings.integrator == 'sd')}, "
        f"{settings.time_step * 1000:g} fs, "
        f"centre-of-mass motion {'removed at every step' if replica.plan.coupling.removes_drift else 'kept'}",
        "Constraints": _constraints(replica.plan.constraints, settings),
        "Thermostat": _thermostat(replica.plan.coupling, settings),
        "Barostat": _barostat(replica.plan.barostat, settings),
        **({"Jigs": ", ".join(map(_jig, system.jigs))} if system.jigs else {}),
        "Velocities": velocities,
        "Seed": str(seed),
    }
    for topic in () if replica.plan.forces.has_pairs else ("Coulomb", "Lennard-Jones", "Pair list"):
        del choices[topic]
    return "\n".join([*settings.notes, *(f"{topic + ':':15}{choice}" for topic, choice in choices.items())])


def _cutoff(length: float) -> str:
    return f"cut-off {length:g} nm" if math.isfinite(length) else "no cut-off"


def _jig(jig: Jig) -> str:
    chosen = (f", {name} {getattr(jig, name)}" for name in jig.adjustable if getattr(jig, name) is not None)
    return f"{type(jig).__name__} ({len(jig.atoms):,} atoms{''.join(chosen)})"


def _constraints(constraints: Constraints, settings: Settings) -> str:
    lincs = f"by LINCS of order {settings.lincs_order} with lincs-iter {settings.lincs_iterations}"
    parts = [f"{len(constraints.waters):,} rigid waters"] * bool(len(constraints.waters))
    parts += [f"{len(constraints.bonds):,} distances {lincs}"] * bool(len(constraints.bonds))
    parts += [f"{group} frozen in {', '.join(compress('xyz', held))}" for group, held in settings.frozen if any(held)]
    return "; ".join(parts) or "none"


def _thermostat(coupling: Coupling, settings: Settings) -> str:
    def describe(bath: Bath) -> str:
        if not coupling.is_coupled(bath):
            return f"{bath.name} not coupled"
        corners = " to ".join(f"{kelvin:g} K at {time:g} ps" for time, kelvin in bath.annealing)
        target = f"from {corners}{' and again' * bath.annealing_repeats}," if corners else f"at {bath.temperature:g} K"
        return f"{bath.name} {target} over {bath.time_constant:g} ps{', internal motion only' * bath.internal}"

    if coupling.thermostat == "no":
        return "no"
    return f"{coupling.thermostat} at every step; {'; '.join(map(describe, settings.baths))}"


def _barostat(barostat: Barostat | None, settings: Settings) -> str:
    if not barostat:
        return "no"
    count = 1 if settings.barostat_shape == "isotropic" else 2
    pressures, compressibilities = (
        " and ".join(f"{value:g}" for value in values[:count])
        for values in (settings.pressure, settings.compressibility)
    )
    return (
        f"{settings.barostat} every {barostat.interval} steps, {settings.barostat_shape}, at {pressures} bar "
        f"over {settings.barostat_time_constant:g} ps, compressibility {compressibilities} /bar"
    )
