"""AMD's and Intel's GPU compilers, as Debian packages them, and NVIDIA's on the PTX that OpenCL is given.

With `pytest -s`, these show each kernel's registers.
"""

import re
import subprocess
from pathlib import Path

import pytest

from mdlite.backends.gpu.kernels import Dialect, source_of
from mdlite.backends.opencl import kernel_for

from .plans import DIALECTS, batch_kernel, sources, with_fused
from .systems import chains, water
from .test_compilers import HOT, usage

pytestmark = pytest.mark.slow

OPENCL = ["-cl-denorms-are-zero", "-cl-fp32-correctly-rounded-divide-sqrt"]


def kernels(dialect, everything):
    """Their names by their sources: water's, and with `everything` also those of every term and a batch in one."""
    launches = with_fused(*water(), dialect) + (with_fused(*chains(), dialect) if everything else [])
    found = [kernel_for(launch, dialect) for launch in dict.fromkeys(launches)] + (
        [batch_kernel(dialect)] if everything else []
    )
    return sources(found, dialect.api)


def output_of(*command, source=None):
    done = subprocess.run(command, input=source, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.mark.parametrize(
    ("processor", "dialect", "everything"),
    [
        ("gfx90a", DIALECTS["hip_64"], False),
        ("gfx1030", DIALECTS["hip_32"], False),
        ("gfx90a", Dialect("opencl", 64, 4, shuffles=True, wide_atomics=True), False),
        ("gfx1030", Dialect("opencl", 32, 4, shuffles=True, wide_atomics=True), True),
    ],
    ids=lambda each: getattr(each, "api", each),
)
def test_amds_compiler_spills_nothing(processor, dialect, everything):
    (libraries,) = Path("/usr/lib").glob("*/amdgcn/bitcode")
    flags = ["-x", "cl", "-cl-std=CL1.2", "--target=amdgcn-amd-amdhsa", f"-mcpu={processor}", *OPENCL]
    if dialect.api == "hip":  # hipRTC is this compiler with that header
        flags = ["-x", "hip", f"--offload-arch={processor}", "--cuda-device-only", "--no-gpu-bundle-output"]
        flags += ["--rocm-path=/usr", "-include", "hip/hip_runtime.h", "-ffp-contract=off"]
        flags += ["-fcuda-flush-denormals-to-zero"]
    spilling = []
    for source, name in kernels(dialect, everything).items():
        if dialect.api == "hip" and name not in [each.replace("+", "_") for each in HOT]:
            continue  # the header takes a second, and only the prelude differs from OpenCL
        code = output_of(
            "clang-15", *flags, f"--rocm-device-lib-path={libraries}", "-O3", "-S", "-o-", "-", source=source
        )
        registers, scratch = (int(re.findall(rf"; {what}: (\d+)", code)[-1]) for what in ("NumVgprs", "ScratchSize"))
        print(f"{processor} {dialect.api} {name}: {registers} registers, {scratch} bytes of scratch memory")
        spilling += [name] if scratch else []
        assert name != "pair_forces" or "ds_bpermute" in code
    assert not spilling


@pytest.mark.parametrize("processor", ["dg2", "tgllp"])
def test_intels_compiler_spills_nothing_in_a_plain_step(processor, tmp_path):
    """An observed step's `move_waters`, with its 24 sums, spills 3 to 5 registers even at 8 lanes."""
    dialect, spilling = Dialect("opencl", 16, 4, shuffles=True, wide_atomics=True), []
    for source, name in kernels(dialect, everything=False).items():
        (file := tmp_path / f"{name}.cl").write_text(source)
        options = " ".join(["-cl-std=CL3.0", *OPENCL])
        log = output_of(
            "ocloc", "compile", "-file", file, "-device", processor, "-out_dir", tmp_path, "-options", options
        )
        assert "Build succeeded" in log
        few = re.search(r"SIMD8 .* spilled around \d\b", log) and name == "move_waters"
        spilling += [f"{name}: {line}" for line in log.splitlines() if "spill" in line and not few]
    assert not spilling


def test_nvidias_shuffles_for_opencl():
    """NVIDIA's OpenCL compiler comes only with its driver. So clang reads the OpenCL, and NVRTC assembles the PTX."""
    flags = [
        "-x",
        "cl",
        "-cl-std=CL1.2",
        "--target=nvptx64-nvidia-nvcl",
        "-march=sm_75",
        "-fasm",
        "-D__NV_CL_C_VERSION=120",
    ]
    replaced = "sync_lanes", "shuffle_from", "lanes_where", "fast_divide", "fast_sqrt", "count_bits"
    instead = "".join(f"#undef {name}\n" for name in replaced) + "#define OVERLOADED\n#define popcount __popc\n"
    cuda, nvidia = (source_of(f"preludes/{name}") for name in ("cuda.h", "nvidia.h"))
    expected = {"pair_forces": "shfl.sync", "prune": "vote.sync"}
    for source, name in kernels(Dialect("opencl", 32, 4, shuffles=True, wide_atomics=False), False).items():
        if name in expected:  # clang does not know that NVIDIA has 64-bit atomics
            assert expected[name] in output_of("clang-15", *flags, "-S", "-o-", "-", source=source)
    for source, name in kernels(DIALECTS["cuda"], everything=False).items():
        if name in expected:
            assert cuda in source
            assert usage(source.replace(cuda, cuda + instead + nvidia), "sm_75")[1:] == (0, 0)
