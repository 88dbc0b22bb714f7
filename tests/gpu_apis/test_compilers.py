"""NVIDIA's own compiler, which needs no GPU, and the offline build."""

import re
import subprocess
import sys
from dataclasses import replace

import pytest
from core.systems import ROOT
from cuda.bindings import nvrtc
from stand_ins import installed

from mdlite.physics.pme import _grid_size

from .plans import DIALECTS, batch_kernel, kernels_of, launches_of, sources, with_fused
from .systems import chains, water

CUDA = DIALECTS["cuda"]
HOT = "pair_forces", "search", "prune", "spread", "collect", "fourier", "fourier_planes", "collect+move_waters"
ARCHITECTURES = pytest.mark.parametrize("architecture", ["sm_75", "sm_90"])


def usage(source, architecture):
    """Registers, and bytes of stack and of spills."""
    with installed("nvidia"):
        from mdlite.backends.cuda import OPTIONS
    options = *OPTIONS, "-ftz=true", f"-arch={architecture}", "--ptxas-options=-v", "--no-cache"
    _, program = nvrtc.nvrtcCreateProgram(source.encode(), b"kernel.cu", 0, [], [])
    (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [option.encode() for option in options])
    log = b" " * nvrtc.nvrtcGetProgramLogSize(program)[1]
    nvrtc.nvrtcGetProgramLog(program, log)
    nvrtc.nvrtcDestroyProgram(program)
    assert status == nvrtc.nvrtcResult.NVRTC_SUCCESS, log.decode().rstrip("\0")
    stack, spills = re.search(rb"(\d+) bytes stack frame, (\d+) bytes spill stores", log).groups()
    return int(re.search(rb"Used (\d+) registers", log)[1]), int(stack), int(spills)


def assert_compile(launches, architecture, replicas=1):
    """With `pytest -s`, this shows the register counts."""
    for source, name in sources(kernels_of(launches, CUDA), "cuda", replicas).items():
        registers, stack, spills = usage(source, architecture)
        print(f"{architecture} {name}: {registers} registers, {stack} bytes of stack, {spills} spilled")
        assert name not in [each.replace("+", "_") for each in HOT] or stack == spills == 0, name


@pytest.mark.parametrize("architecture", ["sm_75", pytest.param("sm_90", marks=pytest.mark.slow)])
def test_waters_kernels(architecture):
    launches = with_fused(*water(), CUDA)
    assert set(HOT) <= {launch.name for launch in launches}
    assert_compile(launches, architecture)


@pytest.mark.slow
@ARCHITECTURES
def test_the_kernels_of_every_term_for_several_replicas(architecture):
    system, settings = chains()
    settings = replace(settings, pme_order=6, vdw_modifier="force-switch", vdw_switch=0.8 * settings.vdw_cutoff)
    assert_compile(with_fused(system, settings, CUDA), architecture, replicas=2)


@pytest.mark.slow
@ARCHITECTURES
def test_the_fft_of_every_size_that_gromacs_picks_up_to_128(architecture):
    system, settings = water()
    for size in sorted({_grid_size(least) for least in range(6, 129)}):
        launches = launches_of(system, replace(settings, pme_grid=(size,) * 3), CUDA)
        assert_compile([launch for launch in launches if launch.name.startswith("fourier")], architecture)


@pytest.mark.slow
@ARCHITECTURES
def test_a_small_systems_batch_kernel(architecture):
    (source,) = sources([batch_kernel(CUDA)], "cuda")
    registers, stack, spills = usage(source, architecture)
    print(f"{architecture} batch: {registers} registers, {stack} bytes of stack, {spills} spilled")
    assert spills == 0


@pytest.mark.slow
def test_the_cmake_build(tmp_path):
    subprocess.run(["cmake", "-S", ROOT, "-B", tmp_path, f"-DPython_EXECUTABLE={sys.executable}"], check=True)
    subprocess.run(["cmake", "--build", tmp_path], check=True)
    assert all(list(tmp_path.rglob(f"{label}/*_pair_forces.cpp.o")) for label in DIALECTS)
