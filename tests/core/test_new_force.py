"""A force with state of its own, written outside the package. No file of the engine knows of it."""

from dataclasses import replace

import numpy as np
import pytest

from mdlite.engine.forces.interface import Force
from mdlite.engine.forces.registry import FORCES
from mdlite.formula import Vector
from mdlite.plan import Table, for_each

from .systems import PLAIN, evaluate, particles, simulate, start_with_room_for

RATE = 0.25  # kJ/mol/nm in each step


class Ramp(Force):
    """It pulls the group "Pulled" along x, and harder at each step."""

    energy_names = ("Ramp",)

    @staticmethod
    def acts_on(system, settings):
        return "Pulled" in system.groups

    def __init__(self, context):
        self.state, self.forces = context.state, context.forces
        self.count = len(context.system.groups["Pulled"])
        self.atoms = Table("ramp_atoms", context.system.groups["Pulled"][:, None])
        self.strength = context.state.declare("ramp_strength", 1).watch()
        self.strength.initial = np.array([2.0], np.float32)

    def launches(self, sums):
        def pull(_):
            (atom,) = self.atoms.line()
            self.forces.add(atom, Vector(self.strength[0]))
            if sums:
                sums.add_energy("Ramp", -self.strength[0] * self.state.offset(atom, Vector()).x)

        return [for_each("ramp", self.count, pull)]

    def end_step(self, observed):
        self.strength[0] = self.strength[0] + RATE


@pytest.fixture(autouse=True)
def registered():
    FORCES.append(Ramp)
    yield
    FORCES.remove(Ramp)


def pulled(system):
    return replace(system, groups={"Pulled": np.array([0])})


def strength(simulation):
    frame = simulation.frame()
    return -frame.energies["Ramp"] / frame.positions[0, 0]


def test_it_gives_its_closed_form(backend):
    system, settings = pulled(particles([[1, 1, 1]], [3, 3, 3])), replace(PLAIN, draw_temperature=0)
    assert evaluate(system, settings, backend).energies["Ramp"] == -2
    simulation = simulate(system, settings, backend)
    simulation.run(100)
    impulse = (2 * 100 + RATE * 100 * 99 / 2) * settings.time_step
    assert simulation.velocities[0] == pytest.approx([impulse / 40, 0, 0], rel=1e-5)


def test_its_state_survives_rollbacks_and_a_resume(backend, small_water, tmp_path, monkeypatch, caplog):
    """From rest, the list goes stale again and again; and it starts too small."""
    system, settings = (
        pulled(replace(small_water[0], velocities=None)),
        replace(small_water[1], draw_velocities=False, thermostat="no"),
    )
    undisturbed = simulate(system, settings, backend, batch_steps=1)
    undisturbed.run(60)
    start_with_room_for(monkeypatch, 0.0)
    caplog.set_level("DEBUG", "mdlite")
    simulate(system, replace(settings, steps=37), backend).run_to_files(tmp_path / "md")
    assert "overflowed" in caplog.text and caplog.text.count("Pair list:") > 2
    resumed = simulate(system, replace(settings, steps=60), backend)
    resumed.run_to_files(tmp_path / "md", resume=True)
    assert strength(resumed) == pytest.approx(2 + 60 * RATE, rel=1e-5)
    assert np.array_equal(resumed.positions, undisturbed.positions)
