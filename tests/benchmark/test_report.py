"""Tables, comparisons, plots and the stored format, from made-up times."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from mdlite import InputError
from mdlite.benchmark import Measurement, Report
from mdlite.benchmark.curves import crossings, floors
from mdlite.benchmark.measurement import Case
from mdlite.benchmark.plot import draw

SAMPLE = Path(__file__).with_name("version1.json")


def timed(atoms, backend, *rounds, system="water", **more):
    case = Case("nitrogen", 2, "", backend) if atoms == 2 else Case(system, atoms, "pme", backend)
    return Measurement(case, rounds, 100, 0.002, f"{backend}: made up", **more)


def two_backends():
    """The CPU takes a tenth of a µs for each atom, and the GPU 200 µs for any water."""
    cpu = [timed(atoms, "cpu", atoms / 10) for atoms in (2, 1000, 10_000)]
    return [*cpu, timed(2, "cuda", 1.5), timed(1000, "cuda", 200), timed(10_000, "cuda", 200)]


def test_median_spread_and_speed():
    found = timed(1000, "cpu", 90, 130, 100)
    assert (found.microseconds_per_step, found.spread, found.ns_per_day) == pytest.approx((100, 0.2, 1728))
    assert str(Report([found])).splitlines()[1].split() == [
        "water",
        "PME",
        "cpu",
        "1,000",
        "100",
        "±20.0%",
        "1,728",
        "100",
    ]


def test_floor_and_crossing():
    assert floors(two_backends()) == {"cpu": 0.2, "cuda": 1.5}
    assert [each.atoms for each in crossings(two_backends())] == [pytest.approx(2000)]
    assert "With PME, cuda overtakes the CPU near 2,000 atoms." in str(Report(two_backends()))
    assert "has not overtaken" in str(Report(two_backends()[:-1]))
    assert "at every size" in str(Report([*two_backends()[:3], timed(2, "cuda", 0.1), timed(1000, "cuda", 1)]))


def test_the_plot_is_annotated_and_keeps_names_as_text(tmp_path):
    measured = [*two_backends(), timed(500, "cpu", 70, 80, system=r"$\nonsense$.gro")]
    (axes,) = draw(measured).axes
    assert (axes.get_xscale(), axes.get_yscale()) == ("log", "log")
    texts = [text.get_text() for text in axes.texts]
    assert "latency floor of cuda: 1.50 µs" in texts
    assert "With PME, cuda overtakes the CPU near 2,000 atoms." in texts
    Report(measured).plot(tmp_path / "plot.png")
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("rounds", "verdict", "change"),
    [
        ((79, 80, 81), "faster", "+25.0%"),
        ((199, 200, 201), "slower", "-50.0%"),
        ((80, 80, 96), "within the spread", "+25.0%"),
        ((50,), "spread unknown", "+100.0%"),
        ((), "no longer runs", "-"),
    ],
)
def test_verdicts(rounds, verdict, change):
    _, row = Report([timed(999, "cpu", *rounds)]).compared_with(Report([timed(999, "cpu", 95, 100, 105)])).splitlines()
    assert verdict in row
    assert row.endswith(change)


def test_a_comparison_names_what_else_changed():
    old = Report([timed(999, "cpu", 1, 2, settings={"pme_order": "4"}), timed(2, "cpu", 1)])
    old.machine["hardware"]["processor"] = "abacus"
    new = replace(old.measurements[0], settings={"pme_order": "5"}, device="cpu: other")
    text = Report([new, timed(600, "cpu", 1)]).compared_with(old)
    for expected in "pme_order was 4, and is 5", "is cpu: other", "hardware differs: processor was abacus", "1 of the":
        assert expected in text
    assert "software" not in text


def test_version_1_is_read_and_written_alike():
    report = Report.read(SAMPLE)
    assert json.loads(report.as_json()) == json.loads(SAMPLE.read_text())
    measured, refused = report.measurements
    assert measured.settings["coulomb_cutoff"] == "0.9"
    assert measured.profile.kernels[0].name == "pairs.forces"
    assert f"Not run: {refused}" in str(report)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "version 2 of the format"),
        ("mdlite bench", "other", "not a result"),
        ("{", "", "not a result"),
        ('"rounds": [\n', '"rounds": [0,\n', "no valid 'rounds'"),
        ('"atoms": 600', '"atoms": "many"', "not a result"),
        ('"threads": 1', '"threads": [1]', "not a result"),
        ('"hardware"', '"other"', "no valid 'hardware'"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, old, new, message):
    (tmp_path / "old.json").write_text(SAMPLE.read_text().replace(old, new, 1))
    with pytest.raises(InputError, match=rf"old\.json: .*{message}"):
        Report.read(tmp_path / "old.json")
