import pytest

import mdlite

from .systems import WATER


@pytest.fixture(scope="session")
def small_water_file(tmp_path_factory):
    """A corner of the example in a box of 1.86 nm, with a gap that keeps its periodic images from clashing."""
    lines = WATER.read_text().splitlines()[2:-1]
    molecules = zip(lines[::3], lines[1::3], lines[2::3])
    kept = [line for atoms in molecules if max(map(float, atoms[0][20:44].split())) < 1.58 for line in atoms]
    path = tmp_path_factory.mktemp("water") / "small.gro"
    path.write_text("\n".join(["Some water", str(len(kept)), *kept, "1.86 1.86 1.86", ""]))
    return path


@pytest.fixture
def small_water(small_water_file):
    return mdlite.load(small_water_file)
