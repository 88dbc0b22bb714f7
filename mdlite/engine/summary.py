"""State every choice of a run in words, for its log."""

from mdlite.backends.interface import Device
from mdlite.engine.starting import draws_velocities
from mdlite.engine.stepper import Stepper
from mdlite.settings import Settings


def summary(stepper: Stepper, settings: Settings, device: Device, seed: int) -> str:
    system, mesh = stepper.system, stepper.plan.forces.mesh
    if mesh:
        coulomb = f"PME of order {settings.pme_order} on a {' x '.join(map(str, mesh.shape))} grid"
        coulomb += f", ewald-rtol {settings.ewald_tolerance:g}, FFT {mesh.convolution.description}"
    elif not system.charges.any():
        coulomb = "no charges"
    else:
        coulomb = f"reaction field with epsilon-rf {settings.epsilon_rf or float('inf'):g}"
    switch = f" from {settings.vdw_switch:g} nm" if "switch" in settings.vdw_modifier else ""
    coupled = settings.baths if settings.thermostat != "no" else ()
    baths = (f", {bath.group} at {bath.temperature:g} K over {bath.time_constant:g} ps" for bath in coupled)
    if draws_velocities(system, settings):
        velocities = f"drawn at {settings.draw_temperature:g} K"
    else:
        velocities = "zero" if system.velocities is None else "as given"
    choices = {
        "System": f"{len(system):,} atoms, {stepper.plan.coupling.freedom:,.0f} degrees of freedom, "
        f"net charge {round(system.charges.sum(), 4) + 0:g} e",
        "Backend": f"{device.backend}: {device.description}",
        "Coulomb": f"{coulomb}; cut-off {settings.coulomb_cutoff:g} nm{', shifted' * settings.coulomb_shift}, "
        f"epsilon-r {settings.epsilon_r:g}",
        "Lennard-Jones": f"cut-off {settings.vdw_cutoff:g} nm, modifier {settings.vdw_modifier}{switch}, "
        f"dispersion correction: {settings.dispersion_correction}",
        "Pair list": f"{stepper.policy}; tolerance {settings.buffer_tolerance:g} kJ/mol/ps/atom",
        "Integrator": f"leap-frog, {settings.time_step * 1000:g} fs, {len(system.settles):,} rigid waters, "
        f"centre-of-mass motion {'removed' if stepper.plan.coupling.removes_drift else 'kept'}",
        "Thermostat": settings.thermostat + "".join(baths),
        "Velocities": velocities,
        "Seed": str(seed),
    }
    return "\n".join([*settings.notes, *(f"{topic + ':':15}{choice}" for topic, choice in choices.items())])
