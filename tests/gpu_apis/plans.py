"""The sources of a plan's kernels, without a driver. As a script, it writes them into a folder for CMakeLists.txt."""

import sys
from pathlib import Path

from core.systems import case
from stand_ins.emulator import as_cpp

from mdlite.backends.gpu.device import GpuDevice
from mdlite.backends.gpu.executor import with_plain_entry
from mdlite.backends.gpu.fusion import Fusion
from mdlite.backends.gpu.kernels import Dialect, kernel_of
from mdlite.backends.gpu.one_launch import one_kernel, schedule_buffer, widened
from mdlite.backends.interface import Listing, Request
from mdlite.backends.metal.arguments import Layout
from mdlite.engine.diagnostics.input_checks import prepared
from mdlite.engine.step import Step, StepPlan
from mdlite.plan import buffers_of

from .systems import chains, water

DIALECTS = {
    "cuda": Dialect("cuda", 32, 4, shuffles=True, wide_atomics=True),
    "hip_32": Dialect("hip", 32, 4, shuffles=True, wide_atomics=True),
    "hip_64": Dialect("hip", 64, 4, shuffles=True, wide_atomics=True),
    "metal_32": Dialect("metal", 32, 4, shuffles=True, wide_atomics=False),
    "metal_64": Dialect("metal", 64, 4, shuffles=True, wide_atomics=False),
    "metal_basic": Dialect("metal", 32, 1, shuffles=False, wide_atomics=False),
}


class PlanningDevice(GpuDevice):
    """Enough of a device to make a plan for."""

    def __init__(self, dialect):
        super().__init__(Request(atoms=1))
        self.backend, self.dialect, self.compute_units = dialect.api, dialect, 16

    @classmethod
    def listing(cls):
        return [Listing("no device", 0)]

    def executor(self, buffers, replicas):
        raise TypeError("a planning device runs nothing")


def plan_of(system, settings, dialect):
    return StepPlan(prepared(system, settings), settings, PlanningDevice(dialect), "builtin", settings.coulomb_cutoff)


def plain_steps(system, settings, dialect, count):
    return plan_of(system, settings, dialect).batch([Step.PLAIN] * count)


def launches_of(system, settings, dialect):
    plan = plan_of(system, settings, dialect)
    starting = [
        *plan.integrator.constrain_positions,
        *plan.integrator.constrain_velocities,
        *plan.decide(Step.THERMOSTAT),
    ]
    return [*plan.every_kind_of_step(), *starting]


def with_fused(system, settings, dialect):
    fused = Fusion(dialect, 16, 1)(plain_steps(system, settings, dialect, 2))
    return [*launches_of(system, settings, dialect), *fused]


def kernels_of(launches, dialect):
    return [kernel_of(launch, dialect) for launch in dict.fromkeys(launches)]


def batch_kernel(dialect):
    """All of a small system's kernels as one."""
    launches = launches_of(*case("diamondoid_vacuum"), dialect)
    return one_kernel(list(dict.fromkeys(launches)), widened(dialect), schedule_buffer())[0]


def sources(kernels, api, replicas=1):
    """The name of each different kernel, by its source."""
    if api != "metal":
        return {with_plain_entry(kernel, replicas)[0]: kernel.name for kernel in kernels}
    layout = Layout(buffers_of(kernels), replicas, largest_arena=2**32)
    return {layout.call(kernel).source_for(0): kernel.name for kernel in kernels}


def write(folder):
    for label, dialect in DIALECTS.items():
        (folder / label).mkdir(parents=True, exist_ok=True)
        kernels = kernels_of(with_fused(*water(), dialect) + with_fused(*chains(), dialect), dialect)
        for number, (source, name) in enumerate(sources([*kernels, batch_kernel(dialect)], dialect.api).items()):
            stem = folder / label / f"{number:02}_{name}"
            stem.with_suffix(".cpp").write_text(as_cpp(source) if dialect.api == "metal" else source)
            if dialect.api == "metal":
                stem.with_suffix(".metal").write_text(source)


if __name__ == "__main__":
    write(Path(sys.argv[1]))
