"""Groups' motion, anisotropic coupling, velocity Verlet and all columns, for 20 steps against gmx_d."""

import numpy as np
import pytest

from .gromacs import run_both

BATHS = {"tcoupl": "berendsen", "tc-grps": "Left Right", "tau-t": "0.1 0.1", "ref-t": "250 400", "nsttcouple": 5}
BAROSTAT = {"pcoupl": "berendsen", "pcoupltype": "anisotropic", "tau-p": 0.5, "nstpcouple": 5}
DIAGONAL = {"compressibility": "4e-5 2e-5 1e-5 0 0 0", "ref-p": "3000 -2000 100 0 0 0"}
SHEAR = {"compressibility": "4e-5 2e-5 0 3e-5 1e-5 2e-5", "ref-p": "3000 -2000 100 2000 -3000 1000"}
TOLERANCES = {"kJ/mol": 0.5, "K": 0.01, "bar": 1.0, "bar nm": 3.0, "nm": 1e-5, "nm^3": 1e-4, "kg/m^3": 0.01, "ps": 1e-6}


def assert_same_columns(ours, theirs, wanted, but=()):
    """At the steps before a coupling, since GROMACS counts a thermostat's scaling half a step later."""
    assert set(wanted) <= ours.energies.keys() & theirs.energies.keys()
    for name in ours.energies.keys() & theirs.energies.keys() - {"Conserved En.", *but}:
        assert ours.units[name] == theirs.units[name]
        assert ours.energies[name][::5] == pytest.approx(
            theirs.energies[name][::5], abs=TOLERANCES[ours.units[name]]
        ), name


@pytest.mark.parametrize(
    "keys",
    [
        BATHS | {"comm-grps": "Few Many"},
        pytest.param(BATHS | {"comm-grps": "Few Many", "comm-mode": "Angular"}, marks=pytest.mark.slow),
        pytest.param(BATHS | {"acc-grps": "Few Right", "accelerate": "50 0 -20 0 10 0"}, marks=pytest.mark.slow),
    ],
    ids=["two groups", "angular", "accelerated"],
)
def test_groups_move_as_in_gromacs_and_have_its_temperatures(keys, tmp_path):
    """GROMACS 2022 can crash if comm-grps leave atoms out, so test_center_of_mass.py has that case by itself."""
    margin = 0.3 if "comm-mode" in keys else 0.0  # GROMACS finds a rotation from the wrapped positions
    ours, theirs = run_both(tmp_path, keys, margin)
    assert_same_columns(ours, theirs, ["T-Left", "T-Right", "Pres-XX", "Pres-ZY", "#Surf*SurfTen"])


@pytest.mark.parametrize(
    ("keys", "columns"),
    [
        (SHEAR, ["Box-XX", "Box-YY", "Box-ZZ", "Box-YX", "Box-ZX", "Box-ZY"]),
        pytest.param(DIAGONAL, ["Box-X", "Box-Y", "Box-Z", "pV", "Enthalpy"], marks=pytest.mark.slow),
    ],
    ids=["shear", "diagonal"],
)
def test_an_anisotropic_box_changes_as_in_gromacs(keys, columns, tmp_path):
    ours, theirs = run_both(tmp_path, BATHS | BAROSTAT | keys)
    assert abs(theirs.end.box - np.diag([2.8] * 3)).max() > 0.005
    assert_same_columns(ours, theirs, columns)


@pytest.mark.slow
def test_parrinello_rahman_shears_as_in_gromacs(tmp_path):
    """GROMACS spreads each change of the box over the steps up to the next, so both change it at every step here.

    Its box follows the pressure one step later.
    """
    keys = BAROSTAT | SHEAR | {"pcoupl": "parrinello-rahman", "tau-p": 1, "nstpcouple": 1}
    ours, theirs = run_both(tmp_path, keys)
    for name in "Box-XX", "Box-YY", "Box-YX", "Box-ZX", "Box-ZY":
        expected = theirs.energies[name][1:]
        assert ours.energies[name][:-1] == pytest.approx(expected, abs=0.02 * np.ptp(expected))


@pytest.mark.slow
def test_velocity_verlet_follows_gromacs(tmp_path):
    """Its constraints' virial is that of both half kicks, and GROMACS's is that of the first."""
    ours, theirs = run_both(tmp_path, {"integrator": "md-vv", "nstcomm": 100})
    pressures = [name for name in ours.energies if "Pres" in name or "Surf" in name]
    assert_same_columns(ours, theirs, ["Kinetic En.", "Potential"], but=pressures)
    assert ours.energies["Pressure"] == pytest.approx(
        theirs.energies["Pressure"], abs=0.05 * np.ptp(theirs.energies["Pressure"])
    )
    np.testing.assert_allclose(ours.end.velocities, theirs.end.velocities, atol=1e-3)
