"""Finding devices, their limits, and their failures."""

import numpy as np
import pytest
from core.systems import evaluate, launch
from stand_ins import MACHINES, installed, replaced_modules

from mdlite import InputError, SimulationError, devices
from mdlite.backends import open_device
from mdlite.backends.gpu.kernels import Kernel
from mdlite.backends.interface import Request
from mdlite.formula import parameter
from mdlite.plan import Array, Sums, buffers_of, for_each

from .plans import DIALECTS
from .systems import water

BOTH = pytest.mark.parametrize("machine", ["nvidia", "m1"])


def opened(backend, number=0):
    return open_device(backend, Request(atoms=1, device=number))


def scaling(count=300, factor=-1.5):
    """The launch, its values, and their sum."""
    offsets, values = Array.of("offsets", np.arange(float(count))), Array("values", count)
    total = Sums("total", 1).watch()

    def scale(item):
        values[item] = scaled = values[item] * parameter(factor) + offsets[item]
        total.add(0, scaled)

    return for_each("scale", count, scale), values, total


def assert_two_replicas_work(device):
    scale, values, total = scaling()
    executor, starts = device.load(buffers_of([scale]), replicas=2), np.arange(600.0).reshape(2, 300)
    for replica, start in enumerate(starts):
        executor.write(values, start, replica)
    recording, expected, sums = executor.record([scale]), starts, 0
    for _ in range(3):
        executor.submit(recording)
        executor.wait()
        expected = expected * -1.5 + np.arange(300)
        sums += expected.sum(axis=1)
        assert [executor.read(total, replica)[0] for replica in range(2)] == sums.tolist()
    np.testing.assert_array_equal([executor.read(values, replica) for replica in range(2)], expected)


@pytest.mark.parametrize("machine", MACHINES)
def test_two_replicas(machine):
    with installed(machine) as driver:
        assert_two_replicas_work(opened(driver.backend))


@pytest.mark.parametrize("machine", ["nvidia", "rdna"])
def test_the_chosen_device_is_used_and_the_callers_stays_current(machine):
    with installed(machine) as driver:
        driver.choose(0)
        device = opened(driver.backend, 1)
        assert_two_replicas_work(device)
        assert device.name == "Emulated GPU 1" and (driver.device, len(driver.streams)) == (0, 1)


def test_no_cuda_context_is_opened_on_another_gpu():
    with installed("nvidia") as driver:
        assert_two_replicas_work(opened("cuda", 1))
    assert driver.contexts == {1}


@pytest.mark.parametrize(("machine", "other", "built_for"), [("nvidia", "hip", "CUDA"), ("cdna", "cuda", "ROCm")])
def test_each_cupy_serves_its_own_backend_alone(machine, other, built_for, monkeypatch):
    monkeypatch.setattr(devices, "find_spec", lambda package: package == "cupy")
    with installed(machine) as driver:
        assert devices.gpus() == [(driver.backend, 0), (driver.backend, 1)]
        with pytest.raises(InputError, match=f"this CuPy is for {built_for}.*pip install"):
            opened(other)


@pytest.mark.parametrize("machine", ["m1", "radeon"])
def test_buffers_spill_into_further_arenas(machine):
    buffers = [Array(f"buffer{number}", 150_000) for number in range(3)]

    def fill(item):
        for number, buffer in enumerate(buffers):
            buffer[item] = number + 1.0

    with installed(machine, largest_buffer=2**20):
        executor = launch("metal", [for_each("fill", 300, fill)])
        assert [set(executor.read(buffer)[:300]) for buffer in buffers] == [{1}, {2}, {3}]
        with pytest.raises(InputError, match="more than 30 Metal buffers"):
            opened("metal").load([Array("buffer", 150_000) for _ in range(31)])


@pytest.mark.parametrize(
    ("machine", "dialect", "replays"),
    [
        ("nvidia", "cuda", False),
        ("rdna", "hip_32", False),
        ("cdna", "hip_64", False),
        ("m1", "metal_32", True),
        ("m3", "metal_32", True),
        ("radeon", "metal_64", True),
        ("intel", "metal_basic", False),
        ("virtual", "metal_basic", False),
    ],
)
def test_what_each_machine_gets(machine, dialect, replays):
    with installed(machine) as driver:
        device = opened(driver.backend)
        assert device.listing()[0] == (device.name, driver.memory, True)
    assert device.dialect == DIALECTS[dialect] and ("replayed" in device.description) == replays


def test_metals_extras_can_be_switched_off(monkeypatch):
    monkeypatch.setenv("MDLITE_METAL_BASIC", "1")
    with installed("m1") as driver:
        assert opened("metal").dialect == DIALECTS["metal_basic"] and not driver.counts["replays"]


