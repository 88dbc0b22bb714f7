"""The keys and values of Justin Lemkul's tutorial "Lysozyme in Water", spelled as it spells them."""

from pathlib import Path

import pytest

import mdlite

PEPTIDE = Path(__file__).parents[2] / "inputs/peptide"

EVERY_STAGE = "cutoff-scheme=Verlet|ns_type=grid|rcoulomb=1.0|rvdw=1.0|pbc=xyz"
MINIMISING = "integrator=steep|emtol=1000.0|emstep=0.01|nsteps=50000|nstlist=1"
MOVING = (
    "title=Some words|integrator=md|nsteps=50000|dt=0.002|nstenergy=500|nstlog=500|constraint_algorithm=lincs|"
    "constraints=h-bonds|lincs_iter=1|lincs_order=4|nstlist=10|DispCorr=EnerPres|coulombtype=PME|pme_order=4|"
    "fourierspacing=0.16|tcoupl=V-rescale|tc-grps=Protein Non-Protein|tau_t=0.1 0.1|ref_t=300 300"
)
RESTRAINED = "define=-DPOSRES|nstxout=500|nstvout=500"
PRESSED = (
    "continuation=yes|gen_vel=no|pcoupl=Parrinello-Rahman|pcoupltype=isotropic|tau_p=2.0|ref_p=1.0|"
    "compressibility=4.5e-5"
)
STAGES = {
    "ions": f"{MINIMISING}|coulombtype=cutoff",
    "minim": f"{MINIMISING}|coulombtype=PME",
    "nvt": f"{MOVING}|{RESTRAINED}|continuation=no|pcoupl=no|gen_vel=yes|gen_temp=300|gen_seed=-1",
    "npt": f"{MOVING}|{RESTRAINED}|{PRESSED}|refcoord_scaling=com",
    "md": f"{MOVING}|{PRESSED}|nstxout=0|nstvout=0|nstfout=0|nstxout-compressed=5000|compressed-x-grps=System",
}


@pytest.mark.parametrize("stage", STAGES)
def test_stage_loads(stage, tmp_path):
    (tmp_path / "a.mdp").write_text(f"{EVERY_STAGE}|{STAGES[stage]}".replace("|", "\n"))
    system, settings = mdlite.load(PEPTIDE / "conf.gro", top=PEPTIDE / "topol.top", mdp=tmp_path / "a.mdp")
    assert not settings.dynamics_refusals
    assert ("position_restraint" in system.terms) == (stage in ("nvt", "npt"))
    assert (settings.barostat == "parrinello-rahman") == (stage in ("npt", "md"))
    assert (settings.coulomb == "pme") == (stage != "ions")
