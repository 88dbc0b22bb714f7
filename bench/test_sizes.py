"""Speed against size, without output: `pytest bench --benchmark-json=sizes.json`."""

import pytest
import workloads

import mdlite

STEPS = 100  # a whole life of the pair list


@pytest.mark.parametrize("copies", [1, 2, 3], ids=lambda copies: f"{2652 * copies**3}_atoms")
def test_water(benchmark, tmp_path, copies):
    workloads.water(tmp_path, STEPS, copies)
    system, settings = mdlite.load(tmp_path / "conf.gro", top=tmp_path / "topol.top", mdp=tmp_path / "grompp.mdp")
    simulation = mdlite.Simulation(system, settings, backend="cpu", seed=1)
    benchmark.pedantic(simulation.run, [STEPS], rounds=5, warmup_rounds=1)
    assert simulation.frame().energies["Temperature"] == pytest.approx(300, abs=25)
    if benchmark.stats:
        seconds = benchmark.stats["median"] / STEPS
        speed = {"ns_per_day": settings.time_step * 86.4 / seconds, "microseconds_per_step": seconds * 1e6}
        benchmark.extra_info |= {"atoms": len(system), **speed}