@pytest.mark.parametrize("replay", ["ignores barriers", "faults", "is refused", "raises"])
def test_a_failed_self_test_leaves_plain_encoding(replay):
    with installed("m1", replay=replay) as driver:
        device = opened("metal")
        driver.counts.clear()
        assert_two_replicas_work(device)
        assert "encoded anew" in device.description and not driver.counts["replays"]


def test_replays_stay_in_order_if_they_are_only_wrong_side_by_side():
    for replay, how in ("works", "side by side"), ("has late barriers", "in order"):
        with installed("m1", replay=replay):
            assert opened("metal").description.endswith(f"batches replayed {how}")


@pytest.mark.parametrize(
    ("backend", "module", "remedy"),
    [
        ("cuda", "cupy", 'pip install "cupy-cuda13x'),
        ("hip", "cupy", 'pip install "cupy-rocm'),
        ("metal", "Metal", 'pip install "pyobjc-framework-Metal'),
    ],
)
def test_missing_package(backend, module, remedy):
    with replaced_modules({module: None}), pytest.raises(InputError, match=f"{backend} backend is not inst.*{remedy}"):
        opened(backend)


@pytest.mark.parametrize(
    ("machine", "changes", "message"),
    [
        ("nvidia", {"missing": "driver"}, "no device.*InsufficientDriver.*NVIDIA's driver.*pip install"),
        ("nvidia", {"devices": 0}, "no device.*NoDevice.*nvidia-smi"),
        ("nvidia", {"missing": "nvrtc"}, r"libnvrtc.*pip install .cupy-cuda13x\[ctk\]"),
        ("cdna", {"devices": 0}, "no device.*rocminfo.*pip install"),
        ("m1", {"devices": 0}, "no device.*--backend cpu"),
    ],
)
def test_missing_driver_or_device(machine, changes, message):
    with installed(machine, **changes) as driver, pytest.raises(InputError, match=message):
        opened(driver.backend)


def test_missing_cufft():
    with installed("nvidia", missing="cufft"), pytest.raises(InputError, match=r"libcufft.*pip install"):
        evaluate(*water(), "cuda", fft="cufft")


@BOTH
def test_a_device_number_that_does_not_exist(machine):
    with installed(machine) as driver, pytest.raises(InputError, match=r"no device 5\. It has 0: "):
        opened(driver.backend, 5)


@pytest.mark.parametrize(
    ("machine", "changes", "message"),
    [
        ("nvidia", {"memory": 2**21}, "needs 13 MiB in all.*offers 2 MiB"),
        ("m1", {"memory": 2**21}, "needs 13 MiB in all.*offers 2 MiB"),
        ("m1", {"largest_buffer": 2**21}, "needs 4 MiB in one piece.*offers 2 MiB"),
    ],
)
def test_too_big_a_system_is_refused_before_allocation(machine, changes, message):
    with installed(machine, **changes) as driver:
        device = opened(driver.backend)
        driver.counts.clear()
        with pytest.raises(InputError, match=message):
            device.load([Array("big", 2**20) for _ in range(3)])
        assert not driver.counts["allocations"]


@pytest.mark.parametrize(
    ("limit", "value", "message"),
    [
        ("most_threads", 16, "threads in a group, and .* offers 16"),
        ("group_memory", 64, "bytes of threadgroup memory, and .* offers 64"),
        ("lanes", 64, "64 lanes wide.*MDLITE_METAL_BASIC"),
    ],
)
def test_a_pipeline_beyond_metals_limits_is_refused(limit, value, message):
    scale, _, _ = scaling()
    with installed("m1" if limit == "lanes" else "virtual") as driver:
        executor = opened("metal").load(buffers_of([scale]))
        setattr(driver, limit, value)
        with pytest.raises(InputError, match=message):
            executor.record([scale])


@BOTH
def test_a_fault_ends_the_run_with_the_drivers_words(machine):
    scale, _, _ = scaling()
    with installed(machine) as driver:
        executor = launch(driver.backend, [scale])
        driver.fault = "an illegal memory access"
        with pytest.raises(SimulationError, match="device failed: an illegal memory access"):
            executor.run([scale])


@BOTH
def test_a_kernel_that_does_not_compile_ends_the_run_with_the_compilers_words(machine, monkeypatch):
    scale, _, _ = scaling()
    monkeypatch.setattr(Kernel, "call", lambda *_: "{ no_such_function(); }")
    with installed(machine) as driver, pytest.raises(SimulationError, match="no_such_function"):
        launch(driver.backend, [scale])
