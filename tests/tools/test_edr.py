"""The .edr file, as GROMACS's tools and pyedr read it."""

import re
import subprocess
from contextlib import closing

import numpy as np
import pyedr
import pytest

from mdlite.errors import InputError
from mdlite.io.edr import EdrWriter

UNITS = {
    "Potential": "kJ/mol",
    "Temperature": "K",
    "Pressure": "bar",
    "Volume": "nm^3",
    "Density": "kg/m^3",
    "Motor 1 angle": "rad",
    "Motor 1 torque": "kJ/mol/rad",
    "Motor 1 work": "kJ/mol",
    "Wall force": "kJ/mol",  # a user's term
}


def rows(first_step=0, count=40):
    values = np.random.default_rng(1).normal(300, 20, (count, len(UNITS))) + np.arange(count)[:, None]
    steps = range(first_step, first_step + 50 * count, 50)
    return [{"step": step, "time": step * 0.002, **dict(zip(UNITS, line))} for step, line in zip(steps, values)]


def write(path, table, append=False):
    with closing(EdrWriter(path, append)) as writer:
        for row in table:
            writer.write(row)
    return path


def gmx(folder, *words, answers=""):
    done = subprocess.run(words, cwd=folder, input=answers, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def test_pyedr_reads_every_value_unit_and_step(tmp_path):
    table = rows(2**33 + 1)
    path = write(tmp_path / "md.edr", table)
    assert pyedr.get_unit_dictionary(path) == {"Time": "ps", **UNITS}
    for name, values in pyedr.edr_to_dict(path).items():
        assert values.tolist() == [row["time" if name == "Time" else name] for row in table]
    assert [frame.step for frame in pyedr.pyedr.EDRFile(path)] == [row["step"] for row in table]


def test_a_name_outside_ascii_is_escaped(tmp_path):
    path = write(tmp_path / "md.edr", [{"step": 0, "time": 0.0, "Böden": 2.0}])
    assert pyedr.edr_to_dict(path)["B\\xf6den"] == [2.0]


@pytest.mark.parametrize("program", ["gmx", "gmx_d"])
@pytest.mark.parametrize("first_step", [0, 2**33])
def test_gmx_energy_gives_the_statistics_of_the_rows(tmp_path, program, first_step):
    table = rows(first_step)
    write(tmp_path / "md.edr", table)
    output = gmx(tmp_path, program, "energy", "-f", "md.edr", answers="Pressure\n")
    pressures = np.array([row["Pressure"] for row in table])
    assert np.loadtxt(tmp_path / "energy.xvg", comments=["#", "@"])[:, 1] == pytest.approx(pressures, rel=1e-6)
    assert "Statistics over 1951 steps" in output
    mean, error, deviation, drift = map(float, re.search(r"^Pressure +(.*) \(bar\)", output, re.M)[1].split())
    assert (mean, deviation) == pytest.approx((pressures.mean(), pressures.std()), rel=1e-5)
    assert error == pytest.approx(
        pressures.reshape(5, -1).mean(axis=1).std() / 2, rel=0.1
    )  # two digits, of five blocks
    assert drift == pytest.approx(39 * np.polyfit(np.arange(40), pressures, 1)[0], rel=1e-5)


def test_gmx_check_finds_every_frame(tmp_path):
    write(tmp_path / "md.edr", rows())
    assert "Found 40 frames with a timestep of 0.1 ps" in gmx(tmp_path, "gmx", "check", "-e", "md.edr")


@pytest.mark.parametrize("kept", [0, 1, 7])
def test_appending_gives_the_bytes_of_an_uninterrupted_file(tmp_path, kept):
    table = rows(2**32 - 100)
    whole, parts = write(tmp_path / "whole.edr", table), write(tmp_path / "parts.edr", table[:kept])
    assert write(parts, table[kept:], append=True).read_bytes() == whole.read_bytes()


@pytest.mark.parametrize(("cut", "extra"), [(3, {}), (0, {"Bond": 1.0})])
def test_a_file_that_cannot_be_continued_is_left_as_it_is(tmp_path, cut, extra):
    path = write(tmp_path / "md.edr", rows())
    content = path.read_bytes()[: -cut or None]
    path.write_bytes(content)
    with pytest.raises(InputError, match="cannot be continued"):
        write(path, [rows()[0] | extra], append=True)
    assert path.read_bytes() == content
