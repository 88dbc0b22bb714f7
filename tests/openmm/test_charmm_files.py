"""A system that OpenMM builds from CHARMM's own files: a small amide and an ion, with made-up numbers."""

import numpy as np
import pytest
from openmm import app
from openmm_models import assert_agree

from mdlite.openmm import from_openmm

PSF = """\
PSF

       1 !NTITLE
 REMARKS

       6 !NATOM
       1 A    1    MOL  C1   CA     0.300000       12.0110           0
       2 A    1    MOL  O1   OA    -0.500000       15.9990           0
       3 A    1    MOL  H1   HA     0.100000        1.0080           0
       4 A    1    MOL  N1   NA    -0.200000       14.0070           0
       5 A    1    MOL  H2   HA     0.300000        1.0080           0
       6 A    2    SOD  SOD  SOD    1.000000       22.9898           0

       4 !NBOND: bonds
       1       2       1       3       1       4       4       5

       4 !NTHETA: angles
       2       1       3       2       1       4       3       1       4
       1       4       5

       2 !NPHI: dihedrals
       2       1       4       5       3       1       4       5

       1 !NIMPHI: impropers
       1       3       4       2

       0 !NDON: donors


       0 !NACC: acceptors


       0 !NNB

       0       0       0       0       0       0

       1       0 !NGRP
       0       0       0

"""
PARAMETERS = """\
* made up
*
ATOMS
MASS 1 CA 12.011
MASS 2 OA 15.999
MASS 3 HA 1.008
MASS 4 NA 14.007
MASS 5 SOD 22.9898
BONDS
CA OA 600 1.23
CA HA 300 1.1
CA NA 400 1.35
NA HA 450 1.0
ANGLES
OA CA HA 40 122
OA CA NA 70 122 50 2.3
HA CA NA 40 112
CA NA HA 50 120
DIHEDRALS
X CA NA X 1.4 2 180
IMPROPER
CA HA NA OA 60 0 0
NONBONDED nbxmod 5 atom cdiel
CA 0 -0.07 2.0
OA 0 -0.12 1.7 0 -0.12 1.4
HA 0 -0.04 0.9
NA 0 -0.2 1.85
SOD 0 -0.05 1.4
NBFIX
SOD OA -0.08 3.2
END
"""
POSITIONS = 1 + 0.01 * np.array([[0, 0, 0], [12, 1, 1], [-6, 9, 0], [-7, -11, 2], [-2, -20, 5], [35, 10, 0]])


@pytest.mark.parametrize("method", [app.NoCutoff, app.PME], ids=["vacuum", "pme"])
def test_impropers_nbfix_urey_bradley_and_special_pairs(tmp_path, method):
    (tmp_path / "a.psf").write_text(PSF)
    (tmp_path / "a.prm").write_text(PARAMETERS)
    psf = app.CharmmPsfFile(str(tmp_path / "a.psf"))
    if method is app.PME:
        psf.setBox(3, 3, 3)
    source = psf.createSystem(app.CharmmParameterSet(str(tmp_path / "a.prm")), nonbondedMethod=method)
    converted = from_openmm(source, psf.topology, POSITIONS)
    assert len(converted[0].terms["harmonic_improper"]) == 1
    assert_agree(converted, source, POSITIONS, energy=0.01)
