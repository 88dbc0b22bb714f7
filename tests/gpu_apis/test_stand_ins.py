"""The stand-ins must refuse what the real drivers would, or passing on them says little."""

import numpy as np
import pytest
from stand_ins import MACHINES, emulator
from stand_ins.objective_c import Object


def metal_kernel(body, **options):
    parameters = "device float* data [[buffer(0)]], constant uint* table [[buffer(1)]], "
    parameters += "uint lane [[thread_index_in_threadgroup]]"
    source = f"#include <metal_stdlib>\nusing namespace metal;\nkernel void test({parameters}) {{\n{body}\n}}"
    return emulator.metal_kernel(source, "test", **options)


def run(body, lanes=32):
    data = np.zeros(128, np.float32)
    metal_kernel(body).run([data.ctypes.data, 0], 1, 1, 128, lanes)
    return data


@pytest.mark.parametrize("lanes", [32, 64])
def test_shuffles_stay_within_a_warp(lanes):
    found = run("data[lane] = simd_shuffle((float)lane, 1);", lanes)
    np.testing.assert_array_equal(found, np.arange(128) // lanes * lanes + 1)


@pytest.mark.parametrize(
    "body",
    [
        "if (lane < 64) threadgroup_barrier(mem_flags::mem_threadgroup);",
        "if (lane != 5) data[lane] = simd_shuffle(1.0f, 0);",
        "if (lane & 1) data[0] = simd_shuffle(1.0f, 0);\nelse data[1] = simd_shuffle(2.0f, 0);",
    ],
)
def test_divergent_barriers_are_reported(body):
    with pytest.raises(emulator.Fault, match="divergent barrier"):
        run(body)
    assert run("data[lane] = 1.0f;").all()


@pytest.mark.parametrize(
    "body",
    [
        "float* plain = data;",
        "threadgroup float* shared = data;",
        "*(float*)data = 1.0f;",
        "*(threadgroup float*)data = 1.0f;",
        "float own; float* plain = &own;",
        "table[0] = 1;",
        "double wide = 0;",
        "data[0] = data[1] * 0.1;",
        "data[0] = erfc(data[1]);",
        "static int kept = 0;",
        "float half = 0.5f;",
        "atomic_fetch_add_explicit((device atomic<ulong>*)data, 1ul, memory_order_relaxed);",
    ],
)
def test_what_metal_forbids_does_not_compile(body):
    with pytest.raises(emulator.CompileError):
        metal_kernel(body)


def test_an_old_family_has_no_shuffles():
    with pytest.raises(emulator.CompileError, match="simd_shuffle"):
        metal_kernel("data[0] = simd_shuffle(1.0f, 0);", simd_functions=False)


def test_selectors_and_their_arguments_are_held_to_apples():
    with pytest.raises(AttributeError, match="no selector"):
        type("CommandQueue", (Object,), {"commit": lambda self: None})
    modules = MACHINES["m1"]().modules()
    (device,) = modules["Metal"].MTLCopyAllDevices()
    with pytest.raises(AssertionError, match="autorelease"):
        device.name()
    with modules["objc"].autorelease_pool():
        for arguments in (16,), (16, 0, 0), (16.0, 0):
            with pytest.raises(TypeError):
                device.newBufferWithLength_options_(*arguments)


def test_a_capture_refuses_all_but_launches_and_pinned_copies():
    cupy = MACHINES["nvidia"]().modules()["cupy"]
    stream, runtime, pageable = cupy.cuda.Stream(non_blocking=True), cupy.cuda.runtime, np.zeros(4, np.uint8)
    kernel = cupy.RawKernel('extern "C" __global__ void test() {}', "test", ("--fmad=false",))
    with stream:
        array = cupy.zeros(4, np.uint8)
        stream.begin_capture()
        for forbidden in (
            stream.synchronize,
            lambda: cupy.zeros(4, np.uint8),
            lambda: kernel((1, 1), (32,), ()),
            lambda: runtime.memcpyAsync(
                pageable.ctypes.data, array.data.ptr, 4, runtime.memcpyDeviceToHost, stream.ptr
            ),
        ):
            with pytest.raises(RuntimeError, match="CaptureUnsupported"):
                forbidden()
