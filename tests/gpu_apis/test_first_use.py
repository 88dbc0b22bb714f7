"""What the check on first use covers, and when it is repeated."""

import platform

import pytest
from stand_ins import installed

from mdlite import SimulationError
from mdlite.backends import open_device
from mdlite.backends.gpu import kernels
from mdlite.backends.interface import Request
from mdlite.validation import first_use
from mdlite.validation.first_use import ensure_checked
from mdlite.validation.references import SMALL_CASE


def test_it_is_repeated_for_other_maths_and_another_macos(monkeypatch):
    entries, checked = {}, []
    monkeypatch.setattr(first_use, "recall", entries.get)
    monkeypatch.setattr(first_use, "remember", entries.__setitem__)
    monkeypatch.setattr(first_use, "against_cpu", lambda *_: checked.append(case) or [])
    cases = [(False, "15.1"), (True, "15.1"), (False, "15.2")]
    with installed("virtual"):
        for case in cases * 2:
            monkeypatch.setattr(platform, "mac_ver", lambda case=case: (case[1], ("", "", ""), "arm64"))
            ensure_checked(open_device("metal", Request(1, precise_maths=case[0])), "auto")
    assert checked == cases


@pytest.mark.slow
def test_it_finds_replays_that_go_wrong_only_with_the_real_kernels(monkeypatch):
    monkeypatch.setattr(first_use, "cases_for", lambda *_: [SMALL_CASE])
    with installed("m1") as driver:
        device = open_device("metal", Request(1))
        assert all(finding.holds for finding in first_use.against_cpu(device, "auto"))
        driver.replay = "ignores barriers"  # after the device's own test of them
        monkeypatch.setattr(first_use, "recall", lambda _: None)
        with pytest.raises(SimulationError, match="does not agree with the CPU"):
            ensure_checked(device, "auto")


@pytest.mark.parametrize("part", ["backends", "engine", "fft", "formula", "physics", "plan"])
def test_the_kernels_version_follows_each_part_that_they_are_made_from(part, tmp_path, monkeypatch):
    monkeypatch.setattr(kernels, "_PACKAGE", tmp_path)
    before = kernels.version.__wrapped__()
    (tmp_path / part).mkdir()
    (tmp_path / part / "new.py").write_text("changed")
    assert kernels.version.__wrapped__() != before
