"""Every example of the README and the manual runs, and every link leads somewhere."""

import re
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import mdlite
from mdlite import nano
from mdlite.io.columns import read_columns
from mdlite.physics.terms import TERMS

from .pages import PAGES, ROOT, blocks, run_page

QUICK = {"python.md", "extending.md"}
STARTED = """import mdlite
system, settings = mdlite.load("inputs/water.gro")
simulation = mdlite.Simulation(system, settings)"""
EARLIER_REPORT = f"import shutil; shutil.copy({str(ROOT / 'tests/benchmark/version1.json')!r}, 'bench.json')"
GIVEN = {"checkpoints.md": STARTED, "benchmarking.md": f"{STARTED}; {EARLIER_REPORT}"}
# In place of the download, the first residues of the villin that ships with OpenMM
GIVEN["tutorial.md"] = """
from pathlib import Path
from openmm import app
lines = (Path(app.__file__).parent / "data/test.pdb").read_text().splitlines(keepends=True)
Path("1VII.pdb").write_text("".join([line for line in lines if line.startswith("ATOM")][:44]))
"""


def check_python(names):
    assert names["result"].forces.shape == (2652, 3)
    assert names["temperatures"][:3] == pytest.approx([300] * 3, abs=25)
    assert read_columns(Path("water.csv"))["step"][-1] == 400


def check_building(names):
    assert np.abs(nano.read("bearing.xyz").positions - names["relaxed"].positions).max() < 1e-12
    assert read_columns(Path("md.csv"))["step"][-1] == 200
    assert np.linalg.norm(np.load("forces.npy"), axis=1).max() < names["settings"].force_tolerance
    assert len(mdlite.load("water.gro")[0].settles) == 400


def check_user_terms(names):
    heights = names["tube"].positions[names["tube"].elements == "C", 2]
    assert names["energies"]["Floor"] == pytest.approx(5000 * (np.maximum(-0.3 - heights, 0) ** 2).sum(), rel=1e-5)
    crossed = mdlite.evaluate(names["system"], names["settings"]).energies["Bond-Cross"]
    assert crossed == pytest.approx(5000 * (0.35 - 0.1) ** 2, rel=1e-5)


def check_tutorial(names):
    assert Path("rmsd.png").exists() and names["rmsd"][0] < 1e-3 and 0.1 < names["rmsd"][-1] < 2


def check_gromacs_tutorial(names):
    assert "Converged to emtol = 500" in Path("em.log").read_text()
    assert read_columns(Path("md.csv"))["Temperature"][-1] == pytest.approx(300, abs=25)


def check_other_tools(names):
    assert np.loadtxt("energy.xvg", comments=["#", "@"])[:, 1] == pytest.approx(
        read_columns(Path("md.csv"))["Temperature"]
    )
    assert names["rdf"].bins[names["rdf"].rdf.argmax()] == pytest.approx(2.75, abs=0.11)


def check_materials(names):
    assert names["bands"][0, -1] == pytest.approx(1689, abs=2)  # graphene's G mode
    assert (names["modes"].get_frequencies()[6:].real > 100).all()


CHECKS = {
    "materials.md": check_materials,
    "python.md": check_python,
    "building.md": check_building,
    "user-terms.md": check_user_terms,
    "tutorial.md": check_tutorial,
    "tutorial-gromacs.md": check_gromacs_tutorial,
    "other-tools.md": check_other_tools,
}


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=() if page.name in QUICK else pytest.mark.slow)
        for page in PAGES
        if page.name in CHECKS or any(block.runs for block in blocks(page))
    ],
)
def test_the_examples_run(page, tmp_path, monkeypatch):
    with mock.patch.dict(TERMS):  # a page may register a term
        names = run_page(page, tmp_path, monkeypatch, GIVEN.get(page.name, ""))
        if page.name in CHECKS:
            CHECKS[page.name](names)


def test_links_lead_to_files_and_headings():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
        return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]

    for page in PAGES:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / (name or page.name)
            assert target.exists() and (not anchor or anchor in anchors(target)), f"{page.name}: {name}#{anchor}"


def test_which_blocks_run_and_that_a_failing_command_is_noticed(tmp_path, monkeypatch):
    page = tmp_path / "page.md"
    page.write_text(
        "```sh\nsbatch job.sh\nmdlite run \\\n  --backend cuda\nmkdir work && cd work\n```\n"
        "<!-- not run: a sketch -->\n```python\nraise ValueError\n```\n```toml\nkey = 1\n```\n"
        "```python\nopen('reached', 'w').close()\n```\n```sh\nfalse\ntrue\n```\n"
    )
    with pytest.raises(AssertionError, match="line 18"):
        run_page(page, tmp_path, monkeypatch)
    assert (tmp_path / "work/reached").exists()
