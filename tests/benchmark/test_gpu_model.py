"""The arithmetic of bench/gpu_model.py, on cases that are worked out by hand."""

import importlib

import pytest
from core.systems import ROOT

from mdlite.plan import Array, once


@pytest.fixture
def model(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "bench")
    return importlib.import_module("gpu_model")


def test_a_warp_waits_for_its_load_takes_the_longer_branch_and_avoids_a_call(model):
    def instruction(operation, stall=1, target=None, conditional=False, board=7, awaited=0):
        return model.machine_code.Instruction(operation, conditional, target, stall, board, 7, awaited)

    code = (
        instruction("LDG", board=2),  # at cycle 0
        instruction("FADD", stall=4),
        instruction("FMUL", stall=4, awaited=1 << 2),  # at 270
        instruction("BRA", target=6, conditional=True),  # at 274, taken
        instruction("MOV"),
        instruction("CALL"),
        instruction("BRA", target=8, conditional=True),  # at 285, not taken
        instruction("FADD", stall=2),
        instruction("EXIT"),  # at 288
        instruction("NOP"),
    )
    assert model.machine_code.whole_kernel(code) == (7, 289)


def test_two_dependent_loads_in_real_machine_code_take_two_latencies(model):
    source = 'extern "C" __global__ void chase(int* words) { words[threadIdx.x] = words[words[threadIdx.x]]; }'
    code = model.machine_code.compiled(source)
    assert [each.operation for each in code].count("LDG") == 2
    assert 2 * 270 < model.machine_code.whole_kernel(code).cycles < 3 * 270


def test_launches_side_by_side_overlap_but_share_the_device(model):
    left, right, both = (Array(name, 1) for name in ("left", "right", "both"))
    one = once("one", lambda: left.__setitem__(0, 1.0))
    other = once("other", lambda: right.__setitem__(0, 1.0))
    join = once("join", lambda: both.__setitem__(0, left[0] + right[0]))
    microsecond = model.CYCLES_PER_MICROSECOND

    def microseconds(chain_of_other):
        chain = chain_of_other * microsecond / model.CHAIN_FACTOR
        costs = {one: model.Cost(0, 4 * microsecond), other: model.Cost(chain, microsecond), join: model.Cost(0, 0)}
        return model.microseconds_of([one, other, join], costs) - 2 * model.NODE_MICROSECONDS

    assert microseconds(chain_of_other=1) == pytest.approx(4 + 1)
    assert microseconds(chain_of_other=10) == pytest.approx(10 + 1)
